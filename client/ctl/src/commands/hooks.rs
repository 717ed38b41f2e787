//! `hooks`.

use clap::Subcommand;
use confab_installer::Step;

use super::{
    connect::{add, remove},
    user_hooks::UserHooks,
};
use crate::{Context, flags::Selection};

#[derive(Subcommand)]
pub enum Hooks {
    /// Add Confab's hooks and MCP entry to the detected agents
    Add(Selection),
    /// Remove Confab's hooks and MCP entry, which stops those agents' uploads
    Remove(Selection),
    #[command(flatten)]
    User(UserHooks),
}

impl Hooks {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        match self {
            Self::Add(chosen) => add(context, &chosen, &[Step::AddHooks, Step::AddMcp]).await,
            Self::User(command) => command.run(context).await,
            Self::Remove(chosen) => {
                remove(context, &chosen, &[Step::RemoveHooks, Step::RemoveMcp]).await
            }
        }
    }
}
