//! `restore`.

use clap::Args;
use confab_proto::rpc::{ArchivedVersion, RestoreReply, RestoreRequest};

use crate::{
    Context,
    flags::Selection,
    output::{self, BOLD, WARNING, ago, count, printable, tilde},
};

#[derive(Args)]
pub struct Restore {
    /// Any unique start of the session's id
    id: String,
    /// Replace files that hold something else
    #[arg(long)]
    force: bool,
    /// List the archived versions of the session's files, and restore nothing
    #[arg(long, conflicts_with_all = ["force", "version"])]
    versions: bool,
    /// Restore this version of its file, as --versions numbers them, in place of the latest
    #[arg(long, value_name = "N")]
    version: Option<u32>,
    #[command(flatten)]
    selection: Selection,
}

impl Restore {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let request = RestoreRequest {
            id: self.id,
            filter: Some(self.selection.filter(&context.paths)),
            force: self.force,
            version: self.version,
        };
        let mut originals = context.client().await?.originals();
        if self.versions {
            let versions = originals.versions(request).await?.into_inner().versions;
            return context.report(&versions, |versions| print_versions(context, versions));
        }
        let progress = output::spinner().with_message("Restoring");
        progress.enable_steady_tick(std::time::Duration::from_millis(100));
        let reply = originals.restore(request).await?.into_inner();
        drop(progress);
        context.report(&reply, |reply| print(context, reply))
    }
}

fn print(context: &Context, reply: &RestoreReply) {
    for file in &reply.files {
        outln!("{:<9} {}", file.outcome, tilde(&file.path, &context.paths.home));
    }
    if reply.other_versions > 0 {
        let (others, id) =
            (count(reply.other_versions.into(), "other version"), printable(&reply.id));
        outln!("\nThe archive also has {others}; see `confabctl restore {id} --versions`.");
    }
    outln!("\nTo resume the session:\n  {BOLD}{}{BOLD:#}", printable(&reply.resume_command));
    for note in &reply.notes {
        outln!("\n{WARNING}note:{WARNING:#} {}", printable(note));
    }
}

fn print_versions(context: &Context, versions: &[ArchivedVersion]) {
    let row = |version: &ArchivedVersion| {
        [
            version.number.to_string(),
            if version.is_latest { "latest" } else { "earlier" }.into(),
            ago(Some(version.captured_at)),
            version.lines.to_string(),
            output::size(version.bytes),
            tilde(&version.path, &context.paths.home),
        ]
    };
    output::table(
        [">VERSION", "", "ARCHIVED", ">LINES", ">SIZE", "FILE"],
        versions.iter().map(row),
    );
}
