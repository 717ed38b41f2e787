//! Gemini CLI: `tmp/<slug>/chats/session-<time>-<start of id>.jsonl`, a log of changes to a list
//! of messages. Older versions wrote the list as one `.json` document.

mod read;
mod shown;

use std::path::{Path, PathBuf};

use confab_proto::{Folder, Millis, hook::is_plain_id};

use crate::{
    Carry, Content, Entry, EntryKind, Facts, Finding, Format, Item, Source, StreamSpec,
    files::{children, first_lines, names_below, read_text, unreadable},
    json::Object,
};

pub struct Gemini;

impl Format for Gemini {
    fn uploads(&self) -> bool {
        false
    }

    fn roots(&self, folder: &Folder) -> Vec<PathBuf> {
        vec![projects(folder)]
    }

    /// On resume the hook names a file that is about to be deleted, so only its folder is used.
    fn session_paths(&self, folder: &Folder, id: &str, transcript: Option<&Path>) -> Vec<PathBuf> {
        let projects = projects(folder);
        let claimed = transcript.and_then(|path| path.parent()?.parent()?.file_name());
        let candidates =
            claimed.map_or_else(|| children(&projects), |slug| vec![projects.join(slug)]);
        let ending = format!("-{}", id.get(..8).unwrap_or(id));
        let mut paths = Vec::new();
        for chats in candidates.iter().map(|project| project.join("chats")) {
            let mut files = children(&chats);
            files.retain(|file| {
                file.file_stem().is_some_and(|stem| stem.to_string_lossy().ends_with(&ending))
            });
            if !files.is_empty() {
                paths.extend(files.into_iter().chain([chats.join(id)]));
            }
        }
        paths
    }

    fn inspect(&self, folder: &Folder, path: &Path) -> anyhow::Result<Vec<Finding>> {
        let (slug, parent, name) = match names_below(&projects(folder), path)[..] {
            [slug, "chats", name] if name.starts_with("session-") => (slug, None, name),
            [slug, "chats", parent, name] => (slug, Some(parent), name),
            _ => return Ok(Vec::new()),
        };
        let (stem, extension) = name.split_once('.').unwrap_or((name, ""));
        let (header, content) = match extension {
            "jsonl" if is_unused(path)? => return Ok(Vec::new()),
            "jsonl" => {
                (first_lines(path)?.next().transpose()?.unwrap_or_default(), Content::PLAIN_LINES)
            }
            "json" => (read_text(path)?, Content::Document),
            // A backup, or a file that is about to be renamed.
            _ if extension.starts_with("json") => return Ok(Vec::new()),
            _ => return Err(unreadable()),
        };
        let header = Object::parse(&header);
        let id = parent.unwrap_or(header["sessionId"].word());
        if !is_plain_id(id) {
            return Err(unreadable());
        }
        let stream = if parent.is_some() || header["kind"].word() == "subagent" {
            StreamSpec::subagent(format!("subagents/{stem}.jsonl"), stem)
        } else {
            StreamSpec::transcript(format!("{id}.jsonl"))
        };
        let source = Source { stream, part: name.into(), path: path.into(), content };
        let facts = Facts { cwd: project_root(folder, slug), ..Facts::default() };
        Ok(vec![Finding { facts, ..Finding::of(id, source) }])
    }

    fn read(&self, record: &[u8], carry: &mut Carry, items: &mut Vec<Item>) {
        read::record(record, carry, items);
    }

    fn title_markers(&self) -> &'static [&'static str] {
        &["\"summary\""]
    }

    fn resume_command(&self) -> &'static [&'static str] {
        &["gemini", "--resume"]
    }

    /// Its clean-up goes by the time written in the file, which a faithful copy cannot change.
    fn resume_caveat(&self, facts: &Facts) -> Option<&'static str> {
        const DEFAULT_RETENTION: Millis = 30 * 86_400_000;
        (confab_proto::now() - facts.active_at? > DEFAULT_RETENTION).then_some(
            "Resume it before you start Gemini CLI there in any other way: every other start \
             deletes sessions whose last message is over 30 days old, unless \
             general.sessionRetention in its settings says otherwise.",
        )
    }
}

fn projects(folder: &Folder) -> PathBuf {
    folder.data.join("tmp")
}

fn project_root(folder: &Folder, slug: &str) -> Option<PathBuf> {
    if let Ok(root) = read_text(&projects(folder).join(slug).join(".project_root")) {
        return Some(root.trim().into());
    }
    let registry = read_text(&folder.data.join("projects.json")).ok()?;
    let projects = Object::parse(&registry)["projects"].object();
    projects.iter().find(|(_, name)| name.word() == slug).map(|(root, _)| root.into())
}

/// Whether the file holds only what Gemini writes at every start. It deletes such a file again,
/// after a resume or when nothing was asked.
fn is_unused(path: &Path) -> std::io::Result<bool> {
    let (mut carry, mut items) = (Carry::new(), Vec::new());
    for line in first_lines(path)? {
        let line = line?;
        read::record(line.as_bytes(), &mut carry, &mut items);
        let says_something = items.drain(..).any(
            |item| matches!(item, Item::Entry(Entry { kind, .. }) if kind != EntryKind::Event),
        );
        let line = Object::parse(&line);
        let is_known =
            ["sessionId", "$set", "$patch", "content"].iter().any(|name| line[name].is_present());
        if says_something || !is_known {
            return Ok(false);
        }
    }
    Ok(true)
}
