//! Writing for people and for pipes. Colour follows the terminal and `NO_COLOR`.
//!
//! Text from a transcript, a file name or a server goes through [`printable`] or [`table()`], so that
//! it cannot drive the terminal.

/// Like `print!`, but a closed pipe ends the program quietly.
macro_rules! out {
    ($($format:tt)*) => { $crate::output::write(format_args!($($format)*)) };
}

macro_rules! outln {
    () => { out!("\n") };
    ($($format:tt)*) => { out!("{}\n", format_args!($($format)*)) };
}

mod dir;
mod labels;
mod pager;
mod table;

use std::{
    borrow::Cow,
    fmt::{self, Write as _},
    io::{self, IsTerminal, Write},
};

use anstyle::{AnsiColor, Style};
pub use dir::{OutputDir, Unfinished};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
pub use labels::{ago, clip, count, local_time, project_name, short_ids, size, tilde, title};
pub use pager::Pager;
pub use table::table;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARNING: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

pub fn write(text: fmt::Arguments<'_>) {
    // Formatted first, because stdout flushes at every piece that holds a newline.
    exit_on_failure(anstream::stdout().write_all(text.to_string().as_bytes()));
}

/// Writes data with every byte as it is, except to a terminal.
pub fn write_verbatim(text: &str) {
    let mut stdout = io::stdout();
    let text = if stdout.is_terminal() { printable(text) } else { text.into() };
    exit_on_failure(stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()));
}

fn exit_on_failure(written: io::Result<()>) {
    if let Err(cause) = written {
        let is_closed = cause.kind() == io::ErrorKind::BrokenPipe;
        if !is_closed {
            error(&format!("cannot write the output: {cause}"));
        }
        std::process::exit(i32::from(!is_closed));
    }
}

pub fn error(message: &str) {
    anstream::eprintln!("{BAD}error:{BAD:#} {}", printable(message));
}

/// Says something beside the answer, where a pipe does not take it for part of that.
pub fn note(message: &str) {
    anstream::eprintln!("{WARNING}note:{WARNING:#} {}", printable(message));
}

/// `text` with U+FFFD for each control character but newline and tab.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| c.is_control() && c != '\n' && c != '\t';
    match text.contains(is_unsafe) {
        true => text.replace("\r\n", "\n").replace(is_unsafe, "\u{fffd}").into(),
        false => text.into(),
    }
}

/// Indented JSON, in which even the controls that JSON allows are escaped.
pub fn json(value: &impl serde::Serialize) -> serde_json::Result<String> {
    serde_json::to_string_pretty(value).map(escape_controls)
}

/// As [`json`], on one line.
pub fn json_line(value: &impl serde::Serialize) -> serde_json::Result<String> {
    serde_json::to_string(value).map(escape_controls)
}

fn escape_controls(text: String) -> String {
    let is_bare_control = |c: char| ('\x7f'..='\u{9f}').contains(&c);
    if !text.contains(is_bare_control) {
        return text;
    }
    text.chars().fold(String::new(), |mut escaped, c| {
        match is_bare_control(c) {
            true => drop(write!(escaped, "\\u{:04x}", u32::from(c))),
            false => escaped.push(c),
        }
        escaped
    })
}

/// Shows its message on a terminal, and nothing in a pipe. It vanishes when dropped.
pub fn spinner() -> ProgressBar {
    ProgressBar::new_spinner()
        .with_style(ProgressStyle::default_spinner())
        .with_finish(ProgressFinish::AndClear)
}
