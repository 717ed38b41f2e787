//! `verify`.

use clap::Args;
use confab_proto::rpc::{Discrepancy, Reach, VerifyRequest};
use serde::Serialize;

use crate::{
    Context, Reported,
    flags::Selection,
    output::{self, BAD, DIM, GOOD, count, printable},
};

#[derive(Args)]
pub struct Verify {
    /// Any unique start of a session's id [default: every session]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Compare the agents' files with the archive, and leave the backend out
    #[arg(long)]
    local: bool,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Default, Serialize)]
struct Report {
    sessions: u64,
    lines: u64,
    /// Sessions whose agent no longer has them.
    only_archived: u64,
    /// Sessions that were compared with a backend.
    on_backend: u64,
    differences: Vec<Discrepancy>,
    notes: Vec<Discrepancy>,
}

impl Verify {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let filter = Some(self.selection.filter(&context.paths));
        if self.ids.is_empty() {
            context.catch_up(Reach::Everything).await?;
        }
        let request = VerifyRequest { ids: self.ids, filter, local: self.local };
        let mut steps = context.client().await?.originals().verify(request).await?.into_inner();
        let (mut report, progress) = (Report::default(), output::spinner());
        while let Some(step) = steps.message().await? {
            progress
                .set_message(format!("Verifying: {} left", count(step.sessions_left, "session")));
            report.sessions += u64::from(step.session_id.is_some());
            report.lines += step.lines;
            report.only_archived += u64::from(step.is_only_archived);
            report.on_backend += u64::from(step.is_on_backend);
            report.differences.extend(step.differences);
            report.notes.extend(step.notes);
        }
        drop(progress);
        context.report(&report, Report::print)?;
        anyhow::ensure!(report.differences.is_empty(), Reported);
        Ok(())
    }
}

impl Report {
    fn print(&self) {
        for (label, style, findings) in
            [("note", DIM, &self.notes), ("differs", BAD, &self.differences)]
        {
            for finding in findings {
                let session = finding.session_id.as_ref().map(|id| format!("{id}: "));
                let text = format!("{}{}", session.unwrap_or_default(), finding.message);
                outln!("{style}{label}:{style:#} {}", printable(&text));
            }
        }
        let verdict = match self.differences.len() as u64 {
            0 => format!("{GOOD}No differences{GOOD:#}"),
            found => format!("{BAD}{}{BAD:#}", count(found, "difference")),
        };
        outln!(
            "{verdict} in {} of {}: {} compared with a backend, {} only in the archive.",
            count(self.lines, "line"),
            count(self.sessions, "session"),
            self.on_backend,
            self.only_archived,
        );
    }
}
