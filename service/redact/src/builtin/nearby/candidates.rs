//! Finds the few words of a text that are odd enough to be a secret.
//!
//! A chunk is what lies between spaces and quotes. It is one word, or several with punctuation.

use std::ops::Range;

use memchr::{memchr, memchr_iter};
use wide::{i8x32, u8x32};

use crate::builtin::{bytes::count, shape::SHORTEST};

const BLOCK: usize = 32;

/// The chunks that have an oddity.
pub fn chunks(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut read = 0;
    std::iter::from_fn(move || {
        let odd = next_oddity(text, read)?;
        let start = text[read..=odd]
            .iter()
            .rposition(|&byte| ends_chunk(byte))
            .map_or(read, |at| read + at + 1);
        read = find(text, odd + 1, |[byte, ..]| {
            within(byte, 0, b' ')
                | is(byte, b'"')
                | is(byte, b'\'')
                | is(byte, b'`')
                | is(byte, b'\\')
        })
        .unwrap_or(text.len());
        Some(start..read)
    })
    // What follows an escape is read in the next layer.
    .filter(|chunk| chunk.len() >= SHORTEST && !matches!(text[..chunk.start], [.., b'\\' | 0x1b]))
}

fn ends_chunk(byte: u8) -> bool {
    matches!(byte, 0..=b' ' | b'"' | b'\'' | b'`' | b'\\')
}

/// The next place where a digit follows a letter, at once or but for one sign, or where capitals
/// are closer than in camel case.
pub fn next_oddity(text: &[u8], from: usize) -> Option<usize> {
    find(text, from, |[a, b, c]| {
        let is_digit = |bytes| within(bytes, b'0', b'9');
        let numbered = is_digit(b) | (is_from(b, b'!') & is_digit(c));
        let changes_case = is_from(b, b'A') & (is_from(a, b'a') ^ is_from(b, b'a'));
        is_from(a, b'A') & (numbered | (changes_case & within(c, b'A', b'Z')))
    })
}

/// As signed numbers, the bytes of other scripts are below all of ASCII.
#[inline(always)]
fn is_from(bytes: i8x32, first: u8) -> i8x32 {
    bytes.simd_gt(i8x32::splat(first as i8 - 1))
}

#[inline(always)]
fn within(bytes: i8x32, first: u8, last: u8) -> i8x32 {
    is_from(bytes, first) & !is_from(bytes, last + 1)
}

#[inline(always)]
fn is(bytes: i8x32, wanted: u8) -> i8x32 {
    bytes.simd_eq(i8x32::splat(wanted as i8))
}

/// The first place from `start` on that passes `test`, which sees the three bytes there for a
/// whole block of places at once. Zeros follow the text.
#[inline(always)]
fn find(text: &[u8], mut start: usize, test: impl Fn([i8x32; 3]) -> i8x32) -> Option<usize> {
    while start < text.len() {
        let mut last = [0; BLOCK + 2];
        let block = text[start..].first_chunk().unwrap_or_else(|| {
            last[..text.len() - start].copy_from_slice(&text[start..]);
            &last
        });
        let load = |at: usize| {
            u8x32::from_array(*block[at..].first_chunk().expect("a block")).cast_signed()
        };
        match test([load(0), load(1), load(2)]).to_bitmask() {
            0 => start += BLOCK,
            passed => return Some(start + passed.trailing_zeros() as usize),
        }
    }
    None
}

/// Calls `each` with the words of `chunk` that are long and odd enough, unless it is code. Of a
/// URL, only the values in its query count.
pub fn words(chunk: &[u8], mut each: impl FnMut(Range<usize>)) {
    let colon = memchr(b':', chunk).unwrap_or(chunk.len());
    let is_url = chunk[colon..].array_windows().any(|three| three == b"://");
    let mut start = if is_url { memchr(b'=', chunk).unwrap_or(chunk.len()) } else { 0 };
    if !is_url && has_syntax(chunk) {
        return;
    }
    while start < chunk.len() {
        let rest = &chunk[start..];
        let length = word_length(rest, is_url);
        let full_stops = rest[..length].iter().rev().take_while(|&&byte| byte == b'.').count();
        let word = &rest[..length - full_stops];
        if word.len() >= SHORTEST
            && (!is_url || chunk[..start].ends_with(b"="))
            && count(word, u8::is_ascii_alphabetic) >= 3
            && next_oddity(word, 0).is_some()
        {
            each(start + glued_prefix(word)..start + word.len());
        }
        start += length + 1;
        start += chunk.iter().skip(start).take_while(|&&byte| byte & 0xc0 == 0x80).count();
    }
}

/// How far it is to something that parts words. From U+0800 on are arrows, quotes, and scripts
/// that put no space between words.
pub fn word_length(text: &[u8], in_url: bool) -> usize {
    let separator = find(text, 0, |[byte, next, _]| {
        let brackets =
            within(byte, b'(', b')') | is(byte, b'[') | is(byte, b']') | within(byte, b'{', b'}');
        let guillemets = is(byte, 0xc2) & (is(next, 0xab) | is(next, 0xbb));
        let others = is(byte, b',') | is(byte, if in_url { b'&' } else { b',' });
        within(byte, b':', b'?') | brackets | others | guillemets | within(byte, 0xe0, 0xfe)
    });
    separator.unwrap_or(text.len())
}

/// Whether `chunk` has a call, an index, a path of names or a list.
fn has_syntax(chunk: &[u8]) -> bool {
    let syntax = find(chunk, 0, |[before, byte, _]| {
        let is_letter = within(before, b'A', b'Z') | within(before, b'a', b'z');
        let ends_name =
            is_letter | within(before, b'0', b'9') | is(before, b'_') | is(before, b'!');
        (ends_name & (is(byte, b'(') | is(byte, b'['))) | (is(before, b':') & is(byte, b':'))
    });
    syntax.is_some() || memchr_iter(b',', chunk).nth(3).is_some()
}

/// The length of a flag or a user's name that a password follows at once: `-pword`, `ada%word`.
fn glued_prefix(word: &[u8]) -> usize {
    let user = word.iter().take_while(|byte| matches!(byte, b'a'..=b'z' | b'_' | b'.')).count();
    match (word, &word[user..]) {
        ([b'-', b'p' | b'P', next, ..], _) if next.is_ascii_alphabetic() => 2,
        (_, [b'%', next, ..]) if user > 1 && next.is_ascii_alphabetic() => user + 1,
        _ => 0,
    }
}
