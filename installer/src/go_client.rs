//! What the Go client leaves running once its hooks are gone: one daemon for each session.

use std::{
    fs,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use confab_proto::{Agent, Folder, Paths};
use rustix::process::{Pid, Signal, kill_process};
use serde::Deserialize;

use crate::command::has_name;

/// The comments around its block in a TOML file.
pub(crate) const MARKERS: [&str; 2] =
    ["# >>> confab codex hooks >>>", "# <<< confab codex hooks <<<"];

/// A daemon gives itself 30 s for its last upload.
const STOP_TIMEOUT: Duration = Duration::from_secs(35);

/// A daemon's state file.
#[derive(Debug, Deserialize)]
pub struct Daemon {
    pub pid: i32,
    external_id: String,
    /// Early versions knew one agent, and did not name it.
    provider: Option<Agent>,
    #[serde(default)]
    transcript_path: PathBuf,
}

impl Daemon {
    /// The daemons that are running now.
    pub fn running(paths: &Paths) -> Vec<Self> {
        let entries = |dir: &Path| fs::read_dir(dir).into_iter().flatten().flatten();
        let top: Vec<_> = entries(&paths.root.join("sync")).map(|entry| entry.path()).collect();
        let nested = top.iter().flat_map(|dir| entries(dir)).map(|entry| entry.path());
        nested
            .chain(top.iter().cloned())
            .filter(|file| file.extension().is_some_and(|ending| ending == "json"))
            .filter_map(|file| serde_json::from_slice::<Self>(&fs::read(file).ok()?).ok())
            .filter(Self::is_running)
            .collect()
    }

    /// Whether it uploads a session of `folder`.
    pub fn serves(&self, folder: &Folder, paths: &Paths) -> bool {
        let transcript = paths.resolve(&self.transcript_path);
        // For an agent with a database, the Go client uploads its own export, or names no file.
        let exported = !self.transcript_path.is_absolute()
            || transcript.starts_with(paths.resolve(&paths.root));
        self.provider.is_none_or(|agent| agent == folder.agent)
            && (exported || transcript.starts_with(&folder.data))
    }

    /// Asks each to make its last upload and exit. Returns those that have not done so in time.
    pub fn stop_all(mut daemons: Vec<Self>) -> Vec<Self> {
        daemons.retain(Self::is_running);
        for pid in daemons.iter().filter_map(|daemon| Pid::from_raw(daemon.pid)) {
            // One that cannot be signalled is still running at the end, and is reported then.
            let _ = kill_process(pid, Signal::TERM);
        }
        let deadline = Instant::now() + STOP_TIMEOUT;
        while !daemons.is_empty() && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(20));
            daemons.retain(Self::is_running);
        }
        daemons
    }

    /// A state file outlives a killed daemon and pids are reused, so the process must also be the
    /// Go client, started as a daemon for this session.
    fn is_running(&self) -> bool {
        let line = (self.pid > 1).then(|| command_line(self.pid)).flatten().unwrap_or_default();
        line.split_once(" --bg-daemon").is_some_and(|(start, session)| {
            let program = [" hook ", " sync "].iter().find_map(|word| start.rsplit_once(word));
            program.is_some_and(|(program, _)| has_name(program, "confab"))
                && session.contains(&self.external_id)
        })
    }
}

#[cfg(target_os = "linux")]
fn command_line(pid: i32) -> Option<String> {
    let words = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
    Some(String::from_utf8_lossy(&words).replace('\0', " "))
}

#[cfg(not(target_os = "linux"))]
fn command_line(pid: i32) -> Option<String> {
    crate::manager::output("ps", &["-ww", "-o", "args=", "-p", &pid.to_string()]).ok()
}
