//! Brings one session's copy on the backend up to date.
//!
//! The backend refuses a chunk that does not start at its own line count, so resending after an
//! unclear outcome is safe: it either stores the chunk or sends us to `init` for the count. That
//! order also matters because `init` would recreate a deleted session, where a chunk reports it.

use std::sync::Arc;

use confab_agents::Role;
use confab_archive::{Hash, Session, SessionKey, Stream, Upload};
use confab_redact::Redactor;
use tokio::{task::JoinHandle, time::Instant};

use super::{
    adopt,
    chunk::{Chunk, Limits, Recipe},
    describe, git_info,
};
use crate::{
    Service,
    backend::{Backend, Failure},
    capture::Scope,
    health::Problem,
    policy::{self, Asker, Refusal},
};

/// A session gives up its slot after this many chunks, so that a huge one starves no other.
const CHUNKS_PER_SLOT: u32 = 8;

/// A chunk that fails this often is tried without its metadata, which the database may reject.
const FAILURES_BEFORE_BARE: u32 = 3;

#[derive(Clone, Copy, Debug, Default)]
pub struct Sent {
    pub lines: u64,
    pub chunks: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum Halt {
    #[error("no hook has tied it to a backend")]
    NotBound,
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("{}", .failure.problem(.url))]
    Backend { url: String, failure: Failure },
    /// Everything else was sent.
    #[error(transparent)]
    Incomplete(Problem),
    #[error("cannot use the archive: {0:#}")]
    Local(#[from] anyhow::Error),
}

impl Halt {
    /// What `status` shows. A refusal follows from the settings, where `status` finds it anyway.
    pub fn problem(&self) -> Option<Problem> {
        match self {
            Self::NotBound | Self::Refused(_) => None,
            Self::Backend { url, failure } => Some(failure.problem(url)),
            Self::Incomplete(problem) => Some(problem.clone()),
            Self::Local(_) => {
                Some(Problem::new(self.to_string(), "it is tried again; see `confabctl doctor`"))
            }
        }
    }
}

pub struct Sync {
    service: Arc<Service>,
    key: SessionKey,
    backend: Option<Arc<Backend>>,
    limits: Limits,
    /// Server errors since a chunk was last stored.
    server_failures: u32,
    pub sent: Sent,
    /// Of the session's busiest stream.
    pub most_chunks: u64,
}

/// What one request needs, as it stands just before that request.
struct Cleared {
    session: Session,
    upload: Upload,
    backend: Arc<Backend>,
    redactor: Arc<Redactor>,
}

impl Cleared {
    fn halt(&self, failure: Failure) -> Halt {
        Halt::Backend { url: self.upload.backend_url.clone(), failure }
    }
}

impl Sync {
    pub fn new(service: Arc<Service>, key: SessionKey) -> Self {
        let limits = Limits::default();
        Self {
            service,
            key,
            backend: None,
            limits,
            server_failures: 0,
            sent: Sent::default(),
            most_chunks: 0,
        }
    }

    pub fn paused_until(&self) -> Option<Instant> {
        self.backend.as_ref()?.pace.pause().map(|(until, _)| until)
    }

    pub fn backend_failures(&mut self) -> u32 {
        self.clear(Asker::User).ok();
        self.backend.as_ref().map_or(0, |backend| backend.pace.failures())
    }

    pub fn end_pause(&self, should_end: impl FnOnce(&Failure) -> bool) {
        if let Some(backend) = &self.backend {
            backend.pace.end_pause(should_end);
        }
    }

    pub async fn run(&mut self, asker: Asker) -> Result<(), Halt> {
        let mut result = self.send_all(asker, asker == Asker::User).await;
        if let Err(Halt::Backend { failure: Failure::Position | Failure::NotYours, .. }) = result {
            result = self.send_all(asker, true).await;
        }
        if let Err(Halt::Backend { failure: Failure::SessionGone, .. }) = result {
            self.service.archive.mark_deleted(self.key)?;
            return Err(Refusal::Deleted.into());
        }
        result
    }

    /// Asked before every request, so that `logout` and `exclude` take effect at once.
    fn clear(&mut self, asker: Asker) -> Result<Cleared, Halt> {
        let service = &self.service;
        let upload = service.archive.upload(self.key)?.ok_or(Halt::NotBound)?;
        let session = service.archive.session(self.key)?;
        let permit = policy::permit(service, &session, &upload, asker)?;
        let halt = |failure| Halt::Backend { url: upload.backend_url.clone(), failure };
        let backend = service
            .backends
            .get(&permit.account, &service.settings.current().config.network)
            .map_err(halt)?;
        self.backend = Some(backend.clone());
        match backend.pace.pause() {
            Some((_, cause)) => Err(halt(cause)),
            None => Ok(Cleared { session, upload, backend, redactor: permit.redactor }),
        }
    }

    async fn send_all(&mut self, asker: Asker, ask_position: bool) -> Result<(), Halt> {
        let Cleared { upload, backend, .. } = self.clear(asker)?;
        if upload.unsent_end.is_some() {
            self.service.capture.catch_up(Scope::Changes(self.key)).finished().await;
        } else {
            policy::learn_workplaces(&self.service, self.key).await;
        }
        let mut slot = backend.slots.acquire().await;
        if ask_position || upload.remote_id.is_none() {
            self.init(asker).await?;
        }

        let chunks_before = self.sent.chunks;
        let mut incomplete = None;
        for mut stream in self.service.archive.streams(self.key)? {
            while stream.uploaded_lines < stream.lines && !stream.is_side_file() {
                let cleared = self.clear(asker)?;
                if let Some(problem) = obstacle(&cleared, &stream).await? {
                    incomplete = Some(problem);
                    break;
                }
                self.send_chunks(asker, &mut stream).await?;
                if stream.uploaded_lines < stream.lines {
                    drop(slot);
                    slot = backend.slots.acquire().await;
                }
            }
            self.most_chunks = self.most_chunks.max(stream.uploaded_chunks);
        }

        let cleared = self.clear(asker)?;
        let description = describe::session(&self.service, &cleared.session, &cleared.redactor)?;
        if self.sent.chunks > chunks_before
            && cleared.upload.description_hash != Some(description.hash())
        {
            self.init(asker).await?;
        }
        self.send_summary(asker).await?;
        // An end that was queued during this pass waits for the next, and for its last lines.
        if upload.unsent_end.is_some() {
            self.send_end(asker).await?;
        }
        self.send_links(asker).await?;
        incomplete.map_or(Ok(()), |problem| Err(Halt::Incomplete(problem)))
    }

    /// Describes the session to the backend, and learns how much of it is there.
    async fn init(&mut self, asker: Asker) -> Result<(), Halt> {
        let git = git_info::of(&self.service.archive.session(self.key)?).await;
        let cleared = self.clear(asker)?;
        let Cleared { session, upload, backend, redactor } = &cleared;
        let description = describe::session(&self.service, session, redactor)?;
        let init = match backend.init(&description.with_metadata(git, redactor)).await {
            Err(Failure::Invalid(_) | Failure::TooLarge) => backend.init(&description.bare()).await,
            answer => answer,
        };
        let init = init.map_err(|failure| cleared.halt(failure))?;
        // The same key and another id mean that the backend has just made the session anew.
        let is_new = upload.remote_id.as_ref().is_some_and(|id| *id != init.session_id);
        if is_new && upload.key_hash == Some(backend.key_hash()) {
            return Err(cleared.halt(Failure::SessionGone));
        }
        if is_new || upload.description_hash.is_none() {
            let is_last_try = self.server_failures >= FAILURES_BEFORE_BARE;
            let aligned =
                adopt::align(&self.service, self.key, backend, &init, is_last_try).await?;
            self.server_failures += u32::from(matches!(aligned, Err(Failure::Server(_))));
            aligned.map_err(|failure| cleared.halt(failure))?;
            self.server_failures = 0;
        }
        let lines = init.lines_by_name();
        Ok(self.service.archive.record_init(
            self.key,
            &init.session_id,
            backend.key_hash(),
            description.hash(),
            &lines,
        )?)
    }

    /// Sends a slot's worth of the stream, preparing each chunk while the one before is in flight.
    async fn send_chunks(&mut self, asker: Asker, stream: &mut Stream) -> Result<(), Halt> {
        let mut bare = self.server_failures >= FAILURES_BEFORE_BARE;
        let mut ahead = None;
        for left in (0..CHUNKS_PER_SLOT).rev() {
            let preparing = match ahead.take() {
                Some(preparing) => preparing,
                None => self.prepare(asker, stream, stream.uploaded_lines, bare)?,
            };
            let mut chunk = preparing.await.map_err(anyhow::Error::from)??;
            let cleared = self.clear(asker)?;
            if !Arc::ptr_eq(&chunk.redactor, &cleared.redactor) {
                continue;
            }
            let end = stream.uploaded_lines + chunk.lines;
            if left > 0 && end < stream.lines {
                ahead = Some(self.prepare(asker, stream, end, false)?);
            }
            match cleared.backend.chunk(std::mem::take(&mut chunk.body)).await {
                Ok(count) if count == stream.backend_count(end) => {
                    self.record(stream, &chunk)?;
                    bare = false;
                    if end < stream.lines {
                        continue;
                    }
                }
                Ok(_) => return Err(cleared.halt(Failure::Position)),
                Err(Failure::TooLarge) if self.limits.shrink_below(&chunk) => {}
                Err(Failure::Invalid(_)) if !bare => {
                    (bare, ahead) = (true, None);
                    continue;
                }
                Err(
                    failure @ (Failure::Invalid(_) | Failure::TooLarge | Failure::TooManyChunks),
                ) => {
                    self.service.archive.record_refusal(stream.key, &failure.to_string())?;
                    stream.refusal = Some(failure.to_string());
                }
                Err(failure) => {
                    self.server_failures += u32::from(matches!(failure, Failure::Server(_)));
                    return Err(cleared.halt(failure));
                }
            }
            break;
        }
        Ok(())
    }

    fn prepare(
        &mut self,
        asker: Asker,
        stream: &Stream,
        from: u64,
        bare: bool,
    ) -> Result<JoinHandle<anyhow::Result<Chunk>>, Halt> {
        let Cleared { upload, redactor, .. } = self.clear(asker)?;
        let remote_id = upload.remote_id.ok_or(Halt::NotBound)?;
        let recipe =
            Recipe { stream: stream.clone(), from, remote_id, redactor, limits: self.limits, bare };
        let service = self.service.clone();
        Ok(tokio::task::spawn_blocking(move || recipe.prepare(&service.archive)))
    }

    fn record(&mut self, stream: &mut Stream, chunk: &Chunk) -> anyhow::Result<()> {
        stream.uploaded_lines += chunk.lines;
        stream.uploaded_chunks += 1;
        self.sent = Sent { lines: self.sent.lines + chunk.lines, chunks: self.sent.chunks + 1 };
        self.server_failures = 0;
        self.service.archive.record_chunk(stream.key, stream.uploaded_lines, chunk.summary_hash)
    }

    /// A title can change without a new line to carry it.
    async fn send_summary(&mut self, asker: Asker) -> Result<(), Halt> {
        let cleared = self.clear(asker)?;
        let Some(summary) = describe::summary(&cleared.session, &cleared.redactor) else {
            return Ok(());
        };
        let hash = Hash::of(&summary);
        let has_lines =
            |stream: &Stream| stream.spec.role == Role::Transcript && stream.uploaded_lines > 0;
        if cleared.upload.summary_hash == Some(hash)
            || !self.service.archive.streams(self.key)?.iter().any(has_lines)
        {
            return Ok(());
        }
        match cleared.backend.set_summary(&cleared.session.id, &summary).await {
            Err(failure) if failure.is_passing() || failure == Failure::Unauthorized => {
                Err(cleared.halt(failure))
            }
            _ => Ok(self.service.archive.record_summary(self.key, hash)?),
        }
    }

    /// Repeating a link is harmless. One that the backend will never take is given up.
    async fn send_links(&mut self, asker: Asker) -> Result<(), Halt> {
        for url in self.service.archive.unsent_links(self.key)? {
            let cleared = self.clear(asker)?;
            let id = cleared.upload.remote_id.as_ref().ok_or(Halt::NotBound)?;
            // A URL that the user's rules would change holds something that must not leave.
            if *cleared.redactor.text(&url) == *url {
                match cleared.backend.add_link(id, &url).await {
                    Ok(())
                    | Err(Failure::Invalid(_) | Failure::TooLarge | Failure::WrongAddress(_)) => {}
                    Err(failure) => return Err(cleared.halt(failure)),
                }
            }
            self.service.archive.record_link_sent(self.key, &url)?;
        }
        Ok(())
    }

    async fn send_end(&mut self, asker: Asker) -> Result<(), Halt> {
        let cleared = self.clear(asker)?;
        let (Some((at, reason)), Some(id)) =
            (&cleared.upload.unsent_end, &cleared.upload.remote_id)
        else {
            return Ok(());
        };
        match cleared
            .backend
            .event(&describe::end(id, *at, reason.as_deref(), &cleared.redactor))
            .await
        {
            Ok(()) | Err(Failure::Invalid(_) | Failure::TooLarge) => {
                Ok(self.service.archive.record_end_sent(self.key, *at)?)
            }
            Err(failure) => Err(cleared.halt(failure)),
        }
    }
}

/// Why this stream cannot be sent, although the session can.
async fn obstacle(cleared: &Cleared, stream: &Stream) -> Result<Option<Problem>, Halt> {
    let lacks = match &stream.spec.capability {
        Some(needed) => {
            !cleared.backend.supports(needed).await.map_err(|failure| cleared.halt(failure))?
        }
        None => false,
    };
    let (cause, remedy) = match &stream.refusal {
        Some(refusal) => {
            (refusal.as_str(), "the archive keeps its lines, and `confabctl save ID` tries again")
        }
        None if lacks => (
            "it is too old for this kind of file",
            "update the backend, then run `confabctl save ID`",
        ),
        None => return Ok(None),
    };
    let (url, id) = (&cleared.upload.backend_url, &cleared.session.id);
    Ok(Some(Problem::new(
        format!("backend {url} lacks {} of session {id}: {cause}", stream.spec.name),
        remedy,
    )))
}
