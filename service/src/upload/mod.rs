//! Sends archived sessions to their backends, redacted.
//!
//! The queue is the archive itself: each stream's length beside the number of its lines that the
//! backend has. So nothing here needs to survive a restart. Each session has one task, which keeps
//! its lines in order and one request in flight.

mod adopt;
mod chunk;
mod describe;
mod git_info;
mod schedule;
mod shorten;
mod sync;

use std::{collections::HashMap, sync::Arc};

pub use chunk::{file_type, on_one_line};
use confab_archive::{SessionKey, Upload, UploadState};
pub use describe::timestamp;
pub use shorten::MARK as SHORTENED_MARK;
pub use sync::{Halt, Sent};
use tokio::{
    sync::{
        mpsc::{self, UnboundedReceiver, UnboundedSender},
        oneshot,
    },
    task::JoinSet,
};

use crate::Service;

/// How the other stages reach the uploader.
pub struct Uploads(UnboundedSender<Order>);

pub enum Order {
    Nudge(SessionKey, Nudge),
    ResumeAll,
}

/// A reason to look at a session's queue.
pub enum Nudge {
    /// Lines were archived. They go after the usual gap.
    Grew,
    /// A hook fired within a turn, which is a good moment to try again after a failure.
    TurnGoesOn,
    /// Send at once, and also the lines that follow in a moment.
    TurnEnded,
    Now,
    /// The user asked, and waits for the result.
    Save(oneshot::Sender<Result<Sent, Halt>>),
}

impl Uploads {
    pub fn new() -> (Self, UnboundedReceiver<Order>) {
        let (orders, receiver) = mpsc::unbounded_channel();
        (Self(orders), receiver)
    }

    pub fn nudge(&self, session: SessionKey, nudge: Nudge) {
        self.0.send(Order::Nudge(session, nudge)).ok();
    }

    /// Looks at every session that has something to send.
    pub fn resume_all(&self) {
        self.0.send(Order::ResumeAll).ok();
    }
}

/// The session's page on its backend.
pub fn session_url(upload: &Upload) -> Option<String> {
    let id = upload.remote_id.as_ref().filter(|_| upload.state != UploadState::Deleted)?;
    Some(format!("{}/sessions/{id}", upload.backend_url))
}

/// Hands each nudge to its session's task, starting one where there is none.
pub async fn dispatch(service: Arc<Service>, mut orders: UnboundedReceiver<Order>) {
    let mut inboxes: HashMap<SessionKey, UnboundedSender<Nudge>> = HashMap::new();
    let mut tasks = JoinSet::new();
    service.uploads.resume_all();
    loop {
        let order = tokio::select! {
            Some(order) = orders.recv() => order,
            Some(_) = tasks.join_next() => {
                inboxes.retain(|_, inbox| !inbox.is_closed());
                continue;
            }
        };
        match order {
            Order::Nudge(session, nudge) => {
                if inboxes.get(&session).is_none_or(UnboundedSender::is_closed) {
                    let (inbox, nudges) = mpsc::unbounded_channel();
                    tasks.spawn(schedule::run(service.clone(), session, nudges));
                    inboxes.insert(session, inbox);
                }
                inboxes[&session].send(nudge).ok();
            }
            Order::ResumeAll => match service.archive.pending_uploads() {
                Ok(sessions) => {
                    sessions.into_iter().for_each(|key| service.uploads.nudge(key, Nudge::Now));
                }
                Err(error) => tracing::error!("cannot read the upload queue: {error:#}"),
            },
        }
    }
}
