//! The commands. Help, completions and the reference all come from these definitions.

mod backup;
mod completion;
mod connect;
mod doctor;
mod exclude;
mod forget;
mod handoff;
mod hook;
mod hooks;
mod install;
mod list;
mod login;
mod mcp;
mod note;
mod redaction;
mod reference;
mod restore;
mod retrieval;
mod save;
mod search;
mod service;
mod setup;
mod show;
mod stats;
mod status;
mod today;
mod update;
mod user_hooks;
mod verify;
mod version;

use clap::{Parser, Subcommand};

use crate::Context;

/// Captures the sessions of your coding agents, keeps them searchable, and syncs them, redacted,
/// to your team's Confab backend.
#[derive(Parser)]
#[command(name = "confabctl", version, max_term_width = 100)]
#[command(
    after_help = "Start with `confabctl setup`. If something seems wrong, run `confabctl doctor`."
)]
pub struct Cli {
    /// Print JSON
    #[arg(long, global = true, display_order = 900)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Install Confab, connect your agents, and log in if a backend is named
    Setup(setup::Setup),
    /// Show what is captured and uploaded, and what is wrong
    Status(status::Status),
    /// Check everything from the agents' hooks to the backend, and name each fix
    Doctor(doctor::Doctor),

    /// List the archived sessions, newest first
    List(list::List),
    /// Find sessions by what was said, run or printed in them
    Search(search::Search),
    /// Read a session
    Show(show::Show),
    /// Count sessions and tokens by day, agent, model and project
    Stats(stats::Stats),
    /// Put a session's original files back, so that its agent can resume it
    Restore(restore::Restore),
    /// Write gzip copies of the original transcripts
    Backup(backup::Backup),
    /// Compare the agents' files, the archive and the backend
    Verify(verify::Verify),
    /// Remove a session from the archive and the index, for good
    Forget(forget::Forget),

    /// Add, list, resolve and delete this repository's notes
    Note(note::Note),
    /// Print what a new session here is told
    Handoff(handoff::Handoff),
    /// Print today's commits and sessions as Markdown
    Today(today::Today),
    /// Serve notes, rules and sessions to an agent, over MCP on stdio
    Mcp(mcp::Mcp),

    /// Log in to a backend
    Login(login::Login),
    /// Forget a backend's key, which stops its uploads
    Logout(login::Logout),
    /// Keep a project from every backend
    Exclude(exclude::Exclude),
    /// Fetch a session from its backend, or else from the archive
    Session(retrieval::Session),
    /// Fetch a condensed session, for the /retro skill
    Retro(retrieval::Retro),
    /// Archive sessions now, and upload what their backend lacks
    Save(save::Save),
    /// Show the live sessions
    #[command(subcommand)]
    Sync(status::Sync),
    /// Print a file as redaction leaves it, and count the secrets on stderr
    RedactionTest(redaction::RedactionTest),

    /// Manage the agents' hooks, and your own
    #[command(subcommand)]
    Hooks(hooks::Hooks),
    /// Handle one hook event, as confab-hook does
    Hook(hook::Hook),
    /// Manage the /retro skill
    #[command(subcommand)]
    Skills(connect::Skills),
    /// Show the changes that connect your agents, and make them with --write
    Connect(connect::Connect),
    /// Show the changes that disconnect your agents, and make them with --write
    Disconnect(connect::Disconnect),
    /// Copy the three programs to a folder where they stay
    Install(install::Install),
    /// Install the latest release, and restart the service
    Update(update::Update),
    /// Show or set whether the service installs new releases by itself
    Autoupdate(update::Autoupdate),
    /// Remove Confab from the agents and from this machine, keeping the archive
    Uninstall(install::Uninstall),
    /// Manage the background service
    #[command(subcommand)]
    Service(service::Service),
    /// Print a completion script for your shell
    Completion(completion::Completion),
    #[command(hide = true)]
    Reference(reference::Reference),
    /// Print the version
    Version(version::Version),
}

impl Command {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        match self {
            Self::Setup(command) => command.run(context).await,
            Self::Status(command) => command.run(context).await,
            Self::Doctor(command) => command.run(context).await,

            Self::List(command) => command.run(context).await,
            Self::Search(command) => command.run(context).await,
            Self::Stats(command) => command.run(context).await,
            Self::Forget(command) => command.run(context).await,
            Self::Show(command) => command.run(context).await,
            Self::Restore(command) => command.run(context).await,
            Self::Backup(command) => command.run(context).await,
            Self::Verify(command) => command.run(context).await,

            Self::Note(command) => command.run(context).await,
            Self::Handoff(command) => command.run(context).await,
            Self::Today(command) => command.run(context).await,
            Self::Mcp(command) => command.run(context).await,

            Self::Login(command) => command.run(context).await,
            Self::Logout(command) => command.run(context).await,
            Self::Exclude(command) => command.run(context).await,
            Self::Session(command) => command.run(context).await,
            Self::Retro(command) => command.run(context).await,
            Self::Save(command) => command.run(context).await,
            Self::Sync(command) => command.run(context).await,
            Self::RedactionTest(command) => command.run(context),

            Self::Hooks(command) => command.run(context).await,
            Self::Hook(command) => command.run().await,
            Self::Skills(command) => command.run(context).await,
            Self::Connect(command) => command.run(context).await,
            Self::Disconnect(command) => command.run(context).await,
            Self::Install(command) => command.run(context).await,
            Self::Update(command) => command.run(context).await,
            Self::Autoupdate(command) => command.run(context).await,
            Self::Uninstall(command) => command.run(context).await,
            Self::Service(command) => command.run(context).await,
            Self::Completion(command) => command.run(),
            Self::Reference(command) => command.run(),
            Self::Version(command) => command.run(context),
        }
    }
}
