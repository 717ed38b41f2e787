//! For each agent, one sample session with a subagent, and what must come of it.

use std::fs;

use confab_proto::Agent;
use confab_testkit::{Sandbox, samples};
use rusqlite::Connection;
use serde_json::Value;

pub struct Sample {
    pub agent: Agent,
    /// The agent's folder, under the home.
    pub dir: &'static str,
    /// A folder of samples or a database dump, and where it goes in `dir`.
    files: (&'static str, &'static str),
    /// A payload of one of its hooks.
    payload: Value,
    /// How many sessions the files hold.
    pub sessions: usize,
    pub id: &'static str,
    pub title: &'static str,
    pub prompt: &'static str,
    pub model: Option<&'static str>,
    /// Where the subagent has a stream of its own.
    pub subagent_id: Option<&'static str>,
    /// Its reply, or a command that it ran.
    pub subagent_text: &'static str,
    pub uploads: &'static [&'static str],
}

impl Sample {
    pub fn install(&self, sandbox: &Sandbox) {
        let (from, to) = (self.files.0, format!("{}/{}", self.dir, self.files.1));
        if from.ends_with(".sql") {
            let draft = sandbox.write(format!("{to}.new"), "");
            let dump = fs::read_to_string(samples().join(from)).unwrap();
            Connection::open(&draft)
                .unwrap()
                .execute_batch(&format!("PRAGMA foreign_keys = OFF; {dump}"))
                .unwrap();
            fs::rename(draft, sandbox.home.join(to)).unwrap();
        } else {
            sandbox.copy_samples(from, &to);
        }
    }

    /// The payload, with its paths moved into the sandbox.
    pub fn payload(&self, sandbox: &Sandbox) -> Value {
        let text = self
            .payload
            .to_string()
            .replace("/home/dev/.", &format!("{}/.", sandbox.home.display()));
        serde_json::from_str(&text).unwrap()
    }

    pub fn hook(&self, sandbox: &Sandbox, event: &str) {
        sandbox.hook(self.agent.name(), event, &self.payload(sandbox));
    }
}

/// The first JSON value in a sample.
pub fn first_value(file: &str) -> Value {
    let text = fs::read_to_string(samples().join(file)).unwrap();
    serde_json::Deserializer::from_str(&text).into_iter().next().unwrap().unwrap()
}

pub fn claude_code() -> Sample {
    Sample {
        agent: Agent::ClaudeCode,
        dir: ".claude",
        files: ("claude-code/projects", "projects"),
        payload: first_value("claude-code/hooks/SubagentStop.json"),
        sessions: 5,
        id: "e872c117-5c98-49a9-afe4-f41154f53301",
        title: "Add a greeting file and commit it.",
        prompt: "Add a greeting file and commit it.",
        model: Some("claude-opus-5-6"),
        subagent_id: Some("a0612ef166bfd6310"),
        subagent_text: "The subagent is done.",
        uploads: &[
            "agent 15 agent-a0612ef166bfd6310.jsonl",
            "transcript 49 e872c117-5c98-49a9-afe4-f41154f53301.jsonl",
        ],
    }
}

pub fn codex() -> Sample {
    Sample {
        agent: Agent::Codex,
        dir: ".codex",
        files: ("codex", ""),
        payload: first_value("codex/hooks/SubagentStop.json"),
        sessions: 6,
        id: "01a2d652-9edf-7d62-aff5-864aaeda8272",
        title: "Add a greeting file and commit it.",
        prompt: "Add a greeting file and commit it.",
        model: Some("gpt-6.3-astra"),
        subagent_id: Some("01a2d652-9fbc-7212-b31c-e707318cb911"),
        subagent_text: "The subagent is done.",
        uploads: &[
            "transcript 48 rollout-2027-01-02T12-14-28-01a2d652-9edf-7d62-aff5-864aaeda8272.jsonl",
            "agent 18 rollout-2027-01-02T12-14-28-01a2d652-9fbc-7212-b31c-e707318cb911.jsonl",
        ],
    }
}

pub fn opencode_1() -> Sample {
    let id = "ses_d29ad2650ffe5lv8o3VXYCcDBu";
    Sample {
        agent: Agent::OpenCode,
        dir: ".local/share/opencode",
        files: ("opencode/v1/opencode.sql", "opencode.db"),
        payload: serde_json::json!({ "session_id": id, "cwd": "/home/dev/repo" }),
        sessions: 1,
        id,
        title: "Scripted session",
        prompt: "Please run the steps.",
        model: Some("scripted-model"),
        subagent_id: Some("ses_d29ad1ee5ffetxPXTaIxv7MDpz"),
        subagent_text: "Subagent finished.",
        uploads: &[
            "transcript 7 messages.jsonl",
            "agent 3 opencode/ses_d29ad1ee5ffetxPXTaIxv7MDpz/messages.jsonl",
        ],
    }
}

pub fn opencode_2() -> Sample {
    let id = "ses_d29ad0959ffeYAau9UiYna9ynX";
    Sample {
        files: ("opencode/v2/opencode.sql", "opencode.db"),
        payload: serde_json::json!({ "session_id": id, "cwd": "/home/dev/repo" }),
        id,
        subagent_id: Some("ses_d29ad0735ffemnUcblDltU9AXf"),
        uploads: &[
            "transcript 7 messages.jsonl",
            "agent 3 opencode/ses_d29ad0735ffemnUcblDltU9AXf/messages.jsonl",
        ],
        ..opencode_1()
    }
}

/// Made up from Cursor's documentation and other projects' reports.
pub fn cursor() -> Sample {
    Sample {
        agent: Agent::Cursor,
        dir: ".cursor",
        files: ("cursor", ""),
        payload: first_value("cursor/hook-payloads.jsonl"),
        sessions: 1,
        id: "7c1e5a90-3b2d-4f68-9a41-c0de5e551011",
        title: "Sorted prices",
        prompt: "Tidy the price list.",
        model: None,
        subagent_id: Some("2f9b8d34-6a07-4c15-b3e2-5ab0a9e27022"),
        subagent_text: "It is prices.txt.",
        uploads: &[
            "transcript 4 7c1e5a90-3b2d-4f68-9a41-c0de5e551011.jsonl",
            "agent 2 subagents/2f9b8d34-6a07-4c15-b3e2-5ab0a9e27022.jsonl",
        ],
    }
}

pub fn gemini() -> Sample {
    Sample {
        agent: Agent::Gemini,
        dir: ".gemini",
        files: ("gemini/chats", "tmp/repo/chats"),
        payload: first_value("gemini/hook-payloads.jsonl"),
        sessions: 1,
        id: "62a48d47-56bc-41fa-96fb-4e512d01bde6",
        title: "Please run the steps.",
        prompt: "Please run the steps.",
        model: Some("gemini-2.5-pro"),
        subagent_id: Some("9bec2434-bbf3-42bc-8962-6d2023f7f738"),
        subagent_text: "echo subagent",
        uploads: &[],
    }
}

pub fn copilot() -> Sample {
    Sample {
        agent: Agent::Copilot,
        dir: ".copilot",
        files: ("copilot/session-state", "session-state"),
        payload: first_value("copilot/hook-payloads.jsonl")["payload"].take(),
        sessions: 1,
        id: "912b83f0-b67e-417d-baac-16fbea209e9e",
        title: "Please run the steps.",
        prompt: "Please run the steps.",
        model: Some("scripted-model"),
        subagent_id: None,
        subagent_text: "Subagent finished.",
        uploads: &[],
    }
}
