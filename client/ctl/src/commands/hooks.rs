//! `hooks`.

use clap::Subcommand;
use confab_installer::Step;

use super::connect::{add, remove};
use crate::{Context, selection::Selection};

#[derive(Subcommand)]
pub enum Hooks {
    /// Add Confab's hooks and MCP entry to the detected agents
    Add(Selection),
    /// Remove Confab's hooks and MCP entry, which stops those agents' uploads
    Remove(Selection),
}

impl Hooks {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        match self {
            Self::Add(chosen) => add(context, &chosen, &[Step::AddHooks, Step::AddMcp]).await,
            Self::Remove(chosen) => {
                remove(context, &chosen, &[Step::RemoveHooks, Step::RemoveMcp]).await
            }
        }
    }
}
