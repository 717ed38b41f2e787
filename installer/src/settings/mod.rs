//! Edits a JSON or TOML settings file by splicing its text, so that every other byte stays.
//!
//! Each edit is parsed again and refused unless the file then means exactly what was intended.

mod layout;
mod render;
mod splice;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    path::Path,
};

use anyhow::{Context, bail};
use layout::{Node, Shape};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The last step of a path that adds to the end of a list.
pub const NEXT: &str = "-";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// With comments and trailing commas.
    Json,
    Toml,
}

impl Format {
    pub fn of(path: &Path) -> Self {
        if path.extension().is_some_and(|ending| ending == "toml") {
            Self::Toml
        } else {
            Self::Json
        }
    }
}

/// What a removal needs to know about the file as it was, and cannot see in it afterwards.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Receipt {
    /// There was no file.
    pub created: bool,
    /// We added the `version` key.
    pub versioned: bool,
    /// The text of each empty container or `null` that we filled, by dotted path.
    vacant: BTreeMap<String, String>,
    /// The lone values that we made the first item of a list.
    wrapped: BTreeSet<String>,
}

#[derive(Debug)]
pub struct Settings {
    pub receipt: Receipt,
    format: Format,
    byte_order_mark: &'static str,
    text: String,
    layout: Node,
    value: Value,
}

impl Settings {
    pub fn parse(format: Format, text: &str, receipt: Receipt) -> anyhow::Result<Self> {
        let byte_order_mark = if text.starts_with('\u{feff}') { "\u{feff}" } else { "" };
        let text = text[byte_order_mark.len()..].to_owned();
        let (layout, value) = layout::parse(format, &text)?;
        Ok(Self { receipt, format, byte_order_mark, text, layout, value })
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.byte_order_mark, self.text)
    }

    pub fn get(&self, path: &[&str]) -> Option<&Value> {
        self.value.pointer(&pointer(path))
    }

    /// Adds `value` at `path`, which must be free, with any parents that are missing.
    pub fn insert(&mut self, path: &[&str], value: &Value) -> anyhow::Result<()> {
        let depth = (0..path.len()).rfind(|n| self.get(&path[..*n]).is_some()).unwrap_or(0);
        let (parent, name) = (&path[..depth], path[depth]);
        self.make_room(parent, name == NEXT)?;
        for length in depth + 1..path.len() {
            self.receipt.vacant.remove(&path[..length].join("."));
        }
        let nested = path[depth + 1..].iter().rfold(value.clone(), |inner, name| match *name {
            NEXT => json!([inner]),
            name => json!({ name: inner }),
        });
        let (text, container) = (&self.text, self.node(parent)?);
        let edited = if container.shape == Shape::Inline {
            let spread = depth == 0 || text[self.layout.span.clone()].contains('\n');
            splice::append_member(text, container, self.format == Format::Json && spread, |lines| {
                render::member(self.format, name, &nested, lines.then(|| splice::indent_unit(text)))
            })
        } else {
            splice::append_section(text, &render::section(path, value))
        };
        self.accept(edited, parent, |parent| match parent {
            Value::Array(items) => items.push(nested),
            members => members[name] = nested,
        })
    }

    /// Replaces a value that is written in one piece.
    pub fn replace(&mut self, path: &[&str], value: &Value) -> anyhow::Result<()> {
        let written = render::value(self.format, value, None);
        let edited = self.spliced(self.node(path)?.span.clone(), &written);
        self.accept(edited, path, |old| old.clone_from(value))
    }

    pub fn rename(&mut self, path: &[&str], to: &str) -> anyhow::Result<()> {
        let (name, parent) = path.split_last().context("the root has no name")?;
        let edited =
            self.spliced(self.node(path)?.name_span.clone(), &render::key(self.format, to));
        self.accept(edited, parent, |parent| parent[to] = parent[name].take())
    }

    /// Removes what is at `path`, if anything, and undoes what making room for it did.
    pub fn remove(&mut self, path: &[&str]) -> anyhow::Result<()> {
        let (Some(node), Some((name, parent))) = (self.layout.find(path), path.split_last()) else {
            return Ok(());
        };
        let container = self.node(parent)?;
        let hides_twin = container.children.iter().filter(|other| other.name == *name).count() > 1;
        if hides_twin {
            bail!("`{}` is there twice", path.join("."));
        }
        let edited = match container.shape {
            Shape::Inline => splice::remove_member(&self.text, container, node),
            _ => splice::remove_lines(&self.text, node),
        };
        self.accept(edited, parent, |parent| match (parent, name.parse::<usize>()) {
            (Value::Array(items), Ok(index)) => drop(items.remove(index)),
            (members, _) => members[name] = Value::Null,
        })?;
        self.give_room_back(parent)
    }

    /// Removes each line that holds nothing but `comment`.
    pub fn remove_comment(&mut self, comment: &str) -> anyhow::Result<()> {
        let kept = self.text.split_inclusive('\n').filter(|line| line.trim() != comment);
        self.accept(kept.collect(), &[], |_| ())
    }

    /// Leaves a list or an object at `path`, and notes what was there if a removal cannot tell.
    fn make_room(&mut self, path: &[&str], list: bool) -> anyhow::Result<()> {
        let (node, place) = (self.node(path)?, path.join("."));
        let (shape, span, empty) = (node.shape, node.span.clone(), node.children.is_empty());
        let written = self.text[span.clone()].to_owned();
        let is_json = self.format == Format::Json;
        match (self.get(path), list) {
            _ if is_json && shape == Shape::Implied => {
                let at = if self.text.ends_with('\n') { self.text.len() } else { 0 };
                self.receipt.vacant.insert(place, String::new());
                self.put(at..at, &format!("{{}}{}", splice::newline(&self.text)))
            }
            (Some(Value::Array(_)), true) | (Some(Value::Object(_)), false) => {
                if empty && shape == Shape::Inline {
                    self.receipt.vacant.insert(place, written);
                }
                Ok(())
            }
            (Some(Value::Null), _) => {
                self.receipt.vacant.insert(place, written);
                self.put(span, if list { "[]" } else { "{}" })
            }
            (_, true) if is_json => {
                self.receipt.wrapped.insert(place);
                self.put(span, &format!("[{written}]"))
            }
            _ => bail!("`{place}` is not {}", if list { "a list" } else { "an object" }),
        }
    }

    fn give_room_back(&mut self, path: &[&str]) -> anyhow::Result<()> {
        let Some(node) = self.layout.find(path).filter(|node| node.shape == Shape::Inline) else {
            return Ok(());
        };
        let (span, place) = (node.span.clone(), path.join("."));
        if let [only] = &node.children[..]
            && self.receipt.wrapped.remove(&place)
            && self.text[span.start + 1..span.end - 1].trim() == &self.text[only.span.clone()]
        {
            let only = self.text[only.span.clone()].to_owned();
            return self.put(span, &only);
        }
        if !splice::is_bare(&self.text, node) {
            return Ok(());
        }
        match self.receipt.vacant.remove(&place) {
            Some(blank) if blank.is_empty() => {
                self.put(span.start..splice::after_newline(&self.text, span.end), "")
            }
            Some(original) => self.put(span, &original),
            None if path.is_empty() => self.put(span, "{}"),
            None => self.remove(path),
        }
    }

    fn node(&self, path: &[&str]) -> anyhow::Result<&Node> {
        self.layout.find(path).with_context(|| format!("`{}` is missing", path.join(".")))
    }

    fn spliced(&self, span: Range<usize>, with: &str) -> String {
        [&self.text[..span.start], with, &self.text[span.end..]].concat()
    }

    fn put(&mut self, span: Range<usize>, with: &str) -> anyhow::Result<()> {
        self.text = self.spliced(span, with);
        (self.layout, self.value) = layout::parse(self.format, &self.text)?;
        Ok(())
    }

    /// Takes `edited` as the new text if it means the old one with `change` made at `path`.
    fn accept(
        &mut self,
        edited: String,
        path: &[&str],
        change: impl FnOnce(&mut Value),
    ) -> anyhow::Result<()> {
        let mut intended = self.value.clone();
        intended.pointer_mut(&pointer(path)).map(change);
        let parsed = layout::parse(self.format, &edited).ok();
        let parsed = parsed.filter(|(_, value)| substance(value) == substance(&intended));
        (self.layout, self.value) = parsed.with_context(|| {
            format!("`{}` is written in a form that Confab cannot edit safely", path.join("."))
        })?;
        self.text = edited;
        Ok(())
    }
}

fn pointer(path: &[&str]) -> String {
    path.iter().map(|name| format!("/{}", name.replace('~', "~0").replace('/', "~1"))).collect()
}

/// `value` without its empty parts: TOML's implied tables vanish with their last member.
fn substance(value: &Value) -> Option<Value> {
    match value {
        Value::Null => None,
        Value::Array(items) => {
            let items: Vec<_> = items.iter().filter_map(substance).collect();
            (!items.is_empty()).then(|| items.into())
        }
        Value::Object(members) => {
            let kept = |(name, value): (&String, _)| Some((name.clone(), substance(value)?));
            let members: serde_json::Map<_, _> = members.iter().filter_map(kept).collect();
            (!members.is_empty()).then(|| members.into())
        }
        scalar => Some(scalar.clone()),
    }
}
