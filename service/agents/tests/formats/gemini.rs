use confab_proto::Agent::Gemini;
use serde_json::{Value, json};

use super::*;

const CONVERSATION: [&str; 10] = [
    "Prompt: Please run the steps.",
    "invoke_agent: {",
    "Spawned 9bec2434-bbf3-42bc-8962-6d2023f7f738: ",
    "run_shell_command: git commit",
    "Result: Output: [master 4748003]",
    "Reply: All done.",
    "Prompt: Again",
    "run_shell_command: false",
    "Failed: ",
    "Reply: All done.",
];

#[test]
fn a_message_that_is_written_three_times_is_read_once() {
    let reading = read_sample(Gemini, "62a48d47.jsonl");
    reading.check(&CONVERSATION);
    assert_eq!(reading.tokens, [4000, 1000, 0, 250]);
}

#[test]
fn a_document_and_the_log_that_it_was_converted_to_are_one_conversation() {
    let log = fs::read_to_string(sample(Gemini, "62a48d47.jsonl")).unwrap();
    let mut messages: Vec<Value> = Vec::new();
    for line in log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        messages.retain(|message| message["id"] != line["id"]);
        messages.extend(line.get("type").is_some().then_some(line));
    }
    let document = |count| {
        format!(
            "{:#}",
            json!({"sessionId": "s1", "summary": "Steps", "messages": messages[..count]})
        )
    };
    let (early, whole) = (document(6), document(messages.len()));
    read(Gemini, [&*whole]).check(&CONVERSATION);
    let reading = read(Gemini, [&*early, &*whole].into_iter().chain(log.lines()));
    reading.check(&CONVERSATION);
    assert_eq!((reading.tokens, reading.title()), ([4000, 1000, 0, 250], Some("Steps")));
}

#[test]
fn context_from_gemini_or_a_hook_is_no_prompt() {
    assert_eq!(
        read_sample(Gemini, "fdc86a79.jsonl").facts.first_prompt.as_deref(),
        Some("hello one")
    );
}

#[test]
fn a_file_is_a_session_from_its_first_prompt() {
    let data = tempfile::tempdir().unwrap();
    write(data.path(), "tmp/repo/.project_root", "/home/dev/repo");
    let log = fs::read_to_string(sample(Gemini, "62a48d47.jsonl")).unwrap();
    let found_with = |count| {
        let start: String = log.split_inclusive('\n').take(count).collect();
        inspect(Gemini, data.path(), &write(data.path(), "tmp/repo/chats/session-1.jsonl", start))
    };
    assert!(found_with(3).is_empty());
    assert_eq!(found_with(4)[0].facts.cwd, Some("/home/dev/repo".into()));
}
