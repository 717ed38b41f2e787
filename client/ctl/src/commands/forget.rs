//! `forget`.

use clap::Args;
use confab_proto::rpc::{ForgetReply, ForgetRequest};

use crate::{
    Context,
    context::confirm,
    flags::Selection,
    output::{self, printable},
};

#[derive(Args)]
pub struct Forget {
    /// Any unique start of the session's id
    id: String,
    #[command(flatten)]
    selection: Selection,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

impl Forget {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let mut history = context.client().await?.history();
        let filter = Some(self.selection.filter(&context.paths));
        let preview = ForgetRequest { id: self.id, filter: filter.clone(), dry_run: true };
        let session = history.forget(preview).await?.into_inner().session.unwrap_or_default();
        let title = output::clip(&session.title, 60);
        confirm(&format!("Forget {} ({title}) for good?", session.id), self.yes)?;

        let progress = output::spinner().with_message("Clearing it from the archive and the index");
        progress.enable_steady_tick(std::time::Duration::from_millis(100));
        let request = ForgetRequest { id: session.id.clone(), filter, dry_run: false };
        let reply = history.forget(request).await?.into_inner();
        drop(progress);
        context.report(&reply, |ForgetReply { source_paths, url, .. }| {
            outln!("Forgot {}. It will not be archived again.", printable(&session.id));
            if !source_paths.is_empty() {
                outln!("The agent still has it in:");
            }
            for path in source_paths {
                outln!("  {}", output::tilde(path, &context.paths.home));
            }
            if let Some(url) = url {
                outln!("The backend still has it, until you delete it there: {}", printable(url));
            }
        })
    }
}
