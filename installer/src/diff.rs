//! Shows a change without showing the user's settings, which can hold keys.

use std::collections::HashSet;

use similar::{DiffTag, TextDiff};

use crate::Change;

impl Change {
    /// A unified diff with no context. On a line that we only add to, old values read `…`.
    pub fn diff(&self) -> String {
        let name = |text: &Option<String>| match text {
            Some(_) => self.path.display().to_string(),
            None => "/dev/null".into(),
        };
        let lines = |text: &'_ Option<String>| text.clone().unwrap_or_default();
        let (before, after) = (lines(&self.before), lines(&self.after));
        let old: Vec<&str> = before.lines().collect();
        let new: Vec<&str> = after.lines().collect();
        let mut shown = format!("--- {}\n+++ {}\n", name(&self.before), name(&self.after));
        for operation in TextDiff::from_slices(&old, &new).ops() {
            let (tag, removed, added) = operation.as_tag_tuple();
            if tag == DiffTag::Equal {
                continue;
            }
            let place = |lines: &std::ops::Range<usize>| {
                format!("{},{}", lines.start + usize::from(!lines.is_empty()), lines.len())
            };
            shown += &format!("@@ -{} +{} @@\n", place(&removed), place(&added));
            let (removed, added) = (&old[removed], &new[added]);
            for (sign, side, other) in [('-', removed, added), ('+', added, removed)] {
                let other: HashSet<&str> = other.iter().flat_map(|line| pieces(line)).collect();
                shown.extend(side.iter().map(|line| format!("{sign}{}\n", masked(line, &other))));
            }
        }
        shown
    }
}

/// The strings of a line and the stretches between them, each with its closing quote.
fn pieces(line: &str) -> impl Iterator<Item = &str> {
    line.split_inclusive(['"', '\''])
}

fn masked(line: &str, unchanged: &HashSet<&str>) -> String {
    let mut shown = String::new();
    let mut pieces = pieces(line).peekable();
    while let Some(piece) = pieces.next() {
        let is_key = pieces.peek().is_some_and(|next| next.starts_with(':'));
        if !is_key && unchanged.contains(piece) && piece.contains(char::is_alphanumeric) {
            shown.push('…');
            shown.extend(piece.chars().last().filter(|last| ['"', '\''].contains(last)));
        } else {
            shown.push_str(piece);
        }
    }
    shown
}
