//! The queue of the metadata-only destination: one record for each end of a session.

use confab_proto::Millis;
use rusqlite::params;

use crate::{Archive, Result, SessionKey, columns::Sql};

#[derive(Clone, Debug)]
pub struct QueuedEnd {
    pub session: SessionKey,
    pub ended_at: Millis,
    /// The request's JSON, not redacted.
    pub body: String,
}

impl Archive {
    /// An agent can report one end several times. Only the first since the session went on counts.
    pub fn queue_ingest(&self, url: &str, end: &QueuedEnd) -> Result<()> {
        let sql = "INSERT INTO ingest_queue (session, ended_at, url, body) SELECT ?1, ?2, ?3, ?4
                   WHERE NOT EXISTS (SELECT 1 FROM ingest_queue
                       WHERE session = ?1 AND (resumed_at IS NULL OR resumed_at > ?2 OR ended_at = ?2))";
        let params = params![end.session, end.ended_at, url, end.body];
        self.write_durably(|db| db.run(sql, params).map(drop))
    }

    /// Lets the session's next end be queued.
    pub fn resume_ingest(&self, session: SessionKey, at: Millis) -> Result<()> {
        let sql = "UPDATE ingest_queue SET resumed_at = ?2
                   WHERE session = ?1 AND resumed_at IS NULL AND ended_at <= ?2";
        self.write(|db| db.run(sql, params![session, at]).map(drop))
    }

    /// The oldest first.
    pub fn queued_ends(&self, url: &str) -> Result<Vec<QueuedEnd>> {
        let sql = "SELECT session, ended_at, body FROM ingest_queue
                   WHERE body IS NOT NULL AND url = ? ORDER BY ended_at";
        self.read(|db| {
            db.all(sql, [url], |row| {
                Ok(QueuedEnd { session: row.get(0)?, ended_at: row.get(1)?, body: row.get(2)? })
            })
        })
    }

    pub fn dequeue_ingest(&self, end: &QueuedEnd) -> Result<()> {
        let sql = "UPDATE ingest_queue SET body = NULL WHERE session = ? AND ended_at = ?";
        self.write(|db| db.run(sql, params![end.session, end.ended_at]).map(drop))
    }
}
