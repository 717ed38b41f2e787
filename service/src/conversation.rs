//! Reads an archived session as one redacted conversation, in order, with subagents in place.
//!
//! It is lazy: one block is in memory for each level of nesting, and nothing is read beyond the
//! step at which the caller stops.

use std::collections::{HashSet, VecDeque};

use confab_agents::{Carry, Entry, EntryKind, Format, Item, Role};
use confab_archive::{Archive, Session, Stream, StreamKey};
use confab_proto::Millis;
use confab_redact::Redactor;

/// A subagent nested deeper than this is placed like one that no call names.
const MAX_DEPTH: u32 = 16;

pub struct Step {
    /// Redacted. Its `subagent_id` is set for everything that a subagent said or did.
    pub entry: Entry,
    /// 0 in the main conversation, 1 in a subagent, 2 in that one's subagent.
    pub depth: u32,
}

/// Calls `visit` with each step of the session, until it returns `false`.
///
/// A subagent comes between the call that ran it and that call's result. One that no result names
/// comes before the first prompt or event after its start, or else at the end.
pub fn walk(
    archive: &Archive,
    session: &Session,
    redactor: &Redactor,
    mut visit: impl FnMut(Step) -> anyhow::Result<bool>,
) -> anyhow::Result<()> {
    let streams = archive.streams(session.key)?;
    let with_role = |role| streams.iter().filter(move |stream| stream.spec.role == role);
    let mut walk = Walk {
        reader: Reader { archive, format: confab_agents::format(session.folder.agent), redactor },
        subagents: with_role(Role::Subagent).collect(),
        by_start: None,
        placed: HashSet::new(),
        has_called_tool: false,
        visit: &mut visit,
    };
    for transcript in with_role(Role::Transcript) {
        if !walk.stream(transcript, 0)? {
            return Ok(());
        }
    }
    walk.subagents_started_by(Millis::MAX).map(drop)
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    archive: &'a Archive,
    format: &'static dyn Format,
    redactor: &'a Redactor,
}

impl Reader<'_> {
    /// Returns whether `visit` took every entry of the stream.
    fn entries(
        self,
        stream: &Stream,
        mut visit: impl FnMut(Entry) -> anyhow::Result<bool>,
    ) -> anyhow::Result<bool> {
        let (mut carry, mut items, mut goes_on) = (Carry::new(), Vec::new(), true);
        self.archive.read_records(stream.key, 0, |_, record| {
            self.format.read(self.redactor.line(record).as_bytes(), &mut carry, &mut items);
            for item in items.drain(..) {
                if let Item::Entry(entry) = item {
                    goes_on = goes_on && visit(entry)?;
                }
            }
            Ok(goes_on)
        })?;
        Ok(goes_on)
    }

    /// The time of the stream's first entry. Without one, it sorts last.
    fn start(self, stream: &Stream) -> anyhow::Result<Millis> {
        let mut start = None;
        self.entries(stream, |entry| {
            start = entry.at;
            Ok(false)
        })?;
        Ok(start.unwrap_or(Millis::MAX))
    }
}

/// Each method returns whether the caller wants more.
struct Walk<'a> {
    reader: Reader<'a>,
    subagents: Vec<&'a Stream>,
    /// Worked out when first needed, because it reads the start of every subagent.
    by_start: Option<VecDeque<(Millis, &'a Stream)>>,
    placed: HashSet<StreamKey>,
    has_called_tool: bool,
    visit: &'a mut dyn FnMut(Step) -> anyhow::Result<bool>,
}

impl<'a> Walk<'a> {
    fn stream(&mut self, stream: &Stream, depth: u32) -> anyhow::Result<bool> {
        if !self.placed.insert(stream.key) {
            return Ok(true);
        }
        let own_id = &stream.spec.subagent_id;
        self.reader.entries(stream, |mut entry| {
            let is_guest = entry.subagent_id.is_some() && entry.subagent_id != *own_id;
            let depth = depth + u32::from(is_guest);
            entry.subagent_id = entry.subagent_id.or_else(|| own_id.clone());
            Ok(self.subagents_before(&entry, depth)? && (self.visit)(Step { entry, depth })?)
        })
    }

    fn subagents_before(&mut self, entry: &Entry, depth: u32) -> anyhow::Result<bool> {
        self.has_called_tool |= matches!(entry.kind, EntryKind::ToolCall { .. });
        match (&entry.kind, entry.at) {
            (EntryKind::ToolResult { spawned: spawned @ Some(_), .. }, _) if depth < MAX_DEPTH => {
                let named = self.subagents.iter().find(|sub| sub.spec.subagent_id == *spawned);
                named.copied().map_or(Ok(true), |stream| self.stream(stream, depth + 1))
            }
            (EntryKind::Prompt | EntryKind::Event, Some(at))
                if depth == 0 && self.has_called_tool =>
            {
                self.subagents_started_by(at)
            }
            _ => Ok(true),
        }
    }

    fn subagents_started_by(&mut self, time: Millis) -> anyhow::Result<bool> {
        let mut waiting = self.by_start.take().map_or_else(|| self.unplaced_by_start(), Ok)?;
        while let Some((_, stream)) = waiting.pop_front_if(|(start, _)| *start <= time) {
            if !self.stream(stream, 1)? {
                return Ok(false);
            }
        }
        self.by_start = Some(waiting);
        Ok(true)
    }

    fn unplaced_by_start(&self) -> anyhow::Result<VecDeque<(Millis, &'a Stream)>> {
        let unplaced = self.subagents.iter().filter(|stream| !self.placed.contains(&stream.key));
        let mut starts = unplaced
            .map(|stream| Ok((self.reader.start(stream)?, *stream)))
            .collect::<anyhow::Result<Vec<_>>>()?;
        starts.sort_by_key(|(start, _)| *start);
        Ok(starts.into())
    }
}
