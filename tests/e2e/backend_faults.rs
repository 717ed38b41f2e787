//! What the uploader does with each thing that a backend can answer.

use confab_testkit::{Backend, Fault, Sandbox, claude::Session, wait_for, wait_until};
use serde_json::json;

/// A session whose first lines are on the backend.
fn synced<'a>(sandbox: &'a Sandbox, backend: &Backend) -> (Session<'a>, Vec<String>) {
    let session = Session::new(sandbox, "faulty");
    let lines = session.write_prompts(2);
    session.hook("stop");
    backend.wait_lines("faulty", &lines);
    wait_until("the count is stored", || sandbox.session_status("faulty")["upload"] == "synced");
    (session, lines)
}

#[test]
fn a_passing_failure_costs_no_line_and_needs_nothing_from_the_user() {
    let (sandbox, backend) = Sandbox::with_backend();
    let (session, mut lines) = synced(&sandbox, &backend);
    for (count, status, message) in [
        (1, 400, "first_line must be 1 (got 3)"),
        (1, 400, "summary is invalid"),
        (1, 413, "Request Entity Too Large"),
        (1, 403, "Access denied"),
        (1, 403, "Storage access denied"),
        (3, 404, "File not found in storage"),
        (2, 429, "Rate limit exceeded"),
        (1, 500, "Internal error"),
        (2, 503, "Service unavailable"),
    ] {
        backend.fail("/chunk", count, Fault::Refuse(status, message));
        lines.extend(session.write_prompts(2));
        session.hook("stop");
        backend.wait_lines("faulty", &lines);
    }
    wait_until("status is clean", || sandbox.ctl_json(&["status"])["problems"] == json!([]));
    assert_eq!(backend.state().warnings, [""; 0]);
}

#[test]
fn a_refusal_that_needs_a_person_pauses_keeps_the_data_and_says_why() {
    for (status, message, shown) in [
        (401, "Invalid API key", "rejected the API key"),
        (403, "Account deactivated", "Account deactivated"),
        (404, "404 page not found", "the URL may be wrong"),
        (405, "Method not allowed", "the URL may be wrong"),
        (415, "Unsupported", "the URL may be wrong"),
    ] {
        let (sandbox, backend) = Sandbox::with_backend();
        let (session, mut lines) = synced(&sandbox, &backend);
        backend.fail("/chunk", 1, Fault::Refuse(status, message));
        lines.extend(session.write_prompts(2));
        session.hook("stop");
        sandbox.wait_problem(shown);
        session.hook("stop");
        assert_eq!(sandbox.session_status("faulty")["upload"], "retrying");
        assert_eq!(backend.requests_to("/chunk"), 2);

        sandbox.ctl(&["save", "faulty"]).ok();
        assert_eq!(backend.lines("faulty"), lines);
    }
}

#[test]
fn save_fails_on_a_rejected_key_even_with_nothing_to_send() {
    let (sandbox, backend) = Sandbox::with_backend();
    synced(&sandbox, &backend);
    backend.state().key.push('2');
    assert!(sandbox.ctl(&["save", "faulty"]).failed().contains("confabctl login"));
}

#[test]
fn save_fails_in_an_outage_and_the_queue_finishes_the_job() {
    let (sandbox, backend) = Sandbox::with_backend();
    let session = Session::new(&sandbox, "later");
    let lines = session.write_prompts(10);
    backend.go_down();
    assert!(sandbox.ctl(&["save", "later"]).failed().contains("cannot be reached"));
    backend.come_back();
    backend.wait_lines("later", &lines);
}

#[test]
fn a_session_that_starts_in_an_outage_and_ends_after_it_is_whole() {
    let (sandbox, backend) = Sandbox::with_backend();
    backend.go_down();
    let session = Session::new(&sandbox, "early");
    session.hook("session-start");
    let lines = session.write_prompts(10);
    sandbox.wait_problem("cannot be reached");
    backend.come_back();
    session.hook("session-end");
    backend.wait_lines("early", &lines);
}

#[test]
fn a_hanging_backend_holds_up_neither_hooks_nor_capture_nor_other_sessions() {
    let (sandbox, backend) = Sandbox::with_backend();
    let (session, mut lines) = synced(&sandbox, &backend);
    backend.fail("/chunk", 1, Fault::Hang);
    lines.extend(session.write_prompts(1));
    session.hook("stop");
    wait_until("the request hangs", || backend.requests_to("/chunk") == 2);

    let other = Session::new(&sandbox, "other");
    let other_lines = other.write_prompts(2);
    other.hook("stop");
    lines.extend(session.write_prompts(1));
    session.hook("stop");
    backend.wait_lines("other", &other_lines);
    sandbox.wait_archived("faulty", 4);
    backend.wait_lines("faulty", &lines);
}

#[test]
fn a_chunk_that_keeps_failing_goes_without_its_metadata() {
    let (sandbox, backend) = Sandbox::with_backend();
    let (session, mut lines) = synced(&sandbox, &backend);
    backend.fail("/chunk", 3, Fault::Refuse(500, "Failed to update"));
    lines.extend(session.write_prompts(1));
    session.hook("stop");
    backend.wait_lines("faulty", &lines);
    assert_eq!(backend.session("faulty").unwrap().files["faulty.jsonl"].metadata, json!(null));
}

#[test]
fn a_file_that_the_backend_will_not_take_stops_alone_and_is_not_retried() {
    for (count, message) in [(1, "File has too many chunks"), (2, "file_name is invalid")] {
        let (sandbox, backend) = Sandbox::with_backend();
        let (session, lines) = synced(&sandbox, &backend);
        backend.fail("/chunk", count, Fault::Refuse(400, message));
        session.write_prompts(1);
        session.hook("stop");
        sandbox.wait_problem("lacks faulty.jsonl");

        session.write_prompts(1);
        sandbox.write(session.path.with_extension("").join("subagents/agent-a.jsonl"), "{}\n");
        session.hook("session-end");
        let stored = wait_for("it has ended", || {
            backend.session("faulty").filter(|stored| !stored.events.is_empty())
        });
        assert_eq!(stored.files["faulty.jsonl"].lines, lines);
        assert_eq!(stored.files["agent-a.jsonl"].lines, ["{}"]);
        assert_eq!(backend.requests_to("/chunk"), count + 2);
    }
}

#[test]
fn a_backend_that_does_not_know_the_agent_is_asked_once() {
    let (sandbox, backend) = Sandbox::with_backend();
    // A change of settings, such as the login, is a reason to ask again.
    sandbox.ctl(&["service", "restart"]).ok();
    backend.fail("/init", 100, Fault::Refuse(400, "unknown provider \"claude-code\""));
    let session = Session::new(&sandbox, "foreign");
    session.write_prompts(1);
    session.hook("stop");
    sandbox.wait_problem("does not know this agent");
    for lines in 2..8 {
        session.write_prompts(1);
        session.hook("stop");
        sandbox.wait_archived("foreign", lines);
    }
    assert_eq!(backend.requests_to("/init"), 1);
}

#[test]
fn a_proxy_with_a_small_body_limit_gets_smaller_chunks_and_shorter_lines() {
    let (sandbox, backend) = Sandbox::with_backend();
    backend.state().max_body_bytes = 100_000;
    let session = Session::new(&sandbox, "narrow");
    let mut lines = session.write_prompts(500);
    session.write_lines(&[session.tool_result_line(&"long ".repeat(60_000))]);
    lines.extend(session.write_prompts(1));
    sandbox.ctl(&["save", "narrow"]).ok();
    let mut stored = backend.lines("narrow");
    assert!(stored.remove(500).contains("shortened by Confab"));
    assert_eq!(stored, lines);
}

#[test]
fn a_backend_that_lost_lines_gets_them_again() {
    let (sandbox, backend) = Sandbox::with_backend();
    let (session, mut lines) = synced(&sandbox, &backend);
    backend.state().sessions[0].files.get_mut("faulty.jsonl").unwrap().lines.pop();
    lines.extend(session.write_prompts(1));
    session.hook("stop");
    backend.wait_lines("faulty", &lines);
}

#[test]
fn a_deletion_that_init_reveals_is_final() {
    let (sandbox, backend) = Sandbox::with_backend();
    let (session, _) = synced(&sandbox, &backend);
    backend.state().sessions.clear();
    assert!(sandbox.ctl(&["save", "faulty"]).failed().contains("deleted on the backend"));
    session.write_prompts(1);
    session.hook("session-end");
    sandbox.wait_archived("faulty", 3);
    assert_eq!(backend.lines("faulty"), [""; 0]);
}

#[test]
fn a_reply_that_echoes_the_key_reaches_neither_the_log_nor_the_terminal() {
    let (sandbox, backend) = Sandbox::with_backend();
    let echo = format!("bad \x1b[2J{} {}", backend.key(), "x".repeat(100_000));
    backend.fail("/init", 1, Fault::Refuse(403, echo.leak()));
    let session = Session::new(&sandbox, "echo");
    session.write_prompts(1);
    session.hook("stop");
    sandbox.wait_problem("refused this account");
    for output in [sandbox.ctl(&["status"]).ok(), sandbox.ctl(&["service", "logs"]).ok()] {
        assert!(
            output.contains("<key>") && !output.contains(&backend.key()) && output.len() < 5000,
            "{output}"
        );
    }
}

#[test]
fn a_proxys_retry_after_is_waited_out_whatever_hooks_fire() {
    let (sandbox, backend) = Sandbox::with_backend();
    let (session, mut lines) = synced(&sandbox, &backend);
    backend.fail("/chunk", 1, Fault::RetryAfter(3));
    let began = std::time::Instant::now();
    lines.extend(session.write_prompts(1));
    session.hook("stop");
    sandbox.wait_problem("limiting our requests");
    session.hook("stop");
    backend.wait_lines("faulty", &lines);
    assert!(began.elapsed().as_secs() >= 3);
}

#[test]
fn an_end_that_the_backend_cannot_read_is_not_repeated() {
    let (sandbox, backend) = Sandbox::with_backend();
    let (session, _) = synced(&sandbox, &backend);
    backend.fail("/event", 100, Fault::Refuse(400, "Invalid JSON body"));
    session.hook("session-end");
    wait_until("the end is tried", || backend.requests_to("/event") == 1);
    sandbox.ctl(&["save", "faulty"]).ok();
    assert_eq!(backend.requests_to("/event"), 1);
}
