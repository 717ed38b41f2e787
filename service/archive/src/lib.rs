//! The local archive: the agents' original bytes, compressed, in one private SQLite database.
//!
//! A [`Session`] has [`Stream`]s, each an append-only sequence of records. A stream is fed by the
//! [`Version`]s of its sources, whose bytes lie in [`Block`]s. Data and positions commit together,
//! so a crash can neither skip nor repeat a line. Nothing here is redacted.

mod append;
mod blocks;
mod columns;
mod damage;
mod heads;
mod ingest;
mod links;
mod notes;
mod open;
mod removal;
mod salvage;
mod sessions;
mod streams;
mod totals;
mod uploads;
mod versions;

use std::{
    path::{Path, PathBuf},
    sync::atomic::AtomicBool,
};

pub use append::{Batch, MAX_RECORD_BYTES};
pub use blocks::{Block, BlockDigest, lines};
pub use columns::{Hash, SessionKey, Sql, StreamKey, VersionKey};
pub use damage::is_damage;
pub use heads::Head;
pub use ingest::QueuedEnd;
pub use links::Link;
pub use notes::{Note, NoteFilter, NoteOrigin};
use parking_lot::Mutex;
pub use removal::{Removal, scrub};
use rusqlite::{Connection, Transaction, TransactionBehavior};
pub use sessions::{Brief, Session, SessionFilter};
pub use streams::Stream;
pub use totals::{FolderTotals, SourcePosition};
pub use uploads::{Upload, UploadState};
pub use versions::{Shape, Version};

type Result<T> = anyhow::Result<T>;

/// Readers beyond this many are closed after use, which frees their caches.
const KEPT_READERS: usize = 3;

/// Every call blocks. Reads never wait for the writer.
pub struct Archive {
    path: PathBuf,
    is_damaged: AtomicBool,
    readers: Mutex<Vec<Connection>>,
    // Last, so that it closes last and folds the log into the database.
    writer: Mutex<Connection>,
}

impl Archive {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Gives back the disk that a large import took for the log. It waits for no reader.
    pub fn settle(&self) -> Result<()> {
        let settle =
            "PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = 5000";
        Ok(self.writer.lock().execute_batch(settle)?)
    }

    /// Frees the page caches of the connections that are not in use. It never waits.
    pub fn drop_caches(&self) {
        for connection in
            self.writer.try_lock().as_deref().into_iter().chain(self.readers.lock().iter())
        {
            connection.execute_batch("PRAGMA shrink_memory").ok();
        }
    }

    fn read<T>(&self, query: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let kept = self.readers.lock().pop();
        let connection = kept.map_or_else(|| open::reader(&self.path), Ok)?;
        let result = query(&connection).inspect_err(|error| self.note_damage(error));
        let mut readers = self.readers.lock();
        if readers.len() < KEPT_READERS {
            readers.push(connection);
        }
        result
    }

    fn write<T>(&self, change: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        commit(&mut self.writer.lock(), change).inspect_err(|error| self.note_damage(error))
    }

    /// For what capture could not make again after a power cut.
    fn write_durably<T>(&self, change: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        let mut writer = self.writer.lock();
        writer.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
        let result = commit(&mut writer, change).inspect_err(|error| self.note_damage(error));
        writer.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA fullfsync = OFF")?;
        result
    }
}

fn commit<T>(writer: &mut Connection, change: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
    let transaction = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let result = change(&transaction)?;
    transaction.commit()?;
    Ok(result)
}
