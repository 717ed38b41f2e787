//! Writes private files in a folder that the user named: each whole or not at all, and none
//! outside that folder.

use std::{
    collections::HashSet,
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use tempfile::NamedTempFile;

pub struct OutputDir {
    path: PathBuf,
    started: HashSet<PathBuf>,
}

/// Dropping it leaves nothing behind.
pub struct Unfinished {
    file: NamedTempFile,
    path: PathBuf,
}

impl OutputDir {
    pub fn new(path: &Path) -> Self {
        Self { path: path.into(), started: HashSet::new() }
    }

    /// `relative` has no `..`.
    pub fn start(&mut self, relative: &Path) -> anyhow::Result<Unfinished> {
        let path = self.path.join(relative);
        let context = || format!("cannot write {}", path.display());
        ensure!(self.started.insert(path.clone()), "two files would be {}", path.display());
        let mut folders =
            relative.ancestors().skip(1).filter(|folder| folder.file_name().is_some());
        if let Some(link) = folders.find(|folder| self.path.join(folder).is_symlink()) {
            let link = self.path.join(link);
            anyhow::bail!("{} is a link; choose an empty folder", link.display());
        }
        let folder = path.parent().unwrap_or(&self.path);
        fs::create_dir_all(folder).with_context(context)?;
        Ok(Unfinished { file: NamedTempFile::new_in(folder).with_context(context)?, path })
    }
}

impl Unfinished {
    pub fn finish(self) -> anyhow::Result<PathBuf> {
        let context = || format!("cannot write {}", self.path.display());
        self.file.persist(&self.path).map_err(|failed| failed.error).with_context(context)?;
        Ok(self.path)
    }
}

impl Write for Unfinished {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
