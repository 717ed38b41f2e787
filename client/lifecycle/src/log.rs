//! The record of recent runs and warnings. Many hooks append to it at once, and none waits on it.

use std::{
    fs,
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use confab_proto::{Millis, Paths, hook::Event, private};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// How many runs and warnings a listing shows.
pub const SHOWN: usize = 20;

/// A file of this size replaces the older one. It holds [`SHOWN`] of the longest warnings.
const MAX_FILE_BYTES: u64 = 256 << 10;
const MAX_WARNING_BYTES: usize = 4096;

#[derive(Debug, Serialize, Deserialize)]
pub struct Run {
    pub at: Millis,
    pub session_id: Option<String>,
    pub event: Event,
    pub tool: Option<String>,
    /// Its origin and program.
    pub hook: String,
    pub outcome: Outcome,
    pub millis: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    #[default]
    Passed,
    Denied,
    Failed,
    TimedOut,
    Cancelled,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Warning {
    pub at: Millis,
    pub session_id: Option<String>,
    pub text: String,
}

pub struct Log {
    runs: PathBuf,
    warnings: PathBuf,
}

impl Log {
    pub fn new(paths: &Paths) -> Self {
        let file = |name| paths.state.join("hook-log").join(name);
        Self { runs: file("runs.jsonl"), warnings: file("warnings.jsonl") }
    }

    /// Oldest first.
    pub fn runs(&self) -> Vec<Run> {
        read(&self.runs)
    }

    /// Oldest first.
    pub fn warnings(&self) -> Vec<Warning> {
        read(&self.warnings)
    }

    /// A full disk must not change a gate's verdict, so a failure to write is ignored.
    pub(crate) fn add_run(&self, run: &Run) {
        append(&self.runs, run).ok();
    }

    pub(crate) fn add_warning(&self, session_id: Option<&str>, text: &str) {
        let text = text[..text.floor_char_boundary(MAX_WARNING_BYTES)].into();
        let session_id = session_id.map(str::to_owned);
        append(&self.warnings, &Warning { at: confab_proto::now(), session_id, text }).ok();
    }
}

fn append(path: &Path, entry: &impl Serialize) -> io::Result<()> {
    private::create_dir(path.parent().unwrap_or(path))?;
    let mut file = fs::File::options().append(true).create(true).mode(0o600).open(path)?;
    let line = serde_json::to_string(entry)? + "\n";
    file.write_all(line.as_bytes())?;
    // The lock and the second look keep two writers from both moving the file aside.
    if file.metadata()?.len() > MAX_FILE_BYTES
        && file.try_lock().is_ok()
        && path.metadata()?.len() > MAX_FILE_BYTES
    {
        fs::rename(path, older(path))?;
    }
    Ok(())
}

fn read<T: DeserializeOwned>(path: &Path) -> Vec<T> {
    let bytes = [&older(path), path].map(|path| fs::read(path).unwrap_or_default()).concat();
    bytes
        .split(|byte| *byte == b'\n')
        .filter_map(|line| serde_json::from_slice(line).ok())
        .collect()
}

fn older(path: &Path) -> PathBuf {
    path.with_extension("older.jsonl")
}
