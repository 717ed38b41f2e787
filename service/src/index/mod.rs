//! Keeps the index up to date with the archive, and answers from it.
//!
//! A thread of the lowest priority works off the backlog, and stands aside while a `save` runs.
//! Whoever asks a question first does what is left, at their own priority, so an answer is fresh
//! however little time that thread has been given.

mod search;
mod stats;

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread::JoinHandle,
    time::{Duration, Instant},
};

use anyhow::Context;
use confab_archive::SessionKey;
use confab_index::Index;
use parking_lot::{Condvar, Mutex};
pub use search::search;
pub use stats::{Sum, stats};

use crate::{
    Service,
    capture::{self, Scope},
    daemon::{spawn_background, take_lowest_priority},
    health::{Problem, Subject},
};

/// Lines that come within this time share a transaction.
const GATHER_FOR: Duration = Duration::from_millis(500);
const RETRY_AFTER: Duration = Duration::from_secs(30);

/// How long a question works on the backlog before it is answered from what there is.
const PATIENCE: Duration = Duration::from_millis(500);
const GATHER_IMPORT_FOR: Duration = Duration::from_millis(100);
const POLL_CAPTURE_EVERY: Duration = Duration::from_millis(2);

const SESSIONS_PER_STEP: usize = 512;

/// After this many bytes of records, it is worth giving back disk and memory.
const SETTLE_AFTER_BYTES: usize = 4 << 20;

/// How the other stages reach the index.
#[derive(Default)]
pub struct Indexing {
    state: Mutex<State>,
    backlog: Mutex<Backlog>,
    woken: Condvar,
    /// How many [`Priority`] guards there are.
    urgent: AtomicUsize,
    is_stopping: AtomicBool,
}

#[derive(Default)]
struct State {
    index: Option<Index>,
    unsettled_bytes: usize,
}

#[derive(Default)]
struct Backlog {
    sessions: BTreeSet<SessionKey>,
    is_due: bool,
}

/// The background thread stands aside while this lives.
pub struct Priority<'a>(&'a Indexing);

impl Drop for Priority<'_> {
    fn drop(&mut self) {
        self.0.urgent.fetch_sub(1, SeqCst);
    }
}

impl Indexing {
    /// Call this after a session has grown, been renamed or left the archive.
    pub fn nudge(&self, session: SessionKey) {
        self.backlog.lock().sessions.insert(session);
        self.wake();
    }

    /// Has the background thread look again, as after a change of the rules.
    pub fn wake(&self) {
        if !std::mem::replace(&mut self.backlog.lock().is_due, true) {
            self.woken.notify_one();
        }
    }

    pub fn take_priority(&self) -> Priority<'_> {
        self.urgent.fetch_add(1, SeqCst);
        Priority(self)
    }

    pub fn stop(&self) {
        self.is_stopping.store(true, SeqCst);
        let _backlog = self.backlog.lock();
        self.woken.notify_one();
    }

    fn should_yield(&self) -> bool {
        self.urgent.load(SeqCst) > 0 || self.is_stopping.load(SeqCst)
    }

    /// Waits until work is due, and then for `delay`. Returns false once the service stops.
    fn await_turn(&self, delay: Duration) -> bool {
        let goes_on = || !self.is_stopping.load(SeqCst);
        let mut backlog = self.backlog.lock();
        self.woken.wait_while(&mut backlog, |backlog| goes_on() && !backlog.is_due);
        self.woken.wait_while_for(&mut backlog, |_| goes_on(), delay);
        backlog.is_due = false;
        goes_on()
    }
}

pub fn start(service: Arc<Service>) -> std::io::Result<JoinHandle<()>> {
    service.indexing.wake();
    spawn_background("index", move || {
        take_lowest_priority();
        let mut delay = GATHER_FOR;
        while service.indexing.await_turn(delay) {
            let outcome = work_off(&service);
            delay = if outcome.is_ok() { GATHER_FOR } else { RETRY_AFTER };
            if let Err(error) = outcome {
                let message = format!("cannot update the search index: {error:#}");
                let remedy = "it is tried again; see `confabctl doctor`";
                service.health.report(Subject::Index, Problem::new(message, remedy));
                service.indexing.wake();
            }
        }
    })
}

fn work_off(service: &Service) -> anyhow::Result<()> {
    let indexing = &service.indexing;
    // `status` shows broken rules already, and their repair wakes this thread.
    if service.settings.current().redactor.is_err() {
        return Ok(());
    }
    while !indexing.should_yield() && capture::free_mb(service).is_ok() {
        if step(service, || indexing.should_yield())? == 0 {
            service.health.clear(&Subject::Index);
            return tidy(service);
        }
    }
    indexing.wake();
    Ok(())
}

fn tidy(service: &Service) -> anyhow::Result<()> {
    with_index(service, |index, unsettled_bytes| {
        if *unsettled_bytes >= SETTLE_AFTER_BYTES && service.capture.files_left() == 0 {
            *unsettled_bytes = 0;
            index.settle()?;
            service.archive.settle()?;
        }
        index.drop_cache()?;
        index.scrub()
    })
}

/// Indexes some of the backlog, and returns how many of the sessions that were in it are left.
fn step(service: &Service, should_yield: impl Fn() -> bool) -> anyhow::Result<usize> {
    with_index(service, |index, unsettled_bytes| {
        // Taken out first, so that a session that grows meanwhile stands in line again.
        let mut taken = std::mem::take(&mut service.indexing.backlog.lock().sessions);
        let sessions = Vec::from_iter(taken.iter().copied().take(SESSIONS_PER_STEP));
        let outcome = index.advance(&service.archive, &sessions, &should_yield).map(|advance| {
            *unsettled_bytes += advance.record_bytes;
            for (session, failure) in advance.finished {
                taken.remove(&session);
                report(service, session, failure);
            }
            taken.len()
        });
        service.indexing.backlog.lock().sessions.append(&mut taken);
        outcome
    })
}

fn report(service: &Service, key: SessionKey, failure: Option<anyhow::Error>) {
    match failure.and_then(|error| Some((error, service.archive.session(key).ok()?))) {
        Some((error, session)) => {
            let message = format!("a part of session {} cannot be searched: {error:#}", session.id);
            let problem = Problem::new(message, "see `confabctl verify`");
            service.health.report(Subject::Indexing(key), problem);
        }
        None => service.health.clear(&Subject::Indexing(key)),
    }
}

/// Calls `work` with an index that was made under the current rules, starting one if need be.
fn with_index<T>(
    service: &Service,
    mut work: impl FnMut(&mut Index, &mut usize) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let Service { indexing, archive, .. } = service;
    let State { index, unsettled_bytes } = &mut *indexing.state.lock();
    let (redactor, path) = (service.settings.current().redactor.clone()?, service.paths.index());
    let mut attempt = |index: &mut Option<Index>| {
        index.take_if(|index| !index.is_current(&redactor));
        let index = match index {
            Some(index) => index,
            None => {
                let opened = Index::open(&path, archive, redactor.clone())?;
                let outdated = opened.outdated(archive)?;
                outdated.into_iter().for_each(|session| indexing.nudge(session));
                index.insert(opened)
            }
        };
        work(index, unsettled_bytes)
    };
    match attempt(index) {
        Err(error) if confab_archive::is_damage(&error) && !archive.is_damaged() => {
            tracing::warn!("the search index is damaged, and is built again");
            *index = None;
            Index::delete(&path)?;
            attempt(index)
        }
        outcome => outcome,
    }
}

/// Answers from an index that has every turn so far, if [`PATIENCE`] is enough for that. Also
/// returns how many files and sessions the answer lacks. It blocks.
fn ask<T>(
    service: &Service,
    mut question: impl FnMut(&Index) -> anyhow::Result<T>,
) -> anyhow::Result<(T, u64)> {
    let _priority = service.indexing.take_priority();
    let deadline = Instant::now() + PATIENCE;
    let is_late = || Instant::now() >= deadline;
    service.capture.catch_up(Scope::Live).wait();
    let backlog = loop {
        let files = service.capture.files_left();
        let sessions = step(service, is_late)? as u64;
        if files + sessions == 0 || is_late() {
            break files + sessions;
        }
        // Many small transactions would cost more than the indexing itself.
        let next_step = deadline.min(Instant::now() + GATHER_IMPORT_FOR);
        while sessions == 0 && service.capture.files_left() > 0 && Instant::now() < next_step {
            std::thread::sleep(POLL_CAPTURE_EVERY);
        }
    };
    with_index(service, |index, _| {
        // One that was started afresh a moment ago lacks everything.
        let missing =
            if index.is_blank()? { service.indexing.backlog.lock().sessions.len() } else { 0 };
        Ok((question(index)?, backlog.max(missing as u64)))
    })
}

/// Takes a session that has left the archive out of the index's files.
pub fn purge(service: &Service, session: SessionKey) -> anyhow::Result<()> {
    let _priority = service.indexing.take_priority();
    let purged = with_index(service, |index, _| {
        index.advance(&service.archive, &[session], || false)?;
        index.scrub()
    });
    // Without rules or room it cannot be edited, but it can always be made again.
    purged.or_else(|_| {
        let mut state = service.indexing.state.lock();
        state.index = None;
        service.indexing.wake();
        let path = service.paths.index();
        Index::delete(&path).with_context(|| format!("cannot delete {}", path.display()))
    })
}
