//! Sessions of real agents are deleted, found, restored and resumed with their history.
//!
//! These run only with `--ignored`, and need `CONFAB_DRIVE_AGENT`.

use std::{collections::HashSet, fs, path::PathBuf};

use confab_testkit::{Sandbox, wait_for};
use serde_json::Value;

const FIRST_TURN: [&str; 6] =
    ["--prompt", "Remember quokka", "--subagent", "Look around.", "--reply", "Noted wombat"];

struct Trial {
    sandbox: Sandbox,
    driver: &'static str,
    repository: PathBuf,
}

impl Trial {
    /// Runs the first turn, and returns the session's id too.
    fn begin(driver: &'static str) -> (Self, String) {
        let sandbox = Sandbox::new();
        let trial = Self { repository: sandbox.repository("shop"), sandbox, driver };
        trial.drive(&FIRST_TURN);
        trial.sandbox.ctl(&["verify"]).ok();
        let id = trial.sandbox.ctl_json(&["list"])[0]["id"].as_str().unwrap().into();
        (trial, id)
    }

    fn drive(&self, arguments: &[&str]) {
        self.sandbox.drive_agent(self.driver, &self.repository, arguments).ok();
    }

    /// Deletes the agent's whole folder, and restores the session that holds `word`.
    fn lose_and_restore(&self, dir: &str, word: &str) -> Value {
        self.sandbox.ctl(&["verify"]).ok();
        fs::remove_dir_all(self.sandbox.home.join(dir)).unwrap();
        let id = wait_for("search finds the session", || {
            self.sandbox.ctl_json(&["search", word])["hits"][0]["session"]["id"]
                .as_str()
                .map(String::from)
        });
        self.sandbox.ctl_json(&["restore", &id])
    }

    /// Checks that the model is sent `history`, and that the archive repeats nothing.
    fn resume(&self, id: &str, history: &[&str]) {
        let log = self.sandbox.home.join("requests.jsonl");
        let turn = ["--prompt", "Again", "--reply", "Resumed", "--requests", log.to_str().unwrap()];
        self.drive(&[&["--resume", id], &turn[..]].concat());
        let requests = fs::read_to_string(log).unwrap();
        let has_all = |request: &str| history.iter().all(|text| request.contains(text));
        assert!(requests.lines().any(has_all), "no request has {history:?}");

        self.sandbox.ctl(&["verify"]).ok();
        let shown = self.sandbox.ctl_json(&["show", id]);
        let entries = shown["entries"].as_array().unwrap().iter();
        let said = entries.filter(|it| it["kind"] == "prompt" || it["kind"] == "reply");
        let said = Vec::from_iter(said.map(|entry| entry["text"].as_str().unwrap()));
        assert_eq!(said.last(), Some(&"Resumed"));
        assert_eq!(HashSet::<_>::from_iter(&said).len(), said.len(), "{said:?}");
    }
}

fn is_resumed_from_files(driver: &'static str, dir: &str) {
    let (trial, id) = Trial::begin(driver);
    assert_eq!(trial.lose_and_restore(dir, "quokka")["id"], id);
    trial.resume(&id, &["Remember quokka", "Noted wombat"]);
}

#[test]
#[ignore = "runs a real agent"]
fn claude_code() {
    is_resumed_from_files("claude-code", ".claude");
}

#[test]
#[ignore = "runs a real agent"]
fn gemini() {
    is_resumed_from_files("gemini", ".gemini");
}

#[test]
#[ignore = "runs a real agent"]
fn copilot() {
    is_resumed_from_files("copilot", ".copilot");
}

#[test]
#[ignore = "runs a real agent"]
fn a_codex_fork() {
    let (trial, base) = Trial::begin("codex");
    // The driver's own first word, `exec`, becomes the name of the file for the last message.
    let fork = ["exec", "fork", &base, "--output-last-message"].map(|word| format!("--arg={word}"));
    let turn = ["--prompt", "Forked platypus", "--reply", "Noted echidna"];
    trial.drive(&[&fork.each_ref().map(String::as_str), &turn[..]].concat());

    let restored = trial.lose_and_restore(".codex", "platypus");
    assert_ne!(restored["id"], base);
    assert!(restored["files"][0]["path"].as_str().unwrap().contains(&base), "{restored:#}");
    trial.resume(restored["id"].as_str().unwrap(), &["Remember quokka", "Forked platypus"]);
}

fn is_resumed_after_an_import(driver: &'static str) {
    let (trial, id) = Trial::begin(driver);
    let restored = trial.lose_and_restore(".local/share/opencode", "quokka");
    let (imports, _) = restored["resume_command"].as_str().unwrap().rsplit_once(" && ").unwrap();
    // Version 2 would otherwise leave a background service behind.
    let imports = imports.replace("session import", "session import --standalone");
    // Only the driver may run the agent, so another session runs the commands.
    trial.drive(&["--shell", &imports]);
    trial.resume(&id, &["Remember quokka", "Noted wombat"]);
}

#[test]
#[ignore = "runs a real agent"]
fn opencode_1() {
    is_resumed_after_an_import("opencode");
}

#[test]
#[ignore = "runs a real agent"]
fn opencode_2() {
    is_resumed_after_an_import("opencode2");
}
