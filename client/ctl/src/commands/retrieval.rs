//! `session get-summary`, `session list-files`, `session download` and `retro`.

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::Context as _;
use clap::{Args, Subcommand};
use confab_proto::{
    Environment, Millis,
    rpc::{RetrieveRequest, SessionFile, retrieve_request::Wanted, retrieved::Part},
};
use jiff::{Timestamp, tz::TimeZone};
use serde_json::Value;

use crate::{
    Context,
    flags::Selection,
    output::{self, OutputDir, Unfinished, printable},
};

#[derive(Args)]
#[command(mut_args = |flag| flag.global(true))]
pub struct Session {
    #[command(flatten)]
    selection: Selection,
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Print a session's metadata and condensed transcript, as JSON
    GetSummary(Summary),
    /// List a session's transcript files
    ListFiles(Name),
    /// Print a session's main transcript, or save all its files
    Download {
        #[command(flatten)]
        name: Name,
        /// Save every file in this folder
        #[arg(long, value_name = "DIR")]
        output_dir: Option<PathBuf>,
    },
}

#[derive(Args)]
pub struct Retro {
    #[command(flatten)]
    summary: Summary,
    #[command(flatten)]
    selection: Selection,
    /// Also write response.json and transcript.xml in this folder
    #[arg(long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
}

#[derive(Args)]
struct Summary {
    #[command(flatten)]
    name: Name,
    /// Keep only the last N characters of the transcript; 0 keeps all
    #[arg(long, value_name = "N", default_value_t = 0)]
    max_chars: u64,
}

#[derive(Args)]
struct Name {
    /// The backend's id for the session, or any unique start of the agent's
    id: String,
}

struct Target {
    id: String,
    selection: Selection,
}

impl Session {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let Self { selection, action } = self;
        let target = |Name { id }| Target { id, selection: selection.clone() };
        match action {
            Action::GetSummary(summary) => {
                Retro { summary, selection, output_dir: None }.run(context).await
            }
            Action::ListFiles(name) => target(name).list_files(context).await,
            Action::Download { name, output_dir: Some(dir) } => {
                target(name).save(context, &dir).await
            }
            Action::Download { name, output_dir: None } => {
                let print = |part| {
                    if let Part::Text(text) = part {
                        output::write_verbatim(&text);
                    }
                    Ok(())
                };
                target(name).retrieve(context, Wanted::Transcript, 0, print).await
            }
        }
    }
}

impl Retro {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let (Summary { name, max_chars }, mut body) = (self.summary, String::new());
        let target = Target { id: name.id, selection: self.selection };
        let gather = |part| {
            if let Part::Text(text) = part {
                body.push_str(&text);
            }
            Ok(())
        };
        target.retrieve(context, Wanted::Summary, max_chars, gather).await?;
        let summary: Value = serde_json::from_str(&body)?;
        let response = output::json(&summary)? + "\n";
        // Before stdout, whose reader may leave early.
        if let Some(dir) = &self.output_dir {
            let mut dir = OutputDir::new(dir);
            let transcript = summary["transcript"].as_str().unwrap_or_default();
            for (name, text) in [("response.json", &*response), ("transcript.xml", transcript)] {
                let mut file = dir.start(Path::new(name))?;
                file.write_all(text.as_bytes())?;
                eprintln!("Wrote {}", printable(&file.finish()?.to_string_lossy()));
            }
        }
        out!("{response}");
        Ok(())
    }
}

impl Target {
    /// Calls `take` with each file and each piece of text.
    async fn retrieve(
        self,
        context: &Context,
        wanted: Wanted,
        max_chars: u64,
        mut take: impl FnMut(Part) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let request = RetrieveRequest {
            id: self.id,
            filter: Some(self.selection.filter(&context.paths)),
            environment: Environment::of_this_process().0,
            wanted: wanted.into(),
            max_chars,
        };
        let mut replies = context.client().await?.retrieval().retrieve(request).await?.into_inner();
        while let Some(part) = replies.message().await?.and_then(|reply| reply.part) {
            match part {
                Part::Note(note) => output::note(&note),
                part => take(part)?,
            }
        }
        Ok(())
    }

    async fn list_files(self, context: &Context) -> anyhow::Result<()> {
        let mut files = Vec::new();
        let gather = |part| {
            if let Part::File(file) = part {
                files.push(file);
            }
            Ok(())
        };
        self.retrieve(context, Wanted::Listing, 0, gather).await?;
        let row = |file: &SessionFile| {
            let updated = file.updated_at.and_then(short_time).unwrap_or_else(|| "-".into());
            [file.file_name.clone(), file.file_type.clone(), file.lines.to_string(), updated]
        };
        context.report(&files, |files| {
            output::table(["FILE_NAME", "FILE_TYPE", "LINES", "UPDATED"], files.iter().map(row));
        })
    }

    async fn save(self, context: &Context, path: &Path) -> anyhow::Result<()> {
        let (mut dir, mut current, mut saved) = (OutputDir::new(path), None, Vec::new());
        let progress = output::spinner();
        let write = |part| match part {
            Part::File(file) => {
                progress.set_message(format!("Downloading {}", printable(&file.file_name)));
                saved.extend(current.take().map(Unfinished::finish).transpose()?);
                current = Some(dir.start(&harmless(&file.file_name))?);
                Ok(())
            }
            Part::Text(text) => Ok(current
                .as_mut()
                .context("text came before its file")?
                .write_all(text.as_bytes())?),
            Part::Note(_) => Ok(()),
        };
        self.retrieve(context, Wanted::Files, 0, write).await?;
        saved.extend(current.map(Unfinished::finish).transpose()?);
        drop(progress);
        context.report(&saved, |saved| {
            let files = output::count(saved.len() as u64, "file");
            eprintln!("Downloaded {files} to {}", printable(&path.to_string_lossy()));
        })
    }
}

/// As the Go client prints it, for the scripts that read this table.
fn short_time(at: Millis) -> Option<String> {
    let time = Timestamp::from_millisecond(at).ok()?.to_zoned_datetime(TimeZone::system());
    Some(time.strftime("%b %d %H:%M").to_string())
}

/// A relative path for a name that somebody else chose. It cannot climb, hide or be a script.
fn harmless(name: &str) -> PathBuf {
    let name = format!("{}.jsonl", name.strip_suffix(".jsonl").unwrap_or(name));
    let name = name.replace(char::is_control, "_");
    let unhidden =
        |part: &str| part.strip_prefix('.').map_or(part.into(), |rest| format!("_{rest}"));
    name.split('/').filter(|part| !part.is_empty()).map(unhidden).collect()
}
