//! Takes a line apart into layers of decoded text and runs the rules on each.
//!
//! A JSON string is decoded and scanned as text. Text that is itself JSON is walked in turn, and
//! other text is scanned again wherever it still has escapes. Spans are mapped back out through
//! every layer, so a finding never leaves the string that it was found in.

use std::{borrow::Cow, ops::Range, sync::LazyLock};

use memchr::{memchr, memrchr_iter};
use regex::Regex;
use serde::de::IgnoredAny;

use crate::{
    builtin::{self, Name},
    config::Rules,
    escape,
    finding::{Finding, Source},
    json::{Quoted, Token, Tokens},
};

/// Layers of escaping that are taken off. Each doubles the backslashes, so real text has few.
const MAX_DEPTH: u8 = 6;

/// Objects nested deeper are still scanned, but an array around them forgets its key.
const MAX_NESTING: usize = 1024;

/// Finds `"key": "value"` in text that is not JSON.
static PAIR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""([^"\\\n]+)"\s*:\s*(?:\[\s*)?"((?:[^"\\\n]|\\.)*)"#).expect("a valid expression")
});

/// A JSON key, as it bears on the strings under it.
#[derive(Default)]
struct Key<'t> {
    text: Cow<'t, str>,
    sensitive: Option<&'static Name>,
    /// It is a word that goes with secrets, or one that does not say what it holds.
    may_hold_secret: bool,
}

/// Collects the findings of one layer. Methods take a text and its offset in that layer.
pub struct Scanner<'r> {
    rules: &'r Rules,
    depth: u8,
    findings: Vec<Finding<'r>>,
}

impl<'r> Scanner<'r> {
    pub fn new(rules: &'r Rules) -> Self {
        Self { rules, depth: 0, findings: Vec::new() }
    }

    pub fn record(mut self, line: &str) -> Vec<Finding<'r>> {
        if self.rules.is_empty() {
            return self.findings;
        }
        let is_json = match line.trim_ascii_start().as_bytes() {
            [b'{' | b'[' | b'"', ..] => self.json(line, 0),
            _ => serde_json::from_str::<IgnoredAny>(line).is_ok(),
        };
        if is_json { self.findings } else { self.text(line) }
    }

    pub fn text(mut self, text: &str) -> Vec<Finding<'r>> {
        if !self.rules.is_empty() {
            self.content(text, 0);
        }
        self.findings
    }

    /// Scans text that may be JSON.
    fn content(&mut self, text: &str, at: usize) {
        self.custom_patterns(text, at);
        if !(text.trim_ascii_start().starts_with(['{', '[']) && self.json(text, at)) {
            self.plain(text, at);
        }
    }

    fn plain(&mut self, text: &str, at: usize) {
        self.builtin(text, at);
        if !self.rules.fields.is_empty() {
            for pair in PAIR.captures_iter(text) {
                let Some(value) = pair.get(2) else { continue };
                self.decoded(value.as_str(), at + value.start(), |scanner, value, at| {
                    scanner.custom_fields(&pair[1], value, at);
                });
            }
        }
        let mut from = 0;
        while let Some(lines) = escaped_lines(text.as_bytes(), from) {
            from = lines.end;
            let raw = &text[lines.clone()];
            if let Some(decoded) = escape::decode(raw, &mut Vec::new()) {
                self.layer(raw, at + lines.start, |scanner| {
                    scanner.custom_patterns(decoded, 0);
                    scanner.plain(decoded, 0);
                });
            }
        }
    }

    /// Scans every string of `text`. If it turns out not to be JSON, finds nothing and says so.
    fn json(&mut self, text: &str, at: usize) -> bool {
        let found_before = self.findings.len();
        let mut key = Key::default();

        let mut outer_keys = Vec::new();
        // What names a `value`, as in `{"name": "DB_PASSWORD", "type": "text", "value": ...}`.
        let mut previous = "";
        let mut clean = "";
        // From the first to the last of the strings that have come in a row, and their number.
        let (mut row, mut items) = (0..0, 0);
        for token in Tokens::new(text, 0) {
            if items > 0 && !matches!(token, Token::Value(_)) {
                if items > 1 {
                    self.joined(&key.text, text, row.clone(), at);
                }
                items = 0;
            }
            match token {
                Token::Key(quoted) => key = self.key(text, &quoted, previous, at),
                Token::Value(Quoted { span, escaped }) => {
                    let raw = &text[span.clone()];
                    if !key.text.eq_ignore_ascii_case("type") {
                        previous = raw;
                    }
                    if escaped {
                        self.escaped_value(&key, raw, at + span.start, &mut clean);
                    } else if !self.is_quiet(&key, raw) {
                        self.value(&key, raw, at + span.start);
                    }
                    // Most of a transcript's own fields are ids and paths, which must stay.
                    if (key.may_hold_secret || self.depth > 0) && !escaped && self.rules.builtin {
                        builtin::find_in_field(text, span.clone(), &mut |it| {
                            self.add(text, at, it)
                        });
                    }
                    row = if items == 0 { span } else { row.start..span.end };
                    items += 1;
                }
                Token::ObjectStart if outer_keys.len() < MAX_NESTING => {
                    outer_keys.push(std::mem::take(&mut key));
                }
                Token::ObjectEnd => key = outer_keys.pop().unwrap_or_default(),
                Token::ObjectStart | Token::Other => {}
                Token::Foreign => {
                    self.findings.truncate(found_before);
                    return false;
                }
            }
        }
        if items > 1 {
            self.joined(&key.text, text, row, at);
        }
        true
    }

    #[inline(always)]
    fn key<'t>(&mut self, text: &'t str, quoted: &Quoted, previous: &str, at: usize) -> Key<'t> {
        let raw = &text[quoted.span.clone()];
        let name = if quoted.escaped { Cow::from(escape::decoded(raw)) } else { raw.into() };
        if !self.rules.builtin {
            return Key { text: name, ..Key::default() };
        }
        if name.ends_with("alue") || name.ends_with("ALUE") {
            let sensitive =
                builtin::sensitive_name(previous).or_else(|| builtin::sensitive_name(&name));
            return Key { sensitive, text: name, may_hold_secret: true };
        }
        if !builtin::may_matter(&name) {
            let may_hold_secret = matches!(&*name, "text" | "result" | "plaintext");
            return Key { text: name, sensitive: None, may_hold_secret };
        }
        // No key that a reader looks for is a secret, but a map may be keyed by tokens or URLs.
        self.decoded(raw, at + quoted.span.start, Self::builtin);
        Key { sensitive: builtin::sensitive_name(&name), text: name, may_hold_secret: true }
    }

    /// A quick test that rules out most strings. `value` has no escape.
    fn is_quiet(&self, key: &Key<'_>, value: &str) -> bool {
        const SHORT: usize = 200;
        value.len() < SHORT
            && key.sensitive.is_none()
            && !self.rules.has_custom()
            && !builtin::value_may_matter(value)
    }

    /// Agents store a tool's output twice in one record. `clean` is the longest text so far that
    /// has no secret, which need not be read again.
    fn escaped_value<'t>(&mut self, key: &Key<'_>, raw: &'t str, at: usize, clean: &mut &'t str) {
        if raw == *clean && key.sensitive.is_none() && self.rules.fields.is_empty() {
            return;
        }
        let found_before = self.findings.len();
        self.decoded(raw, at, |scanner, value, at| scanner.value(key, value, at));
        // With a space, it was not passed over as opaque.
        if self.findings.len() == found_before && raw.len() > clean.len() && raw.contains(' ') {
            *clean = raw;
        }
    }

    fn value(&mut self, key: &Key<'_>, value: &str, at: usize) {
        if let Some(name) = key.sensitive {
            name.find_in_field(&key.text, value, &mut |finding| self.add(value, at, finding));
        }
        if !self.rules.fields.is_empty() {
            self.custom_fields(&key.text, value, at);
        }
        if self.rules.builtin && builtin::is_opaque(&key.text, value) {
            self.custom_patterns(value, at);
            builtin::find_at_start(value, &mut |finding| self.add(value, at, finding));
        } else {
            self.content(value, at);
        }
    }

    /// Scans a row of array items as one text: agents store diffs as lines and commands as words,
    /// which parts a secret from its context.
    fn joined(&mut self, key: &str, text: &str, row: Range<usize>, at: usize) {
        let items = || {
            Tokens::new(&text[..row.end], row.start - 1).filter_map(|token| match token {
                Token::Value(quoted) => Some(quoted.span),
                _ => None,
            })
        };
        // Padding keeps every item at its offset.
        let separator = if builtin::holds_arguments(key) { ' ' } else { '\n' };
        let mut joined = String::with_capacity(row.len());
        for item in items() {
            if let Some(padding) = (item.start - row.start - joined.len()).checked_sub(1) {
                joined.extend(std::iter::repeat_n(' ', padding).chain([separator]));
            }
            joined.push_str(&text[item]);
        }
        let mut whole = Self { findings: Vec::new(), ..*self };
        whole.decoded(&joined, row.start, Self::builtin);
        crate::finding::merge(&mut whole.findings);
        let mut items = items().peekable();
        for finding in whole.findings {
            while let Some(item) = items.peek().filter(|item| item.start < finding.span.end) {
                let part = item.start.max(finding.span.start)..item.end.min(finding.span.end);
                if !part.is_empty() {
                    self.findings.push(Finding { span: at + part.start..at + part.end, ..finding });
                }
                if item.end > finding.span.end {
                    break;
                }
                items.next();
            }
        }
    }

    fn builtin(&mut self, text: &str, at: usize) {
        if self.rules.builtin {
            builtin::find(text, &mut |finding| self.add(text, at, finding));
        }
    }

    fn custom_patterns(&mut self, text: &str, at: usize) {
        for rule in &self.rules.patterns {
            rule.find(text, |span| {
                self.add(text, at, Finding { span, kind: &rule.kind, source: Source::Custom });
            });
        }
    }

    fn custom_fields(&mut self, key: &str, value: &str, at: usize) {
        for (field, rule) in &self.rules.fields {
            if !key.is_empty() && field.is_match(key) {
                rule.find(value, |span| {
                    self.add(value, at, Finding { span, kind: &rule.kind, source: Source::Field });
                });
            }
        }
    }

    /// Runs `scan` on what `raw` means.
    fn decoded(&mut self, raw: &str, at: usize, scan: impl FnOnce(&mut Self, &str, usize)) {
        match escape::decode(raw, &mut Vec::new()) {
            None => scan(self, raw, at),
            Some(text) => self.layer(raw, at, |scanner| scan(scanner, text, 0)),
        }
    }

    /// Runs `scan`, which reads the decoded form of `raw`, and adopts its findings.
    fn layer(&mut self, raw: &str, at: usize, scan: impl FnOnce(&mut Self)) {
        if self.depth == MAX_DEPTH {
            return;
        }
        let mut inner = Self { rules: self.rules, depth: self.depth + 1, findings: Vec::new() };
        scan(&mut inner);
        escape::map_back(raw, &mut inner.findings);
        for finding in inner.findings {
            let span = at + finding.span.start..at + finding.span.end;
            self.findings.push(Finding { span, ..finding });
        }
    }

    fn add(&mut self, text: &str, at: usize, finding: Finding<'r>) {
        let start = text.floor_char_boundary(finding.span.start);
        let end = text.ceil_char_boundary(finding.span.end);
        if start < end && !self.rules.allows(&text[start..end]) {
            self.findings.push(Finding { span: at + start..at + end, ..finding });
        }
    }
}

/// The next run of whole lines that each have an escape, and the line before a coloured one, which may
/// say what it holds. `from` is at the start of a line.
fn escaped_lines(text: &[u8], from: usize) -> Option<Range<usize>> {
    let line_end = |at: usize| memchr(b'\n', &text[at..]).map_or(text.len(), |end| at + end + 1);
    let first = from + escape::find(&text[from..])?;
    let above = usize::from(text[first] != b'\\');
    let newline = memrchr_iter(b'\n', &text[from..first]).nth(above);
    let start = newline.map_or(from, |newline| from + newline + 1);
    let mut end = line_end(first);
    while escape::find(&text[end..line_end(end)]).is_some() {
        end = line_end(end);
    }
    Some(start..end)
}
