//! How much a value looks like a secret. The less its context says, the more the value must.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::Deserialize;

use super::{
    bytes::{count, is_encoded_data, is_mixed},
    compile,
    look_alike::{is_masked, is_placeholder, is_sentence},
    randomness::{self, has_word, is_random, is_random_token},
    shape::Shape,
};

/// As in `linux-amd64-test` and `HMAC-SHA256`.
static JOINED_NAME: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"^(?:(?:[a-z]+\d{0,3}|\d+)[:/-]+)+[a-z]+$|^[A-Z]+-[A-Z]+\d+$|^[a-z]+:/")
});
/// As in `PKCS7KeyTypes`.
static TYPE: LazyLock<Regex> = LazyLock::new(|| compile(r"^[A-Z]+\d*(?:[A-Z][a-z]{2,}){2,}$"));

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    /// Its format has said it all, unless it is masked.
    #[default]
    Format,
    /// Anything that a person might choose.
    Password,
    /// More than words.
    Secret,
    /// Made by a machine.
    Opaque,
    /// Made by a machine, and not in the shape of a hash or an id.
    Random,
    /// A wallet's recovery words.
    Phrase,
}

impl Check {
    pub fn accepts(self, value: &[u8]) -> bool {
        let spaces = || count(value, u8::is_ascii_whitespace);
        let opaque =
            || value.len() >= 12 && spaces() == 0 && (is_random(value) || has_long_run(value));
        let shaped = match self {
            Self::Format => return !is_masked(value),
            Self::Password => {
                value.len() >= 3
                    && value.iter().any(u8::is_ascii_alphanumeric)
                    && !is_sentence(value)
            }
            Self::Secret => {
                let digits = count(value, u8::is_ascii_digit);
                let long_enough = value.len() >= 8 || (value.len() >= 6 && digits >= 3);
                let is_wordless =
                    (is_mixed(value) || is_random(value)) && !JOINED_NAME.is_match(value);
                opaque() || (long_enough && spaces() == 0 && is_wordless)
            }
            Self::Phrase => {
                spaces() >= 11 && spaces() + count(value, u8::is_ascii_lowercase) == value.len()
            }
            Self::Opaque => opaque(),
            Self::Random => {
                value.len() >= 24
                    && is_encoded_data(value)
                    && Shape::of(value) != Some(Shape::Id)
                    && randomness::bits(value) >= 8.0
            }
        };
        shaped && !is_placeholder(value)
    }
}

/// Whether `value` could be nothing but a password or token, with hardly any context to say so.
pub fn is_unmistakable(value: &[u8]) -> bool {
    let (small, capitals) =
        (count(value, u8::is_ascii_lowercase), count(value, u8::is_ascii_uppercase));
    let joins_words = value.iter().any(|byte| b"-_/.:,=()[]{}<>|\\".contains(byte));
    let has_symbols = value.iter().any(|byte| b"!@#$%^&".contains(byte));
    let has_number = value.array_windows().any(|[a, b]| a.is_ascii_digit() && b.is_ascii_digit());
    // `Socks5Auth` is a type, and `hunter2` is not.
    let is_type = (capitals > 1 && !has_number && has_word(value)) || TYPE.is_match(value);
    let is_jumble = value.len() >= 10
        && value.iter().all(u8::is_ascii_alphanumeric)
        && is_encoded_data(value)
        && !has_word(value);
    is_jumble
        || is_random_token(value)
        || Shape::of(value).is_some_and(|shape| !matches!(shape, Shape::Plain | Shape::Id))
        || (value.len() >= 6
            && small >= 2
            && is_mixed(value)
            && (has_symbols || !(joins_words || is_type)))
}

/// Whether `value` has a stretch too long for a word, which is not a name in camel case either.
fn has_long_run(value: &[u8]) -> bool {
    value.split(|byte| !byte.is_ascii_alphanumeric()).any(|run| {
        let one_case = count(run, u8::is_ascii_uppercase) * count(run, u8::is_ascii_lowercase) == 0;
        (run.len() >= 20 && one_case) || (run.len() >= 16 && count(run, u8::is_ascii_digit) >= 3)
    })
}
