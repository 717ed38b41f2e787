//! The `Originals` service.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use confab_archive::Session;
use confab_proto::rpc::{
    ArchivedVersion, BackedUpFile, BackupRequest, BackupStep, Discrepancy, RestoreReply,
    RestoreRequest, RestoredFile, SessionFilter, VerifyRequest, VerifyStep, VersionsReply,
    originals_server::Originals,
};
use confab_redact::Redactor;
use tonic::{Request, Response};

use super::{Replies, Reply, Rpc, Sink, lookup, status};
use crate::{
    Service,
    capture::Scope,
    originals::{
        self,
        backup::{self, Copied},
        restore::{self, Outcome},
    },
    verify::{Remark, Verdict, Verifier},
};

#[tonic::async_trait]
impl Originals for Rpc {
    async fn restore(&self, request: Request<RestoreRequest>) -> Reply<RestoreReply> {
        let RestoreRequest { id, filter, force, version } = request.into_inner();
        let session = self.caught_up(&id, filter).await.map_err(status)?;
        let reply = self.blocking(move |service| restore(service, session, version, force));
        reply.await.map(Response::new).map_err(status)
    }

    async fn versions(&self, request: Request<RestoreRequest>) -> Reply<VersionsReply> {
        let RestoreRequest { id, filter, .. } = request.into_inner();
        let session = self.caught_up(&id, filter).await.map_err(status)?;
        let reply = self.blocking(move |service| versions(service, &session));
        reply.await.map(Response::new).map_err(status)
    }

    type BackupStream = Replies<BackupStep>;

    async fn backup(&self, request: Request<BackupRequest>) -> Reply<Self::BackupStream> {
        self.stream_blocking(|service, sink| backup(service, request.into_inner(), sink))
    }

    type VerifyStream = Replies<VerifyStep>;

    async fn verify(&self, request: Request<VerifyRequest>) -> Reply<Self::VerifyStream> {
        let request = request.into_inner();
        let mut named = Vec::new();
        for id in &request.ids {
            named.push(self.caught_up(id, request.filter.clone()).await.map_err(status)?);
        }
        self.stream_blocking(|service, sink| verify(service, request, named, sink))
    }
}

impl Rpc {
    /// The session, once the archive has all that its files hold.
    async fn caught_up(&self, id: &str, filter: Option<SessionFilter>) -> anyhow::Result<Session> {
        let key = self.resolve(id, &lookup::filter(filter)?).await?.key;
        self.0.capture.catch_up(Scope::Session(key)).finished().await;
        self.blocking(move |service| service.archive.session(key)).await
    }
}

fn shown(path: &Path, redactor: &Redactor) -> String {
    redactor.text(&path.to_string_lossy()).into_string()
}

fn restore(
    service: &Service,
    session: Session,
    version: Option<u32>,
    force: bool,
) -> anyhow::Result<RestoreReply> {
    let redactor = service.settings.current().redactor.clone()?;
    let restored = restore::run(service, &session, version, force)?;
    let file = |(path, outcome): &(PathBuf, Outcome)| RestoredFile {
        path: shown(path, &redactor),
        outcome: match outcome {
            Outcome::Restored => "restored",
            Outcome::Replaced => "replaced",
            Outcome::Unchanged => "unchanged",
        }
        .into(),
    };
    let command = |words: &Vec<String>| {
        let words = Vec::from_iter(words.iter().map(|word| redactor.text(word)));
        shlex::try_join(words.iter().map(|word| &**word))
    };
    Ok(RestoreReply {
        id: session.id,
        files: restored.files.iter().map(file).collect(),
        resume_command: restored
            .commands
            .iter()
            .map(command)
            .collect::<Result<Vec<_>, _>>()?
            .join(" && "),
        notes: restored.notes.iter().map(|note| redactor.text(note).into_string()).collect(),
        other_versions: restored.other_versions,
    })
}

fn versions(service: &Service, session: &Session) -> anyhow::Result<VersionsReply> {
    let redactor = service.settings.current().redactor.clone()?;
    let versions =
        originals::of(&service.archive, session)?.into_iter().map(|original| ArchivedVersion {
            number: original.number,
            path: shown(&original.version.path, &redactor),
            is_latest: original.is_latest,
            captured_at: original.version.captured_at,
            lines: original.version.lines,
            bytes: original.version.size(),
        });
    Ok(VersionsReply { versions: versions.collect() })
}

fn backup(
    service: &Service,
    request: BackupRequest,
    sink: &Sink<BackupStep>,
) -> anyhow::Result<()> {
    let redactor = service.settings.current().redactor.clone()?;
    let mut sessions = service.archive.sessions(&lookup::filter(request.filter)?)?;
    if let Some(project) = request.project {
        sessions.retain(|session| session.project.as_deref() == Some(project.as_ref()));
        ensure!(
            !sessions.is_empty(),
            "no archived session belongs to {project}; `confabctl list` shows their projects"
        );
    }
    for (left, session) in (0..sessions.len() as u64).rev().zip(&sessions) {
        let mut copied = Copied::default();
        let result = backup::run(
            service,
            session,
            request.output_dir.as_ref(),
            request.dry_run,
            &mut copied,
        );
        let file = |(path, original_bytes): (PathBuf, u64)| BackedUpFile {
            path: shown(&path, &redactor),
            original_bytes,
        };
        sink.send_blocking(BackupStep {
            sessions_left: left,
            written: copied.written.into_iter().map(file).collect(),
            unchanged: copied.unchanged,
            error: result
                .err()
                .map(|error| redactor.text(&format!("{}: {error:#}", session.id)).into_string()),
        })?;
    }
    Ok(())
}

fn verify(
    service: &Service,
    request: VerifyRequest,
    named: Vec<Session>,
    sink: &Sink<VerifyStep>,
) -> anyhow::Result<()> {
    let redactor = service.settings.current().redactor.clone()?;
    let send = |verdict: Verdict, session_id: Option<String>, sessions_left| {
        let shown = |remark: Remark| Discrepancy {
            session_id: session_id.clone(),
            kind: remark.kind.into(),
            message: redactor.text(&remark.message).into_string(),
        };
        sink.send_blocking(VerifyStep {
            sessions_left,
            lines: verdict.lines,
            is_only_archived: verdict.is_only_archived,
            is_on_backend: verdict.is_on_backend,
            differences: verdict.differences.into_iter().map(shown).collect(),
            notes: verdict.notes.into_iter().map(shown).collect(),
            session_id,
        })
    };
    let is_everything = named.is_empty();
    let sessions = if is_everything {
        service.archive.sessions(&lookup::filter(request.filter)?)?
    } else {
        named
    };
    let mut verifier = Verifier::new(service, !request.local);
    for (left, session) in (0..sessions.len() as u64).rev().zip(sessions) {
        send(verifier.session(&session), Some(session.id), left)?;
    }
    if is_everything { send(verifier.uncaptured(), None, 0) } else { Ok(()) }
}
