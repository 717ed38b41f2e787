//! Taking over from the Go client.

use std::{
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
};

use confab_installer::{HookState, go_client::Daemon};
use confab_proto::Agent;
use serde_json::json;

use crate::{ADD, Home, REMOVE};

#[test]
fn the_go_clients_entries_are_replaced_and_look_alikes_kept() {
    let go = |words| json!({"type": "command", "command": format!("/Users/a b/confab {words}")});
    let mutagen = json!({"type": "command", "command": "mutagen sync start"});
    let text = json!({"hooks": {
        "SessionStart": [{"matcher": "*", "hooks": [mutagen, go("sync start"), go("hook session-start")]}],
        "PreToolUse": [
            {"matcher": "Bash", "hooks": [go("hook pre-tool-use"), go("hook pre-tool-use")]},
            {"matcher": "mcp__github__create_pull_request", "hooks": [go("hook pre-tool-use")]},
        ],
    }});
    let home = Home::new(Agent::ClaudeCode).with("settings.json", &format!("{text:#}"));
    assert_eq!(home.installer().hook_state().unwrap(), HookState::GoClient);
    home.apply(ADD);
    assert_eq!(home.installer().hook_state().unwrap(), HookState::Installed);
    home.apply(REMOVE);
    let expected = json!({"hooks": {"SessionStart": [{"matcher": "*", "hooks": [mutagen]}]}});
    assert_eq!(home.read("settings.json"), format!("{expected:#}"));
}

#[test]
fn the_go_clients_plugin_is_replaced() {
    let go_plugin = "plugins/confab-sync.ts";
    let home = Home::new(Agent::OpenCode).with(go_plugin, "export const ConfabSync = 1");
    assert_eq!(home.installer().hook_state().unwrap(), HookState::GoClient);
    home.apply(ADD);
    assert!(!home.path(go_plugin).exists() && home.path("plugins/confab.ts").exists());
}

/// A process that waits on its input, with a state file that claims it for session `id`.
fn claimed_process(home: &Home, id: &str, program: &str, arguments: &str) -> Child {
    let mut shell = Command::new("/bin/sh");
    shell.arg0(format!("{program} {arguments}")).args(["-c", "echo; read _"]);
    let mut child = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    let state = json!({
        "provider": "claude-code",
        "external_id": id,
        "transcript_path": home.path("projects/p/s.jsonl"),
        "pid": child.id(),
    });
    home.write(&format!("../.confab/sync/claude-code/{id}.json"), &state.to_string());
    child
}

#[test]
fn a_go_daemon_is_stopped_and_a_process_with_its_old_pid_is_not() {
    let home = Home::new(Agent::ClaudeCode);
    let arguments = r#"hook session-start --bg-daemon {"external_id":"s-one"}"#;
    let mut daemon = claimed_process(&home, "s-one", "/a b/confab", arguments);
    let others = [
        claimed_process(&home, "s-two", "/a b/confab", arguments),
        claimed_process(&home, "s-on", "/bin/editor", arguments),
    ];
    let running = Daemon::running(&home.paths);
    assert_eq!(running.iter().map(|found| found.pid as u32).collect::<Vec<_>>(), [daemon.id()]);
    assert!(running[0].serves(&home.folder, &home.paths));
    assert!(!running[0].serves(&home.folder.clone().moved_to("/no/work".as_ref()), &home.paths));
    assert!(Daemon::stop_all(running).is_empty());
    assert_eq!(daemon.wait().unwrap().code(), None);
    for mut other in others {
        assert!(other.wait().unwrap().code().is_some(), "it ended only when its input closed");
    }
}
