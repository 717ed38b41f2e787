//! Takes one layer of backslash escapes and colour codes off a text, and maps spans back.
//! A span never maps to the middle of an escape, which is what keeps JSON valid.

use std::{borrow::Cow, iter, ops::Range};

use memchr::memchr2;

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

/// Borrows `raw` if it has no escape that we know.
pub fn decode(raw: &str) -> Cow<'_, str> {
    let mut decoded = String::new();
    let mut copied = 0;
    for Escape { span, meaning } in escapes(raw.as_bytes()) {
        if copied == 0 {
            decoded.reserve(raw.len());
        }
        decoded.push_str(&raw[copied..span.start]);
        if let Some(character) = meaning {
            decoded.push(character);
        }
        copied = span.end;
    }
    if copied == 0 {
        return raw.into();
    }
    decoded.push_str(&raw[copied..]);
    decoded.into()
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
