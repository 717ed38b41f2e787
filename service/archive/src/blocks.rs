//! Reads blocks back: as a stream's records, or as a version's original bytes.

use std::{cell::RefCell, io::Write};

use anyhow::{Context, ensure};
use rusqlite::{Connection, params};
use zstd::bulk::Decompressor;

use crate::{Archive, Hash, Result, StreamKey, VersionKey, columns::Sql};

const SELECT: &str = "SELECT start_line, is_document, repeated, bytes, hash, data FROM blocks";

/// Some original bytes. Only a line past [`crate::MAX_RECORD_BYTES`] spans blocks.
pub struct Block {
    pub(crate) bytes: Vec<u8>,
    start_line: u64,
    is_document: bool,
    /// Sorted.
    pub(crate) repeated: Vec<u32>,
}

/// Enough to tell whether a source still holds a block's bytes.
pub struct BlockDigest {
    pub start_byte: u64,
    pub bytes: u64,
    pub hash: Hash,
}

impl Block {
    /// The records that this block adds to its stream, each with its number, counted from 0.
    pub fn records(&self) -> impl Iterator<Item = (u64, &[u8])> {
        let document = self.is_document.then(|| without_mark(&self.bytes));
        let fresh = fresh_lines(if self.is_document { &[] } else { &self.bytes }, &self.repeated);
        (self.start_line..).zip(document.into_iter().chain(fresh))
    }
}

/// The lines of `bytes`, without line ends or byte order marks.
pub fn lines(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let end = memchr::memchr(b'\n', bytes).unwrap_or(bytes.len());
        let line = (!bytes.is_empty()).then(|| &bytes[..end])?;
        bytes = bytes.get(end + 1..).unwrap_or_default();
        Some(without_mark(line.strip_suffix(b"\r").unwrap_or(line)))
    })
}

pub(crate) fn fresh_lines<'a>(bytes: &'a [u8], repeated: &[u32]) -> impl Iterator<Item = &'a [u8]> {
    lines(bytes)
        .zip(0..)
        .filter(|(_, index)| repeated.binary_search(index).is_err())
        .map(|(line, _)| line)
}

fn without_mark(record: &[u8]) -> &[u8] {
    record.strip_prefix(b"\xef\xbb\xbf").unwrap_or(record)
}

impl Archive {
    /// The block that holds record number `line` of the stream. It may start earlier.
    pub fn block_at(&self, stream: StreamKey, line: u64) -> Result<Option<Block>> {
        let condition = "stream = ? AND end_line > ? ORDER BY end_line, id";
        self.read(|db| load(db, condition, params![stream, line]))
    }

    /// Calls `visit` with each record from number `from` on, until it returns `false`.
    pub fn read_records(
        &self,
        stream: StreamKey,
        mut from: u64,
        mut visit: impl FnMut(u64, &[u8]) -> Result<bool>,
    ) -> Result<()> {
        while let Some(block) = self.block_at(stream, from)? {
            let start = from;
            for (number, record) in block.records().filter(|(number, _)| *number >= start) {
                if !visit(number, record)? {
                    return Ok(());
                }
                from = number + 1;
            }
            ensure!(from > start, "a block of the archive lacks its lines");
        }
        Ok(())
    }

    /// Writes a version's original bytes.
    pub fn copy_version(&self, version: VersionKey, out: &mut impl Write) -> Result<()> {
        self.read(|db| {
            let db = db.unchecked_transaction()?;
            for_each_of_version(&db, version, |block| Ok(out.write_all(&block.bytes)?))?;
            let sql = "SELECT provisional FROM versions WHERE id = ?";
            let provisional: Option<Vec<u8>> = db.one(sql, [version], |row| row.get(0))?;
            Ok(out.write_all(&provisional.unwrap_or_default())?)
        })
    }

    /// The version's first block, and those that start at or after `from_byte`, and its last.
    pub fn digests(&self, version: VersionKey, from_byte: u64) -> Result<Vec<BlockDigest>> {
        self.read(|db| {
            db.all(
                "SELECT start_byte, bytes, hash FROM blocks WHERE version = ?1 AND start_byte = 0
                 UNION
                 SELECT start_byte, bytes, hash FROM blocks WHERE version = ?1 AND start_byte >=
                     min(?2, (SELECT max(start_byte) FROM blocks WHERE version = ?1))
                 ORDER BY start_byte",
                params![version, from_byte],
                |row| {
                    Ok(BlockDigest {
                        start_byte: row.get(0)?,
                        bytes: row.get(1)?,
                        hash: row.get(2)?,
                    })
                },
            )
        })
    }
}

pub(crate) fn for_each_of_version(
    db: &Connection,
    version: VersionKey,
    mut visit: impl FnMut(Block) -> Result<()>,
) -> Result<()> {
    let mut offset = 0;
    while let Some(block) = load(db, "version = ? AND start_byte = ?", params![version, offset])? {
        offset += block.bytes.len();
        visit(block)?;
    }
    Ok(())
}

pub(crate) fn load(
    db: &Connection,
    condition: &str,
    params: impl rusqlite::Params,
) -> Result<Option<Block>> {
    thread_local!(static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default());

    let mut statement = db.prepare_cached(&format!("{SELECT} WHERE {condition} LIMIT 1"))?;
    let mut rows = statement.query(params)?;
    let Some(row) = rows.next()? else { return Ok(None) };
    let (size, data) = (row.get(3)?, row.get_ref(5)?.as_blob()?);
    let bytes = DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress(data, size)).ok();
    let hash: Hash = row.get(4)?;
    Ok(Some(Block {
        bytes: bytes
            .filter(|bytes| Hash::of(bytes) == hash)
            .context("a block of the archive is damaged")?,
        start_line: row.get(0)?,
        is_document: row.get(1)?,
        repeated: serde_json::from_str(row.get_ref(2)?.as_str()?)?,
    }))
}
