//! Tells what a machine drew at random from what a person wrote, such as `X509HardwareKeyUsage`.
//!
//! Names are short to write down in a code that expects words, and random text is shorter in one
//! that expects nothing. The difference, in bits, is the evidence.

/// The bits that a letter (across) takes after another (down), at most 9. They were counted over
/// the 15,000 most widespread words of open-source code and manuals.
const PAIR_BITS: [&[u8; 26]; 26] = [
    b"85448759597353959343667769", // a
    b"36563689369268379446399969", // b
    b"38573773594478279453579979", // c
    b"46642679289577479447578879", // d
    b"47436569799453757334867589", // e
    b"47654378299477379455499969", // f
    b"48782854399564469346489889", // g
    b"28862899399667379564597969", // h
    b"56455559998442359543959795", // i
    b"39762775496978368737376999", // j
    b"47751669399575679735596879", // k
    b"38752789397387379855579949", // l
    b"25772889398658439856489999", // m
    b"48433538496686479833669979", // n
    b"66457669696442549354455899", // o
    b"38673775497378349354599969", // p
    b"69867889799497879658196999", // q
    b"38552769396655379544568959", // r
    b"59472774396677448742487958", // s
    b"39672784299678469345597859", // t
    b"54564669499343749333999899", // u
    b"38771788399767479877899999", // v
    b"29863894399684379347996899", // w
    b"46353586399769628772888669", // x
    b"56574768499543529534886976", // y
    b"39981879499788499769799966", // z
];

const FIRST_LETTER_BITS: f32 = 4.5;
const DIGIT_BITS: f32 = 3.3;
/// Names are full of punctuation, and base64 has little.
const PUNCTUATION_BITS: f32 = 4.0;
/// Few words of a name have only one or two letters.
const SHORT_WORD_BITS: f32 = 1.5;

/// True of 19 in 20 random texts of 12 characters, of nearly all longer ones, and of 1 name in 180.
pub fn is_random(text: &[u8]) -> bool {
    bits(text) >= (text.len() as f32 / 3.0).clamp(4.0, 24.0)
}

pub fn is_random_token(text: &[u8]) -> bool {
    text.len() >= 16 && is_random(text)
}

/// The evidence of the most random stretch of `text`.
pub fn bits(text: &[u8]) -> f32 {
    /// A token shows itself well within this many bytes.
    const ENOUGH: usize = 80;
    let text = &text[..text.len().min(ENOUGH)];
    let mixed_case =
        text.iter().any(u8::is_ascii_lowercase) && text.iter().any(u8::is_ascii_uppercase);
    let (mut best, mut stretch) = (0_f32, 0_f32);
    for run in text.split(|byte| !byte.is_ascii_alphanumeric()) {
        let bits_each = match run {
            _ if run.iter().all(u8::is_ascii_digit) => continue,
            _ if run.len() >= 8 && run.iter().all(u8::is_ascii_hexdigit) => 16_f32.log2(),
            _ if mixed_case => 62_f32.log2(),
            _ => 36_f32.log2(),
        };
        stretch += bits_as_name(run, mixed_case) - bits_each * run.len() as f32;
        best = best.max(stretch);
        stretch = (stretch - PUNCTUATION_BITS).max(0.0);
    }
    best
}

/// Higher for bytes that text has less often.
pub fn rarity(bytes: &[u8; 3]) -> u32 {
    let rarity = |&[first, second]: &[u8; 2]| match (first, second) {
        _ if first.is_ascii_alphabetic() && second.is_ascii_alphabetic() => {
            pair_bits(first, second)
        }
        (b' ', _) | (_, b' ') => 2.0,
        _ => 5.0,
    };
    bytes.array_windows().map(rarity).sum::<f32>() as u32
}

fn bits_as_name(run: &[u8], mixed_case: bool) -> f32 {
    let alone = |byte: u8| if byte.is_ascii_digit() { DIGIT_BITS } else { FIRST_LETTER_BITS };
    let (mut bits, mut word) = (alone(run[0]), 1);
    for &[last, next] in run.array_windows() {
        // What it takes to go on with the word, or else to start one of that kind.
        let step = match (last, next) {
            (b'a'..=b'z', b'a'..=b'z') => Ok(0.2),
            (b'A'..=b'Z', b'A'..=b'Z') if !mixed_case => Ok(0.2),
            (b'A'..=b'Z', b'A'..=b'Z') => Ok(if word == 1 { 3.0 } else { 1.0 }),
            (b'A'..=b'Z', b'a'..=b'z') => Ok(if word == 1 { 0.3 } else { 2.5 }),
            (b'0'..=b'9', b'0'..=b'9') => Ok(0.8),
            (_, b'A'..=b'Z') => Err(2.5),
            _ => Err(4.0),
        };
        bits += match step {
            Ok(step) if next.is_ascii_digit() => step + DIGIT_BITS,
            Ok(step) => step + pair_bits(last, next),
            Err(step) if word < 3 && !last.is_ascii_digit() => step + SHORT_WORD_BITS + alone(next),
            Err(step) => step + alone(next),
        };
        let starts_word = last.is_ascii_uppercase() && next.is_ascii_lowercase();
        word = if step.is_err() {
            1
        } else if starts_word {
            2
        } else {
            word + 1
        };
    }
    bits
}

fn pair_bits(first: u8, second: u8) -> f32 {
    let index = |letter: u8| usize::from(letter.to_ascii_lowercase() - b'a');
    f32::from(PAIR_BITS[index(first)][index(second)] - b'0')
}

/// Whether `text` has five letters of one case in a row that read like part of a word.
pub fn has_word(text: &[u8]) -> bool {
    text.array_windows::<5>().any(|letters| {
        (letters.iter().all(u8::is_ascii_lowercase) || letters.iter().all(u8::is_ascii_uppercase))
            && letters.array_windows().map(|&[a, b]| pair_bits(a, b)).sum::<f32>() <= 17.0
    })
}
