//! What `show`, `restore`, `backup` and `verify` must do for every agent.

use std::{collections::BTreeMap, fs, path::PathBuf};

use confab_testkit::Sandbox;
use serde_json::{Value, json};

use super::samples::Sample;
use crate::{backup::unpacked, restore::files_under};

pub fn a_subagent_is_shown_after_a_call_in_every_format(sample: &Sample) {
    let sandbox = Sandbox::new();
    sample.install(&sandbox);
    sandbox.ctl(&["save", "--all"]).ok();
    let shown = sandbox.ctl_json(&["show", sample.id]);
    let entries = shown["entries"].as_array().unwrap();
    let start = entries.iter().position(|entry| entry["depth"] == 1).unwrap();
    assert!(entries[..start].iter().any(|entry| entry["kind"] == "tool_call"), "{shown:#}");
    assert!(entries.iter().all(|entry| entry["subagent_id"].is_null() == (entry["depth"] == 0)));
    for format in ["text", "markdown", "html", "jsonl"] {
        let text = sandbox.ctl(&["show", sample.id, "--format", format]).ok();
        assert!(text.contains(sample.prompt) && text.contains(sample.subagent_text), "{text}");
    }
}

pub fn deleted_files_are_restored_backed_up_and_verified(sample: &Sample) {
    let sandbox = Sandbox::new();
    sample.install(&sandbox);
    let folder = sandbox.home.join(sample.dir);
    let before = files_under(&folder);
    let verified = sandbox.ctl_json(&["verify"]);
    assert_eq!([&verified["sessions"], &verified["only_archived"]], [sample.sessions, 0]);
    fs::remove_dir_all(&folder).unwrap();
    assert_eq!(sandbox.ctl_json(&["verify"])["only_archived"], sample.sessions);

    let restored = sandbox.ctl_json(&["restore", sample.id]);
    assert!(restored["resume_command"].as_str().unwrap().ends_with(sample.id), "{restored:#}");
    let paths = restored["files"].as_array().unwrap().iter();
    let paths = paths.map(|file| PathBuf::from(file["path"].as_str().unwrap()));
    let files = BTreeMap::from_iter(paths.map(|path| (path.clone(), fs::read(path).unwrap())));
    assert!(files.len() >= 2, "it has a subagent or a side file: {restored:#}");
    for (path, bytes) in &files {
        if path.starts_with(&folder) {
            assert!(before[path] == *bytes, "{path:?}");
        } else {
            let import: Value = serde_json::from_slice(bytes).unwrap();
            assert_ne!(import["messages"], json!([]));
            assert!(restored["resume_command"].as_str().unwrap().contains(path.to_str().unwrap()));
        }
    }
    assert!(files_under(&folder).keys().all(|path| files.contains_key(path)));
    assert_eq!(sandbox.ctl_json(&["verify"])["lines"], verified["lines"]);

    sandbox.ctl(&["backup"]).ok();
    let copies = unpacked(&sandbox, &sandbox.home.join(".confab/backups"));
    assert!(files.values().all(|bytes| copies.values().any(|copy| copy == bytes)));
}
