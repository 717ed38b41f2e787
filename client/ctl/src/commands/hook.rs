//! `hook`, `sync start` and `sync stop`: the Go client's names for what `confab-hook` does.

use clap::Args;
use confab_proto::{Agent, hook::Event};

use crate::flags::agent_parser;

#[derive(Args)]
#[command(arg_required_else_help = true)]
pub struct Hook {
    /// Such as session-start
    #[arg(value_parser = |name: &str| name.parse::<Event>().map_err(|error| error.to_string()))]
    event: Event,
    /// The agent that wrote the payload on stdin
    #[arg(long, value_name = "AGENT", value_parser = agent_parser(), default_value = "claude-code")]
    provider: Agent,
}

impl Hook {
    pub async fn run(self) -> anyhow::Result<()> {
        fire(self.provider, self.event).await
    }
}

pub async fn fire(agent: Agent, event: Event) -> anyhow::Result<()> {
    // The shim's code starts a runtime of its own.
    let answer = tokio::task::spawn_blocking(move || confab_client::shim::answer(agent, event));
    crate::output::write_verbatim(&answer.await?);
    Ok(())
}
