//! Copilot CLI: `session-state/<id>/events.jsonl`, which holds the subagents' events too, and
//! `workspace.yaml` beside it, which holds the title.

mod read;

use std::path::{Path, PathBuf};

use confab_proto::{Folder, hook::is_plain_id};

use crate::{
    Carry, Content, Facts, Finding, Format, Item, Role, Source, StreamSpec, Title, TitleRank,
    files::{names_below, read_text, unreadable},
};

const STATE: &str = "session-state";
/// Where the first versions kept each session as one document.
const OLD_STATE: &str = "history-session-state";
const EVENTS: &str = "events.jsonl";
const WORKSPACE: &str = "workspace.yaml";
const SIDE_FILES: [&str; 2] = [WORKSPACE, "plan.md"];

pub struct Copilot;

impl Format for Copilot {
    fn uploads(&self) -> bool {
        false
    }

    fn roots(&self, folder: &Folder) -> Vec<PathBuf> {
        [OLD_STATE, STATE].map(|name| folder.data.join(name)).into()
    }

    fn session_paths(&self, folder: &Folder, id: &str, _: Option<&Path>) -> Vec<PathBuf> {
        let state = folder.data.join(STATE);
        let files = [EVENTS].iter().chain(&SIDE_FILES).map(|name| state.join(id).join(name));
        files.chain([state.join(format!("{id}.jsonl"))]).collect()
    }

    fn inspect(&self, folder: &Folder, path: &Path) -> anyhow::Result<Vec<Finding>> {
        let transcript = |content| Source::new(StreamSpec::transcript(EVENTS), path, content);
        let finding = match names_below(&folder.data, path)[..] {
            [STATE, id, name] if name == EVENTS || SIDE_FILES.contains(&name) => {
                session_folder(id, &folder.data.join(STATE).join(id))
            }
            [STATE, _, name]
                if name.starts_with("events.") && !path.with_file_name(EVENTS).exists() =>
            {
                return Err(unreadable());
            }
            // Older versions gave a session no folder.
            [STATE, name] => name
                .strip_suffix(".jsonl")
                .map(|id| Finding::of(id, transcript(Content::PLAIN_LINES))),
            [OLD_STATE, name] => old_session_id(name).map(|id| {
                Finding::of(id, Source { part: name.into(), ..transcript(Content::Document) })
            }),
            _ => None,
        };
        Ok(Vec::from_iter(finding.filter(|finding| is_plain_id(&finding.session_id))))
    }

    fn read(&self, record: &[u8], carry: &mut Carry, items: &mut Vec<Item>) {
        read::record(record, carry, items);
    }

    fn resume_command(&self) -> &'static [&'static str] {
        &["copilot", "--resume"]
    }
}

/// From `session_<id>_<time>.json`.
fn old_session_id(name: &str) -> Option<&str> {
    Some(name.strip_suffix(".json")?.strip_prefix("session_")?.split_once('_')?.0)
}

/// Copilot makes the folder at launch, and it is a session only once it has events.
fn session_folder(id: &str, dir: &Path) -> Option<Finding> {
    let events = Some(dir.join(EVENTS)).filter(|events| events.is_file())?;
    let mut finding = Finding::of(id, Source::lines(StreamSpec::transcript(EVENTS), &events));
    for name in SIDE_FILES.into_iter().filter(|name| dir.join(name).is_file()) {
        let stream = StreamSpec::new(name, Role::Side);
        finding.sources.push(Source::new(stream, &dir.join(name), Content::Document));
    }
    let workspace = read_text(&dir.join(WORKSPACE)).unwrap_or_default();
    let field = |name| yaml_field(&workspace, name);
    let is_chosen = field("user_named").is_some_and(|value| value == "true");
    let rank = if is_chosen { TitleRank::Chosen } else { TitleRank::Generated };
    finding.facts = Facts {
        title: field("name").or_else(|| field("summary")).and_then(|name| Title::new(name, rank)),
        cwd: field("cwd").map(Into::into),
        ..Facts::default()
    };
    Some(finding)
}

/// A top-level string of a flat YAML mapping: plain, quoted or a block.
fn yaml_field(yaml: &str, name: &str) -> Option<String> {
    let mut lines = yaml.lines();
    let first = lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))?;
    let continued =
        lines.take_while(|line| line.is_empty() || line.starts_with(' ')).map(str::trim);
    if first.starts_with(['|', '>']) {
        let separator = if first.starts_with('|') { "\n" } else { " " };
        return Some(continued.collect::<Vec<_>>().join(separator));
    }
    let value = [first].into_iter().chain(continued).collect::<Vec<_>>().join(" ");
    match value.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
        Some(quoted) => Some(quoted.replace("''", "'")),
        None if value == "null" => None,
        None => Some(serde_json::from_str(&value).unwrap_or(value)),
    }
}
