//! Reads an event of a Copilot CLI session, or a whole session of the first format.

use serde_json::Value;

use crate::{
    Carry, EntryKind, Facts, Item, Usage,
    json::{Json, Object, decode},
    recorder::{Recorder, call_text, recall, without_leading},
};

const SESSION: &str = "session";
/// Set once the stream has shown a `session.usage_record`, which the totals only repeat.
const HAS_RECORDS: &str = "has_records";

pub fn record(record: &[u8], carry: &mut Carry, items: &mut Vec<Item>) {
    let text = decode(record);
    let event = Object::parse(&text);
    let out = &mut Recorder::new(items, event["timestamp"].time());
    let kind = event["type"].word();
    if kind.is_empty() {
        return document(&event, out);
    }
    let data = event["data"].object();
    out.subagent_id = event["agentId"].string().or_else(|| data["parentToolCallId"].string());
    // A call's subagent is remembered from its start until the call's result.
    let spawn_key = || format!("spawn:{}", data["toolCallId"].word());
    match kind {
        "session.start" | "session.resume" => {
            carry.entry(SESSION).or_insert(data["sessionId"].word().into());
            let context = data["context"].object();
            out.facts(Facts {
                cwd: context["cwd"].string().map(Into::into),
                branch: context["branch"].string(),
                model: data["selectedModel"].string(),
                ..Facts::default()
            });
        }
        "session.model_change" => {
            out.facts(Facts { model: data["newModel"].string(), ..Facts::default() });
        }
        "user.message" => {
            let is_injected =
                data["source"].word().starts_with("skill") || data["source"].word() == "system";
            let kind = if is_injected { EntryKind::Event } else { EntryKind::Prompt };
            out.say(kind, data["content"].text());
        }
        "assistant.message" => {
            out.say(EntryKind::Thinking, data["reasoningText"].text());
            out.say(EntryKind::Reply, data["content"].text());
            for request in data["toolRequests"].objects() {
                let name = request["name"].word();
                out.call(
                    request["toolCallId"].word(),
                    name,
                    call_text(name == "bash", request["arguments"]),
                );
            }
        }
        "subagent.started" => _ = carry.insert(spawn_key(), out.subagent_id.clone().into()),
        "tool.execution_complete" => {
            let spawned =
                carry.remove(&spawn_key()).as_ref().and_then(Value::as_str).map(Into::into);
            let exit_code = data["shellExecution"].get("exitCode").number();
            let failed = !data["success"].is_true() || exit_code.is_some_and(|code| code != 0);
            let text = data["result"]
                .get("content")
                .string()
                .or_else(|| data["error"].get("message").string());
            out.result(data["toolCallId"].word(), failed, spawned, text.unwrap_or_default());
        }
        "session.usage_record" => {
            carry.insert(HAS_RECORDS.into(), true.into());
            out.usage(usage(
                event["id"].word().into(),
                data["usage"].get("model").word(),
                data["usage"],
            ));
        }
        // The totals carry on across resumes, so each one replaces the last.
        "session.shutdown" if !carry.contains_key(HAS_RECORDS) => {
            for (model, metrics) in data["modelMetrics"].object().iter() {
                out.usage(usage(
                    format!("{}:{model}", recall(carry, SESSION)),
                    model,
                    metrics.get("usage"),
                ));
            }
        }
        "session.compaction_complete" => out.say(EntryKind::Event, "Conversation compacted"),
        "session.error" => out.say(EntryKind::Event, data["message"].text()),
        "abort" => out.say(EntryKind::Event, "Turn interrupted"),
        _ => {}
    }
}

fn usage(key: String, model: &str, tokens: Json<'_>) -> Usage {
    let tokens = tokens.object();
    let usage = Usage {
        key,
        model: model.into(),
        input: tokens["inputTokens"].count(),
        cache_read: tokens["cacheReadTokens"].count(),
        cache_write: tokens["cacheWriteTokens"].count(),
        output: tokens["outputTokens"].count(),
        ..Usage::default()
    };
    usage.with_cache_taken_from_input()
}

/// The first versions kept the messages as they were sent to the model.
fn document(session: &Object<'_>, out: &mut Recorder<'_>) {
    out.at = session["startTime"].time();
    for message in session["chatMessages"].objects() {
        let text = message["content"].prose();
        match message["role"].word() {
            "user" => out.say(EntryKind::Prompt, without_leading(&text, &["current_datetime"])),
            "assistant" => out.say(EntryKind::Reply, text),
            "tool" => out.result(message["tool_call_id"].word(), false, None, text),
            _ => {}
        }
        for call in message["tool_calls"].objects() {
            let function = call["function"].object();
            out.call(call["id"].word(), function["name"].word(), function["arguments"].text());
        }
    }
}
