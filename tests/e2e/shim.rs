//! What an agent sees of `confab-hook`, whatever goes wrong.

use std::{
    fs,
    process::{Command, Stdio},
};

use confab_testkit::{Ran, Sandbox, claude::Session, wait_until};
use rustix::process::{Signal, kill_process};
use serde_json::json;

#[test]
fn bad_input_gets_the_neutral_answer() {
    let sandbox = Sandbox::new();
    sandbox.ctl(&["service", "start"]).ok();
    let oversized = json!({ "session_id": "big", "prompt": "x".repeat(17 << 20) }).to_string();
    let nested = "[".repeat(100_000);
    for stdin in
        [b"", &b"\xff\x00{garbled"[..], b"[]", b"{}", nested.as_bytes(), oversized.as_bytes()]
    {
        for (agent, neutral) in [("claude-code", ""), ("cursor", "{}\n")] {
            let ran = Ran::of(
                sandbox.program("confab-hook").args(["pre-tool-use", "--provider", agent]),
                stdin,
            );
            assert_eq!((ran.code, &*ran.stdout, &*ran.stderr), (Some(0), neutral, ""));
        }
    }
}

#[test]
fn a_wrong_command_line_is_explained_but_denies_nothing() {
    let ran =
        Ran::of(Sandbox::new().program("confab-hook").args(["stop", "--provider", "vim"]), b"{}");
    assert_eq!((ran.code, &*ran.stdout), (Some(0), ""));
    assert!(ran.stderr.contains("unknown agent \"vim\""), "{ran:?}");
}

#[test]
fn stdin_that_never_closes_does_not_hold_the_agent() {
    let sandbox = Sandbox::new();
    let mut hook =
        sandbox.program("confab-hook").arg("stop").stdin(Stdio::piped()).spawn().unwrap();
    let _open = hook.stdin.take();
    assert!(hook.wait().unwrap().success());
}

#[test]
fn a_frozen_service_does_not_hold_the_agent_or_lose_the_event() {
    let (sandbox, backend) = Sandbox::with_backend();
    let session = Session::new(&sandbox, "frozen");
    let lines = session.write_prompts(1);
    let pid = sandbox.signal_service(Signal::STOP).unwrap();
    let answer = session.hook("stop");
    kill_process(pid, Signal::CONT).unwrap();
    assert_eq!(answer, "");
    backend.wait_lines("frozen", &lines);
}

#[test]
fn a_hook_starts_a_service_that_keeps_nothing_of_the_agent() {
    let mut sandbox = Sandbox::new();
    sandbox.variables.push(("AGENT_TOKEN".into(), "secret".into()));
    let session = Session::new(&sandbox, "cold");
    session.write_prompts(1);
    // This returns only when every copy of the pipe is closed, the one at descriptor 7 included.
    let mut shell = sandbox.command("sh");
    shell.args(["-c", r#""$0" stop 7>&1"#]).arg(sandbox.programs.join("confab-hook"));
    Ran::of(&mut shell, session.payload().to_string().as_bytes()).ok();

    wait_until("the service runs", || sandbox.service_pid().is_some());
    let pid = sandbox.service_pid().unwrap();
    let group = rustix::process::getpgid(rustix::process::Pid::from_raw(pid)).unwrap();
    assert_eq!(group.as_raw_nonzero().get(), pid);
    if cfg!(target_os = "linux") {
        let environment = fs::read_to_string(format!("/proc/{pid}/environ")).unwrap();
        assert_eq!(environment, format!("HOME={}\0", sandbox.home.display()));
    }
}

#[test]
fn after_service_stop_a_hook_spools_no_text_and_starts_nothing() {
    let (sandbox, backend) = Sandbox::with_backend();
    sandbox.ctl(&["service", "stop"]).ok();
    let session = Session::new(&sandbox, "spooled");
    let lines = session.write_prompts(2);
    session.hook_with("user-prompt-submit", json!({ "prompt": "my private plan" }));

    let spooled: Vec<_> = fs::read_dir(sandbox.paths.spool())
        .unwrap()
        .map(|file| fs::read_to_string(file.unwrap().path()).unwrap())
        .collect();
    assert_eq!(spooled.len(), 1);
    assert!(spooled[0].contains("spooled") && !spooled[0].contains("private plan"), "{spooled:?}");
    assert_eq!(sandbox.service_pid(), None);

    sandbox.ctl(&["service", "start"]).ok();
    backend.wait_lines("spooled", &lines);
}

#[test]
fn the_shim_depends_on_no_database_tls_regex_or_argument_parser() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([
        "tree",
        "--offline",
        "--package",
        "confab-client",
        "--edges",
        "normal,no-proc-macro",
        "--prefix",
        "none",
    ]);
    let tree = Ran::of(&mut cargo, b"").ok();
    assert!(tree.contains("tonic"));
    for banned in ["sqlite", "rustls", "regex", "aho-corasick", "clap", "toml"] {
        assert!(!tree.lines().any(|package| package.contains(banned)), "the shim links {banned}");
    }
}
