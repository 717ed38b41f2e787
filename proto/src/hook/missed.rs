//! Marks the sessions whose start got no answer, so that a later hook can bring their handoff.
//!
//! At a start the shim leaves or removes the mark, because only it knows whether the answer came in
//! time.

use std::{fs, io, path::PathBuf, time::Duration};

use crate::{Agent, Paths, private};

/// A mark outlives a session that was killed before its next hook.
const KEPT_FOR: Duration = Duration::from_secs(7 * 86_400);

fn path(paths: &Paths, agent: Agent, session_id: &str) -> PathBuf {
    paths.missed_starts().join(format!("{agent}-{session_id}"))
}

pub fn mark(paths: &Paths, agent: Agent, session_id: &str) -> io::Result<()> {
    private::create_dir(&paths.missed_starts())?;
    fs::File::create(path(paths, agent, session_id)).map(drop)
}

/// Removes the session's mark, and returns whether it had one.
pub fn take(paths: &Paths, agent: Agent, session_id: &str) -> bool {
    fs::remove_file(path(paths, agent, session_id)).is_ok()
}

pub fn remove_old(paths: &Paths) {
    for mark in fs::read_dir(paths.missed_starts()).into_iter().flatten().flatten() {
        let age = mark.metadata().ok().and_then(|data| data.modified().ok()?.elapsed().ok());
        if age > Some(KEPT_FOR) {
            fs::remove_file(mark.path()).ok();
        }
    }
}
