//! A passage is what the index finds: a session's title, or what one record says in one voice.

use std::ops::RangeInclusive;

use confab_agents::{Entry, EntryKind};
use confab_archive::{Archive, SessionKey, Stream};
use confab_redact::Redactor;
use serde_json::Value;

const VOICE_BITS: u32 = 2;
const LINE_BITS: u32 = 23;
const PLACE_BITS: u32 = 13;
const BITS_BELOW_SESSION: u32 = VOICE_BITS + LINE_BITS + PLACE_BITS;

#[derive(Clone, Copy, PartialEq)]
pub enum Voice {
    User,
    Model,
    Command,
    Output,
}

impl Voice {
    pub const ALL: [Self; 4] = [Self::User, Self::Model, Self::Command, Self::Output];

    pub fn of(kind: &EntryKind) -> Self {
        match kind {
            EntryKind::Prompt => Self::User,
            EntryKind::Reply => Self::Model,
            EntryKind::ToolCall { .. } | EntryKind::Thinking => Self::Command,
            EntryKind::ToolResult { .. } | EntryKind::Event => Self::Output,
        }
    }
}

/// The session, the stream's place in it, the line and the voice, packed into a row id. So a hit
/// is ranked without a lookup, and one session's hits are a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PassageId(pub i64);

impl PassageId {
    pub fn title(session: SessionKey) -> Self {
        Self(session.0 << BITS_BELOW_SESSION)
    }

    /// `place` is an index into [`streams`]. `None` past the room that an id has.
    pub fn new(session: SessionKey, place: usize, line: u64, voice: Voice) -> Option<Self> {
        let place = place as u64 + 1;
        let within = ((place << LINE_BITS | line) << VOICE_BITS | voice as u64).cast_signed();
        (place >> PLACE_BITS == 0 && line >> LINE_BITS == 0)
            .then(|| Self(Self::title(session).0 | within))
    }

    pub fn range(sessions: RangeInclusive<SessionKey>) -> [i64; 2] {
        [Self::title(*sessions.start()).0, Self::title(SessionKey(sessions.end().0 + 1)).0 - 1]
    }

    pub fn session(self) -> SessionKey {
        SessionKey(self.0 >> BITS_BELOW_SESSION)
    }

    /// The stream's place and the line. A title has neither.
    pub fn record(self) -> Option<(usize, u64)> {
        let place = self.bits(VOICE_BITS + LINE_BITS, PLACE_BITS).checked_sub(1)?;
        Some((place as usize, self.bits(VOICE_BITS, LINE_BITS)))
    }

    pub fn voice(self) -> Voice {
        Voice::ALL[self.bits(0, VOICE_BITS) as usize]
    }

    fn bits(self, from: u32, count: u32) -> u64 {
        self.0.cast_unsigned() >> from & ((1 << count) - 1)
    }
}

/// The streams that are indexed, in an order to which new ones only add.
pub fn streams(archive: &Archive, session: SessionKey) -> anyhow::Result<Vec<Stream>> {
    let mut streams = archive.streams(session)?;
    streams.retain(|stream| !stream.is_side_file());
    streams.sort_by_key(|stream| stream.key);
    Ok(streams)
}

/// Takes off the JSON escapes and terminal colours that would stick to the words of an entry.
pub fn make_readable(entry: &mut Entry, redactor: &Redactor) {
    let is_tool = matches!(entry.kind, EntryKind::ToolCall { .. } | EntryKind::ToolResult { .. });
    if is_tool
        && entry.text.starts_with(['{', '['])
        && entry.text.contains('\\')
        && let Ok(value) = serde_json::from_str(&entry.text)
    {
        entry.text.clear();
        flatten(&value, &mut entry.text);
    }
    if entry.text.contains('\x1b') {
        // A colour in the middle of a secret may have hidden it.
        let plain = anstream::adapter::strip_str(&entry.text).to_string();
        entry.text = redactor.text(&plain).into_string();
    }
}

fn flatten(value: &Value, out: &mut String) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(name, value)| {
            out.extend([name, ": "]);
            flatten(value, out);
        }),
        Value::Array(items) => items.iter().for_each(|item| flatten(item, out)),
        Value::String(text) => out.extend([text, "\n"]),
        scalar => out.extend([&scalar.to_string(), "\n"]),
    }
}
