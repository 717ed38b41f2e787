//! Finds the git repository around a folder without running git, which a hook has no time for.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::paths::resolve;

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

    /// What sessions and notes are grouped by: the repository's root, or else the folder itself.
    pub fn project_of(dir: &Path) -> PathBuf {
        Self::around(dir).map_or_else(|| resolve(dir), |repository| repository.root)
    }
}

/// A linked worktree's `.git` is a file that names a folder, whose `commondir` names the shared one.
fn main_checkout(worktree: &Path) -> Option<PathBuf> {
    let read = |path: PathBuf| path.is_file().then(|| fs::read_to_string(path).ok())?;
    let private = worktree.join(read(worktree.join(".git"))?.strip_prefix("gitdir:")?.trim());
    let shared = resolve(&private.join(read(private.join("commondir"))?.trim()));
    Some(if shared.ends_with(".git") { shared.parent()?.into() } else { shared })
}
