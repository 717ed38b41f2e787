//! Where each agent keeps its sessions, and how to read them.
//!
//! One module for each agent implements [`Format`], and [`format`] is the only registry. Nothing
//! outside this crate branches on an agent's name. This crate reads the agents' files and never
//! writes them.

mod claude_code;
mod codex;
mod conversation;
mod copilot;
mod cursor;
mod files;
mod gemini;
mod json;
mod opencode;
mod recorder;
mod source;

use std::path::{Path, PathBuf};

use confab_proto::{Agent, Folder};
pub use conversation::{Carry, Entry, EntryKind, Facts, Item, Title, TitleRank, Usage};
pub use files::is_zstd;
pub use source::{Content, Finding, Role, Rows, RowsBatch, Source, StreamSpec};

pub trait Format: Sync {
    /// Whether the backend has a provider of this agent's name.
    fn uploads(&self) -> bool;

    /// One longer line makes the backend's parser fail on the whole file, for good.
    fn max_uploaded_line_bytes(&self) -> usize {
        (10 << 20) - 1024
    }

    /// The folders to walk and the files to inspect to find all history. They need not exist.
    /// Capture reads nothing outside them.
    fn roots(&self, folder: &Folder) -> Vec<PathBuf>;

    /// Where one session's files lie or will appear: a few files or small folders, which are
    /// walked on each hook and polled while the session is live. `transcript` is the hook's
    /// claim, which may be absent or wrong.
    fn session_paths(&self, folder: &Folder, id: &str, transcript: Option<&Path>) -> Vec<PathBuf>;

    /// What the regular file at `path`, under one of the roots, holds. It is asked again whenever
    /// the file changes, so it reads as little as it can. Nothing, for a file that is not ours or
    /// cannot be placed yet; an error, for a session in a format that we cannot read.
    fn inspect(&self, folder: &Folder, path: &Path) -> anyhow::Result<Vec<Finding>>;

    /// Adds what one record says to `items`. A record is a line without its newline, or a whole
    /// [`Content::Document`]. One that is broken or unknown adds nothing.
    fn read(&self, record: &[u8], carry: &mut Carry, items: &mut Vec<Item>);

    /// Bytes that every record with a title holds. Capture reads only those records, besides the
    /// first and the last ones.
    fn title_markers(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether the agent takes this line back while it is the file's last.
    fn is_provisional(&self, _line: &[u8]) -> bool {
        false
    }

    /// A JSON pointer to what identifies a record, if two clients can write one record differently.
    fn record_id_pointer(&self) -> Option<&'static str> {
        None
    }

    /// The command that resumes a session, given its id as one more argument.
    fn resume_command(&self) -> &'static [&'static str];

    /// What the user must know before resuming a restored session, as whole sentences.
    fn resume_caveat(&self, _facts: &Facts) -> Option<&'static str> {
        None
    }

    /// Where a restored file must lie for the agent to resume it. Both paths are relative to
    /// [`Folder::data`].
    fn restore_path(&self, original: &Path) -> PathBuf {
        original.into()
    }

    /// For a session that was archived as [`Content::Rows`]: the files that bring it back, in the
    /// order in which to import them. `streams` has each stream's name and all of its lines.
    fn imports(
        &self,
        _session_id: &str,
        _facts: &Facts,
        _streams: &[(&str, &[u8])],
    ) -> Vec<Import> {
        Vec::new()
    }
}

/// A file for the agent's own import command.
#[derive(Debug)]
pub struct Import {
    pub file_name: String,
    pub bytes: Vec<u8>,
    /// Takes the file's path as one more argument, and runs in the session's working folder.
    pub command: &'static [&'static str],
}

pub fn format(agent: Agent) -> &'static dyn Format {
    match agent {
        Agent::ClaudeCode => &claude_code::ClaudeCode,
        Agent::Codex => &codex::Codex,
        Agent::OpenCode => &opencode::OpenCode,
        Agent::Cursor => &cursor::Cursor,
        Agent::Gemini => &gemini::Gemini,
        Agent::Copilot => &copilot::Copilot,
    }
}
