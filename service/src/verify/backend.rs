//! Compares the archive with what a backend has, line by line.
//!
//! It asks only about sessions that are tied to the backend, and never through `init`, which
//! would make a deleted session anew.

use std::{
    collections::{BTreeMap, HashSet},
    io::{self, BufRead, BufReader, Read},
    sync::Arc,
    time::{Duration, Instant},
};

use confab_archive::{Session, Stream, Upload, UploadState};
use confab_redact::Redactor;

use super::{
    Verdict,
    likeness::{self, Likeness},
};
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
    /// Backends that need not be waited for again.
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
        if held.is_none()
            && !self.stalled.contains(&url)
            && !self.await_upload(session, &streams)?
        {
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
                verdict.differs("not_compared", failure.problem(&url).message);
            }
            Err(Ok(failure)) => {
                verdict.differs(
                    "not_compared",
                    format!(
                        "neither this nor any later session was compared with {}",
                        failure.problem(&url)
                    ),
                );
                self.failed.insert(url);
            }
            Err(Err(error)) => return Err(error),
        }
        Ok(())
    }

    /// Lets the queue send what `streams` hold, and returns whether it did.
    fn await_upload(&self, session: &Session, streams: &[Stream]) -> anyhow::Result<bool> {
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
            if moved_at.elapsed() > if has_failed { PATIENCE_AFTER_FAILURE } else { PATIENCE } {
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
        for stream in streams {
            let (name, ours) = (&stream.spec.name, stream.lines);
            let there = theirs.get(name).map_or(0, |lines| stream.our_count(*lines));
            if there < ours {
                let lacks = format!("the backend has {there} of the {ours} lines of {name}");
                match (&self.held, &self.cause) {
                    (Some(held), _) if there >= stream.uploaded_lines => {
                        verdict.note("held", format!("{lacks}: {held}"))
                    }
                    (_, Some(cause)) => {
                        verdict.differs("backend_lacks_lines", format!("{lacks}: {cause}"))
                    }
                    _ => verdict.differs(
                        "backend_lacks_lines",
                        format!("{lacks}; `confabctl save {}` sends the rest", session.id),
                    ),
                }
            }
        }
        // Read again, because a live session has grown on both sides meanwhile.
        let streams = archive.streams(session.key)?;
        for (name, there) in theirs.into_iter().filter(|(_, lines)| *lines > 0) {
            let stream = streams.iter().find(|stream| stream.spec.name == name);
            let (there, ours) =
                stream.map_or((there, 0), |stream| (stream.our_count(there), stream.lines));
            if there > ours {
                verdict.differs("backend_has_more_lines", format!("the backend has {there} lines of {name} and the archive {ours}; another client or machine has sent some"));
            }
            if let Some((stream, id)) = stream.zip(self.id.as_ref()) {
                let download = backends.block_on(self.backend.download(id, &name))?;
                self.compare_lines(stream, there.min(ours), download, redactor, verdict)?;
            }
        }
        Ok(())
    }

    fn compare_lines(
        &self,
        stream: &Stream,
        count: u64,
        download: Download,
        redactor: &Redactor,
        verdict: &mut Verdict,
    ) -> anyhow::Result<()> {
        let mut body =
            BufReader::new(Body { service: self.service, download, piece: io::Cursor::default() });
        // How many lines are alike in each way, and the number of the first.
        let (mut tally, mut line) = (BTreeMap::<Likeness, (u64, u64)>::new(), Vec::new());
        if stream.line_offset != 0 {
            let (name, ours) = (&stream.spec.name, stream.adopted_lines);
            let theirs = stream.backend_count(ours);
            let cause = "another client sent them, so they are not compared";
            let said = format!("the backend's first {theirs} lines of {name} stand for {ours}");
            verdict.note("renumbered", format!("{said}; {cause}"));
            (0..theirs).try_for_each(|_| body.skip_until(b'\n').map(drop))?;
        }
        self.service.archive.read_records(stream.key, stream.adopted_lines, |number, record| {
            if number >= count {
                return Ok(false);
            }
            line.clear();
            // A record that is a whole document has lines of its own.
            for _ in 0..=memchr::memchr_iter(b'\n', record).count() {
                body.read_until(b'\n', &mut line)?;
            }
            let theirs = line.strip_suffix(b"\n").unwrap_or(&line);
            tally.entry(likeness::of(theirs, record, redactor)).or_insert((0, number + 1)).0 += 1;
            Ok(true)
        })?;
        for (likeness, (lines, first)) in tally {
            let said = |what| {
                format!(
                    "{lines} of the backend's {count} lines of {}, from line {first} on: {what}",
                    stream.spec.name
                )
            };
            match likeness {
                Likeness::Same => {}
                Likeness::Reformatted => verdict.note("reformatted", said("the same records, reformatted as the Go client sends them")),
                Likeness::OtherRules => verdict.note("other_rules", said("redacted under other rules")),
                Likeness::Shortened => verdict.note("shortened", said("shortened to fit the backend's limit")),
                Likeness::Exposed => verdict.differs("exposed", said("sent under other rules, with text that today's would redact; if that is a secret, change it and delete the session there")),
                Likeness::Different => verdict.differs("content_differs", said("not what the archive has, which `confabctl show` prints")),
            }
        }
        Ok(())
    }
}

/// A download, for a thread that may block.
struct Body<'a> {
    service: &'a Service,
    download: Download,
    piece: io::Cursor<Vec<u8>>,
}

impl Read for Body<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.piece.fill_buf()?.is_empty() {
            let broke_off =
                |failure| io::Error::other(format!("the backend's reply broke off: {failure}"));
            let Some(piece) =
                self.service.backends.block_on(self.download.next()).map_err(broke_off)?
            else {
                break;
            };
            self.piece = io::Cursor::new(piece);
        }
        self.piece.read(buffer)
    }
}
