//! Edits to text, in pairs: each removal takes out exactly what its insertion put in.

use std::ops::Range;

use super::layout::{Node, Shape};

pub fn newline(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |newline| newline + 1)
}

/// Before the line's terminator.
fn line_end(text: &str, at: usize) -> usize {
    let end = text[at..].find('\n').map_or(text.len(), |newline| at + newline + 1);
    before_newline(text, end).max(at)
}

fn before_newline(text: &str, at: usize) -> usize {
    let line = text[..at].strip_suffix('\n');
    line.map_or(at, |line| line.strip_suffix('\r').unwrap_or(line).len())
}

pub fn after_newline(text: &str, at: usize) -> usize {
    at + ["\r\n", "\n"].iter().find(|end| text[at..].starts_with(**end)).map_or(0, |end| end.len())
}

fn indent_at(text: &str, at: usize) -> &str {
    let line = &text[line_start(text, at)..];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// One level of the file's indentation.
pub fn indent_unit(text: &str) -> &str {
    let members = text.lines().filter(|line| line.trim_start().starts_with('"'));
    members.map(|line| indent_at(line, 0)).find(|indent| !indent.is_empty()).unwrap_or("  ")
}

/// The space, comments and comma between two members, or between a member and a bracket.
struct Gap {
    comma: Option<usize>,
    /// Just past the last comma or comment.
    filled_to: usize,
    ends_in_line_comment: bool,
    end: usize,
}

impl Gap {
    fn after(text: &str, start: usize) -> Self {
        let mut gap =
            Self { comma: None, filled_to: start, ends_in_line_comment: false, end: start };
        loop {
            let rest = text[gap.filled_to..].trim_start();
            gap.end = text.len() - rest.len();
            let line_comment = rest.starts_with("//") || rest.starts_with('#');
            gap.filled_to = if line_comment {
                line_end(text, gap.end)
            } else if let Some(comment) = rest.strip_prefix("/*") {
                comment.find("*/").map_or(text.len(), |close| gap.end + close + 4)
            } else if rest.starts_with(',') {
                gap.comma = Some(gap.end);
                gap.end + 1
            } else {
                return gap;
            };
            gap.ends_in_line_comment = line_comment;
        }
    }
}

/// Whether there is nothing but space between a container's brackets.
pub fn is_bare(text: &str, container: &Node) -> bool {
    text[container.span.start + 1..container.span.end - 1].trim().is_empty()
}

/// Adds a last member to an inline container, laid out like its others. `member` is told whether
/// it may take several lines, and `unfold` says whether an empty container opens up for that.
pub fn append_member(
    text: &str,
    container: &Node,
    unfold: bool,
    member: impl FnOnce(bool) -> String,
) -> String {
    let Range { start: open, end: close } = container.span;
    let outer = format!("{}{}", newline(text), indent_at(text, open));
    let inner = format!("{outer}{}", indent_unit(text));
    let mut edited = text.to_owned();
    if unfold && is_bare(text, container) {
        let member = member(true).replace('\n', &inner);
        edited.replace_range(open + 1..close - 1, &format!("{inner}{member}{outer}"));
        return edited;
    }
    let last_end = container.member_ends().pop();
    let (first, last) =
        (Gap::after(text, open + 1), Gap::after(text, last_end.unwrap_or(open + 1)));
    let added = if last_end.is_some() && text[open..first.end].contains('\n') {
        let line = format!("{}{}", newline(text), indent_at(text, first.end));
        format!("{line}{}", member(true).replace('\n', &line))
    } else if text[last.filled_to..last.end].contains('\n') {
        format!("{inner}{}", member(true).replace('\n', &inner))
    } else {
        format!(" {}", member(false))
    };
    let trailing_comma = if last.comma.is_some() { "," } else { "" };
    edited.insert_str(last.filled_to, &(added + trailing_comma));
    if let (Some(end), None) = (last_end, last.comma) {
        edited.insert(end, ',');
    }
    edited
}

/// Takes `member` and one comma out of an inline container. The comments around it stay.
pub fn remove_member(text: &str, container: &Node, member: &Node) -> String {
    let end = member.span.end;
    let previous = container.member_ends().into_iter().rfind(|other| *other < end);
    let before = Gap::after(text, previous.unwrap_or(container.span.start + 1));
    let mut edited = text.to_owned();
    let own_comma = Gap::after(text, end).comma;
    if let Some(comma) = own_comma {
        edited.remove(comma);
    }
    let joins_comment = before.ends_in_line_comment && after_newline(&edited, end) == end;
    edited.replace_range(if joins_comment { before.end } else { before.filled_to }..end, "");
    if let (None, Some(comma)) = (own_comma, before.comma) {
        edited.remove(comma);
    }
    edited
}

/// Adds a TOML section at the end of the file, after a blank line.
pub fn append_section(text: &str, section: &str) -> String {
    if text.is_empty() {
        return format!("{section}\n");
    }
    let (body, last_newline) = text.split_at(before_newline(text, text.len()));
    format!("{body}{}{last_newline}", format!("\n\n{section}").replace('\n', newline(text)))
}

/// Takes out the header and `key = value` lines of a TOML item, wherever in the file they are.
pub fn remove_lines(text: &str, item: &Node) -> String {
    fn collect<'a>(node: &'a Node, into: &mut Vec<&'a Node>) {
        if node.shape != Shape::Implied {
            into.push(node);
        }
        if node.shape != Shape::Inline {
            node.children.iter().for_each(|child| collect(child, into));
        }
    }
    let mut written = Vec::new();
    collect(item, &mut written);
    written.sort_by_key(|node| std::cmp::Reverse(node.span.start));
    let mut edited = text.to_owned();
    for node in written {
        let is_header = node.shape == Shape::Section;
        let start = line_start(&edited, node.span.start);
        let end = line_end(&edited, if is_header { node.span.start } else { node.span.end });
        let newlines = if is_header { 2 } else { 1 };
        let lines = match start {
            0 => 0..(0..newlines).fold(end, |at, _| after_newline(&edited, at)),
            _ => (0..newlines).fold(start, |at, _| before_newline(&edited, at))..end,
        };
        edited.replace_range(lines, "");
    }
    edited
}
