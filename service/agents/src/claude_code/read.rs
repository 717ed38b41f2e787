//! Reads a line of a Claude Code transcript.

use crate::{
    Carry, EntryKind, Facts, Item, TitleRank, Usage,
    json::{Json, Object, decode, join_lines},
    recorder::{Recorder, model_block, tagged, without_leading},
};

/// Set once the stream has shown a line of the main conversation. Early versions wrote their
/// subagents' lines into the same file.
const IS_MAIN: &str = "main";

/// Blocks that Claude Code or an editor puts in front of what the user typed.
const CONTEXT_TAGS: [&str; 4] =
    ["system-reminder", "local-command-caveat", "ide_opened_file", "ide_selection"];

/// A user line that opens with one of these reports something, and asks nothing.
const EVENT_TAGS: [&str; 6] = [
    "local-command-stdout",
    "local-command-stderr",
    "bash-input",
    "bash-stdout",
    "bash-stderr",
    "task-notification",
];

pub fn record(record: &[u8], carry: &mut Carry, items: &mut Vec<Item>) {
    let text = decode(record);
    let line = Object::parse(&text);
    let out = &mut Recorder::new(items, line["timestamp"].time());
    match (line["isSidechain"].raw(), carry.contains_key(IS_MAIN)) {
        ("false", false) => _ = carry.insert(IS_MAIN.into(), true.into()),
        ("true", true) => out.subagent_id = line["agentId"].string().or(Some("sidechain".into())),
        _ => {}
    }
    if line["cwd"].is_present() {
        let branch = line["gitBranch"].string().filter(|branch| branch != "HEAD");
        out.facts(Facts { cwd: line["cwd"].string().map(Into::into), branch, ..Facts::default() });
    }
    match line["type"].word() {
        "user" => user(&line, out),
        "assistant" => assistant(&line, out),
        "system" => match line["subtype"].word() {
            "compact_boundary" => out.say(EntryKind::Event, line["content"].text()),
            "local_command" => typed(&line["content"].text(), EntryKind::Event, out),
            _ => {}
        },
        "attachment" => queued_prompt(line["attachment"], out),
        "custom-title" => out.title(line["customTitle"], TitleRank::Chosen),
        "ai-title" => out.title(line["aiTitle"], TitleRank::Generated),
        // One with a leaf describes the conversation that ends there, often in another file.
        "summary" if !line["leafUuid"].is_present() => {
            out.title(line["summary"], TitleRank::Generated);
        }
        _ => {}
    }
}

fn user(line: &Object<'_>, out: &mut Recorder<'_>) {
    let content = line["message"].get("content");
    let mut texts = vec![content.text()];
    for block in content.objects() {
        if block["type"].word() == "tool_result" {
            let spawned = line["toolUseResult"].get("agentId").string();
            let (id, failed) = (block["tool_use_id"].word(), block["is_error"].is_true());
            out.result(id, failed, spawned, block["content"].prose());
        } else {
            texts.push(block["text"].text());
        }
    }
    if line["isCompactSummary"].is_true() {
        out.say(EntryKind::Event, join_lines(texts));
    } else if !line["isMeta"].is_true() && !line["repeatsCompactSummary"].is_true() {
        let texts = texts.iter().map(|text| without_leading(text, &CONTEXT_TAGS));
        typed(&join_lines(texts), EntryKind::Prompt, out);
    }
}

/// Records text in the user's place as `kind`, unless it is a command or a report.
fn typed(text: &str, kind: EntryKind, out: &mut Recorder<'_>) {
    let opening = text.strip_prefix('<').and_then(|rest| rest.split_once('>'));
    match opening.map(|(tag, _)| tag) {
        Some(tag @ ("command-name" | "command-message")) => {
            let part = |tag| tagged(text, tag).unwrap_or_default();
            let command = format!("{} {}", part("command-name"), part("command-args"));
            let command = command.trim_end();
            // This order marks a skill, which is often all that a session was asked.
            if tag == "command-message" {
                out.facts(Facts { first_prompt: Some(command.into()), ..Facts::default() });
            }
            out.say(EntryKind::Event, command);
        }
        Some(tag) if EVENT_TAGS.contains(&tag) => {
            out.say(EntryKind::Event, tagged(text, tag).unwrap_or(text).trim());
        }
        _ if text.starts_with("[Request interrupted by user") => out.say(EntryKind::Event, text),
        _ => out.say(kind, text),
    }
}

/// A prompt typed while a turn runs has no `user` line.
fn queued_prompt(attachment: Json<'_>, out: &mut Recorder<'_>) {
    // Most of a transcript's bytes are other attachments, which this spares a second parse.
    if attachment.raw().contains("\"queued_command\"") {
        let attachment = attachment.object();
        if attachment["type"].word() == "queued_command" && !attachment["isMeta"].is_true() {
            typed(&attachment["prompt"].prose(), EntryKind::Prompt, out);
        }
    }
}

fn assistant(line: &Object<'_>, out: &mut Recorder<'_>) {
    let message = line["message"].object();
    let model = message["model"].word();
    if model == "<synthetic>" {
        return out.say(EntryKind::Event, message["content"].prose());
    }
    out.say(EntryKind::Reply, message["content"].text());
    for block in message["content"].objects() {
        model_block(&block, "Bash", out);
    }
    if message["usage"].is_present() {
        let usage = message["usage"].object();
        out.usage(Usage {
            key: message["id"].string().unwrap_or_else(|| line["uuid"].word().into()),
            model: model.into(),
            input: usage["input_tokens"].count(),
            cache_read: usage["cache_read_input_tokens"].count(),
            cache_write: usage["cache_creation_input_tokens"].count(),
            output: usage["output_tokens"].count(),
            ..Usage::default()
        });
    }
}
