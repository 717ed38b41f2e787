//! Where each session stands, for a reader that keeps its own copy up to date.

use confab_proto::Agent;
use rusqlite::Row;

use crate::{
    Archive, Hash, Result, SessionKey,
    columns::{RowExt, Sql},
};

const SELECT: &str = "SELECT session, agent, external_id || ' ' || min(streams.id),
    coalesce(title, ''), sum(lines) FROM sessions JOIN streams ON session = sessions.id
    WHERE role != 'side'";
const GROUP: &str = "GROUP BY sessions.id HAVING sum(lines) > 0";

/// A session that has lines.
pub struct Head {
    pub key: SessionKey,
    pub agent: Agent,
    /// Stays the same for as long as lines are only added.
    pub identity: Hash,
    /// Empty if it has none.
    pub title: String,
    /// Of all streams but the side files.
    pub lines: u64,
}

impl Head {
    fn from_row(row: &Row<'_>) -> rusqlite::Result<Self> {
        Ok(Self {
            key: row.get(0)?,
            agent: row.named(1)?,
            identity: Hash::of(row.get_ref(2)?.as_bytes()?),
            title: row.get(3)?,
            lines: row.get(4)?,
        })
    }
}

impl Archive {
    /// Tells this archive from any other, in which the same keys mean other things.
    pub fn identity(&self) -> Result<Hash> {
        self.read(|db| db.one("SELECT identity FROM state", [], |row| row.get(0)))
    }

    pub fn heads(&self) -> Result<Vec<Head>> {
        self.read(|db| db.all(&format!("{SELECT} {GROUP}"), [], Head::from_row))
    }

    pub fn head(&self, key: SessionKey) -> Result<Option<Head>> {
        let sql = format!("{SELECT} AND sessions.id = ? {GROUP}");
        self.read(|db| db.first(&sql, [key], Head::from_row))
    }
}
