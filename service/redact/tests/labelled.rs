//! Each rule's own examples, and the hit and damage rates on the model-labelled sets.
//!
//! Every case is tried as plain text, inside a JSON string and inside JSON in a JSON string. It
//! counts only if it is right in all three. `--nocapture` prints the rates.

use std::{fs, sync::LazyLock};

use fastrand::Rng;
use regex::Regex;
use serde_json::{Value, json};

use crate::{
    standard,
    template::{self, Case},
};

pub const SECRETS: &str = include_str!("labelled/secrets.txt");
pub const HARMLESS: &str = include_str!("labelled/harmless.txt");

/// Each template is filled in this many times.
const DRAWS: usize = 5;

static MARKER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\[REDACTED:\w+\]").unwrap());

fn redact_three_ways(text: &str) -> [String; 3] {
    let redactor = standard();
    let wrap = |text: &str| json!({"type": "tool_result", "content": text}).to_string();
    let unwrap = |line: &str| {
        serde_json::from_str::<Value>(line).unwrap()["content"].as_str().unwrap().to_owned()
    };
    [
        redactor.text(text).into_string(),
        unwrap(&redactor.line(wrap(text).as_bytes())),
        unwrap(&unwrap(&redactor.line(wrap(&wrap(text)).as_bytes()))),
    ]
}

/// A secret leaks if any six characters in a row are left that its context does not have too.
fn leaks(case: &Case, output: &str) -> bool {
    let pieces = case.secrets.iter().flat_map(|secret| {
        let characters: Vec<char> = secret.chars().collect();
        characters.windows(characters.len().min(6)).map(String::from_iter).collect::<Vec<_>>()
    });
    let in_context = |piece: &String| case.context.iter().any(|text| text.contains(piece));
    let output = MARKER.replace_all(output, "\0");
    !output.contains('\0')
        || pieces.filter(|piece| !in_context(piece)).any(|piece| output.contains(&piece))
}

/// The share of draws from `set` that leak or, if they hold no secret, are changed.
fn failure_rate(name: &str, set: &str) -> f64 {
    let mut rng = Rng::with_seed(1);
    let (mut draws, mut failures) = (0, 0);
    for line in template::lines(set) {
        for _ in 0..DRAWS {
            let case = template::case(line, &mut rng);
            let wrong = |output: &String| {
                if case.secrets.is_empty() { *output != case.text } else { leaks(&case, output) }
            };
            draws += 1;
            if let Some(output) = redact_three_ways(&case.text).into_iter().find(wrong) {
                failures += 1;
                println!("{name}: {line}\n    gave {output:?}");
            }
        }
    }
    println!("{name}: {} cases, {failures} of {draws} draws wrong", draws / DRAWS);
    failures as f64 / draws as f64
}

#[test]
fn labelled_secrets_are_caught() {
    assert!(failure_rate("secrets", SECRETS) <= 0.02);
}

#[test]
fn labelled_look_alikes_are_left_alone() {
    assert!(failure_rate("harmless", HARMLESS) < 0.01);
}

#[test]
fn every_rule_replaces_exactly_its_example_and_spares_its_look_alike() {
    let mut rng = Rng::with_seed(1);
    let mut wrong = Vec::new();
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/rules")).unwrap();
    let mut files: Vec<_> = files.map(|entry| entry.unwrap().path()).collect();
    files.retain(|path| path.extension().unwrap() == "toml");
    files.sort();
    assert!(!files.is_empty());
    for file in files {
        let file: Value = toml::from_str(&fs::read_to_string(file).unwrap()).unwrap();
        for rule in file["rule"].as_array().unwrap() {
            let secret = template::case(rule["matches"].as_str().unwrap(), &mut rng);
            let harmless = template::fill(rule["spares"].as_str().unwrap(), &mut rng);
            let marker = rule["type"].as_str().map_or(String::new(), |it| format!(":{it}]"));
            wrong.extend(redact_three_ways(&secret.text).into_iter().filter(|output| {
                !output.contains(&marker) || !MARKER.split(output).eq(&secret.context)
            }));
            wrong.extend(redact_three_ways(&harmless).into_iter().filter(|it| *it != harmless));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
