//! What each agent's files are found to hold, and what their records are read as.

mod claude_code;
mod codex;
mod copilot;
mod cursor;
mod gemini;
mod opencode;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use confab_agents::{Carry, Entry, EntryKind, Facts, Finding, Item, format};
use confab_proto::{Agent, Folder};
use walkdir::WalkDir;

fn samples(below: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/samples").join(below)
}

fn files_below(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = WalkDir::new(dir).sort_by_file_name().into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path)
}

/// The one sample whose path ends like this.
fn sample(agent: Agent, ending: &str) -> PathBuf {
    let mut files = files_below(&samples(agent.name()));
    files.find(|path| path.to_string_lossy().ends_with(ending)).expect(ending)
}

fn folder(agent: Agent, data: &Path) -> Folder {
    Folder { agent, dir: data.into(), data: data.into() }
}

fn write(dir: &Path, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = dir.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, content).unwrap();
    path
}

fn inspect(agent: Agent, data: &Path, path: &Path) -> Vec<Finding> {
    format(agent).inspect(&folder(agent, data), path).unwrap()
}

/// What a stream's records say.
#[derive(Default)]
struct Reading {
    /// A line for each entry.
    entries: Vec<String>,
    /// Uncached input, cache reads, cache writes and output, with each key counted once.
    tokens: [u64; 4],
    facts: Facts,
}

fn read<'a>(agent: Agent, records: impl IntoIterator<Item = &'a str>) -> Reading {
    let (mut carry, mut items) = (Carry::new(), Vec::new());
    for record in records {
        format(agent).read(record.as_bytes(), &mut carry, &mut items);
        assert!(serde_json::to_string(&carry).unwrap().len() < 1024, "the carry stays small");
    }
    let (mut reading, mut calls) = (Reading::default(), BTreeMap::new());
    for item in items {
        match &item {
            Item::Entry(entry) => reading.entries.push(describe(entry)),
            Item::Usage(usage) => _ = calls.insert(usage.key.clone(), usage.clone()),
            Item::Facts(_) => {}
        }
        reading.facts.observe(item);
    }
    for usage in calls.into_values() {
        let counts = [usage.input, usage.cache_read, usage.cache_write, usage.output];
        reading.tokens = std::array::from_fn(|index| reading.tokens[index] + counts[index]);
    }
    reading
}

fn read_sample(agent: Agent, ending: &str) -> Reading {
    read(agent, fs::read_to_string(sample(agent, ending)).unwrap().lines())
}

fn describe(entry: &Entry) -> String {
    let label = match &entry.kind {
        EntryKind::ToolCall { name, .. } => name.clone(),
        EntryKind::ToolResult { spawned: Some(id), .. } => format!("Spawned {id}"),
        EntryKind::ToolResult { failed, .. } => if *failed { "Failed" } else { "Result" }.into(),
        kind => format!("{kind:?}"),
    };
    let indent = if entry.subagent_id.is_some() { "  " } else { "" };
    format!("{indent}{label}: {}", entry.text)
}

impl Reading {
    /// Each entry must start with what is expected in its place.
    #[track_caller]
    fn check(&self, expected: &[&str]) {
        let matches = self.entries.len() == expected.len()
            && self.entries.iter().zip(expected).all(|(entry, start)| entry.starts_with(start));
        assert!(matches, "expected {expected:#?}\nread {:#?}", self.entries);
    }

    fn title(&self) -> Option<&str> {
        self.facts.title.as_ref().map(|title| title.text.as_str())
    }
}

#[test]
fn a_broken_record_says_nothing() {
    for agent in Agent::ALL {
        read(agent, ["", "null", "[1]", "{\"type\":", "\"\\ud800\"", "{}", "{\"type\":7}"])
            .check(&[]);
    }
}

#[test]
fn no_value_of_another_type_crashes_a_reader() {
    let mut random = fastrand::Rng::with_seed(5);
    let odd = [
        "null",
        "7",
        "-1e99",
        "[]",
        "[[{}]]",
        "{}",
        "\"\"",
        "\"é\\ud800\"",
        "18446744073709551615",
    ];
    for agent in Agent::ALL {
        let files = files_below(&samples(agent.name()))
            .filter(|path| path.extension().is_some_and(|it| it == "jsonl"));
        let text: String = files.map(|path| fs::read_to_string(path).unwrap()).collect();
        let (mut carry, mut items) = (Carry::new(), Vec::new());
        for line in text.lines() {
            let keys: Vec<_> = line.match_indices("\":").map(|(at, _)| at + 2).collect();
            let (head, rest) = line.split_at(random.choice(keys).unwrap());
            let line = format!("{head}{},\"was\":{rest}", random.choice(odd).unwrap());
            format(agent).read(line.as_bytes(), &mut carry, &mut items);
        }
        assert!(items.iter().any(|item| matches!(item, Item::Entry(_))), "{agent}");
    }
}

#[test]
fn a_session_in_an_unknown_format_is_an_error() {
    let id = "01a2d64c-2a47-7fc1-ab67-6d071f4894e7";
    for (agent, name) in [
        (Agent::Codex, format!("sessions/rollout-2027-01-02T12-07-25-{id}.cbor")),
        (Agent::Cursor, format!("projects/p/agent-transcripts/{id}/{id}.pb")),
        (Agent::Gemini, "tmp/p/chats/session-2027-01-02T12-13-01a2d64c.jsonl".into()),
        (Agent::Copilot, format!("session-state/{id}/events.bin")),
    ] {
        let data = tempfile::tempdir().unwrap();
        let path = write(data.path(), &name, "{\"schema\":9}\n");
        let error = format(agent).inspect(&folder(agent, data.path()), &path).unwrap_err();
        assert!(error.to_string().contains("format"), "{agent}: {error}");
    }
}
