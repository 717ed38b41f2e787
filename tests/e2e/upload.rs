//! From the archive to a backend: what goes, what stays, and what it looks like there.

use std::fs;

use confab_testkit::{
    Backend, Fault, Sandbox, claude::Session, samples, token, wait_for, wait_until,
};
use serde_json::json;

#[test]
fn a_turn_reaches_the_backend_titled_redacted_and_with_its_subagent() {
    let (sandbox, backend) = Sandbox::with_backend();
    let repository = sandbox.repository("shop");
    sandbox.git(
        &repository,
        &["remote", "add", "origin", "https://me:hunter2@github.com/acme/shop.git"],
    );
    let session = Session::new(&sandbox, "turn");
    session.hook("session-start");
    let lines = [session.prompt_line("Fix the\ncart\0"), session.tool_result_line(&token())];
    session.write_lines(&lines);
    let subagent = session.reply_line("Looked around.");
    sandbox.write(
        session.path.with_extension("").join("subagents/agent-a1.jsonl"),
        format!("{subagent}\n"),
    );
    session.hook("stop");
    session.hook_with("session-end", json!({ "reason": "other" }));

    let stored = wait_for("the session has ended", || {
        backend.session("turn").filter(|stored| !stored.events.is_empty())
    });
    let redacted = lines.map(|line| line.replace(&token(), "[REDACTED:GITHUB_TOKEN]"));
    assert_eq!(stored.files["turn.jsonl"].lines, redacted);
    assert_eq!(stored.files["agent-a1.jsonl"].lines, [subagent]);
    assert_eq!(stored.metadata["first_user_message"], "Fix the cart");
    assert_eq!(stored.metadata["cwd"], json!(repository));
    assert_eq!(stored.metadata["git_info"]["repo_url"], "https://github.com/acme/shop.git");
    assert_eq!(stored.metadata["git_info"]["branch"], "main");
    assert_eq!(stored.events[0]["payload"], json!({ "reason": "other" }));
    assert!(!format!("{:?}", backend.state()).contains("hunter2"));
    assert_eq!(backend.state().warnings, [""; 0]);

    let log = fs::read_to_string(sandbox.paths.log_file()).unwrap();
    assert!(
        log.contains("started") && !log.contains("cart") && !log.contains(&backend.key()),
        "{log}"
    );
}

#[test]
fn older_history_stays_local_until_it_is_resumed_or_saved() {
    let sandbox = Sandbox::new();
    let [resumed, saved, untouched] =
        ["resumed", "saved", "untouched"].map(|id| Session::new(&sandbox, id));
    let [resumed_lines, saved_lines, _] =
        [&resumed, &saved, &untouched].map(|session| session.write_prompts(2));
    let backend = Backend::start();
    sandbox.login(&backend);
    sandbox.wait_archived("untouched", 2);

    resumed.hook("session-start");
    backend.wait_lines("resumed", &resumed_lines);
    assert!(sandbox.ctl(&["save", "sav"]).ok().contains("2 lines uploaded in 1 chunk"));
    assert_eq!(backend.lines("saved"), saved_lines);
    assert!(backend.session("untouched").is_none());
}

#[test]
fn save_all_uploads_only_after_a_confirmation() {
    let (sandbox, backend) = Sandbox::with_backend();
    sandbox.copy_samples("claude-code/projects", ".claude/projects");
    assert!(sandbox.ctl(&["save", "--all"]).failed().contains("Pass --yes"));
    assert_eq!(backend.requests_to("/sync/"), 0);

    sandbox.ctl(&["save", "--all", "--yes"]).ok();
    let id = "1ed50b0c-d428-43b5-8492-185f27cc8b96";
    let source = samples()
        .join(format!("claude-code/projects/-home-dev-shop--claude-worktrees-side/{id}.jsonl"));
    assert_eq!(backend.lines(id), Vec::from_iter(fs::read_to_string(source).unwrap().lines()));
    let files = backend.session(id).unwrap().files;
    let types: Vec<_> =
        files.iter().map(|(name, file)| format!("{name} {}", file.file_type)).collect();
    assert_eq!(
        types,
        [
            &format!("{id}.jsonl transcript"),
            "agent-a7e6892be9d9577cf.jsonl agent",
            "subagents/workflows/wf_986d21b9-c51/agent-a92976e7482c1796d.jsonl agent",
            "subagents/workflows/wf_986d21b9-c51/journal.jsonl workflow_journal",
        ]
    );
}

#[test]
fn workflow_files_wait_for_a_backend_that_knows_them() {
    let (sandbox, backend) = Sandbox::with_backend();
    backend.state().capabilities = None;
    sandbox.copy_samples("claude-code/projects", ".claude/projects");
    assert!(sandbox.ctl(&["save", "1ed50b0c"]).failed().contains("update the backend"));
    assert_eq!(backend.session("1ed50b0c-d428-43b5-8492-185f27cc8b96").unwrap().files.len(), 2);
}

#[test]
fn save_fails_and_names_an_unknown_id_but_saves_the_others() {
    let (sandbox, backend) = Sandbox::with_backend();
    let lines = Session::new(&sandbox, "known").write_prompts(1);
    assert!(sandbox.ctl(&["save", "nonesuch", "known"]).failed().contains("nonesuch"));
    assert_eq!(backend.lines("known"), lines);
}

#[test]
fn a_title_is_found_anywhere_and_the_users_own_wins() {
    let (sandbox, backend) = Sandbox::with_backend();
    let session = Session::new(&sandbox, "titled");
    session.write_prompts(60);
    let title = format!("Mine {}", "é".repeat(3000));
    session.write_lines(&[json!({ "type": "custom-title", "customTitle": title }).to_string()]);
    session.write_lines(&[json!({ "type": "ai-title", "aiTitle": "Generated" }).to_string()]);
    session.write_prompts(60);
    sandbox.ctl(&["save", "titled"]).ok();
    assert_eq!(backend.session("titled").unwrap().metadata["summary"], title[..2047]);
}

#[test]
fn a_session_that_ends_during_an_outage_is_completed_after_a_crash() {
    let (sandbox, backend) = Sandbox::with_backend();
    let session = Session::new(&sandbox, "outage");
    let mut lines = session.write_prompts(10);
    session.hook("stop");
    backend.wait_lines("outage", &lines);

    backend.go_down();
    lines.extend(session.write_prompts(20));
    session.hook("session-end");
    sandbox.wait_problem("cannot be reached");
    assert_eq!(sandbox.session_status("outage")["upload"], "retrying");
    sandbox.kill_service();
    fs::remove_file(&session.path).unwrap();
    backend.come_back();

    sandbox.ctl(&["service", "start"]).ok();
    wait_until("the end is sent", || backend.session("outage").unwrap().events.len() == 1);
    assert_eq!(backend.lines("outage"), lines);
}

#[test]
fn a_lost_reply_repeats_no_line() {
    let (sandbox, backend) = Sandbox::with_backend();
    let session = Session::new(&sandbox, "lost");
    backend.fail("/chunk", 1, Fault::LoseReply);
    let mut lines = session.write_prompts(3);
    session.hook("stop");
    backend.wait_lines("lost", &lines);
    lines.extend(session.write_prompts(3));
    session.hook("stop");
    backend.wait_lines("lost", &lines);
    assert_eq!(backend.state().warnings, [""; 0]);
}

#[test]
fn a_session_that_went_on_while_logged_out_needs_save() {
    let (sandbox, backend) = Sandbox::with_backend();
    let session = Session::new(&sandbox, "private");
    let before = session.write_prompts(2);
    session.hook("stop");
    backend.wait_lines("private", &before);

    sandbox.ctl(&["logout"]).ok();
    let during = session.write_prompts(2);
    sandbox.wait_archived("private", 4);
    sandbox.login(&backend);
    let after = session.write_prompts(1);
    session.hook("stop");
    sandbox.wait_archived("private", 5);
    assert_eq!(sandbox.session_status("private")["upload"], "held");
    assert_eq!(backend.lines("private"), before);

    sandbox.ctl(&["save", "private"]).ok();
    assert_eq!(backend.lines("private"), [before, during, after].concat());
}

#[test]
fn logging_in_elsewhere_never_redirects_queued_data() {
    let (sandbox, first) = Sandbox::with_backend();
    let session = Session::new(&sandbox, "queued");
    first.go_down();
    let lines = session.write_prompts(2);
    session.hook("stop");
    sandbox.wait_problem("cannot be reached");

    let second = Backend::start();
    sandbox.login(&second);
    assert!(
        sandbox.ctl(&["save", "queued"]).failed().contains(&format!("belongs to {}", first.url()))
    );
    first.come_back();
    sandbox.login(&first);
    first.wait_lines("queued", &lines);
    assert_eq!(second.requests_to("/sync/"), 0);
}

#[test]
fn a_session_deleted_on_the_backend_is_not_sent_again() {
    let (sandbox, backend) = Sandbox::with_backend();
    let session = Session::new(&sandbox, "deleted");
    let lines = session.write_prompts(2);
    session.hook("stop");
    backend.wait_lines("deleted", &lines);

    backend.state().sessions.clear();
    session.write_prompts(1);
    session.hook("stop");
    wait_until("the deletion is noticed", || {
        sandbox.session_status("deleted")["upload"] == "deleted"
    });
    sandbox.ctl(&["service", "restart"]).ok();
    assert!(sandbox.ctl(&["save", "deleted"]).failed().contains("deleted on the backend"));
    assert!(backend.session("deleted").is_none());
}
