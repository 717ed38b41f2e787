//! Streams: a session's transcript, subagents, journals and side files.

use confab_agents::{Role, StreamSpec};
use rusqlite::{Row, params};

use crate::{
    Archive, Result, SessionKey, StreamKey,
    columns::{Named, RowExt, Sql},
};

const SELECT: &str = "SELECT id, session, name, role, subagent_id, capability, metadata, lines,
    uploaded_lines, uploaded_chunks, refusal, line_offset FROM streams";

#[derive(Clone, Debug)]
pub struct Stream {
    pub key: StreamKey,
    pub session: SessionKey,
    pub spec: StreamSpec,
    pub lines: u64,
    pub uploaded_lines: u64,
    /// The backend caps this and never reports it.
    pub uploaded_chunks: u64,
    /// Why the backend will take no more of this stream.
    pub refusal: Option<String>,
    /// How many more lines than we sent the backend counts, in a copy that another client began.
    pub line_offset: i64,
}

impl Stream {
    fn from_row(row: &Row<'_>) -> rusqlite::Result<Self> {
        Ok(Self {
            key: row.get(0)?,
            session: row.get(1)?,
            spec: StreamSpec {
                name: row.get(2)?,
                role: row.named(3)?,
                subagent_id: row.get(4)?,
                capability: row.get(5)?,
                metadata: row.get(6)?,
            },
            lines: row.get(7)?,
            uploaded_lines: row.get(8)?,
            uploaded_chunks: row.get(9)?,
            refusal: row.get(10)?,
            line_offset: row.get(11)?,
        })
    }

    /// The backend's count of lines once it has this many of ours.
    pub fn backend_count(&self, ours: u64) -> u64 {
        ours.saturating_add_signed(self.line_offset)
    }

    /// How many of our lines a count of the backend's stands for.
    pub fn our_count(&self, theirs: u64) -> u64 {
        theirs.saturating_add_signed(-self.line_offset)
    }

    pub fn is_side_file(&self) -> bool {
        self.spec.role == Role::Side
    }
}

impl Archive {
    /// Finds or creates a stream, and keeps its metadata current.
    pub fn ensure_stream(&self, session: SessionKey, spec: &StreamSpec) -> Result<StreamKey> {
        // A session has one transcript, which keeps the name that it was first seen under.
        let find = format!(
            "{SELECT} WHERE session = ?1 AND (name = ?2 OR role = ?3 AND role = 'transcript')"
        );
        let key = params![session, spec.name, Named(spec.role)];
        let known = self.read(|db| db.first(&find, key, Stream::from_row))?;
        let name = known.as_ref().map_or(&spec.name, |known| &known.spec.name);
        if let Some(known) = known.as_ref().filter(|known| known.spec.metadata == spec.metadata) {
            return Ok(known.key);
        }
        self.write(|db| {
            db.one(
                "INSERT INTO streams (session, name, role, subagent_id, capability, metadata)
                 VALUES (?, ?, ?, ?, ?, ?)
                 ON CONFLICT DO UPDATE SET metadata = excluded.metadata RETURNING id",
                params![
                    session,
                    name,
                    Named(spec.role),
                    spec.subagent_id,
                    spec.capability,
                    spec.metadata
                ],
                |row| row.get(0),
            )
        })
    }

    /// The transcript first, then the others in the order in which they were found.
    pub fn streams(&self, session: SessionKey) -> Result<Vec<Stream>> {
        let sql = format!("{SELECT} WHERE session = ? ORDER BY role != 'transcript', id");
        self.read(|db| db.all(&sql, [session], Stream::from_row))
    }
}
