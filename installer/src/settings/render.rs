//! Writes new keys and values as JSON or TOML.

use serde::Serialize;
use serde_json::{Value, ser::PrettyFormatter};

use super::{Format, NEXT};

pub fn key(format: Format, name: &str) -> String {
    match format {
        Format::Json => Value::from(name).to_string(),
        Format::Toml => toml_edit::Key::new(name).to_string(),
    }
}

/// On one line, unless it is JSON and has an `indent`.
pub fn value(format: Format, content: &Value, indent: Option<&str>) -> String {
    match (format, content, indent) {
        (Format::Json, _, Some(indent)) => {
            let mut text = Vec::new();
            let formatter = PrettyFormatter::with_indent(indent.as_bytes());
            let mut writer = serde_json::Serializer::with_formatter(&mut text, formatter);
            content.serialize(&mut writer).expect("a JSON value can be written to memory");
            String::from_utf8_lossy(&text).into_owned()
        }
        (Format::Toml, Value::Object(_), _) => {
            format!("{{ {} }}", toml_members(content).join(", "))
        }
        (Format::Toml, Value::Array(items), _) => {
            let items: Vec<_> = items.iter().map(|item| value(format, item, None)).collect();
            format!("[{}]", items.join(", "))
        }
        // JSON's strings, numbers and booleans are also TOML's.
        _ => content.to_string(),
    }
}

pub fn member(format: Format, name: &str, content: &Value, indent: Option<&str>) -> String {
    let content = value(format, content, indent);
    match (name, format) {
        (NEXT, _) => content,
        (_, Format::Json) => format!("{}: {content}", key(format, name)),
        (_, Format::Toml) => format!("{} = {content}", key(format, name)),
    }
}

/// The TOML section that puts `table` at `path`.
pub fn section(path: &[&str], table: &Value) -> String {
    let names = path.iter().filter(|name| **name != NEXT).map(|name| key(Format::Toml, name));
    let name = names.collect::<Vec<_>>().join(".");
    let header = if path.ends_with(&[NEXT]) { format!("[[{name}]]") } else { format!("[{name}]") };
    format!("{header}\n{}", toml_members(table).join("\n"))
}

fn toml_members(table: &Value) -> Vec<String> {
    let members = table.as_object().into_iter().flatten();
    members.map(|(name, content)| member(Format::Toml, name, content, None)).collect()
}
