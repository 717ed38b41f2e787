//! What an agent may be told, since it ends up in a transcript that may be uploaded.

use std::{fs, path::Path};

use confab_testkit::{Backend, Mcp, Sandbox, claude::Session, wait_until};
use serde_json::json;

use crate::handoff::note;

/// Archives a session whose every word is about `topic-<id>`, without binding it by a hook.
fn archived<'a>(sandbox: &'a Sandbox, id: &str, folder: &str, cwd: &Path) -> Session<'a> {
    let session = Session::at(sandbox, id, folder, cwd);
    session.write_lines(&[session.prompt_line(&format!("About topic-{id}"))]);
    wait_until("it is archived", || sandbox.ctl(&["show", id]).code == Some(0));
    session
}

fn uploaded<'a>(sandbox: &'a Sandbox, id: &str, folder: &str, cwd: &Path) -> Session<'a> {
    let session = archived(sandbox, id, folder, cwd);
    sandbox.ctl(&["save", id]).ok();
    session
}

/// Whether the session is quoted. All the tools that can quote one must agree.
#[track_caller]
fn quotes(mcp: &mut Mcp, id: &str) -> bool {
    let calls = [
        ("read_session", json!({ "id": id })),
        ("search_sessions", json!({ "query": "about topic" })),
        ("get_my_work", json!({ "since": "2 days ago" })),
    ];
    let topic = format!("topic-{id}");
    let quoted = calls.map(|(tool, arguments)| {
        mcp.try_call(tool, arguments).unwrap_or_else(|failure| failure).contains(&topic)
    });
    assert!(quoted.iter().all(|each| *each == quoted[0]), "{id}: {quoted:?}");
    quoted[0]
}

fn bind(sandbox: &Sandbox, agent: &str, folder: &str, backend: &Backend) {
    let dir = sandbox.home.join(folder);
    fs::create_dir_all(dir.join("projects")).unwrap();
    let account = json!({ "backend_url": backend.url(), "api_key": backend.key() });
    sandbox.configure(|config| config["bindings"][agent][dir.to_str().unwrap()] = account);
}

fn claude_in(sandbox: &Sandbox, folder: &str, dir: &Path) -> Mcp {
    let mut server = sandbox.program("confabctl");
    server.arg("mcp").current_dir(dir).env("CLAUDE_CONFIG_DIR", sandbox.home.join(folder));
    Mcp::spawn(&mut server).greet("claude-code")
}

pub fn exclude(sandbox: &Sandbox, dirs: &[&Path]) {
    sandbox.write(".confab/exclusions.json", json!({ "paths": dirs }).to_string());
}

#[test]
fn with_no_backend_every_session_of_the_repository_is_quoted_and_no_other() {
    let sandbox = Sandbox::new();
    let (shop, other) = (sandbox.repository("shop"), sandbox.repository("shop/vendor"));
    archived(&sandbox, "here", ".claude", &shop);
    archived(&sandbox, "nested", ".claude", &other);
    let mut mcp = Mcp::start(&sandbox, "claude-code", &shop);
    assert_eq!(["here", "nested"].map(|id| quotes(&mut mcp, id)), [true, false]);
}

#[test]
fn a_session_that_uploads_is_told_only_of_sessions_on_its_backend_unless_the_user_opts_in() {
    let (sandbox, backend) = Sandbox::with_backend();
    let shop = sandbox.repository("shop");
    note(&sandbox, &shop, &["add", "next", "Ship"]);
    uploaded(&sandbox, "sent", ".claude", &shop);
    let held = uploaded(&sandbox, "held", ".claude", &shop);
    sandbox.ctl(&["logout"]).ok();
    held.write_prompts(1);
    held.hook("stop");
    sandbox.wait_archived("held", 2);
    sandbox.login(&backend);
    archived(&sandbox, "local", ".claude", &shop);

    let seen_by = |client| {
        let mut mcp = Mcp::start(&sandbox, client, &shop);
        ["sent", "held", "local"].map(|id| quotes(&mut mcp, id))
    };
    assert_eq!(seen_by("claude-code"), [true, false, false]);
    assert_eq!(seen_by("an unknown client"), [true, false, false]);
    assert_eq!(seen_by("gemini-cli-mcp-client"), [true, true, true]);
    assert!(Session::new(&sandbox, "new").hook("session-start").contains("topic-sent"));

    sandbox.configure(|config| config["handoff"] = json!({ "quote_local_sessions": true }));
    assert_eq!(seen_by("claude-code"), [true, true, true]);
    assert!(Session::new(&sandbox, "newer").hook("session-start").contains("topic-local"));
}

#[test]
fn nothing_crosses_between_bindings_even_when_the_user_opts_in() {
    let ((sandbox, _backend), client) = (Sandbox::with_backend(), Backend::start());
    let shop = sandbox.repository("shop");
    bind(&sandbox, "claude-code", "client", &client);
    sandbox.configure(|config| config["handoff"] = json!({ "quote_local_sessions": true }));
    uploaded(&sandbox, "ours", ".claude", &shop);
    uploaded(&sandbox, "theirs", "client", &shop);
    archived(&sandbox, "unsent", "client", &shop);
    let (mut ours, mut theirs) =
        (claude_in(&sandbox, ".claude", &shop), claude_in(&sandbox, "client", &shop));
    theirs.log("decision", "client-secret");
    note(&sandbox, &shop, &["add", "next", "from-the-user"]);

    let ids = ["ours", "theirs", "unsent"];
    assert_eq!(ids.map(|id| quotes(&mut ours, id)), [true, false, false]);
    assert_eq!(ids.map(|id| quotes(&mut theirs, id)), [false, true, true]);
    let start = |folder| Session::at(&sandbox, "new", folder, &shop).hook("session-start");
    for text in [start(".claude"), ours.call("list_notes", json!({}))] {
        assert!(text.contains("from-the-user") && !text.contains("client-secret"), "{text}");
    }
    assert!(start("client").contains("client-secret"));
    assert!(ours.try_call("resolve_note", json!({ "id": 1 })).is_err());

    let unknown =
        Mcp::start(&sandbox, "an unknown client", &shop).try_call("list_notes", json!({}));
    assert!(unknown.unwrap_err().contains("--config-dir"));
}

#[test]
fn notes_follow_their_folder_into_its_first_binding_and_stay_there() {
    let (sandbox, first, second) = (Sandbox::new(), Backend::start(), Backend::start());
    let shop = sandbox.repository("shop");
    let mut mcp = claude_in(&sandbox, ".claude", &shop);
    mcp.log("decision", "before-login");
    claude_in(&sandbox, "personal", &shop).log("decision", "unbound-folder");
    sandbox.login(&first);
    mcp.log("decision", "first-backend");
    let mut seen = || {
        let notes = mcp.call("list_notes", json!({}));
        ["before-login", "unbound-folder", "first-backend"].map(|text| notes.contains(text))
    };
    assert_eq!(seen(), [true, false, true]);
    sandbox.login(&second);
    assert!(!seen()[2]);
}

#[test]
fn codex_is_placed_by_its_session_since_its_server_gets_no_variables() {
    let ((sandbox, _backend), client) = (Sandbox::with_backend(), Backend::start());
    let shop = sandbox.repository("shop");
    bind(&sandbox, "codex", "client", &client);
    claude_in(&sandbox, ".claude", &shop).log("decision", "default-backend");
    let mut codex = Mcp::start(&sandbox, "codex-mcp-client", &shop);
    assert!(codex.try_call("list_notes", json!({})).unwrap_err().contains("cannot tell"));

    for (id, folder, is_told) in [("a", ".codex", true), ("b", "client", false)] {
        let transcript = sandbox.home.join(folder).join("sessions/none.jsonl");
        sandbox.hook(
            "codex",
            "session-start",
            &json!({ "session_id": id, "cwd": shop, "transcript_path": transcript }),
        );
        codex.meta = json!({ "x-codex-turn-metadata": { "session_id": id } });
        let notes = confab_testkit::wait_for("it is known", || {
            codex.try_call("list_notes", json!({})).ok()
        });
        assert_eq!(notes.contains("default-backend"), is_told);
    }
}

#[test]
fn an_exclusion_covers_the_same_folder_in_every_worktree() {
    let sandbox = Sandbox::new();
    let (shop, branch) = (sandbox.repository("shop"), sandbox.home.join("branch"));
    sandbox.git(&shop, &["worktree", "add", "-q", branch.to_str().unwrap()]);
    let private = sandbox.write("branch/private/plan.txt", "x").with_file_name("");
    let mut inside = Mcp::start(&sandbox, "claude-code", &private);
    inside.log("decision", "private-note");
    exclude(&sandbox, &[&shop.join("private")]);
    assert!(inside.try_call("list_notes", json!({})).unwrap_err().contains("is excluded"));
    fs::remove_dir_all(&branch).unwrap();
    assert_eq!(Session::new(&sandbox, "a").hook("session-start"), "");
}

#[test]
fn nothing_comes_from_an_excluded_folder() {
    let sandbox = Sandbox::new();
    let shop = sandbox.repository("shop");
    let private = sandbox.write("shop/private/plan.txt", "x").with_file_name("");
    sandbox.git(&shop, &["add", "."]);
    sandbox.git(&shop, &["commit", "-qm", "private-commit"]);
    archived(&sandbox, "inside", ".claude", &private);
    Mcp::start(&sandbox, "claude-code", &private).log("decision", "private-note");
    let mut mcp = Mcp::start(&sandbox, "claude-code", &shop);
    mcp.log("decision", "open-note");
    let mut seen = || {
        let text = mcp.call("get_handoff", json!({}))
            + &mcp.call("get_my_work", json!({ "since": "yesterday" }));
        let [open, note, commit] =
            ["open-note", "private-note", "private-commit"].map(|part| text.contains(part));
        [open, note, commit, quotes(&mut mcp, "inside")]
    };
    assert_eq!(seen(), [true; 4]);
    exclude(&sandbox, &[&private]);
    assert_eq!(seen(), [true, false, false, false]);

    exclude(&sandbox, &[&shop]);
    assert!(mcp.try_call("get_handoff", json!({})).unwrap_err().contains("is excluded"));
    assert_eq!(Session::new(&sandbox, "a").hook("session-start"), "");
    assert!(note(&sandbox, &shop, &[]).contains("private-note"));
    sandbox.write(".confab/exclusions.json", "{");
    assert_eq!(Session::new(&sandbox, "b").hook("session-start"), "");
}

#[test]
fn forgetting_a_session_that_visited_an_excluded_project_does_not_release_its_notes() {
    let sandbox = Sandbox::new();
    let (shop, vault) = (sandbox.repository("shop"), sandbox.repository("vault"));
    let visitor = archived(&sandbox, "visitor", ".claude", &shop);
    visitor.write_lines(&[Session::at(&sandbox, "visitor", ".claude", &vault).prompt_line("Look")]);
    sandbox.wait_archived("visitor", 2);
    let mut server = sandbox.program("confabctl");
    server.arg("mcp").current_dir(&shop).env("CLAUDE_CODE_SESSION_ID", "visitor");
    Mcp::spawn(&mut server).greet("claude-code").log("decision", "private-note");
    let mut reader = Mcp::start(&sandbox, "claude-code", &shop);
    let mut is_told = || reader.call("list_notes", json!({})).contains("private-note");

    exclude(&sandbox, &[&vault]);
    assert!(!is_told());
    sandbox.ctl(&["forget", "visitor", "--yes"]).ok();
    assert!(!is_told());
    exclude(&sandbox, &[]);
    assert!(is_told());
}
