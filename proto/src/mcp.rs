//! The agents' MCP dialects: what each tells a server about the session that calls it.

use std::path::Path;

use serde_json::{Map, Value};

use crate::{Agent, Environment, Folder, rpc::AgentSession};

/// The agent that gives this name when it connects, such as "codex-mcp-client".
pub fn agent_of_client(name: &str) -> Option<Agent> {
    let name = name.to_lowercase();
    Agent::ALL.into_iter().find(|agent| name.starts_with(agent.name()))
}

/// The session of `agent` that started this process and sent a call with this `_meta`. Only that
/// agent's own variables count, because one agent can be started from another's shell.
pub fn calling_session(agent: Agent, meta: &Map<String, Value>, home: &Path) -> AgentSession {
    let id = match agent {
        Agent::ClaudeCode => std::env::var("CLAUDE_CODE_SESSION_ID").ok(),
        Agent::Copilot => std::env::var("COPILOT_AGENT_SESSION_ID").ok(),
        Agent::Codex => meta
            .get("x-codex-turn-metadata")
            .and_then(|turn| Some(turn["session_id"].as_str()?.into())),
        Agent::OpenCode | Agent::Cursor | Agent::Gemini => None,
    };
    let dir = Folder::locate(agent, home, &Environment::of_this_process()).dir;
    // Codex starts a server without the variable that moves its folder.
    let may_be_elsewhere =
        agent == Agent::Codex && dir == Folder::locate(agent, home, &Environment::default()).dir;
    let dir = (!may_be_elsewhere).then(|| dir.to_string_lossy().into());
    AgentSession { agent: Some(agent.name().into()), dir, id }
}
