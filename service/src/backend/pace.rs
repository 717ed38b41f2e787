//! One account's request budget, and the pause that all its sessions share during an outage.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::Failure;

/// The backend allows a user 2.78 requests a second and a burst of 2,000, over all machines.
const PER_SECOND: f64 = 2.5;
const BURST: f64 = 1500.0;

const FIRST_BACKOFF: Duration = Duration::from_millis(250);
/// Keeps the promise that uploads resume within 30 s of an outage's end.
const LONGEST_BACKOFF: Duration = Duration::from_secs(15);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);
/// For a refusal that a person must fix. A database error also shows as a rejected key.
const AFTER_REFUSAL: Duration = Duration::from_secs(25);

pub struct Pace(Mutex<State>);

struct State {
    tokens: f64,
    counted_at: Instant,
    failures: u32,
    pause: Option<(Instant, Failure)>,
}

/// The wait after this many failures in a row, with jitter.
pub fn backoff(failures: u32) -> Duration {
    let doubled = FIRST_BACKOFF * 2u32.pow(failures.clamp(1, 16) - 1);
    doubled.min(LONGEST_BACKOFF).mul_f64(0.75 + fastrand::f64() / 4.0)
}

impl Pace {
    pub fn new() -> Self {
        Self(Mutex::new(State {
            tokens: BURST,
            counted_at: Instant::now(),
            failures: 0,
            pause: None,
        }))
    }

    /// Until when, and why, nothing should be sent.
    pub fn pause(&self) -> Option<(Instant, Failure)> {
        self.0.lock().pause.clone().filter(|(until, _)| *until > Instant::now())
    }

    /// How many times in a row the backend has failed as a whole.
    pub fn failures(&self) -> u32 {
        self.0.lock().failures
    }

    /// Ends the pause early if its cause passes `should_end`.
    pub fn end_pause(&self, should_end: impl FnOnce(&Failure) -> bool) {
        self.0.lock().pause.take_if(|(_, cause)| should_end(cause));
    }

    /// Waits for this request's share of the budget.
    pub(super) async fn take_turn(&self) {
        let debt = {
            let mut state = self.0.lock();
            let earned = state.counted_at.elapsed().as_secs_f64() * PER_SECOND;
            state.tokens = (state.tokens + earned).min(BURST) - 1.0;
            state.counted_at = Instant::now();
            -state.tokens
        };
        if debt > 0.0 {
            tokio::time::sleep(Duration::from_secs_f64(debt / PER_SECOND)).await;
        }
    }

    pub(super) fn record(&self, failure: Option<&Failure>) {
        let mut state = self.0.lock();
        // Requests that were in flight together count as one failure.
        let is_paused = state.pause.as_ref().is_some_and(|(until, _)| *until > Instant::now());
        let failures = state.failures + u32::from(!is_paused);
        let wait = match failure {
            Some(Failure::RateLimited(Some(wait))) => LONGEST_RETRY_AFTER.min(*wait),
            Some(Failure::RateLimited(None) | Failure::Unreachable(_)) => backoff(failures),
            Some(Failure::Unauthorized | Failure::Forbidden(_) | Failure::WrongAddress(_)) => {
                AFTER_REFUSAL
            }
            _ => return state.failures = 0,
        };
        match failure {
            Some(Failure::RateLimited(_)) => state.tokens = state.tokens.min(PER_SECOND),
            _ => state.tokens += 1.0,
        }
        state.failures = failures;
        state.pause = failure.map(|failure| (Instant::now() + wait, failure.clone()));
    }
}
