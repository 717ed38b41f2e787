//! Opens the database: migrates an old one, refuses a newer one, and sets a damaged one aside.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::{Archive, Result};

/// Step n takes the schema from version n to n + 1. A released step never changes.
const MIGRATIONS: [&str; 1] = [include_str!("schema.sql")];

const CACHED_STATEMENTS: usize = 64;

pub struct Opened {
    pub archive: Archive,
    /// Where the previous database went, if it was damaged.
    pub set_aside: Option<PathBuf>,
}

impl Archive {
    pub fn open(path: &Path) -> Result<Opened> {
        let (writer, set_aside) = match writer(path) {
            Err(error) if is_damage(&error) => {
                let set_aside = set_aside(path)?;
                (writer(path), Some(set_aside))
            }
            opened => (opened, None),
        };
        let writer =
            writer.with_context(|| format!("cannot open the archive {}", path.display()))?;
        let archive = Self { path: path.into(), readers: Mutex::default(), writer: writer.into() };
        Ok(Opened { archive, set_aside })
    }
}

pub(crate) fn reader(path: &Path) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
    connection.execute_batch("PRAGMA cache_size = -512")?;
    Ok(connection)
}

fn writer(path: &Path) -> Result<Connection> {
    // Asked read-only, so that a newer archive is left exactly as it is.
    let version: usize = match path.exists() {
        true => reader(path)?.pragma_query_value(None, "user_version", |row| row.get(0))?,
        false => 0,
    };
    ensure!(
        version <= MIGRATIONS.len(),
        "a newer Confab wrote it (format {version}; this one reads up to {}); update Confab",
        MIGRATIONS.len()
    );
    let mut connection = Connection::open(path)?;
    connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
    // A power cut can take the last commits but never part of one, and capture makes them again.
    connection.execute_batch(
        "PRAGMA page_size = 8192;
         PRAGMA journal_mode = WAL;
         PRAGMA synchronous = NORMAL;
         PRAGMA journal_size_limit = 4194304;
         PRAGMA cache_size = -1024;",
    )?;
    for (step, migration) in MIGRATIONS.iter().enumerate().skip(version) {
        let transaction = connection.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", step + 1)?;
        transaction.commit()?;
    }
    Ok(connection)
}

fn is_damage(error: &anyhow::Error) -> bool {
    let code = error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
    matches!(code, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

fn set_aside(path: &Path) -> Result<PathBuf> {
    let aside = path.with_extension(format!("damaged-{}.db", confab_proto::now()));
    for extension in ["db-shm", "db-wal", "db"] {
        let from = path.with_extension(extension);
        if from.exists() {
            fs::rename(&from, aside.with_extension(extension))
                .with_context(|| format!("cannot set the damaged {} aside", from.display()))?;
        }
    }
    Ok(aside)
}
