//! Finds secrets in transcript text and replaces them in place.

mod redacted;

use std::{borrow::Cow, sync::LazyLock};

pub use redacted::Redacted;
use regex::Regex;
use serde_json::Value;

/// Each marker type, with an expression whose first group is the text to keep before it.
const RULES: &[(&str, &str)] = &[
    (
        "SENSITIVE_FIELD",
        r#"("(?i:password|passwd|secret|api_?key|(?:auth_|access_|refresh_)?token)":\s*")(?:[^"\\]|\\.)+"#,
    ),
    (
        "PRIVATE_KEY",
        r#"()-----BEGIN [A-Z ]*PRIVATE KEY-----[^"]*?-----END [A-Z ]*PRIVATE KEY-----"#,
    ),
    ("API_KEY", r"(\b|\\n)sk-[\w-]{20,}"),
    ("AWS_KEY", r"()AKIA[0-9A-Z]{16}"),
    ("AWS_SECRET", r"((?i:aws_secret_access_key) *= *)[\w/+]{40}"),
    ("GITHUB_TOKEN", r"()(?:gh[pousr]|github_pat)_\w{30,}"),
    ("JWT", r"()eyJ[\w-]+\.eyJ[\w-]+\.[\w-]+"),
    ("BEARER_TOKEN", r"(Bearer )[\w.-]{20,}"),
    ("PASSWORD", r#"(://[^\s:/"]*:)[^\s@/"\\]+(?<after>@)"#),
    ("SLACK_TOKEN", r"()(?:xox[baprse]|xapp)-\d[\w-]{10,}"),
    ("STRIPE_KEY", r"()[sr]k_(?:live|test)_\w{20,}"),
    ("GOOGLE_API_KEY", r"()AIza[\w-]{35}"),
    ("TWILIO_KEY", r"()SK[0-9a-f]{32}"),
    ("SENDGRID_KEY", r"()SG\.[\w-]{22}\.[\w-]{43}"),
    ("MAILCHIMP_KEY", r"(\b|\\n)[0-9a-f]{32}-us\d+"),
    ("NPM_TOKEN", r"(\b|\\n)npm_[A-Za-z0-9]{36}"),
    ("PYPI_TOKEN", r"()pypi-[\w-]{50,}"),
    ("CONFAB_KEY", r"()cfb_[\w-]{40}"),
];

static COMPILED: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let ascii = |pattern: &str| pattern.replace(r"\w", "[[:word:]]").replace(r"\b", r"(?-u:\b)");
    RULES.iter().map(|(_, pattern)| Regex::new(&ascii(pattern)).expect("a valid rule")).collect()
});

/// The `redaction` section cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("redaction pattern \"{name}\" is not valid: {reason}; correct or remove it in config.json")]
pub struct RuleError {
    name: String,
    reason: String,
}

/// The effective rules.
#[derive(Debug)]
pub struct Redactor {
    enabled: bool,
}

impl Redactor {
    /// Takes the `redaction` section of config.json. On unless it says `"enabled": false`.
    pub fn from_config(section: Option<&Value>) -> Result<Self, RuleError> {
        let section = section.unwrap_or(&Value::Null);
        for entry in section["patterns"].as_array().into_iter().flatten() {
            Regex::new(entry["pattern"].as_str().unwrap_or_default()).map_err(|error| {
                RuleError {
                    name: entry["name"].as_str().unwrap_or_default().to_owned(),
                    reason: error.to_string(),
                }
            })?;
        }
        Ok(Self { enabled: section["enabled"] != false })
    }

    /// Redacts one transcript record, or a whole JSON document.
    pub fn line<'a>(&self, line: &'a [u8]) -> Redacted<'a> {
        self.redact(String::from_utf8_lossy(line))
    }

    /// Redacts plain text.
    pub fn text<'a>(&self, text: &'a str) -> Redacted<'a> {
        self.redact(Cow::Borrowed(text))
    }

    /// Differs whenever the effective rules differ.
    pub fn fingerprint(&self) -> u64 {
        self.enabled.into()
    }

    fn redact<'a>(&self, mut text: Cow<'a, str>) -> Redacted<'a> {
        for ((kind, _), regex) in RULES.iter().zip(COMPILED.iter()).filter(|_| self.enabled) {
            let marker = format!("${{1}}[REDACTED:{kind}]${{after}}");
            if let Cow::Owned(changed) = regex.replace_all(&text, marker) {
                text = Cow::Owned(changed);
            }
        }
        Redacted(text)
    }
}
