//! The programs that Confab is compared with, each in a scratch home of its own.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use confab_testkit::{Backend, Sandbox};
use serde_json::json;

/// Peers look for updates and report usage.
pub fn require_loopback_only() {
    let devices = fs::read_to_string("/proc/net/dev").unwrap_or_default();
    let names: Vec<_> =
        devices.lines().filter_map(|line| Some(line.split_once(':')?.0.trim())).collect();
    assert_eq!(
        names,
        ["lo"],
        "run peers in a network namespace with only loopback; see docs/performance.md"
    );
}

pub struct Peer {
    pub sandbox: Sandbox,
    program: PathBuf,
}

impl Peer {
    pub fn new(program: &Path) -> Self {
        Self { sandbox: Sandbox::new(), program: program.into() }
    }

    /// The Go client, logged in and redacting.
    pub fn go(program: &Path, backend: &Backend) -> Self {
        let peer = Self::new(program);
        let redaction = json!({ "enabled": true, "use_default_patterns": true });
        peer.sandbox.configure(|config| {
            *config = json!({ "backend_url": backend.url(), "api_key": backend.key(), "auto_update": false, "redaction": redaction });
        });
        peer
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.sandbox.command(&self.program);
        command.args(arguments);
        command
    }
}
