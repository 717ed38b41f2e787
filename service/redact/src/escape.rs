//! Takes one layer of backslash escapes and colour codes off a text, and maps spans back.
//! A span never maps to the middle of an escape, which is what keeps JSON valid.

use std::{iter, ops::Range};

use memchr::memchr2;
use wide::u8x32;

use crate::finding::{self, Finding};

const ESC: u8 = 0x1b;

struct Escape {
    span: Range<usize>,
    /// `None` for a colour code, which stands for no text.
    meaning: Option<char>,
}

/// Where the first backslash or terminal escape is.
pub fn find(text: &[u8]) -> Option<usize> {
    memchr2(b'\\', ESC, text)
}

/// What `raw` means, in `buffer`, or `None` if it has no escape that we know.
pub fn decode<'b>(raw: &str, buffer: &'b mut Vec<u8>) -> Option<&'b str> {
    const BLOCK: usize = 32;
    let raw = raw.as_bytes();
    find(raw)?;
    // Whole blocks are copied, and what follows an escape is written over. No escape is shorter
    // than its meaning, so everything fits.
    *buffer = vec![0; raw.len() + BLOCK];
    let (mut from, mut to) = (0, 0);
    while from < raw.len() {
        let block = raw[from..].first_chunk().copied().unwrap_or_else(|| {
            let mut last = [0; BLOCK];
            last[..raw.len() - from].copy_from_slice(&raw[from..]);
            last
        });
        buffer[to..to + BLOCK].copy_from_slice(&block);
        let block = u8x32::from_array(block);
        let escapes = block.simd_eq(u8x32::splat(b'\\')) | block.simd_eq(u8x32::splat(ESC));
        let plain = escapes.to_bitmask().trailing_zeros() as usize;
        (from, to) = (from + plain, to + plain);
        if plain < BLOCK {
            let (length, meaning) = read(&raw[from..]).unwrap_or((1, Some(raw[from].into())));
            from += length;
            to += meaning.map_or(0, |meaning| meaning.encode_utf8(&mut buffer[to..]).len());
        }
    }
    let decoded = &buffer[..raw.len() - (from - to)];
    (to < from).then(|| simdutf8::basic::from_utf8(decoded).expect("whole characters"))
}

#[cold]
pub fn decoded(raw: &str) -> String {
    decode(raw, &mut Vec::new()).unwrap_or(raw).into()
}

/// Turns spans of `decode(raw)` into spans of `raw`.
pub fn map_back(raw: &str, findings: &mut Vec<Finding<'_>>) {
    finding::merge(findings);
    let mut escapes = escapes(raw.as_bytes()).peekable();
    // How many bytes the escapes passed so far have lost in decoding.
    let mut lost = 0;
    // A colour code at the very edge of a span stays outside it.
    let mut to_raw = |at: usize, is_start: bool| {
        while let Some(escape) = escapes.next_if(|escape| {
            let start = escape.span.start - lost;
            start < at || (start == at && is_start && escape.meaning.is_none())
        }) {
            lost += escape.span.len() - escape.meaning.map_or(0, char::len_utf8);
        }
        at + lost
    };
    for Finding { span, .. } in findings {
        *span = to_raw(span.start, true)..to_raw(span.end, false);
    }
}

fn escapes(raw: &[u8]) -> impl Iterator<Item = Escape> {
    let mut at = 0;
    iter::from_fn(move || {
        loop {
            let start = at + find(&raw[at..])?;
            match read(&raw[start..]) {
                Some((length, meaning)) => {
                    at = start + length;
                    return Some(Escape { span: start..at, meaning });
                }
                None => at = start + 1,
            }
        }
    })
}

/// The length and meaning of the escape that `text` starts with.
#[inline(always)]
fn read(text: &[u8]) -> Option<(usize, Option<char>)> {
    match text {
        [b'\\', b'n', ..] => Some((2, Some('\n'))),
        [b'\\', b'"', ..] => Some((2, Some('"'))),
        _ => read_rare(text),
    }
}

fn read_rare(text: &[u8]) -> Option<(usize, Option<char>)> {
    let (length, meaning) = match text {
        [ESC, ..] => return colour_code(&text[1..]).map(|length| (1 + length, None)),
        [_, literal @ (b'\\' | b'/' | b'\''), ..] => (2, char::from(*literal)),
        [_, b't', ..] => (2, '\t'),
        [_, b'r', ..] => (2, '\r'),
        [_, b'b', ..] => (2, '\u{8}'),
        [_, b'f', ..] => (2, '\u{c}'),
        [_, b'u', ..] => unicode(text)?,
        [_, b'x', b'1', b'b' | b'B', ..] | [_, b'0', b'3', b'3', ..] => (4, char::from(ESC)),
        _ => return None,
    };
    match (meaning == char::from(ESC)).then(|| colour_code(&text[length..])).flatten() {
        Some(code) => Some((length + code, None)),
        None => Some((length, Some(meaning))),
    }
}

/// Reads `\uXXXX`, or a surrogate pair of them. A lone surrogate means U+FFFD.
fn unicode(text: &[u8]) -> Option<(usize, char)> {
    let unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
        let add = |unit: u16, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16);
        digits.iter().try_fold(0, add)
    };
    let units = iter::once(unit(0)?).chain(unit(6));
    let meaning = char::decode_utf16(units).next()?.unwrap_or(char::REPLACEMENT_CHARACTER);
    Some((6 * meaning.len_utf16(), meaning))
}

/// The length of the `[1;31m` or the like that follows a terminal escape.
fn colour_code(text: &[u8]) -> Option<usize> {
    let rest = text.strip_prefix(b"[")?;
    let parameters = rest.iter().take_while(|byte| matches!(byte, b'0'..=b';' | b'?')).count();
    rest.get(parameters)?.is_ascii_alphabetic().then_some(parameters + 2)
}
