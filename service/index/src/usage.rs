//! Token counts. Of all copies of a model call, one counts: the largest, and among equals the one
//! in the session that was archived first, which is the origin rather than its fork.

use std::ops::AddAssign;

use anyhow::Result;
use confab_agents::Usage;
use confab_archive::{Hash, Head, SessionKey, Sql, StreamKey};
use confab_proto::Millis;
use rusqlite::{Connection, params};

use crate::Index;

const UNDATED: i64 = 0;

/// A count past this is a broken record's, and could overflow a sum.
const MAX_COUNT: u64 = 1 << 40;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tokens {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, more: Self) {
        self.input += more.input;
        self.cache_read += more.cache_read;
        self.cache_write += more.cache_write;
        self.output += more.output;
    }
}

/// What one session used of one model within a quarter of an hour.
pub struct Tally<'a> {
    pub session: SessionKey,
    /// When that quarter started.
    pub at: Option<Millis>,
    pub model: &'a str,
    pub tokens: Tokens,
}

impl Tally<'_> {
    /// A day starts on a quarter of an hour in every time zone.
    pub const SPAN: Millis = 15 * 60_000;
}

impl Index {
    /// Visits every tally, a session's together and in the order of time.
    pub fn for_each_tally(&self, mut visit: impl FnMut(Tally<'_>)) -> Result<()> {
        let mut statement = self.db.prepare_cached(
            "SELECT session, slot, name, input, cache_read, cache_write, output
             FROM tallies CROSS JOIN models ON id = model WHERE calls > 0 ORDER BY session, slot",
        )?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            let slot: i64 = row.get(1)?;
            visit(Tally {
                session: row.get(0)?,
                at: (slot != UNDATED).then_some(slot * Tally::SPAN),
                model: row.get_ref(2)?.as_str()?,
                tokens: Tokens {
                    input: row.get(3)?,
                    cache_read: row.get(4)?,
                    cache_write: row.get(5)?,
                    output: row.get(6)?,
                },
            });
        }
        Ok(())
    }
}

/// Replaces the stream's earlier copy of the call, if it has one.
pub fn record(db: &Connection, head: &Head, stream: StreamKey, usage: &Usage) -> Result<()> {
    let key = Hash::of(format!("{} {}", head.agent, usage.key));
    let slot = usage.at.map_or(UNDATED, |at| at / Tally::SPAN);
    let model = model(db, &usage.model)?;
    let [input, cache_read, cache_write, output] =
        [usage.input, usage.cache_read, usage.cache_write, usage.output]
            .map(|count| count.min(MAX_COUNT));
    revise(db, key, || {
        db.run(
            "INSERT OR REPLACE INTO calls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![key, stream, head.key, slot, model, input, cache_read, cache_write, output],
        )
    })
}

/// A call that a remaining session repeats counts for that one from now on.
pub fn remove(db: &Connection, sessions: &[SessionKey]) -> Result<()> {
    let keys = serde_json::to_string(&Vec::from_iter(sessions.iter().map(|session| session.0)))?;
    let sql = "SELECT key, stream FROM calls WHERE session IN (SELECT value FROM json_each(?))";
    for (key, stream) in db.all::<(Hash, StreamKey)>(sql, [&keys], |row| row.try_into())? {
        let sql = "DELETE FROM calls WHERE key = ? AND stream = ?";
        revise(db, key, || db.run(sql, params![key, stream]))?;
    }
    db.run("DELETE FROM tallies WHERE calls = 0", [])?;
    db.run("DELETE FROM models WHERE id NOT IN (SELECT model FROM calls)", []).map(drop)
}

/// Keeps the tallies true across a change to the copies of one call.
fn revise(db: &Connection, key: Hash, change: impl FnOnce() -> Result<usize>) -> Result<()> {
    let before = counted_copy(db, key)?;
    change()?;
    let after = counted_copy(db, key)?;
    if before == after {
        return Ok(());
    }
    for (copy, sign) in [(before, -1), (after, 1)] {
        let Some([session, slot, model, input, read, write, output]) = copy else { continue };
        db.run(
            "INSERT INTO tallies VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
             ON CONFLICT DO UPDATE SET calls = calls + ?4, input = input + ?5,
                cache_read = cache_read + ?6, cache_write = cache_write + ?7, output = output + ?8",
            [session, slot, model, sign, sign * input, sign * read, sign * write, sign * output],
        )?;
    }
    Ok(())
}

fn counted_copy(db: &Connection, key: Hash) -> Result<Option<[i64; 7]>> {
    let sql = "SELECT session, slot, model, input, cache_read, cache_write, output
               FROM calls WHERE key = ? ORDER BY stream";
    let copies: Vec<[i64; 7]> =
        db.all(sql, [key], |row| <(_, _, _, _, _, _, _)>::try_from(row).map(Into::into))?;
    Ok(copies
        .into_iter()
        .min_by_key(|[session, _, _, tokens @ ..]| (-tokens.iter().sum::<i64>(), *session)))
}

fn model(db: &Connection, name: &str) -> Result<i64> {
    match db.first("SELECT id FROM models WHERE name = ?", [name], |row| row.get(0))? {
        Some(id) => Ok(id),
        None => {
            db.run("INSERT INTO models (name) VALUES (?)", [name])?;
            Ok(db.last_insert_rowid())
        }
    }
}
