//! Sums over the whole archive, for `status`.

use std::path::{Path, PathBuf};

use confab_proto::{Agent, Millis};

use crate::{
    Archive, Result,
    columns::{RowExt, Sql},
};

/// Side files are not counted.
pub struct FolderTotals {
    pub agent: Agent,
    pub dir: PathBuf,
    pub sessions: u64,
    pub archived_lines: u64,
    pub uploaded_lines: u64,
}

/// How far one source that may still be on disk has been read.
pub struct SourcePosition<'a> {
    pub agent: &'a str,
    pub dir: &'a Path,
    pub path: &'a Path,
    /// `None` for a database, which has no offset.
    pub bytes: Option<u64>,
    pub lines: u64,
    pub captured_at: Millis,
}

impl Archive {
    pub fn folder_totals(&self) -> Result<Vec<FolderTotals>> {
        let sql = "SELECT agent, dir, count(DISTINCT session), sum(lines), sum(uploaded_lines)
                   FROM streams JOIN sessions ON sessions.id = session
                   WHERE role != 'side' AND lines > 0 GROUP BY agent, dir";
        self.read(|db| {
            db.all(sql, [], |row| {
                Ok(FolderTotals {
                    agent: row.named(0)?,
                    dir: row.path(1)?,
                    sessions: row.get(2)?,
                    archived_lines: row.get(3)?,
                    uploaded_lines: row.get(4)?,
                })
            })
        })
    }

    /// Visits the current sources of every session, side files aside.
    pub fn for_each_position(
        &self,
        mut visit: impl FnMut(crate::SessionKey, SourcePosition<'_>),
    ) -> Result<()> {
        self.read(|db| {
            let mut statement = db.prepare_cached(
                "SELECT session, agent, dir, path, iif(shape = 'lines', bytes + coalesce(length(provisional), 0), NULL),
                    versions.lines, captured_at
                 FROM versions JOIN streams ON streams.id = stream JOIN sessions ON sessions.id = session
                 WHERE NOT superseded AND role != 'side'",
            )?;
            let mut rows = statement.query([])?;
            while let Some(row) = rows.next()? {
                let position = SourcePosition {
                    agent: row.get_ref(1)?.as_str()?,
                    dir: Path::new(row.get_ref(2)?.as_str()?),
                    path: Path::new(row.get_ref(3)?.as_str()?),
                    bytes: row.get(4)?,
                    lines: row.get(5)?,
                    captured_at: row.get(6)?,
                };
                visit(row.get(0)?, position);
            }
            Ok(())
        })
    }
}
