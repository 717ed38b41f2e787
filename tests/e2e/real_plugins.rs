//! The plugins in real agents. These run only with `--ignored`, and need `CONFAB_DRIVE_AGENT`.

use std::{fs, os::unix::fs::symlink};

use confab_installer::plugins;
use confab_testkit::{Sandbox, wait_until};

use crate::{
    agents::{sessions, texts},
    plugins::{events, watch_events},
};

/// `plugin` goes to `dir` under the home, and `arguments` make the agent load it from there.
fn works_without_the_programs_alone_and_beside_our_hooks(
    agent: &str,
    plugin: &str,
    dir: &str,
    arguments: &[&str],
) {
    let sandbox = Sandbox::new();
    for (file, text) in plugins::files() {
        if let Some(file) = file.strip_prefix(&format!("plugins/{plugin}/")) {
            sandbox.write(format!("{dir}/{file}"), text);
        }
    }
    let repository = sandbox.repository("shop");
    let turn = |reply: &str, commands: &[&str]| {
        let requests = sandbox.write("requests.jsonl", "");
        let mut all =
            [arguments, &["--reply", reply, "--requests", requests.to_str().unwrap()]].concat();
        all.extend(commands.iter().flat_map(|command| ["--shell", command]));
        sandbox.drive_agent(agent, &repository, &all).ok();
        // What the model was last told.
        let requests = fs::read_to_string(requests).unwrap();
        requests.lines().max_by_key(|request| request.len()).unwrap().to_owned()
    };
    turn("Without", &["touch ran"]);
    assert!(repository.join("ran").exists());

    sandbox.ctl(&["service", "install"]).ok();
    symlink(sandbox.programs.join("confabctl"), sandbox.bin.join("confabctl")).unwrap();
    watch_events(&sandbox);
    for reply in ["Alone", "Beside"] {
        let request = turn(reply, &["touch forbidden", &format!("touch {reply}")]);
        assert_eq!(request.matches("resolve_note\"").count(), 1, "{reply}");
        assert!(request.matches("Confab carries notes").count() <= 1, "{reply}");
        let expected =
            ["SessionStart", "PreToolUse", "PreToolUse"].map(|event| format!("{agent} {event}"));
        assert_eq!(events(&sandbox), expected, "{reply}");
        assert!(
            fs::exists(repository.join(reply)).unwrap() && !repository.join("forbidden").exists()
        );
        wait_until("the turn is captured once, and a hook has ended it", || {
            let mut found = sessions(&sandbox);
            found.retain(|session| {
                texts(&sandbox, session["id"].as_str().unwrap(), "reply") == [reply]
            });
            matches!(&found[..], [session] if session["agent"] == agent
                && sandbox.session_status(session["id"].as_str().unwrap())["live"] == false)
        });
        sandbox.ctl(&["hooks", "add", "--provider", agent]).ok();
    }
}

const FROM_FOLDER: &[&str] = &["--arg=--plugin-dir=../plugin"];

#[test]
#[ignore = "runs a real agent"]
fn claude_code() {
    works_without_the_programs_alone_and_beside_our_hooks(
        "claude-code",
        "claude-code",
        "plugin",
        FROM_FOLDER,
    );
}

#[test]
#[ignore = "runs a real agent"]
fn copilot() {
    works_without_the_programs_alone_and_beside_our_hooks(
        "copilot",
        "claude-code",
        "plugin",
        FROM_FOLDER,
    );
}

#[test]
#[ignore = "runs a real agent"]
fn gemini() {
    works_without_the_programs_alone_and_beside_our_hooks(
        "gemini",
        "gemini",
        ".gemini/extensions/confab",
        &[],
    );
}
