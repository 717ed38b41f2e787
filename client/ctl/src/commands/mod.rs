//! The commands. Help, completions and the reference all come from these definitions.

mod completion;
mod list;
mod login;
mod redaction;
mod save;
mod service;
mod show;
mod status;
mod version;

use clap::{Parser, Subcommand};

use crate::Context;

/// Captures the sessions of your coding agents, keeps them searchable, and syncs them, redacted,
/// to your team's Confab backend.
#[derive(Parser)]
#[command(name = "confabctl", version, max_term_width = 100)]
pub struct Cli {
    /// Print JSON
    #[arg(long, global = true, display_order = 900)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show what is captured and uploaded, and what is wrong
    Status(status::Status),

    /// List the archived sessions, newest first
    List(list::List),
    /// Read a session
    Show(show::Show),

    /// Log in to a backend
    Login(login::Login),
    /// Forget the default backend's key, which stops its uploads
    Logout(login::Logout),
    /// Archive sessions now, and upload what their backend lacks
    Save(save::Save),
    /// Show the live sessions
    #[command(subcommand)]
    Sync(status::Sync),
    /// Print a file as redaction leaves it, and count the secrets on stderr
    RedactionTest(redaction::RedactionTest),

    /// Manage the background service
    #[command(subcommand)]
    Service(service::Service),
    /// Print a completion script for your shell
    Completion(completion::Completion),
    /// Print the version
    Version(version::Version),
}

impl Command {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        match self {
            Self::Status(command) => command.run(context).await,

            Self::List(command) => command.run(context).await,
            Self::Show(command) => command.run(context).await,

            Self::Login(command) => command.run(context).await,
            Self::Logout(command) => command.run(context).await,
            Self::Save(command) => command.run(context).await,
            Self::Sync(command) => command.run(context).await,
            Self::RedactionTest(command) => command.run(context),

            Self::Service(command) => command.run(context).await,
            Self::Completion(command) => command.run(),
            Self::Version(command) => command.run(context),
        }
    }
}
