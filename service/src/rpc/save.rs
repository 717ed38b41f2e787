//! `save`: archives sessions in full, and uploads them because the user asked.

use std::time::Duration;

use confab_archive::{Session, SessionFilter, SessionKey, Stream, UploadState};
use confab_proto::rpc::{SaveRequest, SaveResult};
use tokio::sync::oneshot;

use super::{Rpc, Sink, lookup};
use crate::{
    Service,
    capture::Scope,
    health::Subject,
    policy::{self, Asker, Refusal},
    upload::{self, Nudge, Sent},
};

/// While a large session is being archived.
const SEND_EVERY: Duration = Duration::from_millis(15);

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// A session that the user named and that cannot upload is a failure.
    Named,
    All,
    Preview,
}

impl Rpc {
    pub(super) async fn save_sessions(
        &self,
        request: SaveRequest,
        sink: &Sink<SaveResult>,
    ) -> anyhow::Result<()> {
        let _priority = self.0.indexing.take_priority();
        let filter = lookup::filter(request.filter)?;
        let mode = match (request.dry_run, request.ids.is_empty()) {
            (true, _) => Mode::Preview,
            (false, true) => Mode::All,
            (false, false) => Mode::Named,
        };
        if request.ids.is_empty() {
            self.0.capture.catch_up(Scope::Everything).finished().await;
            let all = filter.clone();
            let sessions = self.blocking(move |service| service.archive.sessions(&all)).await?;
            if let Some(refusal) = unbound(&self.0, &filter).filter(|_| sessions.is_empty()) {
                return Err(refusal.into());
            }
            for session in sessions {
                sink.send(self.save_one(session, mode).await).await?;
            }
        }
        for id in request.ids {
            let result = match self.resolve(&id, &filter).await {
                Ok(session) => self.save_one(session, mode).await,
                Err(unknown) => {
                    let error = unbound(&self.0, &filter).map_or(unknown, Into::into);
                    SaveResult { id, error: Some(format!("{error:#}")), ..SaveResult::default() }
                }
            };
            sink.send(result).await?;
        }
        Ok(())
    }

    async fn save_one(&self, session: Session, mode: Mode) -> SaveResult {
        let mut result = SaveResult { id: session.id.clone(), ..SaveResult::default() };
        if let Err(error) = self.try_save(session, mode, &mut result).await {
            result.error = Some(format!("{error:#}"));
        }
        result
    }

    async fn try_save(
        &self,
        session: Session,
        mode: Mode,
        result: &mut SaveResult,
    ) -> anyhow::Result<()> {
        let (service, key) = (&*self.0, session.key);
        let before = if mode == Mode::Named {
            self.capture_and_start_sending(&session).await?
        } else {
            None
        };
        let (streams, destination) = self
            .blocking(move |service| {
                Ok((service.archive.streams(key)?, destination(service, &session, mode)?))
            })
            .await?;
        let streams = || streams.iter().filter(|stream| !stream.is_side_file());
        result.archived_lines = streams().map(|stream| stream.lines).sum();
        if let Some(problem) = service.health.problem(&Subject::Disk) {
            return Err(problem.into());
        }
        match destination {
            Ok(url) => result.backend_url = Some(url),
            Err(refusal) if is_failure(service, &refusal, mode) => return Err(refusal.into()),
            Err(refusal) => {
                result.local_because = Some(refusal.to_string());
                return Ok(());
            }
        }
        let missing = |stream: &Stream| stream.lines.saturating_sub(stream.uploaded_lines);
        let missing: u64 = streams().map(missing).sum();
        match mode {
            Mode::Preview => result.uploaded_lines = missing,
            Mode::All if missing == 0 => {}
            Mode::All | Mode::Named => {
                let (reply, sent) = oneshot::channel();
                service.uploads.nudge(key, Nudge::Save(reply));
                let sent = sent.await??;
                let sent = before.map_or(Ok(sent), |before| sent_since(service, key, before))?;
                (result.uploaded_lines, result.chunks) = (sent.lines, sent.chunks);
            }
        }
        result.url = service.archive.upload(key)?.as_ref().and_then(upload::session_url);
        Ok(())
    }

    /// Archives all of the session. If that takes a while its upload starts meanwhile, and this
    /// returns how much the backend had before.
    async fn capture_and_start_sending(&self, session: &Session) -> anyhow::Result<Option<Sent>> {
        let (service, key) = (&*self.0, session.key);
        let before = sent_since(service, key, Sent::default())?;
        let (mut capturing, mut has_started) =
            (service.capture.catch_up(Scope::Session(key)), false);
        while tokio::time::timeout(SEND_EVERY, capturing.finished()).await.is_err() {
            if !has_started {
                let session = session.clone();
                has_started = self
                    .blocking(move |service| destination(service, &session, Mode::Named))
                    .await?
                    .is_ok();
            }
            if has_started {
                service.uploads.nudge(key, Nudge::Now);
            }
        }
        Ok(has_started.then_some(before))
    }
}

fn sent_since(service: &Service, key: SessionKey, before: Sent) -> anyhow::Result<Sent> {
    let streams = service.archive.streams(key)?;
    let total = |count: fn(&Stream) -> u64| streams.iter().map(count).sum::<u64>();
    Ok(Sent {
        lines: total(|stream| stream.uploaded_lines).saturating_sub(before.lines),
        chunks: total(|stream| stream.uploaded_chunks).saturating_sub(before.chunks),
    })
}

/// The backend that the session goes to. Unless this is a preview, it is then tied to that one.
fn destination(
    service: &Service,
    session: &Session,
    mode: Mode,
) -> anyhow::Result<Result<String, Refusal>> {
    let url = match policy::allows(service, session, Asker::User) {
        Ok(permit) => permit.account.url().to_owned(),
        Err(refusal) => return Ok(Err(refusal)),
    };
    if let Some(upload) = service.archive.upload(session.key)? {
        let was_never_promised = upload.state == UploadState::Held && upload.remote_id.is_none();
        if upload.state == UploadState::Deleted {
            return Ok(Err(Refusal::Deleted));
        }
        if upload.backend_url != url && !was_never_promised {
            return Ok(Err(Refusal::BoundElsewhere(upload.backend_url)));
        }
    } else if mode != Mode::Named
        && let Err(refusal) = policy::check_placed(service, session)
    {
        return Ok(Err(refusal));
    }
    if mode != Mode::Preview {
        service.archive.release(session.key, &url)?;
    }
    Ok(Ok(url))
}

/// A `--config-dir` with no binding may be a folder that we have never read.
fn unbound(service: &Service, filter: &SessionFilter) -> Option<Refusal> {
    let (config, home) = (&service.settings.current().config, &service.paths.home);
    let folder = config.default_folder(filter.agent?, home).moved_to(filter.dir.as_ref()?);
    let is_known = config.folders(folder.agent, home).iter().any(|known| known.dir == folder.dir);
    (!is_known).then_some(Refusal::Unbound(folder))
}

fn is_failure(service: &Service, refusal: &Refusal, mode: Mode) -> bool {
    match refusal {
        Refusal::Broken(_) | Refusal::LoggedOut { .. } => true,
        Refusal::Unsupported(_) => false,
        // Somebody with no backend at all saves in order to archive.
        Refusal::Unbound(_) => {
            mode == Mode::Named && service.settings.current().config.has_backend()
        }
        _ => mode == Mode::Named,
    }
}
