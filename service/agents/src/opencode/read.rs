//! Reads a line that was made from an OpenCode message.

use serde_json::Value;

use super::line::{FOLLOWS, UNFINISHED_PARTS, error_text};
use crate::{
    Carry, EntryKind, Facts, Item, Usage,
    json::{Object, decode},
    recorder::{Recorder, call_text},
};

/// The pieces that the last line showed, if its message was unfinished and so may come again.
const SHOWN: &str = "shown";

pub fn record(record: &[u8], carry: &mut Carry, items: &mut Vec<Item>) {
    let text = decode(record);
    let line = Object::parse(&text);
    let info = line["info"].object();
    let time = info["time"].object();
    let out = &mut Recorder::new(items, time["created"].time());
    let is_user = match info["role"].word() {
        "user" => true,
        "assistant" => false,
        _ => return,
    };
    if line[FOLLOWS].is_present() {
        out.say(EntryKind::Event, "Went back to an earlier prompt");
    }

    let shown_before = carry.remove(SHOWN);
    let shown_before = shown_before.as_ref().and_then(Value::as_array);
    let mut shown = Vec::new();
    let mut is_new = |part: &Object<'_>, piece: &str| {
        let key = Value::from(format!("{}{piece}", part["id"].word()));
        let is_new = shown_before.is_none_or(|before| !before.contains(&key));
        shown.push(key);
        is_new
    };
    for part in line["parts"].objects().chain(line[UNFINISHED_PARTS].objects()) {
        let kind = match part["type"].word() {
            "text" if part["synthetic"].is_true() => continue,
            "text" if is_user => EntryKind::Prompt,
            "text" if info["summary"].is_true() => EntryKind::Event,
            "text" => EntryKind::Reply,
            "reasoning" => EntryKind::Thinking,
            "tool" => {
                tool(&part, |piece| is_new(&part, piece), out);
                continue;
            }
            _ => continue,
        };
        if is_new(&part, "") {
            out.say(kind, part["text"].text());
        }
    }
    if is_user {
        return;
    }
    if !time["completed"].is_present() {
        carry.insert(SHOWN.into(), shown.into());
    }
    if info["error"].is_present() {
        out.say(EntryKind::Event, error_text(info["error"]));
    }
    out.facts(Facts { active_at: time["completed"].time(), ..Facts::default() });
    out.usage(usage(&info));
}

fn tool(part: &Object<'_>, mut is_new: impl FnMut(&str) -> bool, out: &mut Recorder<'_>) {
    let (id, name, state) = (part["callID"].word(), part["tool"].word(), part["state"].object());
    if is_new("") {
        out.call(id, name, call_text(matches!(name, "bash" | "shell"), state["input"]));
    }
    let status = state["status"].word();
    if matches!(status, "completed" | "error") && is_new("/result") {
        let metadata = state["metadata"].object();
        let failed = status == "error" || metadata["exit"].number().is_some_and(|code| code != 0);
        let spawned = metadata["sessionId"].string().or_else(|| metadata["sessionID"].string());
        let text = if status == "error" { state["error"] } else { state["output"] };
        out.result(id, failed, spawned, text.text());
    }
}

fn usage(info: &Object<'_>) -> Usage {
    let tokens = info["tokens"].object();
    let cache = tokens["cache"].object();
    let time = info["time"].object();
    let (input, output) = (tokens["input"].count(), tokens["output"].count());
    Usage {
        // A fork copies a message under a new id, but with its times.
        key: format!("{}-{}-{input}-{output}", time["created"].raw(), time["completed"].raw()),
        model: info["modelID"].text().into(),
        input,
        cache_read: cache["read"].count(),
        cache_write: cache["write"].count(),
        output: output.saturating_add(tokens["reasoning"].count()),
        ..Usage::default()
    }
}
