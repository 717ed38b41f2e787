//! Puts the session's link into a commit or a pull request, by editing the tool call in place.
//!
//! This is in a hook's path. It never denies and never waits: without a link, the call runs as is.

use confab_archive::SessionKey;
use confab_proto::{
    Environment,
    hook::{Event, Notice, Payload, ToolCall, carries_context, rewrite_may_approve, rule_files},
    rpc::HookReply,
};
use confab_shell::{Link, TRAILER_KEY, claims};
use serde_json::{Map, Value};

use super::rules;
use crate::{
    Service,
    policy::{self, Asker},
    upload::session_url,
};

pub fn answer(
    service: &Service,
    notice: &Notice,
    payload: &Payload<'_>,
    environment: &Environment,
) -> HookReply {
    let mut reply = HookReply::default();
    if claims::links_are_off(environment) {
        return reply;
    }
    if rewrite_may_approve(notice.folder.agent)
        && !service.settings.current().config.rewrite_in_cursor
    {
        reply.context = request(service, notice);
    } else if notice.event == Event::PreToolUse {
        reply.tool_input = payload.tool().and_then(|tool| linked_input(service, notice, &tool));
    }
    reply
}

fn linked_input(service: &Service, notice: &Notice, tool: &ToolCall<'_>) -> Option<String> {
    let (field, text) = if claims::opens_pull_request(tool) {
        let (_, link) = link_of(service, notice)?;
        let body = tool.argument(&["body"]).unwrap_or_default();
        let gap = if body.is_empty() { "" } else { "\n\n" };
        ("body", (!body.contains(link.url())).then(|| format!("{body}{gap}{}", link.body_line()))?)
    } else {
        let command =
            tool.shell_command().filter(|command| !confab_shell::calls(command).is_empty())?;
        let rewrite = confab_shell::add_links(&command, &link_of(service, notice)?.1)?;
        let git_would_fail = service.links.git_takes_trailers.get() == Some(&false)
            && rewrite.command.contains(TRAILER_KEY);
        let mut changes = rewrite.changes;
        changes.push((command, rewrite.command.clone()));
        let files = rule_files(&notice.folder, notice.cwd.as_deref()?);
        (
            "command",
            (!git_would_fail && rules::all_hold(&files, &changes)).then_some(rewrite.command)?,
        )
    };
    // The answer replaces the whole input.
    let mut input: Map<String, Value> = serde_json::from_str(tool.input?.get()).ok()?;
    input.insert(field.into(), text.into());
    Some(Value::Object(input).to_string())
}

/// Asks the model for the links, once, at the first event after the backend has named the session.
fn request(service: &Service, notice: &Notice) -> Option<String> {
    let can_ask = carries_context(notice.folder.agent, notice.event);
    let (session, link) = can_ask.then(|| link_of(service, notice))??;
    service.links.asked.lock().insert(session).then(|| {
        format!(
            "Confab links commits and pull requests to this session. End each commit message with \
             the trailer `{}`, and each pull request's body with the line `{}`.",
            link.trailer(),
            link.body_line()
        )
    })
}

/// Only a session that uploads has a link: the page of any other would not show this work.
fn link_of(service: &Service, notice: &Notice) -> Option<(SessionKey, Link)> {
    let archive = &service.archive;
    let key = archive.find_session(&notice.folder, &notice.session_id).ok()??;
    let upload = archive.upload(key).ok()??;
    policy::permit(service, &archive.session(key).ok()?, &upload, Asker::Service).ok()?;
    Some((key, Link::new(&session_url(&upload)?)?))
}
