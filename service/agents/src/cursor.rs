//! Cursor's CLI and IDE: `projects/<slug>/agent-transcripts/<id>/<id>.jsonl`.
//!
//! The lines have no ids, tool results, models or token counts, and only a prompt has a time.

use std::path::{Path, PathBuf};

use confab_proto::{Folder, Millis, hook::is_plain_id};
use jiff::{SignedDuration, civil::DateTime, tz::Offset};

use crate::{
    Carry, EntryKind, Facts, Finding, Format, Item, Source, StreamSpec, Title, TitleRank,
    files::{children, names_below, read_text, unreadable},
    json::{Object, decode},
    recorder::{Recorder, model_block, tagged, without_leading},
};

const TRANSCRIPTS: &str = "agent-transcripts";

/// Lines without a time get that of the last prompt.
const PROMPTED_AT: &str = "at";

pub struct Cursor;

impl Format for Cursor {
    fn uploads(&self) -> bool {
        true
    }

    fn roots(&self, folder: &Folder) -> Vec<PathBuf> {
        vec![projects(folder), chats(folder)]
    }

    /// The first hooks name no transcript, so every project is asked.
    fn session_paths(&self, folder: &Folder, id: &str, transcript: Option<&Path>) -> Vec<PathBuf> {
        let in_project = |project: &Path| {
            [id.into(), format!("{id}.jsonl")].map(|name| project.join(TRANSCRIPTS).join(name))
        };
        let claimed = transcript.and_then(|path| {
            let slug = path.ancestors().find(|dir| dir.ends_with(TRANSCRIPTS))?.parent()?;
            Some(in_project(&projects(folder).join(slug.file_name()?)))
        });
        let mut paths = Vec::from_iter(claimed.into_iter().flatten());
        if !paths.iter().any(|path| path.exists()) {
            let everywhere =
                children(&projects(folder)).into_iter().flat_map(|dir| in_project(&dir));
            paths.extend(everywhere.filter(|path| path.exists()));
        }
        let descriptions =
            children(&chats(folder)).into_iter().map(|dir| dir.join(id).join("meta.json"));
        paths.extend(descriptions.filter(|path| path.exists()));
        paths
    }

    fn inspect(&self, folder: &Folder, path: &Path) -> anyhow::Result<Vec<Finding>> {
        if let [_, id, "meta.json"] = names_below(&chats(folder), path)[..] {
            return Ok(vec![Finding::about(id, description(&read_text(path)?))]);
        }
        let names = names_below(&projects(folder), path);
        let [slug, TRANSCRIPTS, ref within @ .., name] = names[..] else { return Ok(Vec::new()) };
        let (stem, extension) = name.split_once('.').unwrap_or((name, ""));
        let (id, stream) = match *within {
            [id, "subagents"] => (id, StreamSpec::subagent(format!("subagents/{name}"), stem)),
            // Early versions gave a session no folder.
            [] => (stem, StreamSpec::transcript(name)),
            [id] if id == stem => (id, StreamSpec::transcript(name)),
            _ => return Ok(Vec::new()),
        };
        if !is_plain_id(id) {
            return Ok(Vec::new());
        }
        if extension != "jsonl" {
            let readable = [format!("{stem}.jsonl"), format!("{stem}/{stem}.jsonl")];
            let is_spare = readable.iter().any(|name| path.with_file_name(name).exists());
            return if is_spare { Ok(Vec::new()) } else { Err(unreadable()) };
        }
        let facts = Facts {
            cwd: workspace(Path::new("/"), &slug.split('-').collect::<Vec<_>>()),
            active_at: Some(confab_proto::millis(path.metadata()?.modified()?)),
            ..Facts::default()
        };
        Ok(vec![Finding { facts, ..Finding::of(id, Source::lines(stream, path)) }])
    }

    fn read(&self, record: &[u8], carry: &mut Carry, items: &mut Vec<Item>) {
        let text = decode(record);
        let line = Object::parse(&text);
        let out = &mut Recorder::new(items, carry.get(PROMPTED_AT).and_then(|at| at.as_i64()));
        let content = line["message"].get("content");
        match line["role"].word() {
            "user" => {
                let text = content.prose();
                out.at = prompt_time(&text).or(out.at);
                carry.insert(PROMPTED_AT.into(), out.at.into());
                let query = tagged(&text, "user_query").map(str::trim);
                out.say(EntryKind::Prompt, query.unwrap_or(without_leading(&text, &["timestamp"])));
            }
            "assistant" => content.objects().for_each(|block| match block["type"].word() {
                // Cursor's own mark for the reasoning that it withholds.
                "text" => {
                    let text = block["text"].text();
                    out.say(EntryKind::Reply, text.trim_end_matches("[REDACTED]").trim_end());
                }
                _ => model_block(&block, "Shell", out),
            }),
            _ if line["status"].word() == "error" => {
                out.say(EntryKind::Event, line["error"].string().unwrap_or("Turn failed".into()));
            }
            _ => {}
        }
    }

    /// The next prompt takes the place of the line that ended the last turn.
    fn is_provisional(&self, line: &[u8]) -> bool {
        Object::parse(&decode(line))["type"].word() == "turn_ended"
    }

    fn resume_command(&self) -> &'static [&'static str] {
        &["cursor-agent", "--resume"]
    }

    fn resume_caveat(&self, _: &Facts) -> Option<&'static str> {
        Some(
            "Confab archives only Cursor's transcript, which may not be enough to resume. If \
             Cursor does not find the chat, ask a new one to read the restored file.",
        )
    }
}

fn projects(folder: &Folder) -> PathBuf {
    folder.data.join("projects")
}

fn chats(folder: &Folder) -> PathBuf {
    folder.dir.join("chats")
}

/// What the CLI's `meta.json` says.
fn description(text: &str) -> Facts {
    let meta = Object::parse(text);
    Facts {
        title: Title::new(meta["title"].text(), TitleRank::Generated),
        started_at: meta["createdAtMs"].time(),
        active_at: meta["updatedAtMs"].time(),
        ..Facts::default()
    }
}

/// The folder below `dir` that has a slug of these words. No file records it, and a slug does not
/// say what stood between its words.
fn workspace(dir: &Path, words: &[&str]) -> Option<PathBuf> {
    if words.is_empty() {
        return Some(dir.into());
    }
    (1..=words.len()).find_map(|count| {
        let (name, rest) = words.split_at(count);
        let separators = if count == 1 { &["-"][..] } else { &["-", "_", ".", " "] };
        let names = separators.iter().map(|separator| name.join(separator));
        let paths = names.flat_map(|name| [dir.join(&name), dir.join(format!(".{name}"))]);
        paths.filter(|path| path.is_dir()).find_map(|path| workspace(&path, rest))
    })
}

/// Reads `<timestamp>Monday, Aug 24, 2026, 3:01 PM (UTC-5)</timestamp>`.
fn prompt_time(prompt: &str) -> Option<Millis> {
    let (_, stamp) = prompt.split_once("</timestamp>")?.0.split_once("<timestamp>")?;
    let (local, zone) = stamp.split_once(", ")?.1.strip_suffix(')')?.split_once(" (UTC")?;
    let local = DateTime::strptime("%b %d, %Y, %I:%M %p", local).ok()?;
    let (hours, minutes) = zone.split_once(':').unwrap_or((zone, "0"));
    let hours: i8 = if hours.is_empty() { 0 } else { hours.parse().ok()? };
    let minutes = i64::from(minutes.parse::<u8>().ok()?) * i64::from(hours.signum());
    let ahead = SignedDuration::from_mins(i64::from(hours) * 60 + minutes);
    Some(Offset::try_from(ahead).ok()?.to_timestamp(local).ok()?.as_millisecond())
}
