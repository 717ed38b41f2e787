//! Finds commits and pull requests in shell commands, and adds links to them.
//!
//! [`calls`] says what a command line would do, and [`add_links`] edits it. Both are pure, and
//! answer "nothing" for a line that is too large, too deep or too odd to read with certainty.
//!
//! `parse` keeps hostile input from the parser, `script` flattens the syntax tree into simple
//! commands, `word` and `options` read their arguments, and `git` and `gh` know those programs.
//! [`claims`] applies all this to a hook's payload.

pub mod claims;
mod gh;
mod git;
mod options;
mod parse;
mod script;
mod word;

use std::{ops::Range, path::PathBuf};

pub use parse::MAX_COMMAND_BYTES;
use script::Simple;

/// The key of the commit trailer.
pub const TRAILER_KEY: &str = "Confab-Link";

/// One place where a command line may make a commit or a pull request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub action: Action,
    /// Where it runs: absolute, under `~`, or relative to where the line starts. `None` when only
    /// running the line would tell.
    pub dir: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Commit {
        /// Whether git's `[branch id] subject` line is sure to reach the command's output.
        announced: bool,
    },
    PullRequest {
        /// What `--repo` names.
        repository: Option<String>,
    },
}

/// A session's page, as text that needs no escaping between either kind of shell quote.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link(String);

impl Link {
    pub fn new(url: &str) -> Option<Self> {
        let inert = |b: u8| b.is_ascii_alphanumeric() || b"-._~:/%[]".contains(&b);
        url.bytes().all(inert).then(|| Self(url.into()))
    }

    pub fn url(&self) -> &str {
        &self.0
    }

    /// The last line of a commit message.
    pub fn trailer(&self) -> String {
        format!("{TRAILER_KEY}: {}", self.0)
    }

    /// The last line of a pull request's body.
    pub fn body_line(&self) -> String {
        format!("📝 [Confab link]({})", self.0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rewrite {
    /// The whole line, with the links.
    pub command: String,
    /// Each edited command before and after, with and without what precedes the program's name.
    /// Permission rules see these.
    pub changes: Vec<(String, String)>,
}

/// Text to put at a byte offset of the line.
struct Insertion {
    at: usize,
    text: String,
}

/// Whether a line is worth parsing. Most are not.
pub fn may_have_calls(command: &str) -> bool {
    command.len() <= MAX_COMMAND_BYTES
        && (command.contains("git") || command.contains("gh") && command.contains("pr"))
}

/// The commits and pull requests that `command` may make, in order. Mentions do not count.
pub fn calls(command: &str) -> Vec<Call> {
    let simples = script::read(command);
    simples.iter().filter_map(|simple| git::call(simple).or_else(|| gh::call(simple))).collect()
}

/// `command` with `link` in each commit and pull request that lacks it and can be edited with
/// certainty. `None` when there is no such call. It only ever inserts text.
pub fn add_links(command: &str, link: &Link) -> Option<Rewrite> {
    let simples = script::read(command);
    let mut edits: Vec<(&Simple, Insertion)> = (simples.iter().enumerate())
        .filter(|(_, simple)| simple.editable)
        .filter_map(|(index, simple)| {
            let body = || gh::add_link(command, simple, &simples[..index], link);
            Some((simple, git::add_trailer(command, simple, link).or_else(body)?))
        })
        .collect();
    edits.sort_by_key(|(_, insertion)| insertion.at);
    edits.dedup_by_key(|(_, insertion)| insertion.at);
    let edited = |span: Range<usize>| {
        let mut text = command[span.clone()].to_owned();
        for (_, Insertion { at, text: addition }) in edits.iter().rev() {
            if (span.start..=span.end).contains(at) {
                text.insert_str(at - span.start, addition);
            }
        }
        text
    };
    let change = |span: Range<usize>| (command[span.clone()].to_owned(), edited(span));
    let spans =
        edits.iter().flat_map(|(simple, _)| [simple.start..simple.span().end, simple.span()]);
    let mut changes: Vec<_> = spans.map(change).collect();
    changes.dedup();
    (!changes.is_empty()).then(|| Rewrite { command: edited(0..command.len()), changes })
}
