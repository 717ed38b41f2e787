//! The user's settings as they are now. Every use checks the files, so a change needs no restart
//! and takes effect before the next request leaves.

use std::sync::Arc;

use confab_archive::Hash;
use confab_proto::{Exclusions, Paths, config::Config};
use confab_redact::Redactor;
use parking_lot::Mutex;

use crate::{health::Problem, stamp};

pub struct SettingsFiles {
    paths: Paths,
    loaded: Mutex<Option<Arc<Settings>>>,
}

/// A part that did not load is an error, so that nothing can mistake it for "no rules".
pub struct Settings {
    stamps: [Option<Hash>; 2],
    /// The last one that loaded, so that capture goes on while the file is broken.
    pub config: Config,
    pub redactor: Result<Arc<Redactor>, Problem>,
    pub exclusions: Result<Exclusions, Problem>,
}

impl SettingsFiles {
    pub fn new(paths: Paths) -> Self {
        Self { paths, loaded: Mutex::default() }
    }

    /// The same `Arc` until a file changes.
    pub fn current(&self) -> Arc<Settings> {
        let stamps =
            [&self.paths.config, &self.paths.exclusions()].map(|path| stamp::of_path(path));
        let mut loaded = self.loaded.lock();
        match loaded.as_ref() {
            Some(settings) if settings.stamps == stamps && settings.problems().next().is_none() => {
                settings.clone()
            }
            previous => {
                let fresh = self.load(stamps, previous.map(Arc::as_ref));
                // A failure may have been passing, so it is tried again; but it is no change.
                let same = previous
                    .filter(|old| old.stamps == stamps && old.problems().eq(fresh.problems()));
                let settings = same.cloned().unwrap_or_else(|| Arc::new(fresh));
                loaded.insert(settings).clone()
            }
        }
    }

    fn load(&self, stamps: [Option<Hash>; 2], previous: Option<&Settings>) -> Settings {
        let broken = |error: &dyn std::fmt::Display| {
            Problem::new(
                format!("{error:#}"),
                "capture goes on, but nothing is uploaded until this is fixed",
            )
        };
        let (config, redactor) = match Config::load(&self.paths) {
            Ok(config) => {
                let unchanged = previous.filter(|old| old.config.redaction == config.redaction);
                let redactor = unchanged.and_then(|old| old.redactor.clone().ok()).map_or_else(
                    || Redactor::from_config(config.redaction.as_ref()).map(Arc::new),
                    Ok,
                );
                (config, redactor.map_err(|error| broken(&error)))
            }
            Err(error) => {
                (previous.map(|old| old.config.clone()).unwrap_or_default(), Err(broken(&error)))
            }
        };
        let exclusions = Exclusions::load(&self.paths).map_err(|error| broken(&error));
        Settings { stamps, config, redactor, exclusions }
    }
}

impl Settings {
    pub fn excludes_nothing(&self) -> bool {
        self.exclusions.as_ref().is_ok_and(|exclusions| exclusions.paths.is_empty())
    }

    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        self.redactor.as_ref().err().into_iter().chain(self.exclusions.as_ref().err())
    }
}
