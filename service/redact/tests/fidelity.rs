//! Seeded properties: whatever the input, redaction changes only the inside of strings, and
//! redacting twice changes nothing more.

use std::{
    env, panic,
    time::{Duration, Instant},
};

use confab_redact::Redactor;
use fastrand::Rng;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::{configured, labelled, standard, template};

const KEYS: [&str; 10] = [
    "text",
    "password",
    "name",
    "value",
    "args",
    "lines",
    "Authorization",
    "cookie",
    "data",
    "pin",
];

#[rustfmt::skip]
const SPLINTERS: [&str; 32] = [
    "\"", "'", "\\", "\\\\", "\\\"", "\\n", "\\u00", "\\ud83d", "\\u001b[0m", "\u{1b}[1;31m", "\n",
    " ", "é", "😀", "{", "}", "[", "]", ",", ":", "=", "@", "://", "\",\"", "\":\"", "password",
    "token=", "[REDACTED:X]", "[REDACTED:", "-----", "tkt=", "\0",
];

struct Generator {
    rng: Rng,
    templates: Vec<String>,
}

impl Generator {
    fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), templates: labelled::templates("tuned") }
    }

    fn case(&mut self) -> String {
        let line = self.rng.choice(&self.templates).unwrap();
        template::case(line, &mut self.rng).text
    }

    fn mutate(&mut self, text: String) -> Vec<u8> {
        let mut bytes = text.into_bytes();
        for _ in 0..self.rng.u8(..4) {
            let start = self.rng.usize(..=bytes.len());
            let end = bytes.len().min(start + self.rng.usize(..12));
            let (end, insert) = match self.rng.u8(..8) {
                0 => (end, Vec::new()),
                1 => (bytes.len(), Vec::new()),
                2 => (start, vec![self.rng.u8(..)]),
                3 => (start, bytes[start..end].repeat(self.rng.usize(..9))),
                4 => (start, self.case().into_bytes()),
                _ => (start, self.rng.choice(SPLINTERS).unwrap().into()),
            };
            bytes.splice(start..end, insert);
        }
        bytes
    }

    fn value(&mut self, depth: u8) -> Value {
        let size = self.rng.usize(..4);
        match self.rng.u8(..if depth == 0 { 4 } else { 9 }) {
            0 => json!(self.rng.i64(..)),
            1..4 => {
                let case = self.case();
                String::from_utf8_lossy(&self.mutate(case)).into()
            }
            4 => self.case().split([' ', '\n']).collect(),
            5 => self.value(depth - 1).to_string().into(),
            6 => (0..size).map(|_| self.value(depth - 1)).collect(),
            _ => {
                (0..size).map(|_| (self.rng.choice(KEYS).unwrap(), self.value(depth - 1))).collect()
            }
        }
    }

    fn line(&mut self) -> Vec<u8> {
        let value = self.value(3);
        match (self.rng.u8(..4), value) {
            (0, Value::String(text)) => text.into_bytes(),
            (0 | 1, value) => self.mutate(value.to_string()),
            (2, value) => format!("{value:#}").into_bytes(),
            (_, value) => value.to_string().into_bytes(),
        }
    }
}

fn redactors() -> [Redactor; 2] {
    let custom = json!({"allowlist": ["hunter2"], "patterns": [
        {"pattern": r"tkt=(\S*)", "type": "ticket", "capture_group": 1},
        {"pattern": r#"[A-Z]{6}|é.|"\\"#, "type": "odd"},
        {"field_pattern": "^pin$", "type": "pin"},
    ]});
    [standard(), configured(custom)]
}

/// What is left of valid JSON when every string is emptied.
fn skeleton(json: &str) -> String {
    let (mut inside, mut escaped) = (false, false);
    let outside = |&character: &char| {
        let is_quote = character == '"' && !escaped;
        escaped = inside && !escaped && character == '\\';
        inside ^= is_quote;
        is_quote || !inside
    };
    json.chars().filter(outside).collect()
}

/// Returns whether the line had a secret.
fn check(redactor: &Redactor, line: &[u8]) -> bool {
    let input = String::from_utf8_lossy(line);
    let output = redactor.line(line);
    assert_eq!(redactor.line(output.as_bytes()), output, "not settled: {input:?}");
    // All but the markers comes from the input, in order.
    let mut rest = &*input;
    for (index, piece) in output.split("[REDACTED:").enumerate() {
        let kept = if index == 0 { piece } else { piece.split_once(']').map_or("", |it| it.1) };
        rest = rest.split_once(kept).unwrap_or_else(|| panic!("invented text: {input:?}")).1;
    }
    assert!(*output == *input || output.contains("[REDACTED:"), "lost text: {input:?}");
    if serde_json::from_str::<IgnoredAny>(&input).is_ok() {
        assert!(serde_json::from_str::<IgnoredAny>(&output).is_ok(), "broke JSON: {input:?}");
        assert_eq!(skeleton(&output), skeleton(&input), "changed structure: {input:?}");
    }
    *output != *input
}

#[test]
fn only_the_inside_of_strings_changes_and_only_once() {
    let mut generator = Generator::new(1);
    for redactor in redactors() {
        let changed = (0..1500).filter(|_| check(&redactor, &generator.line())).count();
        assert!((300..1400).contains(&changed), "{changed} lines had a secret");
    }
}

#[test]
fn a_marker_does_not_turn_the_text_before_it_into_a_secret() {
    let line = format!("{}home wifi 2026\"", "psk=\"our ".repeat(20));
    assert!(check(&standard(), line.as_bytes()));
}

#[test]
fn redaction_does_not_creep_along_a_line_from_one_marker_to_the_next() {
    let mut rng = Rng::with_seed(1);
    for (cue, word) in [("password ", "Winter2024 "), ("token: ", "‹a24› "), ("key ", "‹a150› ")]
    {
        let line = template::fill(&format!("{cue}{}", word.repeat(200)), &mut rng);
        assert!(check(&standard(), line.as_bytes()));
        let markers = standard().text(&line).matches("[REDACTED:").count();
        assert!(markers <= 16, "{markers} markers after {cue}");
    }
    let backwards = format!("deploy login as root {}Tr0ub4dor&3", "E0Mgm-bot ".repeat(12));
    assert!(check(&standard(), backwards.as_bytes()));
}

#[test]
fn the_way_a_string_is_escaped_makes_no_difference() {
    let mut generator = Generator::new(2);
    let redactor = standard();
    let redacted = |line: String| serde_json::from_str::<String>(&redactor.line(line.as_bytes()));
    for _ in 0..1000 {
        let text = generator.case().replace('\u{1b}', "");
        let escape = |character: char| {
            if character.is_ascii_alphanumeric() && generator.rng.bool() {
                return character.to_string();
            }
            character
                .encode_utf16(&mut [0; 2])
                .iter()
                .map(|unit| format!("\\u{unit:04x}"))
                .collect()
        };
        let escaped = format!("\"{}\"", text.chars().map(escape).collect::<String>());
        assert_eq!(redacted(escaped).unwrap(), redacted(json!(text).to_string()).unwrap());
    }
}

#[test]
#[ignore = "runs for FUZZ_SECONDS (600), from FUZZ_SEED (1)"]
fn fuzz() {
    let setting = |name, usual| env::var(name).map_or(usual, |value| value.parse().unwrap());
    let end = Instant::now() + Duration::from_secs(setting("FUZZ_SECONDS", 600));
    let mut generator = Generator::new(setting("FUZZ_SEED", 1));
    let redactors = redactors();
    let (mut lines, mut failures) = (0, 0);
    while Instant::now() < end && failures < 10 {
        let line = generator.line();
        let run = || redactors.each_ref().map(|redactor| check(redactor, &line));
        if panic::catch_unwind(panic::AssertUnwindSafe(run)).is_err() {
            println!("failed on {}", line.escape_ascii());
            failures += 1;
        }
        lines += 1;
    }
    println!("{lines} lines");
    assert_eq!(failures, 0);
}
