//! The metadata-only destination: a record that a session ended, with nothing that was said in it.
//!
//! Ends go through a queue in the archive. The server's note is asked for once, at a start.

use std::{path::Path, sync::Arc, time::Duration};

use confab_archive::{QueuedEnd, Removal, SessionKey};
use confab_proto::{
    Ingest, Repository,
    hook::{Event, Notice},
};
use reqwest::StatusCode;
use serde_json::{Value, json};

use crate::{
    Service,
    backend::{Backend, Failure, backoff},
    git,
    health::{Problem, Subject},
    policy::{self, Refusal},
    settings::Settings,
};

/// More than is shown, so that a secret is cut only far beyond what is shown.
const MAX_NOTE_BYTES: usize = 16 << 10;

/// However long the server asks for.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

/// Takes in a hook's event, on the capture thread.
pub fn take(service: &Service, session: SessionKey, notice: &Notice) -> anyhow::Result<()> {
    let settings = service.settings.current();
    let Some(ingest) = settings.config.ingest_for(&notice.folder) else { return Ok(()) };
    match notice.event {
        Event::SessionStart | Event::UserPromptSubmit => {
            service.archive.resume_ingest(session, notice.at)?
        }
        Event::SessionEnd if !is_excluded(service, &settings, session) => {
            let body = describe_end(service, session, notice, ingest)?.to_string();
            let end = QueuedEnd { session, ended_at: notice.at, body };
            service.archive.queue_ingest(ingest.base_url(), &end)?;
        }
        _ => return Ok(()),
    }
    service.ingest_queued.notify_one();
    Ok(())
}

fn is_excluded(service: &Service, settings: &Settings, session: SessionKey) -> bool {
    matches!(policy::check_exclusions(service, settings, session), Err(Refusal::Excluded(_)))
}

fn describe_end(
    service: &Service,
    session: SessionKey,
    notice: &Notice,
    ingest: &Ingest,
) -> anyhow::Result<Value> {
    let session = service.archive.session(session)?;
    let cwd = notice.cwd.as_deref().or(session.facts.cwd.as_deref());
    if Ingest::takes_hook_fields_of(notice.folder.agent) {
        return Ok(json!({
            "hook_event_name": "SessionEnd",
            "session_id": notice.session_id,
            "reason": notice.reason.as_deref().unwrap_or("other"),
            "cwd": cwd.map(base_name),
        }));
    }
    let repository = cwd.and_then(Repository::around);
    let branch = repository.as_ref().and_then(|repository| {
        service
            .backends
            .block_on(git::read(&repository.worktree, &["symbolic-ref", "--short", "HEAD"]))
    });
    Ok(json!({
        "source": notice.folder.agent,
        "event": "session_end",
        "session_id": notice.session_id,
        "device": ingest.device,
        "occurred_at": jiff::Timestamp::from_millisecond(notice.at)?,
        "project": {
            "repo": repository.map(|repository| base_name(&repository.root)),
            "cwd": cwd.map(base_name),
            "branch": branch.as_deref().map(str::trim).or(session.facts.branch.as_deref()),
        },
    }))
}

fn base_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

fn connect(
    service: &Service,
    settings: &Settings,
    ingest: &Ingest,
) -> Result<Arc<Backend>, Failure> {
    service.backends.get(&ingest.account(), &settings.config.network)
}

/// The caller has checked that the session's folder is not excluded.
pub async fn fetch_note(service: &Service, notice: &Notice) -> Option<String> {
    let settings = service.settings.current();
    let ingest = settings.config.ingest_for(&notice.folder)?;
    let session = service.archive.find_session(&notice.folder, &notice.session_id).ok()?;
    let removal = service.archive.removal(&notice.folder, &notice.session_id).ok()?;
    if removal == Some(Removal::Forgotten)
        || policy::check_places(&settings, &notice.workspace_roots).is_err()
        || session.is_some_and(|session| is_excluded(service, &settings, session))
    {
        return None;
    }
    let body = json!({
        "hook_event_name": "SessionStart",
        "session_id": notice.session_id,
        "cwd": notice.cwd.as_deref().map(base_name),
    });
    let body = body.to_string();
    let body = settings.redactor.as_ref().ok()?.line(body.as_bytes());
    let note =
        async { connect(service, &settings, ingest)?.ingest_note(&ingest.device, body).await };
    let note = note
        .await
        .inspect_err(|failure| tracing::info!("no note from the ingest server: {failure}"));
    // It is kept in memory, and redacted on the thread that answers hooks.
    note.ok()?.map(|mut note| {
        note.truncate(note.floor_char_boundary(MAX_NOTE_BYTES));
        note.shrink_to_fit();
        note
    })
}

/// Sends what is queued, for as long as the service runs.
pub async fn send_queued(service: Arc<Service>) {
    let mut failures = 0;
    loop {
        match send_all(&service).await {
            Ok(()) => {
                failures = 0;
                service.health.clear(&Subject::Ingest);
                service.ingest_queued.notified().await;
            }
            Err(error) => {
                failures += 1;
                let remedy = "what is queued is tried again; if the URL or the key is wrong, \
                              run `confabctl connect --ingest-url URL --write`";
                let problem = Problem::new(format!("the ingest server: {error:#}"), remedy);
                service.health.report(Subject::Ingest, problem);
                let wait = match error.downcast_ref() {
                    Some(Failure::RateLimited(Some(wait))) => {
                        backoff(failures).max(*wait).min(LONGEST_WAIT)
                    }
                    _ => backoff(failures),
                };
                tokio::time::sleep(wait).await;
            }
        }
    }
}

async fn send_all(service: &Service) -> anyhow::Result<()> {
    let Some(ingest) = service.settings.current().config.ingest.clone() else { return Ok(()) };
    let mut outcome = Ok(());
    for end in service.archive.queued_ends(ingest.base_url())? {
        match send(service, ingest.base_url(), &end).await {
            Ok(()) => {}
            // One record that the server fails on must not hold up the others.
            Err(error) if matches!(error.downcast_ref(), Some(Failure::Server(_))) => {
                outcome = Err(error)
            }
            Err(error) => return Err(error),
        }
    }
    outcome
}

/// Asks the settings anew, so that `exclude` and `disconnect` take effect at once.
async fn send(service: &Service, url: &str, end: &QueuedEnd) -> anyhow::Result<()> {
    policy::learn_workplaces(service, end.session).await;
    let settings = service.settings.current();
    let redactor = settings.redactor.clone()?;
    let folder = service.archive.session(end.session)?.folder;
    let ingest = settings.config.ingest_for(&folder).filter(|ingest| ingest.base_url() == url);
    match (ingest, policy::check_exclusions(service, &settings, end.session)) {
        (_, Err(Refusal::Broken(problem))) => return Err(problem.into()),
        (Some(ingest), Ok(())) => {
            let server = connect(service, &settings, ingest)?;
            match server.ingest_end(&ingest.device, redactor.line(end.body.as_bytes())).await {
                Err(
                    failure @ (Failure::Invalid(_)
                    | Failure::TooLarge
                    | Failure::WrongAddress(StatusCode::UNPROCESSABLE_ENTITY)),
                ) => tracing::warn!("the ingest server will not take a session's end: {failure}"),
                sent => sent?,
            }
        }
        _ => {}
    }
    service.archive.dequeue_ingest(end)
}
