//! Splits text into words and folds them, alike for the index, a query and a snippet.
//!
//! A word is a run of letters and digits, so a path or a snake_case name is a phrase. A camelCase
//! name is one word and also the phrase of its humps. In a script without spaces each character is
//! a word, so any run of them is a phrase.

use std::{collections::HashSet, iter, ops::Range};

use icu_normalizer::DecomposingNormalizerBorrowed;

/// Longer words are hashes and encoded data, which their start identifies.
const MAX_WORD_BYTES: usize = 64;

/// A word that no text folds to, which keeps a phrase from matching across it.
const GAP: &str = "¶ ";

/// Where the words of `text` lie.
pub fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    iter::from_fn(move || {
        let (offset, first) = text[at..].char_indices().find(|(_, c)| c.is_alphanumeric())?;
        let start = at + offset;
        let rest = &text[start + first.len_utf8()..];
        let goes_on = |c: char| match c.is_ascii() {
            true => c.is_ascii_alphanumeric() && !stands_alone(first),
            false => is_mark(c) || c.is_alphanumeric() && !stands_alone(c) && !stands_alone(first),
        };
        at = text.len() - rest.trim_start_matches(goes_on).len();
        Some(start..at)
    })
}

/// Where the humps of a camelCase `word` lie. Any other word has none.
pub fn humps(word: &str) -> Vec<Range<usize>> {
    let bytes = word.as_bytes();
    if bytes.len() > MAX_WORD_BYTES || !bytes[1..].iter().any(u8::is_ascii_uppercase) {
        return Vec::new();
    }
    let starts_hump = |at: &usize| {
        let ends_acronym = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
        bytes[*at].is_ascii_uppercase() && (bytes[at - 1].is_ascii_lowercase() || ends_acronym)
    };
    let ends = (1..bytes.len()).filter(starts_hump).chain([bytes.len()]);
    let humps: Vec<_> =
        ends.scan(0, |start, end| Some(std::mem::replace(start, end)..end)).collect();
    // Base64 has a hump every few characters.
    let is_name = humps.len() > 1 && humps.len() <= bytes.len() / 4 + 2;
    if is_name { humps } else { Vec::new() }
}

/// Appends `word` in lower case and without accents, and a space.
pub fn fold(word: &str, out: &mut String) {
    let start = out.len();
    if word.is_ascii() {
        out.push_str(word);
        out[start..].make_ascii_lowercase();
    } else {
        let letters = DecomposingNormalizerBorrowed::new_nfkd().normalize_iter(word.chars());
        for letter in letters.flat_map(char::to_lowercase) {
            match letter {
                'ß' => out.push_str("ss"),
                'æ' => out.push_str("ae"),
                'œ' => out.push_str("oe"),
                'ø' => out.push('o'),
                'ł' => out.push('l'),
                'đ' => out.push('d'),
                'ı' => out.push('i'),
                'ς' => out.push('σ'),
                '\u{300}'..='\u{36f}' => {}
                // Such as the brackets that ⑴ comes apart into.
                _ if letter.is_ascii() && !letter.is_ascii_alphanumeric() => {}
                _ => out.push(letter),
            }
        }
    }
    out.truncate(out.floor_char_boundary(start + MAX_WORD_BYTES));
    out.push(' ');
}

/// Appends what the index takes for `text`: its words, and then the humps of each name in it.
pub fn spell_out(text: &str, out: &mut String) {
    if !out.is_empty() {
        out.push_str(GAP);
    }
    let (mut names, mut after) = (HashSet::new(), String::new());
    for word in words(text).map(|span| &text[span]) {
        fold(word, out);
        let humps = humps(word);
        if !humps.is_empty() && names.insert(word) {
            after.push_str(GAP);
            humps.into_iter().for_each(|hump| fold(&word[hump], &mut after));
        }
    }
    out.push_str(&after);
}

/// Thai, Lao, Burmese, Khmer, Korean, Japanese and Chinese.
fn stands_alone(c: char) -> bool {
    matches!(u32::from(c), 0xe00..0xf00 | 0x1000..0x10a0 | 0x1100..0x1200 | 0x1780..0x1800
        | 0x2e80..0xa000 | 0xac00..0xd800 | 0xf900..0xfb00 | 0xff66..0xffa0 | 0x20000..0x40000)
}

/// What belongs to the letter before it: an accent, the rest of a Korean syllable, or the voicing
/// of a kana. macOS writes file names in such pieces.
fn is_mark(c: char) -> bool {
    matches!(u32::from(c), 0x300..0x370 | 0x1160..0x1200 | 0x3099 | 0x309a | 0xff9e | 0xff9f)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_spelt_out_as_folded_words() {
        for (text, expected) in [
            ("src/http_client.rs:42", "src http client rs 42"),
            (
                "parseHTTPRequest(parseHTTPRequest)",
                "parsehttprequest parsehttprequest ¶ parse http request",
            ),
            ("SHA256 Hello", "sha256 hello"),
            ("aGVsbG8gd29ybGQhIQxYzAbC", "agvsbg8gd29ybgqhiqxyzabc"),
            ("Café cafe\u{301} Straße ŁÓDŹ", "cafe cafe strasse lodz"),
            ("用Rust写ＡＰＩ", "用 rust 写 api"),
            ("ガｶﾞ", "カ\u{3099} カ\u{3099}"),
            ("한\u{1112}\u{1161}\u{11ab}", "\u{1112}\u{1161}\u{11ab} \u{1112}\u{1161}\u{11ab}"),
            ("-> ¶ \"", ""),
        ] {
            let mut spelt = String::new();
            spell_out(text, &mut spelt);
            assert_eq!(spelt.trim_end(), expected);
        }
    }
}
