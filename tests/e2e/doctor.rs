//! `doctor`.

use std::{
    fs,
    io::{BufRead, BufReader},
    net::TcpListener,
    thread,
};

use confab_testkit::{Sandbox, claude::Session, wait_until};
use serde_json::{Value, json};

/// Each failed check, as "subject: finding; remedy".
fn failures(sandbox: &Sandbox) -> Vec<String> {
    let ran = sandbox.ctl(&["doctor", "--json"]);
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    let failed = report["checks"].as_array().unwrap().iter().filter_map(|check| {
        let [subject, finding, remedy] =
            ["subject", "finding", "remedy"].map(|key| check[key].as_str());
        Some(format!("{}: {}; {}", subject?, finding?, remedy?))
    });
    let failed: Vec<_> = failed.collect();
    assert_eq!(ran.code, Some(i32::from(!failed.is_empty())));
    failed
}

#[track_caller]
fn check(sandbox: &Sandbox, expected: &[[&str; 2]]) {
    let failures = failures(sandbox);
    assert_eq!(failures.len(), expected.len(), "{failures:#?}");
    for (failure, parts) in failures.iter().zip(expected) {
        assert!(parts.iter().all(|part| failure.contains(part)), "{failure}");
    }
}

#[test]
fn each_broken_link_in_the_chain_is_named_with_its_fix() {
    let (sandbox, backend) = Sandbox::with_backend();
    sandbox.write(".claude/settings.json", r#"{"disableAllHooks": false}"#);
    sandbox.write(".codex/config.toml", "");
    sandbox.ctl(&["setup"]).ok();
    check(&sandbox, &[]);

    let settings = fs::read_to_string(sandbox.home.join(".claude/settings.json")).unwrap();
    sandbox.write(".claude/settings.json", settings.replace("false", "true"));
    sandbox.write(".codex/config.toml", "");
    sandbox.write(".gemini/settings.json", "");
    fs::remove_file(sandbox.home.join(".local/bin/confab-hook")).unwrap();
    std::os::unix::fs::symlink("gone.service", sandbox.paths.service_unit()).unwrap();
    sandbox.configure(|config| config["min_free_disk_mb"] = json!(u64::MAX));
    backend.state().key.push('x');
    check(
        &sandbox,
        &[
            ["confab-hook is missing", "confabctl install"],
            ["unit is gone", "confabctl service install"],
            ["disk: capture is paused", "free some space"],
            ["set to run no hooks", "remove `disableAllHooks`"],
            ["not trusted", "hooks add --provider codex"],
            ["are missing", "hooks add --provider gemini"],
            ["rejected the API key", "confabctl login"],
        ],
    );
}

#[test]
fn an_agent_that_is_active_while_nothing_is_captured_fails() {
    let sandbox = Sandbox::new();
    sandbox.ctl(&["setup", "--provider", "claude-code"]).ok();
    Session::new(&sandbox, "unwritten").hook("stop");
    wait_until("doctor notices", || !failures(&sandbox).is_empty());
    check(&sandbox, &[["capture: Claude Code is active", "unwritten"]]);
}

#[test]
fn removed_hooks_are_no_fault_and_a_stopped_service_stays_stopped() {
    let sandbox = Sandbox::new();
    sandbox.ctl(&["setup", "--provider", "cursor"]).ok();
    sandbox.ctl(&["hooks", "remove"]).ok();
    check(&sandbox, &[]);
    sandbox.ctl(&["service", "stop"]).ok();
    check(&sandbox, &[["it was stopped", "confabctl service start"]]);
    assert_eq!(sandbox.service_pid(), None);
}

#[test]
fn the_backend_is_checked_through_the_recorded_proxy() {
    let (sandbox, proxy) = (Sandbox::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    sandbox.ctl(&["setup"]).ok();
    sandbox.configure(|config| {
        config["backend_url"] = json!("https://backend.invalid");
        config["api_key"] = json!("cfb_key");
        config["network"]["https_proxy"] = json!(format!("http://{}", proxy.local_addr().unwrap()));
    });
    let asked = thread::spawn(move || BufReader::new(proxy.accept().unwrap().0).lines().next());
    check(&sandbox, &[["cannot be reached", "a proxy is recorded"]]);
    assert!(asked.join().unwrap().unwrap().unwrap().starts_with("CONNECT backend.invalid:443"));
}

#[test]
fn a_sessions_folder_that_cannot_be_read_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write(".claude/settings.json", "");
    sandbox.ctl(&["setup"]).ok();
    // A loop stops root too, as permissions would not.
    std::os::unix::fs::symlink("projects", sandbox.home.join(".claude/projects")).unwrap();
    let failures = failures(&sandbox);
    let names_it = |failure: &String| {
        failure.contains("sessions: cannot read") && failure.contains("projects")
    };
    assert!(failures.iter().any(names_it), "{failures:#?}");
}
