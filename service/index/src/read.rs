//! Turns the archive's records into what the index stores. It runs beside the thread that writes.

use std::{
    collections::HashMap,
    mem,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::mpsc::SyncSender,
};

use anyhow::{Result, anyhow};
use confab_agents::{Carry, Format, Item, Usage};
use confab_archive::{Archive, Head, SessionKey, StreamKey};
use confab_redact::{Redacted, Redactor};

use crate::{
    passage::{self, PassageId, Voice},
    words::spell_out,
};

/// The writer is handed what this many bytes of records say at a time.
const PIECE_BYTES: usize = 256 << 10;

#[derive(Clone, Default)]
pub struct Position {
    pub line: u64,
    pub carry: Carry,
}

/// One session to read on in.
pub struct Job {
    pub head: Head,
    pub positions: HashMap<StreamKey, Position>,
}

/// What some records of one stream say, and where they end.
#[derive(Default)]
pub struct Piece {
    pub passages: Vec<(PassageId, String)>,
    pub calls: Vec<Usage>,
    pub end: Position,
    pub record_bytes: usize,
}

/// The reader's side of the conversation with the writer, about the session that it was last given.
pub enum Report {
    Piece(StreamKey, Piece),
    Finished(Result<()>),
}

/// Reads the jobs in order, until the writer hangs up.
pub fn run(archive: &Archive, redactor: &Redactor, jobs: &[Job], writer: &SyncSender<Report>) {
    for job in jobs {
        let read = catch_unwind(AssertUnwindSafe(|| session(archive, redactor, job, writer)));
        let outcome = read.unwrap_or_else(|_| Err(anyhow!("its reader crashed")));
        if writer.send(Report::Finished(outcome)).is_err() {
            return;
        }
    }
}

fn session(
    archive: &Archive,
    redactor: &Redactor,
    job: &Job,
    writer: &SyncSender<Report>,
) -> Result<()> {
    let (session, format) = (job.head.key, confab_agents::format(job.head.agent));
    for (place, stream) in passage::streams(archive, session)?.iter().enumerate() {
        let end = job.positions.get(&stream.key).cloned().unwrap_or_default();
        if end.line >= stream.lines {
            continue;
        }
        let mut piece = Piece { end, ..Piece::default() };
        archive.read_records(stream.key, piece.end.line, |line, record| {
            let items = items(format, redactor, &redactor.line(record), &mut piece.end.carry);
            piece.add(session, place, line, items);
            piece.record_bytes += record.len();
            let is_last = piece.end.line == stream.lines;
            if is_last || piece.record_bytes >= PIECE_BYTES {
                let next = Piece { end: piece.end.clone(), ..Piece::default() };
                let report = Report::Piece(stream.key, mem::replace(&mut piece, next));
                writer.send(report).map_err(|_| anyhow!("the writer has stopped"))?;
            }
            Ok(!is_last)
        })?;
    }
    Ok(())
}

/// What a record says, as it is searched and shown.
pub fn items(
    format: &dyn Format,
    redactor: &Redactor,
    record: &Redacted<'_>,
    carry: &mut Carry,
) -> Vec<Item> {
    let mut items = Vec::new();
    format.read(record.as_bytes(), carry, &mut items);
    for item in &mut items {
        if let Item::Entry(entry) = item {
            passage::make_readable(entry, redactor);
        }
    }
    items
}

impl Piece {
    fn add(&mut self, session: SessionKey, place: usize, line: u64, items: Vec<Item>) {
        let mut texts = Voice::ALL.map(|_| String::new());
        for item in items {
            match item {
                Item::Entry(entry) => {
                    spell_out(&entry.text, &mut texts[Voice::of(&entry.kind) as usize]);
                }
                Item::Usage(usage) => {
                    // Each block of a reply repeats its usage.
                    self.calls.pop_if(|last| last.key == usage.key);
                    self.calls.push(usage);
                }
                Item::Facts(_) => {}
            }
        }
        for (voice, text) in Voice::ALL.into_iter().zip(texts) {
            let id = PassageId::new(session, place, line, voice).filter(|_| !text.is_empty());
            self.passages.extend(id.map(|id| (id, text)));
        }
        self.end.line = line + 1;
    }
}
