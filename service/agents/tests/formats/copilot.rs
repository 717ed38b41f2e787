use confab_agents::{Title, TitleRank};
use confab_proto::Agent::Copilot;

use super::*;

#[test]
fn a_subagents_events_are_told_from_the_sessions_own() {
    let reading = read_sample(Copilot, "events.jsonl");
    reading.check(&[
        "Prompt: Please run the steps.",
        "task: {",
        "  Prompt: Look around.",
        "  bash: echo subagent",
        "  Result: subagent",
        "  Reply: Subagent finished.",
        "Spawned e99ced4a-e2b3-4803-bff9-f47ed80ffbc3: Subagent finished.",
        "bash: git commit",
        "Result: [master 6b8b502]",
        "Reply: All done.",
        "Prompt: Again",
        "bash: false",
        "Failed: ",
        "Reply: All done.",
    ]);
    assert_eq!(reading.tokens, [5600, 1400, 0, 350]);
}

#[test]
fn without_usage_records_the_last_totals_count() {
    let text = fs::read_to_string(sample(Copilot, "events.jsonl")).unwrap();
    let lines = text.lines().filter(|line| !line.contains("session.usage_record"));
    assert_eq!(read(Copilot, lines).tokens, [5600, 1400, 0, 350]);
}

#[test]
fn a_title_is_read_however_yaml_quotes_it() {
    for (yaml, text, rank) in [
        ("name: Fix it\nuser_named: true\n", "Fix it", TitleRank::Chosen),
        ("name: 'It''s: odd'\n", "It's: odd", TitleRank::Generated),
        ("name: \"a\\tb\"\r\n", "a\tb", TitleRank::Generated),
        ("summary: |-\n  one\n  two\nsummary_count: 0\n", "one\ntwo", TitleRank::Generated),
    ] {
        let data = tempfile::tempdir().unwrap();
        let path = write(data.path(), "session-state/s1/workspace.yaml", yaml);
        assert!(inspect(Copilot, data.path(), &path).is_empty(), "no session before its events");
        write(data.path(), "session-state/s1/events.jsonl", "");
        let title = inspect(Copilot, data.path(), &path).remove(0).facts.title;
        assert_eq!(title, Some(Title { text: text.into(), rank }));
    }
}

#[test]
fn sessions_of_older_versions_are_found_and_read() {
    let data = tempfile::tempdir().unwrap();
    let document = r#"{"chatMessages":[{"role":"user","content":"Hi"},{"role":"assistant","content":"Hello"}]}"#;
    for name in ["session-state/s1.jsonl", "history-session-state/session_s1_1759000000000.json"] {
        let path = write(data.path(), name, document);
        assert_eq!(inspect(Copilot, data.path(), &path)[0].session_id, "s1");
    }
    read(Copilot, [document]).check(&["Prompt: Hi", "Reply: Hello"]);
}
