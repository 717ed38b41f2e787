//! Replaces the installed programs with a downloaded release, or leaves them as they were.
//!
//! Hooks spool their events while the service restarts, so none is lost either way.

use std::{
    fs::{self, File},
    path::PathBuf,
    process::Stdio,
};

use anyhow::{Context, ensure};
use confab_client::launch;
use confab_installer::{Manager, Programs, programs, update::Attempt};
use confab_proto::{Paths, private};
use tokio::{
    process::Command,
    signal::unix::{SignalKind, signal},
    time::timeout,
};

use super::service::{identify, start_installed};

/// The right to update, which one command has at a time. Dropping it deletes the download.
pub struct Swap<'a> {
    paths: &'a Paths,
    installed: Programs,
    _lock: File,
}

impl<'a> Swap<'a> {
    pub fn begin(paths: &'a Paths) -> anyhow::Result<Self> {
        let installed = Programs::installed(paths)?;
        ensure!(
            installed.missing().is_none(),
            "Confab is not installed in {}; run `confabctl install` first",
            installed.dir.display()
        );
        private::create_dir(&paths.state)?;
        let lock = File::create(paths.state.join("update.lock"))?;
        lock.try_lock().ok().context("another update is running; wait for it to end")?;
        Ok(Self { paths, installed, _lock: lock })
    }

    /// Returns once a service of version `to` has answered, or the old programs are back.
    pub async fn run(&self, download: PathBuf, from: &str, to: &str) -> anyhow::Result<()> {
        // Half a swap is worse than a few seconds' wait.
        let _ignored = [signal(SignalKind::interrupt())?, signal(SignalKind::hangup())?];
        // Recorded first, so that a release which takes the machine down is not tried in a loop.
        let attempt = |failure| Attempt { version: to.into(), failure }.record(self.paths);
        attempt(None)?;
        match self.replace(&Programs { dir: download }, from, to).await {
            Ok(()) => Attempt::forget(self.paths),
            Err(error) => {
                attempt(Some(format!("{error:#}"))).ok();
                Err(error.context(format!("cannot update to {to}")))
            }
        }
    }

    async fn replace(&self, new: &Programs, from: &str, to: &str) -> anyhow::Result<()> {
        for name in programs::ALL {
            check_runs(new, name, to).await?;
        }
        let previous = Programs { dir: self.paths.update_dir().join("previous") };
        self.installed.copy_to(&previous)?;
        let Err(cause) = self.switch_to(new, to).await else { return Ok(()) };
        let outcome = match self.roll_back(&previous, from).await {
            Ok(()) => format!("{from} was put back"),
            Err(error) => format!("going back to {from} failed too ({error:#}); reinstall Confab"),
        };
        Err(cause.context(outcome))
    }

    async fn switch_to(&self, new: &Programs, version: &str) -> anyhow::Result<()> {
        new.install(self.paths, &self.installed, version)?;
        launch::stop(self.paths).await?;
        let client = start_installed(self.paths).await?;
        let answer = timeout(launch::PATIENCE, identify(&client)).await;
        let running = answer.ok().context("the new service does not answer")??.version;
        ensure!(running == version, "the service came back as {running}");
        Ok(())
    }

    /// The programs go back first, so that whoever starts the service next starts the old one.
    async fn roll_back(&self, previous: &Programs, version: &str) -> anyhow::Result<()> {
        previous.install(self.paths, &self.installed, version)?;
        launch::kill(self.paths).await?;
        Manager::forget_failures(self.paths);
        start_installed(self.paths).await.map(drop)
    }
}

impl Drop for Swap<'_> {
    fn drop(&mut self) {
        fs::remove_dir_all(self.paths.update_dir()).ok();
    }
}

/// A hook that cannot run here would fail in silence, which no answer of the service's shows.
async fn check_runs(programs: &Programs, name: &str, version: &str) -> anyhow::Result<()> {
    let mut command = Command::new(programs.path(name));
    let output = command.arg("--version").stdin(Stdio::null()).kill_on_drop(true).output();
    let output = timeout(launch::PATIENCE, output).await.ok().and_then(Result::ok);
    let expected = format!("{name} {version}\n");
    ensure!(
        output.is_some_and(|output| output.stdout == expected.as_bytes()),
        "its {name} does not run on this machine, so nothing was changed"
    );
    Ok(())
}
