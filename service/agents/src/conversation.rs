//! The one model of a conversation that every agent's records are read into.

use std::path::PathBuf;

use confab_proto::Millis;

/// What a reader remembers from one record of a stream to the next, such as the current model.
/// It stays small, because it is stored with the reader's position.
pub type Carry = serde_json::Map<String, serde_json::Value>;

#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    Entry(Entry),
    Usage(Usage),
    Facts(Facts),
}

/// One step of a conversation. Text that an agent stores twice gives one entry.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub kind: EntryKind,
    pub text: String,
    pub at: Option<Millis>,
    /// Set when the record is a subagent's but lies in its parent's stream.
    pub subagent_id: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum EntryKind {
    /// What a person asked, without the wrappers that the agent adds.
    Prompt,
    Reply,
    Thinking,
    /// The text is a shell command, or else the input as JSON.
    ToolCall {
        call_id: String,
        name: String,
    },
    ToolResult {
        call_id: String,
        failed: bool,
        /// The subagent that the call ran.
        spawned: Option<String>,
    },
    /// Something that happened to the session, such as a compaction or a slash command.
    Event,
}

impl EntryKind {
    /// What replies and `--json` call it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Prompt => "prompt",
            Self::Reply => "reply",
            Self::Thinking => "thinking",
            Self::ToolCall { .. } => "tool_call",
            Self::ToolResult { .. } => "tool_result",
            Self::Event => "event",
        }
    }
}

/// The tokens of one model call, meaning the same for every agent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The same for every copy of this record, in any session of the agent. The last one counts.
    pub key: String,
    pub model: String,
    pub at: Option<Millis>,
    /// Neither read from the cache nor written to it.
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// Reasoning included.
    pub output: u64,
}

impl Usage {
    /// For the agents whose count of input includes the cached tokens.
    pub(crate) fn with_cache_taken_from_input(self) -> Self {
        let input = self.input.saturating_sub(self.cache_read).saturating_sub(self.cache_write);
        Self { input, ..self }
    }
}

/// What describes a session as a whole.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Facts {
    pub title: Option<Title>,
    pub first_prompt: Option<String>,
    pub cwd: Option<PathBuf>,
    pub branch: Option<String>,
    pub model: Option<String>,
    pub started_at: Option<Millis>,
    pub active_at: Option<Millis>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Title {
    pub text: String,
    pub rank: TitleRank,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TitleRank {
    Generated,
    /// The user's own, which no generated title replaces.
    Chosen,
}

impl Title {
    /// A blank text is no title.
    pub(crate) fn new(text: impl Into<String>, rank: TitleRank) -> Option<Self> {
        Some(Self { text: text.into(), rank }).filter(|title| !title.text.trim().is_empty())
    }
}

impl Facts {
    /// Takes in facts that were learnt later.
    pub fn merge(&mut self, later: Self) {
        let rank = |title: &Option<Title>| title.as_ref().map(|title| title.rank);
        if rank(&later.title) >= rank(&self.title) {
            self.title = later.title;
        }
        self.first_prompt = self.first_prompt.take().or(later.first_prompt);
        self.cwd = self.cwd.take().or(later.cwd);
        self.branch = later.branch.or(self.branch.take());
        self.model = later.model.or(self.model.take());
        self.started_at = self.started_at.into_iter().chain(later.started_at).min();
        self.active_at = self.active_at.max(later.active_at);
    }

    /// Takes in what one item says about its session.
    pub fn observe(&mut self, item: Item) {
        self.merge(match item {
            Item::Facts(facts) => facts,
            Item::Usage(usage) => Self {
                model: Some(usage.model).filter(|model| !model.is_empty()),
                ..Self::default()
            },
            Item::Entry(Entry { kind, text, at, subagent_id }) => Self {
                first_prompt: (kind == EntryKind::Prompt && subagent_id.is_none()).then_some(text),
                started_at: at,
                active_at: at,
                ..Self::default()
            },
        });
    }
}
