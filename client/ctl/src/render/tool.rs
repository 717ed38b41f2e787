//! What there is to show of a tool call.

use std::path::Path;

use serde_json::{Map, Value};

use super::gist;
use crate::output::{count, printable};

/// The arguments that say most about a call, the best first.
const TELLING: [&str; 6] = ["command", "cmd", "pattern", "query", "url", "description"];
const PATHS: [&str; 5] = ["file_path", "filePath", "path", "target_file", "notebook_path"];

/// A result that comes long after its call has no input.
pub struct Tool {
    pub name: String,
    /// A shell command, or else the arguments as JSON.
    pub input: Option<String>,
    pub output: Option<String>,
    pub failed: bool,
}

/// One argument of a call, or its output.
pub struct Part {
    pub label: String,
    pub text: String,
    /// A name or a file extension, for highlighting.
    pub language: String,
}

impl Tool {
    /// What it did, on one line.
    pub fn summary(&self, max_chars: usize) -> String {
        let Some(arguments) = self.arguments() else {
            let text = self.input.as_ref().or(self.output.as_ref());
            return gist(text.map_or("", String::as_str), max_chars);
        };
        let telling = TELLING.iter().chain(&PATHS).filter_map(|name| arguments.get(*name));
        let text = telling.chain(arguments.values()).find_map(Value::as_str);
        printable(&gist(text.or(self.input.as_deref()).unwrap_or_default(), max_chars)).into()
    }

    /// Such as "failed, 3 lines".
    pub fn outcome(&self) -> String {
        let lines = self.output.as_ref().map_or(0, |output| output.lines().count() as u64);
        let words =
            [self.failed.then(|| "failed".into()), (lines > 0).then(|| count(lines, "line"))];
        Vec::from_iter(words.into_iter().flatten()).join(", ")
    }

    /// The input, with the strings in it unescaped, and then the output.
    pub fn parts(&self) -> Vec<Part> {
        let part = |label: &str, text: &str, language: &str| Part {
            label: printable(&gist(label, 80)).into(),
            text: printable(text.trim_end()).into(),
            language: language.into(),
        };
        let mut parts = match self.arguments() {
            Some(arguments) => {
                let path = PATHS.iter().find_map(|name| arguments.get(*name)?.as_str());
                let extension = path.and_then(|path| Path::new(path).extension()?.to_str());
                let argument = |(name, value): (&String, &Value)| match value.as_str() {
                    Some(text) if text.contains('\n') => part(name, text, extension.unwrap_or("")),
                    Some(text) => part(name, text, ""),
                    None => part(name, &format!("{value:#}"), "json"),
                };
                arguments.iter().map(argument).collect()
            }
            None => Vec::from_iter(self.input.iter().map(|text| part("input", text, script(text)))),
        };
        parts.extend(self.output.iter().map(|text| part("output", text, "")));
        parts.retain(|part| !part.text.is_empty());
        parts
    }

    fn arguments(&self) -> Option<Map<String, Value>> {
        serde_json::from_str(self.input.as_ref()?).ok()
    }
}

fn script(text: &str) -> &'static str {
    if text.starts_with("*** Begin Patch") { "diff" } else { "sh" }
}
