//! Where releases come from, and the record of one that could not be installed.

use std::path::PathBuf;

use anyhow::Context;
use confab_proto::{
    Paths,
    config::{self, Config},
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug)]
pub struct Source {
    /// The folder that holds the latest release.
    pub url: String,
    /// An Ed25519 public key, as the line of Base64 in its PEM file.
    pub key: String,
}

impl Source {
    pub fn of(config: &Config) -> anyhow::Result<Self> {
        Self::choose(config, option_env!("CONFAB_RELEASE_URL"), option_env!("CONFAB_RELEASE_KEY"))
    }

    /// The config can name a mirror, but cannot replace a key that the release build set.
    fn choose(
        config: &Config,
        built_url: Option<&str>,
        built_key: Option<&str>,
    ) -> anyhow::Result<Self> {
        let first = |choices: [Option<&str>; 2]| {
            choices
                .into_iter()
                .flatten()
                .map(str::trim)
                .find(|text| !text.is_empty())
                .map(Into::into)
        };
        let url = first([config.release_url.as_deref(), built_url]);
        let key = first([built_key, config.release_key.as_deref()]);
        Ok(Self {
            url: url.context(
                "this build has no release source; update it the way you installed it, or set \
                 `release_url` and `release_key` in the config",
            )?,
            key: key.context(
                "this build has no key to verify releases with; set `release_key` in the config",
            )?,
        })
    }
}

/// The last release that was tried and did not end up installed. Only the user tries it again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attempt {
    pub version: String,
    /// `None` while the attempt goes on.
    pub failure: Option<String>,
}

impl Attempt {
    pub fn last(paths: &Paths) -> Self {
        config::read_json(&file(paths)).unwrap_or_default()
    }

    pub fn record(self, paths: &Paths) -> anyhow::Result<()> {
        Ok(confab_proto::private::write(&file(paths), &serde_json::to_vec(&self)?)?)
    }

    pub fn forget(paths: &Paths) -> anyhow::Result<()> {
        crate::file::remove(&file(paths)).map(drop)
    }
}

fn file(paths: &Paths) -> PathBuf {
    paths.state.join("update-attempt.json")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_config_replaces_a_built_in_source_but_not_its_key() {
        let (release_url, release_key) = (Some("mirror".into()), Some("theirs".into()));
        let config = Config { release_url, release_key, ..Config::default() };
        let chosen = |config, key| Source::choose(config, Some("built"), Some(key)).unwrap();
        let Source { url, key } = chosen(&config, "ours");
        assert_eq!([url, key], ["mirror", "ours"]);
        assert_eq!(chosen(&config, "").key, "theirs");
        assert_eq!(chosen(&Config::default(), "ours").url, "built");
    }
}
