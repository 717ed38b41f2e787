//! Gzip copies of a session's files, as `<project>/<agent>/<path in the agent's folder>.gz`.
//!
//! A copy's gzip header names what it holds, so finding it unchanged needs no list of our own.

use std::{
    ffi::OsString,
    fs::File,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use confab_archive::{Archive, Hash, Session, Shape};
use confab_proto::{Environment, Folder};
use flate2::{Compression, GzBuilder, read::GzDecoder};

use super::{Content, below, imports, place_in_folder, stage};
use crate::Service;

/// Nearly as small as the default on transcripts, and much faster.
const LEVEL: Compression = Compression::new(3);
const NO_PROJECT: &str = "no-project";

#[derive(Default)]
pub struct Copied {
    /// Each with its size before compression.
    pub written: Vec<(PathBuf, u64)>,
    pub unchanged: u64,
}

pub fn run(
    service: &Service,
    session: &Session,
    output_dir: &Path,
    dry_run: bool,
    copied: &mut Copied,
) -> anyhow::Result<()> {
    let archive = &service.archive;
    let project = session.project.as_deref().and_then(Path::file_name);
    let dir = below(output_dir, project.unwrap_or(NO_PROJECT.as_ref()))?;
    let dir = dir.join(agent_name(&session.folder, &service.paths.home));
    let mut copy = |relative: PathBuf, ending: &str, content: Content<'_>| {
        let mut target = OsString::from(below(&dir, relative)?);
        target.push(ending);
        let (target, (label, size)) = (PathBuf::from(target), describe(archive, &content)?);
        let resolve = |path| service.paths.resolve(path);
        ensure!(
            resolve(&target).starts_with(resolve(output_dir)),
            "{} leads out of {}; remove the link on its way",
            target.display(),
            output_dir.display()
        );
        if is_copy_of(&target, &label, size) {
            copied.unchanged += 1;
            return Ok(());
        }
        if !dry_run {
            write(archive, &content, &label, &target)?;
        }
        copied.written.push((target, size));
        anyhow::Ok(())
    };

    let originals = super::of(archive, session)?;
    for original in
        originals.iter().filter(|original| original.is_latest || original.is_conversation())
    {
        let version = &original.version;
        // Keys never change, and no two versions share one.
        let ending = match version.shape {
            Shape::Rows => continue,
            _ if !original.is_latest => format!(".earlier-{}.gz", version.key.0),
            Shape::Inherited
                if archive.whole_versions(&session.folder, &version.part)?.is_empty() =>
            {
                format!(".first-{}-bytes.gz", version.bytes)
            }
            // The session that it belongs to has the whole file.
            Shape::Inherited => continue,
            Shape::Lines | Shape::Document => ".gz".into(),
        };
        copy(place_in_folder(session, version)?, &ending, Content::Archived(version))?;
    }
    let latest = Vec::from_iter(originals.iter().filter(|original| original.is_latest));
    for import in imports(archive, session, &latest)? {
        copy(import.file_name.into(), ".gz", Content::Made(&import.bytes))?;
    }
    Ok(())
}

/// Two folders of one agent can hold different sessions under one name.
fn agent_name(folder: &Folder, home: &Path) -> String {
    let standard = Folder::locate(folder.agent, home, &Environment::default());
    match folder.dir == standard.dir {
        true => folder.agent.name().into(),
        false => {
            let tag = Hash::of(folder.dir.as_os_str().as_encoded_bytes()).0 as u32;
            format!("{}/folder-{tag:08x}", folder.agent)
        }
    }
}

/// A label that changes whenever the content does, and the content's size.
fn describe(archive: &Archive, content: &Content<'_>) -> anyhow::Result<(String, u64)> {
    let (hash, size) = match content {
        Content::Made(bytes) => (Hash::of(bytes), bytes.len() as u64),
        Content::Archived(version) => {
            let blocks = archive.digests(version.key, 0)?.into_iter().map(|block| block.hash);
            let unfinished = version.stamp.filter(|_| version.provisional_bytes > 0);
            let hashes = blocks.chain(unfinished).flat_map(|hash| hash.0.to_le_bytes());
            (Hash::of(Vec::from_iter(hashes)), version.size())
        }
    };
    Ok((format!("confab {:016x}", hash.0), size))
}

/// A gzip file ends with its content's size, which a copy that was cut short lacks.
fn is_copy_of(path: &Path, label: &str, size: u64) -> bool {
    let check = || {
        let (file, mut ending) = (path.is_file().then(|| File::open(path).ok())??, [0; 4]);
        file.read_exact_at(&mut ending, file.metadata().ok()?.len().checked_sub(4)?).ok()?;
        let has_label = GzDecoder::new(file).header()?.comment()? == label.as_bytes();
        Some(has_label && ending == (size as u32).to_le_bytes())
    };
    check() == Some(true)
}

fn write(
    archive: &Archive,
    content: &Content<'_>,
    label: &str,
    target: &Path,
) -> anyhow::Result<()> {
    let file = stage(target.parent().unwrap_or(target), target, |file| {
        let mut gzip = GzBuilder::new().comment(label).write(file, LEVEL);
        content.copy(archive, &mut gzip)?;
        Ok(gzip.try_finish()?)
    })?;
    let renamed = file.persist(target).map_err(|failure| failure.error);
    renamed.map(drop).with_context(|| format!("cannot write {}", target.display()))
}
