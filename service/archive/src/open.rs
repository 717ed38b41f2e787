//! Opens the database: migrates an old one, refuses a newer one, and sets a damaged one aside.

use std::path::Path;

use anyhow::{Context, ensure};
use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags};

use crate::{Archive, Result, damage, salvage};

/// Step n takes the schema from version n to n + 1. A released step never changes.
const MIGRATIONS: [&str; 1] = [include_str!("schema.sql")];

const CACHED_STATEMENTS: usize = 64;

impl Archive {
    pub fn open(path: &Path) -> Result<Self> {
        let writer = match damage::check_if_suspect(path).and_then(|()| writer(path)) {
            Err(error) if damage::is_damage(&error) => damage::set_aside(path).and_then(|aside| {
                let mut fresh = writer(path)?;
                salvage::run(reader(&aside).ok().as_ref(), &mut fresh)?;
                Ok(fresh)
            }),
            opened => opened,
        };
        let writer =
            writer.with_context(|| format!("cannot open the archive {}", path.display()))?;
        Ok(Self {
            path: path.into(),
            is_damaged: false.into(),
            readers: Mutex::default(),
            writer: writer.into(),
        })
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
