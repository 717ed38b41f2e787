//! The upload queue: which backend a session is tied to, and how much of it is there.

use std::collections::HashMap;

use confab_proto::Millis;
use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};

use crate::{
    Archive, Hash, Result, SessionKey, StreamKey,
    columns::{Named, RowExt, Sql},
    salvage,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UploadState {
    Active,
    /// It went on while it was not allowed to upload. Only `save` lifts this.
    Held,
    /// Deleted on the backend. This is final.
    Deleted,
}

#[derive(Clone, Debug)]
pub struct Upload {
    pub backend_url: String,
    pub state: UploadState,
    /// The backend's id for the session.
    pub remote_id: Option<String>,
    /// Of the key that `remote_id` was given to.
    pub key_hash: Option<Hash>,
    /// Unset until the streams have been laid against the backend's copy, and when they are lost.
    pub description_hash: Option<Hash>,
    pub summary_hash: Option<Hash>,
    /// The time and the reason of an end that the backend has not heard of.
    pub unsent_end: Option<(Millis, Option<String>)>,
}

impl Upload {
    fn from_row(row: &Row<'_>) -> rusqlite::Result<Self> {
        let (ended_at, reason, sent): (Option<Millis>, _, bool) =
            (row.get(6)?, row.get(7)?, row.get(8)?);
        Ok(Self {
            backend_url: row.get(0)?,
            state: row.named(1)?,
            remote_id: row.get(2)?,
            key_hash: row.get(3)?,
            description_hash: row.get(4)?,
            summary_hash: row.get(5)?,
            unsent_end: ended_at.filter(|_| !sent).map(|at| (at, reason)),
        })
    }
}

impl Archive {
    pub fn upload(&self, session: SessionKey) -> Result<Option<Upload>> {
        let sql = "SELECT backend_url, state, remote_id, key_hash, description_hash, summary_hash,
                   ended_at, end_reason, end_sent FROM uploads WHERE session = ?";
        self.read(|db| db.first(sql, [session], Upload::from_row))
    }

    pub fn has_active_uploads(&self) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM uploads WHERE state = 'active')";
        self.read(|db| db.one(sql, [], |row| row.get(0)))
    }

    /// The sessions that have something to send.
    pub fn pending_uploads(&self) -> Result<Vec<SessionKey>> {
        let sql = "SELECT session FROM uploads WHERE state = 'active' AND (
            (ended_at IS NOT NULL AND NOT end_sent) OR EXISTS (SELECT 1 FROM streams
                WHERE session = uploads.session AND role != 'side' AND lines > uploaded_lines)
            OR EXISTS (SELECT 1 FROM links
                WHERE session = uploads.session AND url IS NOT NULL AND NOT sent))
            ORDER BY session DESC";
        self.read(|db| db.all(sql, [], |row| row.get(0)))
    }

    /// Ties the session to a backend, unless it is tied to one already.
    pub fn bind(&self, session: SessionKey, backend_url: &str, state: UploadState) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO uploads (session, backend_url, state) VALUES (?, ?, ?)";
        self.write(|db| match db.run(sql, params![session, backend_url, Named(state)])? {
            0 => Ok(()),
            _ => salvage::hold_if_in_doubt(db, session),
        })
    }

    pub fn hold(&self, session: SessionKey) -> Result<()> {
        self.change(
            "UPDATE uploads SET state = 'held' WHERE session = ? AND state = 'active'",
            [session],
        )
    }

    /// Lets a session upload to `backend_url` because the user asked.
    pub fn release(&self, session: SessionKey, backend_url: &str) -> Result<()> {
        self.write(|db| {
            db.run(
                "INSERT INTO uploads (session, backend_url, state) VALUES (?1, ?2, 'active')
                 ON CONFLICT DO UPDATE SET state = 'active', backend_url = ?2 WHERE state = 'held'",
                params![session, backend_url],
            )?;
            let retry =
                "UPDATE streams SET refusal = NULL WHERE session = ? AND refusal IS NOT NULL";
            db.run(retry, [session]).map(drop)
        })
    }

    pub fn mark_deleted(&self, session: SessionKey) -> Result<()> {
        self.change("UPDATE uploads SET state = 'deleted' WHERE session = ?", [session])
    }

    /// Takes the backend's word for how many lines of each stream it has.
    pub fn record_init(
        &self,
        session: SessionKey,
        remote_id: &str,
        key_hash: Hash,
        description_hash: Hash,
        lines_by_name: &HashMap<String, u64>,
    ) -> Result<()> {
        self.write(|db| {
            db.run(
                "UPDATE uploads SET summary_hash = iif(remote_id IS ?2, summary_hash, NULL), remote_id = ?2,
                    key_hash = ?3, description_hash = ?4 WHERE session = ?1",
                params![session, remote_id, key_hash, description_hash],
            )?;
            // Chunks that we did not count, such as another client's, hold a line or more each.
            db.run(
                "UPDATE streams SET uploaded_lines = iif(theirs > 0, max(theirs - line_offset, 0), 0),
                    line_offset = iif(theirs > 0, min(line_offset, theirs), 0),
                    uploaded_chunks = min(theirs, uploaded_chunks + (theirs - line_offset > uploaded_lines))
                 FROM (SELECT streams.id AS stream, coalesce(value, 0) AS theirs
                       FROM streams LEFT JOIN json_each(?2) ON key = name WHERE session = ?1)
                 WHERE id = stream",
                params![session, serde_json::to_string(lines_by_name)?],
            )
            .map(drop)
        })
    }

    /// Takes effect with the next [`Self::record_init`].
    pub fn set_line_offset(&self, stream: StreamKey, offset: i64) -> Result<()> {
        self.change("UPDATE streams SET line_offset = ? WHERE id = ?", params![offset, stream])
    }

    /// `summary` is the hash of the title that the chunk carried, if it did.
    pub fn record_chunk(
        &self,
        stream: StreamKey,
        uploaded_lines: u64,
        summary: Option<Hash>,
    ) -> Result<()> {
        self.write(|db| {
            let sql = "UPDATE streams SET uploaded_lines = ?, uploaded_chunks = uploaded_chunks + 1 WHERE id = ?";
            db.run(sql, params![uploaded_lines, stream])?;
            let sql = "UPDATE uploads SET summary_hash = ?1
                       WHERE ?1 IS NOT NULL AND session = (SELECT session FROM streams WHERE id = ?2)";
            db.run(sql, params![summary, stream]).map(drop)
        })
    }

    pub fn record_refusal(&self, stream: StreamKey, reason: &str) -> Result<()> {
        self.change("UPDATE streams SET refusal = ? WHERE id = ?", params![reason, stream])
    }

    pub fn record_summary(&self, session: SessionKey, hash: Hash) -> Result<()> {
        self.change("UPDATE uploads SET summary_hash = ? WHERE session = ?", params![hash, session])
    }

    /// Queues the end event. Hearing of the same end again changes nothing.
    pub fn queue_end(&self, session: SessionKey, at: Millis, reason: Option<&str>) -> Result<()> {
        let sql = "UPDATE uploads SET ended_at = ?2, end_reason = ?3, end_sent = FALSE
                   WHERE session = ?1 AND ended_at IS NOT ?2";
        self.change(sql, params![session, at, reason])
    }

    pub fn record_end_sent(&self, session: SessionKey, at: Millis) -> Result<()> {
        let sql = "UPDATE uploads SET end_sent = TRUE WHERE session = ? AND ended_at = ?";
        self.change(sql, params![session, at])
    }

    fn change(&self, sql: &str, params: impl rusqlite::Params) -> Result<()> {
        self.write(|db| db.run(sql, params).map(drop))
    }
}
