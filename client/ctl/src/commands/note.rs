//! `note`.

use clap::{Args, Subcommand, builder::PossibleValuesParser};
use confab_client::Client;
use confab_proto::{
    NoteKind,
    rpc::{self, AddNoteRequest, CloseNotesRequest, ListNotesRequest},
};

use crate::{Context, flags::Repo, output};

#[derive(Args)]
pub struct Note {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    repo: Repo,
}

#[derive(Subcommand)]
enum Action {
    /// Add a one-line note
    Add {
        /// What the note is
        #[arg(value_parser = kinds())]
        kind: String,
        /// What it says, in at most 500 characters
        #[arg(required = true)]
        text: Vec<String>,
    },
    /// List the open notes, newest first (the default)
    List {
        /// Only this kind
        #[arg(long, value_parser = kinds())]
        kind: Option<String>,
        /// Also the resolved ones
        #[arg(long)]
        all: bool,
    },
    /// Keep notes, but hand them to no more sessions
    Resolve {
        /// A note's number, from `confabctl note list`
        #[arg(required = true, value_name = "ID", value_parser = parse_id)]
        ids: Vec<i64>,
    },
    /// Delete notes
    Delete {
        /// A note's number, from `confabctl note list`
        #[arg(required = true, value_name = "ID", value_parser = parse_id)]
        ids: Vec<i64>,
    },
}

fn kinds() -> PossibleValuesParser {
    NoteKind::ALL.map(NoteKind::name).into()
}

fn parse_id(text: &str) -> Result<i64, &'static str> {
    text.trim_start_matches('#').parse().map_err(|_| "give a number from `confabctl note list`")
}

impl Note {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let caller = Some(self.repo.caller(&context.paths, None)?);
        let client = context.client().await?;
        let (ids, delete) = match self.action.unwrap_or(Action::List { kind: None, all: false }) {
            Action::Add { kind, text } => {
                let request = AddNoteRequest { caller, kind, text: text.join(" ") };
                let note = client.handoff().add_note(request).await?.into_inner();
                return context.report(&note, |note| announce("Added", note));
            }
            Action::List { kind, all } => {
                let notes =
                    list(client, ListNotesRequest { caller, kind, with_resolved: all }).await?;
                return context.report(&notes, |notes| print(notes));
            }
            Action::Resolve { ids } => (ids, false),
            Action::Delete { ids } => (ids, true),
        };
        let closed =
            client.handoff().close_notes(CloseNotesRequest { caller, ids, delete }).await?;
        let verb = if delete { "Deleted" } else { "Resolved" };
        context.report(&closed.into_inner().notes, |notes| {
            notes.iter().for_each(|note| announce(verb, note))
        })
    }
}

pub async fn list(client: &Client, request: ListNotesRequest) -> anyhow::Result<Vec<rpc::Note>> {
    let mut replies = client.handoff().list_notes(request).await?.into_inner();
    let mut notes = Vec::new();
    while let Some(note) = replies.message().await? {
        notes.push(note);
    }
    Ok(notes)
}

fn announce(verb: &str, note: &rpc::Note) {
    outln!("{verb} {} {}: {}", note.kind, note.id, output::printable(&note.text));
}

fn print(notes: &[rpc::Note]) {
    if notes.is_empty() {
        return outln!("No notes here. Add one with `confabctl note add decision TEXT`.");
    }
    let rows = notes.iter().map(|note| {
        let state = if note.resolved_at.is_some() { " (resolved)" } else { "" };
        [
            note.id.to_string(),
            format!("{}{state}", note.kind),
            output::ago(Some(note.created_at)),
            note.agent.as_deref().unwrap_or("-").into(),
            note.text.clone(),
        ]
    });
    output::table([">ID", "KIND", "ADDED", "AGENT", "TEXT"], rows);
}
