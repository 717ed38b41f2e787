//! Codex's tool calls and their output, which each version wraps in another way.

use std::borrow::Cow;

use crate::{
    Carry,
    json::{Json, Object, join_lines},
    recorder::{Recorder, has_failing_status, recall},
};

/// An event tells how a call went just before the item with its output: the id of the last call
/// that failed, and of the last that spawned a thread.
const FAILED: &str = "failed";
const SPAWNING: &str = "spawning";
const SPAWNED: &str = "spawned";

pub fn note_outcome(event_item: &Object<'_>, carry: &mut Carry) {
    let id = event_item["id"].word();
    if matches!(event_item["status"].word(), "failed" | "declined") {
        carry.insert(FAILED.into(), id.into());
    } else if event_item["type"].word() == "SubAgentActivity"
        && event_item["kind"].word() == "started"
    {
        carry.insert(SPAWNING.into(), id.into());
        carry.insert(SPAWNED.into(), event_item["agent_thread_id"].word().into());
    }
}

pub fn call(item: &Object<'_>, out: &mut Recorder<'_>) {
    let name = match item["name"].word() {
        "" => item["type"].word().trim_end_matches("_call"),
        name => name,
    };
    let given = [item["arguments"], item["input"]].into_iter().find(|input| input.is_present());
    let input = given.map_or_else(|| item["action"].raw().into(), Json::text);
    let command = match name {
        "exec" => scripted_command(&input),
        "shell" | "shell_command" | "local_shell" | "exec_command" | "container.exec" => {
            shell_command(&Object::parse(&input))
        }
        _ => None,
    };
    out.call(item["call_id"].word(), name, command.map_or(input, Cow::Owned));
}

fn shell_command(arguments: &Object<'_>) -> Option<String> {
    let words: Vec<_> = arguments["command"].list().map(Json::text).collect();
    match &words[..] {
        [] => arguments["cmd"].string().or_else(|| arguments["command"].string()),
        [_shell, flag, script] if flag == "-lc" || flag == "-c" => Some(script.to_string()),
        words => Some(words.join(" ")),
    }
}

/// The command of a script whose only use of a tool is to run it.
fn scripted_command(script: &str) -> Option<String> {
    let (_, call) = script.split_once("tools.")?;
    let (_, after_key) = call.strip_prefix("exec_command(")?.split_once("cmd")?;
    let literal = after_key.trim_start_matches(['"', ' ']).strip_prefix(':')?;
    let mut values = serde_json::Deserializer::from_str(literal).into_iter::<String>();
    let command = values.next()?.ok()?;
    let rest = literal[values.byte_offset()..].trim_start();
    (rest.starts_with([',', '}']) && !rest.contains("tools.")).then_some(command)
}

pub fn output(item: &Object<'_>, carry: &mut Carry, out: &mut Recorder<'_>) {
    let id = item["call_id"].word();
    // A command that a script ran has an id of its own.
    let failed_id = recall(carry, FAILED);
    let mut failed = !failed_id.is_empty() && (failed_id == id || failed_id.starts_with("exec-"));
    if failed {
        carry.remove(FAILED);
    }
    let mut spawned =
        carry.get(SPAWNING).filter(|call| *call == id).map(|_| recall(carry, SPAWNED).into());

    let blocks = item["output"].list().map(|block| block.get("text").text());
    let texts = blocks.chain([item["output"].text()]).map(|text| {
        let wrapper = Object::parse(&text);
        spawned = spawned.take().or_else(|| wrapper["agent_id"].string());
        let exit_code =
            wrapper["exit_code"].number().or(wrapper["metadata"].get("exit_code").number());
        if wrapper["output"].is_present()
            && (exit_code.is_some() || wrapper["chunk_id"].is_present())
        {
            failed |= exit_code.is_some_and(|code| code != 0);
            return wrapper["output"].text().into_owned();
        }
        let is_preamble = |head: &str| head.lines().any(|line| line.starts_with("Wall time"));
        match text.split_once("\nOutput:\n").filter(|(head, _)| is_preamble(head)) {
            Some((head, body)) => {
                failed |= head.starts_with("Script failed")
                    || has_failing_status(head, "Exit code: ")
                    || has_failing_status(head, "Process exited with code ");
                body.to_owned()
            }
            None => text.into_owned(),
        }
    });
    let text = join_lines(texts);
    out.result(id, failed, spawned, text);
}
