//! `update` and `autoupdate`.

use clap::{Args, ValueEnum};
use confab_client::Client;
use confab_installer::update::Source;
use confab_proto::{
    config::Config,
    rpc::{LatestRequest, Release, WakeRequest},
};
use serde_json::json;

use crate::{
    Context,
    installation::swap::Swap,
    output::{self, printable},
};

#[derive(Args)]
pub struct Update {
    /// Only say whether there is a newer release
    #[arg(long)]
    check: bool,
}

#[derive(Args)]
pub struct Autoupdate {
    /// Leave this out to see the setting
    change: Option<Change>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Change {
    Enable,
    Disable,
}

impl Update {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        Source::of(&Config::load(&context.paths)?)?;
        let swap = (!self.check).then(|| Swap::begin(&context.paths)).transpose()?;
        let progress = output::spinner().with_message("Fetching the latest release");
        progress.tick();
        let request = LatestRequest { download: swap.is_some() };
        let Release { current, latest, is_newer, downloaded_to } =
            context.client().await?.updates().latest(request).await?.into_inner();
        let updated = downloaded_to.is_some();
        if let Some((swap, dir)) = swap.zip(downloaded_to) {
            progress.set_message("Restarting the service");
            swap.run(dir.into(), &current, &latest).await?;
        }
        drop(progress);
        let report =
            json!({ "current": current, "latest": latest, "newer": is_newer, "updated": updated });
        let latest = printable(&latest);
        context.report(&report, |_| match (updated, is_newer) {
            (true, _) => outln!("Updated Confab from {current} to {latest}."),
            (_, true) => outln!(
                "Confab {latest} is out, and you have {current}. `confabctl update` installs it."
            ),
            _ => outln!("Confab {current} is up to date."),
        })
    }
}

impl Autoupdate {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let paths = &context.paths;
        let config = match self.change {
            None => Config::load(paths)?,
            Some(change) => {
                Config::update(paths, |config| config.auto_update = Some(change == Change::Enable))?
            }
        };
        if self.change == Some(Change::Enable)
            && let Ok(client) = Client::connect(paths).await
        {
            client.updates().wake(WakeRequest {}).await?;
        }
        let (enabled, source) = (config.auto_update != Some(false), Source::of(&config));
        let report = json!({ "enabled": enabled, "has_source": source.is_ok() });
        context.report(&report, |_| match (enabled, &source) {
            (false, _) => outln!("Automatic updates are off."),
            (true, Ok(_)) => outln!("Automatic updates are on."),
            (true, Err(lack)) => outln!("Automatic updates are on, but {lack}."),
        })
    }
}
