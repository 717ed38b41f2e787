//! The settings of the metadata-only destination.

use std::{collections::BTreeSet, fmt, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Agent, config::Account};

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ingest {
    pub url: String,
    pub token: String,
    pub device: String,
    /// The agent folders that `connect` named. Sessions from any other send nothing.
    pub folders: BTreeSet<PathBuf>,
}

impl Ingest {
    /// The URL without `/hook`, which some servers hand out as part of it.
    pub fn base_url(&self) -> &str {
        let url = self.url.trim().trim_end_matches('/');
        url.strip_suffix("/hook").filter(|base| !base.ends_with('/')).unwrap_or(url)
    }

    pub fn account(&self) -> Account {
        Account { backend_url: self.base_url().into(), api_key: self.token.clone() }
    }

    /// Whether the contract takes this agent's own hook fields, and not its generic envelope.
    pub fn takes_hook_fields_of(agent: Agent) -> bool {
        agent == Agent::ClaudeCode
    }
}

impl fmt::Debug for Ingest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ingest").field("url", &self.url).finish_non_exhaustive()
    }
}
