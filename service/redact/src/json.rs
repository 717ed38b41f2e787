//! Splits JSON into the tokens that redaction needs, without building or validating it.
//! Lone surrogates, huge numbers, any depth and a missing end are all accepted.

use std::ops::Range;

use memchr::{memchr_iter, memchr2};
use wide::u8x16;

#[derive(Debug)]
pub enum Token {
    Key(Quoted),
    Value(Quoted),
    ObjectStart,
    ObjectEnd,
    /// An array's bracket, a number, `true`, `false` or `null`.
    Other,
    /// Something that JSON cannot hold, so the quotes cannot be trusted to pair up either.
    Foreign,
}

/// A string, without its quotes and still escaped.
#[derive(Debug)]
pub struct Quoted {
    pub span: Range<usize>,
    /// Whether it has a backslash.
    pub escaped: bool,
}

pub struct Tokens<'a> {
    text: &'a [u8],
    at: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str, at: usize) -> Self {
        Self { text: text.as_bytes(), at }
    }

    #[inline(always)]
    fn string(&mut self) -> Token {
        let start = self.at;
        let first =
            quote_or_backslash(&self.text[start..]).map_or(self.text.len(), |at| start + at);
        let escaped = self.text.get(first) == Some(&b'\\');
        let end = if escaped { first + closing_quote(&self.text[first..]) } else { first };
        self.at = end + 1;
        while self.text.get(self.at).is_some_and(u8::is_ascii_whitespace) {
            self.at += 1;
        }
        let quoted = Quoted { span: start..end, escaped };
        match self.text.get(self.at) {
            Some(b':') => {
                self.at += 1;
                Token::Key(quoted)
            }
            Some(b',') => {
                self.at += 1;
                Token::Value(quoted)
            }
            Some(b'}' | b']') | None => Token::Value(quoted),
            Some(_) => Token::Foreign,
        }
    }

    fn number(&mut self) -> Token {
        while let Some(b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E') = self.text.get(self.at) {
            self.at += 1;
        }
        Token::Other
    }

    fn literal(&mut self, rest: &[u8]) -> Token {
        if !self.text[self.at..].starts_with(rest) {
            return Token::Foreign;
        }
        self.at += rest.len();
        Token::Other
    }
}

impl Iterator for Tokens<'_> {
    type Item = Token;

    #[inline(always)]
    fn next(&mut self) -> Option<Token> {
        loop {
            let byte = *self.text.get(self.at)?;
            self.at += 1;
            if byte == b'"' {
                return Some(self.string());
            }
            return Some(match byte {
                b',' | b':' | b' ' | b'\n' | b'\r' | b'\t' => continue,
                b'{' => Token::ObjectStart,
                b'}' => Token::ObjectEnd,
                b'[' | b']' => Token::Other,
                b'0'..=b'9' | b'-' => self.number(),
                b't' => self.literal(b"rue"),
                b'f' => self.literal(b"alse"),
                b'n' => self.literal(b"ull"),
                _ => Token::Foreign,
            });
        }
    }
}

/// Most strings are so short that a call to `memchr2` costs more than the search, so the first
/// sixteen bytes are tested here, all at once.
#[inline(always)]
fn quote_or_backslash(text: &[u8]) -> Option<usize> {
    let Some((head, tail)) = text.split_first_chunk() else { return memchr2(b'"', b'\\', text) };
    let bytes = u8x16::from_array(*head);
    match (bytes.simd_eq(u8x16::splat(b'"')) | bytes.simd_eq(u8x16::splat(b'\\'))).to_bitmask() {
        0 => memchr2(b'"', b'\\', tail).map(|found| head.len() + found),
        found => Some(found.trailing_zeros() as usize),
    }
}

/// Where the first quote is that no backslash escapes, or else the end.
fn closing_quote(text: &[u8]) -> usize {
    let backslashes = |end: usize| text[..end].iter().rev().take_while(|&&it| it == b'\\').count();
    memchr_iter(b'"', text).find(|&quote| backslashes(quote) % 2 == 0).unwrap_or(text.len())
}
