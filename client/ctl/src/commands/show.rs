//! `show`.

use clap::Args;
use confab_proto::rpc::{Commit, Entry, ShowReply, ShowRequest};

use crate::{
    Context,
    output::{BOLD, DIM, printable},
    selection::Selection,
};

#[derive(Args)]
pub struct Show {
    /// Any unique start of the session's id
    #[arg(required_unless_present = "commit")]
    id: Option<String>,
    /// The session that made this commit, such as HEAD or an id
    #[arg(long, value_name = "REV", conflicts_with = "id", allow_hyphen_values = true)]
    commit: Option<String>,
    #[command(flatten)]
    selection: Selection,
}

impl Show {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let dir = std::env::current_dir().unwrap_or_default().to_string_lossy().into();
        let commit = self.commit.map(|revision| Commit { revision, dir });
        let request = ShowRequest {
            id: self.id.unwrap_or_default(),
            commit,
            filter: Some(self.selection.filter(&context.paths)),
        };
        let mut replies = context.client().await?.sessions().show(request).await?.into_inner();
        let mut whole = ShowReply::default();
        while let Some(reply) = replies.message().await? {
            whole.session = whole.session.or(reply.session);
            whole.links.extend(reply.links);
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
            whole.links.iter().for_each(|link| outln!("{DIM}made {link}{DIM:#}"));
            whole.entries.iter().for_each(print);
        })
    }
}

fn print(entry: &Entry) {
    let label = entry.tool.as_deref().unwrap_or(&entry.kind);
    let subagent = if entry.subagent_id.is_some() { " (subagent)" } else { "" };
    outln!("\n{BOLD}{}{subagent}{BOLD:#}\n{}", printable(label), printable(entry.text.trim_end()));
}
