//! A strict stand-in for the Confab backend on loopback, with faults on demand.

mod reading;
mod routes;
mod server;
mod state;

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
pub use state::{Fault, File, Request, Session, State};

use crate::{server::Server, wait_for};

pub struct Backend {
    state: Arc<Mutex<State>>,
    server: Server,
}

impl Backend {
    pub fn start() -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        Self { server: server::start(state.clone()), state }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.server.address)
    }

    pub fn key(&self) -> String {
        self.state().key.clone()
    }

    /// Everything that it has stored and been asked, to read or to change.
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Drops every connection, until [`Self::come_back`].
    pub fn go_down(&self) {
        self.state().down = true;
    }

    pub fn come_back(&self) {
        self.state().down = false;
    }

    /// The next `count` requests whose path holds `path` meet this fault.
    pub fn fail(&self, path: &str, count: usize, fault: Fault) {
        self.state().faults.extend(std::iter::repeat_n((path.to_owned(), fault), count));
    }

    pub fn session(&self, external_id: &str) -> Option<Session> {
        self.state().sessions.iter().find(|session| session.external_id == external_id).cloned()
    }

    /// The lines of a session's transcript.
    pub fn lines(&self, external_id: &str) -> Vec<String> {
        let state = self.state();
        let sessions = state.sessions.iter().filter(|session| session.external_id == external_id);
        let mut files = sessions.flat_map(|session| session.files.values());
        files
            .find(|file| file.file_type == "transcript")
            .map(|file| file.lines.clone())
            .unwrap_or_default()
    }

    /// Waits for as many lines as `expected` has, and checks that they are those.
    #[track_caller]
    pub fn wait_lines(&self, external_id: &str, expected: &[String]) {
        let what = format!("the backend has {} lines of {external_id}", expected.len());
        let lines = wait_for(&what, || {
            Some(self.lines(external_id)).filter(|lines| lines.len() >= expected.len())
        });
        assert_eq!(lines, expected);
    }

    /// How many requests had a path that holds `path`.
    pub fn requests_to(&self, path: &str) -> usize {
        self.state().requests.iter().filter(|request| request.path.contains(path)).count()
    }
}
