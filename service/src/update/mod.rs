//! Finds, downloads and verifies releases, and starts the automatic update.
//!
//! The swap is `confabctl update`'s, since whoever rolls back must outlive this process. With no
//! release source, nothing here makes a request or sets a timer.

mod host;
mod release;

use std::{env, path::PathBuf, process::Stdio, sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use confab_installer::{
    Programs, programs,
    update::{Attempt, Source},
};
use confab_proto::{Paths, VERSION, config::Config, private};
use host::Host;
pub use release::Release;
use tokio::process::Command;

use crate::{Service, health::Problem};

/// So that the command which started the service is not cut off by a restart.
const FIRST_CHECK_AFTER: Duration = Duration::from_secs(10 * 60);
const CHECK_EVERY: Duration = Duration::from_secs(6 * 60 * 60);

const MAX_LIST_BYTES: usize = 64 << 10;
const MAX_ARCHIVE_BYTES: usize = 128 << 20;

/// The latest release, as its signed list of checksums describes it.
pub async fn latest(config: &Config) -> anyhow::Result<Release> {
    let source = Source::of(config)?;
    let host = Host::new(&source.url, &config.network)?;
    let list = host.get(release::LIST, MAX_LIST_BYTES).await?;
    let signature = host.get(release::SIGNATURE, MAX_LIST_BYTES).await?;
    Release::verified(&list, &signature, &source.key)
}

/// Returns a new folder that holds the release's three programs.
pub async fn download(paths: &Paths, config: &Config, release: Release) -> anyhow::Result<PathBuf> {
    let host = Host::new(&Source::of(config)?.url, &config.network)?;
    let archive = host.get(&release.archive_name(), MAX_ARCHIVE_BYTES).await?;
    let parent = paths.update_dir();
    let unpack = move || {
        private::create_dir(&parent)?;
        let dir = tempfile::tempdir_in(parent)?;
        release.unpack(&archive, dir.path())?;
        Ok(dir.keep())
    };
    tokio::task::spawn_blocking(unpack).await?
}

pub fn problem(paths: &Paths) -> Option<Problem> {
    let Attempt { version, failure } = Attempt::last(paths);
    let failure = failure.filter(|_| programs::is_older(VERSION, &version))?;
    let message = format!("the update to {version} failed: {failure}");
    Some(Problem::new(message, "`confabctl update` tries it again"))
}

/// Runs for as long as the service does, on the network thread.
pub async fn automatically(service: Arc<Service>) {
    let is_on = |config: &Config| config.auto_update != Some(false) && Source::of(config).is_ok();
    let mut wait = FIRST_CHECK_AFTER;
    loop {
        let woken = service.check_for_update.notified();
        match is_on(&service.settings.current().config) {
            true => drop(tokio::time::timeout(wait, woken).await),
            false => woken.await,
        }
        wait = CHECK_EVERY;
        let settings = service.settings.current();
        if is_on(&settings.config)
            && let Err(error) = update_if_due(&service.paths, &settings.config).await
        {
            tracing::warn!("cannot update: {error:#}");
        }
    }
}

async fn update_if_due(paths: &Paths, config: &Config) -> anyhow::Result<()> {
    let release = latest(config).await?;
    if !release.is_newer() {
        return Ok(());
    }
    let version = release.version;
    ensure!(Attempt::last(paths).version != version, "{version} has been tried before");
    tracing::info!("updating to {version}");
    let mut updater = outliving_us(Programs::installed(paths)?.path(programs::CTL));
    updater.arg("update").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let status = updater.status().await.context("cannot start `confabctl update`")?;
    ensure!(status.success(), "`confabctl update` failed; run it to see why");
    Ok(())
}

/// When a service stops, launchd kills its process group and systemd its whole control group.
fn outliving_us(program: PathBuf) -> Command {
    let is_under_systemd = env::var_os("INVOCATION_ID").is_some();
    let mut command =
        Command::new(if is_under_systemd { "systemd-run".as_ref() } else { &*program });
    if is_under_systemd {
        // The updater may have to start the service itself, as a detached process.
        command.args(["--user", "--collect", "--property=KillMode=process"]);
        for name in Paths::VARIABLES {
            command.args(env::var(name).map(|value| format!("--setenv={name}={value}")));
        }
        command.arg(program);
    }
    command.process_group(0);
    command
}
