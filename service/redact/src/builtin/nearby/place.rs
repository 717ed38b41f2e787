//! Where a word stands, as far as the punctuation around it tells in any language.

use std::{ops::Range, sync::LazyLock};

use regex::bytes::Regex;

use super::cue::is_neutral;
use crate::{builtin::compile, finding::MARKER_START};

/// How many bytes on each side are looked at.
const REACH: usize = 160;

// These match the end of what comes before the word on its line.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r#"(?x) (?: ([\w./-]+) (?:["'`]\]?)?? \ * (?: = | => | := | :\  | ["']: ) \ * \[?
                  | (--[\w-]+) \ + | <([\w:-]+)> ) [bru@]?["'`{]* $"#,
    )
});
/// A sentence that ends in a colon, whose last word is no name.
static PROSE: LazyLock<Regex> =
    LazyLock::new(|| compile(r#"[A-Za-z] [\w@]+ *: +["'`]?$|[a-z] ID += $"#));
static ARGUMENT: LazyLock<Regex> =
    LazyLock::new(|| compile(r#"(?:\(|, ?)[bru@]?["'](?:[\w.@-]+:)?$"#));
static MARGIN: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r#"^\s*(?:\d+(?:\t|\xE2\x86\x92)|\d\)|[+>=-]|=>|Out\[\d+\]:|\w+  +\|)?\s*["'`]?(?:base64:)?$"#,
    )
});
static CELLS: LazyLock<Regex> = LazyLock::new(|| compile(r"\w +\| +$|^(?:[^\s,]+,)+$"));
/// Code, outside any string.
static CODE: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r#"(?x) (?: \w\w[(\[{] | \?P< | \{\{ | :: | \ :=\  | \['?\w- | ^\s*(?: [{*] | (?:if|return|func|fn|use|class|package)\  ) )
        (?: [^"')\]] | "[^"]*" | '[^']*' | \([^()]*\) )* $"#,
    )
});

/// A marker, or what is left of one at the start of a window.
static MARKER_END: LazyLock<Regex> = LazyLock::new(|| compile(r"(?:^[A-Z\d_:]*|\[REDACTED:\w+)\]"));

/// After a word, what shows that it is a name itself.
static ASSIGNED: LazyLock<Regex> = LazyLock::new(|| {
    compile(r#"^(?:["']? *:?= |["'](?::|\] =)| /\*|: \*?(?:func|const|mut)| func\()"#)
});
/// A line of a certificate, or of a list of hashes.
static DATA: LazyLock<Regex> =
    LazyLock::new(|| compile(r"^[^A-Za-z]{0,12}[\w+/=-]{24,}\W{0,6}$|[A-Za-z\d+/]{60}$|-----"));

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place<'t> {
    /// Given to this name, which may be a flag or an element.
    Named(&'t str),
    /// All of a string that a call is given.
    Argument,
    /// On a line of its own.
    Alone,
    /// In the last column of a table.
    Cell,
    /// Among other words.
    InLine,
}

pub struct Surroundings<'t> {
    before: &'t str,
    /// The parts of the word's own line.
    pub left: &'t str,
    pub right: &'t str,
    below: &'t str,
}

impl<'t> Surroundings<'t> {
    pub fn of(text: &'t str, word: Range<usize>) -> Self {
        let before = &text[text.ceil_char_boundary(word.start.saturating_sub(REACH))..word.start];
        let after = &text[word.end..text.floor_char_boundary(word.end + REACH)];
        // Nothing beyond a marker counts, or each pass would find the next word closer to a cue.
        let marker = MARKER_END.find_iter(before.as_bytes()).last();
        let before = &before[marker.map_or(0, |marker| marker.end())..];
        let mut after = after.split_inclusive(MARKER_START).next().unwrap_or_default().lines();
        let left = before.rsplit('\n').next().unwrap_or_default();
        let [right, below] = [after.next(), after.next()].map(Option::unwrap_or_default);
        Self { before, left, right, below }
    }

    /// `None` for a word that is itself a name, or one line of encoded data.
    pub fn place(&self) -> Option<Place<'t>> {
        let left = self.left.as_bytes();
        if ASSIGNED.is_match(self.right.as_bytes()) {
            return None;
        }
        if self.is_quoted() && ARGUMENT.is_match(left) {
            return Some(Place::Argument);
        }
        if self.ends_line() && MARGIN.is_match(left) {
            let above = self.before.rsplit('\n').nth(1).unwrap_or_default();
            let is_data = [above, self.below].iter().any(|line| DATA.is_match(line.as_bytes()));
            return (!is_data).then_some(Place::Alone);
        }
        let name = NAME.captures(left).and_then(|named| named.iter().skip(1).flatten().next());
        Some(match name.map(|name| &self.left[name.range()]) {
            Some(name) if is_neutral(name) || !PROSE.is_match(left) => Place::Named(name),
            _ if self.ends_line() && CELLS.is_match(left) => Place::Cell,
            _ => Place::InLine,
        })
    }

    pub fn is_quoted(&self) -> bool {
        self.right.starts_with(['"', '\''])
    }

    /// But for closing punctuation.
    pub fn ends_line(&self) -> bool {
        !self.right.contains(char::is_alphanumeric)
    }

    pub fn is_variable(&self) -> bool {
        !self.left.ends_with(['"', '\'']) && CODE.is_match(self.left.as_bytes())
    }

    /// What is before the word on its line, and on as many lines above that are not blank.
    pub fn lines(&self, above: usize) -> &'t str {
        let mut start = self.before.len() - self.left.len();
        for _ in 0..above {
            start = self.before[..start].trim_end().rfind('\n').map_or(0, |newline| newline + 1);
        }
        &self.before[start..]
    }
}
