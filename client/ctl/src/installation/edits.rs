//! Applies the installer's steps to agent folders, and reports on each.

use std::path::{Path, PathBuf};

use confab_client::Client;
use confab_installer::{Installer, Outcome, Step, go_client::Daemon};
use confab_proto::{Agent, Folder, config::Config, rpc::Reach};
use serde::Serialize;

use super::{ingest, record, service};
use crate::{
    Context, Reported,
    output::{self, BAD, BOLD, DIM, GOOD, WARNING, printable, tilde},
};

pub const CONNECT: &[Step] = &[Step::AddHooks, Step::AddMcp, Step::OfferSkill];
pub const DISCONNECT: &[Step] = &[Step::RemoveHooks, Step::RemoveMcp, Step::WithdrawSkill];

#[derive(Default, Serialize)]
pub struct Edits {
    /// Nothing was written.
    dry_run: bool,
    pub folders: Vec<FolderEdits>,
    stopped_go_daemons: usize,
    /// A feature that the user has not yet been told of.
    news: Option<&'static str>,
}

#[derive(Serialize)]
pub struct FolderEdits {
    pub agent: Agent,
    pub dir: PathBuf,
    changed: Vec<PathBuf>,
    #[serde(skip_serializing_if = "String::is_empty")]
    diff: String,
    errors: Vec<String>,
    warning: Option<String>,
    /// Where its sessions go, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destination: Option<String>,
}

impl FolderEdits {
    fn new(folder: &Folder, outcome: anyhow::Result<Outcome>, with_diff: bool) -> Self {
        let mut errors = Vec::new();
        let outcome = outcome.unwrap_or_else(|error| {
            errors.push(format!("{error:#}"));
            Outcome::default()
        });
        errors.extend(outcome.failures.iter().map(|(_, error)| format!("{error:#}")));
        errors.dedup();
        Self {
            agent: folder.agent,
            dir: folder.dir.clone(),
            changed: outcome.changes.iter().map(|change| change.path.clone()).collect(),
            diff: outcome
                .changes
                .iter()
                .filter(|_| with_diff)
                .map(|change| change.diff())
                .collect(),
            errors,
            warning: outcome.obstacle.map(|obstacle| obstacle.to_string()),
            destination: None,
        }
    }
}

impl Edits {
    pub fn preview(context: &Context, folders: &[Folder], steps: &[Step]) -> Self {
        let preview = |folder| {
            FolderEdits::new(folder, Installer::new(&context.paths, folder).preview(steps), true)
        };
        Self { dry_run: true, folders: folders.iter().map(preview).collect(), ..Self::default() }
    }

    /// Carries on past a folder that fails. Adding hooks connects a folder, and removing them
    /// disconnects it; either way the Go client's daemons for it are stopped.
    pub async fn apply(
        context: &Context,
        folders: &[Folder],
        steps: &[Step],
        with_diff: bool,
    ) -> anyhow::Result<Self> {
        let paths = &context.paths;
        let hooks = steps.iter().find(|step| [Step::AddHooks, Step::RemoveHooks].contains(step));
        match hooks {
            Some(Step::AddHooks) => prepare_to_connect(context, folders).await?,
            Some(_) => disconnect(context, folders).await?,
            None => {}
        }
        let (mut edits, mut taken_over) = (Self::default(), Vec::new());
        for folder in folders {
            let installer = Installer::new(paths, folder);
            let outcome = installer.apply(steps);
            if hooks.is_some_and(|step| outcome.as_ref().is_ok_and(|done| !done.failed(*step))) {
                taken_over.push(folder);
            }
            edits.folders.push(FolderEdits::new(folder, outcome, with_diff));
            edits.news = edits.news.or(installer.announcement().ok().flatten());
        }
        if hooks == Some(&Step::AddHooks) {
            Config::update(paths, |config| {
                taken_over.iter().for_each(|folder| config.record_folder(folder, true));
            })?;
        }
        let mut daemons = Daemon::running(paths);
        daemons.retain(|daemon| taken_over.iter().any(|folder| daemon.serves(folder, paths)));
        edits.stopped_go_daemons = daemons.len();
        for daemon in Daemon::stop_all(daemons) {
            edits.stopped_go_daemons -= 1;
            let report =
                edits.folders.iter_mut().zip(folders).find(|(_, f)| daemon.serves(f, paths));
            if let Some((report, _)) = report {
                let pid = daemon.pid;
                report.errors.push(format!("the Go client's daemon goes on; run `kill -9 {pid}`"));
            }
        }
        Ok(edits)
    }

    /// Prints the report, and fails if any folder did.
    pub fn finish(&self, context: &Context) -> anyhow::Result<()> {
        context.report(self, |edits| edits.print(&context.paths.home))?;
        self.status()
    }

    pub fn status(&self) -> anyhow::Result<()> {
        anyhow::ensure!(self.folders.iter().all(|folder| folder.errors.is_empty()), Reported);
        Ok(())
    }

    pub fn has_changes(&self) -> bool {
        self.folders.iter().any(|folder| !folder.changed.is_empty())
    }

    pub fn print(&self, home: &Path) {
        if self.folders.is_empty() {
            outln!("No agent was found. Name one with --provider.");
        }
        for folder in &self.folders {
            let files: Vec<_> = folder.changed.iter().map(|file| tilde(file, home)).collect();
            let verdict = match (files.join(", "), self.dry_run) {
                (files, _) if files.is_empty() && !folder.errors.is_empty() => "failed".into(),
                (files, _) if files.is_empty() => "nothing to change".into(),
                (files, true) => format!("would change {files}"),
                (files, false) => format!("changed {files}"),
            };
            outln!(
                "{BOLD}{}{BOLD:#} ({}): {verdict}",
                folder.agent.title(),
                tilde(&folder.dir, home)
            );
            for line in printable(&folder.diff).lines() {
                let style = match line.as_bytes() {
                    [b'+', b'+', ..] | [b'-', b'-', ..] | [b'@', ..] => DIM,
                    [b'+', ..] => GOOD,
                    _ => WARNING,
                };
                outln!("{style}{line}{style:#}");
            }
            if let Some(destination) = &folder.destination {
                outln!("  {DIM}{}{DIM:#}", printable(destination));
            }
            if let Some(warning) = &folder.warning {
                outln!("  {WARNING}! {}{WARNING:#}", printable(warning));
            }
            for error in &folder.errors {
                anstream::eprintln!("  {BAD}error:{BAD:#} {}", printable(error));
            }
        }
        if self.stopped_go_daemons > 0 {
            outln!(
                "Stopped {} of the Go client.",
                output::count(self.stopped_go_daemons as u64, "daemon")
            );
        }
        if let Some(news) = self.news {
            outln!("{news}");
        }
    }
}

/// The config names a folder before its first hook can fire.
async fn prepare_to_connect(context: &Context, folders: &[Folder]) -> anyhow::Result<()> {
    let paths = &context.paths;
    let config = Config::update(paths, |config| {
        folders.iter().for_each(|folder| record(config, paths, folder));
    })?;
    if folders.iter().any(|folder| config.is_disconnected(folder.agent, &folder.dir)) {
        // What was written while disconnected must be seen as such, or it would upload now.
        service::start_installed(paths).await?;
        context.catch_up(Reach::Everything).await?;
    }
    Ok(())
}

/// Uploads stop even if the files then turn out not to be editable.
async fn disconnect(context: &Context, folders: &[Folder]) -> anyhow::Result<()> {
    let paths = &context.paths;
    if Client::connect(paths).await.is_ok() {
        context.catch_up(Reach::Live).await.ok();
    }
    let updated = Config::update(paths, |config| {
        for folder in folders {
            record(config, paths, folder);
            config.record_folder(folder, false);
            ingest::turn_off(config, folder);
        }
    });
    updated.map(drop)
}
