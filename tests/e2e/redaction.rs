//! `redaction-test`, and what the user's own rules do to uploads.

use confab_testkit::{Sandbox, claude::Session, token};
use serde_json::json;

#[test]
fn redaction_test_needs_no_config_or_service_and_changes_only_secrets() {
    let sandbox = Sandbox::new();
    let input = format!(
        "{{\"z\":1.0, \"a\":\"{0}\"}}\r\n\n\u{1b}[1mDB_PASSWORD=hunter2\n{{\"cut\":\"{0}",
        token()
    );
    let file = sandbox.write("my file.jsonl", &input);

    let ran = sandbox.ctl(&["redaction-test", file.to_str().unwrap()]);
    assert_eq!(ran.stderr, "3 secrets redacted\n      2  GITHUB_TOKEN\n      1  PASSWORD\n");
    let expected = input.replace(&token(), "[REDACTED:GITHUB_TOKEN]");
    assert_eq!(ran.ok(), expected.replace("hunter2", "[REDACTED:PASSWORD]"));
    assert_eq!(sandbox.service_pid(), None);
}

#[test]
fn redaction_test_reads_lines_of_any_length() {
    let sandbox = Sandbox::new();
    let input = format!("{{\"text\":\"{} {}\"}}\nlast\n", "a".repeat(11 << 20), token());
    let file = sandbox.write("long.jsonl", &input);
    let output = sandbox.ctl(&["redaction-test", file.to_str().unwrap()]).ok();
    assert!(output == input.replace(&token(), "[REDACTED:GITHUB_TOKEN]"));
}

#[test]
fn redaction_test_takes_a_key_file_as_one_secret() {
    let sandbox = Sandbox::new();
    let (armour, body) = ("PRIVATE KEY-----", "FakeKEY0".repeat(8));
    let key = format!("-----BEGIN {armour}\n{body}\n{body}\n-----END {armour}");
    let file = sandbox.write("key.pem", format!("before\n{key}\nafter\n"));
    let output = sandbox.ctl(&["redaction-test", file.to_str().unwrap()]).ok();
    assert_eq!(output, "before\n[REDACTED:PRIVATE_KEY]\nafter\n");
}

#[test]
fn redaction_test_applies_the_users_rules_even_when_redaction_is_off() {
    let sandbox = Sandbox::new();
    let file = sandbox.write("a.jsonl", "{\"pin\":\"1234\"}\n");
    let file = file.to_str().unwrap();
    sandbox.configure(|config| {
        let pin = json!({ "field_pattern": "^pin$", "type": "pin" });
        config["redaction"] = json!({ "enabled": false, "patterns": [pin] });
    });

    let ran = sandbox.ctl(&["redaction-test", file]);
    assert!(ran.stderr.contains("Uploads are NOT redacted"), "{ran:?}");
    assert_eq!(ran.ok(), "{\"pin\":\"[REDACTED:PIN]\"}\n");
    let summary = sandbox.ctl(&["redaction-test", "--json", file]).stderr;
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&summary).unwrap(),
        json!({ "total": 1, "types": { "PIN": 1 }, "enabled": false })
    );
}

#[test]
fn redaction_test_names_a_missing_file_and_a_bad_pattern() {
    let sandbox = Sandbox::new();
    let test = || sandbox.ctl(&["redaction-test", "missing.jsonl"]).failed();
    assert!(test().contains("cannot read missing.jsonl"));
    sandbox.configure(|config| {
        config["redaction"] = json!({ "patterns": [{ "name": "Ticket key", "pattern": "(" }] });
    });
    assert!(test().contains("\"Ticket key\" is not valid: unclosed group"));
}

fn set_ticket_pattern(sandbox: &Sandbox, pattern: &str) {
    sandbox.configure(|config| {
        let rule = json!({ "name": "Ticket key", "pattern": pattern, "type": "ticket" });
        config["redaction"] = json!({ "enabled": true, "patterns": [rule] });
    });
}

#[test]
fn a_bad_pattern_is_named_and_holds_uploads_back_until_it_is_fixed() {
    let (sandbox, backend) = Sandbox::with_backend();
    set_ticket_pattern(&sandbox, r"tkt-(\d+");
    let session = Session::new(&sandbox, "held");
    let line = session.prompt_line("Use tkt-4711");
    session.write_lines(std::slice::from_ref(&line));
    session.hook("session-start");
    session.hook("stop");

    sandbox.wait_archived("held", 1);
    sandbox.wait_problem("Ticket key");
    assert!(sandbox.ctl(&["save", "held"]).failed().contains("Ticket key"));
    assert!(backend.session("held").is_none());

    set_ticket_pattern(&sandbox, r"tkt-(\d+)");
    backend.wait_lines("held", &[line.replace("tkt-4711", "[REDACTED:TICKET]")]);
    assert!(!format!("{:?}", backend.state()).contains("tkt-4711"));
}

#[test]
fn changed_rules_apply_without_a_restart() {
    let (sandbox, backend) = Sandbox::with_backend();
    let session = Session::new(&sandbox, "changed");
    let [first, second] = ["tkt-1001", "tkt-1002"].map(|text| session.prompt_line(text));
    session.write_lines(std::slice::from_ref(&first));
    session.hook("session-start");
    backend.wait_lines("changed", std::slice::from_ref(&first));
    let service = sandbox.service_pid().unwrap();

    set_ticket_pattern(&sandbox, r"tkt-\d+");
    session.write_lines(std::slice::from_ref(&second));
    session.hook("stop");
    backend.wait_lines("changed", &[first, second.replace("tkt-1002", "[REDACTED:TICKET]")]);
    assert!(!sandbox.ctl(&["show", "changed"]).ok().contains("tkt-100"));
    assert_eq!(sandbox.service_pid(), Some(service));
}
