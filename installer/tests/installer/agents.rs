//! What each agent is given.

use std::{collections::HashSet, fs, os::unix::fs::PermissionsExt, process::Command};

use confab_installer::{
    HookState, Step,
    plan::{Hooks, Plan},
};
use confab_proto::Agent;
use serde_json::json;

use crate::{ADD, Home};

#[test]
fn every_plan_names_six_events_and_leaves_room_for_the_users_handlers() {
    for agent in Agent::ALL {
        let Hooks::Entries(entries) = &Plan::of(agent).hooks else { continue };
        assert_eq!(HashSet::from(entries.events).len(), 6, "{agent}");
        for (event, _) in entries.events().take(5) {
            assert!(entries.timeout(event) / entries.timeout_units_per_second > 600, "{agent}");
        }
    }
}

#[test]
fn an_empty_folder_is_empty_again_after_removal() {
    for agent in Agent::ALL {
        let home = Home::named(agent, "o'brien and \"co\"");
        assert_eq!(home.installer().hook_state().unwrap(), HookState::Missing);
        home.check_round_trip();
        home.apply(ADD);
        assert_eq!(home.installer().hook_state().unwrap(), HookState::Installed, "{agent}");
    }
}

#[test]
fn each_agent_gets_its_own_form_of_entry() {
    let check = |agent: Agent, file, event: &str, expected: &dyn Fn(String) -> _| {
        let home = Home::new(agent);
        home.apply(ADD);
        let command = format!("{} pre-tool-use --provider {agent}", home.program("confab-hook"));
        assert_eq!(home.json(file)["hooks"][event], json!([expected(command)]));
    };
    let group =
        |c, timeout| json!({"hooks": [{"type": "command", "command": c, "timeout": timeout}]});
    check(Agent::ClaudeCode, "settings.json", "PreToolUse", &|c| group(c, 630));
    check(Agent::Codex, "hooks.json", "PreToolUse", &|c| group(c, 630));
    check(Agent::Gemini, "settings.json", "BeforeTool", &|c| group(c + " || true", 630_000));
    check(
        Agent::Cursor,
        "hooks.json",
        "preToolUse",
        &|c| json!({"type": "command", "command": c + " || echo '{}'", "timeout": 630}),
    );
    check(
        Agent::Copilot,
        "hooks/confab.json",
        "preToolUse",
        &|c| json!({"type": "command", "bash": c + " || true", "timeoutSec": 630}),
    );
}

#[test]
fn the_command_runs_from_an_odd_path_and_allows_the_call_when_the_program_is_gone() {
    let home = Home::named(Agent::Cursor, "o'b \"x\" $y \\z");
    home.apply(ADD);
    let command = home.json("hooks.json")["hooks"]["stop"][0]["command"].clone();
    let run = || {
        let output =
            Command::new("/bin/sh").args(["-c", command.as_str().unwrap()]).output().unwrap();
        (output.status.code(), String::from_utf8(output.stdout).unwrap())
    };
    assert_eq!(run(), (Some(0), "{}\n".into()));
    home.write("../.local/bin/confab-hook", "");
    fs::remove_file(home.program("confab-hook")).unwrap();
    std::os::unix::fs::symlink("/bin/echo", home.program("confab-hook")).unwrap();
    assert_eq!(run(), (Some(0), "stop --provider cursor\n".into()));
    assert_eq!(fs::metadata(home.path("hooks.json")).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn the_plugin_names_the_installed_shim() {
    let home = Home::named(Agent::OpenCode, "a \"b\"");
    home.apply(ADD);
    let line = format!("const PROGRAM: string = {};", json!(home.program("confab-hook")));
    assert!(home.read("plugins/confab.ts").contains(&line));
}

#[test]
fn the_mcp_entry_goes_where_the_agent_reads_it() {
    let mut home = Home::new(Agent::ClaudeCode);
    home.apply(ADD);
    let entry = json!({"type": "stdio", "command": home.program("confabctl"), "args": ["mcp"]});
    assert_eq!(home.json("../.claude.json")["mcpServers"]["confab"], entry);
    home.write(".claude.json", "{}");
    home.apply(ADD);
    for file in [".claude.json", "../.claude.json"] {
        assert_eq!(home.json(file)["mcpServers"]["confab"], entry);
    }
    home.folder = home.folder.clone().moved_to(&home.paths.home.join("work"));
    home.apply(ADD);
    assert_eq!(home.json(".claude.json")["mcpServers"]["confab"], entry);

    let home = Home::new(Agent::OpenCode).with("opencode.jsonc", "{}");
    home.apply(ADD);
    let entry = json!({"type": "local", "command": [home.program("confabctl"), "mcp"]});
    assert_eq!(home.json("opencode.jsonc")["mcp"]["confab"], entry);
    assert!(!home.path("opencode.json").exists());
}

#[test]
fn a_moved_mcp_entry_keeps_what_the_user_added_and_a_strangers_is_left() {
    let text = |program: &str| {
        format!(
            r#"{{"mcpServers": {{"confab": {{"command": "{program}", "args": ["mcp"], "env": {{}}}}}}}}"#
        )
    };
    let home = Home::new(Agent::Cursor).with("mcp.json", &text("/old/confabctl"));
    home.apply(&[Step::AddMcp]);
    assert_eq!(home.read("mcp.json"), text(&home.program("confabctl")));
    home.write("mcp.json", &text("/bin/other"));
    assert!(home.refusal(Step::AddMcp).contains("another MCP server is named `confab`"));
    assert!(home.apply(&[Step::RemoveMcp]).changes.is_empty());
}

#[test]
fn a_setting_that_silences_hooks_is_reported_and_kept() {
    let check = |agent, file, text: &str, expected| {
        let home = Home::new(agent).with(file, text);
        let obstacle = home.apply(ADD).obstacle.unwrap();
        assert!(obstacle.remedy.contains(expected), "{obstacle}");
        assert_eq!(home.installer().obstacle(), Some(obstacle));
    };
    check(Agent::ClaudeCode, "settings.json", r#"{"disableAllHooks": true}"#, "`disableAllHooks`");
    check(Agent::Codex, "config.toml", "features.hooks = false\n", "`features.hooks`");
    check(Agent::ClaudeCode, "settings.json", "{\n\"a\": 1 // one\n}", "comma near line 2");
    check(Agent::Codex, "hooks.json", "\u{feff}{}", "byte order mark");
    assert_eq!(
        Home::new(Agent::ClaudeCode).with("settings.json", "\u{feff}{}").apply(ADD).obstacle,
        None
    );
    let url = r#"{"hooks": {"stop": [{"command": "curl https://a.example"}]}}"#;
    check(Agent::Cursor, "hooks.json", url, "take `//` out of line 1");
    assert_eq!(Home::named(Agent::Cursor, "a//b").apply(ADD).obstacle, None);
}
