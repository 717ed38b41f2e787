//! What the installer remembers between runs.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use confab_proto::{Paths, config};
use serde::{Deserialize, Serialize};

use crate::settings::Receipt;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    /// The folder that holds the installed programs.
    pub programs: Option<PathBuf>,
    /// Their version.
    pub version: String,
    pub receipts: BTreeMap<PathBuf, Receipt>,
    /// The agent folders that were given the skill. Where it is gone, the user removed it.
    pub skills: BTreeSet<PathBuf>,
    /// The features that the user has been told of.
    pub announced: BTreeSet<String>,
}

impl Ledger {
    pub fn load(paths: &Paths) -> anyhow::Result<Self> {
        config::read_json(&file(paths))
    }

    pub fn update(paths: &Paths, change: impl FnOnce(&mut Self)) -> anyhow::Result<Self> {
        config::update_json(paths, &file(paths), change)
    }
}

fn file(paths: &Paths) -> PathBuf {
    paths.root.join("installed.json")
}
