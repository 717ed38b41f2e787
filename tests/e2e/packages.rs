//! The two ways of installing: a release archive through the install script, and `cargo install`.

use std::{fs, path::PathBuf, process::Command};

use confab_installer::programs;
use confab_proto::VERSION;
use confab_testkit::{
    Ran, Sandbox,
    claude::Session,
    releases::{ReleaseHost, stem},
    repository, wait_for, wait_until,
};
use serde_json::{Value, json};

use crate::agents::{sessions, texts};

/// Packages and signs the programs under test.
fn publish(sandbox: &Sandbox) -> ReleaseHost {
    let host = ReleaseHost::start(sandbox);
    let mut package = sandbox.command(repository().join("packaging/package.sh"));
    Ran::of(package.arg(&sandbox.programs).arg(&host.dir), b"").ok();
    host.sign(sandbox);
    host
}

fn run_script(sandbox: &Sandbox, variables: &[(&str, &str)]) -> Ran {
    let script = fs::read(repository().join("packaging/install.sh")).unwrap();
    Ran::of(sandbox.command("sh").envs(variables.iter().copied()), &script)
}

fn install_archive(sandbox: &Sandbox, host: &ReleaseHost) -> PathBuf {
    run_script(sandbox, &[("CONFAB_RELEASE_URL", &host.url())]).ok();
    sandbox.home.join(".local/bin")
}

/// Installs the last commit. Cargo needs the real environment, to find its registry and toolchain.
fn install_with_cargo(sandbox: &Sandbox) -> PathBuf {
    let (root, url) = (sandbox.home.join(".cargo"), format!("file://{}", repository().display()));
    let commit = sandbox.git(&repository(), &["rev-parse", "HEAD"]);
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["install", "--debug", "--locked", "--git", &url, "--rev", &commit, "confab"]);
    cargo.arg("--target-dir").arg(repository().join("target/installed"));
    // With `--git`, cargo would not look for these by itself.
    let configs: Vec<_> =
        repository().ancestors().map(|dir| dir.join(".cargo/config.toml")).collect();
    for config in configs.iter().rev().filter(|file| file.exists()) {
        cargo.arg("--config").arg(config);
    }
    Ran::of(cargo.arg("--root").arg(&root), b"").ok();
    root.join("bin")
}

fn set_up(sandbox: &mut Sandbox, programs: PathBuf) {
    sandbox.programs = programs;
    sandbox.ctl(&["setup", "--provider", "claude-code"]).ok();
}

/// Fires the hook as Claude Code would: by the command in its settings.
fn assert_captures(sandbox: &Sandbox) {
    let settings = fs::read(sandbox.home.join(".claude/settings.json")).unwrap();
    let settings: Value = serde_json::from_slice(&settings).unwrap();
    let command = settings["hooks"]["Stop"][0]["hooks"][0]["command"].as_str().unwrap();
    let session = Session::new(sandbox, "installed");
    session.write_prompts(3);
    let payload = json!({ "session_id": session.id, "transcript_path": session.path });
    Ran::of(sandbox.command("sh").args(["-c", command]), payload.to_string().as_bytes()).ok();
    sandbox.wait_archived("installed", 3);
}

#[test]
fn the_install_script_gives_programs_that_capture_a_session() {
    let mut sandbox = Sandbox::with_home_at("my home");
    let host = publish(&sandbox);
    let listing = Ran::of(sandbox.command("tar").arg("-tzf").arg(host.archive(VERSION)), b"").ok();
    for file in [
        "LICENSE",
        "share/man/man1/confabctl.1",
        "share/man/man1/confabctl-hooks-add.1",
        "share/bash-completion/completions/confabctl",
        "share/zsh/site-functions/_confabctl",
        "share/fish/vendor_completions.d/confabctl.fish",
    ] {
        assert!(listing.contains(&format!("{}/{file}\n", stem(VERSION))), "{listing}");
    }
    let programs = install_archive(&sandbox, &host);
    set_up(&mut sandbox, programs);
    assert_captures(&sandbox);
}

#[test]
#[ignore = "a debug build is slow to unpack the real programs"]
fn an_older_installation_updates_to_the_archive() {
    let mut sandbox = Sandbox::new();
    let host = publish(&sandbox);
    host.configure(&sandbox);
    let old = VERSION.replace(|c: char| c.is_ascii_digit(), "0");
    for name in programs::ALL {
        sandbox.copy_program_as(name, &old, &sandbox.bin.join(name));
    }
    let old_programs = sandbox.bin.clone();
    set_up(&mut sandbox, old_programs);
    sandbox.programs = sandbox.home.join(".local/bin");
    assert_eq!(sandbox.ctl(&["update"]).ok(), format!("Updated Confab from {old} to {VERSION}.\n"));
    assert_eq!(sandbox.ctl_json(&["version"])["version"], VERSION);
    assert_captures(&sandbox);
}

#[test]
fn the_install_script_installs_nothing_that_it_cannot_check() {
    let sandbox = Sandbox::new();
    let host = ReleaseHost::start(&sandbox);
    let refused = |variables: &[(&str, &str)], cause: &str| {
        let error = run_script(&sandbox, variables).failed();
        assert!(error.contains(cause), "{error}");
        assert_eq!(fs::read_dir(&sandbox.home).unwrap().count(), 0);
    };
    let url = ("CONFAB_RELEASE_URL", &*host.url());
    refused(&[], "set CONFAB_RELEASE_URL");
    refused(&[("CONFAB_RELEASE_URL", "releases")], "must start with https://");
    refused(&[url, ("CONFAB_VERSION", "v1.2.3")], "cannot download checksums.txt");
    assert_eq!(host.requests_for("/releases/download/v1.2.3/checksums.txt"), 1);

    fs::write(host.dir.join("confab-1.2.3-vax-vms.tar.gz"), "other").unwrap();
    host.sign(&sandbox);
    refused(&[url], "has no archive for");
    fs::write(host.archive("1.2.3"), "whole").unwrap();
    host.sign(&sandbox);
    fs::write(host.archive("1.2.3"), "cut").unwrap();
    refused(&[url], "does not match its checksum");
}

#[test]
#[ignore = "builds the programs again"]
fn cargo_install_gives_programs_that_capture_a_session() {
    let mut sandbox = Sandbox::new();
    let programs = install_with_cargo(&sandbox);
    set_up(&mut sandbox, programs);
    assert_captures(&sandbox);
}

mod real_agent {
    use super::*;

    fn assert_captures_claude_code(install: fn(&Sandbox) -> PathBuf) {
        let mut sandbox = Sandbox::new();
        let programs = install(&sandbox);
        set_up(&mut sandbox, programs);
        sandbox.drive_agent("claude-code", &sandbox.repository("shop"), &["--reply", "Done"]).ok();
        let session = wait_for("the session is listed", || sessions(&sandbox).pop());
        let id = session["id"].as_str().unwrap();
        wait_until("the reply is captured", || texts(&sandbox, id, "reply") == ["Done"]);
    }

    #[test]
    #[ignore = "runs a real agent"]
    fn is_captured_by_the_archives_programs() {
        assert_captures_claude_code(|sandbox| install_archive(sandbox, &publish(sandbox)));
    }

    #[test]
    #[ignore = "builds the programs again, and runs a real agent"]
    fn is_captured_by_cargos_programs() {
        assert_captures_claude_code(install_with_cargo);
    }
}
