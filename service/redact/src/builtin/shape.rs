//! What a word looks like when nothing says what it is.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{
    bytes::{count, is_base64, is_encoded_data, is_mixed},
    compile,
    randomness::{self, has_word, is_random},
};

pub const SHORTEST: usize = 8;
const LONGEST_PASSWORD: usize = 40;
/// Anything longer is taken for encoded data.
pub const LONGEST: usize = 600;

/// Addresses, versions, references and code, which have symbols and digits too.
static TECHNICAL: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?x) ^[!@\#$%^&*._+~-] | \.\. | %[\dA-Fa-f]{2} | (?i:aes|sha)\d | \.[a-z][a-z\d]{0,5}(?:$|\#)
        # Mail and hosts, and packages at a version
        | @[\w-]+\.[\w.-]+$ | ^[a-z]{2}[\w.-]*@[A-Za-z][A-Za-z\d-]*$ | @v\d | @\d{1,2}$ | @[\da-f]{6,}$ | \d\.\d+\.\d
        # Issues, anchors, entities and cells
        | ^[A-Z]+\#\d | ^[a-z][\w/-]*[\#&*!]\d+$ | \#L\d | [a-z]\#[a-z]\w*\d$ | [\d.]\#[a-z]+$ | ^\d+[\#%] | &\#
        | ^\w*(?:Sheet|Data)\d*!
        # Arithmetic, pointers and formats
        | && | \*\* | \*$ | 0x[\da-fA-F] | \*.*[*._] | \..*[*&] | _.*[*%] | ^[a-z\d][a-z\d+-]*\* | ^[a-z\d]+&[a-z\d]+$
        | ![rs]$",
    )
});

/// Names that have digits.
static NUMBERED_NAME: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?x)
        # Files, fields, versions and times
          ^[^A-Za-z\d] | \.[a-z][a-z\d]{0,5}$ | ^[a-z]\w*\.[A-Za-z] | __ | \d\.\d | \d[T:-]\d\d[T:-]
        | (?i: (?:^|[_.-]) v\d+ (?:$|[_.-]) ) | [a-z]V\d
        # Sizes and standards
        | (?:\D|^) (?: 16 | 32 | 64 | 128 | 160 | 192 | 224 | 256 | 384 | 512 | 521 | 509 | 768 | 1024 | 2048 | 4096
                     | 1252 | 8601 | 3339 | 25519 | 40[0-4] | 50[0-4] ) (?:\D|$)
        | (?i: utf-?8 | oauth | auth0 | argon2 | pbkdf2 | pkcs | krb5 | socks\d | sha[123] | md[45] | asn1 | sigv4
             | ipv[46] | http2 | [1-5]xx | py[23] | log4j | neo4j | sqlite3 | ec2 | s3s | i18n | k8s | e2e ) | [a-z][23]d[A-Z]
        # Types, tests, headers and generated names
        | ^[A-Z]{3} | ^(?: Test | test_ | pass[A-Z] | password\d$ | Set- | default- | data- | css- ) | -x-
        | [a-z\d](?: Key | Token | Secret | Auth | Password | Error | Exception | Test | Type | Id | Client | Service | Provider )",
    )
});
static MEMORABLE: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?x) ^[A-Z](?:[A-Za-z_.-]*[A-Za-z])? (?: [01345]{1,2}[a-z]{2} | [a-z][01345][a-z] )
        | ^[A-Z][a-z]{2,} (?:[_.-][A-Za-z][a-z]{2,}){1,3} [_.-]? \d{2,4}$
        | ^(?:[A-Z][a-z]{2,}-){2} [A-Z][a-z]+\d$ | ^[a-z]{3,} (?:[A-Z][a-z]{2,}){1,2} \d{2,4}$",
    )
});
static NUMBERED: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?x) ^[A-Za-z\d]*[a-z]\d{2,4}$ | ^.*[A-Z].*[a-z][_.-]?\d{2,4}$ | ^[A-Z][a-z]+[_.-][A-Za-z]{3}.*\d
        | [a-z][01345]+[a-z]+[_.-][A-Za-z]{3}",
    )
});

static CLOSING_TAG: LazyLock<Regex> = LazyLock::new(|| compile(r"</[\w:]+>$"));
static HEX: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"^(?:(?:0x)?(?:[\da-f]{20,}|[\dA-F]{20,})|(?i:[\da-f]{8}-[\da-f-]{24,27}))$")
});
/// As in `cus_…` and `InstanceId-…`.
static PREFIX: LazyLock<Regex> =
    LazyLock::new(|| compile(r"^(?:(?:[a-z]{1,12}|[A-Z][a-z]{3,12}|[A-Z]{3,8})\d{0,3}[_.-])+"));
static FILE_OR_FIELD: LazyLock<Regex> =
    LazyLock::new(|| compile(r"\.[a-z][a-z\d]{0,5}$|^[a-z]\w{0,9}\.[\w.]{0,20}$|^0x"));

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// Words with digits and symbols, as in `Tr0ub4dor&3`. Little but a password looks like this.
    Decorated,
    /// Words that have digits for letters, as in `Pr1ntShop22`, or go like `Teal-Walrus-77`.
    Memorable,
    /// Words and digits, as in `Summer2026`, like some names.
    Numbered,
    /// Words and one digit, as in `hunter2`, like many names.
    Plain,
    /// Random, with punctuation that code has too.
    Scrambled,
    Random,
    /// Random, but like a hash or an id: hex, a UUID, or short and behind a prefix.
    Id,
}

impl Shape {
    pub fn of(word: &[u8]) -> Option<Self> {
        if !(SHORTEST..=LONGEST).contains(&word.len()) {
            return None;
        }
        if word.len() >= 20 && word[2].is_ascii_hexdigit() && HEX.is_match(word) {
            return is_mixed(word).then_some(Self::Id);
        }
        if is_token(word) && !(word.len() < 12 && MEMORABLE.is_match(word)) {
            let body = &word[PREFIX.find(word).map_or(0, |prefix| prefix.end())..];
            let is_id = body.len() < word.len() && (body.len() < 30 || !is_encoded_data(body));
            return Some(if is_id { Self::Id } else { Self::Random });
        }
        let fits = |byte: &u8| {
            byte.is_ascii_alphanumeric()
                || !byte.is_ascii()
                || is_symbol(byte)
                || matches!(byte, b'_' | b'.' | b'+' | b'~' | b'-')
        };
        let small_letters = count(word, u8::is_ascii_lowercase);
        if word.len() > LONGEST_PASSWORD || small_letters < 2 || !word.iter().all(fits) {
            None
        } else if word.iter().any(is_symbol) {
            let is_password = (is_mixed(word) || is_random(word)) && !TECHNICAL.is_match(word);
            is_password.then_some(Self::Decorated)
        } else {
            is_numbered(word).then(|| match word {
                _ if MEMORABLE.is_match(word) => Self::Memorable,
                _ if NUMBERED.is_match(word) => Self::Numbered,
                _ => Self::Plain,
            })
        }
    }

    /// Whether a person may have thought of it.
    pub fn is_chosen(self) -> bool {
        !matches!(self, Self::Random | Self::Id)
    }
}

/// Whether `text`, punctuation and all, is what a password generator makes.
pub fn is_generated(text: &[u8]) -> bool {
    const LONGEST: usize = 64;
    /// Code and paths use a few marks again and again.
    const BITS_FOR_EACH_MARK: f32 = 1.5;
    /// From this length on, a word may be chance, and the lack of capitals too.
    const LONG: usize = 32;
    let is_mark = |byte: &&u8| !is_base64(**byte) && !matches!(byte, b'=' | b'.' | b',' | b':');
    if !(10..=LONGEST).contains(&text.len()) || !text.iter().any(|byte| is_mark(&byte)) {
        return false;
    }
    let marks = text.iter().filter(is_mark).fold(0_u128, |marks, byte| marks | 1 << (byte & 0x7f));
    let rarer_case = count(text, u8::is_ascii_lowercase).min(count(text, u8::is_ascii_uppercase));
    let needed = if rarer_case * 12 >= text.len() && !has_word(text) {
        2.0 + text.len() as f32 / 3.0
    } else if text.len() >= LONG && marks.count_ones() >= 4 && !text.contains(&b'{') {
        text.len() as f32 * 0.6
    } else {
        return false;
    };
    let rest = Vec::from_iter(text.iter().copied().filter(u8::is_ascii_alphanumeric));
    rest.len() >= 8
        && text.iter().all(|byte| byte.is_ascii_graphic() && *byte != b'\\')
        && randomness::bits(&rest) + BITS_FOR_EACH_MARK * marks.count_ones() as f32 >= needed
        && !CLOSING_TAG.is_match(text)
}

/// Random throughout, unlike a path or a file's name with a hash in it.
fn is_token(word: &[u8]) -> bool {
    /// More than any name has.
    const SURE_BITS: f32 = 20.0;
    let joints = count(word, |byte| matches!(byte, b'/' | b'.' | b'_' | b'-'));
    let fits = |&byte: &u8| {
        is_base64(byte) || matches!(byte, b'=' | b'.' | b'~') || (byte == b'*' && word.len() > 60)
    };
    (joints + 1) * 6 <= word.len()
        && word.iter().all(fits)
        && !word.iter().all(u8::is_ascii_hexdigit)
        && (!word.contains(&b'/') || is_encoded_data(word))
        && !FILE_OR_FIELD.is_match(word)
        && if joints == 0 && !has_word(word) {
            is_random(word)
        } else {
            randomness::bits(word) >= SURE_BITS
        }
}

fn is_symbol(byte: &u8) -> bool {
    matches!(byte, b'!' | b'@' | b'#' | b'$' | b'%' | b'^' | b'&' | b'*')
}

fn is_numbered(word: &[u8]) -> bool {
    is_mixed(word)
        && count(word, u8::is_ascii_lowercase) >= 3
        && !word.iter().all(u8::is_ascii_hexdigit)
        && !NUMBERED_NAME.is_match(word)
}
