//! `exclude`.

use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use clap::Args;
use confab_proto::{Exclusions, Paths, Repository, config, rpc::Reach};

use crate::{Context, account::settle, context::confirm, output::tilde};

#[derive(Args)]
pub struct Exclude {
    /// The project's folder. With none, list what is excluded
    path: Option<PathBuf>,
    /// List what is excluded
    #[arg(long, conflicts_with = "path")]
    list: bool,
    /// Lift the exclusion of PATH
    #[arg(long, requires = "path")]
    undo: bool,
    /// Exclude a folder that does not exist, without asking
    #[arg(short, long)]
    yes: bool,
}

impl Exclude {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let paths = &context.paths;
        match self.path.as_deref().filter(|_| !self.list).map(|path| paths.resolve(path)) {
            Some(path) if self.undo => lift(context, &path).await,
            Some(path) => add(context, &path, self.yes).await,
            None => context.report(&Exclusions::load(paths)?, |exclusions| {
                if exclusions.paths.is_empty() {
                    eprintln!("No project is excluded.");
                }
                exclusions.paths.iter().for_each(|path| outln!("{}", tilde(path, &paths.home)));
            }),
        }
    }
}

/// A folder in a linked worktree stands for that folder in every checkout.
fn places(path: &Path) -> [PathBuf; 2] {
    [path.into(), Repository::in_main_checkout(path)]
}

async fn add(context: &Context, path: &Path, yes: bool) -> anyhow::Result<()> {
    let (paths, shown) = (&context.paths, tilde(path, &context.paths.home));
    ensure!(!path.is_file(), "{shown} is a file; name the project's folder");
    confirm(&format!("{shown} does not exist. Exclude it anyway?"), yes || path.exists())?;
    // The exclusion holds once it is written, so a service that cannot start is no obstacle.
    context.catch_up(Reach::Live).await.ok();
    let exclusions = update(paths, |exclusions| exclusions.paths.extend(places(path)))?;
    context.report(&exclusions, |_| {
        outln!("Excluded {shown}, with its subfolders and worktrees.");
        outln!("Its sessions are still archived here. What a backend already has stays there.");
        if let Some(around) = Repository::around(path).filter(|around| around.worktree != path) {
            let top = tilde(around.worktree, &paths.home);
            outln!("A session elsewhere in {top} still uploads, even if it reads these files.");
        }
    })
}

async fn lift(context: &Context, path: &Path) -> anyhow::Result<()> {
    let (paths, places) = (&context.paths, places(path));
    let shown = |path: &Path| tilde(path, &paths.home);
    let before = Exclusions::load(paths)?;
    if !places.iter().any(|place| before.paths.contains(place)) {
        match before.covering(path) {
            Some(above) => bail!("{} is excluded as part of {}", shown(path), shown(above)),
            None => bail!("{} is not excluded; `confabctl exclude` lists what is", shown(path)),
        }
    }
    settle(context).await?;
    let is_lifted = |stored: &Path| Repository::in_main_checkout(stored) == places[1];
    let after = update(paths, |exclusions| {
        exclusions.paths.retain(|stored| !is_lifted(&paths.resolve(stored)));
    })?;
    context.report(&after, |after| match after.covering(path) {
        Some(above) => outln!("{} is still excluded, as part of {}.", shown(path), shown(above)),
        None => outln!(
            "{} is no longer excluded. A session that ran meanwhile uploads only if you `confabctl save` it.",
            shown(path)
        ),
    })
}

fn update(paths: &Paths, change: impl FnOnce(&mut Exclusions)) -> anyhow::Result<Exclusions> {
    config::update_json(paths, &paths.exclusions(), change)?;
    Exclusions::load(paths)
}
