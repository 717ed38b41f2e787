//! Calls the shell parser, on input that it is known to finish.
//!
//! The parser recurses without a limit, backtracks exponentially on some nestings, and loops on
//! an empty here-document tag. It cannot be interrupted, so such input must never reach it.

use std::{ops::Range, panic};

use brush_parser::{ParserOptions, SourceSpan, Token, TokenizerOptions, ast};

/// A longer command line is left alone.
pub const MAX_COMMAND_BYTES: usize = 64 << 10;

/// All the text that one line may send through the tokenizer, as nested commands are read again.
const MAX_TOKENIZED_BYTES: usize = 3 * MAX_COMMAND_BYTES;
const MAX_TOKENS: usize = 2048;
/// Each `$(`, `${` and `$[` may cost the tokenizer a stack frame.
const MAX_EXPANSIONS: usize = 48;
const MAX_HEREDOCS: usize = 16;
/// The tokenizer compares the tag with every line, and queues what follows it quadratically.
const MAX_HEREDOC_LINE_BYTES: usize = 512;
/// Each `(` and `case` may multiply the parser's work. Totals are limited, not depth, because only
/// the parser knows which closing word is a real one.
const MAX_AMBIGUOUS_OPENERS: usize = 5;
const MAX_KEYWORDS: usize = 24;

pub struct Parser {
    bytes_left: usize,
}

/// Turns the parser's positions, which count characters, into byte offsets of the whole line.
pub struct Offsets {
    base: usize,
    /// Empty for ASCII text.
    by_char: Vec<usize>,
}

impl Offsets {
    pub fn new(text: &str, base: usize) -> Self {
        let starts = || text.char_indices().map(|(at, _)| at).chain([text.len()]).collect();
        Self { base, by_char: if text.is_ascii() { Vec::new() } else { starts() } }
    }

    pub fn of(&self, span: &SourceSpan) -> Option<Range<usize>> {
        let byte = |index: usize| match self.by_char.is_empty() {
            true => Some(self.base + index),
            false => Some(self.base + self.by_char.get(index)?),
        };
        Some(byte(span.start.index)?..byte(span.end.index)?)
    }
}

impl Parser {
    pub fn new() -> Self {
        Self { bytes_left: MAX_TOKENIZED_BYTES }
    }

    pub fn program(&mut self, text: &str) -> Option<ast::Program> {
        let tokens = self.tokens(text).filter(|tokens| is_safe_to_parse(tokens))?;
        let parse = || brush_parser::parse_tokens(&tokens, &ParserOptions::default());
        panic::catch_unwind(parse).ok()?.ok()
    }

    /// The length of the command at the start of `rest`, the part of a word that follows a `$(`.
    pub fn substitution_len(&mut self, rest: &str, in_quotes: bool) -> Option<usize> {
        let tokens = self.tokens(&format!("{rest}{}", if in_quotes { "\"" } else { "" }))?;
        let mut depth = 0;
        for token in &tokens {
            match (token, token.to_str()) {
                (Token::Operator(..), "(") => depth += 1,
                (Token::Operator(_, span), ")") if depth == 0 => {
                    return Offsets::new(rest, 0).of(span)?.end.checked_sub(1);
                }
                (Token::Operator(..), ")") => depth -= 1,
                // Its patterns end in a `)` that closes nothing.
                (_, "case") => return None,
                _ => {}
            }
        }
        None
    }

    fn tokens(&mut self, text: &str) -> Option<Vec<Token>> {
        self.bytes_left = self.bytes_left.checked_sub(text.len())?;
        let tokenize = || brush_parser::uncached_tokenize_str(text, &TokenizerOptions::default());
        is_safe_to_tokenize(text).then(|| panic::catch_unwind(tokenize).ok()?.ok())?
    }
}

/// Takes no account of quotes: only the tokenizer knows where they are.
fn is_safe_to_tokenize(text: &str) -> bool {
    let expansions =
        text.match_indices('$').filter(|(at, _)| text[at + 1..].starts_with(['(', '{', '[']));
    if text.contains('\0') || expansions.count() > MAX_EXPANSIONS {
        return false;
    }
    let mut rest = text;
    for _ in 0..=MAX_HEREDOCS {
        let Some((before, run)) = rest.find("<<").map(|at| rest.split_at(at)) else { return true };
        rest = run.trim_start_matches('<');
        // The longest operator is `<<<`, and a backslash may have taken the first character.
        let left_over = (run.len() - rest.len()) % 3;
        if (left_over == 2 || left_over == 0 && before.ends_with('\\')) && !is_plain_heredoc(rest) {
            return false;
        }
    }
    false
}

/// Whether `rest`, which follows a `<<`, has an ordinary tag on a line that ends where it seems to.
fn is_plain_heredoc(rest: &str) -> bool {
    let line = rest.split('\n').next().unwrap_or_default();
    let tag = line.strip_prefix('-').unwrap_or(line);
    let tag = tag.strip_prefix(' ').unwrap_or(tag);
    let tag = tag.strip_prefix(['\'', '"', '\\']).unwrap_or(tag);
    line.len() <= MAX_HEREDOC_LINE_BYTES
        && tag.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && !line.contains(['`', '(', '{', '[', '#'])
        && !line.contains("$'")
        && shlex::split(line).is_some()
}

fn is_safe_to_parse(tokens: &[Token]) -> bool {
    let count = |words: &[&str]| tokens.iter().filter(|t| words.contains(&t.to_str())).count();
    let keywords = ["{", "if", "for", "while", "until", "coproc", "function", "[[", "!"];
    tokens.len() <= MAX_TOKENS
        && count(&["(", "case"]) <= MAX_AMBIGUOUS_OPENERS
        && count(&keywords) <= MAX_KEYWORDS
        && !tokens.iter().any(|token| has_odd_subscript(token.to_str()))
        && tokens.windows(2).all(|pair| match (pair[0].to_str(), pair[1].to_str()) {
            // After `((` the tokenizer may take a here-document for commands.
            ("(", "(") => false,
            // The parser panics on a descriptor number that does not fit.
            (number, operator) if operator.starts_with(['<', '>']) => {
                !number.bytes().all(|b| b.is_ascii_digit()) || number.parse::<i32>().is_ok()
            }
            _ => true,
        })
}

/// Any word that starts with `name[` is tried as an assignment, by a grammar that backtracks.
/// Bash reads on to the `]`, across spaces and operators.
fn has_odd_subscript(word: &str) -> bool {
    let after_name = word.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    after_name.len() < word.len()
        && after_name
            .strip_prefix('[')
            .is_some_and(|rest| !rest.contains(']') || rest.contains(['[', '(', '{', '~']))
}
