//! Reads the finished messages of one session, each once.
//!
//! OpenCode goes on editing messages that are finished, so reading them again would give other
//! lines for the same messages. The position therefore only moves forward. When `/undo` has removed
//! messages before it, the next line says which message it now follows.

use std::path::PathBuf;

use confab_proto::Millis;
use rusqlite::{Connection, OptionalExtension, Result, Row, params};
use serde::{Deserialize, Serialize};

use super::{
    database::{self, Tables, is_abandoned},
    line::{self, Message},
};
use crate::{
    Rows, RowsBatch,
    json::{Object, decode},
};

#[derive(Debug)]
pub struct SessionRows {
    pub path: PathBuf,
    pub id: String,
    pub stamp: u64,
    pub shape: Shape,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The messages of both versions, as the backend reads them.
    Converted,
    /// Every row of version 2, as its `import` reads them.
    Original,
}

#[derive(Default, Serialize, Deserialize)]
struct Cursor {
    v1: Position,
    v2: Position,
}

/// The last message that was read. Ids wrap around, so they only break ties.
#[derive(Default, Serialize, Deserialize)]
struct Position {
    order: i64,
    id: String,
    /// It was taken as abandoned, and is read again should it finish after all.
    is_unfinished: bool,
    /// When the newest of all the messages read was created.
    newest_at: Millis,
}

/// Where one version keeps its messages.
struct Table {
    name: &'static str,
    order: &'static str,
    role: &'static str,
    is_v1: bool,
}

const V1: Table =
    Table { name: "message", order: "time_created", role: "data ->> 'role'", is_v1: true };
const V2: Table = Table { name: "session_message", order: "seq", role: "type", is_v1: false };

impl Rows for SessionRows {
    fn stamp(&self) -> u64 {
        self.stamp
    }

    fn read(&self, cursor: Option<&str>, max_bytes: usize) -> anyhow::Result<RowsBatch> {
        let mut cursor: Cursor = cursor.map(serde_json::from_str).transpose()?.unwrap_or_default();
        let mut connection = database::open(&self.path)?;
        let db = &connection.transaction()?;
        let tables = Tables::of(db)?;
        let mut bytes = Vec::new();
        if tables.v1 && self.shape == Shape::Converted {
            self.for_each_finished(db, &V1, &mut cursor.v1, |message| {
                line::from_v1(message, &parts(db, message.id)?, &mut bytes);
                Ok(bytes.len() < max_bytes)
            })?;
        }
        if tables.v2 && bytes.len() < max_bytes {
            self.follow_renumbering(db, &mut cursor.v2)?;
            let is_copy = |message: &Message<'_>| match tables.v1 {
                true => {
                    db.prepare_cached("SELECT 1 FROM message WHERE id = ?")?.exists([message.id])
                }
                false => Ok(message.created_at <= cursor.v1.order),
            };
            self.for_each_finished(db, &V2, &mut cursor.v2, |message| {
                match self.shape {
                    Shape::Original => line::original(message, &mut bytes),
                    Shape::Converted if is_copy(message)? => {}
                    Shape::Converted => line::from_v2(message, &mut bytes),
                }
                Ok(bytes.len() < max_bytes)
            })?;
        }
        Ok(RowsBatch { bytes, cursor: serde_json::to_string(&cursor)? })
    }
}

impl SessionRows {
    /// Moves `position` over finished messages for as long as `take` asks for more.
    fn for_each_finished(
        &self,
        db: &Connection,
        table: &Table,
        position: &mut Position,
        mut take: impl FnMut(&Message<'_>) -> Result<bool>,
    ) -> Result<()> {
        let Table { name, order, is_v1, .. } = table;
        let kind = if *is_v1 { "''" } else { "type" };
        let mut follows = self.survivor_of_undo(db, table, position)?;
        let mut statement = db.prepare(&format!(
            "SELECT id, {order}, time_created, time_updated, {kind}, data FROM {name}
             WHERE session_id = ? AND ({order}, id) >= (?, ?) ORDER BY {order}, id"
        ))?;
        let mut rows = statement.query(params![self.id, position.order, position.id])?;
        while let Some(row) = rows.next()? {
            let (id, order): (String, i64) = (row.get(0)?, row.get(1)?);
            let (kind, text): (String, _) = (row.get(4)?, text(row, 5)?);
            let data = Object::parse(&text);
            let role = if *is_v1 { data["role"].word() } else { &kind };
            let is_unfinished = role == "assistant" && !data["time"].get("completed").is_present();
            if id == position.id && (is_unfinished || !position.is_unfinished) {
                continue;
            }
            let created_at: Millis = row.get(2)?;
            let newest_at = position.newest_at.max(created_at);
            let here = Position { order, id, is_unfinished, newest_at };
            let is_over = if is_unfinished {
                // A later prompt may only be queued behind it.
                self.has_later(db, table, &here, Some("assistant"))?
            } else {
                // Version 1 writes a prompt's parts after its row, and version 2 fills in the
                // output of a command or a compaction.
                let is_open =
                    if *is_v1 { role == "user" } else { data["status"].word() == "running" };
                !is_open || self.has_later(db, table, &here, None)?
            };
            if !is_over && !is_abandoned(row.get(3)?) {
                break;
            }
            let follows =
                if matches!(role, "user" | "assistant") { follows.take() } else { follows.clone() };
            let wants_more = take(&Message {
                id: &here.id,
                session: &self.id,
                role,
                created_at,
                data,
                follows,
            })?;
            *position = here;
            if !wants_more {
                break;
            }
        }
        Ok(())
    }

    /// Version 2's `import` numbers a session's messages anew, without the gaps, so later ones can
    /// lie before `position`. This moves it back to just before the first of them.
    fn follow_renumbering(&self, db: &Connection, position: &mut Position) -> Result<()> {
        let in_place = "SELECT 1 FROM session_message WHERE id = ? AND seq = ?";
        if !db.prepare_cached(in_place)?.exists(params![position.id, position.order])? {
            let sql = "SELECT min(seq) FROM session_message
                       WHERE session_id = ? AND seq <= ? AND time_created > ?";
            let params = params![self.id, position.order, position.newest_at];
            let first_unread: Option<i64> = db.query_row(sql, params, |row| row.get(0))?;
            position.order = first_unread.map_or(position.order, |first| first - 1);
        }
        Ok(())
    }

    fn has_later(
        &self,
        db: &Connection,
        table: &Table,
        after: &Position,
        wanted_role: Option<&str>,
    ) -> Result<bool> {
        let Table { name, order, role, .. } = table;
        let sql = format!(
            "SELECT 1 FROM {name} WHERE session_id = ?1 AND ({order}, id) > (?2, ?3)
             AND (?4 IS NULL OR json_valid(data) AND {role} = ?4)"
        );
        db.prepare_cached(&sql)?.exists(params![self.id, after.order, after.id, wanted_role])
    }

    /// If the last message read is gone: the newest one before it that is left, or an empty id.
    fn survivor_of_undo(
        &self,
        db: &Connection,
        table: &Table,
        position: &Position,
    ) -> Result<Option<String>> {
        let Table { name, order, .. } = table;
        let sql = format!(
            "SELECT id FROM {name} WHERE session_id = ? AND ({order}, id) <= (?, ?)
             ORDER BY {order} DESC, id DESC LIMIT 1"
        );
        let last =
            db.query_row(&sql, params![self.id, position.order, position.id], |row| row.get(0));
        Ok(Some(last.optional()?.unwrap_or_default()).filter(|last| *last != position.id))
    }
}

/// The id and the data of each part of a version 1 message.
fn parts(db: &Connection, message: &str) -> Result<Vec<(String, String)>> {
    let sql = "SELECT id, data FROM part WHERE message_id = ? ORDER BY id";
    let mut statement = db.prepare_cached(sql)?;
    statement.query_map([message], |row| Ok((row.get(0)?, text(row, 1)?)))?.collect()
}

fn text(row: &Row<'_>, column: usize) -> Result<String> {
    Ok(decode(row.get_ref(column)?.as_bytes().unwrap_or_default()).into_owned())
}
