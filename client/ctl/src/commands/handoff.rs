//! `handoff`.

use clap::Args;
use confab_proto::{config::Config, rpc::AgentSession};
use serde_json::json;

use crate::{
    Context,
    flags::{Repo, Selection},
    output::printable,
};

#[derive(Args)]
pub struct Handoff {
    #[command(flatten)]
    repo: Repo,
    #[command(flatten)]
    selection: Selection,
    /// Stop giving sessions a handoff, in every repository
    #[arg(long, conflicts_with_all = ["on", "repo", "provider"])]
    off: bool,
    /// Give sessions a handoff again
    #[arg(long, conflicts_with_all = ["repo", "provider"])]
    on: bool,
}

impl Handoff {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let paths = &context.paths;
        if self.on || self.off {
            Config::update(paths, |config| config.handoff.enabled = self.on)?;
            let state = if self.on { "on" } else { "off" };
            return context
                .report(&json!({ "enabled": self.on }), |_| outln!("The handoff is {state}."));
        }
        let config = Config::load(paths)?;
        let filter = self.selection.filter(paths);
        let default_dir = || {
            let folder = config.default_folder(self.selection.provider?, &paths.home);
            Some(folder.dir.to_string_lossy().into())
        };
        let session =
            AgentSession { agent: filter.agent, dir: filter.dir.or_else(default_dir), id: None };
        let caller = self.repo.caller(paths, Some(session))?;
        let text = context.client().await?.handoff().get_handoff(caller).await?.into_inner().text;
        let enabled = config.handoff.enabled;
        context.report(&json!({ "enabled": enabled, "text": text }), |_| {
            match &text {
                Some(text) => outln!("{}", printable(text)),
                None => outln!("No notes to hand off here."),
            }
            if !enabled {
                outln!(
                    "\nThe handoff is off. `confabctl handoff --on` gives it to sessions again."
                );
            }
        })
    }
}
