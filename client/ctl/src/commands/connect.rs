//! `connect`, `disconnect` and `skills`.

use clap::{Args, Subcommand};
use confab_installer::Step;
use confab_proto::Folder;

use crate::{
    Context,
    account::record_network,
    flags::Selection,
    installation::{CONNECT, DISCONNECT, Edits, Folders, ingest, service},
    output::printable,
};

#[derive(Args)]
pub struct Connect {
    #[command(flatten)]
    selection: Selection,
    /// Also report each session's end, without its transcript, to this Featherlog server. The key
    /// and the device's name come from FEATHERLOG_TOKEN and FEATHERLOG_DEVICE
    #[arg(long, value_name = "URL")]
    ingest_url: Option<String>,
    /// Make the changes
    #[arg(long)]
    write: bool,
}

#[derive(Args)]
pub struct Disconnect {
    #[command(flatten)]
    selection: Selection,
    /// Make the changes
    #[arg(long)]
    write: bool,
}

#[derive(Subcommand)]
pub enum Skills {
    /// Add the /retro skill to the detected agents
    Add(Selection),
    /// Remove the /retro skill, and keep it from coming back
    Remove(Selection),
}

impl Connect {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let folders = Folders::in_use(&context.paths, &self.selection)?.list();
        let ingest = self.ingest_url.map(ingest::from_environment).transpose()?;
        if self.write {
            service::install_programs(&context.paths).await?;
        }
        if let Some(ingest) = ingest.filter(|_| !folders.is_empty()) {
            if self.write {
                record_network(&context.paths, false)?;
                service::start_installed(&context.paths).await?;
                ingest::turn_on(context, ingest.clone(), &folders).await?;
            }
            if !context.json {
                let verb = if self.write {
                    "These agents report"
                } else {
                    "With --write, these agents report"
                };
                outln!("{verb} each session's end to {}.", printable(ingest.base_url()));
            }
        }
        cautiously(context, &folders, CONNECT, self.write).await
    }
}

impl Disconnect {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let folders = Folders::all(&context.paths, &self.selection)?.existing();
        cautiously(context, &folders, DISCONNECT, self.write).await
    }
}

impl Skills {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        match self {
            Self::Add(chosen) => add(context, &chosen, &[Step::AddSkill]).await,
            Self::Remove(chosen) => remove(context, &chosen, &[Step::RemoveSkill]).await,
        }
    }
}

pub async fn add(context: &Context, selection: &Selection, steps: &[Step]) -> anyhow::Result<()> {
    let folders = Folders::in_use(&context.paths, selection)?.list();
    service::install_programs(&context.paths).await?;
    Edits::apply(context, &folders, steps, false).await?.finish(context)
}

pub async fn remove(
    context: &Context,
    selection: &Selection,
    steps: &[Step],
) -> anyhow::Result<()> {
    let folders = Folders::all(&context.paths, selection)?.existing();
    Edits::apply(context, &folders, steps, false).await?.finish(context)
}

async fn cautiously(
    context: &Context,
    folders: &[Folder],
    steps: &[Step],
    write: bool,
) -> anyhow::Result<()> {
    if write {
        return Edits::apply(context, folders, steps, true).await?.finish(context);
    }
    let edits = Edits::preview(context, folders, steps);
    context.report(&edits, |edits| {
        edits.print(&context.paths.home);
        if edits.has_changes() {
            outln!("\nNothing was written. Add --write to make these changes.");
        }
    })?;
    edits.status()
}
