//! Names that are given secrets, whether as a JSON key, a variable, a header or a flag.

use std::sync::{LazyLock, OnceLock};

use regex::bytes::{Regex, RegexSet, RegexSetBuilder};
use serde::Deserialize;

use super::{Found, bytes, compile, look_alike, randomness, shape, value::Check};
use crate::finding::{Finding, Source};

/// A longer text is not a name.
const LONGEST_NAME: usize = 100;

static SCHEME: LazyLock<Regex> = LazyLock::new(|| {
    compile(r#"^(?:([A-Za-z][A-Za-z-]{1,19})(?: +|%20)(?:(?:token|apikey)="?)?)?([\w.~+/=:|-]+)"#)
});
static COOKIE: LazyLock<Regex> =
    LazyLock::new(|| compile(r#"(?:^|; *)([\w.%\[\]-]+)="?([^\s;"'\\]+)"#));
static SESSION_COOKIE: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(?i)sess|sid$|auth|token|jwt|login|remember"));

/// The contents of `rules/names.toml`.
#[derive(Deserialize)]
pub struct Names {
    pub triggers: Vec<String>,
    pub opaque_keys: Vec<String>,
    pub argument_keys: Vec<String>,
    suffix: String,
    rule: Vec<Name>,
    #[serde(skip)]
    compiled: OnceLock<RegexSet>,
}

#[derive(Deserialize)]
pub struct Name {
    /// Missing for names that only look sensitive.
    r#type: Option<String>,
    /// Matches the end of a name that was put in snake case.
    pattern: String,
    #[serde(default)]
    pub check: Check,
    #[serde(default)]
    pub holds: Holds,
}

/// Where the secret is in a value.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holds {
    #[default]
    Secret,
    /// A scheme such as `Basic`, which stays, and then the secret.
    Authorization,
    Cookies,
}

impl Names {
    /// The first rule that matches `name`, unless that rule calls it harmless.
    pub fn classify(&self, name: &str) -> Option<&Name> {
        self.first_rule(name).filter(|rule| rule.r#type.is_some())
    }

    pub fn spares(&self, name: &str) -> bool {
        self.first_rule(name).is_some_and(|rule| rule.r#type.is_none())
    }

    fn first_rule(&self, name: &str) -> Option<&Name> {
        if name.len() > LONGEST_NAME {
            return None;
        }
        let set = self.compiled.get_or_init(|| {
            let whole = |rule: &Name| format!("(?x:{})(?x:{})$", rule.pattern, self.suffix);
            let set = RegexSetBuilder::new(self.rule.iter().map(whole)).unicode(false).build();
            set.expect("valid built-in expressions")
        });
        let first = set.matches(&snake_case(name)).into_iter().next()?;
        Some(&self.rule[first])
    }
}

impl Name {
    pub fn kind(&self) -> &str {
        self.r#type.as_deref().unwrap_or_default()
    }

    /// Reports the secrets in `value`, which is the whole JSON string under `key`.
    pub fn find_in_field(&'static self, key: &str, value: &str, found: Found<'_>) {
        if self.holds != Holds::Secret {
            self.find_in_header(value.as_bytes(), 0, found);
        } else if self.accepts(key, value.as_bytes()) {
            found(Finding { span: 0..value.len(), kind: "SENSITIVE_FIELD", source: Source::Field });
        }
    }

    /// Whether `value`, known to be a literal and no code, is a secret when given to `name`.
    pub fn accepts(&self, name: &str, value: &[u8]) -> bool {
        // The same shape under `key` is more often a hash, and under `MAILER_KEY` a secret.
        let check = match self.check {
            Check::Random if is_variable(name) && value.len() >= 16 => Check::Opaque,
            Check::Secret if (is_variable(name) || name.starts_with("--")) && value.len() >= 8 => {
                Check::Password
            }
            Check::Secret if name.ends_with("pass") && bytes::is_mixed(value) => Check::Password,
            check => check,
        };
        self.is_generated(value)
            || (check.accepts(value)
                && !look_alike::is_reference(value)
                && !look_alike::is_description(
                    value,
                    is_variable(name) || self.kind() == "PASSWORD",
                )
                && !repeats(name, value))
    }

    /// Such a password has any punctuation, and may look like code or a template by chance.
    pub fn is_generated(&self, value: &[u8]) -> bool {
        matches!(self.check, Check::Password | Check::Secret)
            && self.holds == Holds::Secret
            && shape::is_generated(value)
            && !look_alike::is_public(value)
    }

    /// Reports the secrets in an authorization or cookie header's `value`, which starts at `at`.
    pub fn find_in_header(&'static self, value: &[u8], at: usize, found: Found<'_>) {
        let mut report = |secret: regex::bytes::Match<'_>, kind| {
            let span = at + secret.start()..at + secret.end();
            found(Finding { span, kind, source: Source::Context });
        };
        if self.holds == Holds::Cookies {
            for cookie in COOKIE.captures_iter(value) {
                let check =
                    if SESSION_COOKIE.is_match(&cookie[1]) { Check::Secret } else { self.check };
                if let Some(secret) = cookie.get(2).filter(|it| check.accepts(it.as_bytes())) {
                    report(secret, self.kind());
                }
            }
        } else if let Some(parts) = SCHEME.captures(value)
            && let Some(secret) = parts.get(2)
            && self.check.accepts(secret.as_bytes())
            && !look_alike::is_reference(secret.as_bytes())
            && !look_alike::is_expression(secret.as_bytes(), false)
            && (randomness::is_random_token(secret.as_bytes())
                || !matches!(value.get(secret.end()), Some(b'(' | b'[')))
        {
            let bearer =
                parts.get(1).is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"bearer"));
            report(secret, if bearer { "BEARER_TOKEN" } else { self.kind() });
        }
    }
}

/// Whether `name` is written like an environment variable.
pub fn is_variable(name: &str) -> bool {
    !name.bytes().any(|byte| byte.is_ascii_lowercase())
}

/// Whether `value` only spells the name again, as in `API_KEY = "X-Api-Key"`.
fn repeats(name: &str, value: &[u8]) -> bool {
    let letters = |text: &[u8]| -> Vec<u8> {
        text.iter()
            .filter(|byte| byte.is_ascii_alphanumeric())
            .map(u8::to_ascii_lowercase)
            .collect()
    };
    value.len() <= LONGEST_NAME && value.is_ascii() && {
        let (name, value) = (letters(name.as_bytes()), letters(value));
        let unprefixed = value.strip_prefix(b"x").unwrap_or(&value);
        name.ends_with(&value) || name.ends_with(unprefixed)
    }
}

fn snake_case(name: &str) -> Vec<u8> {
    let mut snake = Vec::with_capacity(2 * name.len());
    let mut previous = b'_';
    for byte in name.bytes() {
        if byte.is_ascii_uppercase() && (previous.is_ascii_lowercase() || previous.is_ascii_digit())
        {
            snake.push(b'_');
        }
        snake.push(if byte.is_ascii_alphanumeric() { byte.to_ascii_lowercase() } else { b'_' });
        previous = byte;
    }
    snake
}
