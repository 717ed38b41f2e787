//! The plugins in real agents. These run only with `--ignored`, and need `CONFAB_DRIVE_AGENT`.

use std::{fs, os::unix::fs::symlink};

use confab_installer::plugins;
use confab_testkit::{Sandbox, wait_until};
use serde_json::json;

use crate::{
    agents::{sessions, texts},
    plugins::{events, watch_events},
};

/// Enables the plugin from the repository's marketplace, in the settings in `dir`.
fn from_marketplace(dir: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    for (file, text) in plugins::files() {
        sandbox.write(format!("checkout/{file}"), text);
    }
    let source = json!({ "source": "directory", "path": sandbox.home.join("checkout") });
    let settings = json!({
        "extraKnownMarketplaces": { "confab": { "source": source } },
        "enabledPlugins": { "confab@confab": true },
    });
    sandbox.write(format!("{dir}/settings.json"), settings.to_string());
    sandbox
}

fn copied(plugin: &str, dir: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    for (file, text) in plugins::files() {
        if let Some(file) = file.strip_prefix(&format!("plugins/{plugin}/")) {
            sandbox.write(format!("{dir}/{file}"), text);
        }
    }
    sandbox
}

fn install_on_path(sandbox: &Sandbox) {
    sandbox.ctl(&["service", "install"]).ok();
    symlink(sandbox.programs.join("confabctl"), sandbox.bin.join("confabctl")).unwrap();
}

/// Runs a turn, and returns the fullest request that the model got.
fn turn(sandbox: &Sandbox, agent: &str, arguments: &[&str]) -> String {
    let requests = sandbox.write("requests.jsonl", "");
    let arguments = [arguments, &["--requests", requests.to_str().unwrap()]].concat();
    sandbox.drive_agent(agent, &sandbox.home.join("shop"), &arguments).ok();
    let requests = fs::read_to_string(requests).unwrap();
    requests.lines().max_by_key(|request| request.len()).unwrap().into()
}

fn works_alone_beside_our_hooks_and_without_the_programs(sandbox: Sandbox, agent: &str) {
    let repository = sandbox.repository("shop");
    install_on_path(&sandbox);
    watch_events(&sandbox);
    sandbox.ctl(&["note", "--repo", "shop", "add", "next", "Mend the roof"]).ok();
    for reply in ["Alone", "Beside"] {
        let allowed = format!("touch {reply}");
        let script = ["--shell", "touch forbidden", "--shell", &allowed, "--reply", reply];
        let request = turn(&sandbox, agent, &script);
        let count = |text| request.matches(text).count();
        assert_eq!((count("Mend the roof"), count("list_notes")), (1, 1), "{reply}");
        assert!(count("Confab carries notes") <= 1, "{reply}");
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

    // Last, because Claude Code does not soon try an MCP server again that has failed to start.
    sandbox.ctl(&["uninstall"]).ok();
    fs::remove_file(sandbox.bin.join("confabctl")).unwrap();
    turn(&sandbox, agent, &["--shell", "touch forbidden"]);
    assert!(repository.join("forbidden").exists());
}

#[test]
#[ignore = "runs a real agent"]
fn claude_code() {
    let sandbox = from_marketplace(".claude");
    works_alone_beside_our_hooks_and_without_the_programs(sandbox, "claude-code");
}

#[test]
#[ignore = "runs a real agent"]
fn copilot() {
    let sandbox = from_marketplace(".copilot");
    works_alone_beside_our_hooks_and_without_the_programs(sandbox, "copilot");
}

#[test]
#[ignore = "runs a real agent"]
fn gemini() {
    let sandbox = copied("gemini", ".gemini/extensions/confab");
    works_alone_beside_our_hooks_and_without_the_programs(sandbox, "gemini");
}

#[test]
#[ignore = "runs a real agent"]
fn copilot_loads_the_agent_plugins_format() {
    let sandbox = copied("agent-plugins", "plugin");
    install_on_path(&sandbox);
    assert!(
        turn(&sandbox, "copilot", &["--arg=--plugin-dir=../plugin"]).contains("confab-list_notes")
    );
}
