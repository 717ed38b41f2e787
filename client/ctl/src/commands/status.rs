//! `status` and `sync status`.

use std::path::Path;

use clap::{Args, Subcommand};
use confab_installer::remedy;
use confab_proto::{
    Agent,
    config::{Account, Config},
    hook::Event,
    rpc::{FolderStatus, Lines, Problem, SessionStatus, StatusReply, StatusRequest},
};
use indicatif::HumanCount;
use serde::Serialize;

use crate::{
    Context,
    account::{check_key, is_rejection},
    output::{self, BOLD, DIM, GOOD, WARNING, printable, tilde},
};

#[derive(Args)]
pub struct Status {}

#[derive(Subcommand)]
pub enum Sync {
    /// Show each live session's lines on disk, archived and uploaded
    Status,
    /// The same as `hook session-start`
    Start,
    /// The same as `hook session-end`
    Stop,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    status: StatusReply,
    backends: Vec<BackendStatus>,
}

#[derive(Serialize)]
struct BackendStatus {
    url: String,
    /// Whose key it is, if the backend has just accepted it.
    email: Option<String>,
    error: Option<String>,
}

impl Status {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let (status, backends) = tokio::join!(fetch(context), check_backends(context));
        context.report(&Report { status: status?, backends }, |report| {
            print(report, &context.paths.home);
        })
    }
}

impl Sync {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        match self {
            Self::Start => return super::hook::fire(Agent::ClaudeCode, Event::SessionStart).await,
            Self::Stop => return super::hook::fire(Agent::ClaudeCode, Event::SessionEnd).await,
            Self::Status => {}
        }
        let StatusReply { sessions, problems, .. } = fetch(context).await?;
        context.report(&sessions, |sessions| {
            match sessions.is_empty() {
                true => outln!("No session is live, and nothing waits to be uploaded."),
                false => print_sessions(sessions),
            }
            print_problems(&problems);
        })
    }
}

async fn fetch(context: &Context) -> anyhow::Result<StatusReply> {
    Ok(context.client().await?.control().status(StatusRequest {}).await?.into_inner())
}

async fn check_backends(context: &Context) -> Vec<BackendStatus> {
    // The service reports a config that does not load.
    let config = Config::load(&context.paths).unwrap_or_default();
    let mut accounts: Vec<&Account> = Vec::new();
    let mut statuses = Vec::new();
    for (bound, account) in config.accounts_by_folder(&context.paths.home) {
        if account.logged_in() && accounts.contains(&account) {
            continue;
        }
        accounts.push(account);
        let url = account.url().to_owned();
        let login = remedy::login(&url, bound.as_ref());
        let checked = match account.logged_in() {
            true => check_key(context, account).await.map_err(|error| match is_rejection(&error) {
                true => format!("{}; run `{login}`", crate::describe(&error)),
                false => crate::describe(&error),
            }),
            false => Err(format!("logged out; run `{login}`")),
        };
        statuses.push(BackendStatus { url, email: checked.clone().ok(), error: checked.err() });
    }
    statuses
}

fn print(Report { status, backends }: &Report, home: &Path) {
    let service = status.service.clone().unwrap_or_default();
    let started = output::ago(Some(service.started_at));
    outln!(
        "{BOLD}Service{BOLD:#}  confabd {}, pid {}, started {started}",
        service.version,
        service.pid
    );
    let backlog = match status.files_to_capture {
        0 => String::new(),
        files => format!(", {} to go", output::count(files, "file")),
    };
    outln!(
        "{BOLD}Archive{BOLD:#}  {} in {}{backlog}",
        output::size(status.archive_bytes),
        tilde(&status.archive_path, home)
    );
    if backends.is_empty() {
        outln!("{BOLD}Backend{BOLD:#}  none: everything stays on this machine");
    }
    for BackendStatus { url, email, error } in backends {
        let (style, verdict) = match email {
            Some(email) => (GOOD, format!("logged in as {email}")),
            None => (
                WARNING,
                error.clone().unwrap_or_default().replacen(&format!("backend {url}: "), "", 1),
            ),
        };
        outln!(
            "{BOLD}Backend{BOLD:#}  {}, {style}{}{style:#}",
            printable(url),
            printable(&verdict)
        );
    }
    print_folders(&status.folders, !backends.is_empty(), home);
    if !status.sessions.is_empty() {
        outln!();
        print_sessions(&status.sessions);
    }
    print_problems(&status.problems);
}

fn print_folders(folders: &[FolderStatus], has_backend: bool, home: &Path) {
    if folders.is_empty() {
        return outln!("\nNo agent has been found.");
    }
    outln!();
    let rows = folders.iter().map(|folder| {
        let [on_disk, archived, uploaded, last] = cells(folder.lines);
        let sessions = HumanCount(folder.sessions).to_string();
        [
            folder.agent.clone(),
            tilde(&folder.dir, home),
            folder.hooks.clone(),
            folder.skill.clone(),
            sessions,
            on_disk,
            archived,
            uploaded,
            last,
        ]
    });
    output::table(
        [
            "AGENT",
            "FOLDER",
            "HOOKS",
            "?SKILL",
            ">SESSIONS",
            ">LINES ON DISK",
            ">ARCHIVED",
            ">UPLOADED",
            "?LAST CAPTURE",
        ],
        rows,
    );
    for folder in folders.iter().filter(|_| has_backend) {
        if let Some(reason) = &folder.local_because {
            outln!("{DIM}{} stays local: {}{DIM:#}", tilde(&folder.dir, home), printable(reason));
        }
    }
}

fn print_sessions(sessions: &[SessionStatus]) {
    let ids = output::short_ids(sessions.iter().map(|session| session.id.as_str()));
    let rows = sessions.iter().zip(ids).map(|(session, id)| {
        let [on_disk, archived, uploaded, last] = cells(session.lines);
        let title = output::title(&session.title, 28);
        [
            id.into(),
            session.agent.clone(),
            title,
            on_disk,
            archived,
            uploaded,
            last,
            session.upload.clone(),
        ]
    });
    output::table(
        [
            "SESSION",
            "AGENT",
            "~TITLE",
            ">ON DISK",
            ">ARCHIVED",
            ">UPLOADED",
            "?LAST CAPTURE",
            "UPLOAD",
        ],
        rows,
    );
}

fn cells(lines: Option<Lines>) -> [String; 4] {
    let lines = lines.unwrap_or_default();
    let [on_disk, archived, uploaded] =
        [lines.on_disk, lines.archived, lines.uploaded].map(|count| HumanCount(count).to_string());
    [on_disk, archived, uploaded, output::ago(lines.last_capture_at)]
}

fn print_problems(problems: &[Problem]) {
    for problem in problems {
        outln!(
            "\n{WARNING}! {}{WARNING:#}\n  {}",
            printable(&problem.message),
            printable(&problem.remedy)
        );
    }
}
