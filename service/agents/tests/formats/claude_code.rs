use confab_proto::Agent::ClaudeCode;

use super::*;

#[test]
fn a_turn_is_read_with_each_tool_result_once() {
    let reading = read_sample(ClaudeCode, "f41154f53301.jsonl");
    reading.check(&[
        "Prompt: Add a greeting file and commit it.",
        "Agent: {\"description\":",
        "Spawned a0612ef166bfd6310: ",
        "Bash: echo hello > greeting.txt",
        "Result: ",
        "Bash: git commit",
        "Result: [main ccf78e8]",
        "Bash: ls missing.txt",
        "Failed: Exit code 2",
        "Reply: The greeting is committed.",
    ]);
    assert_eq!(reading.tokens, [600, 20_000, 1500, 125]);
    assert_eq!(reading.facts.cwd, Some("/home/dev/shop".into()));
    assert_eq!(reading.facts.branch.as_deref(), Some("main"));
}

#[test]
fn the_first_prompt_after_clear_is_the_users() {
    read_sample(ClaudeCode, "ac871955de10.jsonl").check(&[
        "Event: /clear",
        "Prompt: After clear",
        "Reply: Noted.",
    ]);
}

#[test]
fn the_users_title_outlasts_a_later_generated_one() {
    assert_eq!(read_sample(ClaudeCode, "25417e404409.jsonl").title(), Some("Greeting work"));
}

#[test]
fn blocks_of_one_message_count_once_and_synthetic_ones_never() {
    let block = |model| {
        format!(
            r#"{{"type":"assistant","message":{{"id":"{model}","model":"{model}","content":[],"usage":{{"output_tokens":5}}}}}}"#
        )
    };
    let lines = [block("m"), block("m"), block("<synthetic>")];
    assert_eq!(read(ClaudeCode, lines.iter().map(String::as_str)).tokens, [0, 0, 0, 5]);
}

#[test]
fn a_lone_surrogate_or_an_odd_field_costs_only_itself() {
    let line =
        r#"{"type":"user","cwd":7,"timestamp":[],"message":{"content":"cut \ud83d here\n"}}"#;
    let prompt = read(ClaudeCode, [line]).facts.first_prompt.unwrap();
    assert_eq!(prompt.replace('\u{fffd}', ""), "cut  here\n");
}

#[test]
fn subagents_of_older_versions_belong_to_their_session() {
    let main = r#"{"type":"user","isSidechain":false,"message":{"content":"Go"}}"#;
    let side =
        r#"{"type":"user","isSidechain":true,"sessionId":"s1","message":{"content":"Task"}}"#;
    read(ClaudeCode, [main, side]).check(&["Prompt: Go", "  Prompt: Task"]);

    let data = tempfile::tempdir().unwrap();
    let path = write(data.path(), "projects/p/agent-a1.jsonl", format!("{side}\n"));
    let [finding] = &inspect(ClaudeCode, data.path(), &path)[..] else { panic!() };
    assert_eq!((&*finding.session_id, &*finding.sources[0].stream.name), ("s1", "agent-a1.jsonl"));
}

#[test]
fn a_projects_memory_is_no_session() {
    let data = tempfile::tempdir().unwrap();
    let path = write(data.path(), "projects/p/memory/MEMORY.md", "notes");
    assert!(inspect(ClaudeCode, data.path(), &path).is_empty());
}
