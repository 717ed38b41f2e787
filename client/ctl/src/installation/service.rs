//! Keeps the installed programs, the unit and the running service at one version.

use std::{fs, path::PathBuf};

use anyhow::{Context, ensure};
use confab_client::{Client, launch};
use confab_installer::{Manager, Programs, programs};
use confab_proto::{
    Paths, VERSION,
    rpc::{IdentifyRequest, Identity},
};
use serde::Serialize;

use crate::output::{BOLD, WARNING, printable, tilde};

#[derive(Serialize)]
pub struct Installed {
    programs: PathBuf,
    service: Identity,
    /// `None` for a detached process.
    manager: Option<&'static str>,
    /// Why a manager that is there could not be used.
    warning: Option<String>,
}

/// Installs the programs if need be, and restarts a running service whose program that replaced.
pub async fn install_programs(paths: &Paths) -> anyhow::Result<()> {
    if Programs::running()?.install_if_needed(paths)? {
        restart_if_running(paths).await?;
    }
    Ok(())
}

pub async fn restart_if_running(paths: &Paths) -> anyhow::Result<()> {
    if Client::connect(paths).await.is_ok() {
        launch::stop(paths).await?;
        start_installed(paths).await?;
    }
    Ok(())
}

/// Starts the installed service, not the one beside this program, unless one is running.
pub async fn start_installed(paths: &Paths) -> anyhow::Result<Client> {
    launch::connect_or_start_from(paths, &Programs::installed(paths)?.path(programs::SERVICE)).await
}

/// Installs the programs and the unit, and returns once the service has answered a call.
pub async fn install(paths: &Paths) -> anyhow::Result<Installed> {
    if Programs::running()?.install_if_needed(paths)? {
        launch::stop(paths).await?;
    }
    let (programs, mut manager) = (Programs::installed(paths)?, Manager::detect(paths));
    let mut warning = None;
    if let Some(found) = manager
        && let Err(error) = start_managed(paths, &programs, found).await
    {
        // The service's own failure is no reason to give up on the manager.
        if paths.start_failure().exists() {
            return Err(error);
        }
        Manager::uninstall(paths).ok();
        (manager, warning) = (None, Some(format!("{error:#}")));
    }
    Ok(Installed {
        service: identify(&start_installed(paths).await?).await?,
        programs: programs.dir,
        manager: manager.map(Manager::name),
        warning,
    })
}

async fn start_managed(paths: &Paths, programs: &Programs, manager: Manager) -> anyhow::Result<()> {
    if !manager.is_current(paths, programs) || !manager.runs_service() {
        launch::stop(paths).await?;
        manager.install(paths, programs)?;
    }
    let failed = || format!("{} did not start the service", manager.name());
    start_installed(paths).await.with_context(failed)?;
    ensure!(manager.runs_service(), failed());
    Ok(())
}

/// Connects, and replaces a service that is older than this program.
///
/// Each pair of versions gets one try, so a service that comes back old causes no loop.
pub async fn connect(paths: &Paths) -> anyhow::Result<Client> {
    let client = launch::connect_or_start(paths).await?;
    let running = identify(&client).await?.version;
    if !programs::is_older(&running, VERSION) {
        return Ok(client);
    }
    let (record, attempt) = (paths.state.join("last-upgrade"), format!("{running} to {VERSION}\n"));
    let lock = fs::File::options().create(true).append(true).open(&record)?;
    lock.lock()?;
    if fs::read_to_string(&record)? != attempt {
        fs::write(&record, attempt)?;
        // Hooks and the unit start the installed service, which would be the old one again.
        let is_installed = Programs::installed(paths)?.missing().is_none();
        if is_installed {
            Programs::running()?.install_if_needed(paths)?;
        }
        launch::stop(paths).await?;
        if is_installed {
            return start_installed(paths).await;
        }
    }
    launch::connect_or_start(paths).await
}

pub async fn identify(client: &Client) -> anyhow::Result<Identity> {
    Ok(client.control().identify(IdentifyRequest {}).await?.into_inner())
}

impl Installed {
    pub fn print(&self, paths: &Paths) {
        print_programs(&Programs { dir: self.programs.clone() }, paths);
        let Identity { version, pid, .. } = &self.service;
        let how = self.manager.map_or_else(
            || "as a detached process, for want of a user service manager; hooks restart it".into(),
            |manager| format!("under {manager}"),
        );
        outln!("{BOLD}Service{BOLD:#}: confabd {version}, pid {pid}, runs {how}");
        if let Some(warning) = &self.warning {
            outln!("  {WARNING}! {}{WARNING:#}", printable(warning));
        }
    }
}

/// Says where the programs are and, if that is off `PATH`, how to add it. It edits no shell file.
pub fn print_programs(Programs { dir }: &Programs, paths: &Paths) {
    outln!("{BOLD}Programs{BOLD:#}: in {}", tilde(dir, &paths.home));
    if programs::search_path().iter().any(|on_path| paths.resolve(on_path) == paths.resolve(dir)) {
        return;
    }
    let word = confab_installer::quote(&dir.to_string_lossy());
    let export = |file| format!("add `export PATH={word}:\"$PATH\"` to ~/{file}");
    let advice = match std::env::var("SHELL").unwrap_or_default().rsplit('/').next() {
        Some("fish") => format!("run `fish_add_path {word}`"),
        Some("zsh") => export(".zshrc"),
        Some("bash") => export(".bashrc"),
        _ => export(".profile"),
    };
    outln!("  {WARNING}! That folder is not on PATH; {}{WARNING:#}", printable(&advice));
}
