//! `show`.

use clap::Args;
use confab_proto::rpc::{Entry, ShowReply, ShowRequest};

use crate::{
    Context,
    output::{BOLD, DIM, printable},
    selection::Selection,
};

#[derive(Args)]
pub struct Show {
    /// Any unique start of the session's id
    id: String,
    #[command(flatten)]
    selection: Selection,
}

impl Show {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let request =
            ShowRequest { id: self.id, filter: Some(self.selection.filter(&context.paths)) };
        let mut replies = context.client().await?.sessions().show(request).await?.into_inner();
        let mut whole = ShowReply::default();
        while let Some(reply) = replies.message().await? {
            whole.session = whole.session.or(reply.session);
            whole.entries.extend(reply.entries);
        }
        context.report(&whole, |whole| {
            if let Some(session) = &whole.session {
                outln!(
                    "{BOLD}{}{BOLD:#}\n{DIM}{} {}{DIM:#}",
                    printable(&session.title),
                    session.agent,
                    printable(&session.id)
                );
            }
            whole.entries.iter().for_each(print);
        })
    }
}

fn print(entry: &Entry) {
    let label = entry.tool.as_deref().unwrap_or(&entry.kind);
    let subagent = if entry.subagent_id.is_some() { " (subagent)" } else { "" };
    outln!("\n{BOLD}{}{subagent}{BOLD:#}\n{}", printable(label), printable(entry.text.trim_end()));
}
