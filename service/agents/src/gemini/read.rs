//! Reads a line of Gemini CLI's change log, or a whole session of the older format.
//!
//! Messages that a later line drops stay in the conversation, as everything archived does.

use super::shown::{Progress, Shown};
use crate::{
    Carry, EntryKind, Facts, Item, TitleRank, Usage,
    json::{Object, decode, join_lines},
    recorder::{Recorder, call_text, has_failing_status, tagged, without_leading},
};

/// What Gemini says in the model's name after a summary or its own context.
const CANNED_REPLY: &str = "Got it. Thanks for the";

pub fn record(record: &[u8], carry: &mut Carry, items: &mut Vec<Item>) {
    let text = decode(record);
    let line = Object::parse(&text);
    let out = &mut Recorder::new(items, None);
    if line["$rewindTo"].is_present() {
        return out.say(EntryKind::Event, "Went back to an earlier prompt");
    }
    let messages: Vec<_> = if line["type"].is_present() {
        vec![line]
    } else {
        let header = if line["$set"].is_present() { line["$set"].object() } else { line };
        let (started_at, active_at) = (header["startTime"].time(), header["lastUpdated"].time());
        out.facts(Facts { started_at, active_at, ..Facts::default() });
        out.title(header["summary"], TitleRank::Generated);
        header["messages"].objects().collect()
    };
    if messages.is_empty() {
        return;
    }
    let mut shown = Shown::take(carry);
    for fields in messages {
        out.at = fields["timestamp"].time();
        if let Some(progress) = shown.progress(fields["id"].word(), out.at) {
            message(&fields, progress, out);
        }
    }
    shown.put(carry);
}

fn message(message: &Object<'_>, shown: &mut Progress, out: &mut Recorder<'_>) {
    for thought in message["thoughts"].objects().skip(shown.thoughts) {
        let text = join_lines([thought["subject"].text(), thought["description"].text()]);
        out.say(EntryKind::Thinking, text);
        shown.thoughts += 1;
    }
    let text = message["content"].prose();
    if !shown.text && !text.is_empty() {
        shown.text = true;
        match message["type"].word() {
            "user" if text.trim_start().starts_with("<state_snapshot>") => {
                out.say(EntryKind::Event, text);
            }
            "user" => {
                // What was typed, where `content` also holds the files that it names.
                let typed =
                    Some(message["displayContent"].prose()).filter(|typed| !typed.is_empty());
                let text = typed.unwrap_or(text);
                out.say(
                    EntryKind::Prompt,
                    without_leading(&text, &["session_context", "hook_context"]),
                );
            }
            "gemini" if !message["model"].is_present() && text.starts_with(CANNED_REPLY) => {}
            "gemini" => out.say(EntryKind::Reply, text),
            _ => out.say(EntryKind::Event, text),
        }
    }
    for (index, call) in message["toolCalls"].objects().enumerate() {
        tool_call(&call, index, shown, out);
    }
    if !shown.usage && message["tokens"].is_present() {
        shown.usage = true;
        let tokens = message["tokens"].object();
        let usage = Usage {
            key: message["id"].word().into(),
            model: message["model"].word().into(),
            input: tokens["input"].count().saturating_add(tokens["tool"].count()),
            cache_read: tokens["cached"].count(),
            output: tokens["output"].count().saturating_add(tokens["thoughts"].count()),
            ..Usage::default()
        };
        out.usage(usage.with_cache_taken_from_input());
    }
}

fn tool_call(call: &Object<'_>, index: usize, shown: &mut Progress, out: &mut Recorder<'_>) {
    let (id, name, status) = (call["id"].word(), call["name"].word(), call["status"].word());
    let is_shell = name == "run_shell_command";
    if index == shown.calls.len() {
        shown.calls.push(false);
        out.call(id, name, call_text(is_shell, call["args"]));
    }
    if shown.calls[index] || !matches!(status, "success" | "error" | "cancelled") {
        return;
    }
    shown.calls[index] = true;
    let text = join_lines(call["result"].objects().flat_map(|part| {
        let response = part["functionResponse"].get("response").object();
        [response["output"].text(), response["error"].text(), part["text"].text()]
    }));
    let text = tagged(&text, "untrusted_context").map_or(&*text, str::trim);
    let failed = status != "success" || is_shell && has_failing_status(text, "Exit Code: ");
    out.result(id, failed, call["agentId"].string(), text);
}
