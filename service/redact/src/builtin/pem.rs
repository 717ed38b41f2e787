//! Private keys in PEM armour, whole or cut off at either end.
//!
//! Lines of a key may sit behind line numbers, diff marks, file names or quotes, so the body is
//! taken to be runs of random base64 with little else between them. Code that only names the
//! armour has no such run.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Found, bytes, compile};
use crate::finding::{Finding, Source};

pub const TRIGGER: &str = "PRIVATE KEY";

/// The most text between two lines of a key, and between the armour and the first.
const LINE_GAP: usize = 120;
const HEADER_GAP: usize = 240;
const SHORTEST_RUN: usize = 16;

static OPENING: LazyLock<Regex> = LazyLock::new(|| compile(r"-{4,5} ?(BEGIN|END) [A-Z0-9 ]*$"));
static CLOSING: LazyLock<Regex> = LazyLock::new(|| compile(r"^PRIVATE KEY(?: BLOCK)? ?-{4,5}"));
static END_LINE: LazyLock<Regex> = LazyLock::new(|| compile(r"^-{4,5} ?END [A-Z0-9 ]{1,40}-{4,5}"));
/// The short line on which a key was cut off.
static LAST_LINE: LazyLock<Regex> =
    LazyLock::new(|| compile(r"^(\r?\n[A-Za-z0-9+/=]{1,64})(?:$|[\r\n.\[]|\xE2\x80\xA6)"));

/// Reports the key whose armour has a trigger at `at`, and returns how far it has read.
pub fn find(text: &[u8], at: usize, found: Found<'_>) -> usize {
    let Some(closing) = CLOSING.find(&text[at..]) else { return at };
    let from = at.saturating_sub(40);
    let Some(opening) = OPENING.captures(&text[from..at]) else { return at };
    let armour = from + opening.get_match().start()..at + closing.end();
    let span = if &opening[1] == b"BEGIN" {
        body_end(text, armour.end).map(|end| armour.start..end)
    } else {
        let (body, _) = measure(text[..armour.start].rsplit(is_outside_run), LINE_GAP);
        (body > 0).then(|| armour.start - body..armour.end)
    };
    let Some(span) = span else { return armour.end };
    let end = span.end;
    found(Finding { span, kind: "PRIVATE_KEY", source: Source::Format });
    end
}

fn body_end(text: &[u8], start: usize) -> Option<usize> {
    let (body, read) = measure(text[start..].split(is_outside_run), HEADER_GAP);
    if body == 0 {
        return None;
    }
    let end = start + body;
    let next_armour = (end..text.len().min(start + read))
        .find_map(|at| END_LINE.find(&text[at..]).map(|line| at + line.end()));
    let last_line = || LAST_LINE.captures(&text[end..]).map(|line| end + line[1].len());
    Some(next_armour.or_else(last_line).unwrap_or(end))
}

/// Follows `runs`, which one byte parts from each other, up to a long gap or other armour.
/// Returns the distance to the far end of the last line of key, and the distance read.
fn measure<'a>(runs: impl Iterator<Item = &'a [u8]>, first_gap: usize) -> (usize, usize) {
    let (mut body, mut read) = (0, 0);
    for run in runs {
        let gap = if body == 0 { first_gap } else { LINE_GAP };
        if read - body > gap || run == b"BEGIN" || run == b"END" {
            break;
        }
        if run.len() >= SHORTEST_RUN && bytes::is_encoded_data(run) {
            body = read + run.len();
        }
        read += run.len() + 1;
    }
    (body, read)
}

fn is_outside_run(byte: &u8) -> bool {
    !(byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'='))
}
