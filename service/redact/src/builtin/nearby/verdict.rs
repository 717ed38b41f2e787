//! Weighs a word's shape against the cues around it.
//!
//! A word that is given to a name goes by that name. One that stands alone goes by the line
//! before, and any other by its own line.

use std::{ops::Range, sync::LazyLock};

use regex::bytes::Regex;

use super::{
    cue::{HEAVIEST, Said, is_neutral},
    place::{Place, Surroundings},
};
use crate::builtin::{NAMES, compile, look_alike, shape::Shape, value::Check};

/// Logs are full of ids, so the cue for one must be within this many bytes. So must a cue that
/// comes after its word.
const CLOSE: usize = 48;
/// Many vendors' keys are this many hex digits, and few hashes are.
const HEX_KEY: usize = 32;

// These match the end of what comes before the word.
/// The first half of a login, as in `ada@a.example / …`.
static LOGIN: LazyLock<Regex> =
    LazyLock::new(|| compile(r#"(?:@[\w.-]+|\b(?i:admin\w*|root))["'`]?(?: / |:)["'`]?$"#));
static CONSTRUCTOR: LazyLock<Regex> = LazyLock::new(|| {
    compile(r#"(?:= |new |with |await )(?:\w+\.)?[A-Z]\w+\((?:["'][^"']*["'], *)?["']$"#)
});
/// A string or a function, either of which may name the argument after it.
static KEYED: LazyLock<Regex> = LazyLock::new(|| compile(r#"["'], ?["']$|[A-Z]+\(["']$"#));
/// The name of a block that is still open, such as `tokens {`.
static HEADING: LazyLock<Regex> = LazyLock::new(|| compile(r#"\b(\w+)s["']? *[:=]? *\{[^{}]*$"#));

struct Candidate<'t> {
    word: &'t str,
    shape: Shape,
    place: Place<'t>,
    around: Surroundings<'t>,
}

/// Whether the word before `start` announces a hash or an id. Those are many, and this is the
/// quickest way to rule them out.
pub fn is_announced(text: &str, start: usize) -> bool {
    const REACH: usize = 24;
    let before = &text[text.ceil_char_boundary(start.saturating_sub(REACH))..start];
    let label = before.trim_end_matches([' ', '=', ':', '"']);
    let gap = &before[label.len()..];
    // As in `"v2:…"`.
    let is_version = gap == ":" && matches!(label.as_bytes(), [.., b'"', b'v', b'0'..=b'9']);
    let name = &label[label.trim_end_matches(|last: char| last.is_ascii_alphanumeric()).len()..];
    let said = Said::by(name, false);
    let is_label = said.is_public || (said.is_labelled && gap.contains(['=', ':']));
    is_version || (is_label && Said::by(label, false).last_weight < HEAVIEST)
}

pub fn is_secret(text: &str, span: Range<usize>, shape: Shape) -> bool {
    let (word, around) = (&text[span.clone()], Surroundings::of(text, span));
    let Some(place) = around.place() else { return false };
    let candidate = Candidate { word, shape, place, around };
    candidate.weight() >= candidate.needed()
        && !candidate.is_ordinary_name()
        && Check::Password.accepts(word.as_bytes())
        && !look_alike::is_reference(word.as_bytes())
}

impl Candidate<'_> {
    fn needed(&self) -> u8 {
        let (length, is_argument) = (self.word.len(), self.place == Place::Argument);
        match self.shape {
            Shape::Decorated | Shape::Memorable => 1,
            Shape::Numbered if self.around.is_quoted() => 2,
            Shape::Random if length >= 12 && is_argument => 1,
            Shape::Random if length >= 20 && self.place != Place::Alone => 1,
            Shape::Random if length >= 12 => 2,
            Shape::Id if is_argument => 2 - u8::from(length == HEX_KEY),
            _ => HEAVIEST,
        }
    }

    /// Whether what could be a chosen password is more likely a variable, a host or a tool.
    fn is_ordinary_name(&self) -> bool {
        let left = self.around.left;
        let is_setting = self.shape == Shape::Memorable && left.ends_with('=');
        if self.shape.is_chosen() && !is_setting && self.around.is_variable() {
            return true;
        }
        if self.shape != Shape::Plain {
            return false;
        }
        let has_capital = self.word.contains(char::is_uppercase);
        // `-p gpu-h100` and `get-credentials prod-1` name a partition and a cluster.
        let is_direct = match self.said(left).last_weight {
            HEAVIEST => has_capital || !(left.ends_with("-p ") || left.ends_with("credentials ")),
            weight => has_capital && weight == 2,
        };
        let is_last = self.around.ends_line() || self.place == Place::Argument;
        let is_joined = !has_capital && self.word.contains(['-', '_']);
        let may_be_value = is_last && self.place != Place::Alone && !is_joined;
        !(is_direct || may_be_value || LOGIN.is_match(left.as_bytes()))
    }

    fn weight(&self) -> u8 {
        match self.place {
            Place::Named(name) => self.weight_of_name(name),
            Place::Alone => Some(self.said(self.around.lines(1)))
                .filter(|above| !above.is_labelled)
                .map_or(0, |above| above.weight),
            Place::Cell => self.weight_of_lines(3),
            Place::Argument | Place::InLine => self.weight_in_line(),
        }
    }

    fn weight_of_name(&self, name: &str) -> u8 {
        // Every record has a `user` or a `session` somewhere.
        let beyond =
            |above| Some(self.weight_of_lines(above)).filter(|&weight| weight >= 2).unwrap_or(0);
        if is_neutral(name) {
            return beyond(3);
        }
        let said = self.said(name);
        let is_labelled = said.is_labelled || (said.is_owned && said.weight < HEAVIEST);
        if is_labelled || said.is_public || name.contains("checksum") || NAMES.spares(name) {
            return 0;
        }
        match (said.weight, self.shape) {
            (0, Shape::Decorated) => self.weight_of_lines(2),
            (0, Shape::Memorable) => beyond(2),
            (0, Shape::Random) | (1, Shape::Id)
                if name.starts_with("x-") || name.starts_with("X-") =>
            {
                self.weight_of_lines(0)
            }
            (0, Shape::Random | Shape::Id) => {
                let before = self.around.lines(3);
                let heading = HEADING.captures(before.as_bytes()).and_then(|block| block.get(1));
                heading.map_or(0, |heading| self.said(&before[heading.range()]).weight)
            }
            (0, _) => self.weight_of_lines(2).saturating_sub(1),
            (1, Shape::Id) => 1,
            (1, _) => self.weight_of_lines(3),
            (2, _) if self.said(self.around.left).is_public => 0,
            // Nearly every key that no rule spares is a secret, but a bare `key` is often a map's.
            (2, _) if name.len() > "_key".len() && name.to_lowercase().ends_with("key") => HEAVIEST,
            (weight, _) => weight.max(self.weight_of_lines(3)),
        }
    }

    fn weight_in_line(&self) -> u8 {
        let Surroundings { left, right, .. } = self.around;
        let (is_id, is_argument) = (self.shape == Shape::Id, self.place == Place::Argument);
        if !is_id && LOGIN.is_match(left.as_bytes()) {
            return HEAVIEST;
        }
        let line = self.said(left);
        if self.is_said_to_be_harmless(line) {
            return 0;
        }
        let before = match self.shape {
            Shape::Decorated | Shape::Memorable => self.weight_of_lines(2),
            Shape::Id if !is_argument && !left.ends_with(": ") => {
                self.said(&left[left.ceil_char_boundary(left.len().saturating_sub(CLOSE))..]).weight
            }
            // The command above may say what its output is.
            Shape::Random if self.around.ends_line() && line.weight == 0 => {
                self.weight_of_lines(1).saturating_sub(1)
            }
            // Another argument may be the public half.
            _ if line.is_public => self.said(left.split('(').next().unwrap_or(left)).weight,
            _ => line.weight,
        };
        let after = self.said(&right[..right.floor_char_boundary(CLOSE)]);
        if after.is_public {
            return before;
        }
        // What follows a hash is the subject of its commit.
        let is_hash = is_id && self.word.len() != HEX_KEY && !self.around.is_quoted();
        let after = if is_hash || self.word.len() < 12 { 0 } else { after.weight };
        let is_direct = left.ends_with(' ') && line.last_weight >= 2;
        let builds_client = self.shape == Shape::Random
            && self.word.len() >= 20
            && CONSTRUCTOR.is_match(left.as_bytes());
        (before + u8::from(is_direct)).max(after).max(u8::from(builds_client))
    }

    fn is_said_to_be_harmless(&self, line: Said) -> bool {
        let left = self.around.left;
        let follows_its_name = match self.place {
            Place::Argument => KEYED.is_match(left.as_bytes()),
            _ => !left.contains("echo -n"),
        };
        let is_given =
            left.trim_end_matches(['"', '\'', '`']).ends_with(": ") || left.contains(" is ");
        let is_labelled = line.is_labelled || (line.is_owned && !(is_given && line.weight >= 2));
        (line.is_public && (follows_its_name || !left.contains(',')))
            || (is_labelled && follows_its_name && self.shape != Shape::Decorated)
            || (line.is_mention && matches!(self.shape, Shape::Plain | Shape::Numbered | Shape::Id))
    }

    fn weight_of_lines(&self, above: usize) -> u8 {
        self.said(self.around.lines(above)).weight
    }

    fn said(&self, text: &str) -> Said {
        Said::by(text, self.shape.is_chosen())
    }
}
