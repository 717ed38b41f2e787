//! Adding and then removing is the identity, on generated and on mutated settings.

use std::time::{Duration, Instant};

use confab_installer::HookState;
use confab_proto::Agent;
use fastrand::Rng;

use crate::{ADD, Home};

fn pick(rng: &mut Rng, choices: &[&str]) -> String {
    choices[rng.usize(..choices.len())].to_owned()
}

fn some(rng: &mut Rng, choices: &[&str]) -> Vec<String> {
    let mut chosen: Vec<_> = choices.iter().filter(|_| rng.bool()).map(|c| c.to_string()).collect();
    rng.shuffle(&mut chosen);
    chosen
}

fn space(rng: &mut Rng) -> String {
    pick(
        rng,
        &["", "", " ", "\n", "\n  ", "\n\t", "\n\n    ", " // a, \"b\" ]\n", "/* }, */", " \n"],
    )
}

fn container(rng: &mut Rng, brackets: [char; 2], members: Vec<String>) -> String {
    let mut text = format!("{}{}", brackets[0], space(rng));
    for (index, member) in members.iter().enumerate() {
        text += &format!("{member}{}", space(rng));
        if index + 1 < members.len() || rng.u8(..5) == 0 {
            text += &format!(",{}", space(rng));
        }
    }
    format!("{text}{}", brackets[1])
}

fn object(rng: &mut Rng, keys: &[&str], value: fn(&mut Rng, &str) -> String) -> String {
    let members = some(rng, keys);
    let members = members.iter().map(|key| format!("\"{key}\":{}{}", space(rng), value(rng, key)));
    let members = members.collect();
    container(rng, ['{', '}'], members)
}

fn json_value(rng: &mut Rng, key: &str) -> String {
    let events =
        ["SessionStart", "PreToolUse", "BeforeTool", "Stop", "stop", "preToolUse", "Other"];
    let items = [
        r#"{"matcher": "*", "hooks": [{"type": "command", "command": "mutagen sync start"}]}"#,
        r#"{"hooks": []}"#,
        r#"{"command": "confab-hooks stop"}"#,
        "7",
    ];
    match key {
        "hooks" | "mcpServers" if rng.u8(..8) == 0 => "null".into(),
        "hooks" => object(rng, &events, json_value),
        "mcpServers" => object(rng, &["other", "é"], json_value),
        _ if events.contains(&key) && rng.u8(..5) > 0 => {
            let items = some(rng, &items);
            container(rng, ['[', ']'], items)
        }
        _ => {
            pick(rng, &["null", "1.0", "9007199254740993", r#""a \" && \u00e9 😀""#, "{ }", "true"])
        }
    }
}

fn json(rng: &mut Rng) -> String {
    let root = object(rng, &["hooks", "mcpServers", "version", "z", "a"], json_value);
    format!("{}{root}{}", space(rng), space(rng))
}

fn toml(rng: &mut Rng) -> String {
    let top =
        ["model = 'x' # why", "a.b = 1\nc = 2\na.d = 3", "t = \"\"\"\n[hooks]\n\"\"\"", "# note"];
    let mut lines = some(rng, &top);
    let mut sections = some(rng, &["[tui]\n  on = true", "[projects.\"/a b\"]", "\n# end", ""]);
    for forms in [
        [
            "mcp_servers = {}",
            "mcp_servers = { o = { c = 1 } }",
            "[mcp_servers.o]\nc = 1",
            "[mcp_servers]",
        ],
        [
            "hooks = { Stop = [{ hooks = [{ command = 'x' }] }] }",
            "hooks.Stop = [ # mine\n  { hooks = [{ command = 'x' }] },\n]",
            "[[hooks.Stop]]\n\n[[hooks.Stop.hooks]]\ncommand = 'x'",
            "[hooks.state.k]\ntrusted_hash = 'h'",
        ],
    ] {
        let form = pick(rng, &forms);
        let place = if form.starts_with('[') { &mut sections } else { &mut lines };
        place.extend(rng.bool().then_some(form));
    }
    rng.shuffle(&mut sections);
    [lines, sections].concat().join("\n") + &pick(rng, &["", "\n", "\n\n"])
}

/// An agent, one of its files, and a text for that file.
fn generate(rng: &mut Rng) -> (Agent, &'static str, String) {
    let (agent, file, text) = match rng.u8(..5) {
        0 => (Agent::Gemini, "settings.json", json(rng)),
        1 => (Agent::Cursor, "hooks.json", json(rng)),
        2 => (Agent::Codex, "hooks.json", json(rng)),
        _ => (Agent::Codex, "config.toml", toml(rng)),
    };
    let text = text.replace('\n', &pick(rng, &["\n", "\n", "\r\n"]));
    (agent, file, pick(rng, &["", "", "\u{feff}"]) + &text)
}

fn mutate(rng: &mut Rng, text: &str) -> String {
    let mut letters: Vec<char> = text.chars().collect();
    for _ in 0..rng.usize(1..4) {
        let start = rng.usize(..=letters.len());
        let end = (start + rng.usize(..12)).min(letters.len());
        let noise =
            ["\n", "\r", "\r\n", ",", "//", "/*", "#", "\"", "{}", "[]", ".", "-", " ", "\t"];
        let (cut, added) = match rng.u8(..4) {
            0 => (start..end, String::new()),
            1 => (start..start, letters[start..end].iter().collect()),
            2 => (
                start..start,
                pick(rng, &["\u{a0}", "\u{feff}", "\u{2028}", "\\ud83d", "\0", "\x0c"]),
            ),
            _ => (start..start, pick(rng, &noise)),
        };
        letters.splice(cut, added.chars());
    }
    letters.into_iter().collect()
}

#[test]
fn adding_and_then_removing_is_the_identity() {
    for seed in 0..120 {
        let (agent, file, text) = generate(&mut Rng::with_seed(seed));
        Home::new(agent).with(file, &text).check_round_trip();
    }
}

/// `FUZZ_SECONDS=600 cargo test -p confab-installer -- --ignored`
#[test]
#[ignore = "runs for minutes"]
fn a_mutated_file_comes_back_whole_or_is_refused() {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let deadline = Instant::now() + Duration::from_secs(number("FUZZ_SECONDS", 60));
    let (mut edited, mut refused) = (0, 0);
    for seed in (number("FUZZ_SEED", 0)..).take_while(|_| Instant::now() < deadline) {
        let rng = &mut Rng::with_seed(seed);
        let (agent, file, text) = generate(rng);
        let home = Home::new(agent).with(file, &mutate(rng, &text));
        let outcome = home.installer().preview(ADD).unwrap();
        if outcome.failures.is_empty() {
            assert!(
                outcome.changes.iter().all(|change| change.diff().contains("\n+")),
                "seed {seed}"
            );
            home.check_round_trip();
            home.apply(ADD);
            assert_eq!(home.installer().hook_state().unwrap(), HookState::Installed, "seed {seed}");
            edited += 1;
        } else {
            refused += 1;
        }
    }
    println!("{edited} files came back whole, and {refused} were refused");
}
