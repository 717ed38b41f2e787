//! `list`.

use clap::Args;
use confab_proto::rpc::{ListRequest, Reach, SessionFilter, SessionSummary};

use crate::{Context, flags::Filters, output};

#[derive(Args)]
pub struct List {
    #[command(flatten)]
    filters: Filters,
    /// At most this many
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<u32>,
}

impl List {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let filter = SessionFilter { limit: self.limit, ..self.filters.filter(&context.paths) };
        let request = ListRequest { filter: Some(filter) };
        context.catch_up(Reach::UnderWay).await?;
        let mut pages = context.client().await?.sessions().list(request).await?.into_inner();
        let mut sessions = Vec::new();
        while let Some(page) = pages.message().await? {
            sessions.extend(page.sessions);
        }
        context.report(&sessions, |sessions| print(sessions))
    }
}

fn print(sessions: &[SessionSummary]) {
    if sessions.is_empty() {
        return outln!("No sessions found.");
    }
    let ids = output::short_ids(sessions.iter().map(|session| session.id.as_str()));
    let rows = sessions.iter().zip(ids).map(|(session, id)| {
        [
            id.into(),
            session.agent.clone(),
            output::clip(output::project_name(session).unwrap_or("-"), 20),
            output::title(&session.title, 50),
            output::ago(session.active_at),
        ]
    });
    output::table(["ID", "AGENT", "PROJECT", "~TITLE", "LAST ACTIVITY"], rows);
    outln!("\n{}", output::count(sessions.len() as u64, "session"));
}
