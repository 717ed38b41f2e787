//! Going on with a session that the Go client began to upload.

use std::fs;

use confab_testkit::{Api, Fault, Sandbox, claude::Session, samples, token};
use serde_json::{Value, json};

/// The line as the Go client sends it: with sorted keys, rounded numbers and its own redaction.
fn as_go_sends(line: &str) -> String {
    let line = line.replace(&token(), "[REDACTED:API_KEY]").replace("740993", "740992");
    let mut record: Value = serde_json::from_str(&line).unwrap();
    record.sort_all_objects();
    record.to_string()
}

/// `theirs` lists what the Go client sent of four lines: `2` is the third line, and `2a` and `2b`
/// are its halves. We must go on with line `next`.
#[track_caller]
fn check(theirs: &str, next: usize) {
    let (sandbox, backend) = Sandbox::with_backend();
    let session = Session::new(&sandbox, "begun");
    let mut lines = vec![
        session.prompt_line("One"),
        session.line("user", json!({ "content": token(), "id": 9_007_199_254_740_993_u64 })),
        session.prompt_line("Three"),
        session.prompt_line("Four"),
    ];
    let sent = |word: &str| {
        let line = &lines[word[..1].parse::<usize>().unwrap()];
        match &word[1..] {
            "a" => line[..50].into(),
            "b" => line[50..].into(),
            _ => as_go_sends(line),
        }
    };
    let lost_a_line = (0..next).any(|line| !theirs.split(' ').any(|word| word == line.to_string()));
    let theirs: Vec<String> = theirs.split(' ').map(sent).collect();
    Api::of(&backend).upload("claude-code", "begun", &session.file_name(), &theirs);
    session.write_lines(&lines);
    session.hook("stop");
    backend.wait_lines("begun", &[&theirs, &lines[next..]].concat());
    sandbox.ctl(&["save", "begun"]).ok();

    // The offset outlives the service, and a later look at the backend's count.
    sandbox.ctl(&["service", "restart"]).ok();
    backend.fail("/chunk", 1, Fault::LoseReply);
    for _ in 0..2 {
        lines.extend(session.write_prompts(1));
        session.hook("stop");
        backend.wait_lines("begun", &[&theirs, &lines[next..]].concat());
    }
    assert_eq!(backend.requests_to("/download"), 1);

    let differences = || {
        let report: Value = sandbox.ctl(&["--json", "verify"]).stdout.parse().unwrap();
        Vec::from_iter(
            report["differences"].as_array().unwrap().iter().map(|it| it["kind"].clone()),
        )
    };
    assert_eq!(differences(), Vec::from_iter(lost_a_line.then_some("backend_lacks_lines")));
    backend.state().sessions[0].files.get_mut("begun.jsonl").unwrap().lines[theirs.len()] =
        "{}".into();
    assert!(differences().contains(&json!("content_differs")));
}

#[test]
fn a_line_that_was_written_and_redacted_differently_is_not_repeated() {
    check("0 1", 2);
}

#[test]
fn halves_that_put_the_count_ahead_make_us_skip_no_line() {
    check("0a 0b 1 2", 3);
    check("0a 0b 1 2 3", 4);
}

#[test]
fn a_last_line_that_went_in_pieces_is_sent_whole() {
    check("0 1 2a", 2);
    check("0 1 2a 2b", 2);
}

#[test]
fn a_count_that_is_behind_makes_us_repeat_no_line() {
    check("0 2", 3);
}

#[test]
fn a_copy_that_cannot_be_read_for_a_moment_is_waited_for() {
    let (sandbox, backend) = Sandbox::with_backend();
    let session = Session::new(&sandbox, "begun");
    let lines = session.write_prompts(2);
    let theirs = [lines[0][..9].to_owned()];
    Api::of(&backend).upload("claude-code", "begun", &session.file_name(), &theirs);
    backend.fail("/download", 2, Fault::Refuse(500, "Failed to download file"));
    session.hook("stop");
    backend.wait_lines("begun", &[&theirs[..], &lines].concat());
}

#[test]
fn a_copy_that_can_never_be_read_is_taken_at_its_count() {
    let (sandbox, backend) = Sandbox::with_backend();
    let session = Session::new(&sandbox, "begun");
    let lines = session.write_prompts(3);
    Api::of(&backend).upload("claude-code", "begun", &session.file_name(), &lines[..2]);
    backend.fail("/download", 100, Fault::Refuse(500, "Failed to download file"));
    session.hook("stop");
    backend.wait_lines("begun", &lines);
}

#[test]
fn opencode_messages_are_matched_by_their_ids() {
    let (sandbox, backend) = Sandbox::with_backend();
    crate::contract::add_opencode_samples(&sandbox);
    let ours = fs::read_to_string(samples().join("opencode/v1/upload/messages.jsonl")).unwrap();
    let ours: Vec<Value> = ours.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let id = ours[0]["info"]["sessionID"].as_str().unwrap();
    let undone = json!({ "info": { "id": "msg_undone" }, "parts": [] });
    let early = json!({ "info": ours[1]["info"], "parts": [] });
    let theirs = [&ours[0], &undone, &early].map(Value::to_string);
    Api::of(&backend).upload("opencode", id, "messages.jsonl", &theirs);

    sandbox.ctl(&["save", id]).ok();
    let id_of = |line: &String| serde_json::from_str::<Value>(line).unwrap()["info"]["id"].clone();
    let added: Vec<_> = backend.lines(id)[3..].iter().map(id_of).collect();
    assert_eq!(added, Vec::from_iter(ours[2..].iter().map(|line| line["info"]["id"].clone())));
}
