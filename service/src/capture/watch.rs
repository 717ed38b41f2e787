//! File events, gathered into a set of paths.
//!
//! Watches come out of a limit that the user's other programs share, so only the roots and the
//! folders with recent activity get one. The periodic scan covers the rest.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::{Arc, mpsc::Sender},
};

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;

use super::Hint;

const MAX_WATCHES: usize = 1024;

/// Past this, a scan is cheaper.
const MAX_CHANGED_PATHS: usize = 16_384;

/// FSEvents watches a whole tree for the price of one folder, and allows few roots.
const RECURSIVE: bool = cfg!(target_os = "macos");

#[derive(Default)]
pub struct Changes {
    pub paths: HashSet<PathBuf>,
    /// Events were dropped, so anything may have changed.
    pub overflowed: bool,
}

pub struct Watches {
    watcher: notify::Result<RecommendedWatcher>,
    changes: Arc<Mutex<Changes>>,
    watched: HashSet<PathBuf>,
    failure: Option<String>,
}

impl Watches {
    pub fn new(hints: Sender<Hint>) -> Self {
        let changes = Arc::new(Mutex::new(Changes::default()));
        let gathered = changes.clone();
        let gather = move |event: notify::Result<notify::Event>| {
            let mut changes = gathered.lock();
            if changes.paths.is_empty() && !changes.overflowed {
                hints.send(Hint::FilesChanged).ok();
            }
            match event {
                Ok(event) if !event.need_rescan() && changes.paths.len() < MAX_CHANGED_PATHS => {
                    changes.paths.extend(event.paths);
                }
                _ => changes.overflowed = true,
            }
        };
        // The default mask includes opens, so our own reads would wake us.
        let watcher = RecommendedWatcher::new(
            gather,
            Config::default().with_event_kinds(EventKindMask::CORE),
        );
        Self { watcher, changes, watched: HashSet::new(), failure: None }
    }

    pub fn take_changes(&mut self) -> Changes {
        let changes = std::mem::take(&mut *self.changes.lock());
        // A watch dies with its folder, and a new folder may have taken the name.
        for path in &changes.paths {
            if !RECURSIVE
                && self.watched.remove(path)
                && let Ok(watcher) = &mut self.watcher
            {
                watcher.unwatch(path).ok();
            }
        }
        changes
    }

    pub fn covers(&self, dir: &Path) -> bool {
        self.watched.contains(dir)
            || RECURSIVE && dir.ancestors().any(|dir| self.watched.contains(dir))
    }

    pub fn add(&mut self, dir: &Path) {
        if self.covers(dir) || self.watched.len() >= MAX_WATCHES {
            return;
        }
        let mode = if RECURSIVE { RecursiveMode::Recursive } else { RecursiveMode::NonRecursive };
        match self.watcher.as_mut().map(|watcher| watcher.watch(dir, mode)) {
            Ok(Ok(())) => drop(self.watched.insert(dir.into())),
            Ok(Err(_)) if !dir.exists() => {}
            Ok(Err(error)) => self.failure = Some(error.set_paths(Vec::new()).to_string()),
            Err(error) => self.failure = Some(error.to_string()),
        }
    }

    /// Watches `dirs`, parents first, and no others.
    pub fn replace(&mut self, dirs: &std::collections::BTreeSet<&Path>) {
        if let Ok(watcher) = &mut self.watcher {
            for stale in self.watched.extract_if(|dir| !dirs.contains(dir.as_path())) {
                watcher.unwatch(&stale).ok();
            }
        }
        self.failure = None;
        dirs.iter().for_each(|dir| self.add(dir));
    }

    /// Why some folder could not be watched.
    pub fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }
}
