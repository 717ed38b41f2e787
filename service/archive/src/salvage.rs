//! Takes over from a damaged archive what the agents' files cannot give again: notes, links, and
//! what decides where each session may go.

use rusqlite::{Connection, params_from_iter, types::Value};

use crate::{Result, SessionKey, columns::Sql};

/// Tables and their columns. Without every row of these, a session could leave that must not.
/// An upload comes without its `description_hash`, so it is laid against the backend's copy anew.
const RESTRICTIONS: [(&str, &str); 5] = [
    ("doubts", "*"),
    ("forgotten", "*"),
    ("sessions", "id, external_id, agent, dir, data, cwd, project, model"),
    ("workplaces", "*"),
    ("uploads", "session, backend_url, state, remote_id, key_hash, ended_at, end_reason, end_sent"),
];

const OTHERS: [&str; 4] = ["notes", "links", "folders", "ingest_queue"];

/// Each table is read up to the first row that the damage has reached.
pub(crate) fn run(damaged: Option<&Connection>, fresh: &mut Connection) -> Result<()> {
    let db = fresh.transaction()?;
    db.execute_batch("PRAGMA defer_foreign_keys = ON")?;
    let copies =
        |table, columns| damaged.is_some_and(|from| copy(from, &db, table, columns).is_ok());
    if RESTRICTIONS.map(|(table, columns)| copies(table, columns)).contains(&false) {
        db.run("INSERT INTO doubts VALUES (?)", [confab_proto::now()])?;
    }
    for table in OTHERS {
        copies(table, "*");
    }
    let is_lost = "session NOT IN (SELECT id FROM sessions)";
    db.run(&format!("UPDATE notes SET session = NULL WHERE {is_lost}"), [])?;
    for table in ["workplaces", "uploads", "links", "ingest_queue"] {
        db.run(&format!("DELETE FROM {table} WHERE {is_lost}"), [])?;
    }
    Ok(db.commit()?)
}

fn copy(from: &Connection, to: &Connection, table: &str, columns: &str) -> Result<()> {
    let mut query = from.prepare(&format!("SELECT {columns} FROM {table}"))?;
    let names = if columns == "*" { String::new() } else { format!("({columns})") };
    let count = query.column_count();
    let insert = format!("INSERT INTO {table} {names} VALUES ({})", vec!["?"; count].join(", "));
    for row in query.query_map([], |row| (0..count).map(|column| row.get(column)).collect())? {
        let values: Vec<Value> = row?;
        to.run(&insert, params_from_iter(values))?;
    }
    Ok(())
}

/// Holds a session whose restrictions may have been lost. Call this when it is tied to a backend
/// and when its start becomes known, which happen in either order.
pub(crate) fn hold_if_in_doubt(db: &Connection, session: SessionKey) -> Result<()> {
    let sql = "UPDATE uploads SET state = 'held' WHERE session = ?1 AND state = 'active'
               AND (SELECT started_at FROM sessions WHERE id = ?1) < (SELECT max(at) FROM doubts)";
    db.run(sql, [session]).map(drop)
}
