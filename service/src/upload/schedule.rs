//! When one session sends: at the end of a turn, every few seconds within one, and less often as
//! its chunks pile up, because the backend never merges them and reads slow down past about 3,000.

use std::{sync::Arc, time::Duration};

use confab_archive::SessionKey;
use tokio::{
    sync::mpsc::UnboundedReceiver,
    time::{Instant, sleep_until, timeout_at},
};

use super::{
    Nudge,
    sync::{Halt, Sent, Sync},
};
use crate::{
    Service,
    backend::{Failure, backoff},
    health::Subject,
    policy::Asker,
};

const DEFAULT_GAP: Duration = Duration::from_secs(3);
const LONGEST_GAP: Duration = Duration::from_secs(600);

/// The gap is twice the default at this many chunks, and grows with the square from there on.
const CHUNKS_THAT_DOUBLE_THE_GAP: f64 = 400.0;

/// Agents write the last lines of a turn after its last hook.
const TURN_END_LASTS: Duration = Duration::from_secs(2);

const RETIRE_AFTER: Duration = Duration::from_secs(60);
const RETRY_REFUSAL_AFTER: Duration = Duration::from_secs(1800);
/// So that a burst of hooks during an outage does not become a burst of requests.
const SOONEST_RETRY: Duration = Duration::from_millis(250);

/// `save` rides out a stumble, and leaves an outage to the queue.
const SAVE_ATTEMPTS: u32 = 4;
const SAVE_WAITS_AT_MOST: Duration = Duration::from_secs(30);

struct Schedule {
    service: Arc<Service>,
    key: SessionKey,
    sync: Sync,
    due: Option<Instant>,
    last_attempt: Option<Instant>,
    turn_ended: Option<Instant>,
    failures: u32,
    /// The last failure will not pass by itself, so a hook is no reason to try again.
    is_refused: bool,
}

pub async fn run(service: Arc<Service>, key: SessionKey, mut nudges: UnboundedReceiver<Nudge>) {
    let sync = Sync::new(service.clone(), key);
    let mut schedule = Schedule {
        service,
        key,
        sync,
        due: None,
        last_attempt: None,
        turn_ended: None,
        failures: 0,
        is_refused: false,
    };
    loop {
        let idle_until = Instant::now() + RETIRE_AFTER + schedule.widening();
        let nudge = match schedule.due {
            Some(due) if due <= Instant::now() => nudges.try_recv().ok(),
            due => timeout_at(due.unwrap_or(idle_until), nudges.recv()).await.ok().flatten(),
        };
        match nudge {
            Some(nudge) => schedule.take(nudge).await,
            None if schedule.due.is_some() => drop(schedule.attempt(Asker::Service).await),
            // The dispatcher shares this thread, so no nudge can arrive before the inbox closes.
            None => return,
        }
    }
}

impl Schedule {
    async fn take(&mut self, nudge: Nudge) {
        let gap = match nudge {
            Nudge::Save(reply) => return drop(reply.send(self.save().await)),
            Nudge::Grew if self.failures > 0 => return,
            Nudge::TurnGoesOn | Nudge::TurnEnded if self.is_refused => return,
            Nudge::Grew if self.turn_ended.is_some_and(|at| at.elapsed() < TURN_END_LASTS) => {
                self.widening()
            }
            Nudge::Grew => self.gap_within_turn() + self.widening(),
            Nudge::TurnGoesOn => {
                self.turn_ended = None;
                self.gap_within_turn() + self.widening()
            }
            Nudge::TurnEnded => {
                self.turn_ended = Some(Instant::now());
                self.widening()
            }
            Nudge::Now => Duration::ZERO,
        };
        if self.failures > 0 {
            self.sync.end_pause(|cause| matches!(cause, Failure::Unreachable(_)));
        }
        let gap = if self.failures > 0 { SOONEST_RETRY } else { gap };
        let due = self.last_attempt.map_or_else(Instant::now, |last| last + gap);
        self.due = Some(self.due.map_or(due, |earlier| earlier.min(due)));
    }

    fn gap_within_turn(&self) -> Duration {
        let config = &self.service.settings.current().config;
        let jitter = Duration::from_millis(fastrand::u64(..=config.sync_jitter_ms.unwrap_or(0)));
        let longest = Duration::from_secs(3600);
        config.sync_interval_ms.map_or(DEFAULT_GAP, Duration::from_millis).min(longest)
            + jitter.min(longest)
    }

    fn widening(&self) -> Duration {
        widening(self.sync.most_chunks)
    }

    async fn save(&mut self) -> Result<Sent, Halt> {
        // A pause is trusted once it has proved to be an outage, or `save --all` would try each
        // of thousands of sessions in turn.
        if self.sync.backend_failures() < SAVE_ATTEMPTS || self.failures > 0 {
            self.sync.end_pause(|cause| !matches!(cause, Failure::RateLimited(_)));
        }
        self.sync.sent = Sent::default();
        self.failures = 0;
        loop {
            let Err(halt) = self.attempt(Asker::User).await else { return Ok(self.sync.sent) };
            let tries = self.failures.max(self.sync.backend_failures());
            let worth_waiting = match &halt {
                Halt::Backend { failure: Failure::RateLimited(_), .. } => tries < 2 * SAVE_ATTEMPTS,
                Halt::Backend { failure, .. } => failure.is_passing() && tries < SAVE_ATTEMPTS,
                _ => false,
            };
            match self.due.filter(|due| worth_waiting && *due < Instant::now() + SAVE_WAITS_AT_MOST)
            {
                Some(due) => sleep_until(due).await,
                None => return Err(halt),
            }
        }
    }

    /// Sends what is pending, and sets when to try again if that fails.
    async fn attempt(&mut self, asker: Asker) -> Result<(), Halt> {
        let chunks_before = self.sync.sent.chunks;
        let result = self.sync.run(asker).await;
        let now = Instant::now();
        let made_progress = self.sync.sent.chunks > chunks_before;
        if made_progress || result.is_err() {
            self.last_attempt = Some(now);
        }
        let failures = if made_progress { 1 } else { self.failures + 1 };
        self.is_refused =
            matches!(&result, Err(Halt::Backend { failure, .. }) if !failure.is_passing());
        self.due = match &result {
            Ok(()) | Err(Halt::Refused(_) | Halt::NotBound | Halt::Incomplete(_)) => None,
            Err(_) if self.is_refused => {
                Some(self.sync.paused_until().unwrap_or(now + RETRY_REFUSAL_AFTER))
            }
            Err(_) => Some(self.sync.paused_until().unwrap_or(now + backoff(failures))),
        };
        self.failures = if self.due.is_some() { failures } else { 0 };

        let subject = Subject::Upload(self.key);
        match result.as_ref().err().and_then(Halt::problem) {
            Some(problem) => self.service.health.report(subject, problem),
            None => self.service.health.clear(&subject),
        }
        result
    }
}

/// What is added to every gap of a file that has this many chunks.
fn widening(chunks: u64) -> Duration {
    let factor = (chunks as f64 / CHUNKS_THAT_DOUBLE_THE_GAP).min(1000.0).powi(2);
    DEFAULT_GAP.mul_f64(factor).min(LONGEST_GAP)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_never_rests_stays_readable_for_two_days_and_under_the_cap_for_months() {
        let time_to =
            |chunks| (0..chunks).map(|count| DEFAULT_GAP + widening(count)).sum::<Duration>();
        assert!(widening(50) < Duration::from_millis(50));
        assert!(time_to(3_000) > Duration::from_secs(48 * 3600));
        assert!(time_to(30_000) > Duration::from_secs(150 * 24 * 3600));
    }
}
