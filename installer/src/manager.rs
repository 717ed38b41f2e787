//! Puts the service under the user's systemd or launchd, and takes it out again.

use std::{
    env, fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, ensure};
use confab_proto::{Paths, private};
use service_manager::{
    LaunchdServiceManager, RestartPolicy, ServiceInstallCtx, ServiceManager, ServiceUninstallCtx,
    SystemdServiceManager,
};

use crate::{Programs, file, programs, unit};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manager {
    Systemd,
    Launchd,
}

impl Manager {
    /// The manager that answers and serves this home. Containers, WSL and SSH often have none.
    ///
    /// Under another `HOME`, a unit would replace the account's real one, so that has none either.
    pub fn detect(paths: &Paths) -> Option<Self> {
        let is_home = |dir: &str| paths.resolve(Path::new(dir)) == paths.resolve(&paths.home);
        if let Ok(variables) = systemctl(&["show-environment"]) {
            let home = variables.lines().find_map(|line| line.strip_prefix("HOME="));
            // A value with special characters is shown as `$'…'`.
            let plain = |home: &str| match home.strip_prefix("$'") {
                Some(quoted) => quoted.strip_suffix('\'').unwrap_or(quoted).replace("\\'", "'"),
                None => home.to_owned(),
            };
            return home.is_none_or(|home| is_home(&plain(home))).then_some(Self::Systemd);
        }
        output("launchctl", &["print", &login_session()]).ok()?;
        let account = output("id", &["-P"]).unwrap_or_default();
        account.split(':').nth(8).is_none_or(is_home).then_some(Self::Launchd)
    }

    /// The manager that a unit was installed for.
    pub fn installed(paths: &Paths) -> Option<Self> {
        let unit = fs::read_link(paths.service_unit()).ok()?;
        Some(if unit.extension()? == "plist" { Self::Launchd } else { Self::Systemd })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Systemd => "systemd",
            Self::Launchd => "launchd",
        }
    }

    /// Where service-manager writes the unit.
    pub fn unit_file(self, paths: &Paths) -> anyhow::Result<PathBuf> {
        let name = Paths::SERVICE_NAME;
        Ok(match self {
            Self::Systemd => {
                service_manager::systemd_user_dir_path()?.join(format!("{name}.service"))
            }
            Self::Launchd => paths.home.join(format!("Library/LaunchAgents/{name}.plist")),
        })
    }

    fn unit(self, programs: &Programs) -> anyhow::Result<String> {
        let program = programs.path(programs::SERVICE);
        let program =
            program.to_str().context("the programs' folder is not UTF-8; choose another")?;
        let set = |name| Some((name, env::var(name).ok().filter(|value| !value.is_empty())?));
        let variables = Paths::VARIABLES.into_iter().filter_map(set).collect();
        match self {
            Self::Systemd => unit::systemd(program, &variables),
            Self::Launchd => unit::launchd(program, &variables),
        }
    }

    /// Whether the unit is installed as [`Self::install`] would write it.
    pub fn is_current(self, paths: &Paths, programs: &Programs) -> bool {
        let (found, wanted) = (fs::read_to_string(paths.service_unit()), self.unit(programs));
        found.is_ok_and(|found| wanted.is_ok_and(|wanted| found == wanted))
    }

    /// Writes the unit and enables it. The service should not be running: launchd starts it.
    pub fn install(self, paths: &Paths, programs: &Programs) -> anyhow::Result<()> {
        let job = ServiceInstallCtx {
            label: Paths::SERVICE_NAME.parse()?,
            program: programs.path(programs::SERVICE),
            args: Vec::new(),
            contents: Some(self.unit(programs)?),
            username: None,
            working_directory: None,
            environment: None,
            autostart: true,
            restart_policy: RestartPolicy::default(),
        };
        // Linked first, so that `uninstall` finds a unit that was written and then refused.
        private::create_dir(&paths.state)?;
        file::remove(&paths.service_unit())?;
        symlink(self.unit_file(paths)?, paths.service_unit())?;
        self.backend().install(job).with_context(|| format!("{} refused the unit", self.name()))?;
        self.reload()
    }

    /// Whether the service is this manager's child, and not a detached process.
    pub fn runs_service(self) -> bool {
        let name = Paths::SERVICE_NAME;
        match self {
            Self::Systemd => systemctl(&["is-active", name]).is_ok(),
            Self::Launchd => {
                output("launchctl", &["print", &format!("{}/{name}", login_session())])
                    .is_ok_and(|job| !job.contains("state = not running"))
            }
        }
    }

    /// Removes the unit, if there is one, and returns its path. Stop the service first.
    pub fn uninstall(paths: &Paths) -> anyhow::Result<Option<PathBuf>> {
        let Ok(unit) = fs::read_link(paths.service_unit()) else { return Ok(None) };
        let manager = Self::detect(paths);
        if let Some(manager) = manager {
            // This fails on a unit that is already gone, and the lines below mend any other case.
            let label = Paths::SERVICE_NAME.parse()?;
            let _ = manager.backend().uninstall(ServiceUninstallCtx { label });
        }
        let wanted = unit.with_file_name("default.target.wants");
        file::remove(&wanted.join(unit.file_name().unwrap_or_default()))?;
        file::remove(&unit)?;
        file::remove(&paths.service_unit())?;
        manager.map(Self::reload).transpose()?;
        Ok(Some(unit))
    }

    /// systemd refuses to start a unit that has just failed many times, even with its cause gone.
    pub fn forget_failures(paths: &Paths) {
        if Self::installed(paths) == Some(Self::Systemd) {
            systemctl(&["reset-failed", Paths::SERVICE_NAME]).ok();
        }
    }

    fn reload(self) -> anyhow::Result<()> {
        if self == Self::Systemd {
            systemctl(&["daemon-reload"])?;
        }
        Ok(())
    }

    fn backend(self) -> Box<dyn ServiceManager> {
        match self {
            Self::Systemd => Box::new(SystemdServiceManager::user()),
            Self::Launchd => Box::new(LaunchdServiceManager::user()),
        }
    }
}

fn login_session() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

fn systemctl(arguments: &[&str]) -> anyhow::Result<String> {
    output("systemctl", &[&["--user"], arguments].concat())
}

pub(crate) fn output(program: &str, arguments: &[&str]) -> anyhow::Result<String> {
    let output = Command::new(program).args(arguments).stdin(Stdio::null()).output();
    let output = output.with_context(|| format!("cannot run {program}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`{program} {}`: {}", arguments.join(" "), complaint.trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
