//! The flag that tells the service which repository a command is about.

use std::path::PathBuf;

use anyhow::{Context as _, ensure};
use clap::Args;
use confab_proto::{
    Paths,
    rpc::{AgentSession, Caller},
};

#[derive(Args, Clone)]
pub struct Repo {
    /// A folder in the repository [default: the current one]
    #[arg(long, global = true, value_name = "DIR")]
    repo: Option<PathBuf>,
}

impl Repo {
    /// With a `session`, the answer holds only what that may be told.
    pub fn caller(&self, paths: &Paths, session: Option<AgentSession>) -> anyhow::Result<Caller> {
        let dir = match &self.repo {
            Some(dir) => paths.resolve(dir),
            None => std::env::current_dir().context("the current folder is gone; pass --repo")?,
        };
        ensure!(dir.is_dir(), "{} is not a folder; give --repo one that exists", dir.display());
        Ok(Caller { dir: dir.to_string_lossy().into(), session })
    }
}
