//! What kinds of bytes a text is made of.

pub fn count(text: &[u8], test: impl Fn(&u8) -> bool) -> usize {
    text.iter().filter(|byte| test(byte)).count()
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

/// Whether `text` has both letters and digits.
pub fn is_mixed(text: &[u8]) -> bool {
    text.iter().any(u8::is_ascii_digit) && text.iter().any(u8::is_ascii_alphabetic)
}
