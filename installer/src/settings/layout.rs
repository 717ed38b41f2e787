//! Parses JSON and TOML into one model: what the text means, and where each part of it lies.

use std::ops::Range;

use anyhow::{Context, anyhow};
use jsonc_parser::{CollectOptions, ParseOptions, ast, common::Ranged};
use serde_json::{Map, Value};
use toml_edit::{Item, TableLike};

use super::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Written in one piece, as all of JSON is.
    Inline,
    /// A TOML table under its own header.
    Section,
    /// A TOML table or list of tables that only its members' names imply.
    Implied,
}

#[derive(Debug)]
pub struct Node {
    /// The key, or the index in a list.
    pub name: String,
    pub name_span: Range<usize>,
    pub shape: Shape,
    /// The value, or a section's header.
    pub span: Range<usize>,
    pub children: Vec<Node>,
}

impl Node {
    fn new(shape: Shape, span: Option<Range<usize>>) -> Self {
        let span = span.unwrap_or_default();
        Self { name: String::new(), name_span: span.clone(), shape, span, children: Vec::new() }
    }

    /// Of two members with one name, the agents read the last.
    pub fn find(&self, path: &[&str]) -> Option<&Node> {
        path.iter().try_fold(self, |node, name| node.children.iter().rfind(|n| n.name == *name))
    }

    /// Where each comma-separated member of an inline container ends, in order.
    pub fn member_ends(&self) -> Vec<usize> {
        let ends = |child: &Node| match child.shape {
            Shape::Implied => child.member_ends(),
            _ => vec![child.span.end],
        };
        let mut ends: Vec<_> = self.children.iter().flat_map(ends).collect();
        ends.sort_unstable();
        ends
    }

    fn with_members<'a>(
        mut self,
        members: impl Iterator<Item = (&'a str, Option<Range<usize>>, Parsed)>,
    ) -> Parsed {
        let mut map = Map::new();
        for (name, name_span, (child, value)) in members {
            let name_span = name_span.unwrap_or_default();
            self.children.push(Node { name: name.into(), name_span, ..child });
            map.insert(name.into(), value);
        }
        (self, map.into())
    }

    fn with_items(mut self, items: impl Iterator<Item = Parsed>) -> Parsed {
        let mut list = Vec::new();
        for (child, value) in items {
            self.children.push(Node { name: list.len().to_string(), ..child });
            list.push(value);
        }
        (self, list.into())
    }
}

pub type Parsed = (Node, Value);

/// JSON with nothing but space and comments gives an implied, empty root.
pub fn parse(format: Format, text: &str) -> anyhow::Result<Parsed> {
    let parsed = match format {
        // JavaScript writes half a surrogate pair when it cuts a string inside an emoji. The
        // parser refuses that, so it gets a copy in which every offset is the same.
        Format::Json => parse_json(text)
            .or_else(|_| parse_json(&text.replace("\\ud", "\\u0").replace("\\uD", "\\u0")))?,
        Format::Toml => parse_toml(text)?,
    };
    Some(parsed).filter(|(_, value)| value.is_object()).context("it does not hold an object")
}

fn parse_json(text: &str) -> anyhow::Result<Parsed> {
    let options = ParseOptions {
        allow_comments: true,
        allow_trailing_commas: true,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options)?;
    let blank = || (Node::new(Shape::Implied, None), Map::new().into());
    Ok(parsed.value.as_ref().map_or_else(blank, json))
}

fn json(value: &ast::Value) -> Parsed {
    let node = Node::new(Shape::Inline, Some(value.start()..value.end()));
    match value {
        ast::Value::Object(object) => node.with_members(object.properties.iter().map(|member| {
            let name = &member.name;
            (name.as_str(), Some(name.start()..name.end()), json(&member.value))
        })),
        ast::Value::Array(list) => node.with_items(list.elements.iter().map(json)),
        ast::Value::StringLit(text) => (node, text.value.as_ref().into()),
        ast::Value::NumberLit(number) => {
            (node, number.value.parse().unwrap_or_else(|_| number.value.into()))
        }
        ast::Value::BooleanLit(flag) => (node, flag.value.into()),
        ast::Value::NullKeyword(_) => (node, Value::Null),
    }
}

fn parse_toml(text: &str) -> anyhow::Result<Parsed> {
    // The parser's own message quotes the line, which can hold a secret.
    let document = toml_edit::Document::parse(text).map_err(|error| {
        let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or(text);
        let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
        anyhow!("{} on line {} column {column}", error.message(), before.matches('\n').count() + 1)
    })?;
    Ok(toml_members(Node::new(Shape::Implied, None), document.as_table()))
}

fn toml_members(node: Node, table: &dyn TableLike) -> Parsed {
    node.with_members(table.iter().map(|(name, item)| {
        let parsed = match item {
            Item::Value(value) => toml_value(value),
            Item::Table(table) => toml_table(table),
            Item::ArrayOfTables(list) => {
                Node::new(Shape::Implied, None).with_items(list.iter().map(toml_table))
            }
            Item::None => (Node::new(Shape::Implied, None), Value::Null),
        };
        (name, table.key(name).and_then(toml_edit::Key::span), parsed)
    }))
}

fn toml_table(table: &toml_edit::Table) -> Parsed {
    let shape = if table.is_implicit() { Shape::Implied } else { Shape::Section };
    toml_members(Node::new(shape, table.span()), table)
}

fn toml_value(value: &toml_edit::Value) -> Parsed {
    use toml_edit::Value::{Array, Boolean, Datetime, Float, InlineTable, Integer, String};
    let node = Node::new(Shape::Inline, value.span());
    match value {
        InlineTable(table) if table.is_dotted() => {
            toml_members(Node::new(Shape::Implied, None), table)
        }
        InlineTable(table) => toml_members(node, table),
        Array(list) => node.with_items(list.iter().map(toml_value)),
        String(text) => (node, text.value().as_str().into()),
        Integer(number) => (node, (*number.value()).into()),
        Float(number) => (node, number.value().to_string().into()),
        Boolean(flag) => (node, (*flag.value()).into()),
        Datetime(time) => (node, time.value().to_string().into()),
    }
}
