//! Asks git about a repository without letting the repository run anything.

use std::{collections::HashMap, path::Path, process::Stdio, time::Duration};

use confab_proto::GIT_USER_VARIABLES;
use tokio::{io::AsyncReadExt, process::Command};

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_OUTPUT_BYTES: u64 = 16 << 20;

/// The service has no shell's `PATH`.
const PATH: &str = "/opt/homebrew/bin:/usr/local/bin:/usr/bin:/bin:/run/current-system/sw/bin";

/// The settings through which a read would start a program that the repository chose. A caller
/// that shows diffs also passes `--no-ext-diff --no-textconv`.
const INERT: [&str; 4] = [
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "log.showSignature=false",
    "protocol.allow=never",
];

/// What a read-only git command prints in `dir`, or `None` if it fails or takes too long.
pub async fn read(dir: &Path, arguments: &[&str]) -> Option<String> {
    read_as_user(dir, arguments, &HashMap::new()).await
}

/// The same, with the identity and the time zone of the shell that has this `environment`.
pub async fn read_as_user(
    dir: &Path,
    arguments: &[&str],
    environment: &HashMap<String, String>,
) -> Option<String> {
    let mut git = Command::new("git");
    git.env_clear()
        .envs(GIT_USER_VARIABLES.iter().filter_map(|name| environment.get_key_value(*name)))
        .envs(std::env::var_os("HOME").map(|home| ("HOME", home)))
        .envs([
            ("PATH", PATH),
            ("LC_ALL", "C"),
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("GIT_ALLOW_PROTOCOL", ""),
        ])
        .arg("--no-pager")
        .args(INERT.iter().flat_map(|setting| ["-c", setting]))
        .args(arguments)
        .current_dir(dir)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true);
    let run = async {
        let mut child = git.spawn().ok()?;
        let mut output = Vec::new();
        child.stdout.take()?.take(MAX_OUTPUT_BYTES).read_to_end(&mut output).await.ok()?;
        child.wait().await.ok()?.success().then(|| String::from_utf8_lossy(&output).into_owned())
    };
    tokio::time::timeout(TIMEOUT, run).await.ok()?
}
