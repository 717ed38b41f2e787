//! Backups, links, modes, and files that must be left alone.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use confab_installer::Step;
use confab_proto::Agent;

use crate::{ADD, Home, REMOVE, is_backup};

const FILE: &str = "settings.json";

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

fn backups(home: &Home) -> Vec<PathBuf> {
    let entries = fs::read_dir(&home.folder.dir).unwrap().map(|entry| entry.unwrap().path());
    let mut backups: Vec<_> = entries.filter(|path| is_backup(path)).collect();
    backups.sort();
    backups
}

#[test]
fn a_chain_of_links_stays_and_its_target_keeps_its_mode() {
    let home = Home::new(Agent::Gemini).with("../dotfiles/real.json", "{}\n");
    let real = home.path("../dotfiles/real.json");
    fs::set_permissions(&real, Permissions::from_mode(0o664)).unwrap();
    symlink("real.json", home.path("../dotfiles/middle.json")).unwrap();
    symlink("../dotfiles/middle.json", home.path(FILE)).unwrap();
    home.apply(ADD);
    assert!(home.path(FILE).is_symlink() && home.path("../dotfiles/middle.json").is_symlink());
    assert!(fs::read_to_string(&real).unwrap().contains("confab-hook"));
    assert_eq!((mode(&real), mode(&backups(&home)[0])), (0o664, 0o664));
}

#[test]
fn the_last_five_backups_are_kept_and_the_go_clients_too() {
    let go_backup = "settings.json.confab-backup-20260101-120000";
    let home = Home::new(Agent::Gemini).with(FILE, "{\"a\": 1}").with(go_backup, "");
    for _ in 0..4 {
        home.apply(ADD);
        home.apply(REMOVE);
    }
    home.apply(ADD);
    let backups = backups(&home);
    assert_eq!((backups.len(), &backups[0]), (6, &home.path(go_backup)));
    assert_eq!(fs::read_to_string(&backups[5]).unwrap(), "{\"a\": 1}");
}

#[test]
fn a_file_that_cannot_be_edited_is_named_with_the_cause() {
    let check = |text: &[u8], cause| {
        let home = Home::new(Agent::Gemini);
        fs::write(home.path(FILE), text).unwrap();
        for step in [Step::AddHooks, Step::RemoveHooks] {
            let message = home.refusal(step);
            assert!(message.contains(FILE) && message.contains(cause), "{message}");
        }
    };
    check(b"{\n  \"a\": 1\n  \"b\": 2\n}", "line 2");
    check(b"null", "does not hold an object");
    check(b"{\"hooks\": []}", "`hooks` is not an object");
    check(b"\xff\xfe{\0}\0", "not UTF-8");
    check(&[b'['; 100_000], "left alone");
}

#[test]
fn broken_toml_is_placed_without_quoting_it() {
    let home = Home::new(Agent::Codex).with("config.toml", "a = 1\ntoken = hunter2\n");
    let message = home.refusal(Step::AddHooks);
    assert!(message.contains("line 2 column 9") && !message.contains("hunter2"), "{message}");
}

#[test]
fn a_read_only_file_and_a_dangling_link_are_left_alone() {
    let home = Home::new(Agent::Gemini).with(FILE, "{}");
    fs::set_permissions(home.path(FILE), Permissions::from_mode(0o444)).unwrap();
    assert!(home.refusal(Step::AddHooks).contains("read-only"));
    assert!(home.apply(REMOVE).changes.is_empty());
    fs::remove_file(home.path(FILE)).unwrap();
    symlink("gone.json", home.path(FILE)).unwrap();
    assert!(home.refusal(Step::AddHooks).contains("links to a missing file"));
}

#[test]
fn one_broken_file_does_not_hold_back_another() {
    let home = Home::new(Agent::Cursor).with("mcp.json", "{");
    let outcome = home.installer().apply(ADD).unwrap();
    assert_eq!((outcome.failed(Step::AddHooks), outcome.failed(Step::AddMcp)), (false, true));
    assert!(home.read("hooks.json").contains("confab-hook"));
}

#[test]
fn a_preview_writes_nothing_and_its_diff_hides_the_users_values() {
    for text in [
        "{\n  \"key\": \"hunter2\" // hunter2\n}\n",
        r#"{"a":"\\","b":"\"hunter2","hooks":{},/* hunter2 */"c":["hunter2"]}"#,
    ] {
        let home = Home::new(Agent::Gemini).with(FILE, text);
        let diff = home.installer().preview(ADD).unwrap().changes[0].diff();
        assert!(diff.contains("stop --provider gemini") && !diff.contains("hunter2"), "{diff}");
        assert_eq!((home.read(FILE).as_str(), home.paths.root.exists()), (text, false));
    }
}
