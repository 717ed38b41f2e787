//! Versions: each source's content between two rewrites, and how far it has been read.

use std::path::{Path, PathBuf};

use confab_proto::{Folder, Millis};
use rusqlite::{Connection, Row, params};
use serde::{Deserialize, Serialize};

use crate::{
    Archive, Hash, Result, StreamKey, VersionKey, blocks,
    columns::{Named, RowExt, Sql, text},
};

const SELECT: &str = "SELECT id, stream, part, path, shape, superseded, bytes, lines, inode, stamp,
    cursor, captured_at, coalesce(length(provisional), 0) FROM versions";

/// What the archived bytes were at the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    /// A file of lines, unpacked if it was compressed.
    Lines,
    /// The start of another session's file of lines.
    Inherited,
    /// A file that is one record.
    Document,
    /// Lines made from a database's rows.
    Rows,
}

#[derive(Clone, Debug)]
pub struct Version {
    pub key: VersionKey,
    pub stream: StreamKey,
    pub part: String,
    /// Where the source was last seen.
    pub path: PathBuf,
    pub shape: Shape,
    pub superseded: bool,
    /// Offset just past the last archived line.
    pub bytes: u64,
    pub lines: u64,
    pub inode: Option<Hash>,
    /// The source's stamp when it was last read to its end.
    pub stamp: Option<Hash>,
    pub cursor: Option<String>,
    pub captured_at: Millis,
    pub provisional_bytes: u64,
}

impl Version {
    /// Of the source, when it was last read.
    pub fn size(&self) -> u64 {
        self.bytes + self.provisional_bytes
    }

    fn from_row(row: &Row<'_>) -> rusqlite::Result<Self> {
        Ok(Self {
            key: row.get(0)?,
            stream: row.get(1)?,
            part: row.get(2)?,
            path: row.path(3)?,
            shape: row.named(4)?,
            superseded: row.get(5)?,
            bytes: row.get(6)?,
            lines: row.get(7)?,
            inode: row.get(8)?,
            stamp: row.get(9)?,
            cursor: row.get(10)?,
            captured_at: row.get(11)?,
            provisional_bytes: row.get(12)?,
        })
    }
}

impl Archive {
    /// The oldest first.
    pub fn versions(&self, stream: StreamKey) -> Result<Vec<Version>> {
        let sql = format!("{SELECT} WHERE stream = ? ORDER BY id");
        self.read(|db| db.all(&sql, [stream], Version::from_row))
    }

    /// The versions of a whole file that another session in `folder` inherits, the newest first.
    pub fn whole_versions(&self, folder: &Folder, part: &str) -> Result<Vec<Version>> {
        let sql = format!(
            "{SELECT} WHERE part = ? AND shape = 'lines' AND EXISTS (
                SELECT 1 FROM streams JOIN sessions ON sessions.id = session
                WHERE streams.id = stream AND agent = ? AND dir = ?)
             ORDER BY superseded, captured_at DESC"
        );
        let params = params![part, Named(folder.agent), text(&folder.dir)];
        self.read(|db| db.all(&sql, params, Version::from_row))
    }

    /// The version that the source at `path` continues. That is the one last seen there, or one
    /// whose file has gone and so has moved here. A copy beside its original starts its own.
    pub fn current_version(
        &self,
        stream: StreamKey,
        part: &str,
        path: &Path,
        shape: Shape,
    ) -> Result<Version> {
        let sql =
            format!("{SELECT} WHERE stream = ? AND part = ? AND NOT superseded ORDER BY id DESC");
        let current = self.read(|db| db.all(&sql, params![stream, part], Version::from_row))?;
        if let Some(same) = current.iter().find(|version| version.path == path) {
            return Ok(same.clone());
        }
        let moved = current.into_iter().find(|version| !version.path.exists());
        self.write(|db| match moved {
            Some(moved) => {
                let sql = "UPDATE versions SET path = ?, stamp = NULL WHERE id = ?";
                db.run(sql, params![text(path), moved.key])?;
                Ok(Version { path: path.into(), stamp: None, ..moved })
            }
            None => start(db, stream, part, path, shape),
        })
    }

    /// Keeps `old` as it is, and starts an empty version for what its source holds now.
    pub fn supersede(&self, old: &Version) -> Result<Version> {
        self.write(|db| {
            db.run("UPDATE versions SET superseded = TRUE WHERE id = ?", [old.key])?;
            db.run("DELETE FROM expected_repeats WHERE version = ?", [old.key])?;
            start(db, old.stream, &old.part, &old.path, old.shape)
        })
    }

    /// Records that the source was read to its end, where `provisional` follows its last line.
    pub fn mark_read(
        &self,
        version: VersionKey,
        stamp: Hash,
        inode: Option<Hash>,
        provisional: &[u8],
    ) -> Result<()> {
        let provisional = Some(provisional).filter(|bytes| !bytes.is_empty());
        let sql = "UPDATE versions SET stamp = ?2, inode = ?3, provisional = ?4 WHERE id = ?1
                   AND (stamp IS NOT ?2 OR inode IS NOT ?3 OR provisional IS NOT ?4)";
        self.write(|db| db.run(sql, params![version, stamp, inode, provisional]).map(drop))
    }

    /// Calls `visit` with the path and stamp of every file that was read to its end.
    pub fn for_each_stamp(&self, mut visit: impl FnMut(&Path, Hash)) -> Result<()> {
        self.read(|db| {
            let mut statement = db.prepare(
                "SELECT path, stamp FROM versions
                 WHERE NOT superseded AND stamp IS NOT NULL AND shape IN ('lines', 'document')",
            )?;
            let mut rows = statement.query([])?;
            while let Some(row) = rows.next()? {
                visit(Path::new(row.get_ref(0)?.as_str()?), row.get(1)?);
            }
            Ok(())
        })
    }
}

fn start(
    db: &Connection,
    stream: StreamKey,
    part: &str,
    path: &Path,
    shape: Shape,
) -> Result<Version> {
    let earlier: Vec<VersionKey> = db.all(
        "SELECT id FROM versions WHERE stream = ? AND part = ? AND shape != 'document'",
        params![stream, part],
        |row| row.get(0),
    )?;
    let key: VersionKey = db.one(
        "INSERT INTO versions (stream, part, path, shape, captured_at) VALUES (?, ?, ?, ?, ?) RETURNING id",
        params![stream, part, text(path), Named(shape), confab_proto::now()],
        |row| row.get(0),
    )?;
    for version in earlier {
        blocks::for_each_of_version(db, version, |block| {
            block.records().try_for_each(|(_, record)| expect_repeat(db, key, record))
        })?;
    }
    db.one(&format!("{SELECT} WHERE id = ?"), [key], Version::from_row)
}

/// Notes that the stream has `line`, so that it adds nothing when `version` shows it.
pub(crate) fn expect_repeat(db: &Connection, version: VersionKey, line: &[u8]) -> Result<()> {
    let sql = "INSERT INTO expected_repeats VALUES (?, ?, 1)
               ON CONFLICT DO UPDATE SET remaining = remaining + 1";
    db.run(sql, params![version, Hash::of(line)]).map(drop)
}
