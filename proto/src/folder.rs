//! Where an agent keeps its settings and its sessions, and the variables that move them.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::Agent;

/// The few environment variables that may leave an agent's process. The rest can hold tokens.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Environment(pub HashMap<String, String>);

impl Environment {
    const FORWARDED: [&str; 14] = [
        "CLAUDE_CONFIG_DIR",
        "CODEX_HOME",
        "CONFAB_CLAUDE_DIR",
        "CONFAB_CODEX_DIR",
        "CONFAB_CURSOR_DIR",
        "CONFAB_DISABLE_LINK_FROM_GITHUB",
        "CONFAB_OPENCODE_CONFIG_DIR",
        "CONFAB_OPENCODE_DB",
        "COPILOT_HOME",
        "CURSOR_DATA_DIR",
        "GEMINI_CLI_HOME",
        "OPENCODE_DB",
        "XDG_CONFIG_HOME",
        "XDG_DATA_HOME",
    ];

    pub fn of_this_process() -> Self {
        let read = |name: &str| Some((name.to_owned(), std::env::var(name).ok()?));
        Self(Self::FORWARDED.into_iter().filter_map(read).collect())
    }

    /// An empty value counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }
}

/// One installation of an agent. Paths are absolute, with symlinks resolved.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Folder {
    pub agent: Agent,
    /// Holds the agent's settings. This is what `--config-dir` names and a backend is bound to.
    pub dir: PathBuf,
    /// Holds its sessions: usually `dir` again, and for OpenCode the database file.
    pub data: PathBuf,
}

impl Folder {
    /// The folder that `agent` uses when it runs with `environment`.
    pub fn locate(agent: Agent, home: &Path, environment: &Environment) -> Self {
        let (dir, data) = Self::named_paths(agent, home, environment);
        let dir = crate::paths::resolve(&dir);
        let data = data.map_or_else(|| dir.clone(), |data| crate::paths::resolve(&data));
        Self { agent, dir, data }
    }

    /// Where the settings lie when no variable moves them, before symlinks are resolved.
    pub fn standard_dir(agent: Agent, home: &Path) -> PathBuf {
        Self::named_paths(agent, home, &Environment::default()).0
    }

    fn named_paths(
        agent: Agent,
        home: &Path,
        environment: &Environment,
    ) -> (PathBuf, Option<PathBuf>) {
        let first = |names: &[&str]| {
            let value = names.iter().find_map(|name| environment.get(name))?;
            Some(home.join(value.strip_prefix("~/").unwrap_or(value)))
        };
        let or = |names: &[&str], default: &str| first(names).unwrap_or_else(|| home.join(default));
        match agent {
            Agent::ClaudeCode => (or(&["CONFAB_CLAUDE_DIR", "CLAUDE_CONFIG_DIR"], ".claude"), None),
            Agent::Codex => (or(&["CONFAB_CODEX_DIR", "CODEX_HOME"], ".codex"), None),
            Agent::Cursor => (or(&["CONFAB_CURSOR_DIR"], ".cursor"), first(&["CURSOR_DATA_DIR"])),
            Agent::Gemini => (or(&["GEMINI_CLI_HOME"], "").join(".gemini"), None),
            Agent::Copilot => (or(&["COPILOT_HOME"], ".copilot"), None),
            Agent::OpenCode => {
                let settings = first(&["CONFAB_OPENCODE_CONFIG_DIR"])
                    .unwrap_or_else(|| or(&["XDG_CONFIG_HOME"], ".config").join("opencode"));
                let database = first(&["CONFAB_OPENCODE_DB"]).unwrap_or_else(|| {
                    let name = environment.get("OPENCODE_DB").unwrap_or("opencode.db");
                    or(&["XDG_DATA_HOME"], ".local/share").join("opencode").join(name)
                });
                (settings, Some(database))
            }
        }
    }

    /// The same installation with its settings in `dir`, as `--config-dir` asks.
    pub fn moved_to(self, dir: &Path) -> Self {
        let dir = crate::paths::resolve(dir);
        let data = if self.data == self.dir { dir.clone() } else { self.data };
        Self { agent: self.agent, dir, data }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(agent: Agent, variables: &[(&str, &str)], dir: &str, data: &str) {
        let pairs = variables.iter().map(|(name, value)| (name.to_string(), value.to_string()));
        let folder = Folder::locate(agent, Path::new("/no/home"), &Environment(pairs.collect()));
        assert_eq!((folder.dir, folder.data), (dir.into(), data.into()));
    }

    #[test]
    fn variables_move_folders() {
        check(Agent::ClaudeCode, &[], "/no/home/.claude", "/no/home/.claude");
        check(Agent::ClaudeCode, &[("CLAUDE_CONFIG_DIR", "~/w")], "/no/home/w", "/no/home/w");
        check(Agent::Codex, &[("CODEX_HOME", "")], "/no/home/.codex", "/no/home/.codex");
        check(Agent::Cursor, &[("CURSOR_DATA_DIR", "/no/c")], "/no/home/.cursor", "/no/c");
        check(Agent::Gemini, &[("GEMINI_CLI_HOME", "/no/g")], "/no/g/.gemini", "/no/g/.gemini");
        check(
            Agent::OpenCode,
            &[("XDG_DATA_HOME", "/no/d"), ("OPENCODE_DB", "x.db")],
            "/no/home/.config/opencode",
            "/no/d/opencode/x.db",
        );
    }
}
