//! What an agent's files hold, in the terms that capture and upload work with.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Facts;

/// Something that a file says about one session.
#[derive(Debug, Default)]
pub struct Finding {
    /// The agent's id for the root session, also when the source is a subagent's.
    pub session_id: String,
    /// In the order in which they feed their streams.
    pub sources: Vec<Source>,
    /// What is known from outside the records, such as a title kept in an index.
    pub facts: Facts,
}

impl Finding {
    pub(crate) fn of(session_id: impl Into<String>, source: Source) -> Self {
        Self { session_id: session_id.into(), sources: vec![source], facts: Facts::default() }
    }

    /// Facts alone, from a file that holds nothing to archive.
    pub(crate) fn about(session_id: &str, facts: Facts) -> Self {
        Self { session_id: session_id.into(), sources: Vec::new(), facts }
    }
}

/// A file, or a set of rows, to archive.
#[derive(Debug)]
pub struct Source {
    pub stream: StreamSpec,
    /// Tells apart the sources of one stream, and stays the same when the file moves or is
    /// compressed. What an earlier version of the same part said is not repeated in the stream.
    pub part: String,
    pub path: PathBuf,
    pub content: Content,
}

impl Source {
    /// The only part of its stream.
    pub(crate) fn new(stream: StreamSpec, path: &Path, content: Content) -> Self {
        Self { part: stream.name.clone(), stream, path: path.into(), content }
    }

    pub(crate) fn lines(stream: StreamSpec, path: &Path) -> Self {
        Self::new(stream, path, Content::PLAIN_LINES)
    }
}

#[derive(Debug)]
pub enum Content {
    /// One record a line.
    Lines {
        zstd: bool,
        /// Take only this many bytes: the history that a fork inherits from another session's file.
        limit: Option<u64>,
    },
    /// One record, or a side file, taken whole.
    Document,
    /// Rows of the database at `path`, as lines.
    Rows(Box<dyn Rows>),
}

impl Content {
    pub const PLAIN_LINES: Self = Self::Lines { zstd: false, limit: None };
}

/// An append-only sequence of records: one file on the backend.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StreamSpec {
    /// Unique in the session, and the backend's `file_name`.
    pub name: String,
    pub role: Role,
    /// The subagent's own id, which also resolves to the session.
    pub subagent_id: Option<String>,
    /// The backend capability without which this is not uploaded.
    pub capability: Option<String>,
    /// Fields to add to a chunk's `metadata`, such as `codex_rollout`.
    pub metadata: Option<serde_json::Value>,
}

impl StreamSpec {
    pub(crate) fn new(name: impl Into<String>, role: Role) -> Self {
        Self { name: name.into(), role, subagent_id: None, capability: None, metadata: None }
    }

    pub(crate) fn transcript(name: impl Into<String>) -> Self {
        Self::new(name, Role::Transcript)
    }

    pub(crate) fn subagent(name: impl Into<String>, id: &str) -> Self {
        Self { subagent_id: Some(id.into()), ..Self::new(name, Role::Subagent) }
    }

    pub(crate) fn needing(self, capability: &str) -> Self {
        Self { capability: Some(capability.into()), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// One for each session.
    Transcript,
    Subagent,
    /// A workflow's journal.
    Journal,
    /// Archived for `restore`, and never uploaded.
    Side,
}

/// The finished rows of one session in an agent's database.
pub trait Rows: std::fmt::Debug + Send {
    /// Differs whenever [`Self::read`] might give something new.
    fn stamp(&self) -> u64;

    /// Reads about `max_bytes` of the rows after `cursor`, in one short read-only transaction.
    fn read(&self, cursor: Option<&str>, max_bytes: usize) -> anyhow::Result<RowsBatch>;
}

#[derive(Debug)]
pub struct RowsBatch {
    /// Whole lines, each with its newline. Empty when there is nothing more.
    pub bytes: Vec<u8>,
    pub cursor: String,
}
