//! Shapes redacted text for a label. Redact first: a cut or a joined line can hide a secret's context.

use confab_archive::Session;
use confab_redact::{Redacted, Redactor};

/// At most `max_bytes` of the text, on one line and without control characters.
pub fn one_line(text: &Redacted<'_>, max_bytes: usize) -> String {
    let mut line = String::new();
    for word in
        text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty())
    {
        if line.len() >= max_bytes {
            break;
        }
        line.extend([if line.is_empty() { "" } else { " " }, word]);
    }
    line.truncate(line.floor_char_boundary(max_bytes));
    line
}

/// The session's title, else its first prompt.
pub fn title(session: &Session, redactor: &Redactor) -> String {
    const SHOWN_BYTES: usize = 200;
    let facts = &session.facts;
    let text = facts.title.as_ref().map(|title| &title.text).or(facts.first_prompt.as_ref());
    text.map(|text| one_line(&redactor.text(text), SHOWN_BYTES)).unwrap_or_default()
}
