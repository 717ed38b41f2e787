//! Codex's rollout files: their names, their headers, and finding one by its id.

use std::{
    io,
    path::{Path, PathBuf},
};

use confab_proto::Folder;
use jiff::{Timestamp, ToSpan, civil::Date, tz::Offset};
use serde_json::{Map, Value, json};

use crate::{
    files::{children, first_lines, is_uuid},
    json::Object,
};

const UUID_LEN: usize = 36;

/// The model is in the first `turn_context`, which follows the header and the system prompts.
const MAX_LINES_BEFORE_MODEL: usize = 40;

/// `rollout-<time>-<thread>[_<segment>].<extension>`
#[derive(Clone, Copy)]
pub struct Name<'a> {
    pub stem: &'a str,
    pub extension: &'a str,
    pub thread: &'a str,
    /// What a `history_base` calls this file: the segment's id, or else the thread's.
    pub id: &'a str,
}

impl<'a> Name<'a> {
    pub fn of(path: &'a Path) -> Option<Self> {
        let last_uuid = |text: &'a str| {
            text.get(text.len().checked_sub(UUID_LEN)?..).filter(|uuid| is_uuid(uuid))
        };
        let (stem, extension) = path.file_name()?.to_str()?.split_once('.')?;
        let first_part = stem.strip_prefix("rollout-")?.split('_').next()?;
        Some(Self { stem, extension, thread: last_uuid(first_part)?, id: last_uuid(stem)? })
    }

    pub fn is_readable(self) -> bool {
        matches!(self.extension, "jsonl" | "jsonl.zst" | "json")
    }

    pub fn unpacked(self) -> String {
        format!("{}.{}", self.stem, self.extension.trim_end_matches(".zst"))
    }

    pub fn day(self) -> Option<Date> {
        self.stem.strip_prefix("rollout-")?.get(.."2000-01-01".len())?.parse().ok()
    }
}

pub struct Header {
    /// The thread that spawned this one.
    pub parent: Option<String>,
    /// The top of the subagent tree. Older versions name only the parent.
    pub root: Option<String>,
    /// The file that this one continues, and how many of its bytes.
    pub base: Option<(String, u64)>,
    pub cwd: Option<String>,
    /// What the backend keeps about a thread, but for its id and path.
    description: Map<String, Value>,
}

impl Header {
    /// Nothing until the first line is whole.
    pub fn read(path: &Path) -> io::Result<Option<Self>> {
        let mut lines = first_lines(path)?;
        let Some(first) = lines.next().transpose()? else { return Ok(None) };
        let meta = Object::parse(&first)["payload"].object();
        let source = meta["source"].object();
        let spawn = source["subagent"].get("thread_spawn").object();
        let either = |name| meta[name].string().or_else(|| spawn[name].string());
        let parent = either("parent_thread_id").filter(|id| is_uuid(id));
        let base = meta["history_base"].object();
        let model = lines.map_while(Result::ok).take(MAX_LINES_BEFORE_MODEL).find_map(|line| {
            let line = Object::parse(&line);
            (line["type"].word() == "turn_context")
                .then(|| line["payload"].get("model").string())?
        });
        let description = [
            ("parent_thread_uuid", parent.clone()),
            ("cwd", meta["cwd"].string()),
            ("model", model),
            ("source", meta["source"].string().or_else(|| Some(source.iter().next()?.0.into()))),
            ("thread_source", meta["thread_source"].string()),
            ("agent_path", either("agent_path")),
            ("agent_role", either("agent_role")),
            ("agent_nickname", either("agent_nickname")),
        ];
        Ok(Some(Self {
            parent,
            root: meta["session_id"].string().filter(|id| is_uuid(id) && id != meta["id"].word()),
            base: base["thread_id"].string().map(|id| (id, base["end_byte_offset"].count())),
            cwd: meta["cwd"].string(),
            description: description
                .into_iter()
                .filter_map(|(name, value)| Some((name.into(), value?.into())))
                .collect(),
        }))
    }

    /// The fields that this thread's chunks carry.
    pub fn metadata(&self, thread: &str, path: &Path) -> Value {
        let mut rollout = self.description.clone();
        rollout.insert("thread_uuid".into(), thread.into());
        rollout.insert("rollout_path".into(), path.to_string_lossy().into());
        json!({ "codex_rollout": rollout })
    }
}

pub fn live_folder(folder: &Folder) -> PathBuf {
    folder.data.join("sessions")
}

pub fn archive_folder(folder: &Folder) -> PathBuf {
    folder.data.join("archived_sessions")
}

pub fn day_folder(day: Date) -> String {
    day.strftime("%Y/%m/%d").to_string()
}

/// The file with this [`Name::id`], live or archived.
pub fn find(folder: &Folder, id: &str) -> Option<PathBuf> {
    let live = live_folder(folder);
    let likely = likely_days(id).into_iter().flatten().map(|day| live.join(day_folder(day)));
    likely.chain([archive_folder(folder), live.clone()]).find_map(|dir| find_below(&dir, id, 3))
}

fn find_below(dir: &Path, id: &str, depth: u8) -> Option<PathBuf> {
    children(dir).into_iter().find_map(|path| match Name::of(&path) {
        Some(name) => (name.id == id && name.is_readable()).then_some(path),
        None => find_below(&path, id, depth.checked_sub(1)?),
    })
}

/// An id starts with the time when it was made, and the folder is named for the local date.
fn likely_days(id: &str) -> Option<[Date; 3]> {
    let millis = i64::from_str_radix(&id.get(..13)?.replace('-', ""), 16).ok()?;
    let day = Offset::UTC.to_datetime(Timestamp::from_millisecond(millis).ok()?).date();
    Some([day, day.saturating_sub(1.day()), day.saturating_add(1.day())])
}
