//! Values that text gives to a sensitive name: in settings files, shell, headers, URLs and code.
//!
//! The language is unknown, so this reads only what they share: a name, a separator and a value.
//! A quoted value is a literal. A bare one may be code or prose, and has more to prove.

use std::{ops::Range, sync::LazyLock};

use regex::bytes::Regex;

use super::{
    Found, NAMES, bytes, compile, look_alike,
    name::{self, Holds, Name},
    randomness,
    shape::Shape,
    value::{self, Check},
};
use crate::finding::{Finding, MARKER_START, Source};

/// The longest separator, with the indentation of a value on the next line.
const SEPARATOR_REACH: usize = 120;
/// A value that was turned down is searched for other assignments, unless it is longer than this.
const REREAD: usize = 200;

/// Separators that assign. Where one ends in a quote, that quote opens the value.
static ASSIGNS: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r#"(?x)^(?:
        # A name and a value as two members, attributes or elements
          ["']?,?\s+(?:\d+(?:\t|\xE2\x86\x92)|[+-])?\s*["']?(?i:value|default)["']?\ *[:=]\ *
        | ["'],["']value["']: | </(?:key|name)>\s*<(?:string|value)>
        # An element's text
        | (?:\ [\w:]+="[^"]*")*>(?:<!\[CDATA\[)?
        # A declaration with a type
        | (?: \??:\ *[&\w][\w\[\]<>.'\ |]{0,24} | \ (?:As\ )?[Ss]tring | \[\d*\] )\ *=\ *[bru@]?["'`]
        # A value on the next line
        | :\ *[|>][+-]?\ *\r?\n(?:\ *\d+(?:\t|\xE2\x86\x92)|[+-])?\ + | \ =\ ?\(?\r?\n\s+["']
        | :- | (?:["'`]\]?|\]|\*\*)?[\ \t]*(?: := | => | \?= | \|\|= | = )[\ \t]*
        | (?:["'`]|\*\*)?:(?:\*\*)?[\ \t]* | ["'`]\ +:(?:[\ \t]+|["'])
        )"#,
    )
});

/// Separators that often do something else.
static MAY_ASSIGN: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r#"(?x)^(?:
          ["']\ *,\ *["'] | \(["'] | ["']> | ["']?[)\]]?\ *(?: \|\| | \?\? | or | [=!]==? )\ *["']
        | `?\ +(?: is\ now | is | was | to | as ):?\ + | `?\ *\|\ + | \ +:\ + | [\ \t]+
        )"#,
    )
});

/// What may stand between a separator and a string literal's quote.
static LITERAL_PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    compile(r#"^(?:[bru@$]|\[\]byte\(|String::from\(|Some\(|Secret\w*\(|\[)?(?:"""|'''|["'`])"#)
});

/// After `&`, `;` or `,`, what shows that the value has ended.
static NEXT_SETTING: LazyLock<Regex> =
    LazyLock::new(|| compile(r#"^(?:$|[\s&"'\\]|[A-Za-z][A-Za-z_.\ -]{0,30}=|[A-Za-z_]{1,30}:)"#));

static HEADER: LazyLock<Regex> =
    LazyLock::new(|| compile(r#"^(?:[A-Za-z-]{2,20} +)?(?:; |="|";|[^\s"'])+"#));

static LINE_END: LazyLock<Regex> =
    LazyLock::new(|| compile(r#"^(?:[ \t]{0,80}(?:$|[\r\n#]|\\[nr"\n])|["'`]| +-)"#));

static WORD: LazyLock<Regex> = LazyLock::new(|| compile(r#"^[^\s"'`\\]+"#));
/// Shows that a word is a plain value and then what encloses or follows it.
static SETTINGS: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"[&;,][A-Za-z][a-z_]{2,}[=:]|</[A-Za-z]{2}|\]\]>|^[\w+/=-]+[,;)}\]>]*$|^\$\{.*\}$")
});
static QUOTED_WORDS: LazyLock<Regex> = LazyLock::new(|| compile(r#"^(\w+(?: [\w!]+){2,})""#));
static WORDS: LazyLock<Regex> =
    LazyLock::new(|| compile(r"^([a-z]+(?: [a-z]{3,}){2,})(?:$|\r?\n)"));

struct Assignment<'t> {
    rule: &'static Name,
    /// The text before the name.
    before: &'t str,
    name: &'t str,
    separator: &'t [u8],
    /// Whether the separator is one that assigns.
    certain: bool,
}

/// Reports the value given to the name that has a trigger at `at`. Returns how far it has read.
pub fn find(text: &str, at: usize, found: Found<'_>) -> usize {
    let bytes = text.as_bytes();
    let in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-.".contains(byte);
    let mut start = at - bytes[..at].iter().rev().take_while(in_name).count();
    let end = at + bytes[at..].iter().take_while(in_name).count();
    // What a key is for may be a word of its own, as in "API key" and "public key".
    if text[start..end].eq_ignore_ascii_case("key")
        && let Some(before) = text[..start].strip_suffix(' ')
    {
        let word = before.bytes().rev().take_while(u8::is_ascii_alphabetic).count();
        start -= if word > 0 { word + 1 } else { 0 };
    }
    let Some((assignment, value_start)) = Assignment::read(text, start..end) else { return end };
    let rule = assignment.rule;
    let quoted = quoted_value(bytes, value_start);
    if let Some(span) = assignment.generated_value(bytes, value_start, quoted.clone()) {
        let end = span.end;
        found(Finding { span, kind: rule.kind(), source: Source::Context });
        return end;
    }
    let quoted = quoted.or_else(|| assignment.spaced_value(bytes, value_start));
    let span = match &quoted {
        Some(span) => span.clone(),
        None if rule.holds == Holds::Secret => bare_value(bytes, value_start),
        None => header_value(bytes, value_start),
    };
    let (value, after) = (&bytes[span.clone()], &bytes[span.end..]);
    if rule.holds != Holds::Secret {
        rule.find_in_header(value, span.start, found);
    } else if match quoted {
        Some(_) => assignment.accepts_quoted(value, after),
        None => assignment.accepts_bare(value, after),
    } {
        found(Finding { span: span.clone(), kind: rule.kind(), source: Source::Context });
        return span.end;
    }
    if quoted.is_none() && span.len() > REREAD { span.end } else { end }
}

impl<'t> Assignment<'t> {
    /// The assignment to `name`, if it is sensitive, and where the value starts.
    fn read(text: &'t str, name: Range<usize>) -> Option<(Self, usize)> {
        let (before, end) = (&text[..name.start], name.end);
        let rest = &text.as_bytes()[end..text.len().min(end + SEPARATOR_REACH)];
        if before.ends_with(MARKER_START) || rest.starts_with(b"::") {
            return None;
        }
        let name = &text[name];
        let rule = NAMES.classify(name)?;
        let assigns = ASSIGNS.find(rest).filter(|it| rest.get(it.end()) != Some(&b'='));
        let separator = assigns.or_else(|| MAY_ASSIGN.find(rest))?.as_bytes();
        let separator = match separator {
            [head @ .., b'"' | b'\'' | b'`'] => head,
            whole => whole,
        };
        // A path, an ARN or `${password:8}` has such a colon too.
        let in_path = before.ends_with(['/', ':', '{']) && separator == b":";
        let out_of_place = match separator {
            [b'>', ..] | [b' ', .., b'"', b'>'] => {
                !before.ends_with(['<', ':']) || rest.starts_with(b">@")
            }
            [.., b'|', b' '] if !separator.ends_with(b"|| ") => {
                !before.trim_end_matches([' ', '`']).ends_with('|')
            }
            _ => false,
        };
        let verdict =
            name == "PASS" && separator.starts_with(b":") || before.ends_with("checksum/");
        let assignment = Self { rule, before, name, separator, certain: assigns.is_some() };
        let quoted = matches!(rest.get(separator.len()), Some(b'"' | b'\''));
        ((quoted || !in_path) && !out_of_place && !verdict)
            .then_some((assignment, end + separator.len()))
    }

    fn is_flag(&self) -> bool {
        self.name.starts_with('-') && !self.before.ends_with(|c: char| !" \t\n\"'[".contains(c))
    }

    /// A generated password, which only its quotes or a space can end.
    fn generated_value(
        &self,
        text: &[u8],
        start: usize,
        quoted: Option<Range<usize>>,
    ) -> Option<Range<usize>> {
        let span = quoted.or_else(|| {
            let word = WORD.find(&text[start..text.len().min(start + SEPARATOR_REACH)])?;
            (!SETTINGS.is_match(word.as_bytes())).then(|| start..start + word.end())
        })?;
        ((self.certain || self.is_flag()) && self.rule.is_generated(&text[span.clone()]))
            .then_some(span)
    }

    /// A value with spaces, where the quotes are around the whole setting or the line's end ends it.
    fn spaced_value(&self, text: &[u8], start: usize) -> Option<Range<usize>> {
        let in_quotes = self.before.ends_with('"') && name::is_variable(self.name);
        let before = self.before.trim_end_matches(' ');
        let is_line = before.is_empty() || before.ends_with('\n');
        let assigns =
            self.separator == b"=" || (self.separator == b": " && self.name.ends_with("phrase"));
        let words = if in_quotes { &QUOTED_WORDS } else { &WORDS };
        (assigns && self.rule.check == Check::Password && (in_quotes || is_line))
            .then(|| words.captures(&text[start..text.len().min(start + SEPARATOR_REACH)]))?
            .map(|words| start..start + words[1].len())
    }

    fn accepts_quoted(&self, value: &[u8], after: &[u8]) -> bool {
        // In `"password=" + value + "&"` the quotes enclose code.
        let between_strings = matches!(after, [quote, next, ..] if *quote != b'\n' && next.is_ascii_alphanumeric())
            || after.get(1..).is_some_and(|next| next.starts_with(MARKER_START.as_bytes()))
            || matches!(value, [b' ' | b',' | b')' | b';' | b']' | b'}', ..])
            || matches!(value, [b'+', .., b'+' | b')' | b',' | b';'] | [b'.', .., b'.']);
        let is_command = after.starts_with(b"`") && self.separator == b"=" && value.contains(&b' ');
        let in_sql = self.name == "PASSWORD" && self.separator == b" ";
        let flag = self.is_flag() && !value.starts_with(b"-") && !self.separator.contains(&b',');
        !between_strings
            && !is_command
            && (self.certain || flag || in_sql || self.stands_out(value))
            && self.rule.accepts(self.name, value)
    }

    fn accepts_bare(&self, value: &[u8], after: &[u8]) -> bool {
        let setting = match self.separator {
            b"=" => {
                let in_query = self.before.ends_with(['?', '&', ';']);
                name::is_variable(self.name) || self.is_flag() || in_query
            }
            b":-" => true,
            [.., b'>' | b'['] => {
                self.certain && (after.starts_with(b"</") || after.starts_with(b"]]>"))
            }
            _ => false,
        };
        let plausible = setting || self.stands_out(value) || self.fills_line(value, after);
        let in_code = matches!(after, [b',' | b';' | b')', ..]) && self.separator != b"=";
        let is_type = self.separator.starts_with(b":") && after.starts_with(b" = ");
        let is_chosen = matches!(Shape::of(value), Some(Shape::Numbered | Shape::Memorable))
            && value[0].is_ascii_uppercase();
        let is_variable = in_code
            && self.certain
            && is_identifier(value)
            && !randomness::is_random_token(value)
            && !is_chosen;
        plausible
            && !is_type
            && !is_variable
            && !look_alike::is_expression(value, setting || self.is_flag())
            && self.rule.accepts(self.name, value)
    }

    /// Whether `value` looks like a secret even in the middle of a sentence.
    fn stands_out(&self, value: &[u8]) -> bool {
        let is_column = self.separator.trim_ascii().is_empty() && self.separator != b" ";
        match self.rule.check {
            // `fly secrets list` and its like show a short digest beside each name.
            _ if is_column && value.len() == 16 && value.iter().all(u8::is_ascii_hexdigit) => false,
            Check::Password => value::is_unmistakable(value),
            _ if self.certain || self.is_flag() => value::is_unmistakable(value),
            Check::Secret => randomness::is_random_token(value),
            _ => false,
        }
    }

    /// Whether this is a line of a settings file, where even a plain word is the secret.
    fn fills_line(&self, value: &[u8], after: &[u8]) -> bool {
        let in_dockerfile = self.before.ends_with("ENV ");
        let flag = self.is_flag() && !value.starts_with(b"-");
        if !(self.certain && self.separator != b":" || flag || in_dockerfile)
            || !LINE_END.is_match(after)
        {
            return false;
        }
        let field = ["self.", "this."].iter().any(|owner| self.name.starts_with(owner));
        if bytes::is_mixed(value) {
            let variable =
                self.separator.ends_with(b"= ") && is_identifier(value) && value.contains(&b'_');
            return !(field || variable);
        }
        let starts_line = !self.before.trim_end_matches(' ').ends_with(char::is_alphabetic);
        let names_something = is_identifier(value)
            && value.iter().any(|byte| byte.is_ascii_uppercase() || *byte == b'_');
        let compact = self.separator == b"=";
        let setting_name = name::is_variable(self.name) && self.separator.starts_with(b":");
        (starts_line || compact || flag || in_dockerfile)
            && !field
            && value.len() >= 5
            && (setting_name || !names_something)
    }
}

/// The inside of the string literal at `start`. One that is cut off runs to the end of its line.
fn quoted_value(text: &[u8], start: usize) -> Option<Range<usize>> {
    let inside = start + LITERAL_PREFIX.find(&text[start..])?.end();
    let quote = text[inside - 1];
    let mut end = inside;
    while let Some(&byte) = text.get(end).filter(|&&byte| byte != quote && byte != b'\n') {
        end += if byte == b'\\' { 2 } else { 1 };
    }
    Some(inside..end.min(text.len()))
}

/// The value at `start`, without the punctuation of whatever is around it.
fn bare_value(text: &[u8], start: usize) -> Range<usize> {
    let ends = |at: &usize| match &text[*at..] {
        [..=b' ', ..] | [b'<', b'/', ..] | [b'`', ..] => true,
        [b'"' | b'\'', rest @ ..] => {
            *at == start
                || b"([".contains(&text[at - 1])
                || !rest.first().is_some_and(u8::is_ascii_alphanumeric)
        }
        // What such an escape stands for is read in the next layer.
        [b'\\', rest @ ..] => rest.first().is_none_or(|next| b"\"'\\/nrtu \n".contains(next)),
        [b'&' | b';' | b',', rest @ ..] => NEXT_SETTING.is_match(rest),
        _ => false,
    };
    let mut open = 0_usize;
    let mut closes_outer_bracket = |at: &usize| match &text[*at..] {
        [b'(' | b'[' | b'{', ..] => {
            open += 1;
            false
        }
        [b')' | b']' | b'}', ..] if open > 0 => {
            open -= 1;
            false
        }
        [b')' | b']' | b'}', rest @ ..] => {
            rest.first().is_none_or(|next| b")]}({:;,.?>\"'`\\ \r\n".contains(next))
        }
        _ => false,
    };
    let end = (start..text.len()).find(|at| ends(at) || closes_outer_bracket(at));
    let value = &text[start..end.unwrap_or(text.len())];
    let full_stop = value.ends_with(b".") && !value.ends_with(b"..");
    start..start + value.len() - usize::from(full_stop)
}

/// An unquoted header's value: a scheme and a word, or cookies, which `; ` joins.
fn header_value(text: &[u8], start: usize) -> Range<usize> {
    start..start + HEADER.find(&text[start..]).map_or(0, |value| value.end())
}

fn is_identifier(value: &[u8]) -> bool {
    !value.first().is_some_and(u8::is_ascii_digit)
        && value.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
}
