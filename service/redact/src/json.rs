//! Splits JSON into the tokens that redaction needs, without building or validating it.
//! Lone surrogates, huge numbers, any depth and a missing end are all accepted.

use std::ops::Range;

use memchr::memchr2;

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

    fn string(&mut self) -> Token {
        let start = self.at;
        let mut escaped = false;
        let end = loop {
            let rest = self.text.get(self.at..).unwrap_or_default();
            match memchr2(b'"', b'\\', rest) {
                Some(found) if rest[found] == b'"' => break self.at + found,
                Some(found) => (escaped, self.at) = (true, self.at + found + 2),
                None => break self.text.len(),
            }
        };
        self.at = end + 1;
        while self.text.get(self.at).is_some_and(u8::is_ascii_whitespace) {
            self.at += 1;
        }
        let quoted = Quoted { span: start..end, escaped };
        match self.text.get(self.at) {
            Some(b':') => Token::Key(quoted),
            Some(b',' | b'}' | b']') | None => Token::Value(quoted),
            Some(_) => Token::Foreign,
        }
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

    #[inline]
    fn next(&mut self) -> Option<Token> {
        loop {
            let byte = *self.text.get(self.at)?;
            self.at += 1;
            return Some(match byte {
                b'"' => self.string(),
                b',' | b':' | b' ' | b'\n' | b'\r' | b'\t' => continue,
                b'{' => Token::ObjectStart,
                b'}' => Token::ObjectEnd,
                b'[' | b']' | b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E' => Token::Other,
                b't' => self.literal(b"rue"),
                b'f' => self.literal(b"alse"),
                b'n' => self.literal(b"ull"),
                _ => Token::Foreign,
            });
        }
    }
}
