//! What the words of some text say about a value that follows them.

use std::{collections::HashMap, sync::LazyLock};

use rustc_hash::FxBuildHasher;
use serde::Deserialize;

use super::words;
use crate::builtin::parse;

pub const HEAVIEST: u8 = 3;

static RULES: LazyLock<Rules> = LazyLock::new(|| parse(include_str!("../../../rules/cues.toml")));
static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(Vocabulary::new);

/// The contents of `rules/cues.toml`.
#[derive(Deserialize)]
struct Rules {
    neutral: Vec<String>,
    fillers: String,
    prepositions: String,
    labels: String,
    owners: String,
    public: String,
    rule: Vec<Cue>,
}

#[derive(Deserialize)]
struct Cue {
    words: String,
    /// The weights for what a person chose, and for what a machine made.
    chosen: u8,
    random: u8,
    /// The weight when there is no cue of another kind.
    alone: Option<u8>,
}

/// The lists that a word is in. The bit for a rule is that of its index, below these.
type Lists = u16;
const PREPOSITION: Lists = 1 << 11;
const OWNER: Lists = 1 << 12;
const FILLER: Lists = 1 << 13;
const LABEL: Lists = 1 << 14;
const PUBLIC: Lists = 1 << 15;

#[derive(Default)]
struct Vocabulary {
    /// A pair is here both as `api_key` and as `apikey`.
    whole: HashMap<Vec<u8>, Lists, FxBuildHasher>,
    parts: Vec<Part>,
}

/// An entry with `*`.
struct Part {
    text: &'static str,
    is_start: bool,
    is_end: bool,
    letters: u32,
    lists: Lists,
}

impl Part {
    fn is_in(&self, word: &[u8]) -> bool {
        let part = self.text.as_bytes();
        let Some(last) = word.len().checked_sub(part.len()) else { return false };
        let mut places = if self.is_end { last } else { 0 }..=if self.is_start { 0 } else { last };
        places.any(|at| word[at] == part[0] && word[at..].starts_with(part))
    }
}

impl Vocabulary {
    fn new() -> Self {
        assert!(RULES.rule.len() <= PREPOSITION.ilog2() as usize, "too many kinds of cue");
        let cues = RULES.rule.iter().enumerate().map(|(index, cue)| (&cue.words, 1 << index));
        let mut vocabulary = Self::default();
        for (entries, list) in cues.chain([
            (&RULES.fillers, FILLER),
            (&RULES.prepositions, PREPOSITION),
            (&RULES.owners, OWNER),
            (&RULES.labels, LABEL),
            (&RULES.public, PUBLIC),
        ]) {
            for entry in entries.split_whitespace() {
                if entry.contains('*') {
                    let (is_start, is_end) = (!entry.starts_with('*'), !entry.ends_with('*'));
                    let text = entry.trim_matches('*');
                    vocabulary.parts.push(Part {
                        text,
                        is_start,
                        is_end,
                        letters: letters(text.as_bytes()),
                        lists: list,
                    });
                    continue;
                }
                for spelling in [entry.replace('+', "_"), entry.replace('+', "")] {
                    *vocabulary.whole.entry(spelling.into()).or_default() |= list;
                }
            }
        }
        vocabulary
    }

    fn lists(&self, word: &[u8], pair: &[u8]) -> Lists {
        let digits = word.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
        let stem = &word[..word.len() - digits];
        if stem.is_empty() {
            return if digits <= 2 { FILLER } else { 0 };
        }
        let whole = |text: &[u8]| self.whole.get(text).copied().unwrap_or(0);
        let missing = !letters(stem);
        let parts =
            self.parts.iter().filter(|part| part.letters & missing == 0 && part.is_in(stem));
        let numbered = if digits > 0 { whole(word) } else { 0 };
        parts.fold(whole(stem) | whole(pair) | numbered, |all, part| all | part.lists)
    }
}

/// A bit for each letter in `word`, which rules out nearly all parts at a glance.
fn letters(word: &[u8]) -> u32 {
    word.iter().fold(0, |all, byte| all | 1 << (byte % 32))
}

/// Whether `name`, such as `value`, leaves it to its surroundings what it holds.
pub fn is_neutral(name: &str) -> bool {
    let name = name.trim_start_matches('-');
    name.ends_with("Value")
        || name.ends_with("_value")
        || RULES.neutral.iter().any(|neutral| neutral.eq_ignore_ascii_case(name))
}

#[derive(Clone, Copy, Default)]
pub struct Said {
    /// That of the heaviest cue, or 3 for a cue of 2 beside one of another kind.
    pub weight: u8,
    /// That of a cue at the very end.
    pub last_weight: u8,
    /// The last word says that the value is no secret.
    pub is_labelled: bool,
    /// The last word names the value, or else the one whose secret it is.
    pub is_owned: bool,
    /// The last word is a preposition or an article.
    pub is_mention: bool,
    /// It speaks of something public, and of nothing secret after that.
    pub is_public: bool,
}

impl Said {
    /// `is_chosen` tells whether a person may have thought of the value.
    pub fn by(text: &str, is_chosen: bool) -> Self {
        let (vocabulary, cues) = (&*VOCABULARY, &RULES.rule);
        let (mut said, mut kinds, mut last_cue) = (Self::default(), 0_u32, None);
        let weight = |cue: &Cue| if is_chosen { cue.chosen } else { cue.random };
        words::for_each(text, |word, pair| {
            let lists = vocabulary.lists(word, pair);
            let kind = lists.trailing_zeros();
            let cue = cues.get(kind as usize);
            said.is_mention = cue.is_none()
                && (lists & PREPOSITION != 0 || (word == b"to" && last_cue.is_none()));
            if cue.is_none() && lists & (FILLER | PREPOSITION) != 0 {
                last_cue = last_cue.filter(|_| !said.is_mention);
                return;
            }
            let is_heavy = cue.is_some_and(|cue| cue.random == HEAVIEST);
            if lists & PUBLIC != 0 && !is_heavy && !is_chosen {
                (said, kinds) = (Self { is_public: true, ..Self::default() }, 0);
            }
            said.is_public &= !is_heavy;
            said.is_labelled = lists & LABEL != 0 && !is_heavy;
            said.is_owned = lists & OWNER != 0 && !is_heavy;
            last_cue = cue.filter(|_| !said.is_public);
            if let Some(cue) = last_cue {
                said.weight = said.weight.max(cue.alone.unwrap_or(weight(cue)));
                kinds |= u32::from(cue.alone.is_none()) << kind;
            }
        });

        said.last_weight =
            last_cue.map_or(0, |cue| cue.alone.filter(|_| kinds == 0).unwrap_or(weight(cue)));
        said.weight = (said.weight + u8::from(said.weight == 2 && kinds.count_ones() > 1))
            .max(said.last_weight);
        said
    }
}
