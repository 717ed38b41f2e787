//! Secrets with neither a known format nor a name of their own: an argument, a line of output, a
//! word in a sentence.
//!
//! Such a word must have a shape that names seldom have, and a `cue` in the `place` where it
//! stands. The more ordinary the shape, the heavier the cue that the `verdict` asks for.

mod candidates;
mod cue;
mod place;
mod verdict;
mod words;

use std::ops::Range;

use memchr::memchr;

use super::{
    Found,
    shape::{self, Shape},
};
use crate::finding::{Finding, Source};

/// Reports every such secret in `text`.
pub fn find(text: &str, found: Found<'_>) {
    candidates::chunks(text.as_bytes()).for_each(|chunk| find_in_chunk(text, chunk, found));
}

pub fn may_matter(text: &str) -> bool {
    candidates::next_oddity(text.as_bytes(), 0).is_some()
}

/// Reports the secrets in a part of `text` that has no space or quote.
pub fn find_in_chunk(text: &str, chunk: Range<usize>, found: Found<'_>) {
    let mut judge = |span: Range<usize>, shape: Shape| {
        let is_secret = verdict::is_secret(text, span.clone(), shape);
        if is_secret {
            let kind = if shape.is_chosen() { "PASSWORD" } else { "SECRET" };
            found(Finding { span, kind, source: Source::Nearby });
        }
        is_secret
    };
    let bytes = &text.as_bytes()[chunk.clone()];
    let closing = bytes.iter().rev().take_while(|byte| b".,;:)".contains(byte)).count();
    let whole = &bytes[..bytes.len() - closing];
    if memchr(b'_', whole).is_none()
        && shape::is_generated(whole)
        && judge(chunk.start..chunk.end - closing, Shape::Scrambled)
    {
        return;
    }
    candidates::words(bytes, |word| {
        if verdict::is_announced(text, chunk.start + word.start) {
            return;
        }
        let Some(shape) = Shape::of(&bytes[word.clone()]) else { return };
        // `=` pads base64, or else makes the word a name.
        let padding = bytes[word.end..].iter().take(2).take_while(|&&byte| byte == b'=').count();
        let ends_value = match &bytes[word.end + padding..] {
            [] | [b'.', ..] => true,
            rest => candidates::word_length(rest, true) == 0,
        };
        if padding == 0 || (shape == Shape::Random && ends_value) {
            judge(chunk.start + word.start..chunk.start + word.end + padding, shape);
        }
    });
}
