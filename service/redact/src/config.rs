//! The `redaction` section of config.json, checked and compiled.

use std::ops::Range;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use crate::re2;

/// The `redaction` section cannot be used. No variant quotes an expression, which may well
/// spell out a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RuleError {
    #[error("the \"redaction\" section is not valid: {0}; correct it in config.json")]
    Section(String),
    #[error("redaction pattern {name} is not valid: {reason}; correct or remove it in config.json")]
    Pattern { name: String, reason: String },
    #[error(
        "entry {number} of the redaction allowlist is not valid: {reason}; \
         correct or remove it in config.json"
    )]
    Allowlist { number: usize, reason: String },
}

/// One entry of `patterns`. The Go client reads a null or empty member as a missing one.
#[derive(Deserialize)]
struct Entry {
    pattern: Option<String>,
    field_pattern: Option<String>,
    r#type: Option<String>,
    capture_group: Option<usize>,
}

/// One of the user's own rules.
#[derive(Debug)]
pub struct Rule {
    pub kind: String,
    /// `None` takes the whole value.
    pattern: Option<Regex>,
    group: usize,
}

impl Rule {
    pub fn find(&self, text: &str, mut found: impl FnMut(Range<usize>)) {
        match (&self.pattern, self.group) {
            (None, _) => found(0..text.len()),
            (Some(pattern), 0) => pattern.find_iter(text).for_each(|hit| found(hit.range())),
            (Some(pattern), group) => {
                let hits = pattern.captures_iter(text).filter_map(|groups| groups.get(group));
                hits.for_each(|hit| found(hit.range()));
            }
        }
    }
}

/// The default has no rule at all, and so redacts nothing.
#[derive(Debug, Default)]
pub struct Rules {
    pub builtin: bool,
    /// Rules for every string.
    pub patterns: Vec<Rule>,
    /// Rules for the strings under keys that match.
    pub fields: Vec<(Regex, Rule)>,
    allowlist: Vec<Regex>,
}

impl Rules {
    pub fn parse(section: Option<&Value>) -> Result<Self, RuleError> {
        let section = section.unwrap_or(&Value::Null);
        if !section.is_object() && !section.is_null() {
            let example = r#"it must be an object, such as {"enabled": true}"#;
            return Err(RuleError::Section(example.into()));
        }
        member(section, "enabled", "true or false", Value::as_bool)?;
        let builtin = member(section, "use_default_patterns", "true or false", Value::as_bool)?;
        let list = |name| {
            let list = member(section, name, "a list", Value::as_array)?;
            Ok((1..).zip(list.into_iter().flatten()))
        };
        let mut rules = Self { builtin: builtin.unwrap_or(true), ..Self::default() };
        for (number, entry) in list("patterns")? {
            rules.add(entry).map_err(|reason| {
                let name = entry["name"].as_str().filter(|name| !name.is_empty());
                let name = name.map_or(format!("number {number}"), |name| format!("{name:?}"));
                RuleError::Pattern { name, reason }
            })?;
        }
        for (number, entry) in list("allowlist")? {
            let expression = entry.as_str().ok_or_else(|| "it must be a string".to_owned());
            let allowed = expression.and_then(re2::compile_whole);
            rules
                .allowlist
                .push(allowed.map_err(|reason| RuleError::Allowlist { number, reason })?);
        }
        Ok(rules)
    }

    fn add(&mut self, entry: &Value) -> Result<(), String> {
        let entry = Entry::deserialize(entry).map_err(|_| {
            "it must be an object in which \"pattern\", \"field_pattern\" and \"type\" are strings \
             and \"capture_group\" is a whole number"
        })?;
        let compile = |member: &str, source: Option<String>| {
            let regex = source.filter(|source| !source.is_empty()).map(|text| re2::compile(&text));
            regex.transpose().map_err(|reason| format!("{reason} in \"{member}\""))
        };
        let pattern = compile("pattern", entry.pattern)?;
        let field = compile("field_pattern", entry.field_pattern)?;
        let group = entry.capture_group.unwrap_or(0);
        if pattern.as_ref().is_some_and(|pattern| group >= pattern.captures_len()) {
            return Err(format!("\"capture_group\" is {group}, but there is no such group"));
        }
        let rule = Rule { kind: marker_type(&entry.r#type.unwrap_or_default()), pattern, group };
        match field {
            Some(field) => self.fields.push((field, rule)),
            None if rule.pattern.is_some() => self.patterns.push(rule),
            None => return Err("it has neither a \"pattern\" nor a \"field_pattern\"".into()),
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        !self.builtin && !self.has_custom()
    }

    pub fn has_custom(&self) -> bool {
        !self.patterns.is_empty() || !self.fields.is_empty()
    }

    pub fn allows(&self, secret: &str) -> bool {
        self.allowlist.iter().any(|allowed| allowed.is_match(secret))
    }

    pub fn fingerprint(&self) -> u64 {
        // A compiled expression prints as its source, and nothing else here varies by run.
        let description = format!("{} {self:?}", env!("BUILTIN_DIGEST"));
        xxhash_rust::xxh3::xxh3_64(description.as_bytes())
    }
}

fn member<'v, T>(
    section: &'v Value,
    name: &str,
    expected: &str,
    read: impl Fn(&'v Value) -> Option<T>,
) -> Result<Option<T>, RuleError> {
    let wrong = || RuleError::Section(format!("\"{name}\" must be {expected}"));
    let value = section.get(name).filter(|value| !value.is_null());
    value.map(|value| read(value).ok_or_else(wrong)).transpose()
}

/// `name` in the form that the backend counts, which also needs no escaping in JSON.
fn marker_type(name: &str) -> String {
    let name = name.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    match name.chars().next() {
        Some('A'..='Z') => name,
        Some(_) => format!("CUSTOM_{name}"),
        None => "CUSTOM".into(),
    }
}
