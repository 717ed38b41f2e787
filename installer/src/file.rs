//! Reads and replaces another program's file: through links, with its mode, after a backup.

use std::{
    fs::{self, DirBuilder, File, Permissions},
    io::{self, Read, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use rustix::fs::Access;
use tempfile::NamedTempFile;

const MAX_BYTES: u64 = 64 << 20;
const BACKUPS_KEPT: usize = 5;
/// Sorts by time, and differs from the Go client's, whose backups we leave.
const BACKUP_TIME: &str = "%Y%m%dT%H%M%S.%9fZ";

#[derive(Debug, thiserror::Error)]
#[error("another program is changing {}; try again", .0.display())]
pub struct ChangedMeanwhile(PathBuf);

/// One file's text before and after. `None` is no file.
#[derive(Clone, Debug)]
pub struct Change {
    pub path: PathBuf,
    pub(crate) before: Option<String>,
    pub(crate) after: Option<String>,
    pub(crate) backup: bool,
}

pub fn read(path: &Path) -> anyhow::Result<Option<String>> {
    let place = path.display();
    let metadata = match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        found => found.with_context(|| format!("cannot read {place}"))?,
    };
    ensure!(metadata.is_file(), "{place} is not a regular file; move it away");
    ensure!(metadata.len() <= MAX_BYTES, "{place} is over {} MiB; shorten it", MAX_BYTES >> 20);
    match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            bail!("{place} was left alone: it is not UTF-8; save it as UTF-8, then try again")
        }
        text => text.map(Some).with_context(|| format!("cannot read {place}")),
    }
}

/// A rename would get past a read-only mode, which is how users and tools say "hands off".
pub fn check_writable(path: &Path) -> anyhow::Result<()> {
    let place = path.display();
    match fs::metadata(path) {
        Ok(metadata) => ensure!(
            !metadata.permissions().readonly()
                && rustix::fs::access(path, Access::WRITE_OK).is_ok(),
            "{place} was left alone: it is read-only; make it writable, then try again"
        ),
        Err(_) => ensure!(
            !path.is_symlink(),
            "{place} was left alone: it links to a missing file; mend or remove the link"
        ),
    }
    Ok(())
}

impl Change {
    pub(crate) fn check_current(&self) -> anyhow::Result<()> {
        ensure!(read(&self.path)? == self.before, ChangedMeanwhile(self.path.clone()));
        Ok(())
    }

    /// A deletion also takes the folders that it empties, up to `root`.
    pub(crate) fn apply(&self, root: &Path) -> anyhow::Result<()> {
        let target = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        let metadata = fs::metadata(&target).ok();
        let stage = |at: &Path, text: &str| -> io::Result<NamedTempFile> {
            let mode = metadata.as_ref().map_or(0o600, MetadataExt::mode);
            let staged = stage(at, text.as_bytes(), mode)?;
            if let Some(old) = &metadata {
                // Only root may give a file away, and then it must: the agent runs as the owner.
                let _ = std::os::unix::fs::fchown(&staged, Some(old.uid()), Some(old.gid()));
            }
            Ok(staged)
        };
        if let Some(before) = self.before.as_ref().filter(|_| self.backup) {
            self.back_up(stage(&self.path, before)?)?;
        }
        let staged = self.after.as_ref().map(|after| stage(&target, after)).transpose()?;
        self.check_current()?;
        match staged {
            Some(staged) => publish(staged, &target)?,
            None => {
                fs::remove_file(&self.path)?;
                let dirs = self.path.ancestors().skip(1);
                let mut inner = dirs.take_while(|dir| dir.starts_with(root) && *dir != root);
                let _ = inner.try_for_each(fs::remove_dir);
            }
        }
        Ok(())
    }

    fn back_up(&self, copy: NamedTempFile) -> anyhow::Result<()> {
        let name = self.path.file_name().unwrap_or_default().display();
        let prefix = format!("{name}.confab-backup-");
        let time = jiff::Timestamp::now().strftime(BACKUP_TIME);
        copy.persist_noclobber(self.path.with_file_name(format!("{prefix}{time}")))?;
        let mut backups: Vec<String> = fs::read_dir(parent(&self.path))?
            .filter_map(|entry| entry.ok()?.file_name().into_string().ok())
            .filter(|name| {
                let time = name.strip_prefix(&prefix);
                time.is_some_and(|time| time.parse::<jiff::Timestamp>().is_ok())
            })
            .collect();
        backups.sort_unstable();
        for old in backups.iter().rev().skip(BACKUPS_KEPT) {
            fs::remove_file(self.path.with_file_name(old))?;
        }
        Ok(())
    }
}

/// A synced temporary file beside `target`, with exactly `mode` whatever the umask.
pub fn stage(target: &Path, mut content: impl Read, mode: u32) -> io::Result<NamedTempFile> {
    DirBuilder::new().recursive(true).mode(0o700).create(parent(target))?;
    let mut staged = NamedTempFile::new_in(parent(target))?;
    io::copy(&mut content, staged.as_file_mut())?;
    staged.flush()?;
    staged.as_file().set_permissions(Permissions::from_mode(mode))?;
    staged.as_file().sync_all()?;
    Ok(staged)
}

pub fn publish(staged: NamedTempFile, target: &Path) -> io::Result<()> {
    // Closed first: a program that is open for writing cannot be run.
    staged.into_temp_path().persist(target)?;
    File::open(parent(target))?.sync_all()
}

/// Whether there was a file to remove.
pub fn remove(path: &Path) -> anyhow::Result<bool> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        removed => {
            removed.map(|()| true).with_context(|| format!("cannot remove {}", path.display()))
        }
    }
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_made_since_the_read_is_not_overwritten() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("settings.json");
        fs::write(&path, "theirs").unwrap();
        let (before, after) = (Some("old".into()), Some("ours".into()));
        let change = Change { path: path.clone(), before, after, backup: false };
        assert!(change.apply(dir.path()).unwrap_err().is::<ChangedMeanwhile>());
        assert_eq!(fs::read_to_string(path).unwrap(), "theirs");
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
    }
}
