//! A damaged database is set aside whole, and never deleted: it may hold the only copy of a session.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::atomic::Ordering,
};

use anyhow::Context;
use rusqlite::{ErrorCode, ffi};

use crate::{Archive, Result, open};

const SET_ASIDE: &str = "damaged-";

impl Archive {
    /// Whether a query has met damage. The next [`Archive::open`] then checks the whole file.
    pub fn is_damaged(&self) -> bool {
        self.is_damaged.load(Ordering::Relaxed)
    }

    /// The databases that were set aside, and that the user has not moved away yet.
    pub fn set_aside_files(&self) -> Vec<PathBuf> {
        let start = self.path.with_extension(SET_ASIDE).to_string_lossy().into_owned();
        let siblings = self.path.parent().and_then(|dir| fs::read_dir(dir).ok());
        let paths = siblings.into_iter().flatten().flatten().map(|entry| entry.path());
        paths
            .filter(|path| {
                path.to_str().is_some_and(|path| path.starts_with(&start) && path.ends_with(".db"))
            })
            .collect()
    }

    pub(crate) fn note_damage(&self, error: &anyhow::Error) {
        if is_damage(error) && fs::write(suspect_marker(&self.path), "").is_ok() {
            self.is_damaged.store(true, Ordering::Relaxed);
        }
    }
}

fn suspect_marker(path: &Path) -> PathBuf {
    path.with_extension("suspect")
}

pub fn is_damage(error: &anyhow::Error) -> bool {
    let code = error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
    matches!(code, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

/// The check reads every page, so it runs only when there is a reason.
pub(crate) fn check_if_suspect(path: &Path) -> Result<()> {
    if fs::remove_file(suspect_marker(path)).is_err() || !path.exists() {
        return Ok(());
    }
    match open::reader(path)?
        .query_row("PRAGMA integrity_check(1)", [], |row| row.get::<_, String>(0))?
    {
        verdict if verdict == "ok" => Ok(()),
        verdict => {
            Err(rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_CORRUPT), Some(verdict))
                .into())
        }
    }
}

pub(crate) fn set_aside(path: &Path) -> Result<PathBuf> {
    let aside = path.with_extension(format!("{SET_ASIDE}{}.db", confab_proto::now()));
    for extension in ["db-shm", "db-wal", "db"] {
        let from = path.with_extension(extension);
        if from.exists() {
            fs::rename(&from, aside.with_extension(extension))
                .with_context(|| format!("cannot set the damaged {} aside", from.display()))?;
        }
    }
    Ok(aside)
}
