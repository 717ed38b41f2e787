//! Splits text into the words that cues are made of: at punctuation and in camel case.

use crate::builtin::bytes::is_encoded_data;

/// No cue is longer, so a word is cut there.
const LONGEST: usize = 31;

/// Calls `each` with every word in small letters, and with the word before it, `_` and itself.
/// A short flag keeps its dash.
pub fn for_each(text: &str, mut each: impl FnMut(&[u8], &[u8])) {
    let text = text.as_bytes();
    let (mut pair, mut previous) = ([0; 2 * LONGEST + 2], 0);
    let mut add = |word: &[u8], is_flag: bool| {
        let start = previous + 1;
        pair[previous..=start].copy_from_slice(b"_-");
        let mut end = start + usize::from(is_flag);
        for byte in &word[..word.len().min(LONGEST - 1)] {
            pair[end] = byte.to_ascii_lowercase();
            end += 1;
        }
        each(&pair[start..end], &pair[..end]);
        pair.copy_within(start..end, 0);
        previous = end - start;
    };
    let mut at = 0;
    while at < text.len() {
        let (before, rest) = text.split_at(at);
        let run =
            &rest[..(0..rest.len()).find(|&at| is_separator(&rest[at..])).unwrap_or(rest.len())];
        if run.is_empty() {
            at += if rest[0].is_ascii() { 1 } else { 3 };
        } else if run.len() >= 12 && is_encoded_data(run) {
            // It spells short words by chance.
            add(b"data", false);
        } else {
            let is_flag =
                run.len() <= 2 && matches!(before, [b'-' | b'/'] | [.., b' ' | b'\t', b'-' | b'/']);
            let is_joint =
                |last: &u8, next: &u8| last.is_ascii_uppercase() || !next.is_ascii_uppercase();
            run.chunk_by(is_joint).for_each(|word| add(word, is_flag));
        }
        at += run.len();
    }
}

/// ASCII's punctuation, Unicode's arrows and quotes, and the punctuation of Chinese and Japanese.
fn is_separator(text: &[u8]) -> bool {
    match text {
        [0xe2, ..] | [0xe3, 0x80, ..] | [0xef, 0xbc, ..] => true,
        _ => text[0].is_ascii() && !text[0].is_ascii_alphanumeric(),
    }
}
