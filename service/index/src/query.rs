//! What a user asked for. Spaces part terms and double quotes join them; nothing else is syntax.

use std::ops::Range;

use anyhow::ensure;
use confab_archive::Hash;

use crate::words::{fold, humps, words};

/// Each word costs a walk through its part of the index.
const MAX_WORDS: usize = 128;

/// A session matches if it has every term.
pub struct Query {
    pub(crate) terms: Vec<Term>,
}

/// Words that must follow each other, in one of these spellings. Each word ends in a space.
#[derive(PartialEq)]
pub(crate) struct Term(Vec<String>);

impl Query {
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        ensure!(
            words(text).nth(MAX_WORDS).is_none(),
            "the query has over {MAX_WORDS} words; search for a part of it"
        );
        let pieces: Vec<_> = text.split(['"', '“', '”']).collect();
        let mut terms = Vec::new();
        for (place, piece) in pieces.iter().enumerate() {
            let is_quoted = place % 2 == 1 && place + 1 < pieces.len();
            for term in piece.split(|c: char| c.is_whitespace() && !is_quoted).filter_map(Term::of)
            {
                if !terms.contains(&term) {
                    terms.push(term);
                }
            }
        }
        Ok(Self { terms })
    }

    /// Where in `text` each term occurs, with the term's number, in the order of the text.
    pub(crate) fn find_in(&self, text: &str) -> Vec<(usize, Range<usize>)> {
        let mut folded = String::new();
        let mut hashed = |span: Range<usize>| {
            folded.clear();
            fold(&text[span.clone()], &mut folded);
            (Hash::of(&folded), span)
        };
        let mut runs = vec![Vec::new()];
        for word in words(text) {
            let humps = humps(&text[word.clone()]).into_iter();
            let name: Vec<_> =
                humps.map(|hump| hashed(word.start + hump.start..word.start + hump.end)).collect();
            runs.extend((!name.is_empty()).then_some(name));
            runs[0].push(hashed(word));
        }
        let mut found = Vec::new();
        for (number, term) in self.terms.iter().enumerate() {
            for spelling in &term.0 {
                let wanted: Vec<_> = spelling.split_inclusive(' ').map(Hash::of).collect();
                let windows = runs.iter().flat_map(|run| run.windows(wanted.len()));
                found.extend(
                    windows
                        .filter(|window| window.iter().map(|(hash, _)| hash).eq(&wanted))
                        .map(|window| (number, window[0].1.start..window[wanted.len() - 1].1.end)),
                );
            }
        }
        found.sort_by_key(|(_, span)| (span.start, span.end));
        found
    }
}

impl Term {
    fn of(text: &str) -> Option<Self> {
        let (mut whole, mut split) = (String::new(), String::new());
        for word in words(text).map(|span| &text[span]) {
            fold(word, &mut whole);
            match humps(word) {
                humps if humps.is_empty() => fold(word, &mut split),
                humps => humps.into_iter().for_each(|hump| fold(&word[hump], &mut split)),
            }
        }
        let mut spellings = vec![whole, split];
        spellings.dedup();
        (!spellings[0].trim().is_empty()).then_some(Self(spellings))
    }

    /// For FTS5. A folded word holds no punctuation, so there is nothing to escape.
    pub fn expression(&self) -> String {
        format!("\"{}\"", self.0.join("\" OR \""))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_spaces_and_paired_quotes_are_syntax() {
        for (text, expected) in [
            ("a \"b c\" a", r#""a ", "b c ""#),
            ("5\" NOT disk*", r#""5 ", "not ", "disk ""#),
            ("-x:(y) ^ \"\"", r#""x y ""#),
            ("useState", r#""usestate " OR "use state ""#),
        ] {
            let terms = Query::parse(text).unwrap().terms;
            assert_eq!(terms.iter().map(Term::expression).collect::<Vec<_>>().join(", "), expected);
        }
    }
}
