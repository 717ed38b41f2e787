//! From an agent's files into the archive, and out again with no backend.

use std::fs;

use confab_testkit::{
    Sandbox,
    claude::{Session, append, joined},
    token, wait_until,
};
use serde_json::json;

const WITH_SUBAGENT: &str = "e872c117-5c98-49a9-afe4-f41154f53301";

#[test]
fn list_waits_for_the_first_import() {
    let sandbox = Sandbox::new();
    for number in 0..200 {
        Session::new(&sandbox, &format!("earlier-{number}")).write_prompts(2);
    }
    assert_eq!(sandbox.ctl_json(&["list"]).as_array().unwrap().len(), 200);
}

#[test]
fn history_is_listed_and_shown_after_its_files_are_deleted_and_the_service_is_killed() {
    let sandbox = Sandbox::new();
    sandbox.copy_samples("claude-code/projects", ".claude/projects");
    sandbox.ctl(&["save", "--all"]).ok();
    fs::remove_dir_all(sandbox.home.join(".claude")).unwrap();
    sandbox.kill_service();

    let listed = sandbox.ctl(&["list"]).ok();
    assert!(listed.contains("e872c117  claude-code  shop"), "{listed}");
    assert!(listed.contains("Add a greeting file and commit it."), "{listed}");
    let shown = sandbox.ctl(&["show", &WITH_SUBAGENT[..4]]).ok();
    assert!(shown.contains("Add a greeting file and commit it."), "{shown}");
    assert!(shown.contains("The subagent is done."), "{shown}");
}

#[test]
fn a_session_is_found_without_any_hook() {
    let sandbox = Sandbox::new();
    sandbox.ctl(&["service", "start"]).ok();
    let session = Session::new(&sandbox, "quiet");
    session.write_prompts(2);
    sandbox.wait_archived("quiet", 2);
    session.write_prompts(1);
    sandbox.wait_archived("quiet", 3);
}

#[test]
fn a_partial_line_waits_for_its_newline() {
    let (sandbox, backend) = Sandbox::with_backend();
    let session = Session::new(&sandbox, "halves");
    let mut lines = session.write_prompts(1);
    let secret = session.prompt_line(&format!("use {}", token()));
    let (first, second) = secret.split_at(secret.find("ghp_").unwrap() + 10);
    session.write_bytes(first);
    session.hook("session-end");
    wait_until("the session has ended", || {
        backend.session("halves").is_some_and(|s| !s.events.is_empty())
    });
    assert_eq!(backend.lines("halves"), lines);

    session.write_bytes(format!("{second}\n"));
    session.hook("stop");
    lines.push(secret.replace(&token(), "[REDACTED:GITHUB_TOKEN]"));
    backend.wait_lines("halves", &lines);
}

#[test]
fn a_complete_last_line_goes_without_its_newline_and_only_once() {
    let (sandbox, backend) = Sandbox::with_backend();
    let session = Session::new(&sandbox, "open");
    let mut lines = vec![session.prompt_line("first")];
    session.write_bytes(&lines[0]);
    session.hook("stop");
    backend.wait_lines("open", &lines);

    session.write_bytes("\n");
    lines.extend(session.write_prompts(1));
    session.hook("stop");
    backend.wait_lines("open", &lines);
}

#[test]
fn a_transcript_that_appears_late_and_moves_into_a_worktree_stays_one_session() {
    let (sandbox, backend) = Sandbox::with_backend();
    let session = Session::new(&sandbox, "mover");
    session.hook("session-start");
    wait_until("the backend knows the session", || backend.session("mover").is_some());
    let mut lines = session.write_prompts(3);
    backend.wait_lines("mover", &lines);

    let moved =
        Session::at(&sandbox, "mover", ".claude", &session.cwd.join(".claude/worktrees/side"));
    fs::create_dir_all(moved.path.parent().unwrap()).unwrap();
    fs::rename(&session.path, &moved.path).unwrap();
    lines.extend(moved.write_prompts(2));
    moved.hook("stop");
    backend.wait_lines("mover", &lines);
    assert_eq!(sandbox.ctl_json(&["list"]).as_array().unwrap().len(), 1);
}

#[test]
fn a_rewritten_transcript_adds_only_the_lines_that_are_new() {
    let (sandbox, backend) = Sandbox::with_backend();
    let session = Session::new(&sandbox, "rewritten");
    let mut all = session.write_prompts(10);
    session.hook("stop");
    backend.wait_lines("rewritten", &all);

    // An edit of the same length and one more line, renamed over the file.
    let mut edited = all.clone();
    edited[4] = edited[4].replace("Prompt", "Edited");
    edited.push(session.prompt_line("eleventh"));
    all.extend([edited[4].clone(), edited[10].clone()]);
    fs::rename(sandbox.write("draft", joined(&edited)), &session.path).unwrap();
    session.hook("stop");
    backend.wait_lines("rewritten", &all);

    // Truncated in place, then filled with more than it held.
    fs::write(&session.path, "").unwrap();
    session.write_lines(&edited[8..]);
    all.extend(session.write_prompts(12));
    session.hook("stop");
    backend.wait_lines("rewritten", &all);
}

#[test]
fn a_folder_named_by_claude_config_dir_is_archived_but_not_sent_to_the_default_backend() {
    let (mut sandbox, backend) = Sandbox::with_backend();
    sandbox
        .variables
        .push(("CLAUDE_CONFIG_DIR".into(), format!("{}/other", sandbox.home.display())));
    let session = Session::at(&sandbox, "elsewhere", "other", &sandbox.home);
    session.write_prompts(2);
    session.hook("stop");
    sandbox.wait_archived("elsewhere", 2);

    assert_eq!(sandbox.session_status("elsewhere")["upload"], "local");
    assert!(
        sandbox
            .ctl(&["save", "elsewhere"])
            .failed()
            .contains("confabctl setup --provider claude-code --config-dir")
    );
    assert_eq!(backend.requests_to("/sync/"), 0);
}

#[test]
fn status_counts_the_lines_that_a_full_disk_holds_back() {
    let sandbox = Sandbox::new();
    let session = Session::new(&sandbox, "full");
    session.write_prompts(2);
    session.hook("stop");
    sandbox.wait_archived("full", 2);

    sandbox.configure(|config| config["min_free_disk_mb"] = json!(u32::MAX));
    session.write_prompts(3);
    sandbox.wait_problem("capture is paused");
    let lines = &sandbox.session_status("full")["lines"];
    assert_eq!((&lines["on_disk"], &lines["archived"]), (&json!(5), &json!(2)));

    sandbox.configure(|config| config["min_free_disk_mb"] = json!(1));
    sandbox.wait_archived("full", 5);
    assert_eq!(sandbox.ctl_json(&["status"])["problems"], json!([]));
}

#[test]
fn an_active_agent_with_no_readable_transcript_is_a_warning() {
    let sandbox = Sandbox::new();
    Session::new(&sandbox, "unseen").hook("stop");
    sandbox.wait_problem("Claude Code is active in session unseen");
}

#[test]
fn output_is_redacted_and_cannot_drive_the_terminal() {
    let sandbox = Sandbox::new();
    let session = Session::new(&sandbox, "noisy");
    append(
        &session.path,
        session.prompt_line(&format!("\x1b]0;title\x07 \u{9b}2J {}", token())) + "\n",
    );
    for arguments in [&["show", "noisy"][..], &["list"], &["status"], &["--json", "show", "noisy"]]
    {
        let mut command = sandbox.program("confabctl");
        let output =
            confab_testkit::Ran::of(command.args(arguments).env("CLICOLOR_FORCE", "1"), b"").ok();
        assert!(output.contains("[REDACTED:GIT"), "{output}");
        assert!(
            !output.contains("ghp_") && !output.contains("\x1b]") && !output.contains('\u{9b}'),
            "{output:?}"
        );
    }
}

#[test]
fn an_ambiguous_prefix_names_its_candidates() {
    let sandbox = Sandbox::new();
    for id in ["ab-1", "ab-2"] {
        Session::new(&sandbox, id).write_prompts(1);
    }
    sandbox.ctl(&["save", "--all"]).ok();
    let error = sandbox.ctl(&["show", "ab"]).failed();
    assert!(
        error.contains("matches 2 sessions") && error.contains("ab-1") && error.contains("ab-2"),
        "{error}"
    );
}
