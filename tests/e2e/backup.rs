//! `backup`: private copies that `gzip` alone can read.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::{MetadataExt, symlink},
    path::Path,
};

use confab_testkit::{Sandbox, claude::Session, token};

use crate::restore::files_under;

/// Each copy under `dir`, by its path from there.
pub fn unpacked(sandbox: &Sandbox, dir: &Path) -> BTreeMap<String, Vec<u8>> {
    let unpack = |path: &Path| {
        let gzip = sandbox.command("gzip").arg("-dc").arg(path).output().unwrap();
        assert!(gzip.status.success(), "{path:?}");
        (path.strip_prefix(dir).unwrap().to_str().unwrap().into(), gzip.stdout)
    };
    files_under(dir).keys().map(|path| unpack(path)).collect()
}

fn name(sandbox: &Sandbox, project: &str, session: &Session) -> String {
    let relative = session.path.strip_prefix(sandbox.home.join(".claude")).unwrap();
    format!("{project}/claude-code/{}.gz", relative.display())
}

#[test]
fn copies_are_original_private_and_written_only_when_they_would_change() {
    let sandbox = Sandbox::new();
    let sessions = ["one", "two"].map(|id| Session::new(&sandbox, id));
    sessions.iter().for_each(|session| session.write_lines(&[session.prompt_line(&token())]));
    let dir = sandbox.home.join("copies");
    let backup = |more: &[&str]| {
        let report = sandbox.ctl_json(&[&["backup", "--output-dir", "copies"], more].concat());
        (report["written"].as_array().unwrap().len(), report["unchanged"].as_u64().unwrap())
    };
    assert_eq!(backup(&["--dry-run"]), (2, 0));
    assert!(!dir.exists());
    assert_eq!([backup(&[]), backup(&[])], [(2, 0), (0, 2)]);
    sessions[0].write_prompts(1);
    assert_eq!(backup(&[]), (1, 1));

    let cut = dir.join(name(&sandbox, "shop", &sessions[1]));
    fs::write(&cut, &fs::read(&cut).unwrap()[..100]).unwrap();
    assert_eq!(backup(&[]), (1, 1));

    let expected =
        sessions.iter().map(|it| (name(&sandbox, "shop", it), fs::read(&it.path).unwrap()));
    assert_eq!(unpacked(&sandbox, &dir), expected.collect());
    for entry in walkdir::WalkDir::new(&dir) {
        assert_eq!(entry.unwrap().metadata().unwrap().mode() & 0o077, 0);
    }
}

#[test]
fn what_a_rewrite_dropped_has_a_copy_of_its_own() {
    let sandbox = Sandbox::new();
    let session = Session::new(&sandbox, "rewound");
    let lines = session.write_prompts(2);
    let before = fs::read(&session.path).unwrap();
    sandbox.ctl(&["backup"]).ok();
    let after = format!("{}\n", lines[0]);
    fs::rename(sandbox.write("draft", &after), &session.path).unwrap();
    sandbox.ctl(&["backup"]).ok();
    let copies = unpacked(&sandbox, &sandbox.home.join(".confab/backups"));
    assert_eq!(Vec::from_iter(copies.into_values()), [before, after.into()]);
}

#[test]
fn repo_takes_any_folder_of_one_repository() {
    let sandbox = Sandbox::new();
    let [api, _] = ["api", "web"].map(|name| {
        let session = Session::at(&sandbox, name, ".claude", &sandbox.repository(name));
        session.write_prompts(1);
        session
    });
    sandbox.write("api/src/main.rs", "");
    sandbox.ctl(&["backup", "--repo", "api/src"]).ok();
    let copies = unpacked(&sandbox, &sandbox.home.join(".confab/backups"));
    assert_eq!(Vec::from_iter(copies.into_keys()), [name(&sandbox, "api", &api)]);
    assert!(sandbox.ctl(&["backup", "--repo", "typo"]).failed().contains("no archived session"));
    let error = sandbox.ctl(&["backup", "--output-dir", "api/src/main.rs"]).failed();
    assert!(error.contains("cannot write"), "{error}");
}

#[test]
fn nothing_is_written_through_a_link_in_the_output_folder() {
    let sandbox = Sandbox::new();
    Session::new(&sandbox, "one").write_prompts(1);
    let [copies, outside] = ["copies", "outside"].map(|name| sandbox.home.join(name));
    [&copies, &outside].iter().for_each(|dir| fs::create_dir(dir).unwrap());
    symlink(&outside, copies.join("shop")).unwrap();
    assert!(sandbox.ctl(&["backup", "--output-dir", "copies"]).failed().contains("leads out of"));
    assert!(files_under(&outside).is_empty());
}
