//! `setup`.

use std::{env, ops::RangeInclusive};

use anyhow::ensure;
use clap::Args;
use confab_installer::{Manager, Programs, go_client::Daemon};
use confab_proto::{
    Folder, Paths,
    config::{Account, Config},
    rpc::StatusRequest,
};
use serde::Serialize;
use serde_json::json;

use crate::{
    Context,
    account::{self, Credentials},
    flags::Selection,
    installation::{CONNECT, Edits, Folders, record, service},
    output::{self, BOLD, printable, tilde},
};

const MAX_SYNC_DELAY_MS: u64 = 3_600_000;

#[derive(Args)]
pub struct Setup {
    /// Log in to this backend, and send the chosen folders' sessions there
    #[arg(long, value_name = "URL")]
    backend_url: Option<String>,
    #[command(flatten)]
    credentials: Credentials,
    #[command(flatten)]
    selection: Selection,
    /// Show the changes, and write nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    installed: service::Installed,
    /// Set if this run named a backend.
    login: Option<Login>,
    #[serde(flatten)]
    edits: Edits,
}

#[derive(Serialize)]
struct Login {
    backend_url: String,
    email: String,
}

impl Setup {
    pub async fn run(mut self, context: &Context) -> anyhow::Result<()> {
        let paths = &context.paths;
        let folders = Folders::in_use(paths, &self.selection)?;
        if self.dry_run {
            return preview(context, &folders.list());
        }
        let installed = service::install(paths).await?;
        account::record_network(paths, self.credentials.allow_http)?;
        Config::update(paths, record_settings)?;
        let login = self.log_in(context, &folders.named).await?;
        let mut edits = Edits::apply(context, &folders.list(), CONNECT, false).await?;

        let has_backend = Config::load(paths)?.has_backend();
        let status = context.client().await?.control().status(StatusRequest {}).await?.into_inner();
        for edited in edits.folders.iter_mut().filter(|_| has_backend) {
            let mut folders = status.folders.iter();
            let folder = folders.find(|f| f.agent == edited.agent.name() && edited.dir == f.dir);
            edited.destination = folder.and_then(|folder| {
                let local = folder.local_because.as_ref().map(|why| format!("stays local: {why}"));
                local.or_else(|| Some(format!("uploads to {}", folder.backend_url.as_ref()?)))
            });
        }
        let report = Report { installed, login, edits };
        context.report(&report, |report| report.print(paths, has_backend))?;
        report.edits.status()
    }

    /// Logs in if a backend or a key was named, and binds the `named` folders to that account.
    async fn log_in(
        &mut self,
        context: &Context,
        named: &[Folder],
    ) -> anyhow::Result<Option<Login>> {
        if self.backend_url.is_none() && self.credentials.api_key.is_none() {
            return Ok(None);
        }
        let paths = &context.paths;
        let prepare = |config: &mut Config| {
            for folder in named {
                if self.selection.config_dir.is_some() {
                    keep_from_default(config, paths, folder);
                }
                record(config, paths, folder);
            }
        };
        let mut config = Config::load(paths)?;
        prepare(&mut config);
        let further: Vec<_> = named
            .iter()
            .filter(|folder| {
                config.default_folder(folder.agent, &paths.home).dir != folder.dir
                    || config.binding(folder).is_some()
            })
            .collect();
        // One agent's further folder leaves the default backend alone.
        let only = further.first().filter(|_| self.selection.provider.is_some());
        let stored = match only {
            Some(folder) => config.account_for(folder.agent, &folder.dir, &paths.home),
            None => Some(&config.account),
        };
        let stored = stored.cloned().unwrap_or_default();
        let url = self.backend_url.clone().unwrap_or_else(|| stored.backend_url.clone());
        ensure!(!url.trim().is_empty(), "--api-key needs a backend; pass --backend-url URL");

        self.credentials.folder =
            only.map(|folder| folder.dir.display().to_string()).unwrap_or_default();
        let (account, email) = match self.still_valid(context, &stored, &url).await? {
            Some(email) => (stored, email),
            None => self.credentials.sign_in(context, &url).await?,
        };
        account::settle(context).await?;
        Config::update(paths, |config| {
            prepare(config);
            if only.is_none() {
                config.account = account.clone();
            }
            for folder in &further {
                *config.account_mut(Some(folder)) = account.clone();
            }
        })?;
        Ok(Some(Login { backend_url: account.url().into(), email }))
    }

    /// The owner of the stored key, if that key is for `url` and no new login is needed.
    async fn still_valid(
        &self,
        context: &Context,
        stored: &Account,
        url: &str,
    ) -> anyhow::Result<Option<String>> {
        let wanted = Account { backend_url: url.into(), api_key: String::new() };
        if self.credentials.api_key.is_some() || !stored.logged_in() || stored.url() != wanted.url()
        {
            return Ok(None);
        }
        match account::check_key(context, stored).await {
            Err(error) if account::is_rejection(&error) => Ok(None),
            checked => checked.map(Some),
        }
    }
}

/// A folder that is being bound with `--config-dir` is not the default one, even if this shell's
/// variables point at it too.
fn keep_from_default(config: &mut Config, paths: &Paths, folder: &Folder) {
    let (agent, home) = (folder.agent, &paths.home);
    let default = config.default_folder(agent, home);
    let located = Folder::locate(agent, home, &confab_proto::Environment::of_this_process());
    if located.dir == folder.dir {
        config.record_folder(&default, !config.is_disconnected(agent, &default.dir));
    }
}

fn record_settings(config: &mut Config) {
    let millis = |name, range: RangeInclusive<u64>| {
        env::var(name).ok()?.trim().parse().ok().filter(|value| range.contains(value))
    };
    config.sync_interval_ms =
        millis("CONFAB_SYNC_INTERVAL_MS", 1..=MAX_SYNC_DELAY_MS).or(config.sync_interval_ms);
    config.sync_jitter_ms =
        millis("CONFAB_SYNC_JITTER_MS", 0..=MAX_SYNC_DELAY_MS).or(config.sync_jitter_ms);
    // We redact without this. It shows where rules go, and the Go client needs it.
    let redaction = json!({ "enabled": true, "use_default_patterns": true });
    config.redaction.get_or_insert(redaction);
}

fn preview(context: &Context, folders: &[Folder]) -> anyhow::Result<()> {
    let paths = &context.paths;
    let edits = Edits::preview(context, folders, CONNECT);
    let programs = Programs::installed(paths)?;
    let unit = Manager::detect(paths).map(|manager| manager.unit_file(paths)).transpose()?;
    context.report(&edits, |edits| {
        edits.print(&paths.home);
        outln!("\nThe programs would go in {}.", tilde(&programs.dir, &paths.home));
        match unit {
            Some(unit) => outln!("The service's unit would be {}.", tilde(unit, &paths.home)),
            None => outln!("The service would run as a detached process."),
        }
        let mut daemons = Daemon::running(paths);
        daemons.retain(|daemon| folders.iter().any(|folder| daemon.serves(folder, paths)));
        if !daemons.is_empty() {
            outln!(
                "{} of the Go client would stop.",
                output::count(daemons.len() as u64, "daemon")
            );
        }
        outln!("Nothing was written.");
    })?;
    edits.status()
}

impl Report {
    fn print(&self, paths: &Paths, has_backend: bool) {
        self.installed.print(paths);
        if let Some(Login { backend_url, email }) = &self.login {
            outln!(
                "{BOLD}Backend{BOLD:#}: {}, logged in as {}",
                printable(backend_url),
                printable(email)
            );
        }
        outln!();
        self.edits.print(&paths.home);
        outln!();
        if has_backend {
            outln!(
                "Earlier sessions are archived, and stay local until you resume, fork or `confabctl save` them."
            );
        } else {
            outln!(
                "Sessions are archived, and stay local. To share them, run `confabctl setup --backend-url URL`."
            );
        }
        outln!("`confabctl list` shows them, and `confabctl status` how capture is going.");
        if self.edits.has_changes() {
            outln!("Restart any agent that is running, so that it reads its new hooks.");
        }
    }
}
