//! Compares a session's three copies: the agent's files, the archive and the backend.
//!
//! It runs on a blocking thread, and only reads from a backend.

mod backend;
mod likeness;
mod lines;
mod source;

use confab_archive::Session;

use crate::{Service, health::Subject};

#[derive(Default)]
pub struct Verdict {
    pub lines: u64,
    pub is_only_archived: bool,
    pub is_on_backend: bool,
    pub differences: Vec<Remark>,
    /// What differs for a known and harmless reason.
    pub notes: Vec<Remark>,
}

pub struct Remark {
    /// A fixed word for programs.
    pub kind: &'static str,
    pub message: String,
}

impl Verdict {
    fn differs(&mut self, kind: &'static str, message: String) {
        self.differences.push(Remark { kind, message });
    }

    fn note(&mut self, kind: &'static str, message: String) {
        self.notes.push(Remark { kind, message });
    }
}

/// One run, which remembers what its sessions share.
pub struct Verifier<'a> {
    service: &'a Service,
    sources: source::Sources<'a>,
    backends: Option<backend::Backends<'a>>,
}

impl<'a> Verifier<'a> {
    pub fn new(service: &'a Service, asks_backends: bool) -> Self {
        let backends = asks_backends.then(|| backend::Backends::new(service));
        Self { service, sources: source::Sources::new(service), backends }
    }

    /// A session that cannot be compared is a difference, and stops no other.
    pub fn session(&mut self, session: &Session) -> Verdict {
        let mut verdict = Verdict::default();
        if let Err(error) = self.compare(session, &mut verdict) {
            verdict.differs("not_compared", format!("{error:#}"));
        }
        verdict
    }

    fn compare(&mut self, session: &Session, verdict: &mut Verdict) -> anyhow::Result<()> {
        self.sources.compare(session, verdict)?;
        let streams = self.service.archive.streams(session.key)?;
        verdict.lines =
            streams.iter().filter(|stream| !stream.is_side_file()).map(|stream| stream.lines).sum();
        self.backends.as_mut().map_or(Ok(()), |backends| backends.compare(session, verdict))
    }

    /// What capture cannot take in, which may belong to no session that the archive knows.
    pub fn uncaptured(&self) -> Verdict {
        let mut verdict = Verdict::default();
        for (subject, problem) in self.service.health.problems() {
            if matches!(subject, Subject::Archive | Subject::Disk | Subject::File(_)) {
                verdict.differs("not_captured", problem.to_string());
            }
        }
        verdict
    }
}
