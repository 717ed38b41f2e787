//! Fills in the example templates that `rules/README.md` describes.

use fastrand::Rng;
use regex::{Captures, Regex};

thread_local! {
    static FILL: Regex = Regex::new("‹(?:([a-zU])([0-9]*))?›").unwrap();
}

pub struct Case {
    pub text: String,
    /// The text around the secrets.
    pub context: Vec<String>,
    pub secrets: Vec<String>,
}

pub fn case(template: &str, rng: &mut Rng) -> Case {
    let filled = fill(template, rng);
    let parts = || filled.split(['«', '»']).map(str::to_owned);
    Case {
        text: parts().collect(),
        context: parts().step_by(2).collect(),
        secrets: parts().skip(1).step_by(2).collect(),
    }
}

pub fn fill(template: &str, rng: &mut Rng) -> String {
    let template = template.replace('⏎', "\n").replace('⇥', "\t").replace('␛', "\u{1b}");
    let random = |slot: &Captures<'_>| match slot.get(1).map(|class| class.as_str()) {
        None => String::new(),
        Some("g") => [8, 4, 4, 4, 12].map(|length| random("h", length, rng)).join("-"),
        Some(class) => random(class, slot[2].parse().unwrap(), rng),
    };
    FILL.with(|fill| fill.replace_all(&template, random).into_owned())
}

fn random(class: &str, length: usize, rng: &mut Rng) -> String {
    let character = |_| match class {
        "b" | "u" if rng.u8(..32) == 0 => {
            rng.choice(if class == "b" { ['+', '/'] } else { ['-', '_'] }).unwrap()
        }
        "a" | "b" | "u" => rng.alphanumeric(),
        "d" => rng.digit(10),
        "h" => rng.digit(16),
        "l" => rng.digit(36),
        "U" => rng.digit(36).to_ascii_uppercase(),
        other => panic!("no character class {other}"),
    };
    (0..length).map(character).collect()
}

/// The templates of a labelled set, one a line.
pub fn lines(set: &str) -> impl Iterator<Item = &str> {
    set.lines().filter(|line| !line.is_empty() && !line.starts_with("## "))
}
