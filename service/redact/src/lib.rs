//! Finds secrets in transcript text and replaces them in place.
//!
//! `scan` takes a line apart into layers of decoded text, `builtin` and the user's rules from
//! `config` report spans in each layer, and `finding` puts markers over those spans in the
//! original line. Nothing is ever serialised again, so every other byte stays as it was.

mod builtin;
mod config;
mod escape;
mod finding;
mod json;
mod re2;
mod redacted;
mod scan;

use std::{borrow::Cow, collections::BTreeMap};

pub use config::RuleError;
use config::Rules;
use finding::Finding;
pub use redacted::Redacted;
use scan::Scanner;
use serde_json::Value;

/// How many secrets of each marker type were replaced.
pub type Counts = BTreeMap<String, u64>;

/// A marker can uncover a secret, such as a token that was glued to the one before it. Changed
/// text is therefore scanned again until it settles, up to this many times.
const MAX_PASSES: usize = 8;

/// The effective rules. Built-in ones are shared, and each is compiled when first needed.
#[derive(Debug)]
pub struct Redactor {
    rules: Rules,
}

impl Redactor {
    /// Takes the `redaction` section of config.json. On unless it says `"enabled": false`.
    pub fn from_config(section: Option<&Value>) -> Result<Self, RuleError> {
        if section.is_some_and(|section| section["enabled"] == false) {
            return Ok(Self { rules: Rules::default() });
        }
        Self::ignoring_enabled(section)
    }

    /// As [`Self::from_config`], but on even if the section turns redaction off.
    pub fn ignoring_enabled(section: Option<&Value>) -> Result<Self, RuleError> {
        Rules::parse(section).map(|rules| Self { rules })
    }

    /// Redacts one transcript record without its newline, or a whole JSON document. Valid JSON
    /// stays valid. Invalid UTF-8 becomes U+FFFD; otherwise a line with no secret is borrowed.
    pub fn line<'a>(&self, line: &'a [u8]) -> Redacted<'a> {
        self.line_counted(line, &mut Counts::new())
    }

    /// As [`Self::line`], adding what it replaces to `counts`.
    pub fn line_counted<'a>(&self, line: &'a [u8], counts: &mut Counts) -> Redacted<'a> {
        // The strict check is several times faster than the lossy conversion.
        let text = simdutf8::basic::from_utf8(line)
            .map_or_else(|_| String::from_utf8_lossy(line), Cow::from);
        self.redact(text, Scanner::record, counts)
    }

    /// Redacts plain text of any number of lines, such as a title, a note or a URL.
    pub fn text<'a>(&self, text: &'a str) -> Redacted<'a> {
        self.redact(text.into(), Scanner::text, &mut Counts::new())
    }

    /// Stable across runs, and different whenever the effective rules differ.
    pub fn fingerprint(&self) -> u64 {
        self.rules.fingerprint()
    }

    fn redact<'a, 'r>(
        &'r self,
        mut text: Cow<'a, str>,
        scan: fn(Scanner<'r>, &str) -> Vec<Finding<'r>>,
        counts: &mut Counts,
    ) -> Redacted<'a> {
        for _ in 0..MAX_PASSES {
            let findings = scan(Scanner::new(&self.rules), &text);
            match finding::replace(&text, findings, counts) {
                Some(changed) => text = changed.into(),
                None => break,
            }
        }
        Redacted(text)
    }
}
