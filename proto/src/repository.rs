//! Finds the git repository around a folder without running git, which a hook has no time for.

use std::{
    fs,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use crate::{hook::HeadMove, paths::resolve};

/// Enough for the last entry of a reflog, unless its subject is absurdly long.
const REFLOG_TAIL_BYTES: u64 = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repository {
    /// The top of the checkout that holds the folder.
    pub worktree: PathBuf,
    /// The top of the main checkout: the same for every worktree of one repository.
    pub root: PathBuf,
}

impl Repository {
    pub fn around(dir: &Path) -> Option<Self> {
        let dir = resolve(dir);
        let worktree = dir.ancestors().find(|dir| dir.join(".git").exists())?;
        let root = main_checkout(worktree).unwrap_or_else(|| worktree.into());
        Some(Self { worktree: worktree.into(), root })
    }

    /// The folder of the main checkout that `dir` of a linked worktree stands for, or else `dir`.
    pub fn in_main_checkout(dir: &Path) -> PathBuf {
        let dir = resolve(dir);
        let Some(Self { worktree, mut root }) = Self::around(&dir) else { return dir };
        root.extend(dir.strip_prefix(worktree).into_iter().flatten());
        root
    }

    /// What sessions and notes are grouped by: the repository's root, or else the folder itself.
    pub fn project_of(dir: &Path) -> PathBuf {
        Self::around(dir).map_or_else(|| resolve(dir), |repository| repository.root)
    }

    /// The last entry of `HEAD`'s reflog, if the repository keeps that in a file.
    pub fn last_head_move(&self) -> Option<HeadMove> {
        let git_dir = linked_git_dir(&self.worktree).unwrap_or_else(|| self.worktree.join(".git"));
        let path = git_dir.join("logs/HEAD");
        let len = path.metadata().ok().filter(fs::Metadata::is_file)?.len();
        let mut tail = vec![0; len.min(REFLOG_TAIL_BYTES) as usize];
        let start = len - tail.len() as u64;
        fs::File::open(path).ok()?.read_exact_at(&mut tail, start).ok()?;
        let tail = String::from_utf8_lossy(&tail);
        let entry = tail.lines().next_back()?;
        // `<old id> <new id> <name> <email> <time> <zone>`, then a tab and the message.
        let (fields, message) = entry.split_once('\t').unwrap_or((entry, ""));
        Some(HeadMove::new(fields.split(' ').nth(1)?, fields.rsplit(' ').nth(1)?, message))
    }
}

fn read(path: PathBuf) -> Option<String> {
    path.is_file().then(|| fs::read_to_string(path).ok())?
}

/// The `.git` of a linked worktree or a submodule is a file that names a folder.
fn linked_git_dir(worktree: &Path) -> Option<PathBuf> {
    Some(worktree.join(read(worktree.join(".git"))?.strip_prefix("gitdir:")?.trim()))
}

/// A linked worktree's `commondir` names the shared folder.
fn main_checkout(worktree: &Path) -> Option<PathBuf> {
    let private = linked_git_dir(worktree)?;
    let shared = resolve(&private.join(read(private.join("commondir"))?.trim()));
    Some(if shared.ends_with(".git") { shared.parent()?.into() } else { shared })
}
