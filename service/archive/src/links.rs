//! The commits and pull requests that sessions made, and which of them the backend has heard of.

use std::path::Path;

use confab_proto::Millis;
use rusqlite::params;

use crate::{Archive, Result, SessionKey, columns::Sql, sessions::add_workplace};

#[derive(Clone, Debug)]
pub struct Link {
    /// A commit's full id, or a pull request's URL.
    pub target: String,
    /// What to post. The backend takes only github.com.
    pub url: Option<String>,
}

impl Archive {
    /// `dir` becomes one of the session's workplaces, so that excluding it holds the link back.
    pub fn add_link(&self, session: SessionKey, link: &Link, dir: &Path, at: Millis) -> Result<()> {
        self.write(|db| {
            add_workplace(db, session, dir)?;
            let sql =
                "INSERT OR IGNORE INTO links (session, target, url, made_at) VALUES (?, ?, ?, ?)";
            db.run(sql, params![session, link.target, link.url, at]).map(drop)
        })
    }

    /// Their targets, oldest first.
    pub fn links(&self, session: SessionKey) -> Result<Vec<String>> {
        let sql = "SELECT target FROM links WHERE session = ? ORDER BY made_at, rowid";
        self.read(|db| db.all(sql, [session], |row| row.get(0)))
    }

    /// The sessions that made a commit whose id starts with `prefix`, the earliest first.
    pub fn sessions_of_commit(&self, prefix: &str) -> Result<Vec<SessionKey>> {
        let sql = "SELECT session FROM links WHERE target BETWEEN ?1 AND ?1 || 'g'
                   GROUP BY session ORDER BY min(made_at)";
        self.read(|db| db.all(sql, [prefix], |row| row.get(0)))
    }

    /// The session that has this page on its backend.
    pub fn session_at(&self, url: &str) -> Result<Option<SessionKey>> {
        let sql = "SELECT session FROM uploads WHERE backend_url || '/sessions/' || remote_id = ?";
        self.read(|db| db.first(sql, [url], |row| row.get(0)))
    }

    pub fn unsent_links(&self, session: SessionKey) -> Result<Vec<String>> {
        let sql = "SELECT url FROM links WHERE session = ? AND url IS NOT NULL AND NOT sent
                   ORDER BY made_at, rowid";
        self.read(|db| db.all(sql, [session], |row| row.get(0)))
    }

    pub fn record_link_sent(&self, session: SessionKey, url: &str) -> Result<()> {
        let sql = "UPDATE links SET sent = TRUE WHERE session = ? AND url = ?";
        self.write(|db| db.run(sql, params![session, url]).map(drop))
    }
}
