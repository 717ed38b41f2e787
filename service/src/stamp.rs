//! Tells from a file's metadata whether it may have changed.

use std::{fs::Metadata, os::unix::fs::MetadataExt, path::Path};

use confab_archive::Hash;

/// The change time is part of it, because a program can set the modification time back.
pub fn of(file: &Metadata) -> Hash {
    let times = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()];
    let [a, b, c, d] = times.map(i64::to_le_bytes);
    Hash::of([file.ino().to_le_bytes(), file.size().to_le_bytes(), a, b, c, d].as_flattened())
}

/// `None` for a file that is not there.
pub fn of_path(path: &Path) -> Option<Hash> {
    path.metadata().ok().as_ref().map(of)
}
