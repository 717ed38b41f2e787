//! Earlier sessions, for an agent to read.

use std::collections::HashSet;

use anyhow::bail;
use confab_agents::EntryKind;
use confab_archive::{Session, SessionFilter, SessionKey};
use confab_proto::rpc::{ReadSessionReply, ReadSessionRequest};

use crate::{
    Service,
    audience::Audience,
    conversation::{self, Step},
    rpc::summary,
};

/// The sessions that a search may draw on.
pub fn readable(service: &Service, audience: &Audience) -> anyhow::Result<HashSet<SessionKey>> {
    let mut keys = HashSet::new();
    for session in service.archive.sessions_in(&audience.project, 0, u32::MAX)? {
        keys.extend(audience.may_read_session(service, &session)?.then_some(session.key));
    }
    Ok(keys)
}

/// The part of the conversation's text that the request asks for. Nothing after it is read.
pub fn read(
    service: &Service,
    audience: &Audience,
    request: &ReadSessionRequest,
) -> anyhow::Result<ReadSessionReply> {
    let session = find(service, audience, request.id.trim())?;
    let (mut to_skip, max_bytes) = (request.offset as usize, request.max_bytes as usize);
    let mut text = String::new();
    conversation::walk(&service.archive, &session, &audience.redactor, |step| {
        let Some(part) = describe(&step, request.with_tools) else { return Ok(true) };
        text += &part[part.floor_char_boundary(to_skip)..];
        to_skip = to_skip.saturating_sub(part.len());
        Ok(text.len() <= max_bytes)
    })?;
    let truncated = text.len() > max_bytes;
    text.truncate(text.floor_char_boundary(max_bytes));
    Ok(ReadSessionReply { session: Some(summary(&session, &audience.redactor)), text, truncated })
}

/// A session that may not be read gets the same answer as one that does not exist.
fn find(service: &Service, audience: &Audience, prefix: &str) -> anyhow::Result<Session> {
    let mut found = Vec::new();
    for session in service.archive.sessions_by_prefix(prefix, &SessionFilter::default())? {
        if !prefix.is_empty() && audience.may_read_session(service, &session)? {
            if session.id == prefix {
                return Ok(session);
            }
            found.push(session);
        }
    }
    match <[_; 1]>::try_from(found) {
        Ok([session]) => Ok(session),
        Err(found) if found.is_empty() => {
            bail!("no session that you may read here has such an id; search_sessions gives the ids")
        }
        Err(found) => bail!("{} sessions have such an id; give more of it", found.len()),
    }
}

fn describe(Step { entry, depth }: &Step, with_tools: bool) -> Option<String> {
    let label = match &entry.kind {
        EntryKind::Prompt => "prompt".into(),
        EntryKind::Reply => "reply".into(),
        EntryKind::ToolCall { name, .. } if with_tools => format!("call of {name}"),
        EntryKind::ToolResult { .. } if with_tools => "tool result".into(),
        _ => return None,
    };
    let subagent = if *depth > 0 { "subagent's " } else { "" };
    Some(format!("[{subagent}{label}]\n{}\n\n", entry.text.trim()))
}
