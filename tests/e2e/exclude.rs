//! `exclude`: nothing of an excluded project reaches a backend.

use std::{fs, os::unix::fs::symlink, path::Path};

use confab_testkit::{Backend, Sandbox, claude::Session};
use serde_json::json;

/// Runs a whole session in `cwd`, and returns its lines.
fn run(sandbox: &Sandbox, id: &str, cwd: &Path) -> Vec<String> {
    fs::create_dir_all(cwd).unwrap();
    let session = Session::at(sandbox, id, ".claude", cwd);
    session.hook("session-start");
    let lines = session.write_prompts(2);
    session.hook("stop");
    sandbox.wait_archived(id, 2);
    session.hook("session-end");
    lines
}

/// Asks for everything to be sent, and checks that no request has named `secret`.
#[track_caller]
fn check_unheard_of(sandbox: &Sandbox, backend: &Backend, secret: &str) {
    let open = run(sandbox, "open", &sandbox.home.join("open"));
    sandbox.ctl(&["save", "--all", "--yes"]).ok();
    assert_eq!(backend.lines("open"), open);
    let heard = format!("{:?}", backend.state());
    assert!(!heard.contains(secret), "{heard}");
}

#[test]
fn subfolders_worktrees_and_links_to_the_project_are_all_excluded() {
    let (sandbox, backend) = Sandbox::with_backend();
    let (project, home) = (sandbox.repository("vault"), &sandbox.home);
    sandbox.git(&project, &["worktree", "add", "-q", "../side"]);
    symlink(&project, home.join("link")).unwrap();
    sandbox.ctl(&["exclude", "~/link/"]).ok();
    assert_eq!(sandbox.ctl(&["exclude", "--list"]).ok(), "~/vault\n");
    assert!(!fs::read_to_string(&sandbox.paths.config).unwrap().contains("vault"));

    for (index, cwd) in ["vault", "vault/src/deep", "side/src", "link/src"].iter().enumerate() {
        run(&sandbox, &format!("secret-{index}"), &home.join(cwd));
    }
    sandbox.git(&project, &["worktree", "remove", "--force", "../side"]);
    assert!(sandbox.ctl(&["retro", "secret-2"]).ok().contains("Prompt"));
    backend.wait_lines("neighbour", &run(&sandbox, "neighbour", &home.join("vault-docs")));
    check_unheard_of(&sandbox, &backend, "secret");
}

#[test]
fn a_folder_named_in_one_worktree_is_excluded_in_every_other() {
    let (sandbox, backend) = Sandbox::with_backend();
    let project = sandbox.repository("shop");
    for worktree in ["../one", "../two"] {
        sandbox.git(&project, &["worktree", "add", "-q", worktree]);
    }
    sandbox.write("one/payroll/README", "");
    assert!(sandbox.ctl(&["exclude", "one/payroll"]).ok().contains("still uploads"));
    run(&sandbox, "secret-main", &project.join("payroll"));
    run(&sandbox, "secret-two", &sandbox.home.join("two/payroll/src"));
    check_unheard_of(&sandbox, &backend, "secret");

    sandbox.ctl(&["exclude", "--undo", "two/payroll"]).ok();
    assert_eq!(sandbox.ctl_json(&["exclude"]), json!({ "paths": [] }));
}

#[test]
fn a_session_stops_uploading_when_it_visits_an_excluded_project() {
    let (sandbox, backend) = Sandbox::with_backend();
    let vault = sandbox.repository("vault");
    sandbox.ctl(&["exclude", "vault"]).ok();
    let session = Session::new(&sandbox, "visitor");
    let before = session.write_prompts(2);
    session.hook("stop");
    backend.wait_lines("visitor", &before);

    // No hook fires there, and the visit is neither the first nor the last of what is captured.
    let mut lines = vec![session.prompt_line("Go there"); 30];
    lines[10] = Session::at(&sandbox, "visitor", ".claude", &vault).prompt_line("A secret");
    session.write_lines(&lines);
    session.hook("session-end");
    sandbox.wait_archived("visitor", 32);
    check_unheard_of(&sandbox, &backend, "secret");
    assert_eq!(backend.lines("visitor"), before);
}

#[test]
fn a_long_session_sends_nothing_if_it_visited_an_excluded_project_near_its_end() {
    let (sandbox, backend) = Sandbox::with_backend();
    let vault = sandbox.repository("vault");
    sandbox.ctl(&["exclude", "vault"]).ok();
    sandbox.ctl(&["service", "stop"]).ok();
    // Many turns of capture, so that the uploader is asked long before the visit is read.
    let session = Session::new(&sandbox, "secret");
    let mut lines = vec![session.prompt_line(&"word ".repeat(20_000)); 400];
    lines.push(Session::at(&sandbox, "secret", ".claude", &vault).prompt_line("Go there"));
    session.write_lines(&lines);
    session.hook("session-start");
    sandbox.wait_archived("secret", lines.len());
    assert_eq!(backend.requests_to("/sync/"), 0);
}

#[test]
fn excluding_holds_back_what_was_already_queued() {
    let (sandbox, backend) = Sandbox::with_backend();
    backend.go_down();
    run(&sandbox, "secret", &sandbox.home.join("vault"));
    sandbox.wait_problem("cannot be reached");
    sandbox.ctl(&["exclude", "vault"]).ok();
    backend.come_back();
    check_unheard_of(&sandbox, &backend, "secret");
}

#[test]
fn after_an_undo_what_ran_meanwhile_needs_save() {
    let (sandbox, backend) = Sandbox::with_backend();
    let project = sandbox.repository("it's mine");
    sandbox.ctl(&["exclude", "it's mine"]).ok();
    let lines = run(&sandbox, "meanwhile", &project);
    sandbox.follow(&sandbox.ctl(&["save", "meanwhile"]).failed()).ok();

    backend.wait_lines("later", &run(&sandbox, "later", &project));
    assert_eq!(sandbox.session_status("meanwhile")["upload"], "held");
    sandbox.ctl(&["save", "meanwhile"]).ok();
    assert_eq!(backend.lines("meanwhile"), lines);
}

#[test]
fn a_slip_in_the_path_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("vault/src/file", "");
    sandbox.ctl(&["exclude", "vault"]).ok();
    for (arguments, cause) in [
        (&["exclude", "valut"][..], "does not exist"),
        (&["exclude", "vault/src/file"], "is a file"),
        (&["exclude", "--undo", "vault/src"], "as part of ~/vault"),
        (&["exclude", "--undo", "other"], "is not excluded"),
    ] {
        assert!(sandbox.ctl(arguments).failed().contains(cause), "{arguments:?}");
    }
    sandbox.ctl(&["exclude", "gone", "--yes"]).ok();
    assert_eq!(sandbox.ctl(&["exclude"]).ok(), "~/gone\n~/vault\n");
}

#[test]
fn nothing_uploads_while_the_list_is_unreadable() {
    let (sandbox, backend) = Sandbox::with_backend();
    sandbox.write(".confab/exclusions.json", "{\"paths\": [");
    run(&sandbox, "waiting", &sandbox.home.join("shop"));
    assert!(sandbox.ctl(&["save", "waiting"]).failed().contains("exclusions.json is not valid"));
    assert_eq!(backend.requests_to("/sync/"), 0);
}

#[test]
fn what_ran_in_an_excluded_project_while_the_list_was_unreadable_needs_save() {
    let (sandbox, backend) = Sandbox::with_backend();
    let vault = sandbox.repository("vault");
    sandbox.ctl(&["exclude", "vault"]).ok();
    let list = fs::read(sandbox.paths.exclusions()).unwrap();
    fs::write(sandbox.paths.exclusions(), "{").unwrap();
    let session = Session::at(&sandbox, "meanwhile", ".claude", &vault);
    session.hook("session-start");
    session.write_prompts(2);
    sandbox.wait_archived("meanwhile", 2);
    fs::write(sandbox.paths.exclusions(), list).unwrap();
    sandbox.ctl(&["exclude", "--undo", "vault"]).ok();

    backend.wait_lines("later", &run(&sandbox, "later", &vault));
    assert_eq!(sandbox.session_status("meanwhile")["upload"], "held");
}

#[test]
fn what_went_on_unseen_is_held_before_an_undo_or_a_login_lets_it_go() {
    for is_excluded in [true, false] {
        let (sandbox, backend) = Sandbox::with_backend();
        let project = sandbox.repository("shop");
        let before = run(&sandbox, "unseen", &project);
        backend.wait_lines("unseen", &before);
        sandbox.ctl(if is_excluded { &["exclude", "shop"] } else { &["logout"] }).ok();
        sandbox.ctl(&["service", "stop"]).ok();
        // Older files, which the next start reads first.
        for number in 0..200 {
            Session::new(&sandbox, &format!("older-{number}")).write_prompts(1);
        }
        let session = Session::new(&sandbox, "unseen");
        session.write_prompts(1);
        if is_excluded {
            sandbox.ctl(&["exclude", "--undo", "shop"]).ok();
        } else {
            sandbox.login(&backend);
        }
        session.hook("stop");
        sandbox.wait_archived("unseen", 3);
        assert_eq!(sandbox.session_status("unseen")["upload"], "held");
        assert_eq!(backend.lines("unseen"), before);
    }
}

/// Writes a Cursor transcript, whose path alone says where it ran.
fn cursor_session(sandbox: &Sandbox, id: &str, workspace: &Path) {
    let slug = workspace.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let path = format!(".cursor/projects/{}/agent-transcripts/{id}/{id}.jsonl", &slug[1..]);
    let line =
        json!({ "role": "user", "message": { "content": [{ "type": "text", "text": id }] } });
    sandbox.write(path, format!("{line}\n"));
}

#[test]
fn a_workspace_is_excluded_by_any_of_its_roots() {
    let (sandbox, backend) = Sandbox::with_backend();
    let roots = [sandbox.repository("shop"), sandbox.repository("vault")];
    sandbox.ctl(&["exclude", "vault"]).ok();
    cursor_session(&sandbox, "secret", &roots[0]);
    sandbox.hook(
        "cursor",
        "stop",
        &json!({ "conversation_id": "secret", "workspace_roots": roots }),
    );
    check_unheard_of(&sandbox, &backend, "secret");
}

#[test]
fn history_that_may_be_from_an_excluded_project_uploads_only_by_name() {
    let (sandbox, backend) = Sandbox::with_backend();
    let vault = sandbox.repository("vault");
    sandbox.ctl(&["exclude", "vault"]).ok();
    cursor_session(&sandbox, "secret", &vault.join("deleted"));
    check_unheard_of(&sandbox, &backend, "secret");
    sandbox.ctl(&["save", "secret"]).ok();
    assert_eq!(backend.lines("secret").len(), 1);
}
