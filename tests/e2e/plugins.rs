//! The plugins' hooks, alone and beside the ones that `setup` adds.

use std::fs;

use confab_installer::plugins;
use confab_testkit::{Mcp, Ran, Sandbox, claude::Session};
use serde_json::{Value, json};

/// Has a hook of the user's write down each event, and deny commands that say "forbidden".
pub fn watch_events(sandbox: &Sandbox) {
    let note = "echo $CONFAB_AGENT $CONFAB_HOOK_EVENT >> ~/events";
    let gate = "if grep -q forbidden; then echo Not that >&2; exit 2; fi";
    let group = |(event, script)| {
        format!(
            "[[hooks]]\nevent = '{event}'\n[[hooks.handlers]]\nargv = ['/bin/sh', '-c', '{script}']\n"
        )
    };
    let groups = [("SessionStart", note), ("PreToolUse", note), ("PreToolUse", gate)];
    sandbox.write(".confab/hooks.toml", groups.map(group).concat());
}

/// The events since the last look.
pub fn events(sandbox: &Sandbox) -> Vec<String> {
    let text = fs::read_to_string(sandbox.home.join("events")).unwrap_or_default();
    sandbox.write("events", "");
    text.lines().map(Into::into).collect()
}

/// Runs a plugin's hook for the event that its agent calls `event`, and returns the answer.
fn fire(sandbox: &Sandbox, plugin: &str, event: &str, payload: &Value) -> String {
    let file = &plugins::files()[&format!("plugins/{plugin}/hooks/hooks.json")];
    let item = &serde_json::from_str::<Value>(file).unwrap()["hooks"][event][0];
    let command = item["command"].as_str().or(item["hooks"][0]["command"].as_str()).unwrap();
    Ran::of(sandbox.command("sh").args(["-c", command]), payload.to_string().as_bytes()).ok()
}

/// Each agent that a plugin serves: the plugin, its name for the event, and a tool call's payload.
fn tool_calls(command: &str) -> [(&'static str, &'static str, &'static str, Value); 4] {
    let call = |tool: &str, mark: &str| json!({ "session_id": "s", "tool_name": tool, "tool_input": { "command": command }, mark: "1" });
    [
        ("claude-code", "claude-code", "PreToolUse", call("Bash", "tool_use_id")),
        ("copilot", "claude-code", "PreToolUse", call("Bash", "timestamp")),
        ("cursor", "cursor", "preToolUse", call("Shell", "cursor_version")),
        ("gemini", "gemini", "BeforeTool", call("run_shell_command", "timestamp")),
    ]
}

#[test]
fn without_the_programs_a_plugin_blocks_no_tool_call() {
    let sandbox = Sandbox::new();
    for (_, plugin, event, payload) in tool_calls("ls") {
        assert_eq!(fire(&sandbox, plugin, event, &payload), "{}\n");
    }
}

#[test]
fn a_plugin_acts_only_where_our_own_hooks_are_not() {
    let sandbox = Sandbox::new();
    sandbox.ctl(&["service", "install"]).ok();
    watch_events(&sandbox);
    for (agent, plugin, event, payload) in tool_calls("forbidden") {
        let acts = || {
            let (answer, events) = (fire(&sandbox, plugin, event, &payload), events(&sandbox));
            let acted = events == [format!("{agent} PreToolUse")];
            assert!(acted || events.is_empty(), "{events:?}");
            assert_eq!(answer.contains("Not that"), acted, "{agent}: {answer}");
            acted
        };
        // The hooks of the agents before it are still there, and make no difference.
        assert!(acts(), "{agent}");
        sandbox.ctl(&["hooks", "add", "--provider", agent]).ok();
        assert!(!acts(), "{agent}");
    }
}

#[test]
fn the_agents_own_settings_decide_whether_our_hooks_are_there() {
    let mut sandbox = Sandbox::new();
    sandbox.ctl(&["setup", "--provider", "claude-code"]).ok();
    watch_events(&sandbox);
    let acts = |sandbox: &Sandbox| {
        fire(sandbox, "claude-code", "SessionStart", &json!({ "session_id": "s" }));
        !events(sandbox).is_empty()
    };
    assert!(!acts(&sandbox));
    sandbox.variables.push(("CLAUDE_CONFIG_DIR".into(), "~/work".into()));
    assert!(acts(&sandbox));

    let ours = r#""confab-hook session-start --provider claude-code""#;
    for (settings, expected) in [
        (format!("\u{feff}{{\"hooks\": {{\"SessionStart\": [{ours}]}}}} // mine\r\n"), false),
        (format!("{{\"hooks\": {{ /* {ours} */ }}}}"), true),
        (format!("{{\"permissions\": {{\"allow\": [{ours}]}}}}"), true),
        ("[".into(), true),
    ] {
        sandbox.write("work/settings.json", &settings);
        assert_eq!(acts(&sandbox), expected, "{settings}");
    }
}

#[test]
fn claude_codes_plugin_is_silent_under_cursor_and_codex() {
    let sandbox = Sandbox::new();
    sandbox.ctl(&["install"]).ok();
    watch_events(&sandbox);
    let start = |payload| fire(&sandbox, "claude-code", "SessionStart", &payload);
    assert_eq!(start(json!({ "session_id": "s", "cursor_version": "1" })), "{}\n");
    assert_eq!(start(json!({ "session_id": "s", "transcript_path": "/c/rollout-s.jsonl" })), "");
    assert_eq!(events(&sandbox), [""; 0]);
}

#[test]
fn a_plugin_alone_starts_the_service_and_uploads_the_session() {
    let (sandbox, backend) = Sandbox::with_backend();
    sandbox.ctl(&["install"]).ok();
    sandbox.kill_service();
    let session = Session::new(&sandbox, "s");
    let lines = session.write_prompts(2);
    fire(
        &sandbox,
        "claude-code",
        "Stop",
        &json!({ "session_id": "s", "transcript_path": session.path }),
    );
    backend.wait_lines("s", &lines);
}

#[test]
fn a_plugins_mcp_server_offers_nothing_where_ours_runs_beside_it() {
    let sandbox = Sandbox::new();
    let offers_tools = |client: &str, arguments: &[&str]| {
        let mut mcp = Mcp::spawn(sandbox.program("confabctl").args(arguments)).greet(client);
        mcp.request("tools/list", json!({}))["result"]["tools"] != json!([])
    };
    assert!(offers_tools("claude-code", &["mcp", "--plugin"]));
    for agent in ["claude-code", "copilot"] {
        sandbox.ctl(&["hooks", "add", "--provider", agent]).ok();
    }
    assert!(!offers_tools("claude-code", &["mcp", "--plugin"]));
    assert!(offers_tools("claude-code", &["mcp"]));
    // It runs only one server of a name, which may be the plugin's.
    assert!(offers_tools("copilot-cli", &["mcp", "--plugin"]));
}
