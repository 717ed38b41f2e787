//! The `Doctor` service.

use std::{
    fs::{self, File},
    io::ErrorKind,
    os::unix::fs::PermissionsExt,
};

use confab_installer::{HookState, Installer, Manager, Programs, go_client::Daemon, quote, remedy};
use confab_proto::{
    Agent, Environment, Folder, Paths, VERSION,
    config::{Account, Config, Network},
    rpc::{Check, DiagnoseRequest, Diagnosis, doctor_server::Doctor},
};
use tonic::{Request, Response};

use super::{Reply, Rpc, status};
use crate::{
    Service,
    health::{Problem, Subject},
};

/// What is right, in words, or what is wrong.
type Finding = Result<String, Problem>;

#[tonic::async_trait]
impl Doctor for Rpc {
    async fn diagnose(&self, request: Request<DiagnoseRequest>) -> Reply<Diagnosis> {
        let environment = Environment(request.into_inner().environment);
        let local = self.blocking(move |service| local_findings(service, &environment));
        let mut findings = local.await.map_err(status)?;
        let service = self.0.clone();
        let remote = self.0.backends.spawn(async move { backend_findings(&service).await });
        findings.extend(remote.await.map_err(|error| status(error.into()))?);

        let settings = self.0.settings.current();
        let clean = |text: String| {
            let redactor = settings.redactor.as_ref();
            redactor.map(|redactor| redactor.text(&text).into_string()).unwrap_or(text)
        };
        let checks = findings.into_iter().map(|(subject, finding)| match finding {
            Ok(finding) => Check { subject, finding: clean(finding), remedy: None },
            Err(Problem { message, remedy }) => {
                Check { subject, finding: clean(message), remedy: Some(clean(remedy)) }
            }
        });
        Ok(Response::new(Diagnosis { checks: checks.collect() }))
    }
}

fn local_findings(
    service: &Service,
    environment: &Environment,
) -> anyhow::Result<Vec<(String, Finding)>> {
    let (paths, settings) = (&service.paths, service.settings.current());
    let watches = service.health.problem(&Subject::Watches);
    let mut findings = vec![
        ("service".into(), Ok(format!("confabd {VERSION} answers, pid {}", std::process::id()))),
        ("socket".into(), socket(paths)),
        ("programs".into(), programs(paths)),
        ("unit".into(), unit(paths)),
        ("watches".into(), watches.map_or_else(|| Ok("within the system's limits".into()), Err)),
        ("disk".into(), disk(service)),
    ];
    for agent in Agent::ALL {
        let mut folders = settings.config.folders(agent, &paths.home);
        let located = Folder::locate(agent, &paths.home, environment);
        if folders.iter().all(|folder| folder.dir != located.dir) {
            folders.push(located);
        }
        for folder in folders.iter().filter(|folder| folder.dir.exists()) {
            findings.push((format!("{agent} hooks"), hooks(paths, &settings.config, folder)));
            findings.push((format!("{agent} sessions"), readable(folder)));
        }
    }
    findings.extend(Daemon::running(paths).iter().map(|daemon| {
        let message = format!("its daemon {} is uploading a session too", daemon.pid);
        let remedy = "run `confabctl setup`, then restart that agent";
        ("Go client".into(), Err(Problem::new(message, remedy)))
    }));
    // These include an agent that is active while nothing of it is captured.
    let problems = super::status::report(service)?.problems;
    if problems.is_empty() {
        findings.push(("capture".into(), Ok("no session is stuck or unread".into())));
    }
    for problem in problems {
        let problem = Problem::new(problem.message, problem.remedy);
        if findings.iter().all(|(_, finding)| finding.as_ref() != Err(&problem)) {
            findings.push(("capture".into(), Err(problem)));
        }
    }
    Ok(findings)
}

fn socket(paths: &Paths) -> Finding {
    let socket = paths.socket();
    let dir = socket.parent().unwrap_or(&socket);
    match fs::metadata(dir).is_ok_and(|dir| dir.permissions().mode() & 0o077 == 0) {
        true => Ok(format!("{} is private", socket.display())),
        false => Err(Problem::new(
            format!("other users can look into {}", dir.display()),
            format!("run `chmod 700 {}`", quote(&dir.to_string_lossy())),
        )),
    }
}

fn disk(service: &Service) -> Finding {
    let free_mb = crate::capture::free_mb(service)?;
    Ok(free_mb.map_or_else(|| "its free space is not known".into(), |mb| format!("{mb} MB free")))
}

fn installed(paths: &Paths) -> Result<Programs, Problem> {
    Programs::installed(paths).map_err(|error| {
        Problem::new(format!("{error:#}"), "or delete it, and run `confabctl setup`")
    })
}

fn programs(paths: &Paths) -> Finding {
    let programs = installed(paths)?;
    match programs.missing() {
        None => Ok(format!("installed in {}", programs.dir.display())),
        Some(program) => Err(Problem::new(
            format!("{} is missing, or cannot be run", program.display()),
            "run `confabctl install` from a complete copy of Confab",
        )),
    }
}

fn unit(paths: &Paths) -> Finding {
    match Manager::installed(paths) {
        None => Ok("none, so hooks start the service as a detached process".into()),
        Some(manager) if manager.is_current(paths, &installed(paths)?) => {
            Ok(format!("installed for {}", manager.name()))
        }
        Some(manager) => Err(Problem::new(
            format!("the {} unit is gone, changed or out of date", manager.name()),
            "run `confabctl service install`",
        )),
    }
}

fn hooks(paths: &Paths, config: &Config, folder: &Folder) -> Finding {
    let (installer, dir) = (Installer::new(paths, folder), folder.dir.display());
    let flags = remedy::flags(folder);
    let add = format!("run `confabctl hooks add {flags}`");
    let state = installer.hook_state().map_err(|error| Problem::new(format!("{error:#}"), &add))?;
    let disconnected = config.is_disconnected(folder.agent, &folder.dir);
    let fault = match state {
        HookState::Missing if disconnected => return Ok(format!("you removed them from {dir}")),
        HookState::Missing => "are missing from",
        HookState::GoClient => "are still the Go client's in",
        HookState::Outdated => "are incomplete, changed or out of date in",
        HookState::Untrusted => "are not trusted, or are disabled, in",
        HookState::Installed if disconnected => "count as removed, which stops uploads, in",
        HookState::Installed => {
            return installer.obstacle().map_or_else(
                || Ok(format!("installed in {dir}")),
                |obstacle| Err(Problem::new(obstacle.cause, obstacle.remedy)),
            );
        }
    };
    Err(Problem::new(format!("they {fault} {dir}"), add))
}

fn readable(folder: &Folder) -> Finding {
    let roots = confab_agents::format(folder.agent).roots(folder);
    for path in [&folder.data].into_iter().chain(&roots) {
        // Closing any descriptor of a database would drop the locks that its reader holds.
        let access = match path.is_dir() {
            true => File::open(path).map(drop),
            false => rustix::fs::access(path, rustix::fs::Access::READ_OK).map_err(Into::into),
        };
        if let Some(error) = access.err().filter(|error| error.kind() != ErrorKind::NotFound) {
            return Err(Problem::new(
                format!("cannot read {}: {error}", path.display()),
                "give your user access to it, then run `confabctl service restart`",
            ));
        }
    }
    let data = folder.data.display();
    Ok(if folder.data.exists() {
        format!("{data} can be read")
    } else {
        format!("none yet in {data}")
    })
}

/// Runs on the network thread.
async fn backend_findings(service: &Service) -> Vec<(String, Finding)> {
    let settings = service.settings.current();
    let accounts = settings.config.accounts_by_folder(&service.paths.home);
    let mut findings = Vec::new();
    for (index, (bound, account)) in accounts.iter().enumerate() {
        if !account.logged_in() {
            let remedy = format!("run `{}`", remedy::login(account.url(), bound.as_ref()));
            let message = format!("you are logged out of {}", account.url());
            findings.push(Err(Problem::new(message, remedy)));
        } else if accounts[..index].iter().all(|(_, earlier)| earlier != account) {
            findings.push(backend(service, account, &settings.config.network).await);
        }
    }
    if findings.is_empty() {
        findings.push(Ok("none, so sessions stay on this machine".into()));
    }
    findings.into_iter().map(|finding| ("backend".into(), finding)).collect()
}

async fn backend(service: &Service, account: &Account, network: &Network) -> Finding {
    let url = account.url();
    let proxy = network.https_proxy.as_ref().or(network.http_proxy.as_ref());
    let route = match (proxy, &network.ca_file) {
        (None, None) => "",
        (Some(_), None) => " (a proxy is recorded)",
        (None, Some(_)) => " (a CA file is recorded)",
        (Some(_), Some(_)) => " (a proxy and a CA file are recorded)",
    };
    match async { service.backends.get(account, network)?.check_key().await }.await {
        Ok(email) => Ok(format!("{url} accepts the key of {email}{route}")),
        Err(failure) => {
            let Problem { message, remedy } = failure.problem(url);
            Err(Problem::new(message + route, remedy))
        }
    }
}
