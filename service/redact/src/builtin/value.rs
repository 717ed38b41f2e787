//! Tells a secret from what only stands in its place: placeholders, references, words and code.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::Deserialize;

use super::compile;

/// What documentation and logs put inside something of a token's shape.
static MASKED: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?x) x{6} | X{6} | \*{3} | \.\.\.$ | \xE2\x80[\xA2\xA6] | EXAMPLE | REDACTED
        | (?i: (?:^|[^a-z0-9]) your (?: [\ _-] | api | key | token | secret | pass | client | access )
             | placeholder | [_-]here$ )",
    )
});

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?x)
        # Variables and templates
          ^\\?\$(?: [{(] | \d$ | [A-Z_][A-Z0-9_]*$ | [A-Za-z_][A-Za-z_]*\d?(?:$|[.:/\[-]) )
        | [$\#]\{[\w\ ] | \$\([a-z] | \{\{ | <%[=\ ] | \{[\w.\[\]:!?]*\} | ^\{[\s\w]*$ | ^\{\s*\x22
        | ^%(?: [-+\#\d.]*[a-z]$ | \( | \w+%$ | env\( ) | %[sv](?:$|\W) | ^<.*> | ^<[A-Za-z_-]+$ | ^\[.*\]$ | ^\(.*\)$
        | ^\d+:\d+$ | ^-?0x[\da-fA-F_]{1,16}$ | ^\\[uU] | ^@\w+@$ | ^__\w+__$ | ^[:@*&!][A-Za-z_]+$
        # Words that stand for a value, or for its absence or type
        | (?i: \.\.\. | ^x+$ | (?:change|replace)[_\ -]?(?:me|this|with|it) | ^(?:insert|generate)[_\ -]
             | (?:^|[_\ -]) (?:example|dummy|sample|fake|mock) (?:$|[_\ -][a-z_\ -]*$)
             | ^(?: my | the | a | some | new | old | user )? [_\ -]?
                (?: pass(?:wor[dt]|wd|phrase)? | pwd? | token | key | api[_\ -]?key | value )$
             | ^(?: true | false | yes | null | nil | none | undefined | empty | unset | todo | tbd | n/a
                  | required | optional | default | auto | enabled | disabled | hidden | masked | filtered
                  | missing | invalid | unknown | incorrect | correct | expired | present | inherit | include
                  | compat | files
                  | string | str | text | bytes | bool(?:ean)? | number | integer | object | any | varchar
                  | [uif](?:nt|int|loat)?(?:8|16|32|64|128) | int | read | write | bearer | basic
                  | utf-?8 | base64 | (?:sha|md|aes|hs|rs|es)-?\d+ | bcrypt | argon2\w* | pbkdf2 | oauth2? )$ )",
    )
});

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?x)
        # Another variable's name, or a place where the secret is kept
          ^[A-Z]+\d?(?:[_-][A-Z]+\d{0,3})+(?:_\d?)?$ | ^[a-z][a-z0-9+]*:// | ^(?:arn|urn|env|file|vault|ref):
        | ^(?:~|\.\.?)/ | ^[A-Z]:\\ | ^(?:/[a-z._][\w.@-]*)+/?$ | ^/(?:Users|home|tmp|var|etc|run|opt)/
        | ^[a-z][a-z0-9_.-]*(?:/[a-z0-9_.-]+)+$ | ^ENC[(\[] | ^(?:process\.env|os\.environ)
        | ^[\w./-]+\.(?:pem|key|crt|json|txt|ya?ml|p12|pfx|pub|jks|env|html?|[jt]sx?|py|go|rs)$
        # Public keys, hashes of passwords, versions and dates
        | ^(?:ssh-|ecdsa-|pk_(?:live|test)_|age1|phc_|MIIB[IC]|MIICIj|MFkw|MIGf|sha\d+[:-]|-----BEGIN)
        | ^\$(?:2[aby]|argon2\w*|[156y])\$ | ^[\^~<>=v]*\d+\.\d+(?:\.[\dx]+)?(?:-[\w.]+)?$ | ^\d{4}-\d\d-\d\d",
    )
});

/// Says that text with spaces is a message or a label, and no passphrase.
static SENTENCE: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?x) ^[^a-z0-9]\D*$ | \n | [.:?,]\ | [.:?\ ]$
        | (?i: \b(?: pass\w* | token | key | the | to | of | for | not | must | be | or | if | in | with )\b )",
    )
});

static CALL: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"^[&*!(\[@$]*([A-Za-z_]\w*)(?:(?:\??\.|::|->)[A-Za-z_]\w*)*(?:!?[(\[{<]|::<)")
});
/// A pointer or slice type, or a variable that is named for the secret that it holds.
static NAMED: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?x) ^[&*]+\w*$ | ^[&*]*\[\w*\]
        | ^[a-z]{2}[A-Za-z\d]*(?:Key|Secret|Token|Password|Auth)$ | ^(?:[A-Z][a-z]{1,12}){2,5}(?:Cert|Auth)$",
    )
});
static PATH: LazyLock<Regex> =
    LazyLock::new(|| compile(r"^[&*!(\[@$]*[A-Za-z_]\w*(?:(?:[?!]?\.|::|->)\w+)+[!?]?$"));

/// How much a value must look like a secret. The less the context says, the more the value must.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    /// Its format has said it all, unless it is masked.
    #[default]
    Format,
    /// Anything that a person might choose.
    Password,
    /// More than words.
    Secret,
    /// Made by a machine.
    Opaque,
    /// Made by a machine, and not in the shape of a hash or an id.
    Random,
    /// A wallet's recovery words.
    Phrase,
}

impl Check {
    pub fn accepts(self, value: &[u8]) -> bool {
        let spaced = || value.iter().any(u8::is_ascii_whitespace);
        let opaque = || {
            value.len() >= 12
                && !spaced()
                && (is_random(value) || is_random_token(value) || has_long_run(value))
        };
        let shaped = match self {
            Self::Format => return !MASKED.is_match(value),
            Self::Password => {
                value.len() >= 3
                    && value.iter().any(u8::is_ascii_alphanumeric)
                    && !(spaced() && SENTENCE.is_match(value))
            }
            Self::Secret => {
                let digits = count(value, u8::is_ascii_digit);
                let long_enough = value.len() >= 8 || (value.len() >= 6 && digits >= 3);
                opaque()
                    || (long_enough && !spaced() && (is_mixed(value) || is_encoded_data(value)))
            }
            Self::Phrase => {
                let spaces = count(value, u8::is_ascii_whitespace);
                spaces >= 11 && spaces + count(value, u8::is_ascii_lowercase) == value.len()
            }
            Self::Opaque => opaque(),
            Self::Random => value.len() >= 24 && is_encoded_data(value),
        };
        shaped && !MASKED.is_match(value) && !PLACEHOLDER.is_match(value)
    }
}

/// Whether `value` names or locates something, or is public, and so is no secret itself.
pub fn is_reference(value: &[u8]) -> bool {
    REFERENCE.is_match(value)
}

/// Whether an unquoted `value` is code, such as a call or a field. In a `setting`, which is
/// seldom code, it takes more to show that.
pub fn is_expression(value: &[u8], setting: bool) -> bool {
    if let Some(call) = CALL.captures(value) {
        let closed = value.last().is_some_and(|last| b"([{<>}])?".contains(last));
        let scrambled = is_random(&call[1]) && count(&call[1], u8::is_ascii_uppercase) > 0;
        return closed || !(setting || scrambled && value.len() >= 10);
    }
    if !setting && NAMED.is_match(value) {
        return true;
    }
    PATH.is_match(value) && !is_random_token(value) && !(setting && is_mixed(value))
}

/// Whether `value` could be nothing but a password or token, with hardly any context to say so.
pub fn is_unmistakable(value: &[u8]) -> bool {
    let joins_words = value.iter().any(|byte| b"-_/.:,=()[]{}<>|\\".contains(byte));
    let symbols = value.iter().any(|byte| b"!@#$%^&".contains(byte));
    let lower = count(value, u8::is_ascii_lowercase);
    let upper = count(value, u8::is_ascii_uppercase);
    // Unlike in camel case.
    let capitals_meet = value.windows(2).any(|pair| pair.iter().all(u8::is_ascii_uppercase));
    is_random_token(value)
        || (value.len() >= 10
            && !joins_words
            && capitals_meet
            && upper.min(lower) * 4 >= value.len())
        || (value.len() >= 6 && lower >= 2 && is_mixed(value) && (symbols || !joins_words))
}

pub fn is_random_token(value: &[u8]) -> bool {
    let encoded = |part: &[u8]| part.len() >= 16 && is_encoded_data(part);
    (value.len() >= 16 && is_random(value) && is_mixed(value))
        || value.split(|&byte| byte == b'.').any(encoded)
}

pub fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() | (byte == b'+') | (byte == b'/') | (byte == b'-') | (byte == b'_')
}

/// Whether `text` is base64 with the even mix of cases that words, paths and hex do not have.
pub fn is_encoded_data(text: &[u8]) -> bool {
    text.iter().all(|&byte| is_base64(byte) || byte == b'=')
        && count(text, u8::is_ascii_uppercase) * 4 >= text.len()
        && count(text, u8::is_ascii_lowercase) * 8 >= text.len()
}

/// Whether `value` has both letters and digits.
pub fn is_mixed(value: &[u8]) -> bool {
    value.iter().any(u8::is_ascii_digit) && value.iter().any(u8::is_ascii_alphabetic)
}

/// Random text changes between digits, capitals and small letters far more often than names do.
fn is_random(value: &[u8]) -> bool {
    let changes = value.array_windows().filter(|[a, b]| {
        (a.is_ascii_lowercase() && b.is_ascii_uppercase())
            || (a.is_ascii_alphabetic() && b.is_ascii_digit())
            || (a.is_ascii_digit() && b.is_ascii_alphabetic())
    });
    changes.count() * 4 >= value.len() || (value.len() >= 16 && is_encoded_data(value))
}

/// Whether `value` has a stretch too long for a word, which is not a name in camel case either.
fn has_long_run(value: &[u8]) -> bool {
    value.split(|byte| !byte.is_ascii_alphanumeric()).any(|run| {
        let one_case = count(run, u8::is_ascii_uppercase) * count(run, u8::is_ascii_lowercase) == 0;
        (run.len() >= 20 && one_case) || (run.len() >= 16 && count(run, u8::is_ascii_digit) >= 3)
    })
}

fn count(text: &[u8], test: fn(&u8) -> bool) -> usize {
    text.iter().filter(|byte| test(byte)).count()
}
