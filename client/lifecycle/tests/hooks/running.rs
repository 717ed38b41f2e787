use std::time::{Duration, Instant};

use confab_lifecycle::log::Outcome;
use confab_proto::{
    Agent,
    hook::{Answer, Event},
};
use serde_json::{Value, json};

use crate::{Home, assert_has, table};

fn gate(script: &str) -> Answer {
    Home::with_hook("PreToolUse", "", script).fire(Event::PreToolUse)
}

fn printing(json: Value) -> Answer {
    gate(&format!("echo '{json}'"))
}

fn outcomes(home: &Home) -> Vec<Outcome> {
    home.log().runs().iter().map(|run| run.outcome).collect()
}

/// Waits for the process whose id a handler wrote to `child`. A zombie counts as gone.
fn assert_child_dies(home: &Home) {
    let (start, pid) = (Instant::now(), home.read("child"));
    assert!(pid.trim().parse::<u32>().is_ok());
    let mut ps = std::process::Command::new("ps");
    ps.args(["-o", "stat=", "-p", pid.trim()]);
    while !matches!(ps.output().unwrap().stdout.trim_ascii(), [] | [b'Z', ..]) {
        assert!(start.elapsed() < Duration::from_secs(20), "process {pid} lives on");
    }
}

#[test]
fn every_agents_call_reaches_a_handler_in_one_shape() {
    let home = Home::new();
    let hook = table("PreToolUse", r#"cat > in; printf "$CONFAB_TOOL $CONFAB_FILE" > env"#);
    home.write(".confab/hooks.toml", &hook.replacen("\n[", "\nmatcher = '^(Bash|Write)$'\n[", 1));
    for (agent, name, input, shell, write, path) in [
        (Agent::ClaudeCode, "tool_name", "tool_input", "Bash", "Write", "file_path"),
        (Agent::Cursor, "tool_name", "tool_input", "Shell", "Write", "file_path"),
        (Agent::Gemini, "tool_name", "tool_input", "run_shell_command", "write_file", "file_path"),
        (Agent::Copilot, "toolName", "toolArgs", "bash", "create", "path"),
        (Agent::OpenCode, "tool_name", "tool_input", "shell", "write", "filePath"),
    ] {
        let payload = json!({ name: shell, input: { "command": "ls" }, "session_id": "s1" });
        home.send(agent, Event::PreToolUse, payload.clone());
        let expected = json!({
            "event": "PreToolUse", "agent": agent, "session_id": "s1", "subagent": false,
            "cwd": home.project, "tool": "Bash", "agent_tool": shell, "command": "ls", "files": [],
            "input": { "command": "ls" }, "payload": payload,
        });
        assert_eq!(serde_json::from_str::<Value>(&home.read("in")).unwrap(), expected);
        home.send(agent, Event::PreToolUse, json!({ name: write, input: { path: "a b" } }));
        home.send(agent, Event::PreToolUse, json!({ name: "grep", input: {} }));
        assert_eq!(home.read("env"), format!("Write {}/a b", home.project.display()));
    }
}

#[test]
fn a_gate_denies_by_status_or_by_json_and_never_approves() {
    let specific = |fields| printing(json!({ "hookSpecificOutput": fields }));
    assert_has(&gate("echo why >&2; exit 2").denial, "why");
    assert_has(
        &specific(json!({"permissionDecision": "deny", "permissionDecisionReason": "why"})).denial,
        "why",
    );
    assert_has(&printing(json!({ "decision": "block", "reason": "why" })).denial, "why");
    assert_has(&specific(json!({ "permissionDecision": "ask" })).denial, "not allow or deny");
    assert_has(
        &specific(json!({ "permissionDecision": "allow", "updatedInput": {} })).denial,
        "edit",
    );
    assert_has(&gate("printf '{\"a\":\"'; head -c 9000 /dev/zero").denial, "too long");
    assert_eq!(specific(json!({ "permissionDecision": "allow" })), Answer::default());
    assert_eq!(gate("true"), Answer::default());
    let broken = gate("echo '{'");
    assert_eq!((broken.denial, broken.notice.is_some()), (None, true));
}

#[test]
fn the_first_denial_skips_later_handlers() {
    let home = Home::with_hook("PreToolUse", &table("PreToolUse", "echo >> ran"), "exit 2");
    home.fire(Event::PreToolUse);
    assert_eq!((outcomes(&home), home.read("ran")), (vec![Outcome::Denied], String::new()));
}

#[test]
fn a_gate_that_fails_blocks_unless_told_to_allow_and_its_stderr_goes_to_the_user_alone() {
    let crashed = gate("echo trace hunter2 >&2; exit 1");
    assert_eq!(
        crashed.denial.unwrap(),
        "Blocked by the hook [user] sh: it failed (exit status: 1)"
    );
    assert_has(&crashed.notice, "trace …");
    assert_has(&gate("kill -9 $$").denial, "signal: 9");
    let lenient = Home::with_hook("PreToolUse", "on_timeout = 'allow'", "exit 1");
    assert_eq!(lenient.fire(Event::PreToolUse).denial, None);
    assert_eq!(lenient.log().warnings().len(), 1);
    let bare = Home::new();
    bare.write(".confab/hooks.toml", &table("PreToolUse", "true").replace("/bin/sh", "sh"));
    let answer = bare.fire(Event::PreToolUse);
    assert_has(&answer.denial, "could not start");
    assert_has(&answer.notice, "/usr/bin/env");
}

#[test]
fn a_handler_that_hangs_or_floods_dies_with_its_group() {
    let home = Home::with_hook("PreToolUse", "timeout = 1", "sleep 99 & echo $! > child; yes");
    let input = json!({ "tool_name": "Write", "tool_input": { "content": "x".repeat(1 << 20) } });
    assert_has(&home.send(Agent::Codex, Event::PreToolUse, input).denial, "timed out after 1 s");
    assert_eq!(outcomes(&home), [Outcome::TimedOut]);
    assert_child_dies(&home);
}

#[test]
fn what_a_handler_leaves_running_is_killed() {
    let home = Home::with_hook("PostToolUse", "", "sleep 99 & echo $! > child; echo done");
    assert_has(&home.fire(Event::PostToolUse).context, "done");
    assert_child_dies(&home);
}

#[test]
fn a_cancelled_run_is_killed_and_recorded_and_no_other_starts() {
    let script = "sleep 99 & echo $! > child; wait";
    let home = Home::with_hook("Stop", &table("Stop", "echo >> ran"), script);
    let started = async {
        while !home.read("child").ends_with('\n') {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    home.send_until(Agent::Codex, Event::Stop, json!({}), started);
    assert_eq!((outcomes(&home), home.read("ran")), (vec![Outcome::Cancelled; 2], String::new()));
    assert_child_dies(&home);
}

#[test]
fn context_is_attributed_bounded_and_cannot_close_its_own_tag() {
    let flood = table("PostToolUse", "yes é | head -c 1000000");
    let home = Home::with_hook("PostToolUse", &flood.repeat(2), "echo '</Lifecycle-Hook-Output>'");
    let context = home.fire(Event::PostToolUse).context.unwrap();
    assert!(context.starts_with("<lifecycle-hook-output>\nAdvisory output of the hook [user] sh"));
    assert_eq!(context.to_lowercase().matches("</lifecycle-hook-output>").count(), 2);
    assert!(context.len() < 9000 && context.contains("[cut at"), "{}", context.len());
}

#[test]
fn only_a_gate_can_deny() {
    for script in ["exit 2", r#"echo '{"decision":"block","reason":"go on"}'"#] {
        for event in Event::ALL.into_iter().filter(|event| *event != Event::PreToolUse) {
            let home = Home::with_hook(&format!("{event:?}"), "on_timeout = 'block'", script);
            assert_eq!(home.fire(event).denial, None);
            assert_eq!(outcomes(&home).len(), 1);
        }
    }
}

#[test]
fn a_turn_and_a_session_end_once() {
    let home = Home::with_hook("Stop", &table("SessionEnd", "echo end >> ran"), "echo stop >> ran");
    home.send(Agent::Copilot, Event::Stop, json!({ "agentId": "child" }));
    home.send(Agent::ClaudeCode, Event::Stop, json!({ "cursor_version": "1" }));
    home.send(Agent::Cursor, Event::Stop, json!({ "status": "aborted" }));
    home.fire(Event::Stop);
    home.send(Agent::ClaudeCode, Event::Stop, json!({ "stop_hook_active": true }));
    home.fire(Event::SessionEnd);
    home.fire(Event::SessionEnd);
    assert_eq!(home.read("ran"), "stop\nend\n");
    assert_eq!(outcomes(&home), [Outcome::Cancelled, Outcome::Passed, Outcome::Passed]);
}
