//! Makes a line that is too large for the backend fit, as the same record with shorter strings.

use std::{borrow::Cow, fmt::Write, ops::Range};

use memchr::memchr2;

/// No string is cut below this, which spares ids, names and paths.
const SHORTEST_STRING: usize = 256;

pub const MARK: &str = "[shortened by Confab:";

/// The most that [`mark`] adds.
const MARK_BYTES: usize = 64;

/// `line`, in at most `max_bytes`. Redact it first: a cut secret is no longer recognised.
pub fn shorten(line: &str, max_bytes: usize) -> Cow<'_, str> {
    if line.len() <= max_bytes {
        return line.into();
    }
    if serde_json::from_str::<serde::de::IgnoredAny>(line).is_err() {
        let mut kept =
            line[..line.floor_char_boundary(max_bytes.saturating_sub(MARK_BYTES))].to_owned();
        let left_out = line.len() - kept.len();
        mark(&mut kept, left_out);
        return kept.into();
    }
    let long: Vec<_> =
        strings(line).filter(|string| string.len() > SHORTEST_STRING + MARK_BYTES).collect();
    let fits = |cap: &usize| {
        let saved: usize =
            long.iter().map(|string| string.len().saturating_sub(cap + MARK_BYTES)).sum();
        line.len() - saved <= max_bytes
    };
    let mut caps = std::iter::successors(Some(max_bytes / 2), |cap| Some(cap / 2))
        .take_while(|cap| *cap >= SHORTEST_STRING);
    let Some(cap) = caps.find(fits) else {
        // Its size is in its structure, so nothing of it can stand for the whole.
        return format!(r#"{{"type":"confab-omitted","bytes":{}}}"#, line.len()).into();
    };
    let (mut short, mut copied) = (String::new(), 0);
    for string in long.into_iter().filter(|string| string.len() > cap + MARK_BYTES) {
        let cut = string.start + cut_point(&line[string.clone()], cap);
        short.push_str(&line[copied..cut]);
        mark(&mut short, string.end - cut);
        copied = string.end;
    }
    (short + &line[copied..]).into()
}

fn mark(text: &mut String, left_out: usize) {
    write!(text, "{MARK} {left_out} bytes left out]").ok();
}

/// The inside of each string of valid JSON.
fn strings(json: &str) -> impl Iterator<Item = Range<usize>> {
    let (bytes, mut at) = (json.as_bytes(), 0);
    std::iter::from_fn(move || {
        let start = at + memchr::memchr(b'"', &bytes[at..])? + 1;
        at = start;
        loop {
            at += memchr2(b'"', b'\\', &bytes[at..])? + 1;
            if bytes[at - 1] == b'"' {
                return Some(start..at - 1);
            }
            at += 1;
        }
    })
}

/// The longest start of a string's inside, up to `cap`, that splits no character or escape.
fn cut_point(inside: &str, cap: usize) -> usize {
    let (bytes, mut at) = (inside.as_bytes(), 0);
    while let Some(found) = memchr::memchr(b'\\', &bytes[at..cap]) {
        let escape = at + found;
        let is_high_surrogate = matches!(
            &bytes[escape + 1..escape + 4],
            [b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B']
        );
        let length = if bytes[escape + 1] == b'u' { 6 } else { 2 };
        if escape + length + 6 * usize::from(is_high_surrogate) > cap {
            return escape;
        }
        at = escape + length;
    }
    inside.floor_char_boundary(cap)
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn a_long_record_keeps_its_shape_wherever_the_cut_falls() {
        let text = r#"é\n\"\ud83d\ude00\\x"#.repeat(400);
        let line =
            format!(r#"{{"type":"user","n":9007199254740993,"a":["{text}","{text}"],"z":1}}"#);
        for max_bytes in 2000..2100 {
            let short = shorten(&line, max_bytes);
            assert!(short.len() <= max_bytes);
            assert!(short.starts_with(r#"{"type":"user","n":9007199254740993,"a":["é"#));
            let record: Value = serde_json::from_str(&short).unwrap();
            assert!(record["a"][1].as_str().unwrap().ends_with("bytes left out]"));
            assert_eq!(record["z"], 1);
        }
    }

    #[test]
    fn a_record_without_long_strings_is_replaced() {
        let line = format!("[{}0]", "0,".repeat(2000));
        assert_eq!(shorten(&line, 1000), r#"{"type":"confab-omitted","bytes":4003}"#);
    }

    #[test]
    fn text_that_is_not_json_is_cut() {
        let expected = format!("{}[shortened by Confab: 164 bytes left out]", "é".repeat(18));
        assert_eq!(shorten(&"é".repeat(100), 101), expected);
    }
}
