//! The archive as a whole: `search`, `stats`, `forget` and the retention limit.

mod removal;
mod search;
mod stats;

use std::fs;

use confab_testkit::{Sandbox, claude::Session};
use serde_json::Value;

/// A session of one prompt.
fn session<'a>(sandbox: &'a Sandbox, id: &str, prompt: &str) -> Session<'a> {
    let session = Session::new(sandbox, id);
    session.write_lines(&[session.prompt_line(prompt)]);
    session
}

fn with(line: String, field: &str, value: &str) -> String {
    let mut line: Value = serde_json::from_str(&line).unwrap();
    line[field] = value.into();
    line.to_string()
}

/// The ids of the sessions that a search finds, the best first.
#[track_caller]
fn found(sandbox: &Sandbox, arguments: &[&str]) -> Vec<String> {
    let reply = sandbox.ctl_json(&[&["search"], arguments].concat());
    let hits = reply["hits"].as_array().unwrap().iter();
    hits.map(|hit| hit["session"]["id"].as_str().unwrap().into()).collect()
}

/// Whether a database, its log or the spool holds these bytes.
fn is_stored(sandbox: &Sandbox, text: &str) -> bool {
    let dirs = [sandbox.paths.state.clone(), sandbox.paths.spool()];
    let files = dirs.iter().flat_map(|dir| fs::read_dir(dir).into_iter().flatten().flatten());
    files
        .filter_map(|file| fs::read(file.path()).ok())
        .any(|bytes| String::from_utf8_lossy(&bytes).contains(text))
}
