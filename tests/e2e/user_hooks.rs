//! The user's own hooks, from the shim's stdin to the agent's dialect.

use std::{
    fs,
    io::Write,
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
};

use confab_testkit::{Ran, Sandbox, claude::Session, token, wait_for, wait_until};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::{Value, json};

const FILE: &str = ".confab/hooks.toml";
pub const GATE: &str = "if grep -q forbidden; then echo 'not on my watch' >&2; exit 2; fi";

pub fn hook(event: &str, script: &str) -> String {
    let argv = json!(["/bin/sh", "-c", script]);
    format!("[[hooks]]\nevent = '{event}'\n[[hooks.handlers]]\nargv = {argv}\n")
}

fn call(session: &Session<'_>, command: &str) -> Value {
    let mut payload = session.payload();
    payload["tool_name"] = "Bash".into();
    payload["tool_input"] = json!({ "command": command });
    payload
}

/// Starts `command`, a shim, on a gate that hangs. Returns it with the id of the gate's child.
fn start_hanging(sandbox: &Sandbox, mut command: Command) -> (Child, String) {
    let script = "if grep -q hang; then sleep 99 & echo $! > ~/child; yes; fi";
    sandbox.write(FILE, hook("PreToolUse", script) + "timeout = 90");
    command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut shim = command.arg("pre-tool-use").spawn().unwrap();
    let payload = call(&Session::new(sandbox, "stuck"), "hang").to_string();
    shim.stdin.take().unwrap().write_all(payload.as_bytes()).unwrap();
    let read =
        || fs::read_to_string(sandbox.home.join("child")).ok().filter(|id| id.ends_with('\n'));
    (shim, wait_for("the gate runs", read).trim().into())
}

#[test]
fn one_gate_denies_in_every_dialect_with_the_service_down() {
    let sandbox = Sandbox::new();
    sandbox.ctl(&["service", "stop"]).ok();
    sandbox.write(FILE, hook("PreToolUse", GATE));
    let session = Session::new(&sandbox, "gated");
    for (agent, reason) in [
        ("claude-code", "/hookSpecificOutput/permissionDecisionReason"),
        ("codex", "/hookSpecificOutput/permissionDecisionReason"),
        ("opencode", "/denial"),
        ("cursor", "/agent_message"),
        ("gemini", "/reason"),
        ("copilot", "/permissionDecisionReason"),
    ] {
        let answer = sandbox.hook(agent, "pre-tool-use", &call(&session, "touch forbidden"));
        let answer: Value = serde_json::from_str(&answer).unwrap();
        assert_eq!(
            answer.pointer(reason).unwrap(),
            "Blocked by the hook [user] sh: not on my watch"
        );
        let neutral = sandbox.hook(agent, "pre-tool-use", &call(&session, "ls"));
        assert_eq!(neutral, if agent == "cursor" { "{}\n" } else { "" });
    }
    assert_eq!(sandbox.service_pid(), None);
}

#[test]
fn a_broken_escape_in_the_command_does_not_slip_past_a_gate() {
    let sandbox = Sandbox::new();
    sandbox.write(FILE, hook("PreToolUse", r#"! grep -q '"command":"rm[^"]*","files' || exit 2"#));
    let payload = br#"{"tool_name":"Bash","tool_input":{"command":"rm x # \ud83d"}}"#;
    assert!(
        Ran::of(sandbox.program("confab-hook").arg("pre-tool-use"), payload).ok().contains("deny")
    );
}

#[test]
fn a_handler_has_the_agents_folder_and_environment() {
    let mut sandbox = Sandbox::new();
    sandbox.variables.push(("FROM_AGENT".into(), "inherited".into()));
    sandbox.write(FILE, hook("UserPromptSubmit", "echo $FROM_AGENT in $(pwd) for $CONFAB_AGENT"));
    let dir = sandbox.repository("shop");
    let answer = Session::new(&sandbox, "s").hook("user-prompt-submit");
    assert!(
        answer.contains(&format!("inherited in {} for claude-code", dir.display())),
        "{answer}"
    );
}

#[test]
fn a_projects_hook_runs_from_its_trust_until_its_script_changes() {
    let sandbox = Sandbox::new();
    let dir = sandbox.repository("shop");
    let ctl = |arguments: &[&str]| {
        Ran::of(sandbox.program("confabctl").current_dir(&dir).args(arguments), b"")
    };
    sandbox.write("shop/.confab/hooks.toml", hook("SessionStart", ". ./greet"));
    sandbox.write("shop/greet", "echo Welcome");
    let start = || Session::new(&sandbox, "s").hook("session-start");
    assert!(start().contains("untrusted") && !start().contains("Welcome"));
    assert!(ctl(&["hooks", "list"]).ok().contains("untrusted until `confabctl hooks trust`"));
    assert!(ctl(&["hooks", "trust"]).failed().contains("--yes"));
    assert!(!start().contains("Welcome"));

    assert!(ctl(&["hooks", "trust", "--yes"]).ok().contains("pinned: greet"));
    assert!(start().contains("Welcome") && start().contains("[project] SessionStart"));

    sandbox.write("shop/greet", "echo Welcome back");
    assert!(start().contains("greet changed") && !start().contains("Welcome"));
    assert_eq!(ctl(&["hooks", "list", "--json"]).json()["files"][0]["state"], "changed");
    assert!(sandbox.ctl(&["hooks", "trust", "--yes"]).failed().contains("neither this folder"));
}

#[test]
fn the_listing_has_the_last_twenty_warnings_redacted() {
    let sandbox = Sandbox::new();
    sandbox.write(
        FILE,
        hook("Stop", &format!("echo >> ~/n; echo run $(wc -l < ~/n) {} >&2; exit 1", token())),
    );
    (0..22).for_each(|_| drop(Session::new(&sandbox, "s").hook("stop")));
    let listing = sandbox.ctl_json(&["hooks", "list"]);
    assert_eq!(listing["warnings"].as_array().unwrap().len(), 20);
    assert!(listing["warnings"][0]["text"].as_str().unwrap().contains("run 3 [REDACTED"));
    let text = sandbox.ctl(&["hooks", "list"]).ok();
    assert!(
        text.contains("[user] ~/.confab/hooks.toml: armed") && text.contains("failed"),
        "{text}"
    );
    assert!(!format!("{listing}{text}").contains(&token()));
}

#[test]
fn however_an_agent_cancels_the_handler_dies_and_the_run_is_recorded() {
    let cancellations: [fn(&mut Child); 4] = [
        |shim| kill_process(Pid::from_child(shim), Signal::TERM).unwrap(),
        |shim| kill_process_group(Pid::from_child(shim), Signal::KILL).unwrap(),
        |shim| drop(shim.stdout.take()),
        |shell| shell.kill().unwrap(),
    ];
    for (index, cancel) in cancellations.into_iter().enumerate() {
        let sandbox = Sandbox::new();
        let mut shell = sandbox.command("sh");
        shell.args(["-c", r#""$0" "$@" || true"#]).arg(sandbox.programs.join("confab-hook"));
        let command = if index == 3 { shell } else { sandbox.program("confab-hook") };
        let (mut shim, child) = start_hanging(&sandbox, command);
        cancel(&mut shim);
        wait_until("the run is recorded as cancelled", || {
            sandbox.ctl_json(&["hooks", "list"])["runs"][0]["outcome"] == "cancelled"
        });
        wait_until("the handler's child has gone", || {
            let state = Ran::of(sandbox.command("ps").args(["-o", "stat=", "-p", &child]), b"");
            state.stdout.trim().chars().next().is_none_or(|state| state == 'Z')
        });
        shim.wait().unwrap();
    }
}

#[test]
fn a_hook_that_hangs_and_floods_harms_neither_the_service_nor_another_session() {
    let (sandbox, backend) = Sandbox::with_backend();
    let (mut shim, _) = start_hanging(&sandbox, sandbox.program("confab-hook"));
    let other = Session::new(&sandbox, "other");
    let lines = other.write_prompts(2);
    assert_eq!(sandbox.hook("claude-code", "pre-tool-use", &call(&other, "ls")), "");
    backend.wait_lines("other", &lines);
    assert!(shim.try_wait().unwrap().is_none());
    shim.kill().unwrap();
    shim.wait().unwrap();
}

#[test]
fn a_payload_that_comes_late_still_meets_the_gate() {
    let sandbox = Sandbox::new();
    sandbox.write(FILE, hook("PreToolUse", GATE));
    let mut slow = sandbox.command("sh");
    slow.args(["-c", r#"(sleep 0.5; cat) | "$0" pre-tool-use"#])
        .arg(sandbox.programs.join("confab-hook"));
    let payload = call(&Session::new(&sandbox, "s"), "forbidden").to_string();
    assert!(Ran::of(&mut slow, payload.as_bytes()).ok().contains("not on my watch"));
}
