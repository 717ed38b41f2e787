//! How the agents' permission rules bear on a rewritten tool call.

use std::path::{Path, PathBuf};

use crate::{Agent, Folder, Repository};

/// Whether `agent` may take a rewrite for an approval, and skip its own prompt.
pub fn rewrite_may_approve(agent: Agent) -> bool {
    agent == Agent::Cursor
}

/// The files, and folders of files, that may hold rules for shell commands in `cwd`.
pub fn rule_files(folder: &Folder, cwd: &Path) -> Vec<PathBuf> {
    let (users, projects, systems): (&[&str], &[&str], &[&str]) = match folder.agent {
        Agent::ClaudeCode => (
            &["settings.json", "settings.local.json", "remote-settings.json"],
            &[".claude/settings.json", ".claude/settings.local.json"],
            &[
                "/etc/claude-code/managed-settings.json",
                "/etc/claude-code/managed-settings.d",
                "/Library/Application Support/ClaudeCode/managed-settings.json",
                "/Library/Application Support/ClaudeCode/managed-settings.d",
            ],
        ),
        Agent::Codex => (&["rules"], &[".codex/rules"], &["/etc/codex/rules"]),
        Agent::OpenCode => (
            &["opencode.json", "opencode.jsonc", "config.json", "agent", "agents"],
            &[
                "opencode.json",
                "opencode.jsonc",
                ".opencode/opencode.json",
                ".opencode/opencode.jsonc",
                ".opencode/agent",
                ".opencode/agents",
            ],
            &["/etc/opencode", "/Library/Application Support/opencode"],
        ),
        Agent::Cursor => (&["cli-config.json", "permissions.json"], &[".cursor/cli.json"], &[]),
        Agent::Gemini => (
            &["settings.json", "policies"],
            &[".gemini/settings.json", ".gemini/policies"],
            &["/etc/gemini-cli/policies", "/Library/Application Support/GeminiCli/policies"],
        ),
        Agent::Copilot => (
            &["settings.json", "permissions-config.json"],
            &[".github/copilot/settings.json", ".github/copilot/settings.local.json"],
            &[],
        ),
    };
    let main_checkout = Repository::project_of(cwd);
    let dirs = cwd.ancestors().chain((!cwd.starts_with(&main_checkout)).then_some(&*main_checkout));
    let projects = dirs.flat_map(|dir| projects.iter().map(|name| dir.join(name)));
    let users = users.iter().map(|name| folder.dir.join(name));
    users.chain(projects).chain(systems.iter().map(PathBuf::from)).collect()
}
