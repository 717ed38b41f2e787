//! Each rule's own examples, and the hit and damage rates on the model-labelled sets.
//!
//! Every case is tried as plain text, inside a JSON string and inside JSON in a JSON string. It
//! counts only if it is right in all three. `--nocapture` prints the rates.

use std::{fs, path::Path, sync::LazyLock};

use fastrand::Rng;
use regex::Regex;
use serde_json::{Value, json};

use crate::{
    standard,
    template::{self, Case},
};

/// Each template is filled in this many times.
const DRAWS: usize = 5;

static MARKER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\[REDACTED:\w+\]").unwrap());

/// The files in a folder of this crate that have this extension, in order.
fn files(folder: &str, extension: &str) -> Vec<String> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|it| it == extension));
    paths.sort();
    assert!(!paths.is_empty());
    paths.iter().map(|path| fs::read_to_string(path).unwrap()).collect()
}

pub fn templates(set: &str) -> Vec<String> {
    let files = files(&format!("tests/labelled/{set}"), "txt");
    files.iter().flat_map(|file| template::lines(file)).map(str::to_owned).collect()
}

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

/// The output that leaks or, if the case holds no secret, is changed.
fn failure(case: &Case) -> Option<String> {
    redact_three_ways(&case.text).into_iter().find(|output| match case.secrets.is_empty() {
        true => *output != case.text,
        false => leaks(case, output),
    })
}

#[derive(Clone, Copy, Default)]
struct Tally {
    draws: usize,
    wrong: usize,
}

impl Tally {
    fn percent_wrong(self) -> f64 {
        100.0 * self.wrong as f64 / self.draws as f64
    }
}

/// For the secrets of a set, and for its look-alikes. Seeding each case by its own text keeps its
/// draws the same when others are added.
fn score(set: &str, prints_failures: bool) -> [Tally; 2] {
    let mut tallies = [Tally::default(); 2];
    for line in templates(set) {
        let mut rng = Rng::with_seed(xxhash_rust::xxh3::xxh3_64(line.as_bytes()));
        let failures: Vec<_> =
            (0..DRAWS).filter_map(|_| failure(&template::case(&line, &mut rng))).collect();
        if let Some(output) = failures.first().filter(|_| prints_failures) {
            println!("{line}\n    gave {output:?}");
        }
        let tally = &mut tallies[usize::from(!line.contains('«'))];
        *tally = Tally { draws: tally.draws + DRAWS, wrong: tally.wrong + failures.len() };
    }
    tallies
}

fn report(name: &str, [secrets, look_alikes]: [Tally; 2]) -> (f64, f64) {
    let (caught, damaged) = (100.0 - secrets.percent_wrong(), look_alikes.percent_wrong());
    println!(
        "{name}: {} secrets, {caught:.1}% caught; {} look-alikes, {damaged:.2}% damaged",
        secrets.draws / DRAWS,
        look_alikes.draws / DRAWS,
    );
    (caught, damaged)
}

#[test]
fn labelled_secrets_are_caught_and_look_alikes_left_alone() {
    // Whoever sees the held-out failures will fit the rules to them.
    let (tuned, held_out) = (score("tuned", true), score("held_out", false));
    report("tuned", tuned);
    report("held out", held_out);
    let both = [0, 1].map(|at| Tally {
        draws: tuned[at].draws + held_out[at].draws,
        wrong: tuned[at].wrong + held_out[at].wrong,
    });
    let (caught, damaged) = report("all", both);
    assert!(caught >= 98.0 && damaged < 1.0);
}

#[test]
fn generated_passwords_are_caught_whatever_their_punctuation() {
    const DRAWS: usize = 500;
    let alphabet: Vec<_> = ('!'..='~').filter(|it| !"\"'`\\".contains(*it)).collect();
    let mut rng = Rng::with_seed(1);
    for context in [
        ["DB_PASSWORD=", "\nDB_HOST=db"],
        ["export DB_PASSWORD='", "'"],
        ["  password: ", ""],
        ["{\"password\":\"", "\"}"],
        ["secret = \"", "\""],
        ["tool --password ", " --verbose"],
    ] {
        let leaked = (0..DRAWS).filter(|_| {
            // A password that starts with `=` reads as a comparison.
            let rest: String = (0..19).map(|_| rng.choice(&alphabet).unwrap()).collect();
            let secret = format!("{}{rest}", rng.alphanumeric());
            let (text, context) = (context.join(&secret), context.map(String::from).into());
            failure(&Case { text, context, secrets: vec![secret] }).is_some()
        });
        assert!(leaked.count() <= DRAWS / 100, "{context:?}");
    }
}

#[test]
fn every_rule_replaces_exactly_its_example_and_spares_its_look_alike() {
    let mut rng = Rng::with_seed(1);
    let mut wrong = Vec::new();
    for file in files("rules", "toml") {
        let file: Value = toml::from_str(&file).unwrap();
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
