//! The built-in rules, which the files in `rules/` hold as data.
//!
//! One pass finds the triggers of all rules, and a rule runs only where its trigger is. A
//! `pattern` rule matches a vendor's format or a fixed context, `assignment` reads the value given
//! to a sensitive `name`, and `pem` follows a private key. A second pass, `nearby`, finds what has
//! no trigger. `value`, `shape` and `look_alike` judge what any of them has found.

mod assignment;
mod bytes;
mod look_alike;
mod name;
mod nearby;
mod pattern;
mod pem;
mod randomness;
mod shape;
mod triggers;
mod value;

use std::{ops::Range, sync::LazyLock};

use memchr::memchr2;
pub use name::Name;
use name::Names;
use pattern::Pattern;
use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;
use triggers::{Case, Triggers};

use crate::finding::Finding;

type Found<'a> = &'a mut dyn FnMut(Finding<'static>);

const PATTERN_FILES: [&str; 8] = [
    include_str!("../../rules/ai.toml"),
    include_str!("../../rules/cloud.toml"),
    include_str!("../../rules/code.toml"),
    include_str!("../../rules/services.toml"),
    include_str!("../../rules/keys.toml"),
    include_str!("../../rules/web.toml"),
    include_str!("../../rules/commands.toml"),
    include_str!("../../rules/context.toml"),
];

static NAMES: LazyLock<Names> = LazyLock::new(|| parse(include_str!("../../rules/names.toml")));

static PATTERNS: LazyLock<Vec<Pattern>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        rule: Vec<Pattern>,
    }
    PATTERN_FILES.into_iter().flat_map(|file| parse::<File>(file).rule).collect()
});

static TRIGGERS: LazyLock<Triggers<Trigger>> = LazyLock::new(|| {
    let patterns = PATTERNS.iter().enumerate().flat_map(|(index, rule)| {
        rule.triggers
            .iter()
            .map(move |literal| (literal.as_str(), rule.case(), Trigger::Pattern(index)))
    });
    let names = NAMES.triggers.iter().map(|word| (word.as_str(), Case::Any, Trigger::Name));
    Triggers::new(patterns.chain(names).chain([(pem::TRIGGER, Case::Exact, Trigger::Pem)]))
});

#[derive(Clone, Copy)]
enum Trigger {
    Pattern(usize),
    Name,
    Pem,
}

/// Reports every secret in `text`. Each rule says how far it has read and does not start again
/// before there, which keeps the time linear.
pub fn find(text: &str, found: Found<'_>) {
    let bytes = text.as_bytes();
    let (mut name_read, mut pem_read) = (0, 0);
    let mut pattern_read = Vec::new();
    TRIGGERS.find(bytes, |start, end, trigger| match trigger {
        Trigger::Name if start >= name_read && ends_word(bytes, end) => {
            name_read = assignment::find(text, start, found);
        }
        Trigger::Pem if start >= pem_read => pem_read = pem::find(bytes, start, found),
        Trigger::Pattern(index) if pattern_read.get(index).is_none_or(|&read| start >= read) => {
            if let Some(read) = PATTERNS[index].find(bytes, start, found) {
                pattern_read.resize(PATTERNS.len(), 0);
                pattern_read[index] = read;
            }
        }
        _ => {}
    });
    nearby::find(text, found);
}

/// Reports a token that `text` starts with.
pub fn find_at_start(text: &str, found: Found<'_>) {
    const LONGEST_PREFIX: usize = 32;
    let bytes = text.as_bytes();
    TRIGGERS.find(&bytes[..bytes.len().min(LONGEST_PREFIX)], |start, _, trigger| {
        if let (0, Trigger::Pattern(index)) = (start, trigger) {
            PATTERNS[index].find(bytes, 0, found);
        }
    });
}

/// A quick test that rules out most JSON strings as either holding or naming a secret.
#[inline]
pub fn may_matter(text: &str) -> bool {
    let bytes = text.as_bytes();
    // The private members of a JSON web key are too short for a trigger.
    let mut matters = matches!(text, "d" | "p" | "q" | "dp" | "dq" | "qi" | "k");
    TRIGGERS.find(bytes, |start, end, trigger| {
        matters |= match trigger {
            Trigger::Name => ends_word(bytes, end),
            Trigger::Pattern(index) => PATTERNS[index].may_start(bytes, start),
            Trigger::Pem => true,
        };
    });
    matters
}

/// The same for a value, which may also be a command, a sentence or a setting.
#[inline]
pub fn value_may_matter(text: &str) -> bool {
    const SHORTEST_SENTENCE: usize = 12;
    let bytes = text.as_bytes();
    let is_uuid = bytes.len() == 36 && [8, 13, 18, 23].iter().all(|&at| bytes[at] == b'-');
    let has_words = || bytes.len() >= SHORTEST_SENTENCE && memchr2(b' ', b'=', bytes).is_some();
    !is_uuid && (may_matter(text) || (has_words() && nearby::may_matter(text)))
}

/// Reports `text[value]`, a JSON string of one word, if what stands around it makes it a secret.
pub fn find_in_field(text: &str, value: Range<usize>, found: Found<'_>) {
    if value.len() <= shape::LONGEST && !text[value.clone()].contains(' ') {
        nearby::find_in_chunk(text, value, found);
    }
}

/// The rule for values that are given to `name`, if it names a secret.
pub fn sensitive_name(name: &str) -> Option<&'static Name> {
    NAMES.classify(name)
}

/// Whether `value` is a signature, a ciphertext or an image, where a token could only be chance.
pub fn is_opaque(key: &str, value: &str) -> bool {
    const SHORTEST: usize = 64;
    value.len() >= SHORTEST && NAMES.opaque_keys.iter().any(|opaque| opaque == key) && {
        let data_url = value.strip_prefix("data:").and_then(|url| url.split_once(";base64,"));
        let encoded = data_url.map_or(value, |(_, encoded)| encoded).trim_end_matches('=');
        // With no early exit, the compiler checks many bytes at a time.
        encoded.bytes().fold(true, |all, byte| all & bytes::is_base64(byte))
    }
}

/// Whether the items of an array under `key` are the words of a command.
pub fn holds_arguments(key: &str) -> bool {
    NAMES.argument_keys.iter().any(|known| known.eq_ignore_ascii_case(key))
}

fn ends_word(text: &[u8], end: usize) -> bool {
    !text.get(end).is_some_and(u8::is_ascii_lowercase)
}

fn parse<T: serde::de::DeserializeOwned>(file: &str) -> T {
    toml::from_str(file).expect("a valid rule file")
}

/// Compiles a built-in expression. Without Unicode classes each is small.
fn compile(source: &str) -> Regex {
    RegexBuilder::new(source).unicode(false).build().expect("a valid built-in expression")
}
