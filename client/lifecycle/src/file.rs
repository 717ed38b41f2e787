//! Reads a `hooks.toml`. Anything that it does not understand is a fault with a line number.

use std::{
    fmt, fs,
    path::{Path, PathBuf},
    time::Duration,
};

use confab_proto::hook::{Event, USER_HOOKS_SECONDS};
use regex::Regex;
use serde::{Deserialize, Serialize};
use toml::Spanned;

use crate::printable;

const MAX_FILE_BYTES: u64 = 1 << 20;
/// Matchers are compiled on every event, an untrusted project's too.
const MAX_GROUPS: usize = 100;
const MAX_MATCHER_BYTES: usize = 1 << 20;

pub struct File {
    pub text: String,
    pub quiet: bool,
    pub groups: Vec<Group>,
}

/// One `[[hooks]]` table.
#[derive(Debug)]
pub struct Group {
    pub event: Event,
    /// `None` matches every tool.
    pub matcher: Option<Regex>,
    pub handlers: Vec<Handler>,
}

#[derive(Debug)]
pub struct Handler {
    /// As written. Never empty.
    pub argv: Vec<String>,
    /// `argv[0]`, resolved against the folder of the file.
    pub program: PathBuf,
    pub timeout: Duration,
    pub on_timeout: OnTimeout,
}

/// What becomes of a tool call when its gate gives no verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnTimeout {
    Block,
    Allow,
}

#[derive(Debug)]
pub struct Fault {
    pub line: Option<usize>,
    pub message: String,
    /// False only when the text plainly declares no PreToolUse hook.
    pub may_hold_gate: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenFile {
    #[serde(default)]
    quiet: bool,
    #[serde(default)]
    hooks: Vec<Spanned<WrittenGroup>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenGroup {
    event: Event,
    matcher: Option<Spanned<String>>,
    #[serde(default)]
    handlers: Vec<WrittenHandler>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenHandler {
    #[serde(rename = "type")]
    kind: Option<Spanned<String>>,
    argv: Spanned<Vec<String>>,
    timeout: Option<Spanned<u64>>,
    on_timeout: Option<OnTimeout>,
}

/// A byte offset in the file, and what is wrong there.
type Mistake = (usize, String);

pub fn read(path: &Path) -> Result<File, Fault> {
    let unreadable = |message| Fault { line: None, message, may_hold_gate: true };
    let metadata = fs::metadata(path).map_err(|error| unreadable(error.to_string()))?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return Err(unreadable("this must be a regular file of at most 1 MiB".into()));
    }
    let text = fs::read_to_string(path)
        .map_err(|error| unreadable(format!("cannot read this as UTF-8 text: {error}")))?;
    match parse(&text, path.parent().unwrap_or(path)) {
        Ok((quiet, groups)) => Ok(File { text, quiet, groups }),
        Err((at, message)) => Err(Fault {
            line: Some(text.bytes().take(at).filter(|byte| *byte == b'\n').count() + 1),
            message,
            may_hold_gate: may_hold_gate(&text),
        }),
    }
}

fn parse(text: &str, dir: &Path) -> Result<(bool, Vec<Group>), Mistake> {
    let file: WrittenFile = toml::from_str(text)
        .map_err(|error| (error.span().map_or(0, |span| span.start), error.message().into()))?;
    if let Some(extra) = file.hooks.get(MAX_GROUPS) {
        return Err(mistake(extra, format!("a file may have {MAX_GROUPS} [[hooks]] tables")));
    }
    let groups = file.hooks.iter().map(|written| group(written, dir));
    Ok((file.quiet, groups.collect::<Result<_, _>>()?))
}

fn group(written: &Spanned<WrittenGroup>, dir: &Path) -> Result<Group, Mistake> {
    let WrittenGroup { event, matcher, handlers } = written.get_ref();
    if handlers.is_empty() {
        return Err(mistake(written, "add a [[hooks.handlers]] table with an `argv`"));
    }
    let compile = |pattern: &Spanned<String>| {
        if !matches!(event, Event::PreToolUse | Event::PostToolUse) {
            return Err(mistake(pattern, format!("{event:?} has no tool, so remove `matcher`")));
        }
        let regex =
            regex::RegexBuilder::new(pattern.get_ref()).size_limit(MAX_MATCHER_BYTES).build();
        regex.map_err(|error| {
            let cause = error.to_string();
            let cause = cause.rsplit("error: ").next().unwrap_or_default();
            mistake(pattern, format!("`matcher` is not a regular expression: {cause}"))
        })
    };
    let matcher = matcher.as_ref().filter(|pattern| !["", "*"].contains(&&**pattern.get_ref()));
    Ok(Group {
        event: *event,
        matcher: matcher.map(compile).transpose()?,
        handlers: handlers.iter().map(|h| handler(h, *event, dir)).collect::<Result<_, _>>()?,
    })
}

fn handler(written: &WrittenHandler, event: Event, dir: &Path) -> Result<Handler, Mistake> {
    if let Some(kind) = written.kind.as_ref().filter(|kind| kind.get_ref() != "command") {
        return Err(mistake(kind, "the only `type` is \"command\""));
    }
    let argv = written.argv.get_ref().clone();
    let Some(program) = argv.first().filter(|program| !program.trim().is_empty()) else {
        return Err(mistake(&written.argv, "`argv` must start with a program"));
    };
    let seconds = match &written.timeout {
        None if event == Event::Stop => 5,
        None => 10,
        Some(seconds) if (1..=USER_HOOKS_SECONDS).contains(seconds.get_ref()) => *seconds.get_ref(),
        Some(seconds) => {
            let message = format!("`timeout` must be 1 to {USER_HOOKS_SECONDS} seconds");
            return Err(mistake(seconds, message));
        }
    };
    let default = if event == Event::PreToolUse { OnTimeout::Block } else { OnTimeout::Allow };
    Ok(Handler {
        program: dir.join(program).components().collect(),
        argv,
        timeout: Duration::from_secs(seconds),
        on_timeout: written.on_timeout.unwrap_or(default),
    })
}

fn mistake<T>(at: &Spanned<T>, message: impl Into<String>) -> Mistake {
    (at.span().start, message.into())
}

/// A table whose event is missing or misspelt may be a gate.
fn may_hold_gate(text: &str) -> bool {
    let lines = || text.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    let observes = |line: &&str| {
        let others = Event::ALL.iter().filter(|event| **event != Event::PreToolUse);
        line.starts_with("event") && others.into_iter().any(|e| line.contains(&format!("{e:?}")))
    };
    let tables = lines().filter(|line| line.starts_with('[') && !line.contains("handler"));
    lines().any(|line| line.contains("PreToolUse"))
        || tables.count() > lines().filter(observes).count()
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.event)?;
        self.matcher.iter().try_for_each(|matcher| write!(f, " on {}", printable(matcher.as_str())))
    }
}

impl fmt::Display for Handler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |word: &String| match printable(word) == *word && !word.contains([' ', '"']) {
            true if !word.is_empty() => word.clone(),
            _ => format!("{word:?}"),
        };
        f.write_str(&self.argv.iter().map(show).collect::<Vec<_>>().join(" "))
    }
}
