//! The two ways out of the archive. A forgotten session never comes back. An expired one loses its
//! content but keeps its row, and with it its tie to a backend, for when it goes on.

use anyhow::ensure;
use confab_proto::{Folder, Millis};
use rusqlite::{Connection, params};

use crate::{
    Archive, Hash, Result, Session, SessionKey,
    columns::{Named, Sql, text},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Removal {
    Forgotten,
    Expired { key: SessionKey, at: Millis },
}

impl Archive {
    /// Why this session is not to be captured, if it is not.
    pub fn removal(&self, folder: &Folder, id: &str) -> Result<Option<Removal>> {
        self.read(|db| {
            if is_forgotten(db, folder, id)? {
                return Ok(Some(Removal::Forgotten));
            }
            db.first(
                "SELECT id, expired_at FROM sessions
                 WHERE external_id = ? AND agent = ? AND dir = ? AND expired_at IS NOT NULL",
                params![id, Named(folder.agent), text(&folder.dir)],
                |row| Ok(Removal::Expired { key: row.get(0)?, at: row.get(1)? }),
            )
        })
    }

    /// Its bytes stay in the file until [`Self::scrub`].
    pub fn forget(&self, session: &Session) -> Result<()> {
        self.write_durably(|db| {
            let tombstone = tombstone(&session.folder, &session.id);
            db.run("INSERT OR IGNORE INTO forgotten VALUES (?)", [tombstone])?;
            db.run(
                "UPDATE notes SET workplaces =
                    (SELECT json_group_array(dir) FROM workplaces WHERE session = ?1)
                 WHERE session = ?1",
                [session.key],
            )?;
            db.run("DELETE FROM sessions WHERE id = ?", [session.key])?;
            db.run("UPDATE state SET has_remains = TRUE", []).map(drop)
        })
    }

    /// The sessions with content that were last active before `cutoff`.
    pub fn inactive_since(&self, cutoff: Millis) -> Result<Vec<SessionKey>> {
        let sql = "SELECT id FROM sessions
                   WHERE active_at < ? AND EXISTS (SELECT 1 FROM streams WHERE session = sessions.id)";
        self.read(|db| db.all(sql, [cutoff], |row| row.get(0)))
    }

    /// Its bytes stay in the file until [`Self::scrub`].
    pub fn expire(&self, session: SessionKey) -> Result<()> {
        self.write(|db| {
            db.run("DELETE FROM streams WHERE session = ?", [session])?;
            db.run("UPDATE uploads SET description_hash = NULL WHERE session = ?", [session])?;
            db.run(
                "UPDATE sessions SET expired_at = ?, title = NULL, title_is_chosen = FALSE,
                    first_prompt = NULL WHERE id = ?",
                params![confab_proto::now(), session],
            )?;
            db.run("UPDATE state SET has_remains = TRUE", []).map(drop)
        })
    }

    pub fn revive(&self, session: SessionKey) -> Result<()> {
        let sql = "UPDATE sessions SET expired_at = NULL WHERE id = ?";
        self.write(|db| db.run(sql, [session]).map(drop))
    }

    /// Revives the expired sessions that this `cutoff` would have kept, and returns how many.
    pub fn revive_since(&self, cutoff: Millis) -> Result<usize> {
        let sql = "UPDATE sessions INDEXED BY sessions_expired SET expired_at = NULL
                   WHERE expired_at IS NOT NULL AND active_at >= ?";
        self.write(|db| db.run(sql, [cutoff]))
    }

    /// Rewrites the file if it may still hold bytes of a removed session.
    pub fn scrub(&self) -> Result<()> {
        scrub(&self.writer.lock(), |_| Ok(()))
    }
}

/// If `state.has_remains` is set, calls `prepare` and then rewrites the database and empties its
/// log. Zeroing on delete would not do: it misses the copies that earlier writes left behind.
pub fn scrub(db: &Connection, prepare: impl FnOnce(&Connection) -> Result<()>) -> Result<()> {
    if db.one("SELECT has_remains FROM state", [], |row| row.get(0))? {
        prepare(db)?;
        db.execute_batch("VACUUM")?;
        let is_busy: bool = db.one("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
        ensure!(!is_busy, "another reader has the database open");
        db.run("UPDATE state SET has_remains = FALSE", [])?;
    }
    Ok(())
}

pub(crate) fn is_forgotten(db: &Connection, folder: &Folder, id: &str) -> Result<bool> {
    let sql = "SELECT EXISTS (SELECT 1 FROM forgotten WHERE hash = ?)";
    db.one(sql, [tombstone(folder, id)], |row| row.get(0))
}

fn tombstone(folder: &Folder, id: &str) -> Hash {
    Hash::of([folder.agent.name(), &text(&folder.dir), id].join("\0"))
}
