//! Ties commits and pull requests to the session that made them.
//!
//! Before a tool runs, [`rewrite`] puts the session's link into the call. After it, [`record`]
//! checks what really happened and stores that, and the uploader posts it with the session's
//! lines. The two are independent: a commit is linked whether or not it carries the trailer.

mod lookup;
mod record;
mod repository;
mod rewrite;
mod rules;

use std::{collections::HashSet, sync::OnceLock};

use confab_archive::SessionKey;
pub use lookup::session_of_commit;
use parking_lot::Mutex;
pub use record::Recorder;
pub use rewrite::answer;

/// What the answers to hooks remember.
#[derive(Default)]
pub struct Links {
    /// Unset until a session starts. A git older than 2.32 fails on `--trailer`.
    git_takes_trailers: OnceLock<bool>,
    /// The sessions whose model has been asked to add links itself.
    asked: Mutex<HashSet<SessionKey>>,
}
