//! Compares the archive with what a backend has, line by line.
//!
//! It asks only about sessions that are tied to the backend, and never through `init`, which
//! would make a deleted session anew.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::anyhow;
use confab_archive::{Session, Stream, Upload, UploadState};
use confab_redact::Redactor;

use super::{Verdict, lines::Comparison};
use crate::{
    Service,
    backend::{Backend, Download, Failure},
    health::Subject,
    policy::{self, Asker, Refusal},
    upload::Nudge,
};

/// How long an upload may stand still before it is compared as it is.
const PATIENCE: Duration = Duration::from_secs(30);
const PATIENCE_AFTER_FAILURE: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_millis(20);

pub struct Backends<'a> {
    service: &'a Service,
    /// Backends whose failing uploads are not waited for again.
    stalled: HashSet<String>,
    /// Backends that failed as a whole, which is reported once.
    failed: HashSet<String>,
}

impl<'a> Backends<'a> {
    pub fn new(service: &'a Service) -> Self {
        Self { service, stalled: HashSet::new(), failed: HashSet::new() }
    }

    pub fn compare(&mut self, session: &Session, verdict: &mut Verdict) -> anyhow::Result<()> {
        let Service { archive, backends, settings, health, .. } = self.service;
        let Some(upload) = archive.upload(session.key)? else { return Ok(()) };
        let url = upload.backend_url.clone();
        if upload.state == UploadState::Deleted {
            verdict.note("deleted_on_backend", Refusal::Deleted.to_string());
            return Ok(());
        }
        // What a held session sent earlier can still be read.
        let readable = Upload { state: UploadState::Active, ..upload.clone() };
        let permit = match policy::permit(self.service, session, &readable, Asker::User) {
            Ok(_) if self.failed.contains(&url) => return Ok(()),
            Ok(permit) => permit,
            Err(Refusal::Broken(problem)) => return Err(problem.into()),
            Err(refusal) => {
                verdict.note("not_compared", format!("not compared with {url}: {refusal}"));
                return Ok(());
            }
        };

        let mut streams = archive.streams(session.key)?;
        streams.retain(|stream| !stream.is_side_file());
        let held = policy::permit(self.service, session, &upload, Asker::Service).err();
        if held.is_none() && !self.await_upload(session, &streams, self.stalled.contains(&url))? {
            self.stalled.insert(url.clone());
        }
        let cause =
            health.problem(&Subject::Upload(session.key)).map(|problem| problem.to_string());
        let upload = archive.upload(session.key)?.unwrap_or(upload);
        let compared = backends
            .get(&permit.account, &settings.current().config.network)
            .map_err(Into::into)
            .and_then(|backend| {
                let remote = Remote {
                    service: self.service,
                    backend,
                    id: upload.remote_id.clone(),
                    held,
                    cause,
                };
                remote.compare(session, &streams, &permit.redactor, verdict)
            });
        match compared.map_err(anyhow::Error::downcast::<Failure>) {
            Ok(()) => verdict.is_on_backend = upload.remote_id.is_some(),
            Err(Ok(Failure::SessionGone)) => {
                verdict.differs(
                    "deleted_on_backend",
                    format!(
                        "it is gone from {url}; the archive keeps it, and it is not sent again"
                    ),
                );
                archive.mark_deleted(session.key)?;
            }
            Err(Ok(failure @ (Failure::Server(_) | Failure::Invalid(_) | Failure::NotYours))) => {
                verdict.differs("not_compared", failure.problem_reading(&url).to_string());
            }
            Err(Ok(failure)) => {
                verdict.differs(
                    "not_compared",
                    format!(
                        "neither this nor any later session was compared with {}",
                        failure.problem_reading(&url)
                    ),
                );
                self.failed.insert(url);
            }
            Err(Err(error)) => return Err(error),
        }
        Ok(())
    }

    /// Lets the queue send what `streams` hold, and returns whether it did.
    fn await_upload(
        &self,
        session: &Session,
        streams: &[Stream],
        is_stalled: bool,
    ) -> anyhow::Result<bool> {
        let Service { archive, uploads, health, .. } = self.service;
        let (mut left_before, mut moved_at) = (None, Instant::now());
        loop {
            let sent = BTreeMap::from_iter(
                archive.streams(session.key)?.iter().map(|it| (it.key, it.uploaded_lines)),
            );
            let unsent = |stream: &Stream| {
                stream.lines.saturating_sub(sent.get(&stream.key).map_or(0, |lines| *lines))
            };
            let left: u64 = streams.iter().map(unsent).sum();
            let is_active = archive
                .upload(session.key)?
                .is_some_and(|upload| upload.state == UploadState::Active);
            if left == 0 || !is_active {
                return Ok(true);
            }
            match left_before.replace(left) {
                None => uploads.nudge(session.key, Nudge::Now),
                Some(before) if before != left => moved_at = Instant::now(),
                Some(_) => {}
            }
            let has_failed = health.problem(&Subject::Upload(session.key)).is_some();
            let patience = if has_failed { PATIENCE_AFTER_FAILURE } else { PATIENCE };
            if has_failed && is_stalled || moved_at.elapsed() > patience {
                return Ok(false);
            }
            std::thread::sleep(LOOK_EVERY);
        }
    }
}

/// One session on its backend. Its errors may be a [`Failure`].
struct Remote<'a> {
    service: &'a Service,
    backend: Arc<Backend>,
    /// None while nothing has been sent.
    id: Option<String>,
    /// Why lines are kept back on purpose.
    held: Option<Refusal>,
    /// Why the last upload failed.
    cause: Option<String>,
}

impl Remote<'_> {
    fn compare(
        &self,
        session: &Session,
        streams: &[Stream],
        redactor: &Redactor,
        verdict: &mut Verdict,
    ) -> anyhow::Result<()> {
        let Service { archive, backends, .. } = self.service;
        let mut theirs = BTreeMap::new();
        if let Some(id) = &self.id {
            let files = backends.block_on(self.backend.files(id))?;
            theirs.extend(files.into_iter().map(|file| (file.file_name, file.last_synced_line)));
        }
        // Read again, because a live session has grown on both sides meanwhile.
        for stream in archive.streams(session.key)?.iter().filter(|stream| !stream.is_side_file()) {
            let (name, ours) = (&stream.spec.name, stream.lines);
            let counted = theirs.remove(name).unwrap_or(0);
            let there = if counted > 0 { stream.our_count(counted) } else { 0 };
            if let Some(before) = streams.iter().find(|it| it.key == stream.key && there < it.lines)
            {
                self.report_lack(session, before, there, verdict);
            }
            if there > ours {
                report_surplus(name, there - ours, verdict);
            }
            if let Some(id) = self.id.as_ref().filter(|_| there.min(ours) > 0) {
                let download = backends.block_on(self.backend.download(id, name))?;
                self.compare_lines(stream, there.min(ours), download, redactor, verdict)?;
            }
        }
        theirs.retain(|_, lines| *lines > 0);
        theirs.iter().for_each(|(name, lines)| report_surplus(name, *lines, verdict));
        Ok(())
    }

    fn report_lack(&self, session: &Session, stream: &Stream, there: u64, verdict: &mut Verdict) {
        let (name, ours) = (&stream.spec.name, stream.lines);
        let lacks = format!("the backend has {there} of the {ours} lines of {name}");
        match (&self.held, &self.cause) {
            (Some(held), _) if there >= stream.uploaded_lines => {
                verdict.note("held", format!("{lacks}: {held}"))
            }
            (_, Some(cause)) => verdict.differs("backend_lacks_lines", format!("{lacks}: {cause}")),
            _ => verdict.differs(
                "backend_lacks_lines",
                format!("{lacks}; `confabctl save {}` sends the rest", session.id),
            ),
        }
    }

    /// Compares the first `count` of the archive's lines.
    fn compare_lines(
        &self,
        stream: &Stream,
        count: u64,
        mut download: Download,
        redactor: &Redactor,
        verdict: &mut Verdict,
    ) -> anyhow::Result<()> {
        let (Service { archive, backends, .. }, name) = (self.service, &stream.spec.name);
        // Not a `Failure`, because one long file's says nothing about the other sessions.
        let broke_off =
            |failure: Failure| anyhow!("cannot read {name} from the backend: {failure}");
        let theirs = std::iter::from_fn(|| {
            backends.block_on(download.next_line()).map_err(broke_off).transpose()
        });
        let theirs = theirs.fuse().take(stream.backend_count(count) as usize);
        let mut comparison = Comparison::new(theirs, redactor);
        archive.read_records(stream.key, 0, |number, record| {
            comparison.take(record).map(|()| number + 1 < count)
        })?;
        comparison.finish(name, verdict)
    }
}

fn report_surplus(name: &str, lines: u64, verdict: &mut Verdict) {
    let message = format!("the backend's {name} runs {lines} past the archive's last line");
    verdict.differs("backend_has_more_lines", message + "; another client or machine sent that");
}
