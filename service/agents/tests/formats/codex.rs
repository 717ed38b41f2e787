use confab_agents::Content;
use confab_proto::Agent::Codex;
use serde_json::json;

use super::*;

const ROOT: &str = "01a2d652-9edf-7d62-aff5-864aaeda8272";
const CHILD: &str = "01a2d652-9fbc-7212-b31c-e707318cb911";

fn inspect_sample(ending: &str) -> Finding {
    inspect(Codex, &samples("codex"), &sample(Codex, ending)).remove(0)
}

/// The end of each part's id, with the bytes that are taken of it.
fn parts(finding: &Finding) -> Vec<(&str, Option<u64>)> {
    let limit = |content: &Content| match content {
        Content::Lines { limit, .. } => *limit,
        other => panic!("{other:?}"),
    };
    finding.sources.iter().map(|source| (&source.part[30..], limit(&source.content))).collect()
}

#[test]
fn a_turn_is_read_with_each_text_once_and_scripts_as_their_commands() {
    let reading = read_sample(Codex, "da8272.jsonl");
    reading.check(&[
        "Prompt: Add a greeting file and commit it.",
        "spawn_agent: {",
        &format!("Spawned {CHILD}: "),
        "wait_agent: {}",
        "Result: {\"message\":\"Wait completed.\"",
        "Event: Message Type: FINAL_ANSWER",
        "exec: echo hello > greeting.txt",
        "Result: ",
        "exec: git commit -m \"Add greeting\"",
        "Result: [main 1a68231] Add greeting\n",
        "exec: ls missing.txt",
        "Failed: ls: cannot access",
        "Reply: The greeting is committed.",
    ]);
    assert_eq!(reading.tokens, [720, 24_000, 0, 150]);
    assert_eq!(reading.facts.model.as_deref(), Some("gpt-6.3-astra"));
}

#[test]
fn the_format_with_message_events_is_read() {
    let count = r#"{"type":"event_msg","payload":{"type":"token_count","info":{"total_token_usage":{"total_tokens":110},"last_token_usage":{"input_tokens":100,"cached_input_tokens":60,"output_tokens":10}}}}"#;
    let reading = read(
        Codex,
        [
            r#"{"type":"response_item","payload":{"type":"message","role":"user","content":[{"text":"List it"}]}}"#,
            r#"{"type":"event_msg","payload":{"type":"user_message","message":"List it"}}"#,
            r#"{"type":"response_item","payload":{"type":"function_call","name":"shell","arguments":"{\"command\":[\"bash\",\"-lc\",\"ls x\"]}"}}"#,
            r#"{"type":"response_item","payload":{"type":"function_call_output","output":"{\"output\":\"no x\",\"metadata\":{\"exit_code\":2}}"}}"#,
            r#"{"type":"response_item","payload":{"type":"function_call_output","output":"Exit code: 1\nWall time: 0 seconds\nOutput:\nno y"}}"#,
            r#"{"type":"event_msg","payload":{"type":"token_count","info":null}}"#,
            count,
            count,
            r#"{"type":"event_msg","payload":{"type":"agent_message","message":"Gone"}}"#,
            r#"{"type":"response_item","payload":{"type":"message","role":"assistant","content":[{"text":"Gone"}]}}"#,
            r#"{"type":"event_msg","payload":{"type":"thread_name_updated","thread_name":"Listing"}}"#,
        ],
    );
    reading.check(&[
        "Prompt: List it",
        "shell: ls x",
        "Failed: no x",
        "Failed: no y",
        "Reply: Gone",
    ]);
    assert_eq!((reading.tokens, reading.title()), ([40, 60, 0, 10], Some("Listing")));
}

#[test]
fn the_formats_without_events_are_read() {
    let header = r#"{"id":"t","timestamp":"2025-08-01T00:00:00Z"}"#;
    let context = r#"{"type":"message","role":"user","content":[{"text":"<environment_context><cwd>/p</cwd></environment_context>"}]}"#;
    let prompt = r#"{"type":"message","role":"user","content":[{"text":"Hello"}]}"#;
    let document = format!("{{\n\"session\": {header},\n\"items\": [{context}, {prompt}]}}");
    for reading in [read(Codex, [header, context, prompt]), read(Codex, [&*document])] {
        reading.check(&["Prompt: Hello"]);
        assert_eq!(reading.facts.cwd, Some("/p".into()));
        assert_eq!(reading.facts.started_at, Some(1_754_006_400_000));
    }
}

#[test]
fn the_history_that_a_subagent_copies_is_not_read_again() {
    let reply = |ordinal, text| {
        json!({"ordinal": ordinal, "type": "response_item",
            "payload": {"type": "message", "role": "assistant", "content": [{"text": text}]}})
        .to_string()
    };
    let header =
        r#"{"ordinal":0,"type":"session_meta","payload":{"subagent_history_start_ordinal":2}}"#;
    read(Codex, [header, &reply(1, "Parent's"), &reply(2, "Own")]).check(&["Reply: Own"]);
}

#[test]
fn a_segment_follows_its_base_and_a_fork_inherits_up_to_each_cut() {
    let (first, segment) = (inspect_sample("4894e7.jsonl"), inspect_sample("3f54e0.jsonl"));
    assert_eq!(parts(&segment), [("4894e7", None), ("3f54e0", None)]);
    assert_eq!(segment.session_id, first.session_id);
    assert_eq!(segment.sources[1].stream, first.sources[0].stream);

    let fork = inspect_sample("fbcb99.jsonl");
    assert_eq!(parts(&fork), [("4894e7", Some(41_726)), ("3f54e0", Some(8791)), ("fbcb99", None)]);
    assert!(fork.session_id.ends_with("fbcb99"));
}

#[test]
fn a_subagent_is_described_without_the_database() {
    let finding = inspect_sample("8cb911.jsonl");
    assert_eq!(finding.session_id, ROOT);
    let expected = json!({"codex_rollout": {
        "thread_uuid": CHILD,
        "parent_thread_uuid": ROOT,
        "rollout_path": sample(Codex, "8cb911.jsonl"),
        "cwd": "/home/dev/shop",
        "model": "gpt-6.3-astra",
        "source": "subagent",
        "thread_source": "subagent",
        "agent_path": "/root/step_a5598735c753",
        "agent_nickname": "Cicero",
    }});
    assert_eq!(finding.sources[0].stream.metadata, Some(expected));
}

#[test]
fn a_subagent_that_names_only_its_parent_resolves_to_the_root() {
    let data = tempfile::tempdir().unwrap();
    let spawn = |id: &str, parent: &str| {
        let source = json!({"subagent": {"thread_spawn": {"parent_thread_id": parent}}});
        let header = json!({"type": "session_meta", "payload": {"id": id, "source": source}});
        let name = format!("sessions/2026/03/01/rollout-2026-03-01T00-00-00-{id}.jsonl");
        write(data.path(), &name, format!("{header}\n"))
    };
    spawn(CHILD, ROOT);
    let grandchild = spawn("01a2d652-0000-7000-8000-000000000003", CHILD);
    assert_eq!(inspect(Codex, data.path(), &grandchild)[0].session_id, ROOT);
}

#[test]
fn an_archived_and_packed_rollout_is_restored_where_codex_resumes_it() {
    let name = format!("rollout-2027-01-02T12-14-28-{ROOT}.jsonl");
    let restored = format(Codex).restore_path(format!("archived_sessions/{name}.zst").as_ref());
    assert_eq!(restored, Path::new("sessions/2027/01/02").join(name));
}
