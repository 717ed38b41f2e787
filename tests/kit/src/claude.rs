//! A made-up Claude Code session, which a test writes to and fires hooks for.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
};

use serde_json::{Value, json};

use crate::Sandbox;

pub struct Session<'a> {
    sandbox: &'a Sandbox,
    pub id: String,
    pub cwd: PathBuf,
    pub path: PathBuf,
}

impl<'a> Session<'a> {
    /// In `~/shop`, with no file yet.
    pub fn new(sandbox: &'a Sandbox, id: &str) -> Self {
        Self::at(sandbox, id, ".claude", &sandbox.home.join("shop"))
    }

    /// `folder` is Claude Code's, under the home.
    pub fn at(sandbox: &'a Sandbox, id: &str, folder: &str, cwd: &Path) -> Self {
        let slug = cwd.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let path =
            sandbox.home.join(folder).join("projects").join(slug).join(format!("{id}.jsonl"));
        Self { sandbox, id: id.into(), cwd: cwd.into(), path }
    }

    /// The transcript's name on the backend.
    pub fn file_name(&self) -> String {
        format!("{}.jsonl", self.id)
    }

    pub fn prompt_line(&self, text: &str) -> String {
        self.line("user", json!({ "role": "user", "content": text }))
    }

    pub fn reply_line(&self, text: &str) -> String {
        let message = json!({
            "id": format!("msg_{}", serial()),
            "type": "message",
            "role": "assistant",
            "model": "claude-test",
            "content": [{ "type": "text", "text": text }],
            "stop_reason": "end_turn",
            "stop_sequence": null,
            "usage": { "input_tokens": 10, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 30, "output_tokens": 5 },
        });
        self.line("assistant", message)
    }

    pub fn tool_result_line(&self, output: &str) -> String {
        let result = json!({ "type": "tool_result", "tool_use_id": "toolu_1", "content": output });
        self.line("user", json!({ "role": "user", "content": [result] }))
    }

    /// A record of the conversation. No two are alike.
    pub fn line(&self, kind: &str, message: Value) -> String {
        let line = json!({
            "parentUuid": null,
            "isSidechain": false,
            "type": kind,
            "message": message,
            "uuid": format!("00000000-0000-4000-8000-{:012}", serial()),
            "timestamp": jiff::Timestamp::now().to_string(),
            "userType": "external",
            "cwd": self.cwd,
            "sessionId": self.id,
            "version": "2.1.358",
            "gitBranch": "main",
        });
        line.to_string()
    }

    /// Appends this many prompts, and returns their lines.
    pub fn write_prompts(&self, count: usize) -> Vec<String> {
        let lines: Vec<_> =
            (0..count).map(|_| self.prompt_line(&format!("Prompt {}", serial()))).collect();
        self.write_lines(&lines);
        lines
    }

    pub fn write_lines(&self, lines: &[String]) {
        self.write_bytes(joined(lines));
    }

    pub fn write_bytes(&self, bytes: impl AsRef<[u8]>) {
        append(&self.path, bytes);
    }

    pub fn payload(&self) -> Value {
        json!({ "session_id": self.id, "transcript_path": self.path, "cwd": self.cwd })
    }

    /// Fires a hook, and returns its answer.
    #[track_caller]
    pub fn hook(&self, event: &str) -> String {
        self.hook_with(event, json!({}))
    }

    #[track_caller]
    pub fn hook_with(&self, event: &str, mut fields: Value) -> String {
        fields.as_object_mut().unwrap().extend(self.payload().as_object().unwrap().clone());
        self.sandbox.hook("claude-code", event, &fields)
    }
}

/// The lines, each with its newline.
pub fn joined(lines: &[String]) -> String {
    lines.iter().flat_map(|line| [line, "\n"]).collect()
}

pub fn append(path: &Path, bytes: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::File::options()
        .append(true)
        .create(true)
        .open(path)
        .unwrap()
        .write_all(bytes.as_ref())
        .unwrap();
}

pub(crate) fn serial() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
