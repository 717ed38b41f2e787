//! `install` and `uninstall`.

use std::{fs, path::PathBuf};

use anyhow::{Context as _, ensure};
use clap::Args;
use confab_client::launch;
use confab_installer::{Manager, Programs, Step};
use confab_proto::VERSION;
use serde_json::json;

use crate::{
    Context,
    context::confirm,
    flags::Selection,
    installation::{DISCONNECT, Edits, Folders, service},
    output::tilde,
};

#[derive(Args)]
pub struct Install {
    /// Where to put the three programs [default: where they are installed, or ~/.local/bin]
    #[arg(long, value_name = "DIR")]
    dest: Option<PathBuf>,
}

#[derive(Args)]
pub struct Uninstall {
    /// Also delete ~/.confab: the archive, the notes, the settings and the keys
    #[arg(long)]
    purge: bool,
    /// Do not ask before purging
    #[arg(short, long)]
    yes: bool,
}

impl Install {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let paths = &context.paths;
        let old = Programs::installed(paths)?;
        let new =
            self.dest.map_or_else(|| old.clone(), |dir| Programs { dir: paths.resolve(&dir) });
        let hooked = if new == old { Vec::new() } else { Folders::ours(paths)? };
        if Programs::running()?.install(paths, &new, VERSION)? || new != old {
            if let Some(manager) =
                Manager::detect(paths).filter(|_| new != old && paths.service_unit().exists())
            {
                manager.install(paths, &new)?;
            }
            service::restart_if_running(paths).await?;
        }
        let steps = [Step::AddHooks, Step::AddMcp, Step::Refresh];
        let edits = Edits::apply(context, &hooked, &steps, false).await?;
        context.report(&json!({ "programs": new.dir, "folders": edits.folders }), |_| {
            service::print_programs(&new, paths);
            if !hooked.is_empty() {
                edits.print(&paths.home);
            }
        })?;
        edits.status()
    }
}

impl Uninstall {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let paths = &context.paths;
        let root = tilde(&paths.root, &paths.home);
        if self.purge {
            // What a link leads to may hold more than our files.
            ensure!(
                !paths.root.is_symlink(),
                "{root} is a link; uninstall without --purge, and delete what it leads to yourself"
            );
            let question = format!("Delete {root}, with sessions that exist nowhere else?");
            confirm(&question, self.yes)?;
        }
        let folders = Folders::all(paths, &Selection::default())?.existing();
        let edits = Edits::apply(context, &folders, DISCONNECT, false).await?;
        launch::stop(paths).await?;
        let unit = Manager::uninstall(paths)?;
        let programs = Programs::uninstall(paths)?;
        if self.purge {
            fs::remove_dir_all(&paths.root).with_context(|| format!("cannot delete {root}"))?;
        }
        let report = json!({ "folders": edits.folders, "unit": unit, "programs": programs, "purged": self.purge });
        context.report(&report, |_| {
            if !folders.is_empty() {
                edits.print(&paths.home);
            }
            outln!("The service has stopped.");
            if let Some(unit) = unit {
                outln!("Removed {}.", tilde(unit, &paths.home));
            }
            if let Some(dir) = programs {
                outln!("Removed the programs from {}.", tilde(dir, &paths.home));
            }
            match self.purge {
                true => outln!("Deleted {root}."),
                false => outln!("The archive and your settings are still in {root}."),
            }
        })?;
        edits.status()
    }
}
