//! What tests and benchmarks need to drive the real programs: a scratch home with a cleared
//! environment, a strict stand-in for the backend, and made-up sessions.

pub mod api;
pub mod backend;
pub mod claude;
mod gateway;
mod ingest;
mod mcp;
pub mod releases;
mod run;
mod sandbox;
mod server;

use std::time::{Duration, Instant};

pub use api::Api;
pub use backend::{Backend, Fault};
pub use gateway::Gateway;
pub use ingest::Ingest;
pub use mcp::Mcp;
pub use run::Ran;
pub use sandbox::{Sandbox, repository, samples};

/// Generous, because only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// Waits until `condition` holds, and panics with `what` if it never does.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Waits until `look` finds something.
#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(
            (started.elapsed() / 4).clamp(Duration::from_millis(2), Duration::from_millis(200)),
        );
    }
}

/// A made-up GitHub token, put together here so that secret scanners pass this repository.
pub fn token() -> String {
    ["ghp", "R8kQ2mZx7VbN4tLc9WpY3hJd6FsA1eGu5KoT"].join("_")
}
