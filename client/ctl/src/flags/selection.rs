//! The flags that narrow a command to one agent or one of its folders.

use std::path::PathBuf;

use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use confab_proto::{Agent, Paths, rpc::SessionFilter};

pub fn agent_parser() -> impl TypedValueParser<Value = Agent> {
    PossibleValuesParser::new(Agent::ALL.map(Agent::name)).try_map(|name| name.parse::<Agent>())
}

#[derive(Args, Clone, Default)]
pub struct Selection {
    /// Only this agent
    #[arg(long, visible_alias = "agent", value_name = "AGENT", value_parser = agent_parser())]
    pub provider: Option<Agent>,
    /// Only this folder of that agent
    #[arg(long, value_name = "DIR", requires = "provider")]
    pub config_dir: Option<PathBuf>,
}

impl Selection {
    pub fn filter(&self, paths: &Paths) -> SessionFilter {
        SessionFilter {
            agent: self.provider.map(|agent| agent.name().into()),
            dir: self.config_dir.as_ref().map(|dir| paths.resolve(dir).to_string_lossy().into()),
            ..SessionFilter::default()
        }
    }
}
