//! What each agent needs, as data. Nothing else in this crate knows one agent from another.

use confab_proto::{
    Agent,
    hook::{Event, USER_HOOKS_SECONDS, plugin::hooks_file},
};

use crate::mcp::NAME;

/// Room for the user's own hooks, and for our work around them.
const TIMEOUT_SECONDS: u64 = USER_HOOKS_SECONDS + 30;

#[derive(Debug)]
pub struct Plan {
    /// The agent's name on `PATH`.
    pub program: &'static str,
    pub hooks: Hooks,
    pub mcp: Mcp,
    /// The lines that this agent's `/retro` skill adds to its front matter.
    pub skill_fields: &'static str,
    pub package: Option<Package>,
}

/// The layout of a plugin that the agent's own commands install.
#[derive(Debug)]
pub struct Package {
    pub manifest: &'static str,
    /// May be the manifest.
    pub mcp_file: &'static str,
    pub mcp_name: &'static str,
    /// Whether the agent is known to run the plugin's MCP server beside our entry's.
    pub runs_both_servers: bool,
    /// The file at the top of a repository that lists its plugins.
    pub marketplace: Option<&'static str>,
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "each is a static, and is never moved")]
pub enum Hooks {
    Entries(Entries),
    Plugin(Plugin),
}

/// Commands under the `hooks` key of a settings file.
#[derive(Debug)]
pub struct Entries {
    pub file: &'static str,
    /// The agent's names for [`Event::ALL`].
    pub events: [&'static str; 6],
    /// The event that takes the place of PostToolUse when a call fails, as `git commit && git push`
    /// can after it has committed.
    pub failure_event: Option<&'static str>,
    /// Whether an event lists groups of handlers, or the handlers themselves.
    pub grouped: bool,
    /// Whether the file needs `"version": 1`.
    pub versioned: bool,
    pub command_key: &'static str,
    /// Follows the command where a missing program would block the agent's tool calls.
    pub fallback: &'static str,
    pub timeout_key: &'static str,
    pub timeout_units_per_second: u64,
    pub session_end_seconds: u64,
    /// The file of trust records. It can hold hooks too, and the agent warns if both files do.
    pub trust_file: Option<&'static str>,
    pub off_switch: Option<Switch>,
    pub spoilers: &'static [Spoiler],
}

/// Something that we can read in a hooks file, but that makes the agent ignore all of it.
#[derive(Clone, Copy, Debug)]
pub enum Spoiler {
    /// A comment or a trailing comma.
    LooseJson,
    ByteOrderMark,
    /// `//` in a string, which is taken for a comment.
    DoubleSlash,
}

/// A setting that turns all of an agent's hooks off.
#[derive(Debug)]
pub struct Switch {
    pub file: &'static str,
    pub path: &'static [&'static str],
    pub off: bool,
}

/// A file of ours that the agent loads as code.
#[derive(Debug)]
pub struct Plugin {
    pub file: &'static str,
    pub source: &'static str,
    /// The Go client's plugin, and the name that it exports.
    pub replaces: (&'static str, &'static str),
}

#[derive(Debug)]
pub struct Mcp {
    /// The first that exists is used, or else the last.
    pub files: &'static [&'static str],
    /// Whether the standard folder's file lies beside that folder, in the home.
    pub beside_standard_folder: bool,
    pub key: &'static str,
    pub kind: Option<&'static str>,
    /// Whether `command` lists the arguments too.
    pub command_is_list: bool,
    /// Whether the entry must name the tools to offer.
    pub lists_tools: bool,
}

impl Plan {
    pub fn of(agent: Agent) -> &'static Self {
        match agent {
            Agent::ClaudeCode => &CLAUDE_CODE,
            Agent::Codex => &CODEX,
            Agent::OpenCode => &OPENCODE,
            Agent::Cursor => &CURSOR,
            Agent::Gemini => &GEMINI,
            Agent::Copilot => &COPILOT,
        }
    }
}

impl Entries {
    /// Each event with the agent's name for it.
    pub fn events(&self) -> impl Iterator<Item = (Event, &'static str)> {
        let failure = self.failure_event.map(|name| (Event::PostToolUse, name));
        Event::ALL.into_iter().zip(self.events).chain(failure)
    }

    pub fn timeout(&self, event: Event) -> u64 {
        let at_end = event == Event::SessionEnd;
        self.timeout_units_per_second
            * if at_end { self.session_end_seconds } else { TIMEOUT_SECONDS }
    }
}

const ENTRIES: Entries = Entries {
    file: hooks_file(Agent::ClaudeCode),
    events: ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop", "SessionEnd"],
    failure_event: None,
    grouped: true,
    versioned: false,
    command_key: "command",
    fallback: "",
    timeout_key: "timeout",
    timeout_units_per_second: 1,
    session_end_seconds: TIMEOUT_SECONDS,
    trust_file: None,
    off_switch: None,
    spoilers: &[],
};

const MCP: Mcp = Mcp {
    files: &["settings.json"],
    beside_standard_folder: false,
    key: "mcpServers",
    kind: None,
    command_is_list: false,
    lists_tools: false,
};

pub(crate) const STDIO_MCP: Mcp = Mcp { kind: Some("stdio"), ..MCP };

const DISABLE_ALL_HOOKS: Option<Switch> =
    Some(Switch { file: "settings.json", path: &["disableAllHooks"], off: true });

const USER_ONLY: &str = "disable-model-invocation: true\n";

static CLAUDE_CODE: Plan = Plan {
    program: "claude",
    hooks: Hooks::Entries(Entries {
        failure_event: Some("PostToolUseFailure"),
        off_switch: DISABLE_ALL_HOOKS,
        spoilers: &[Spoiler::LooseJson],
        ..ENTRIES
    }),
    mcp: Mcp { files: &[".claude.json"], beside_standard_folder: true, ..STDIO_MCP },
    skill_fields: concat!(
        "argument-hint: <session id> [question]\n",
        "disable-model-invocation: true\n",
        "allowed-tools: Bash({confabctl} retro *), Read, Glob\n",
    ),
    package: Some(Package {
        manifest: ".claude-plugin/plugin.json",
        mcp_file: ".mcp.json",
        mcp_name: NAME,
        runs_both_servers: true,
        marketplace: Some(".claude-plugin/marketplace.json"),
    }),
};

static CODEX: Plan = Plan {
    program: "codex",
    hooks: Hooks::Entries(Entries {
        file: hooks_file(Agent::Codex),
        // Codex allows no more, and hashes the capped value.
        session_end_seconds: 3,
        trust_file: Some("config.toml"),
        spoilers: &[Spoiler::LooseJson, Spoiler::ByteOrderMark],
        off_switch: Some(Switch { file: "config.toml", path: &["features", "hooks"], off: false }),
        ..ENTRIES
    }),
    mcp: Mcp { files: &["config.toml"], key: "mcp_servers", ..MCP },
    skill_fields: "",
    package: None,
};

static OPENCODE: Plan = Plan {
    program: "opencode",
    hooks: Hooks::Plugin(Plugin {
        file: hooks_file(Agent::OpenCode),
        source: include_str!("../assets/opencode/confab.ts"),
        replaces: ("plugins/confab-sync.ts", "ConfabSync"),
    }),
    mcp: Mcp {
        files: &["opencode.jsonc", "opencode.json"],
        key: "mcp",
        kind: Some("local"),
        command_is_list: true,
        ..MCP
    },
    skill_fields: "",
    package: None,
};

static CURSOR: Plan = Plan {
    program: "cursor-agent",
    hooks: Hooks::Entries(Entries {
        file: hooks_file(Agent::Cursor),
        events: [
            "sessionStart",
            "beforeSubmitPrompt",
            "preToolUse",
            "postToolUse",
            "stop",
            "sessionEnd",
        ],
        grouped: false,
        versioned: true,
        // Cursor blocks a tool call unless it gets JSON.
        fallback: " || echo '{}'",
        spoilers: &[Spoiler::DoubleSlash],
        ..ENTRIES
    }),
    mcp: Mcp { files: &["mcp.json"], ..MCP },
    skill_fields: USER_ONLY,
    package: Some(Package {
        manifest: ".cursor-plugin/plugin.json",
        mcp_file: "mcp.json",
        mcp_name: NAME,
        runs_both_servers: false,
        marketplace: None,
    }),
};

static GEMINI: Plan = Plan {
    program: "gemini",
    hooks: Hooks::Entries(Entries {
        file: hooks_file(Agent::Gemini),
        events: [
            "SessionStart",
            "BeforeAgent",
            "BeforeTool",
            "AfterTool",
            "AfterAgent",
            "SessionEnd",
        ],
        fallback: " || true",
        timeout_units_per_second: 1000,
        off_switch: Some(Switch {
            file: "settings.json",
            path: &["hooksConfig", "enabled"],
            off: false,
        }),
        ..ENTRIES
    }),
    mcp: MCP,
    skill_fields: "",
    package: Some(Package {
        manifest: "gemini-extension.json",
        mcp_file: "gemini-extension.json",
        // Under our entry's name, Gemini would start that entry's server twice.
        mcp_name: "confab-plugin",
        runs_both_servers: true,
        marketplace: None,
    }),
};

static COPILOT: Plan = Plan {
    program: "copilot",
    hooks: Hooks::Entries(Entries {
        file: hooks_file(Agent::Copilot),
        events: [
            "sessionStart",
            "userPromptSubmitted",
            "preToolUse",
            "postToolUse",
            "agentStop",
            "sessionEnd",
        ],
        grouped: false,
        versioned: true,
        command_key: "bash",
        fallback: " || true",
        timeout_key: "timeoutSec",
        off_switch: DISABLE_ALL_HOOKS,
        ..ENTRIES
    }),
    mcp: Mcp { files: &["mcp-config.json"], kind: Some("local"), lists_tools: true, ..MCP },
    skill_fields: USER_ONLY,
    // It loads Claude Code's.
    package: None,
};
