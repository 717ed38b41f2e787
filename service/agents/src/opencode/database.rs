//! Opens OpenCode's database, read-only, and lists its sessions.

use std::{collections::BTreeMap, path::Path, time::Duration};

use confab_proto::Millis;
use rusqlite::{Connection, OpenFlags, Result};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A message that has not changed for this long is taken as it is: its process was killed, or its
/// prompt never got an answer.
const ABANDONED_AFTER: Millis = 60 * 60 * 1000;

pub fn is_abandoned(updated_at: Millis) -> bool {
    confab_proto::now().saturating_sub(updated_at) > ABANDONED_AFTER
}

pub fn open(path: &Path) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let db = Connection::open_with_flags(path, flags)?;
    db.busy_timeout(Duration::from_millis(500))?;
    Ok(db)
}

/// Which versions have written here. Version 2 copies version 1's sessions and leaves its tables.
#[derive(Clone, Copy)]
pub struct Tables {
    pub v1: bool,
    pub v2: bool,
    /// There are tables for sessions, but not of either version.
    pub is_unknown: bool,
}

impl Tables {
    pub fn of(db: &Connection) -> Result<Self> {
        let mut statement = db.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'")?;
        let names: Vec<String> =
            statement.query_map([], |row| row.get(0))?.collect::<Result<_>>()?;
        let has =
            |wanted: &[&str]| wanted.iter().all(|table| names.iter().any(|name| name == table));
        let (v1, v2) =
            (has(&["session", "message", "part"]), has(&["session_v2", "session_message"]));
        let has_sessions = names.iter().any(|name| name.contains("session"));
        Ok(Self { v1, v2, is_unknown: !v1 && !v2 && has_sessions })
    }
}

pub struct Session {
    pub id: String,
    pub parent: Option<String>,
    pub directory: String,
    pub title: Option<String>,
    pub created_at: Millis,
    updated_at: Millis,
    pub has_messages: bool,
    pub is_in_v2: bool,
    pub stamp: u64,
}

/// Every session, the oldest first, so that a parent comes before its subagents.
pub fn sessions(db: &Connection, tables: Tables) -> Result<Vec<Session>> {
    let mut sessions = BTreeMap::<String, Session>::new();
    let versions = [
        (tables.v1, "session", "message", "time_created DESC, id DESC"),
        (tables.v2, "session_v2", "session_message", "seq DESC"),
    ];
    for (_, table, messages, newest_first) in versions.into_iter().filter(|version| version.0) {
        // Only the last few messages can be unfinished, and the index finds them without a scan.
        let last_messages = format!(
            "SELECT id, time_updated FROM {messages} WHERE session_id = s.id ORDER BY {newest_first} LIMIT 3"
        );
        let mut statement = db.prepare(&format!(
            "SELECT id, parent_id, directory, title, time_created, time_updated,
                (SELECT max(time_updated) || ' ' || group_concat(id || time_updated) FROM ({last_messages}))
             FROM {table} s"
        ))?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            let tail: String = row.get::<_, Option<_>>(6)?.unwrap_or_default();
            let written_at = tail.split(' ').next().and_then(|time| time.parse().ok());
            let updated_at = row.get(5)?;
            let seed = (updated_at as u64) << 1 | u64::from(written_at.is_some_and(is_abandoned));
            let mut session = Session {
                id: row.get(0)?,
                parent: row.get(1)?,
                directory: row.get(2)?,
                title: row.get(3)?,
                created_at: row.get(4)?,
                updated_at,
                has_messages: !tail.is_empty(),
                is_in_v2: table == "session_v2",
                stamp: xxh3_64_with_seed(tail.as_bytes(), seed),
            };
            if let Some(original) = sessions.remove(&session.id) {
                session.stamp = session.stamp.rotate_left(1) ^ original.stamp;
                session.has_messages |= original.has_messages;
                if original.updated_at > session.updated_at {
                    session.title = original.title;
                }
            }
            sessions.insert(session.id.clone(), session);
        }
    }
    let mut sessions = Vec::from_iter(sessions.into_values());
    sessions.sort_by_key(|session| session.created_at);
    Ok(sessions)
}
