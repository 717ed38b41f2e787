//! `save`.

use std::collections::BTreeSet;

use clap::Args;
use confab_proto::rpc::{Reach, SaveRequest, SaveResult};

use crate::{
    Context, Reported,
    context::confirm,
    flags::Selection,
    output::{self, count, printable},
};

#[derive(Args)]
pub struct Save {
    /// Any unique start of a session's id, or of one of its subagents'
    #[arg(value_name = "ID", required_unless_present = "all")]
    ids: Vec<String>,
    /// Every session, with history from before Confab
    #[arg(long, conflicts_with = "ids")]
    all: bool,
    /// Upload them all without asking
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    selection: Selection,
}

impl Save {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let request = SaveRequest {
            ids: self.ids,
            filter: Some(self.selection.filter(&context.paths)),
            dry_run: false,
        };
        if self.all {
            context.catch_up(Reach::Everything).await?;
            let preview = save(context, SaveRequest { dry_run: true, ..request.clone() }).await?;
            let going: Vec<_> = preview.iter().filter(|result| result.uploaded_lines > 0).collect();
            let backends = BTreeSet::from_iter(
                going.iter().filter_map(|result| result.backend_url.as_deref()),
            );
            let (archived, uploads) =
                (count(preview.len() as u64, "session"), count(going.len() as u64, "session"));
            let question = format!(
                "Archived {archived}. Upload {uploads} to {}?",
                Vec::from_iter(backends).join(" and ")
            );
            confirm(&question, self.yes || going.is_empty())?;
        }
        let results = save(context, request).await?;
        context.report(&results, |results| {
            if self.all { print_totals(results) } else { print_each(results) }
        })?;

        // An outage is one error, however many sessions it stops.
        let mut said = BTreeSet::new();
        for result in &results {
            if let Some(error) =
                result.error.as_ref().filter(|error| !self.all || !said.contains(error))
            {
                output::error(&format!("{}: {error}", result.id));
                said.insert(error);
            }
        }
        if said.is_empty() { Ok(()) } else { Err(Reported.into()) }
    }
}

async fn save(context: &Context, request: SaveRequest) -> anyhow::Result<Vec<SaveResult>> {
    let progress = output::spinner().with_message("Saving");
    progress.enable_steady_tick(std::time::Duration::from_millis(100));
    let mut replies = context.client().await?.sessions().save(request).await?.into_inner();
    let mut results = Vec::new();
    while let Some(result) = replies.message().await? {
        results.push(result);
        progress.set_message(format!("Saving: {} done", count(results.len() as u64, "session")));
    }
    Ok(results)
}

fn print_each(results: &[SaveResult]) {
    for result in results.iter().filter(|result| result.error.is_none()) {
        let upload = match &result.local_because {
            Some(reason) => format!("not uploaded: {reason}"),
            None if result.chunks == 0 => "all on the backend".into(),
            None => format!(
                "{} uploaded in {}",
                count(result.uploaded_lines, "line"),
                count(result.chunks, "chunk")
            ),
        };
        let url = result.url.as_ref().map(|url| format!("\n  {url}")).unwrap_or_default();
        let archived = count(result.archived_lines, "line");
        outln!("{}", printable(&format!("{}: {archived} archived, {upload}{url}", result.id)));
    }
}

fn print_totals(results: &[SaveResult]) {
    let sessions = |chosen: fn(&SaveResult) -> bool| {
        count(results.iter().filter(|result| chosen(result)).count() as u64, "session")
    };
    let lines = count(results.iter().map(|result| result.uploaded_lines).sum(), "line");
    outln!(
        "{} archived. Uploaded {lines} of {}.",
        sessions(|_| true),
        sessions(|result| result.chunks > 0)
    );
    if results.iter().any(|result| result.error.is_some()) {
        outln!("{} could not be uploaded.", sessions(|result| result.error.is_some()));
    }
}
