//! The files in which a repository tells agents how to work, and their history.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use anyhow::Context;
use confab_archive::NoteFilter;
use confab_proto::{
    NoteKind, Repository,
    rpc::{Commits, RuleFile, RulesReply},
};
use walkdir::WalkDir;

use super::{commits, notes};
use crate::{Service, audience::Audience};

/// Files, and folders of Markdown files.
const PLACES: [&str; 10] = [
    "AGENTS.md",
    "AGENTS.override.md",
    "CLAUDE.md",
    "GEMINI.md",
    ".claude/CLAUDE.md",
    ".claude/rules",
    ".cursor/rules",
    ".cursorrules",
    ".github/copilot-instructions.md",
    ".github/instructions",
];

const MAX_FILES: usize = 100;
const MAX_FILE_BYTES: u64 = 128 << 10;
const MAX_COMMITS: usize = 200;

pub fn current(service: &Service, audience: &Audience) -> anyhow::Result<RulesReply> {
    let top = &audience.worktree;
    let mut seen = HashSet::new();
    let files = places(top, &audience.dir)
        .flat_map(|place| files_at(&top.join(place)))
        .filter_map(|path| {
            // A link that a repository brings must not lead to the user's other files.
            let real = path.canonicalize().ok().filter(|real| {
                real.starts_with(top) && is_rule_file(real) && audience.may_read_path(real)
            })?;
            seen.insert(real).then_some(path)
        })
        .take(MAX_FILES)
        .map(|path| {
            let name = path.strip_prefix(top)?.to_string_lossy();
            let clean = |text: &str| audience.redactor.text(text).into_string();
            let is_small = path.metadata()?.len() <= MAX_FILE_BYTES;
            let bytes = is_small.then(|| fs::read(&path)).transpose();
            let bytes = bytes.with_context(|| format!("cannot read {name}"))?;
            let text = bytes.map(|bytes| clean(&String::from_utf8_lossy(&bytes)));
            Ok(RuleFile { path: clean(&name), text })
        })
        .collect::<anyhow::Result<_>>()?;
    let filter = NoteFilter { kind: Some(NoteKind::Correction), ..NoteFilter::default() };
    let corrections = audience.notes(service, filter)?;
    let corrections = corrections.iter().map(|note| notes::message(audience, note)).collect();
    Ok(RulesReply { files, corrections })
}

pub async fn history(audience: &Audience) -> anyhow::Result<Commits> {
    let repository = Repository::around(&audience.dir)
        .context("this folder is not in a git repository, so its rules have no history")?;
    let paths: Vec<_> = places(&repository.worktree, &audience.dir)
        .map(|place| format!(":(literal){}", place.display()))
        .collect();
    let selection: Vec<_> =
        ["HEAD", "--"].into_iter().chain(paths.iter().map(String::as_str)).collect();
    commits::read(audience, &repository.worktree, &selection, MAX_COMMITS).await
}

/// The places in each folder from `top` down to `dir`, relative to `top`.
fn places(top: &Path, dir: &Path) -> impl Iterator<Item = PathBuf> {
    let folders: Vec<_> = dir.strip_prefix(top).into_iter().flat_map(Path::ancestors).collect();
    folders.into_iter().rev().flat_map(|folder| PLACES.map(|place| folder.join(place)))
}

fn files_at(place: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let walk = WalkDir::new(place).follow_root_links(false).max_depth(4).sort_by_file_name();
    walk.into_iter().flatten().map(walkdir::DirEntry::into_path)
}

fn is_rule_file(path: &Path) -> bool {
    let is_markdown = path.extension().is_some_and(|ending| ending == "md" || ending == "mdc");
    path.is_file() && (is_markdown || PLACES.iter().any(|place| path.ends_with(place)))
}
