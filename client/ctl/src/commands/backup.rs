//! `backup`.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use clap::Args;
use confab_proto::{
    Repository,
    rpc::{BackedUpFile, BackupRequest, Reach},
};
use serde::Serialize;

use crate::{
    Context, Reported,
    flags::Selection,
    output::{self, count, tilde},
};

#[derive(Args)]
pub struct Backup {
    /// Only the sessions of the repository or project that holds this folder
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
    /// List what would be written, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Where the copies go [default: ~/.confab/backups]
    #[arg(long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Default, Serialize)]
struct Report {
    output_dir: PathBuf,
    dry_run: bool,
    written: Vec<BackedUpFile>,
    unchanged: u64,
    errors: Vec<String>,
}

impl Backup {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let paths = &context.paths;
        let output_dir = paths.resolve(&self.output_dir.unwrap_or(paths.root.join("backups")));
        let project = self.repo.map(|dir| Repository::project_of(&paths.resolve(&dir)));
        let request = BackupRequest {
            filter: Some(self.selection.filter(paths)),
            project: project.as_deref().map(text).transpose()?,
            output_dir: text(&output_dir)?,
            dry_run: self.dry_run,
        };
        context.catch_up(Reach::Everything).await?;

        let mut report = Report { output_dir, dry_run: self.dry_run, ..Report::default() };
        let mut steps = context.client().await?.originals().backup(request).await?.into_inner();
        let progress = output::spinner();
        while let Some(step) = steps.message().await? {
            progress
                .set_message(format!("Backing up: {} left", count(step.sessions_left, "session")));
            report.written.extend(step.written);
            report.unchanged += step.unchanged;
            report.errors.extend(step.error);
        }
        drop(progress);

        context.report(&report, |report| report.print(&paths.home))?;
        report.errors.iter().for_each(|error| output::error(error));
        ensure!(report.errors.is_empty(), Reported);
        Ok(())
    }
}

impl Report {
    fn print(&self, home: &Path) {
        if self.dry_run {
            self.written.iter().for_each(|file| outln!("{}", tilde(&file.path, home)));
        }
        outln!(
            "{} {} ({} before compression) to {}; {} unchanged.",
            if self.dry_run { "Would write" } else { "Wrote" },
            count(self.written.len() as u64, "file"),
            output::size(self.written.iter().map(|file| file.original_bytes).sum()),
            tilde(&self.output_dir, home),
            count(self.unchanged, "file"),
        );
    }
}

fn text(path: &Path) -> anyhow::Result<String> {
    let text = path.to_str().map(Into::into);
    text.ok_or_else(|| anyhow::anyhow!("{} is not UTF-8; choose another folder", path.display()))
}
