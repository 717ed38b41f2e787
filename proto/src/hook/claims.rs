//! What a tool call suggests about commits and pull requests. The service checks it later.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Holds only ids, paths and URLs, so it can be spooled.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claims {
    /// Pairs the events before and after one call, where the agent gives an id.
    pub call_id: Option<String>,
    pub checkouts: Vec<Checkout>,
    /// The abbreviated ids in git's `[branch id] subject` lines.
    pub printed_commits: Vec<String>,
    pub pull_requests: Vec<PullRequest>,
}

/// A folder in which the call may commit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkout {
    pub dir: PathBuf,
    /// Where its reflog stood when the hook fired.
    pub mark: Option<HeadMove>,
    /// Whether a commit counts only if the call printed its id.
    pub needs_printing: bool,
}

/// Identifies one entry of `HEAD`'s reflog, without keeping its message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeadMove(u64);

impl HeadMove {
    pub fn new(commit: &str, unix_time: &str, message: &str) -> Self {
        let entry = format!("{commit} {unix_time} {}", message.trim());
        Self(xxhash_rust::xxh3::xxh3_64(entry.as_bytes()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullRequest {
    pub url: String,
    pub dir: PathBuf,
    /// Whether the call itself named this repository. If not, `dir`'s remotes must.
    pub is_named: bool,
}
