//! The places that capture may read, and the files in them.

use std::{
    collections::BTreeSet,
    fs::Metadata,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use confab_archive::Hash;
use confab_proto::{Agent, Folder, Paths};
use walkdir::WalkDir;

use crate::{
    Service,
    health::{Problem, Subject},
    stamp,
};

/// A folder or a file in which an agent keeps sessions.
#[derive(PartialEq, Eq)]
pub struct Root {
    pub folder: Folder,
    pub path: PathBuf,
}

impl Root {
    /// Every root of every agent folder that the config names or a hook has reported.
    pub fn all(service: &Service) -> Vec<Arc<Self>> {
        let settings = service.settings.current();
        let named = Agent::ALL
            .into_iter()
            .flat_map(|agent| settings.config.folders(agent, &service.paths.home));
        let mut taken = BTreeSet::new();
        named
            .chain(service.archive.remembered_folders().unwrap_or_default())
            .flat_map(|folder| {
                let paths = confab_agents::format(folder.agent).roots(&folder);
                paths.into_iter().map(move |path| Arc::new(Self { folder: folder.clone(), path }))
            })
            .filter(|root| taken.insert(root.path.clone()))
            .collect()
    }

    /// `path` as it is spelt under this root, if it really lies there once `..` and symlinks are
    /// resolved. The root itself may be a symlink.
    pub fn confine(&self, paths: &Paths, path: &Path) -> Option<PathBuf> {
        let real = paths.resolve(path);
        let inside = real.strip_prefix(paths.resolve(&self.path)).ok()?;
        let plain = inside.components().all(|part| matches!(part, std::path::Component::Normal(_)));
        plain.then(|| self.path.components().chain(inside.components()).collect())
    }

    /// A database that is a root changes through its write-ahead log.
    pub fn stamp(&self, path: &Path, metadata: &Metadata) -> Hash {
        let log = (path == self.path).then(|| {
            let mut log = path.as_os_str().to_owned();
            log.push("-wal");
            stamp::of_path(log.as_ref())
        });
        Hash(stamp::of(metadata).0 ^ log.flatten().map_or(0, |log| log.0))
    }

    /// Visits the regular files and the folders at and under `start`, following no symlink below
    /// the root. A folder is visited before it is listed.
    pub fn walk(&self, service: &Service, start: &Path, mut visit: impl FnMut(PathBuf, &Metadata)) {
        let is_root = start == self.path;
        for entry in WalkDir::new(start).follow_root_links(is_root) {
            let found = entry.map_err(|error| {
                let path = error.path().unwrap_or(start).to_owned();
                (path, io::Error::from(error))
            });
            let found = found.and_then(|entry| {
                let path = entry.into_path();
                let metadata =
                    if path == self.path { path.metadata() } else { path.symlink_metadata() };
                metadata.map_err(|error| (path.clone(), error)).map(|metadata| (path, metadata))
            });
            match found {
                Ok((path, metadata)) if metadata.is_file() || metadata.is_dir() => {
                    visit(path, &metadata);
                }
                Err((path, error)) if !is_absent(&error) => {
                    let message = format!("cannot read {}: {}", path.display(), error.kind());
                    let problem = Problem::new(message, "check its permissions");
                    service.health.report(Subject::File(path), problem);
                }
                _ => {}
            }
        }
    }
}

pub fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}
