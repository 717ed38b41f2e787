//! What the stand-in has stored, and how it is set to behave.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

#[derive(Clone, Debug)]
pub enum Fault {
    /// Answers this, and stores nothing.
    Refuse(u16, &'static str),
    /// The same in plain text, as the rate limiter and proxies answer.
    Plain(u16, &'static str),
    /// A 429 that asks for this many seconds of quiet.
    RetryAfter(u32),
    Redirect(String),
    /// Stores nothing, and never answers.
    Hang,
    /// Stores, and then breaks the connection.
    LoseReply,
}

#[derive(Debug)]
pub struct State {
    pub key: String,
    pub sessions: Vec<Session>,
    pub requests: Vec<Request>,
    /// Requests that succeed but harm the real server's data.
    pub warnings: Vec<String>,
    /// `None` plays an older server.
    pub capabilities: Option<Value>,
    pub max_body_bytes: usize,
    pub max_chunks: usize,
    pub faults: Vec<(String, Fault)>,
    pub(super) down: bool,
    pub(super) sessions_made: usize,
}

impl Default for State {
    fn default() -> Self {
        Self {
            key: format!("cfb_{}", "standInKey".repeat(4)),
            sessions: Vec::new(),
            requests: Vec::new(),
            warnings: Vec::new(),
            capabilities: Some(
                json!({ "workflow_files": true, "workflow_journal": true, "opencode_subagents": true }),
            ),
            max_body_bytes: 16 << 20,
            max_chunks: 30_000,
            faults: Vec::new(),
            down: false,
            sessions_made: 0,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    /// Its JSON, without a chunk's lines.
    pub body: Value,
}

#[derive(Clone, Debug, Default)]
pub struct Session {
    pub id: String,
    pub provider: String,
    pub external_id: String,
    pub transcript_path: String,
    /// From init and the transcript's chunks: `cwd`, `git_info`, `summary` and so on.
    pub metadata: Map<String, Value>,
    pub files: BTreeMap<String, File>,
    pub events: Vec<Value>,
    pub links: Vec<Value>,
}

#[derive(Clone, Debug, Default)]
pub struct File {
    pub file_type: String,
    pub lines: Vec<String>,
    pub chunks: usize,
    /// Of its last chunk.
    pub metadata: Value,
}
