//! Real agents, against a scripted model, captured through the hooks that `setup` installs.
//!
//! These run only with `--ignored`, and need `CONFAB_DRIVE_AGENT`.

use std::fs;

use confab_testkit::{Backend, Sandbox, token, wait_for, wait_until};
use serde_json::json;

use crate::agents::{sessions, texts};

/// `driver` is the agent's name to the driver, and `dir` its settings folder under the home.
fn is_captured_with_a_subagent_and_a_resume(
    driver: &str,
    provider: &str,
    dir: &str,
    uploads: bool,
) {
    let (sandbox, backend) = (Sandbox::new(), Backend::start());
    let repository = sandbox.repository("shop");
    fs::create_dir_all(sandbox.home.join(dir)).unwrap();
    let (url, key) = (backend.url(), backend.key());
    sandbox.ctl(&["setup", "--provider", provider, "--backend-url", &url, "--api-key", &key]).ok();

    let leak = format!("echo {}", token());
    let first =
        ["--prompt", "Begin", "--subagent", "Look around.", "--shell", &leak, "--reply", "Begun"];
    sandbox.drive_agent(driver, &repository, &first).ok();
    let session = wait_for("the session is listed", || sessions(&sandbox).pop());
    let id = session["id"].as_str().unwrap();
    assert_eq!(session["agent"], provider);
    sandbox
        .drive_agent(
            driver,
            &repository,
            &["--resume", id, "--prompt", "Again", "--reply", "Ended"],
        )
        .ok();

    wait_until("both turns are captured", || texts(&sandbox, id, "reply") == ["Begun", "Ended"]);
    assert_eq!(texts(&sandbox, id, "prompt"), ["Begin", "Again"]);
    let shown = sandbox.ctl_json(&["show", id]);
    assert!(
        shown["entries"].as_array().unwrap().iter().any(|entry| entry["subagent_id"].is_string()),
        "{shown:#}"
    );
    assert!(
        texts(&sandbox, id, "tool_call").concat().contains("[REDACTED:GITHUB_TOKEN]"),
        "{shown:#}"
    );
    assert_eq!((sessions(&sandbox).len(), &shown["session"]["project"]), (1, &json!(repository)));

    // File events alone would have left it live.
    wait_until("a hook has ended it", || sandbox.session_status(id)["live"] == false);
    if uploads {
        let stored = wait_for("every line is uploaded", || {
            let lines = sandbox.session_status(id)["lines"].clone();
            let is_complete =
                lines["uploaded"] == lines["archived"] && lines["archived"] == lines["on_disk"];
            backend.session(id).filter(|stored| is_complete && !stored.events.is_empty())
        });
        let mut types: Vec<_> = stored.files.values().map(|file| &file.file_type).collect();
        types.sort();
        assert_eq!(types, ["agent", "transcript"]);
        assert_eq!(stored.metadata["first_user_message"], "Begin");
        assert!(!format!("{stored:?}").contains(&token()));
    } else {
        assert_eq!(backend.requests_to("/sync/"), 0);
    }
    assert_eq!(backend.state().warnings, [""; 0]);
    assert_eq!(sandbox.ctl_json(&["status"])["problems"], json!([]));
}

macro_rules! real_agents {
    ($($driver:ident: $provider:literal, $dir:literal, $uploads:literal;)*) => {$(
        #[test]
        #[ignore = "runs a real agent"]
        fn $driver() {
            let driver = stringify!($driver).replace('_', "-");
            is_captured_with_a_subagent_and_a_resume(&driver, $provider, $dir, $uploads);
        }
    )*};
}

real_agents! {
    claude_code: "claude-code", ".claude", true;
    codex: "codex", ".codex", true;
    opencode: "opencode", ".config/opencode", true;
    opencode2: "opencode", ".config/opencode", true;
    gemini: "gemini", ".gemini", false;
    copilot: "copilot", ".copilot", false;
}
