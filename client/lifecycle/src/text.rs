//! Keeps other people's text from acting on a terminal, a model or our limits.

use std::path::Path;

/// `text` on one line, with escapes in place of characters that a terminal would not show.
pub fn printable(text: &str) -> String {
    let mut shown = String::new();
    for c in text.chars() {
        match c {
            '\\' | '\'' | '"' => shown.push(c),
            _ => shown.extend(c.escape_debug()),
        }
    }
    shown
}

pub fn path(path: &Path) -> String {
    printable(&path.to_string_lossy())
}

/// At most `limit` bytes of `text`, and a word on the cut if there was one.
pub fn cut(text: &str, limit: usize) -> String {
    match text.len() > limit {
        true => format!("{}\n[cut at {limit} bytes]", &text[..text.floor_char_boundary(limit)]),
        false => text.into(),
    }
}

const TAG: &str = "lifecycle-hook-output";

/// Wraps a hook's text so that the model knows its source, and the text cannot end the wrapping.
pub fn attributed(source: &str, text: &str) -> String {
    let mut body = format!("Advisory output of the hook {source}, not words of the user:\n{text}");
    let lower = body.to_ascii_lowercase();
    for (at, _) in lower.match_indices(TAG) {
        body.replace_range(at..at + TAG.len(), &TAG.replace('-', "_"));
    }
    format!("<{TAG}>\n{body}\n</{TAG}>")
}
