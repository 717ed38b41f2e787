//! Copies the agents' files into the archive.
//!
//! Hooks, file events, the poll of live files and the periodic scan are only hints. Each leads to
//! the same comparison of a source with the archive, so a missed hint delays a line and never
//! loses it. One thread does this in short slices, live sessions first.

mod file;
mod intake;
mod live;
mod queue;
mod reader;
mod removal;
mod roots;
mod skim;
mod source;
mod watch;
mod worker;

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
        mpsc::{self, Receiver, Sender},
    },
    thread::JoinHandle,
};

use confab_archive::{Session, SessionKey};
use confab_proto::hook::Notice;
pub use file::free_mb;
pub use live::{LIVE_FOR, LiveSession, LiveSessions};
pub use reader::Reader;
pub use roots::is_absent;

use crate::{Service, daemon::spawn_background};

/// How the other stages reach the capture thread.
pub struct Capture {
    hints: Sender<Hint>,
    pub live: LiveSessions,
    files_left: AtomicU64,
}

pub enum Hint {
    /// With its file in the spool, if it has one.
    Hook(Box<Notice>, Option<PathBuf>),
    FilesChanged,
    CatchUp(Scope, queue::Waiter),
    Forget(Box<Session>, Sender<anyhow::Result<()>>),
    Stop,
}

#[derive(Clone, Copy)]
pub enum Scope {
    /// Every file that has changed.
    Everything,
    /// The changed files of live sessions.
    Live,
    /// The changed files of one session.
    Changes(SessionKey),
    /// One session's files, compared byte for byte.
    Session(SessionKey),
}

/// A catch-up that is under way. Each file in it holds a sender until it is done.
pub struct CatchUp(tokio::sync::mpsc::Receiver<()>);

impl CatchUp {
    pub async fn finished(&mut self) {
        self.0.recv().await;
    }

    /// For a thread that may block.
    pub fn wait(mut self) {
        self.0.blocking_recv();
    }

    pub fn files_left(&self) -> u64 {
        self.0.sender_strong_count() as u64
    }
}

impl Capture {
    pub fn new() -> (Self, Receiver<Hint>) {
        let (hints, receiver) = mpsc::channel();
        (Self { hints, live: LiveSessions::default(), files_left: AtomicU64::new(0) }, receiver)
    }

    pub fn hook(&self, notice: Notice, spooled: Option<PathBuf>) {
        self.send(Hint::Hook(Box::new(notice), spooled));
    }

    pub fn catch_up(&self, scope: Scope) -> CatchUp {
        let (waiter, done) = tokio::sync::mpsc::channel(1);
        self.send(Hint::CatchUp(scope, waiter));
        CatchUp(done)
    }

    pub fn files_left(&self) -> u64 {
        self.files_left.load(Ordering::Relaxed)
    }

    /// Blocks until the archive's file holds nothing of the session.
    pub fn forget(&self, session: Session) -> anyhow::Result<()> {
        let (reply, outcome) = mpsc::channel();
        self.send(Hint::Forget(Box::new(session), reply));
        outcome.recv().unwrap_or_else(|_| Err(anyhow::anyhow!("confabd is stopping; try again")))
    }

    pub fn stop(&self) {
        self.send(Hint::Stop);
    }

    /// This fails only during shutdown, and the next start compares everything anyway.
    fn send(&self, hint: Hint) {
        self.hints.send(hint).ok();
    }
}

pub fn start(service: Arc<Service>, hints: Receiver<Hint>) -> std::io::Result<JoinHandle<()>> {
    spawn_background("capture", move || worker::Worker::new(&service).run(&hints))
}
