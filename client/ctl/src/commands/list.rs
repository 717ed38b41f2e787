//! `list`.

use anyhow::Context as _;
use clap::Args;
use confab_proto::{
    Millis,
    rpc::{ListRequest, SessionFilter, SessionSummary},
};

use crate::{Context, output, selection::Selection};

#[derive(Args)]
pub struct List {
    #[command(flatten)]
    selection: Selection,
    /// Only sessions active within this time, such as 30m, 12h or 7d
    #[arg(short, long, value_parser = parse_duration)]
    duration: Option<Millis>,
    /// At most this many
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<u32>,
}

impl List {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let filter = SessionFilter {
            active_since: self.duration.map(|duration| confab_proto::now() - duration),
            limit: self.limit,
            ..self.selection.filter(&context.paths)
        };
        let request = ListRequest { filter: Some(filter) };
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
        let project = session.project.as_deref().and_then(|path| path.rsplit('/').next());
        let title = if session.title.is_empty() { "-" } else { &session.title };
        [
            id.into(),
            session.agent.clone(),
            output::clip(project.unwrap_or("-"), 20),
            output::clip(title, 50),
            output::ago(session.active_at),
        ]
    });
    output::table(["ID", "AGENT", "PROJECT", "TITLE", "LAST ACTIVITY"], rows);
    outln!("\n{}", output::count(sessions.len() as u64, "session"));
}

fn parse_duration(text: &str) -> anyhow::Result<Millis> {
    let units = [('m', 60_000), ('h', 3_600_000), ('d', 86_400_000)];
    let parse = |(unit, millis): (char, Millis)| {
        Some(Millis::from(text.strip_suffix(unit)?.parse::<u32>().ok()?) * millis)
    };
    units.into_iter().find_map(parse).context("give a whole number and m, h or d, such as 7d")
}
