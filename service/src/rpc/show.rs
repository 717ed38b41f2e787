//! `show`: streams a conversation as fast as the client reads it.

use std::fmt::Write;

use confab_agents::EntryKind;
use confab_archive::Session;
use confab_proto::rpc::{Entry, MAX_MESSAGE_BYTES, ShowReply};

use super::{Sink, lookup};
use crate::{
    Service,
    conversation::{self, Step},
};

/// A few screens, so that the first one comes at once.
const BYTES_PER_REPLY: usize = 16 << 10;
/// About what an entry takes besides its text.
const ENTRY_OVERHEAD_BYTES: usize = 128;
const MAX_TEXT_BYTES: usize = MAX_MESSAGE_BYTES - (1 << 20);

pub fn send(service: &Service, session: &Session, sink: &Sink<ShowReply>) -> anyhow::Result<()> {
    let redactor = service.settings.current().redactor.clone()?;
    let links = service.archive.links(session.key)?;
    let mut reply = ShowReply {
        session: Some(lookup::summary(session, &redactor)),
        links: links.iter().map(|link| redactor.text(link).into_string()).collect(),
        entries: Vec::new(),
    };
    let mut bytes = 0;
    conversation::walk(&service.archive, session, &redactor, |step| {
        bytes += step.entry.text.len() + ENTRY_OVERHEAD_BYTES;
        reply.entries.push(entry(step));
        if bytes >= BYTES_PER_REPLY {
            bytes = 0;
            sink.send_blocking(std::mem::take(&mut reply))?;
        }
        Ok(true)
    })?;
    sink.send_blocking(reply)
}

fn entry(Step { entry, depth }: Step) -> Entry {
    let kind = entry.kind.name();
    let (tool, call_id, failed) = match entry.kind {
        EntryKind::ToolCall { call_id, name } => (Some(name), Some(call_id), false),
        EntryKind::ToolResult { call_id, failed, .. } => (None, Some(call_id), failed),
        _ => (None, None, false),
    };
    let mut text = entry.text;
    let left_out = text.drain(text.floor_char_boundary(MAX_TEXT_BYTES)..).as_str().len();
    if left_out > 0 {
        write!(
            text,
            "\n[{left_out} more bytes are in the original, which `confabctl restore` gives]"
        )
        .ok();
    }
    let (at, subagent_id) = (entry.at, entry.subagent_id);
    Entry { kind: kind.into(), text, at, tool, subagent_id, depth, call_id, failed }
}
