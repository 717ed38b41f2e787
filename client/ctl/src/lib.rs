//! The `confabctl` command line: a thin client of the service, with one module for each command.

#[macro_use]
mod output;

mod account;
mod commands;
mod context;
mod flags;
mod installation;
mod render;

use std::process::ExitCode;

use clap::{Parser, error::ErrorKind};
use commands::Cli;
use context::Context;

/// The command has already said what went wrong, and only the exit status is left.
#[derive(Debug, thiserror::Error)]
#[error("the command failed")]
struct Reported;

pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(help) if help.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            out!("{}", help.render().ansi());
            return ExitCode::SUCCESS;
        }
        // Not clap's status 2, which an agent takes for a denial.
        Err(error) => {
            error.print().ok();
            return if error.use_stderr() { ExitCode::FAILURE } else { ExitCode::SUCCESS };
        }
    };
    match run(cli) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            if !error.is::<Reported>() {
                output::error(&describe(&error));
            }
            ExitCode::FAILURE
        }
    }
}

fn run(cli: Cli) -> anyhow::Result<()> {
    let context = Context::new(cli.json)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(cli.command.run(&context));
    // A read of stdin may still be waiting.
    runtime.shutdown_background();
    result
}

/// An error and its causes. The service words its own errors for the user.
fn describe(error: &anyhow::Error) -> String {
    let mut parts = Vec::new();
    for cause in error.chain() {
        match cause.downcast_ref::<tonic::Status>() {
            Some(status) if std::error::Error::source(status).is_some() => {
                parts.push("confabd went away; see `confabctl service logs`, and try again".into());
                break;
            }
            Some(status) => parts.push(status.message().to_owned()),
            None => parts.push(cause.to_string()),
        }
    }
    parts.join(": ")
}
