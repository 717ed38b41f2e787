//! `restore`: what it writes, what it leaves alone, and that capture repeats nothing after it.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::{MetadataExt, symlink},
    path::{Path, PathBuf},
};

use confab_testkit::{Sandbox, claude::Session, token};
use serde_json::Value;

const FORK: &str = "01a2d64d-9b85";
const BASE: &str = "01a2d64c-2a47";

pub fn files_under(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let files = walkdir::WalkDir::new(dir).into_iter().flatten();
    let files = files.filter(|entry| entry.file_type().is_file());
    files.map(|file| (file.path().into(), fs::read(file.path()).unwrap())).collect()
}

fn outcomes(restored: &Value) -> Vec<&str> {
    let files = restored["files"].as_array().unwrap();
    files.iter().map(|file| file["outcome"].as_str().unwrap()).collect()
}

#[test]
fn a_file_comes_back_exactly_private_and_new_and_no_line_repeats() {
    let (sandbox, backend) = Sandbox::with_backend();
    let session = Session::at(&sandbox, "gone", ".claude", &sandbox.home.join("it's here"));
    let mut lines = session.write_prompts(2);
    let secret = session.prompt_line(&token());
    session.write_bytes(format!("{secret}\r\n{{\"half\":"));
    sandbox.ctl(&["save", "gone"]).ok();
    let original = fs::read(&session.path).unwrap();
    fs::remove_dir_all(sandbox.home.join(".claude")).unwrap();

    let said = sandbox.ctl(&["restore", "go"]).ok();
    let resume = format!("cd \"{}\" && claude --resume gone\n", session.cwd.display());
    assert!(said.contains(&resume) && said.contains("is gone; make it again"), "{said}");
    assert_eq!(fs::read(&session.path).unwrap(), original);
    let file = session.path.metadata().unwrap();
    assert_eq!(file.mode() & 0o777, 0o600);
    assert!(file.modified().unwrap().elapsed().unwrap().as_secs() < 3600);
    assert_eq!(outcomes(&sandbox.ctl_json(&["restore", "gone"])), ["unchanged"]);

    session.write_bytes("2}\n");
    lines.extend([secret.replace(&token(), "[REDACTED:GITHUB_TOKEN]"), r#"{"half":2}"#.into()]);
    sandbox.ctl(&["save", "gone"]).ok();
    assert_eq!(backend.lines("gone"), lines);
}

#[test]
fn an_earlier_version_replaces_the_file_only_with_force_and_loses_nothing() {
    let (sandbox, backend) = Sandbox::with_backend();
    let session = Session::new(&sandbox, "rewound");
    let mut lines = session.write_prompts(3);
    let first = fs::read(&session.path).unwrap();
    sandbox.ctl(&["save", "rewound"]).ok();
    lines.push(session.prompt_line("Another way"));
    let second = format!("{}\n{}\n", lines[0], lines[3]);
    fs::rename(sandbox.write("draft", &second), &session.path).unwrap();

    assert!(sandbox.ctl(&["restore", "rewound"]).ok().contains("1 other version"));
    let versions = sandbox.ctl_json(&["restore", "rewound", "--versions"]);
    assert_eq!([&versions[0]["lines"], &versions[1]["lines"]], [3, 2]);
    assert!(
        sandbox.ctl(&["restore", "rewound", "--version", "9"]).failed().contains("no version 9")
    );
    assert!(sandbox.ctl(&["restore", "rewound", "--version", "1"]).failed().contains("--force"));
    assert_eq!(fs::read_to_string(&session.path).unwrap(), second);

    for (number, expected) in [("1", &*first), ("2", second.as_bytes())] {
        let restored = sandbox.ctl_json(&["restore", "rewound", "--version", number, "--force"]);
        assert_eq!(outcomes(&restored), ["replaced"]);
        assert_eq!(fs::read(&session.path).unwrap(), expected);
        sandbox.ctl(&["save", "rewound"]).ok();
        assert_eq!(backend.lines("rewound"), lines);
    }
}

#[test]
fn an_emptied_file_gets_what_it_last_held() {
    let sandbox = Sandbox::new();
    let session = Session::new(&sandbox, "emptied");
    session.write_prompts(2);
    let original = fs::read(&session.path).unwrap();
    sandbox.ctl(&["save", "emptied"]).ok();
    fs::write(&session.path, "").unwrap();
    sandbox.ctl(&["restore", "emptied", "--force"]).ok();
    assert_eq!(fs::read(&session.path).unwrap(), original);
}

#[test]
fn nothing_is_written_through_a_link() {
    let sandbox = Sandbox::new();
    let session = Session::new(&sandbox, "linked");
    session.write_prompts(1);
    sandbox.ctl(&["save", "linked"]).ok();
    let outside = sandbox.write("outside/notes", "mine");

    fs::remove_file(&session.path).unwrap();
    symlink(&outside, &session.path).unwrap();
    assert!(sandbox.ctl(&["restore", "linked"]).failed().contains("--force"));
    sandbox.ctl(&["restore", "linked", "--force"]).ok();

    let project = session.path.parent().unwrap();
    fs::remove_dir_all(project).unwrap();
    symlink(outside.parent().unwrap(), project).unwrap();
    assert!(sandbox.ctl(&["restore", "linked", "--force"]).failed().contains("leads out of"));
    assert_eq!(files_under(&sandbox.home.join("outside")), [(outside, b"mine".into())].into());
}

#[test]
fn a_fork_brings_its_bases_back_whole() {
    let sandbox = Sandbox::new();
    sandbox.copy_samples("codex/sessions", ".codex/sessions");
    let folder = sandbox.home.join(".codex");
    let mut expected = files_under(&folder);
    expected.retain(|path, _| [FORK, BASE].iter().any(|id| path.to_str().unwrap().contains(id)));
    let lines = sandbox.ctl_json(&["verify"])["lines"].clone();
    fs::remove_dir_all(&folder).unwrap();

    assert_eq!(outcomes(&sandbox.ctl_json(&["restore", FORK])), ["restored"; 3]);
    assert!(files_under(&folder) == expected);
    assert_eq!(outcomes(&sandbox.ctl_json(&["restore", BASE])), ["unchanged"; 2]);
    assert_eq!(sandbox.ctl_json(&["verify"])["lines"], lines);
}

#[test]
fn a_packed_rollout_is_left_alone_and_an_archived_one_comes_back_among_the_live() {
    let sandbox = Sandbox::new();
    sandbox.copy_samples("codex/sessions", "samples");
    let id = "01a2d651-5f86";
    let mut samples = files_under(&sandbox.home.join("samples")).into_iter();
    let (path, bytes) = samples.find(|(path, _)| path.to_str().unwrap().contains(id)).unwrap();
    let name = path.file_name().unwrap().to_str().unwrap();
    let live = format!(".codex/sessions/2027/01/02/{name}");
    let packed = sandbox.write(format!("{live}.zst"), zstd::encode_all(&*bytes, 1).unwrap());
    assert_eq!(outcomes(&sandbox.ctl_json(&["restore", id])), ["unchanged"]);
    let lines = sandbox.ctl_json(&["verify"])["lines"].clone();

    fs::rename(packed, sandbox.write(format!(".codex/archived_sessions/{name}.zst"), "")).unwrap();
    sandbox.ctl(&["verify"]).ok();
    assert_eq!(outcomes(&sandbox.ctl_json(&["restore", id])), ["restored"]);
    assert!(fs::read(sandbox.home.join(live)).unwrap() == bytes);
    assert_eq!(sandbox.ctl_json(&["verify"])["lines"], lines);
}
