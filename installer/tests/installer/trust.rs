//! Codex's trust records.

use std::os::unix::fs::symlink;

use confab_installer::HookState;
use confab_proto::{Agent, Environment, Folder};
use sha2::{Digest, Sha256};

use crate::{ADD, Home, REMOVE};

const CONFIG: &str = "config.toml";

fn record(home: &Home, file: &str, place: &str, hash: &str) -> String {
    let file = home.path(file);
    format!("[hooks.state.\"{}:{place}\"]\ntrusted_hash = \"sha256:{hash}\"\n", file.display())
}

#[test]
fn our_hooks_are_trusted_at_their_positions_with_the_capped_timeout() {
    let theirs = r#"{"hooks": {"SessionEnd": [{"hooks": [{"command": "notify"}]}]}}"#;
    let home = Home::new(Agent::Codex).with("hooks.json", theirs);
    home.apply(ADD);
    let hashed = format!(
        r#"{{"event_name":"session_end","hooks":[{{"async":false,"command":"{} session-end --provider codex","timeout":3,"type":"command"}}]}}"#,
        home.program("confab-hook")
    );
    let hash: String = Sha256::digest(hashed).iter().map(|byte| format!("{byte:02x}")).collect();
    assert!(home.read(CONFIG).contains(&record(&home, "hooks.json", "session_end:1:0", &hash)));

    home.write(CONFIG, &home.read(CONFIG).replace(&hash, "00"));
    assert_eq!(home.installer().hook_state().unwrap(), HookState::Untrusted);
    home.apply(ADD);
    assert_eq!(home.installer().hook_state().unwrap(), HookState::Installed);
}

#[test]
fn the_users_records_follow_their_hooks_when_the_go_block_goes() {
    let home = Home::new(Agent::Codex);
    let hook = |command| {
        format!("[[hooks.PreToolUse]]\n[[hooks.PreToolUse.hooks]]\ncommand = \"{command}\"\n")
    };
    let trust = |group, hash| record(&home, CONFIG, &format!("pre_tool_use:{group}:0"), hash);
    let parts = [
        hook("first"),
        trust(0, "aa"),
        "# >>> confab codex hooks >>>\n".into(),
        hook("/bin/confab hook pre-tool-use --provider codex"),
        trust(1, "60"),
        // Codex appends its own tables ahead of a closing comment.
        "[projects.x]\ntrust_level = \"trusted\"\n".into(),
        "# <<< confab codex hooks <<<\n".into(),
        hook("second") + &hook("third"),
        trust(3, "cc") + &trust(2, "bb"),
    ];
    home.write(CONFIG, &parts.concat());
    let diff = home.installer().preview(ADD).unwrap().changes[0].diff();
    assert!(diff.contains("/bin/confab hook") && !diff.contains("second"), "{diff}");
    home.apply(ADD);
    assert!(!home.path("hooks.json").exists(), "Codex warns when both files hold hooks");
    assert_eq!(home.installer().hook_state().unwrap(), HookState::Installed);
    home.apply(REMOVE);
    let moved = trust(2, "cc") + &trust(1, "bb");
    let expected = [&parts[0], &parts[1], &parts[5], &parts[7], &moved].map(String::as_str);
    assert_eq!(home.read(CONFIG), expected.concat());
}

#[test]
fn a_linked_folder_is_trusted_under_both_its_names() {
    let mut home = Home::new(Agent::Codex);
    let (named, real) = (home.folder.dir.clone(), home.paths.home.join("dotfiles"));
    std::fs::rename(&named, &real).unwrap();
    symlink(&real, &named).unwrap();
    home.folder = Folder::locate(Agent::Codex, &home.paths.home, &Environment::default());
    home.check_round_trip();
    home.apply(ADD);
    for dir in [named, real] {
        assert!(home.read(CONFIG).contains(&format!("{}/hooks.json:stop:0:0", dir.display())));
    }
}
