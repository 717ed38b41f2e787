//! The only code that writes the agents' original bytes: [`restore`] and [`backup`].
//!
//! Each file is private, and appears under its name only once it is whole.

pub mod backup;
pub mod restore;

use std::{
    collections::HashMap,
    fs::DirBuilder,
    io::{self, Read, Write},
    os::unix::fs::DirBuilderExt,
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, ensure};
use confab_agents::{Import, Role, StreamSpec};
use confab_archive::{Archive, Session, Shape, Version};
use tempfile::NamedTempFile;

use crate::capture::{Reader, is_absent};

/// One version of one of a session's sources.
pub struct Original {
    /// What the user calls it. The transcript's versions come first, the oldest as 1.
    pub number: u32,
    pub stream: StreamSpec,
    pub version: Version,
    /// Whether this is what its source held last, unless that was nothing.
    pub is_latest: bool,
}

impl Original {
    pub fn is_conversation(&self) -> bool {
        self.stream.role != Role::Side
    }

    fn has_source_of(&self, other: &Self) -> bool {
        self.version.stream == other.version.stream && self.version.part == other.version.part
    }
}

/// Every version that holds something, with a fork's bases before the fork.
pub fn of(archive: &Archive, session: &Session) -> anyhow::Result<Vec<Original>> {
    let mut originals = Vec::new();
    for stream in archive.streams(session.key)? {
        let mut versions = archive.versions(stream.key)?;
        // A side file can be empty from the start, as an agent's lock or marker is.
        let is_empty_side_file = stream.is_side_file() && versions.len() == 1;
        versions.retain(|version| version.size() > 0 || is_empty_side_file);
        let mut latest = HashMap::new();
        for version in &versions {
            let rank = (!version.superseded, version.captured_at, version.key);
            let best = latest.entry(version.part.clone()).or_insert(rank);
            *best = rank.max(*best);
        }
        for version in versions {
            let (number, is_latest) =
                (originals.len() as u32 + 1, latest[&version.part].2 == version.key);
            originals.push(Original { number, stream: stream.spec.clone(), version, is_latest });
        }
    }
    Ok(originals)
}

/// How a source stands to a version of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Gone,
    Same,
    /// It has all of the version, and more.
    Longer,
    Different,
}

pub fn standing(archive: &Archive, version: &Version, file: &Path) -> anyhow::Result<Standing> {
    let compare = || {
        let mut reader = match Reader::open(
            file,
            confab_agents::is_zstd(file) && version.shape != Shape::Document,
            None,
        ) {
            Err(error) if is_absent(&error) => return Ok(Standing::Gone),
            reader => reader?,
        };
        if !reader.holds(&archive.digests(version.key, 0)?)? {
            return Ok(Standing::Different);
        }
        reader.skip_to(version.bytes)?;
        let rest = io::copy(&mut reader.take(version.provisional_bytes + 1), &mut io::sink())?;
        anyhow::Ok(match rest.cmp(&version.provisional_bytes) {
            std::cmp::Ordering::Equal => Standing::Same,
            std::cmp::Ordering::Greater if version.shape != Shape::Document => Standing::Longer,
            _ => Standing::Different,
        })
    };
    compare().with_context(|| format!("cannot read {}", file.display()))
}

/// The files for the agent's import command that stand for those of `chosen` that were rows.
fn imports(
    archive: &Archive,
    session: &Session,
    chosen: &[&Original],
) -> anyhow::Result<Vec<Import>> {
    let mut streams = Vec::new();
    for original in chosen.iter().filter(|original| original.version.shape == Shape::Rows) {
        let mut lines = Vec::new();
        archive.copy_version(original.version.key, &mut lines)?;
        streams.push((original.stream.name.as_str(), lines));
    }
    let streams = Vec::from_iter(streams.iter().map(|(name, lines)| (*name, lines.as_slice())));
    Ok(confab_agents::format(session.folder.agent).imports(&session.id, &session.facts, &streams))
}

/// Where the agent looks for the file, relative to its folder.
fn place_in_folder(session: &Session, version: &Version) -> anyhow::Result<PathBuf> {
    let relative = version.path.strip_prefix(&session.folder.data);
    let relative = relative
        .with_context(|| format!("{} is outside its agent's folder", version.path.display()))?;
    Ok(confab_agents::format(session.folder.agent).restore_path(relative))
}

/// Deletes the files that `restore` left in our own folder for an agent to import.
pub fn discard_imports(paths: &confab_proto::Paths, session_id: &str) -> anyhow::Result<()> {
    let Ok(dir) = below(&paths.restored(), session_id) else { return Ok(()) };
    match std::fs::remove_dir_all(&dir) {
        Err(error) if is_absent(&error) => Ok(()),
        removed => removed.with_context(|| format!("cannot delete {}", dir.display())),
    }
}

/// `relative` under `folder`. Ids and names come from files that anything could have written.
fn below(folder: &Path, relative: impl AsRef<Path>) -> anyhow::Result<PathBuf> {
    let relative = relative.as_ref();
    let is_plain = relative.components().all(|part| matches!(part, Component::Normal(_)));
    ensure!(is_plain, "{} would lie outside {}", relative.display(), folder.display());
    Ok(folder.join(relative))
}

enum Content<'a> {
    Archived(&'a Version),
    Made(&'a [u8]),
}

impl Content<'_> {
    fn copy(&self, archive: &Archive, out: &mut impl Write) -> anyhow::Result<()> {
        match self {
            Self::Archived(version) => archive.copy_version(version.key, out),
            Self::Made(bytes) => Ok(out.write_all(bytes)?),
        }
    }
}

/// A whole, private file in `staging`, ready to be renamed to `target`.
fn stage(
    staging: &Path,
    target: &Path,
    fill: impl FnOnce(&mut NamedTempFile) -> anyhow::Result<()>,
) -> anyhow::Result<NamedTempFile> {
    let write = || {
        DirBuilder::new().recursive(true).mode(0o700).create(target.parent().unwrap_or(staging))?;
        let mut file = NamedTempFile::with_prefix_in(".confab-", staging)?;
        fill(&mut file)?;
        file.as_file().sync_all()?;
        anyhow::Ok(file)
    };
    write().with_context(|| format!("cannot write {}", target.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_folder() {
        let folder = Path::new("/out");
        assert_eq!(below(folder, "a/b").unwrap(), Path::new("/out/a/b"));
        for name in ["..", "a/../../b", "/etc/passwd"] {
            assert!(below(folder, name).is_err(), "{name}");
        }
    }
}
