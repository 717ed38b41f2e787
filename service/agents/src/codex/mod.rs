//! Codex: a thread is one or more rollout files, and a session is a tree of threads.
//!
//! Going back to an earlier prompt starts a *segment*, a new file of the same thread. A *fork* is
//! a new thread that points at the history it inherits instead of copying it. Either way, a
//! thread's stream holds its whole history.

mod read;
mod rollout;
mod tools;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use confab_proto::Folder;
use rollout::{Header, Name, archive_folder, day_folder, find, live_folder};

use crate::{
    Carry, Content, Facts, Finding, Format, Item, Source, StreamSpec, Title, TitleRank,
    files::{is_uuid, is_zstd, read_text, unreadable},
    json::Object,
};

/// Ends a chain of parents or bases that a damaged file has closed into a circle.
const MAX_CHAIN: usize = 1000;

pub struct Codex;

impl Format for Codex {
    fn uploads(&self) -> bool {
        true
    }

    fn max_uploaded_line_bytes(&self) -> usize {
        (4 << 20) - 1024
    }

    fn roots(&self, folder: &Folder) -> Vec<PathBuf> {
        vec![live_folder(folder), archive_folder(folder), title_index(folder)]
    }

    fn session_paths(&self, folder: &Folder, id: &str, transcript: Option<&Path>) -> Vec<PathBuf> {
        let live = live_folder(folder);
        // A thread's subagents and segments appear in the folder of the day when they start.
        let day_of = |path: &Path| Some(live.join(day_folder(Name::of(path)?.day()?)));
        let mut paths = Vec::from_iter(find(folder, id));
        paths.extend(paths.first().and_then(|first| day_of(first)));
        paths.extend(transcript.and_then(day_of));
        paths.extend([
            live.join(day_folder(jiff::ZonedDateTime::now().date())),
            title_index(folder),
        ]);
        paths.dedup();
        paths
    }

    fn inspect(&self, folder: &Folder, path: &Path) -> anyhow::Result<Vec<Finding>> {
        if path == title_index(folder) {
            return titles(path);
        }
        let Some(name) = Name::of(path) else { return Ok(Vec::new()) };
        let exists_as =
            |extension| path.with_file_name(format!("{}.{extension}", name.stem)).exists();
        match name.extension {
            "jsonl" => {}
            "json" => {
                let stream = StreamSpec::transcript(name.unpacked());
                return Ok(vec![Finding::of(
                    name.thread,
                    Source::new(stream, path, Content::Document),
                )]);
            }
            // While Codex packs or unpacks a rollout, the plain file is the whole one.
            _ if exists_as("jsonl") => return Ok(Vec::new()),
            "jsonl.zst" => {}
            _ if exists_as("jsonl.zst") => return Ok(Vec::new()),
            _ => return Err(unreadable()),
        }
        Ok(Vec::from_iter(thread_up_to(folder, path, name)?))
    }

    fn read(&self, record: &[u8], carry: &mut Carry, items: &mut Vec<Item>) {
        read::record(record, carry, items);
    }

    fn title_markers(&self) -> &'static [&'static str] {
        &["\"thread_name_updated\""]
    }

    fn resume_command(&self) -> &'static [&'static str] {
        &["codex", "resume"]
    }

    /// Codex refuses to resume an archived rollout, and the archive holds a packed one unpacked.
    fn restore_path(&self, original: &Path) -> PathBuf {
        let Some(name) = Name::of(original) else { return original.into() };
        let day = name.day().map(day_folder).unwrap_or_default();
        Path::new("sessions").join(day).join(name.unpacked())
    }
}

fn title_index(folder: &Folder) -> PathBuf {
    folder.data.join("session_index.jsonl")
}

/// The index does not say who chose a name, so the last one counts.
fn titles(index: &Path) -> anyhow::Result<Vec<Finding>> {
    let text = read_text(index)?;
    let lines = text.lines().map(Object::parse);
    let names: HashMap<_, _> = lines.map(|line| (line["id"].word(), line["thread_name"])).collect();
    let findings = names.into_iter().filter(|(id, _)| is_uuid(id)).map(|(id, name)| {
        let title = Title::new(name.text(), TitleRank::Generated);
        Finding::about(id, Facts { title, ..Facts::default() })
    });
    Ok(findings.collect())
}

/// The rollout at `path`, after the files that come before it in its thread's stream.
fn thread_up_to(folder: &Folder, path: &Path, name: Name<'_>) -> anyhow::Result<Option<Finding>> {
    let Some(mut header) = Header::read(path)? else { return Ok(None) };
    let is_own = |file: &Path| Name::of(file).is_some_and(|base| base.thread == name.thread);

    // Newest first. The thread's own files are taken whole, with the turns that were gone back on.
    let mut files = vec![(path.to_owned(), None)];
    if name.id != name.thread {
        let own_bases = bases(folder, &header).take_while(|(file, _)| is_own(file));
        files.extend(own_bases.map(|(file, _)| (file, None)));
        if let Some(first) = find(folder, name.thread) {
            header = Header::read(&first)?.unwrap_or(header);
            files.retain(|(file, _)| *file != first);
            files.push((first, None));
        }
    }
    let first = files[files.len() - 1].0.clone();
    let stream_name = Name::of(&first).unwrap_or(name).unpacked();
    let metadata = Some(header.metadata(name.thread, &first.with_file_name(&stream_name)));

    let (session_id, stream, cwd) = match root(folder, &header) {
        Some(root) => (root, StreamSpec::subagent(stream_name, name.thread), None),
        None => {
            let inherited = bases(folder, &header).filter(|(file, _)| !is_own(file));
            files.extend(inherited.map(|(file, bytes)| (file, Some(bytes))));
            (name.thread.into(), StreamSpec::transcript(stream_name), header.cwd.map(Into::into))
        }
    };
    let stream = StreamSpec { metadata, ..stream };
    let sources = files.into_iter().rev().map(|(path, limit)| Source {
        stream: stream.clone(),
        part: Name::of(&path).unwrap_or(name).id.into(),
        content: Content::Lines { zstd: is_zstd(&path), limit },
        path,
    });
    let facts = Facts { cwd, ..Facts::default() };
    Ok(Some(Finding { session_id, sources: sources.collect(), facts }))
}

/// The files that a rollout continues, nearest first, with the bytes that it takes of each.
fn bases<'a>(
    folder: &'a Folder,
    header: &Header,
) -> impl Iterator<Item = (PathBuf, u64)> + use<'a> {
    let locate = move |base: Option<(String, u64)>| {
        base.and_then(|(id, bytes)| Some((find(folder, &id)?, bytes)))
    };
    let next = move |(file, _): &(PathBuf, u64)| locate(Header::read(file).ok()??.base);
    std::iter::successors(locate(header.base.clone()), next).take(MAX_CHAIN)
}

/// The session that a subagent's thread belongs to.
fn root(folder: &Folder, header: &Header) -> Option<String> {
    let parent_of = |thread: &String| Header::read(&find(folder, thread)?).ok()??.parent;
    let parent = header.parent.clone()?;
    let topmost = || std::iter::successors(Some(parent), parent_of).take(MAX_CHAIN).last();
    header.root.clone().or_else(topmost)
}
