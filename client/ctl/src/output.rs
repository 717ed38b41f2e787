//! Writing for people and for pipes. Colour follows the terminal and `NO_COLOR`.
//!
//! Text from a transcript, a file name or a server goes through [`printable`] or [`table`], so that
//! it cannot drive the terminal.

use std::{
    borrow::Cow,
    fmt::{self, Write as _},
    io::{self, IsTerminal, Write},
    path::Path,
};

use anstyle::{AnsiColor, Style};
use comfy_table::{CellAlignment, Table, presets};
use confab_proto::Millis;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARNING: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// Like `print!`, but a closed pipe ends the program quietly.
macro_rules! out {
    ($($format:tt)*) => { $crate::output::write(format_args!($($format)*)) };
}

macro_rules! outln {
    () => { out!("\n") };
    ($($format:tt)*) => { out!("{}\n", format_args!($($format)*)) };
}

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

/// Prints aligned columns under a dim heading. A heading that starts with `>` aligns right.
pub fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_header(headings.map(|heading| heading.trim_start_matches('>')));
    table.add_rows(
        rows.into_iter().map(|row| row.map(|cell| printable(&cell).replace(['\n', '\t'], " "))),
    );
    for (column, heading) in table.column_iter_mut().zip(headings) {
        column.set_padding((0, 2));
        if heading.starts_with('>') {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    let text = table.trim_fmt();
    let (heading, body) = text.split_once('\n').unwrap_or((&text, ""));
    outln!("{DIM}{heading}{DIM:#}\n{body}");
}

/// Shows its message on a terminal, and nothing in a pipe. It vanishes when dropped.
pub fn spinner() -> ProgressBar {
    ProgressBar::new_spinner()
        .with_style(ProgressStyle::default_spinner())
        .with_finish(ProgressFinish::AndClear)
}

/// Such as "1 file" or "1,200 files".
pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(number), if number == 1 { "" } else { "s" })
}

/// Such as "5m ago".
pub fn ago(at: Option<Millis>) -> String {
    at.map_or_else(|| "-".into(), confab_proto::ago)
}

/// At most `max_chars`, with an ellipsis where it was cut.
pub fn clip(text: &str, max_chars: usize) -> String {
    match text.chars().nth(max_chars) {
        Some(_) => text.chars().take(max_chars - 1).chain(['…']).collect(),
        None => text.into(),
    }
}

/// `path` with `~` for the home folder.
pub fn tilde(path: impl AsRef<Path>, home: &Path) -> String {
    let path = path.as_ref();
    let short =
        path.strip_prefix(home).map_or_else(|_| path.into(), |rest| Path::new("~").join(rest));
    printable(&short.to_string_lossy()).into()
}

/// The shortest starts of `ids`, of 8 characters or more, that tell them apart. Ids that begin
/// with a time share their first characters.
pub fn short_ids<'a>(ids: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let ids: Vec<_> = ids.into_iter().collect();
    let mut sorted = ids.clone();
    sorted.sort_unstable();
    sorted.dedup();
    let shorten = |id: &&'a str| {
        let place = sorted.partition_point(|other| other < id);
        let neighbours = [place.checked_sub(1), Some(place + 1)]
            .into_iter()
            .filter_map(|place| sorted.get(place?));
        let shared = neighbours
            .map(|other| other.bytes().zip(id.bytes()).take_while(|(a, b)| a == b).count());
        &id[..id.ceil_char_boundary((shared.max().unwrap_or(0) + 1).max(8))]
    };
    ids.iter().map(shorten).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_as_short_as_tells_them_apart() {
        let ids = ["01a2d652-9fbc-1", "e872c117-5c98", "01a2d652-9edf-2", "x"];
        assert_eq!(short_ids(ids), ["01a2d652-9f", "e872c117", "01a2d652-9e", "x"]);
    }
}
