//! Tells why a line on the backend is not what we would send today.

use std::sync::LazyLock;

use confab_redact::Redactor;
use regex::Regex;
use serde_json::Value;

use crate::upload::{SHORTENED_MARK, on_one_line};

/// What stands for text that was left out, by redaction or to fit a limit.
static GAP: LazyLock<Regex> = LazyLock::new(|| {
    let shortened = regex::escape(SHORTENED_MARK);
    Regex::new(&format!(r"(?:\[REDACTED:|{shortened})[^\]]+\]")).expect("a valid expression")
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Same,
    /// The same record, written out again as the Go client did: keys sorted, numbers rounded.
    Reformatted,
    /// The same record, with other parts hidden.
    OtherRules,
    Shortened,
    /// The same record, showing something that today's rules hide.
    Exposed,
    Different,
}

pub fn of(theirs: &[u8], original: &[u8], redactor: &Redactor) -> Likeness {
    let ours = redactor.line(original);
    if theirs == on_one_line(&ours).as_bytes() {
        return Likeness::Same;
    }
    let (theirs, original) = (String::from_utf8_lossy(theirs), String::from_utf8_lossy(original));
    let parse = |text: &str| serde_json::from_str::<Value>(text).ok();
    let their_value = parse(&theirs);
    let agrees = |text: &str, strings: fn(&str, &str) -> bool| {
        their_value
            .as_ref()
            .zip(parse(text))
            .is_some_and(|(theirs, it)| agree(theirs, &it, strings))
    };
    if agrees(&ours, |theirs, ours| theirs == ours) {
        Likeness::Reformatted
    } else if their_value.as_ref().is_some_and(|value| value["type"] == "confab-omitted") {
        Likeness::Shortened
    } else if !agrees(&original, stands_for) && !stands_for(&theirs, &original) {
        Likeness::Different
    } else if *redactor.line(theirs.as_bytes()) != *theirs {
        Likeness::Exposed
    } else if theirs.contains(SHORTENED_MARK) && !original.contains(SHORTENED_MARK) {
        Likeness::Shortened
    } else {
        Likeness::OtherRules
    }
}

fn agree(theirs: &Value, ours: &Value, strings: fn(&str, &str) -> bool) -> bool {
    match (theirs, ours) {
        (Value::String(theirs), Value::String(ours)) => strings(theirs, ours),
        // A secret that was a number has a string in its place.
        (Value::String(theirs), Value::Number(ours)) => {
            GAP.is_match(theirs) && strings(theirs, &ours.to_string())
        }
        (Value::Number(theirs), Value::Number(ours)) => {
            // Parsing a rounded number can be off in its last place.
            let [theirs, ours] = [theirs, ours].map(|number| number.as_f64().unwrap_or_default());
            (theirs - ours).abs() <= ours.abs() * f64::EPSILON
        }
        (Value::Array(theirs), Value::Array(ours)) => {
            theirs.len() == ours.len() && theirs.iter().zip(ours).all(|(a, b)| agree(a, b, strings))
        }
        (Value::Object(theirs), Value::Object(ours)) => {
            let has = |(name, a)| ours.get::<String>(name).is_some_and(|b| agree(a, b, strings));
            theirs.len() == ours.len() && theirs.iter().all(has)
        }
        _ => theirs == ours,
    }
}

/// Whether `theirs` is `original` with some parts left out, and a mark in each one's place.
fn stands_for(theirs: &str, original: &str) -> bool {
    let pieces = Vec::from_iter(GAP.split(theirs));
    let [first, between @ .., last] = &pieces[..] else { return theirs == original };
    let inside = original.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    let find = |inside| {
        between.iter().try_fold(inside, |rest: &str, piece| Some(rest.split_once(piece)?.1))
    };
    inside.and_then(find).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_reason_is_told_from_the_others() {
        let token = ["ghp", "R8kQ2mZx7VbN4tLc9WpY3hJd6FsA1eGu5KoT"].join("_");
        let original = format!(r#"{{"z":9007199254740993,"a":"<b> {token} end"}}"#);
        let redactor = Redactor::from_config(None).unwrap();
        let ours = redactor.line(original.as_bytes()).into_string();
        let marker = GAP.find(&ours).unwrap().as_str();
        let as_go = |text: &str| format!(r#"{{"a":"{text}","z":9007199254740992}}"#);
        for (theirs, expected) in [
            (ours.clone(), Likeness::Same),
            (as_go(&format!(r"\u003cb\u003e {marker} end")), Likeness::Reformatted),
            (as_go("[REDACTED:OLD] end"), Likeness::OtherRules),
            (ours.replace("end", "[REDACTED:OLD]"), Likeness::OtherRules),
            (as_go("<b>[shortened by Confab: 45 bytes left out]"), Likeness::Shortened),
            (original.clone(), Likeness::Exposed),
            (as_go(&format!("<b> {token} end")), Likeness::Exposed),
            (ours.replace("end", "edit"), Likeness::Different),
            (ours.replace("9007", "8007"), Likeness::Different),
            (r#"{"a":"[REDACTED:OLD]"}"#.into(), Likeness::Different),
            (String::new(), Likeness::Different),
        ] {
            assert_eq!(of(theirs.as_bytes(), original.as_bytes(), &redactor), expected, "{theirs}");
        }
    }
}
