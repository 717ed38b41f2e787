//! The projects that reach no destination. They have their own file, because the Go client drops
//! keys of `config.json` that it does not know.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{Paths, config};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Exclusions {
    pub paths: BTreeSet<PathBuf>,
}

impl Exclusions {
    pub fn load(paths: &Paths) -> anyhow::Result<Self> {
        let stored: Self = config::read_json(&paths.exclusions())?;
        Ok(Self { paths: stored.paths.iter().map(|path| paths.resolve(path)).collect() })
    }

    /// The excluded path that is `dir` or lies above it.
    pub fn covering(&self, dir: &Path) -> Option<&Path> {
        self.paths.iter().map(PathBuf::as_path).find(|excluded| dir.starts_with(excluded))
    }
}
