//! What stands in a secret's place and is none: placeholders, references, descriptions and code.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{
    bytes::{count, is_encoded_data, is_mixed},
    compile,
    randomness::{is_random, is_random_token},
};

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
          ^[\\$]?\$(?: [{(] | \d$ | [A-Z_][A-Z0-9_]*$ | [A-Za-z_][A-Za-z_]*\d?(?:$|[.:/\[-]) )
        | [$\#]\{[\w\ ] | \$\([a-z] | \{\{ | <%[=\ ] | \{[\w.\[\]():!?]*\} | ^\{[\s\w]*$ | ^\{\s*\x22 | ^\{%
        | ^%(?: [-+\#\d.]*[a-z]$ | [({] | \w+%$ | env\( ) | %[sv](?:$|\W) | ^<.*> | ^<[A-Za-z_-]+$ | ^\[.*\]$ | ^\(.*\)$
        | ^@[\w.]+@$ | ^\#[\w.]+\#$ | ^_+[A-Z_]+_$ | ^__\w+__$ | ^[:@*&][A-Za-z_]+$ | ^!(?:[a-z_]+|Ref|Sub|GetAtt)$
        # Numbers, escapes, GraphQL's types, and a prefix that code adds the rest to
        | ^\d+:\d+$ | ^-?0x[\da-fA-F_]{1,16}$ | ^\\[uU] | ^(?:String|ID)!$ | ^[a-z_]+[:_]$
        # Words that stand for a value, or for its absence or type
        | (?i: \.\.\. | ^x+$ | (?:^|[^a-z])(?:change|replace)[_\ -]?(?:me|this|with|it) | ^(?:insert|generate)[_\ -]
             | (?:^|[_\ -]) (?:example|dummy|sample|fake|mock) (?:$|[_\ -][a-z_\ -]*$)
             | ^(?: my | ihr | dein | the | a | some | new | old | user )? [_\ -]?
                (?: pass(?:wor[dt]|wd|phrase)? | kennwort | pwd? | token | key | api[_\ -]?key | value )$
             | ^(?: true | false | yes | null | nil | none | undefined | empty | unset | todo | tbd | n/a
                  | required | optional | default | auto | enabled | disabled | hidden | masked | filtered
                  | missing | invalid | unknown | incorrect | correct | expired | present | inherit | include
                  | hashed | encrypted (?::\w+)? | generated | changed | updated | revoked | removed | compat | files
                  | string | str | text | bytes | bool(?:ean)? | number | integer | object | any | varchar
                  | [uif](?:nt|int|loat)?(?:8|16|32|64|128) | int | read | write | bearer | basic
                  | utf-?8 | base64 | (?:sha|md|aes|hs|rs|es)-?\d+ | bcrypt | argon2\w* | pbkdf2 | oauth2? )$ )",
    )
});

/// Another variable's name, a command, or a place where the secret is kept.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?x) ^[A-Z]+\d?(?:[_-][A-Z]+(?:\d{1,3}|\d[A-Z]+)?)+(?:_\d?)?$ | ^(?:process\.env|os\.environ)
        | ^(?:Get|Read|New|Convert\w+|Invoke|Import)-[A-Z][A-Za-z]+$ | ^[a-z]+=[a-z]+(?:,|$) | ^ENC[(\[]
        | ^[a-z][a-z0-9+]*:// | ^(?:arn|urn|env|file|vault|ref|@keychain|@env):
        | ^(?:~|\.\.?)/ | ^[A-Z]:\\ | ^(?:/[a-z._][\w.@-]*)+/?$ | ^[a-z][a-z0-9_.-]*(?:/[a-z0-9_.-]+)+$
        | ^/(?:Users|home|tmp|var|etc|run|opt|srv|usr|mnt|app|data)/ | ^[a-z_/-]+\.(?:py|go|rs)$
        | ^[\w./-]+\.(?:pem|key|crt|json|txt|ya?ml|p12|pfx|pub|jks|env|html?|[jt]sx?)$",
    )
});

static SERIAL: LazyLock<Regex> =
    LazyLock::new(|| compile(r"^(?:(?:[A-Z\d]{4}-){3,}[A-Z\d]{4}|(?:[A-Z\d]{5}-){3,}[A-Z\d]{5})$"));

static PUBLIC: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?x)
        # Public keys and addresses, and SMTP's prompts in base64
          ^(?: ssh- | ecdsa- | AAAA[BCE] | pk_(?:live|test)_ | sb_publishable_ | phc_ | age1 | com\.google
             | MIIB[IC] | MIICIj | MFkw | MIGf | -----BEGIN | 0x[\da-fA-F]{40}$ | UGFzc3dvcmQ6 | VXNlcm5hbWU6 )
        # Hashes
        | ^sha\d+[:/-] | ^\$(?:2[aby]|argon2\w*|[156y])\$
        # Versions, dates, object identifiers, amounts, colours and alphabets
        | ^[\^~<>=v]*\d+\.\d+(?:\.[\dx]+)?(?:-[\w.]+)?$ | ^v\d+\.\d+\.\d | ^\d{4}-\d\d-\d\d | ^\d(?:\.\d+){3,}$
        | ^-\d+$ | ^[\d.]{1,6}\ ?(?:ms|[smhd]|[KMG]i?B|k?Hz)$ | ^\#[\da-fA-F]{6}$ | 0{20} | (?i:abcdefghij)",
    )
});

/// Validation rules, selectors, lookups, and words of which one names a kind of secret.
static DESCRIPTION: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?x) ^[a-z_]+(?::[\w,]+)?(?:\|[a-z_]+(?::[\w,]+)?)+$ | ^(?:\#|\.[a-z]+[_-])[a-z][a-zA-Z_-]+$
        | ^@?[A-Za-z_.]+\([^()]+\)$ | ^%[\w.]+% | ^\*[A-Z*\ ]+\*$ | ^API[\ -]\D+$
        | ^(?:[A-Za-z]+\d?[\ _.:/-]+)*
          (?: (?:[A-Za-z][a-z]+|[A-Z]+)*? (?:Password|Secret|Token|Key|Auth|Credentials?) (?:[A-Z][a-z]*)*
            | (?i: passw(?:or)?d | secrets? | tokens? | keys? | auth | credentials? | creds ) )
          (?:[_.:/-]+[A-Za-z]+\d?)* (?::\d)? $",
    )
});
/// How people make a secret of such words.
static BOAST: LazyLock<Regex> = LazyLock::new(|| compile(r"(?i)^(?:my|super|very|top)|^secret$"));

/// Says that text with spaces is a message or a label, and no passphrase.
static SENTENCE: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?x) ^[^a-z0-9]\D*[\x80-\xFF] | ^[^a-z0-9][^\d\ ]*\ [^\d\ ]*$ | \n | [.:?,]\ | [.:?\ ]$
        | (?i: \b(?: pass\w* | token | key | your | please | required | invalid
                  | the | to | of | for | not | must | be | too | has | or | if | in | with )\b )",
    )
});

static CALL: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"^[&*!(\[@$]*([A-Za-z_]\w*)(?:(?:\??\.|::|->)[A-Za-z_]\w*)*(?:!?[(\[{<]|::<)")
});
/// A pointer or slice type, or a variable that is named for the secret that it holds.
static NAMED: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?x) ^[&*]+\w*$ | ^[&*]*\[\w*\] | ^\([A-Z][a-z]+-[A-Z]
        | ^[a-z]{2}[A-Za-z\d]*(?:Key|Secret|Token|Password|Auth)$ | ^(?:[A-Z][a-z]{1,12}){2,5}(?:Cert|Auth)$",
    )
});
/// As in `john.doe1985`.
static YEAR: LazyLock<Regex> = LazyLock::new(|| compile(r"[a-z](?:19|20)\d\d$"));
static PATH: LazyLock<Regex> =
    LazyLock::new(|| compile(r"^[&*!(\[@$]*[A-Za-z_]\w*(?:(?:[?!]?\.|::|->)\w+)+[!?]?$"));

pub fn is_masked(value: &[u8]) -> bool {
    MASKED.is_match(value)
}

pub fn is_placeholder(value: &[u8]) -> bool {
    is_masked(value) || PLACEHOLDER.is_match(value)
}

pub fn is_sentence(value: &[u8]) -> bool {
    value.iter().any(u8::is_ascii_whitespace) && SENTENCE.is_match(value)
}

pub fn is_public(value: &[u8]) -> bool {
    PUBLIC.is_match(value)
}

/// Whether `value` names or locates something, or is public, and so is no secret itself.
pub fn is_reference(value: &[u8]) -> bool {
    // Base64 has slashes too.
    let is_data = || value.contains(&b'/') && is_encoded_data(value) && is_random_token(value);
    is_public(value) || (REFERENCE.is_match(value) && !is_data() && !SERIAL.is_match(value))
}

/// Whether `value` is about a secret, as `db-password` and `required|min:8` are. People do choose
/// passwords like `admin_password`, so where one `is_expected`, it takes punctuation that they lack.
pub fn is_description(value: &[u8], is_expected: bool) -> bool {
    DESCRIPTION.is_match(value)
        && !BOAST.is_match(value)
        && (value.ends_with(b")") || !is_random(value))
        && (!is_expected || value.iter().any(|byte| b".:/(%|#*".contains(byte)))
}

/// Whether an unquoted `value` is code, such as a call or a field. In a `setting`, which is
/// seldom code, it takes more to show that.
pub fn is_expression(value: &[u8], setting: bool) -> bool {
    if let Some(call) = CALL.captures(value) {
        let (callee, last) = (&call[1], value[value.len() - 1]);
        let is_password = setting && is_mixed(callee) && !callee.contains(&b'_');
        let scrambled = is_random(callee) && count(callee, u8::is_ascii_uppercase) > 0;
        return (b"([{<>}])?".contains(&last) && !is_password)
            || !(setting || scrambled && value.len() >= 10);
    }
    let may_be_dotted_secret =
        || is_random_token(value) || YEAR.is_match(value) || (setting && is_mixed(value));
    ((!setting || value.starts_with(b"(")) && NAMED.is_match(value))
        || (PATH.is_match(value) && !may_be_dotted_secret())
}
