//! Rules that are one expression: a vendor's token format, or a secret in a fixed context.

use std::sync::OnceLock;

use regex::bytes::Regex;
use serde::Deserialize;

use super::{Found, bytes, compile, triggers::Case, value::Check};
use crate::finding::{Finding, Source};

/// How much of the text before a trigger `after` sees.
const LOOK_BACK: usize = 300;
/// No pattern without a group matches less, or a space, a quote or a bracket this early.
const SHORTEST_TOKEN: usize = 14;

/// One `[[rule]]` of a rule file.
#[derive(Deserialize)]
pub struct Pattern {
    r#type: String,
    /// Literals of three bytes or more, where the rule is tried. They are in any case if any of
    /// the pattern is.
    pub triggers: Vec<String>,
    /// Matches from the trigger on. The secret is the first group that takes part, if there is
    /// one, and the rest is context.
    pattern: String,
    /// Must match the end of the text before the trigger.
    after: Option<String>,
    /// For a trigger inside the secret, how many bytes before it the match may start.
    #[serde(default)]
    lead: usize,
    /// Within how many bytes the pattern must match. It may then run on to any length.
    #[serde(default = "usual_reach")]
    reach: usize,
    /// The trigger is distinctive enough to count in the middle of a word.
    #[serde(default)]
    anywhere: bool,
    #[serde(default)]
    check: Check,
    #[serde(skip)]
    compiled: OnceLock<(Regex, Option<Regex>)>,
    #[serde(skip)]
    has_context: OnceLock<bool>,
}

fn has_group(pattern: &str) -> bool {
    pattern.match_indices('(').any(|(at, _)| !pattern[at + 1..].starts_with('?'))
}

fn usual_reach() -> usize {
    256
}

impl Pattern {
    pub fn case(&self) -> Case {
        if self.pattern.contains("(?i") { Case::Any } else { Case::Exact }
    }

    /// A quick test that turns down most ordinary words that spell a trigger.
    pub fn may_start(&self, text: &[u8], trigger: usize) -> bool {
        let is_token = || {
            text[trigger..].first_chunk::<SHORTEST_TOKEN>().is_some_and(|start| {
                start
                    .iter()
                    .fold(true, |all, &byte| all & (byte > b' ') & (byte != b'"') & (byte != b'('))
            })
        };
        self.lead > 0
            || ((self.anywhere || starts_word(text, trigger))
                && (*self.has_context.get_or_init(|| has_group(&self.pattern)) || is_token()))
    }

    /// Tries the rule at a trigger. Returns where its match ends, be that a secret or not.
    pub fn find(&'static self, text: &[u8], trigger: usize, found: Found<'_>) -> Option<usize> {
        if !self.may_start(text, trigger) {
            return None;
        }
        let (pattern, after) = self.compiled.get_or_init(|| {
            let anchor = if self.lead == 0 { "^" } else { "" };
            let after = self.after.as_ref().map(|after| compile(&format!("(?:{after})$")));
            (compile(&format!("{anchor}(?:{})", self.pattern)), after)
        });
        let from = trigger.saturating_sub(self.lead);
        let window = &text[from..text.len().min(trigger + self.reach)];
        let hit = pattern.find_iter(window).find(|hit| from + hit.end() > trigger)?;
        let before = &text[trigger.saturating_sub(LOOK_BACK)..trigger];
        if from + hit.start() > trigger || after.as_ref().is_some_and(|it| !it.is_match(before)) {
            return None;
        }
        let haystack = if hit.end() == window.len() { &text[from..] } else { window };
        let groups = pattern.captures_at(haystack, hit.start())?;
        let (secret, source) = match groups.iter().skip(1).flatten().next() {
            Some(group) => (group, Source::Context),
            None => (groups.get_match(), Source::Format),
        };
        if self.check.accepts(secret.as_bytes()) {
            let span = from + secret.start()..from + secret.end();
            found(Finding { span, kind: &self.r#type, source });
        }
        Some(from + groups.get_match().end())
    }
}

fn starts_word(text: &[u8], at: usize) -> bool {
    /// This much random base64 before a trigger shows that it is part of some encoded data.
    const BLOB: usize = 40;
    match text[..at] {
        _ if !text[at].is_ascii_alphanumeric() => true,
        [.., b'%', high, low] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => true,
        [.., last] if last.is_ascii_alphanumeric() => false,
        _ => !at.checked_sub(BLOB).is_some_and(|start| bytes::is_encoded_data(&text[start..at])),
    }
}
