//! What every command is given.

use std::io::{self, IsTerminal};

use anyhow::bail;
use confab_client::Client;
use confab_proto::{
    Paths,
    rpc::{CatchUpRequest, Reach},
};
use serde::Serialize;
use tokio::sync::OnceCell;

use crate::{installation::service, output};

pub struct Context {
    pub paths: Paths,
    pub json: bool,
    client: OnceCell<Client>,
}

impl Context {
    pub fn new(json: bool) -> anyhow::Result<Self> {
        Ok(Self { paths: Paths::from_env()?, json, client: OnceCell::new() })
    }

    /// The connection to the service, which is started or upgraded if need be.
    pub async fn client(&self) -> anyhow::Result<&Client> {
        let connect = async || {
            let was_stopped = self.paths.stop_marker().exists();
            let client = service::connect(&self.paths).await?;
            if was_stopped && !self.paths.stop_marker().exists() {
                output::note("confabd was stopped, and this command has started it again");
            }
            Ok(client)
        };
        self.client.get_or_try_init(connect).await
    }

    /// Prints `value` under `--json`, and otherwise calls `print`.
    pub fn report<T: Serialize>(&self, value: &T, print: impl FnOnce(&T)) -> anyhow::Result<()> {
        match self.json {
            true => outln!("{}", output::json(value)?),
            false => print(value),
        }
        Ok(())
    }

    /// Waits until the archive has what `reach` covers.
    pub async fn catch_up(&self, reach: Reach) -> anyhow::Result<()> {
        let mut steps = self
            .client()
            .await?
            .control()
            .catch_up(CatchUpRequest { reach: reach.into() })
            .await?
            .into_inner();
        let progress = output::spinner();
        while let Some(step) = steps.message().await? {
            progress
                .set_message(format!("Archiving: {} left", output::count(step.files_left, "file")));
        }
        Ok(())
    }
}

/// Asks until the answer lacks nothing, which takes a while only when history is first imported.
pub async fn until_indexed<T>(
    ask: impl AsyncFn() -> tonic::Result<tonic::Response<T>>,
    backlog: fn(&T) -> u64,
) -> anyhow::Result<T> {
    let mut progress = None;
    loop {
        let reply = ask().await?.into_inner();
        match backlog(&reply) {
            0 => return Ok(reply),
            left => progress
                .get_or_insert_with(output::spinner)
                .set_message(format!("Indexing: {} left", output::count(left, "session"))),
        }
    }
}

/// Asks the user to agree, unless `--yes` was given.
pub fn confirm(question: &str, yes: bool) -> anyhow::Result<()> {
    if yes {
        return Ok(());
    }
    if !io::stdin().is_terminal() {
        bail!("{question} Pass --yes to confirm.");
    }
    eprint!("{} [y/N] ", output::printable(question));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    if !["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
        bail!("cancelled");
    }
    Ok(())
}
