//! Brings the index up to date. Words, counts and positions commit together.

use std::{collections::HashMap, sync::mpsc, thread};

use anyhow::{Error, Result};
use confab_archive::{Archive, Hash, Head, SessionKey, Sql, StreamKey};
use rusqlite::params;

use crate::{
    Index,
    passage::PassageId,
    read::{self, Job, Piece, Position, Report},
    usage,
    words::spell_out,
};

/// One transaction takes in at most about this many bytes of records, which bounds the log.
const TRANSACTION_BYTES: usize = 32 << 20;

/// What one call of [`Index::advance`] did.
#[derive(Default)]
pub struct Advance {
    /// The sessions that need no further call, each with what kept it from being read to its end.
    pub finished: Vec<(SessionKey, Option<Error>)>,
    pub record_bytes: usize,
}

/// What the index has of a session.
#[derive(PartialEq)]
struct Known {
    identity: Hash,
    title: Hash,
    lines: u64,
}

const KNOWN: &str = "SELECT session, identity, title,
    (SELECT coalesce(sum(line), 0) FROM positions WHERE session = sessions.session) FROM sessions";

impl Known {
    fn from_row(row: &rusqlite::Row<'_>) -> rusqlite::Result<(SessionKey, Self)> {
        Ok((row.get(0)?, Self { identity: row.get(1)?, title: row.get(2)?, lines: row.get(3)? }))
    }

    fn of(head: &Head) -> Self {
        Self { identity: head.identity, title: Hash::of(&head.title), lines: head.lines }
    }

    /// A power cut can take the archive's last commits, whose keys are then given out again.
    fn leads_to(&self, head: &Head) -> bool {
        self.identity == head.identity && self.lines <= head.lines
    }
}

impl Index {
    /// The sessions in which the index and the archive differ.
    pub fn outdated(&self, archive: &Archive) -> Result<Vec<SessionKey>> {
        let mut known = HashMap::<_, _>::from_iter(self.db.all(KNOWN, [], Known::from_row)?);
        let mut heads = archive.heads()?;
        heads.retain(|head| known.remove(&head.key) != Some(Known::of(head)));
        Ok(heads.iter().map(|head| head.key).chain(known.into_keys()).collect())
    }

    /// Reads on in `sessions`, which ascend, and removes those that have left the archive. It ends
    /// early once it has done a transaction's worth, or some work and `should_yield` says so.
    pub fn advance(
        &mut self,
        archive: &Archive,
        sessions: &[SessionKey],
        should_yield: impl Fn() -> bool,
    ) -> Result<Advance> {
        let mut advance = Advance::default();
        if sessions.is_empty() {
            return Ok(advance);
        }
        let transaction = self.db.unchecked_transaction()?;
        let (mut jobs, mut gone) = (Vec::new(), Vec::new());
        for &session in sessions {
            let sql = format!("{KNOWN} WHERE session = ?");
            let known = self.db.first(&sql, [session], Known::from_row)?;
            let head = archive.head(session)?;
            let is_gone = known
                .is_some_and(|(_, known)| !head.as_ref().is_some_and(|head| known.leads_to(head)));
            gone.extend(is_gone.then_some(session));
            match head {
                Some(head) if is_gone => jobs.push(Job { head, positions: HashMap::new() }),
                Some(head) => jobs.push(Job { head, positions: self.positions(session)? }),
                None => advance.finished.push((session, None)),
            }
        }
        self.remove(&gone)?;

        let is_enough = |bytes| bytes >= TRANSACTION_BYTES || bytes > 0 && should_yield();
        let (reports, received) = mpsc::sync_channel(4);
        let (jobs, redactor) = (&jobs, &*self.redactor);
        thread::scope(|scope| -> Result<()> {
            let read = move || read::run(archive, redactor, jobs, &reports);
            thread::Builder::new().name("index-read".into()).spawn_scoped(scope, read)?;
            // Moved here, so that returning hangs up on the reader.
            let mut received = received.into_iter();
            for Job { head, .. } in jobs {
                self.describe(head)?;
                for report in received.by_ref() {
                    match report {
                        Report::Piece(..) if is_enough(advance.record_bytes) => return Ok(()),
                        Report::Piece(stream, piece) => {
                            advance.record_bytes += piece.record_bytes;
                            self.add(head, stream, piece)?;
                        }
                        Report::Finished(outcome) => {
                            advance.finished.push((head.key, outcome.err()));
                            break;
                        }
                    }
                }
            }
            Ok(())
        })?;
        transaction.commit()?;
        Ok(advance)
    }

    /// Gives back the disk that a large update took.
    pub fn settle(&self) -> Result<()> {
        // It frees one page for each row that is asked of it.
        self.db.all("PRAGMA incremental_vacuum", [], |_| Ok(()))?;
        Ok(self.db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
    }

    pub fn drop_cache(&self) -> Result<()> {
        Ok(self.db.execute_batch("PRAGMA shrink_memory")?)
    }

    /// Rewrites the file if it may still hold bytes of a removed session.
    pub fn scrub(&self) -> Result<()> {
        // FTS5 keeps a deleted row's words until it merges the segment that they lie in.
        let merge_all = "INSERT INTO passages (passages) VALUES ('optimize')";
        confab_archive::scrub(&self.db, |db| db.run(merge_all, []).map(drop))
    }

    fn positions(&self, session: SessionKey) -> Result<HashMap<StreamKey, Position>> {
        let sql = "SELECT stream, line, carry FROM positions WHERE session = ?";
        let rows: Vec<(_, _, String)> = self.db.all(sql, [session], |row| row.try_into())?;
        rows.into_iter()
            .map(|(stream, line, carry)| {
                Ok((stream, Position { line, carry: serde_json::from_str(&carry)? }))
            })
            .collect()
    }

    fn describe(&self, head: &Head) -> Result<()> {
        let Known { identity, title, .. } = Known::of(head);
        let sql = "SELECT title FROM sessions WHERE session = ?";
        let before: Option<Hash> = self.db.first(sql, [head.key], |row| row.get(0))?;
        if before == Some(title) {
            return Ok(());
        }
        let id = PassageId::title(head.key);
        if before.is_some() {
            self.db.run("DELETE FROM passages WHERE rowid = ?", [id.0])?;
        }
        let sql = "INSERT OR REPLACE INTO sessions VALUES (?, ?, ?)";
        self.db.run(sql, params![head.key, identity, title])?;
        let mut words = String::new();
        spell_out(&self.redactor.text(&head.title), &mut words);
        self.add_passage(id, &words)
    }

    fn add(&self, head: &Head, stream: StreamKey, piece: Piece) -> Result<()> {
        for (id, words) in &piece.passages {
            self.add_passage(*id, words)?;
        }
        for call in &piece.calls {
            usage::record(&self.db, head, stream, call)?;
        }
        let carry = serde_json::to_string(&piece.end.carry)?;
        let sql = "INSERT OR REPLACE INTO positions VALUES (?, ?, ?, ?)";
        self.db.run(sql, params![head.key, stream, piece.end.line, carry]).map(drop)
    }

    fn add_passage(&self, id: PassageId, words: &str) -> Result<()> {
        let sql = "INSERT INTO passages (rowid, words) VALUES (?, ?)";
        self.db.run(sql, params![id.0, words]).map(drop)
    }

    fn remove(&self, sessions: &[SessionKey]) -> Result<()> {
        if sessions.is_empty() {
            return Ok(());
        }
        for &session in sessions {
            let range = PassageId::range(session..=session);
            self.db.run("DELETE FROM passages WHERE rowid BETWEEN ? AND ?", range)?;
            self.db.run("DELETE FROM positions WHERE session = ?", [session])?;
            self.db.run("DELETE FROM sessions WHERE session = ?", [session])?;
        }
        usage::remove(&self.db, sessions)?;
        self.db.run("UPDATE state SET has_remains = TRUE", []).map(drop)
    }
}
