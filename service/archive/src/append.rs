//! Adds bytes to a version. They commit together with its position and its stream's length.

use std::cell::RefCell;

use anyhow::ensure;
use confab_agents::Facts;
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};
use zstd::bulk::Compressor;

use crate::{
    Archive, Hash, Result, Shape, Version, VersionKey, blocks,
    columns::{Named, Sql},
    lines, sessions, versions,
};

/// A live session grows by a few lines at a time, which compress badly on their own. They join
/// the last block until it has this size.
const MERGE_UP_TO: usize = 64 << 10;

const ZSTD_LEVEL: i32 = 1;

/// A longer line is archived in pieces, of which only the first is read as its record.
pub const MAX_RECORD_BYTES: usize = 128 << 20;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Ending {
    Newline,
    /// A complete record whose newline has not come.
    Open,
    /// A piece of an overlong line.
    Cut,
}

impl Ending {
    fn of(bytes: &[u8]) -> Self {
        match bytes.last() {
            Some(b'\n') => Self::Newline,
            _ if bytes.len() >= MAX_RECORD_BYTES => Self::Cut,
            _ => Self::Open,
        }
    }

    /// Whether the first line of `next` is only the rest of the line that ended so.
    fn runs_into(self, next: &[u8]) -> bool {
        match self {
            Self::Newline => false,
            Self::Open => lines(next).next().is_some_and(<[u8]>::is_empty),
            Self::Cut => true,
        }
    }
}

#[derive(Default)]
pub struct Batch<'a> {
    /// Whole lines, of which the last may lack its newline, or a whole document.
    pub bytes: &'a [u8],
    /// What these bytes say about the session.
    pub facts: Facts,
    pub inode: Option<Hash>,
    pub cursor: Option<String>,
}

struct Packed {
    size: usize,
    hash: Hash,
    data: Vec<u8>,
}

impl Packed {
    fn of(bytes: &[u8]) -> Result<Self> {
        thread_local! {
            static ZSTD: RefCell<Compressor<'static>> =
                RefCell::new(Compressor::new(ZSTD_LEVEL).expect("the level is valid"));
        }
        let data = ZSTD.with_borrow_mut(|zstd| zstd.compress(bytes))?;
        Ok(Self { size: bytes.len(), hash: Hash::of(bytes), data })
    }
}

impl Archive {
    pub fn append(&self, version: &mut Version, batch: Batch<'_>) -> Result<()> {
        let Batch { bytes, facts, inode, cursor } = batch;
        let is_document = version.shape == Shape::Document;
        // Outside the transaction, so that other writers do not wait for it.
        let packed = Packed::of(bytes)?;
        let added_lines = self.write(|db| {
            let (session, start_line, start_byte, Named(ending)): (_, u64, u64, Named<Ending>) = db.one(
                "SELECT session, streams.lines, bytes, ending
                 FROM versions JOIN streams ON streams.id = stream WHERE versions.id = ?",
                [version.key],
                |row| row.try_into(),
            )?;
            ensure!(start_byte == version.bytes, "the archive's position moved during capture");

            let ends_open_line = ending.runs_into(bytes);
            let count = if is_document { 1 } else { lines(bytes).count() as u64 };
            let repeated = find_repeats(db, version, bytes, ends_open_line)?;
            let end_line = start_line + count - repeated.len() as u64;
            if !is_document {
 expect_in_copies(db, version, bytes, &repeated)?;
}
 let may_merge = !is_document && ending == Ending::Newline;
            if !(may_merge && merge(db, version, bytes, start_line..end_line, &repeated)?) {
                db.run(
                    "INSERT INTO blocks (version, stream, start_byte, bytes, hash, start_line,
                        end_line, is_document, repeated, data) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    params![
                        version.key,
                        version.stream,
                        start_byte,
                        packed.size,
                        packed.hash,
                        start_line,
                        end_line,
                        is_document,
                        serde_json::to_string(&repeated)?,
                        packed.data,
                    ],
                )?;
            }

            let added_lines = count - u64::from(ends_open_line);
            db.run(
                "UPDATE versions SET bytes = bytes + ?2, lines = lines + ?3, ending = ?4, inode = ?5,
                    cursor = ?6, captured_at = ?7, stamp = NULL, provisional = NULL WHERE id = ?1",
                params![version.key, bytes.len(), added_lines, Named(Ending::of(bytes)), inode, cursor, confab_proto::now()],
            )?;
            db.run("UPDATE streams SET lines = ? WHERE id = ?", params![end_line, version.stream])?;
            sessions::learn(db, session, facts)?;
            Ok(added_lines)
        })?;
        version.bytes += bytes.len() as u64;
        version.lines += added_lines;
        (version.inode, version.cursor, version.stamp) = (inode, cursor, None);
        Ok(())
    }
}

/// Which lines of `bytes` the stream has already, from an earlier version of the same source.
fn find_repeats(
    db: &Connection,
    version: &Version,
    bytes: &[u8],
    skip_first: bool,
) -> Result<Vec<u32>> {
    let mut repeated = Vec::from_iter(skip_first.then_some(0));
    let sql = "SELECT EXISTS (SELECT 1 FROM expected_repeats WHERE version = ?)";
    if !db.one::<bool>(sql, [version.key], |row| row.get(0))? {
        return Ok(repeated);
    }
    for (line, index) in lines(bytes).zip(0..).skip(repeated.len()) {
        let key = params![version.key, Hash::of(line)];
        let last = "DELETE FROM expected_repeats WHERE version = ? AND hash = ? AND remaining = 1";
        let more =
            "UPDATE expected_repeats SET remaining = remaining - 1 WHERE version = ? AND hash = ?";
        if db.run(last, key)? > 0 || db.run(more, key)? > 0 {
            repeated.push(index);
        }
    }
    Ok(repeated)
}

/// A copy of the source at another path may come to hold these lines too.
fn expect_in_copies(
    db: &Connection,
    version: &Version,
    bytes: &[u8],
    repeated: &[u32],
) -> Result<()> {
    let copies: Vec<VersionKey> = db.all(
        "SELECT id FROM versions WHERE stream = ? AND part = ? AND id != ? AND NOT superseded",
        params![version.stream, version.part, version.key],
        |row| row.get(0),
    )?;
    copies.into_iter().try_for_each(|copy| {
        blocks::fresh_lines(bytes, repeated)
            .try_for_each(|line| versions::expect_repeat(db, copy, line))
    })
}

/// Joins `bytes` to the version's last block, if that is small and also the stream's last.
fn merge(
    db: &Connection,
    version: &Version,
    bytes: &[u8],
    adds: std::ops::Range<u64>,
    repeated: &[u32],
) -> Result<bool> {
    let Some(room) = MERGE_UP_TO.checked_sub(bytes.len()) else { return Ok(false) };
    let last =
        "version = ?1 AND start_byte = (SELECT max(start_byte) FROM blocks WHERE version = ?1)";
    let fits = format!("{last} AND bytes <= ?2 AND end_line = ?3 AND end_line > start_line");
    let Some(mut block) = blocks::load(db, &fits, params![version.key, room, adds.start])? else {
        return Ok(false);
    };
    let earlier_lines = lines(&block.bytes).count() as u32;
    block.repeated.extend(repeated.iter().map(|index| index + earlier_lines));
    block.bytes.extend_from_slice(bytes);
    let packed = Packed::of(&block.bytes)?;
    db.run(
        &format!("UPDATE blocks SET bytes = ?2, hash = ?3, end_line = ?4, repeated = ?5, data = ?6 WHERE {last}"),
        params![version.key, packed.size, packed.hash, adds.end, serde_json::to_string(&block.repeated)?, packed.data],
    )?;
    Ok(true)
}
