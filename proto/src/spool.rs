//! Notices that the archive has not taken in yet, one private file each.

use std::{
    fs, io,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use crate::{Paths, hook::Notice, private};

/// Past this, new notices are dropped. Their lines are still captured, from the files.
pub const MAX_NOTICES: usize = 4096;

const EXTENSION: &str = "json";

/// Repeats of one event in one session share a file, so a long outage cannot fill the spool.
pub fn push(paths: &Paths, notice: &Notice) -> io::Result<PathBuf> {
    let dir = paths.spool();
    private::create_dir(&dir)?;
    if fs::read_dir(&dir)?.nth(MAX_NOTICES - 1).is_some() {
        return Err(io::ErrorKind::StorageFull.into());
    }
    let name = dir.join(format!("{:016x}-{}", notice.subject(), notice.event));
    let draft = name.with_extension(format!("{}.tmp", std::process::id()));
    let mut file =
        fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    io::Write::write_all(&mut file, &serde_json::to_vec(notice)?)?;
    let path = name.with_extension(EXTENSION);
    fs::rename(draft, &path)?;
    Ok(path)
}

/// The spooled notices, oldest first, each with the file to delete once it is stored.
pub fn read(paths: &Paths) -> Vec<(Notice, PathBuf)> {
    let entries = fs::read_dir(paths.spool()).into_iter().flatten().flatten();
    let mut notices: Vec<_> = entries
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|extension| extension == EXTENSION))
        .filter_map(|path| Some((read_or_discard(&path)?, path)))
        .collect();
    notices.sort_by_key(|(notice, _)| notice.at);
    notices
}

fn read_or_discard(path: &Path) -> Option<Notice> {
    let notice = serde_json::from_slice(&fs::read(path).ok()?).ok();
    if notice.is_none() {
        fs::remove_file(path).ok();
    }
    notice
}
