//! Finds where to go on in a backend's copy of a session that we did not write, or wrote from
//! streams that have since expired or been damaged.
//!
//! Its line count cannot be trusted. The Go client counts each half of a line that it caught being
//! written, and it keeps OpenCode messages that were undone before we saw them. So the copy is
//! read once and laid against the archive, and uploads go on after the last line that both have.

use std::{
    hash::{Hash, Hasher},
    sync::Arc,
};

use confab_agents::Format;
use confab_archive::{SessionKey, Stream};
use serde_json::Value;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use super::shorten;
use crate::{
    Service,
    backend::{Backend, Failure, Init},
    capture::Scope,
};

/// How many lines in a row the copy may lack. After a longer gap, the rest is sent again.
const LONGEST_GAP: usize = 1000;

/// Stores each stream's offset from the copy that `init` describes. Unless `is_last_try`, a
/// failure that may pass is returned, and nothing should be sent before another try.
pub async fn align(
    service: &Arc<Service>,
    key: SessionKey,
    backend: &Arc<Backend>,
    init: &Init,
    is_last_try: bool,
) -> anyhow::Result<Result<(), Failure>> {
    let counts = init.lines_by_name();
    if counts.is_empty() {
        return Ok(Ok(()));
    }
    service.capture.catch_up(Scope::Session(key)).finished().await;
    for stream in service.archive.streams(key)? {
        let Some(&theirs) = counts.get(&stream.spec.name).filter(|count| **count > 0) else {
            continue;
        };
        let copy = Copy { backend: backend.clone(), id: init.session_id.clone(), lines: theirs };
        let (shared, ours) = (service.clone(), stream.clone());
        let covered = tokio::task::spawn_blocking(move || {
            let format = confab_agents::format(shared.archive.session(key)?.folder.agent);
            let mut lines = Vec::new();
            shared.archive.read_records(ours.key, 0, |_, record| {
                lines.push(Likeness::of(format, record));
                Ok(true)
            })?;
            anyhow::Ok(shared.backends.block_on(copy.covers(format, &ours, &lines)))
        });
        let covered = match covered.await?? {
            Ok(covered) => covered,
            Err(failure @ Failure::Server(_)) if !is_last_try => return Ok(Err(failure)),
            Err(failure @ (Failure::Server(_) | Failure::WrongAddress(_))) => {
                tracing::warn!("going by the backend's count, as its copy is unread: {failure}");
                theirs.min(stream.lines)
            }
            Err(failure) => return Ok(Err(failure)),
        };
        service.archive.set_line_offset(stream.key, theirs as i64 - covered as i64)?;
    }
    Ok(Ok(()))
}

struct Copy {
    backend: Arc<Backend>,
    id: String,
    /// When `init` answered. Another client may still be adding to it.
    lines: u64,
}

impl Copy {
    /// How many of `ours` lie at or before the last one that the copy has. Each of its lines is
    /// matched as early as it can be, so a doubt repeats a line and never skips one.
    async fn covers(
        &self,
        format: &dyn Format,
        stream: &Stream,
        ours: &[Likeness],
    ) -> Result<u64, Failure> {
        let mut download = self.backend.download(&self.id, &stream.spec.name).await?;
        let mut covered = 0;
        for _ in 0..self.lines {
            let Some(line) = download.next_line().await? else { break };
            let theirs = Likeness::of(format, &line);
            // A scrap, such as an empty line, could match anywhere.
            let reach = if theirs.is_record { LONGEST_GAP } else { 1 };
            let found = ours[covered..].iter().take(reach).position(|ours| ours.matches(&theirs));
            covered += found.map_or(0, |gap| gap + 1);
        }
        Ok(covered as u64)
    }
}

/// What a line keeps when another client redacts it by other rules and writes its JSON anew.
struct Likeness {
    is_record: bool,
    /// A hash of everything but the strings.
    shape: u64,
    /// A hash of each string, or `None` for one that was redacted or shortened.
    strings: Vec<Option<u32>>,
}

impl Likeness {
    fn of(format: &dyn Format, line: &[u8]) -> Self {
        let record = serde_json::from_str::<Value>(&String::from_utf8_lossy(line));
        let Some(record) = record.ok().filter(Value::is_object) else {
            return Self { is_record: false, shape: xxh3_64(line), strings: Vec::new() };
        };
        let identity = format.record_id_pointer().and_then(|pointer| record.pointer(pointer));
        let (mut shape, mut strings) = (Xxh3Default::new(), Vec::new());
        take_in(identity.unwrap_or(&record), &mut shape, &mut strings);
        Self { is_record: true, shape: shape.finish(), strings }
    }

    fn matches(&self, other: &Self) -> bool {
        let mut pairs = self.strings.iter().zip(&other.strings);
        self.shape == other.shape && pairs.all(|(a, b)| a.zip(*b).is_none_or(|(a, b)| a == b))
    }
}

fn take_in(value: &Value, shape: &mut Xxh3Default, strings: &mut Vec<Option<u32>>) {
    std::mem::discriminant(value).hash(shape);
    match value {
        Value::Null => {}
        Value::Bool(flag) => flag.hash(shape),
        // The Go client passes every number through a float.
        Value::Number(number) => number.as_f64().map(f64::to_bits).hash(shape),
        Value::String(text) => {
            let is_intact = !text.contains("[REDACTED:") && !text.contains(shorten::MARK);
            strings.push(is_intact.then(|| xxh3_64(text.as_bytes()) as u32));
        }
        Value::Array(items) => items.iter().for_each(|item| take_in(item, shape, strings)),
        Value::Object(fields) => {
            let mut fields = Vec::from_iter(fields);
            fields.sort_unstable_by_key(|(name, _)| *name);
            for (name, field) in fields {
                name.hash(shape);
                take_in(field, shape, strings);
            }
        }
    }
}
