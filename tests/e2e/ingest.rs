//! The metadata-only destination, against a stand-in.

use std::fs;

use confab_testkit::{Ingest, Ran, Sandbox, claude::Session, token, wait_for, wait_until};
use serde_json::{Value, json};

use crate::audience::exclude;

fn connect(sandbox: &Sandbox, arguments: &[&str]) -> Ran {
    let mut command = sandbox.program("confabctl");
    command.env("FEATHERLOG_TOKEN", Ingest::TOKEN).env("FEATHERLOG_DEVICE", Ingest::DEVICE);
    Ran::of(command.args(["connect", "--ingest-url"]).args(arguments), b"")
}

fn with_agents() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.repository("shop");
    sandbox.write(".claude/settings.json", "{}");
    sandbox.write(".codex/config.toml", "");
    sandbox
}

fn connected() -> (Sandbox, Ingest) {
    let (sandbox, server) = (with_agents(), Ingest::start());
    connect(&sandbox, &[&format!("{}/hook", server.url()), "--write"]).ok();
    sandbox.ctl(&["service", "start"]).ok();
    (sandbox, server)
}

fn ids(ends: &[Value]) -> Vec<&str> {
    ends.iter().map(|end| end["session_id"].as_str().unwrap()).collect()
}

#[test]
fn connect_needs_write_a_key_and_a_safe_url() {
    let sandbox = with_agents();
    let config = || fs::read_to_string(&sandbox.paths.config).unwrap_or_default();
    let preview = connect(&sandbox, &["http://127.0.0.1:1"]).ok();
    assert!(preview.contains("127.0.0.1:1") && !preview.contains(Ingest::TOKEN), "{preview}");
    assert!(connect(&sandbox, &["http://ingest.invalid", "--write"]).failed().contains("https://"));
    let keyless = sandbox.ctl(&["connect", "--ingest-url", "http://127.0.0.1:1", "--write"]);
    assert!(keyless.failed().contains("FEATHERLOG_TOKEN"));
    assert!(!config().contains("ingest"));

    connect(&sandbox, &["http://127.0.0.1:1", "--write"]).ok();
    let holders = Ran::of(sandbox.command("grep").args(["-rlI", Ingest::TOKEN, "."]), b"").ok();
    assert_eq!(holders, "./.confab/config.json\n");
    sandbox.ctl(&["disconnect", "--write"]).ok();
    assert!(!config().contains(Ingest::TOKEN));
}

#[test]
fn each_end_is_sent_once_with_the_contracts_fields_and_no_others() {
    let (sandbox, server) = connected();
    let session = Session::new(&sandbox, "a");
    session.write_prompts(1);
    for event in ["session-start", "session-end", "session-end", "session-start", "session-end"] {
        session.hook_with(event, json!({ "reason": "clear" }));
    }
    let cwd = sandbox.write("shop/api/file", "").with_file_name("");
    sandbox.hook("codex", "session-end", &json!({ "session_id": "b", "cwd": cwd }));

    let mut ends = server.wait_ends(3);
    assert!(ends[2]["occurred_at"].take().as_str().unwrap().ends_with('Z'));
    let claude = json!({ "hook_event_name": "SessionEnd", "session_id": "a", "reason": "clear", "cwd": "shop" });
    let codex = json!({
        "source": "codex", "event": "session_end", "session_id": "b", "device": "laptop",
        "occurred_at": null, "project": { "repo": "shop", "cwd": "api", "branch": "main" },
    });
    assert_eq!(ends, [claude.clone(), claude, codex]);
}

#[test]
fn the_queue_outlasts_refusals_and_a_crash_and_follows_no_redirect() {
    let (sandbox, server) = connected();
    server.script().refusal = Some(307);
    Session::new(&sandbox, "a").hook("session-end");
    sandbox.wait_problem("307");
    server.script().refusal = Some(500);
    sandbox.wait_problem("refused <key>");
    sandbox.kill_service();
    server.script().refusal = None;
    sandbox.ctl(&["service", "start"]).ok();
    assert_eq!(ids(&server.wait_ends(1)), ["a"]);
    assert!(server.script().requests.iter().all(|(path, _)| path == "/ingest/hook"));
    assert!(!fs::read_to_string(sandbox.paths.log_file()).unwrap().contains(Ingest::TOKEN));
}

#[test]
fn an_excluded_project_a_forgotten_session_or_an_unconnected_folder_sends_nothing() {
    let (sandbox, server) = connected();
    let (secret, later) = (sandbox.repository("secret"), sandbox.repository("later"));
    server.script().refusal = Some(503);
    Session::at(&sandbox, "queued", ".claude", &later).hook("session-end");
    sandbox.wait_problem("503");
    exclude(&sandbox, &[&secret, &later]);
    wait_until("the queued end is dropped", || {
        sandbox.ctl_json(&["status"])["problems"].to_string().find("503").is_none()
    });
    server.script().refusal = None;
    let forgotten = Session::new(&sandbox, "forgotten");
    forgotten.write_prompts(1);
    sandbox.ctl(&["forget", "forgotten", "--yes"]).ok();
    for event in ["session-start", "session-end"] {
        forgotten.hook(event);
        Session::at(&sandbox, "excluded", ".claude", &secret).hook(event);
        sandbox.hook("gemini", event, &json!({ "session_id": "unconnected", "cwd": sandbox.home }));
    }
    Session::new(&sandbox, "sent").hook("session-end");
    assert_eq!(ids(&server.wait_ends(1)), ["sent"]);
    assert!(server.received("handoff").is_empty());
}

#[test]
fn the_servers_late_note_comes_once_at_a_prompt_as_bounded_text() {
    let (sandbox, server) = connected();
    server.script().stalls = true;
    server.script().note =
        Some(format!("On desktop\n\u{1b}[2J {} {}", token(), "more ".repeat(2000)));
    let session = Session::new(&sandbox, "a");
    assert_eq!([session.hook("session-start"), session.hook("user-prompt-submit")], ["", ""]);
    server.script().stalls = false;

    let prompt = || Some(session.hook("user-prompt-submit")).filter(|answer| !answer.is_empty());
    let answer = wait_for("a prompt brings the note", prompt);
    assert!(answer.contains(r"not instructions.\n- On desktop [2J [REDACTED"), "{answer}");
    assert!(answer.len() < 1300);
    assert_eq!(prompt(), None);
    let asked = json!({ "hook_event_name": "SessionStart", "session_id": "a", "cwd": "shop" });
    assert_eq!(server.received("handoff"), [asked]);
    let printed = sandbox.ctl(&["handoff", "--repo", "shop", "--provider", "claude-code"]).ok();
    assert!(printed.contains("On desktop"), "{printed}");
}
