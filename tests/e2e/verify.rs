//! `verify`: each kind of difference is found, and named for what it is.

use std::fs;

use confab_testkit::{Api, Backend, Sandbox, claude::Session, token};
use serde_json::{Value, json};

/// Checks the exit status, and the kinds of the differences and of the notes.
#[track_caller]
fn check(sandbox: &Sandbox, differences: &[&str], notes: &[&str]) -> String {
    let ran = sandbox.ctl(&["verify", "--json"]);
    let report: Value = ran.stdout.parse().unwrap_or_else(|_| panic!("{ran:#?}"));
    for (list, expected) in [("differences", differences), ("notes", notes)] {
        let kinds = report[list].as_array().unwrap().iter().map(|it| it["kind"].as_str().unwrap());
        assert_eq!(Vec::from_iter(kinds), expected, "{report:#}");
    }
    assert_eq!(ran.code, Some(i32::from(!differences.is_empty())));
    ran.stdout
}

fn uploaded<'a>(sandbox: &'a Sandbox, prompts: &[&str]) -> Session<'a> {
    let session = Session::new(sandbox, "sent");
    session.write_lines(&Vec::from_iter(prompts.iter().map(|text| session.prompt_line(text))));
    sandbox.ctl(&["save", "sent"]).ok();
    session
}

fn edit_lines(backend: &Backend, edit: impl FnOnce(&mut Vec<String>)) {
    edit(&mut backend.state().sessions[0].files.get_mut("sent.jsonl").unwrap().lines);
}

#[test]
fn it_catches_up_first_and_tells_the_backend_nothing_of_local_sessions() {
    let (sandbox, backend) = Sandbox::with_backend();
    uploaded(&sandbox, &["One", &token()]).write_prompts(1);
    Session::new(&sandbox, "local").write_prompts(2);
    let said = sandbox.ctl(&["verify"]).ok();
    assert!(said.starts_with("No differences in 5 lines of 2 sessions: 1 compared with"), "{said}");
    assert_eq!(backend.lines("sent").len(), 3);
    assert!(!format!("{:?}", backend.state().requests).contains("\"local\""));
}

#[test]
fn changed_missing_and_extra_lines_on_the_backend_are_differences() {
    let (sandbox, backend) = Sandbox::with_backend();
    uploaded(&sandbox, &["One", "Two", "Three"]);
    let sent = backend.lines("sent");

    edit_lines(&backend, |lines| lines[1] = lines[1].replace("Two", "Too"));
    assert!(check(&sandbox, &["content_differs"], &[]).contains("line 2"));
    edit_lines(&backend, |lines| *lines = sent[..2].into());
    check(&sandbox, &["backend_lacks_lines"], &[]);
    edit_lines(&backend, |lines| lines.extend([sent[2].clone(), "{}".into()]));
    check(&sandbox, &["backend_has_more_lines"], &[]);
    sandbox.ctl(&["verify", "--local"]).ok();
}

#[test]
fn lines_from_the_go_client_or_from_other_rules_are_named_so() {
    let (sandbox, backend) = Sandbox::with_backend();
    uploaded(&sandbox, &["<b>", "task-add-retry", "Ticket tkt-100"]);
    edit_lines(&backend, |lines| {
        for line in lines.iter_mut().take(2) {
            let mut record: Value = line.parse().unwrap();
            record.sort_all_objects();
            let text = record.to_string().replace('<', r"\u003c");
            *line = text.replace("sk-add-retry", "[REDACTED:API_KEY]");
        }
    });
    check(&sandbox, &[], &["reformatted", "other_rules"]);

    let rule = json!({ "name": "Ticket", "pattern": r"tkt-\d+", "type": "ticket" });
    sandbox
        .configure(|config| config["redaction"] = json!({ "enabled": true, "patterns": [rule] }));
    assert!(!check(&sandbox, &["exposed"], &["reformatted", "other_rules"]).contains("tkt-100"));
}

#[test]
fn halves_that_the_go_client_sent_put_no_later_line_out_of_step() {
    let (sandbox, backend) = Sandbox::with_backend();
    let session = Session::new(&sandbox, "begun");
    let lines = session.write_prompts(4);
    let theirs = [&lines[0][..], &lines[1][..50], &lines[1][50..]].map(String::from);
    Api::of(&backend).upload("claude-code", "begun", &session.file_name(), &theirs);
    sandbox.ctl(&["save", "begun"]).ok();
    check(&sandbox, &[], &["fragments"]);
}

#[test]
fn a_session_deleted_on_the_backend_is_reported_and_not_made_again() {
    let (sandbox, backend) = Sandbox::with_backend();
    let session = uploaded(&sandbox, &["One"]);
    backend.state().sessions.clear();
    check(&sandbox, &["deleted_on_backend"], &[]);
    session.write_prompts(1);
    check(&sandbox, &[], &["deleted_on_backend"]);
    assert!(backend.state().sessions.is_empty());
}

#[test]
fn a_backend_that_is_down_fails_and_lines_that_are_held_do_not() {
    let (sandbox, backend) = Sandbox::with_backend();
    let session = uploaded(&sandbox, &["One"]);
    backend.go_down();
    check(&sandbox, &["not_compared"], &[]);
    backend.come_back();

    sandbox.ctl(&["logout"]).ok();
    session.write_prompts(1);
    check(&sandbox, &[], &["not_compared"]);
    sandbox.login(&backend);
    check(&sandbox, &[], &["held"]);
    assert_eq!(backend.lines("sent").len(), 1);
}

#[test]
fn a_damaged_block_is_found_and_never_restored() {
    let sandbox = Sandbox::new();
    let session = uploaded(&sandbox, &["One"]);
    sandbox.kill_service();
    let archive = rusqlite::Connection::open(sandbox.paths.archive()).unwrap();
    archive.execute("UPDATE blocks SET data = zeroblob(length(data))", []).unwrap();
    drop(archive);
    check(&sandbox, &["archive_damaged"], &[]);

    fs::remove_file(&session.path).unwrap();
    assert!(sandbox.ctl(&["restore", "sent"]).failed().contains("damaged"));
    assert!(crate::restore::files_under(&sandbox.home.join(".claude")).is_empty());
}

#[test]
fn what_capture_cannot_take_is_a_difference() {
    let sandbox = Sandbox::new();
    let session = uploaded(&sandbox, &["One"]);
    sandbox.configure(|config| config["min_free_disk_mb"] = json!(u32::MAX));
    session.write_prompts(1);
    check(&sandbox, &["archive_lacks_lines", "not_captured"], &[]);
    fs::write(&session.path, "{}\n").unwrap();
    check(&sandbox, &["source_differs", "not_captured"], &[]);
}
