//! Compiles expressions in Go's RE2 syntax, which configs written for the Go client hold.
//!
//! The `regex` crate differs in a few places: its `\d`, `\w`, `\s` and `\b` cover all of Unicode,
//! it has no `\Q`, and it gives meaning to some punctuation that Go reads literally.

use regex::Regex;

/// The error is a short reason that does not quote the expression.
pub fn compile(source: &str) -> Result<Regex, String> {
    build(&translate(source))
}

/// As [`compile`], for an expression that must match a whole text.
pub fn compile_whole(source: &str) -> Result<Regex, String> {
    build(&format!(r"\A(?:{})\z", compile(source)?.as_str()))
}

fn build(source: &str) -> Result<Regex, String> {
    Regex::new(source).map_err(|error| {
        let report = error.to_string();
        let reason = report.lines().last().unwrap_or_default();
        reason.trim_start_matches("error: ").trim_end_matches('.').to_owned()
    })
}

fn translate(source: &str) -> String {
    let mut output = String::new();
    let mut rest = source;
    while let Some(next) = rest.chars().next() {
        let length = match next {
            '\\' => escape(rest, &mut output),
            '[' => class(rest, &mut output),
            '{' if !starts_with_repetition(rest) => literal('{', &mut output),
            _ => copy(&rest[..next.len_utf8()], &mut output),
        };
        rest = &rest[length..];
    }
    output
}

// Each of these translates the start of `text` and returns how many bytes it used.

fn escape(text: &str, output: &mut String) -> usize {
    let Some(letter) = text[1..].chars().next() else { return copy(text, output) };
    let ascii = match letter {
        'd' => "[0-9]",
        'D' => "[^0-9]",
        'w' => "[[:word:]]",
        'W' => "[[:^word:]]",
        's' => r"[\t\n\f\r ]",
        'S' => r"[^\t\n\f\r ]",
        'b' => r"(?-u:\b)",
        'B' => r"(?-u:\B)",
        '<' => "<",
        '>' => ">",
        'Q' => {
            let quoted = text[2..].split(r"\E").next().unwrap_or_default();
            output.push_str(&regex::escape(quoted));
            return text.len().min(quoted.len() + 4);
        }
        '0'..='7' if text[2..].starts_with(|c: char| c.is_digit(8)) || letter == '0' => {
            let digits = text[1..].chars().take(3).map_while(|digit| digit.to_digit(8));
            let (length, code) = digits.fold((1, 0), |(n, code), digit| (n + 1, code * 8 + digit));
            output.push_str(&format!(r"\x{{{code:x}}}"));
            return length;
        }
        'p' | 'P' | 'x' if text[2..].starts_with('{') => {
            let length = text.find('}').map_or(text.len(), |end| end + 1);
            output.push_str(&text[..length].replace("p{^", "P{"));
            return length;
        }
        _ => return copy(&text[..1 + letter.len_utf8()], output),
    };
    output.push_str(ascii);
    2
}

fn class(text: &str, output: &mut String) -> usize {
    let first = copy(if text.starts_with("[^") { "[^" } else { "[" }, output);
    let mut at = first;
    // Whether the last item was one character, so that a dash after it makes a range.
    let (mut single, mut in_range) = (false, false);
    while let Some(next) = text[at..].chars().next() {
        let rest = &text[at..];
        let is_range = next == '-' && single && !rest.starts_with("-]");
        let named = rest.strip_prefix("[:").and_then(|name| name.find(":]"));
        let is_set = named.is_some()
            || (next == '\\' && rest[1..].starts_with(['d', 'D', 'w', 'W', 's', 'S', 'p', 'P']));
        at += match (next, named) {
            (']', _) if at > first => return at + copy("]", output),
            (_, Some(name)) => copy(&rest[..name + 4], output),
            ('\\', _) => escape(rest, output),
            _ if is_range => copy("-", output),
            _ => literal(next, output),
        };
        (single, in_range) = (!is_set && !is_range && !in_range, is_range);
    }
    at
}

fn literal(character: char, output: &mut String) -> usize {
    output.push_str(&regex::escape(character.encode_utf8(&mut [0; 4])));
    character.len_utf8()
}

fn copy(text: &str, output: &mut String) -> usize {
    output.push_str(text);
    text.len()
}

fn starts_with_repetition(text: &str) -> bool {
    text[1..].split_once('}').is_some_and(|(bounds, _)| {
        let (least, most) = bounds.split_once(',').unwrap_or((bounds, ""));
        !least.is_empty() && least.bytes().chain(most.bytes()).all(|byte| byte.is_ascii_digit())
    })
}
