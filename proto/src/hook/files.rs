//! Finds the files that declare the user's own hooks. The shim does this on every event, so it
//! costs one `lstat` for the user's file and one for each folder above the session's.

use std::path::{Path, PathBuf};

use crate::{Paths, paths::resolve};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HookFiles {
    pub user: Option<PathBuf>,
    /// The nearest folder around the session's that has a hooks file, with symlinks resolved.
    pub project: Option<PathBuf>,
}

impl HookFiles {
    /// The file's place in the home folder or in a project.
    pub const NAME: &str = ".confab/hooks.toml";

    /// A dangling link counts as a file, so that it is reported.
    pub fn find(paths: &Paths, cwd: &Path) -> Self {
        let has_file = |dir: &&Path| dir.join(Self::NAME).symlink_metadata().is_ok();
        let mut projects = cwd.ancestors().filter(has_file).map(resolve);
        Self {
            user: has_file(&&*paths.home).then(|| paths.home.join(Self::NAME)),
            project: projects.find(|dir| *dir != resolve(&paths.home)),
        }
    }

    pub fn any(&self) -> bool {
        self.user.is_some() || self.project.is_some()
    }
}
