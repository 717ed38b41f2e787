//! Full-text search and token counts, derived from the archive.
//!
//! The index is a private SQLite database of its own, which can be deleted at any time. It holds
//! the words of redacted records but not their text: a [`Snippet`] is made from the archive when a
//! hit is shown. What it answers depends only on what the archive holds, not on the order or the
//! pieces in which that was read.

mod passage;
mod query;
mod rank;
mod read;
mod search;
mod snippet;
mod usage;
mod words;
mod write;

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
use confab_archive::{Archive, Hash, Sql};
use confab_redact::Redactor;
pub use query::Query;
use rusqlite::Connection;
pub use search::{Found, Hit};
pub use snippet::Snippet;
pub use usage::{Tally, Tokens};
pub use write::Advance;

/// Raise this when the schema or the splitting of words changes. A new release rebuilds the index
/// anyway, because it may read more out of the same records.
const FORMAT: u32 = 1;

/// Every call blocks.
pub struct Index {
    db: Connection,
    path: PathBuf,
    /// Everything in the index has been through these rules.
    redactor: Arc<Redactor>,
}

impl Index {
    /// Starts afresh unless the file was made from this archive, under these rules.
    pub fn open(path: &Path, archive: &Archive, redactor: Arc<Redactor>) -> Result<Self> {
        let origin = (FORMAT, confab_proto::VERSION, archive.identity()?, redactor.fingerprint());
        let stamp = Hash::of(format!("{origin:?}"));
        let is_current = |db: &Connection| {
            db.one("SELECT stamp = ? FROM state", [stamp], |row| row.get(0)).unwrap_or(false)
        };
        let db = match connect(path).ok().filter(is_current) {
            Some(db) => db,
            None => create(path, stamp)
                .with_context(|| format!("cannot create the index {}", path.display()))?,
        };
        Ok(Self { db, path: path.into(), redactor })
    }

    /// False once the rules have changed or the file has been deleted.
    pub fn is_current(&self, redactor: &Redactor) -> bool {
        let has_same_rules = std::ptr::eq(&*self.redactor, redactor)
            || self.redactor.fingerprint() == redactor.fingerprint();
        has_same_rules && self.path.exists()
    }

    /// Whether it has no session yet.
    pub fn is_blank(&self) -> Result<bool> {
        self.db.one("SELECT NOT EXISTS (SELECT 1 FROM sessions)", [], |row| row.get(0))
    }

    /// Deletes the files of an index that is not open.
    pub fn delete(path: &Path) -> io::Result<()> {
        ["db", "db-wal", "db-shm"].into_iter().try_for_each(|extension| {
            match fs::remove_file(path.with_extension(extension)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
                removed => removed,
            }
        })
    }
}

fn connect(path: &Path) -> Result<Connection> {
    let db = Connection::open(path)?;
    db.set_prepared_statement_cache_capacity(32);
    db.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA cache_size = -2048")?;
    Ok(db)
}

fn create(path: &Path, stamp: Hash) -> Result<Connection> {
    Index::delete(path)?;
    let mut db = connect(path)?;
    db.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")?;
    let transaction = db.transaction()?;
    transaction.execute_batch(include_str!("schema.sql"))?;
    transaction.run("INSERT INTO state VALUES (?, FALSE)", [stamp])?;
    transaction.commit()?;
    Ok(db)
}
