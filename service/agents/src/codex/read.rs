//! Reads a line of a Codex rollout.
//!
//! Codex writes most things twice: as an item for the model and as an event for the screen.
//! Prompts are taken from events, which lack the context that Codex adds in the user's name, and
//! everything else from items, which every version writes.

use super::tools;
use crate::{
    Carry, EntryKind, Facts, Item, TitleRank, Usage,
    json::{Json, Object, decode},
    recorder::{Recorder, recall, tagged, without_leading},
};

/// The ordinal at which a subagent's own lines start, after the copy of its parent's.
const OWN_FROM: &str = "own_from";
const THREAD: &str = "thread";
const MODEL: &str = "model";
/// Set once the stream has shown a `token_usage_record`, which the running totals only repeat.
const HAS_RECORDS: &str = "has_records";
const LAST_TOTAL: &str = "total";

pub fn record(record: &[u8], carry: &mut Carry, items: &mut Vec<Item>) {
    let text = decode(record);
    let line = Object::parse(&text);
    let own_from = carry.get(OWN_FROM).and_then(|ordinal| ordinal.as_i64());
    if line["ordinal"].number().zip(own_from).is_some_and(|(ordinal, from)| ordinal < from) {
        return;
    }
    let out = &mut Recorder::new(items, line["timestamp"].time());
    let payload = || line["payload"].object();
    match line["type"].word() {
        "session_meta" => session_meta(&payload(), carry, out),
        "turn_context" => {
            let context = payload();
            let model = context["model"].string();
            carry.insert(MODEL.into(), model.clone().into());
            out.facts(Facts {
                cwd: context["cwd"].string().map(Into::into),
                model,
                ..Facts::default()
            });
        }
        "event_msg" => event(&payload(), carry, out),
        "response_item" => item(&payload(), carry, out),
        "token_usage_record" => {
            let record = payload();
            carry.insert(HAS_RECORDS.into(), true.into());
            let model = record["model"].string().unwrap_or_else(|| recall(carry, MODEL).into());
            out.usage(usage(record["response_id"].word().into(), model, record["usage"]));
        }
        "compacted" => out.say(EntryKind::Event, "Conversation compacted"),
        // The first versions wrote a bare header and bare items, as lines or in one document.
        "" => {
            let header =
                if line["session"].is_present() { &line["session"].object() } else { &line };
            if header["id"].is_present() {
                out.at = header["timestamp"].time();
                session_meta(header, carry, out);
            }
            line["items"].objects().for_each(|bare| bare_item(&bare, carry, out));
        }
        _ => bare_item(&line, carry, out),
    }
}

fn session_meta(meta: &Object<'_>, carry: &mut Carry, out: &mut Recorder<'_>) {
    carry.insert(THREAD.into(), meta["id"].word().into());
    if let Some(ordinal) = meta["subagent_history_start_ordinal"].number() {
        carry.insert(OWN_FROM.into(), ordinal.into());
    }
    let (cwd, branch) = (meta["cwd"].string(), meta["git"].get("branch").string());
    out.facts(Facts { cwd: cwd.map(Into::into), branch, ..Facts::default() });
}

fn event(event: &Object<'_>, carry: &mut Carry, out: &mut Recorder<'_>) {
    match event["type"].word() {
        "user_message" => prompt(&event["message"].text(), out),
        "item_completed" => {
            let item = event["item"].object();
            match item["type"].word() {
                "UserMessage" => prompt(&item["content"].prose(), out),
                _ => tools::note_outcome(&item, carry),
            }
        }
        "token_count" if !carry.contains_key(HAS_RECORDS) => token_count(event["info"], carry, out),
        "thread_name_updated" => out.title(event["thread_name"], TitleRank::Generated),
        "turn_aborted" => out.say(EntryKind::Event, "Turn interrupted"),
        "thread_rolled_back" => out.say(EntryKind::Event, "Went back to an earlier prompt"),
        "error" => out.say(EntryKind::Event, event["message"].text()),
        _ => {}
    }
}

fn prompt(text: &str, out: &mut Recorder<'_>) {
    // The editor extension lists the open files first.
    let request = text.split_once("## My request for Codex:").map(|(_, request)| request.trim());
    out.say(EntryKind::Prompt, request.unwrap_or(text));
}

fn item(item: &Object<'_>, carry: &mut Carry, out: &mut Recorder<'_>) {
    match item["type"].word() {
        "message" if item["role"].word() == "assistant" => {
            out.say(EntryKind::Reply, item["content"].prose());
        }
        "reasoning" => {
            let summary = item["summary"].prose();
            let text = if summary.is_empty() { item["content"].prose() } else { summary };
            out.say(EntryKind::Thinking, text);
        }
        "agent_message" => out.say(EntryKind::Event, item["content"].prose()),
        kind if kind.ends_with("_call") => tools::call(item, out),
        kind if kind.ends_with("_call_output") => tools::output(item, carry, out),
        _ => {}
    }
}

/// An item of a format that has no events.
fn bare_item(bare: &Object<'_>, carry: &mut Carry, out: &mut Recorder<'_>) {
    if bare["role"].word() != "user" {
        return item(bare, carry, out);
    }
    let text = bare["content"].prose();
    let cwd = tagged(&text, "environment_context").and_then(|context| tagged(context, "cwd"));
    out.facts(Facts { cwd: cwd.map(Into::into), ..Facts::default() });
    prompt(without_leading(&text, &["environment_context", "user_instructions"]), out);
}

/// A call has no id here. The running total names it, also in a fork's copy of the line.
fn token_count(info: Json<'_>, carry: &mut Carry, out: &mut Recorder<'_>) {
    let info = info.object();
    let total = info["total_token_usage"].get("total_tokens").count();
    if total > 0 && carry.insert(LAST_TOTAL.into(), total.into()) != Some(total.into()) {
        let key = format!("{}:{total}", recall(carry, THREAD));
        out.usage(usage(key, recall(carry, MODEL).into(), info["last_token_usage"]));
    }
}

fn usage(key: String, model: String, tokens: Json<'_>) -> Usage {
    let tokens = tokens.object();
    let usage = Usage {
        key,
        model,
        input: tokens["input_tokens"].count(),
        cache_read: tokens["cached_input_tokens"].count(),
        cache_write: tokens["cache_write_input_tokens"].count(),
        output: tokens["output_tokens"].count(),
        ..Usage::default()
    };
    usage.with_cache_taken_from_input()
}
