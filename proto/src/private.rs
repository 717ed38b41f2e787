//! Files and folders that only the user can read.

use std::{
    fs::{self, DirBuilder, Permissions},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    path::Path,
};

/// Creates `dir` with mode 0700, or narrows it to that. Refuses one that another user owns.
pub fn create_dir(dir: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    let user = rustix::process::getuid().as_raw();
    let metadata = fs::metadata(dir)?;
    if metadata.uid() != user || fs::symlink_metadata(dir)?.uid() != user {
        let message = format!("{} belongs to another user; remove it", dir.display());
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, message));
    }
    if metadata.mode() & 0o077 != 0 {
        fs::set_permissions(dir, Permissions::from_mode(0o700))?;
    }
    Ok(())
}

/// Replaces `path`, or the file that it links to, durably and all at once, with mode 0600.
pub fn write(path: &Path, content: &[u8]) -> io::Result<()> {
    let path = crate::paths::resolve(path);
    let dir = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    let mut file = tempfile::NamedTempFile::new_in(dir)?;
    file.write_all(content)?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    fs::File::open(dir)?.sync_all()
}
