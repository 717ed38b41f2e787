//! Reads one word of a command: what is known of its value before the shell expands it.

use std::ops::Range;

use crate::{Insertion, parse::Parser};

#[derive(Clone, Debug, Default)]
pub struct Word {
    /// Its bytes in the line.
    pub span: Range<usize>,
    /// The value, up to the first expansion.
    pub known: String,
    expands: bool,
    /// Whether it may become several arguments, or none.
    pub splits: bool,
    ends_in_quote: bool,
    /// The commands inside its `$(…)`, as bytes of the line.
    pub substitutions: Vec<Range<usize>>,
}

impl Word {
    pub fn read(line: &str, span: Range<usize>, parser: &mut Parser) -> Option<Self> {
        // The parser's span can start inside the line continuations before the word.
        let mut text = line.get(span.clone())?;
        while let Some(rest) = text.strip_prefix([' ', '\t', '\n']).or(text.strip_prefix("\\\n")) {
            text = rest;
        }
        let mut word = Self { span: span.end - text.len()..span.end, ..Self::default() };
        if word.scan(text, parser).is_none() {
            (word.expands, word.splits, word.ends_in_quote) = (true, true, false);
        }
        Some(word)
    }

    /// The whole value, if nothing in it expands.
    pub fn literal(&self) -> Option<&str> {
        (!self.expands).then_some(&self.known)
    }

    pub fn is(&self, text: &str) -> bool {
        self.literal() == Some(text)
    }

    /// Whether every argument that this becomes is sure not to be an option.
    pub fn is_operand(&self) -> bool {
        !self.known.is_empty() && !self.known.starts_with('-') && !self.splits
    }

    /// Lengthens the value by `text`, which must need no escaping between quotes.
    pub fn append(&self, text: &str) -> Insertion {
        match self.ends_in_quote {
            true => Insertion { at: self.span.end - 1, text: text.into() },
            false => Insertion { at: self.span.end, text: format!("'{text}'") },
        }
    }

    /// Stops with `None` at anything whose extent or effect is not certain.
    fn scan(&mut self, mut rest: &str, parser: &mut Parser) -> Option<()> {
        let mut in_quotes = false;
        while let Some(c) = take_char(&mut rest) {
            self.ends_in_quote = false;
            match c {
                '"' => (self.ends_in_quote, in_quotes) = (in_quotes, !in_quotes),
                '\'' if !in_quotes => {
                    let text;
                    (text, rest) = rest.split_once('\'')?;
                    text.chars().for_each(|c| self.push(c));
                    self.ends_in_quote = true;
                }
                '\\' => match take_char(&mut rest)? {
                    '\n' => {}
                    c if !in_quotes || "$`\"\\".contains(c) => self.push(c),
                    c => ['\\', c].into_iter().for_each(|c| self.push(c)),
                },
                '$' if rest.starts_with('\'') && !in_quotes => {
                    self.expands = true;
                    rest = after_unescaped(&rest[1..], '\'')?;
                }
                '$' | '`' => {
                    self.expands = true;
                    self.splits |= !in_quotes;
                    rest = self.after_expansion(c, rest, in_quotes, parser)?;
                }
                '*' | '?' | '[' | '{' if !in_quotes => (self.expands, self.splits) = (true, true),
                ' ' | '\t' | '\n' | '(' | ')' | ';' | '&' | '|' | '<' | '>' if !in_quotes => {
                    return None;
                }
                c => self.push(c),
            }
        }
        (!in_quotes).then_some(())
    }

    fn after_expansion<'a>(
        &mut self,
        opener: char,
        rest: &'a str,
        in_quotes: bool,
        parser: &mut Parser,
    ) -> Option<&'a str> {
        if opener == '`' {
            after_unescaped(rest, '`')
        } else if let Some(inner) = rest.strip_prefix('(') {
            let len = parser.substitution_len(inner, in_quotes)?;
            let start = self.span.end - inner.len();
            if !inner.starts_with('(') {
                self.substitutions.push(start..start + len);
            }
            inner.get(len..)?.strip_prefix(')')
        } else if let Some(inner) = rest.strip_prefix('{') {
            let (name, after) = inner.split_once('}')?;
            (!name.contains(['@', '$', '`', '\'', '"', '\\', '{', '!'])).then_some(after)
        } else {
            (!rest.starts_with(['@', '[', '$', '\\'])).then_some(rest)
        }
    }

    fn push(&mut self, c: char) {
        if !self.expands {
            self.known.push(c);
        }
    }
}

fn take_char(text: &mut &str) -> Option<char> {
    let c = text.chars().next()?;
    *text = &text[c.len_utf8()..];
    Some(c)
}

fn after_unescaped(mut text: &str, closer: char) -> Option<&str> {
    loop {
        match take_char(&mut text)? {
            '\\' => drop(take_char(&mut text)?),
            c if c == closer => return Some(text),
            _ => {}
        }
    }
}
