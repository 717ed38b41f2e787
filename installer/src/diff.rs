//! Shows a change without showing the user's settings, which can hold keys.

use std::{collections::HashSet, ops::Range};

use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::Change;

/// Values that our entries share with the user's, and that are no secret.
const COMMON: [&str; 5] = ["\"command\"", "\"mcp\"", "\"stdio\"", "\"local\"", "\"*\""];

impl Change {
    /// A unified diff with no context, in which each value or comment that stays reads `…`.
    pub fn diff(&self) -> String {
        let sides = [&self.before, &self.after].map(Option::as_deref);
        let [from, to] =
            sides.map(|text| text.map_or("/dev/null".into(), |_| self.path.to_string_lossy()));
        let [old, new] = sides.map(|text| text.unwrap_or_default().lines().collect::<Vec<_>>());
        let [old_tokens, new_tokens] = [&old, &new]
            .map(|lines| lines.iter().flat_map(|line| tokens(line)).collect::<HashSet<_>>());
        let staying = &old_tokens & &new_tokens;

        let mut shown = format!("--- {from}\n+++ {to}\n");
        for operation in capture_diff_slices(Algorithm::Patience, &old, &new) {
            let (tag, removed, added) = operation.as_tag_tuple();
            if tag != DiffTag::Equal {
                shown += &format!("@@ -{} +{} @@\n", place(&removed), place(&added));
                for (sign, lines) in [('-', &old[removed]), ('+', &new[added])] {
                    shown.extend(
                        lines.iter().map(|line| format!("{sign}{}\n", masked(line, &staying))),
                    );
                }
            }
        }
        shown
    }
}

fn place(lines: &Range<usize>) -> String {
    format!("{},{}", lines.start + usize::from(!lines.is_empty()), lines.len())
}

/// A line's strings, its comment, and each of its other characters.
fn tokens(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let first = rest.chars().next()?;
        let mut escaped = false;
        let closes = |letter| {
            let was_escaped = escaped;
            escaped = !escaped && letter == '\\' && first == '"';
            letter == first && !was_escaped
        };
        let length = match first {
            '"' | '\'' => rest[1..].find(closes).map_or(rest.len(), |close| close + 2),
            '/' if rest.starts_with("/*") => rest.find("*/").map_or(rest.len(), |close| close + 2),
            '/' | '#' => rest.len(),
            _ => first.len_utf8(),
        };
        let token;
        (token, rest) = rest.split_at(length);
        Some(token)
    })
}

fn masked(line: &str, staying: &HashSet<&str>) -> String {
    let mut shown = String::new();
    let mut tokens = tokens(line).peekable();
    while let Some(token) = tokens.next() {
        let is_private = token.starts_with(['"', '\'', '/', '#'])
            && staying.contains(token)
            && !COMMON.contains(&token)
            && tokens.peek() != Some(&":");
        shown += if is_private { "…" } else { token };
    }
    shown
}
