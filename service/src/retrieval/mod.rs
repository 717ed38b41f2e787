//! Reads a session back, from its backend or from the archive, and redacts what it reads.
//!
//! Everything here blocks, and belongs on a thread of its own.

mod condense;
mod locate;

use std::sync::Arc;

use anyhow::{Context, anyhow, ensure};
use condense::Condensed;
use confab_agents::{Carry, Item};
use confab_archive::{Session, Stream};
use confab_proto::{Agent, rpc::SessionFile};
use confab_redact::{Redacted, Redactor};
pub use locate::{Located, Wish};
use serde_json::{Value, json};

use crate::{
    Service,
    backend::{Backend, Failure},
    conversation, text,
    upload::{file_type, timestamp},
};

pub enum Origin {
    Archive(Box<Session>),
    Backend(Remote),
}

/// A session that a backend has just listed.
pub struct Remote {
    backend: Arc<Backend>,
    url: String,
    id: String,
    files: Vec<SessionFile>,
}

pub fn is_transcript(file: &SessionFile) -> bool {
    file.file_type == "transcript"
}

impl Origin {
    pub fn files(&self, service: &Service) -> anyhow::Result<Vec<SessionFile>> {
        match self {
            Self::Backend(remote) => Ok(remote.files.clone()),
            Self::Archive(session) => {
                let describe = |stream: Stream| SessionFile {
                    file_type: file_type(stream.spec.role).into(),
                    file_name: stream.spec.name,
                    lines: stream.lines,
                    updated_at: session.facts.active_at,
                };
                Ok(streams(service, session)?.map(describe).collect())
            }
        }
    }

    /// Calls `visit` with each line of one of [`Self::files`].
    pub fn read(
        &self,
        service: &Service,
        redactor: &Redactor,
        file: &SessionFile,
        mut visit: impl FnMut(Redacted<'_>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        match self {
            Self::Backend(remote) => remote.read(service, file, |line| visit(redactor.line(line))),
            Self::Archive(session) => {
                let stream = streams(service, session)?.find(|s| s.spec.name == file.file_name);
                let stream = stream.context("the session has left the archive")?;
                service.archive.read_records(stream.key, 0, |_, record| {
                    visit(redactor.line(record)).map(|()| true)
                })
            }
        }
    }

    /// The session's `metadata` and its condensed `transcript`, in the backend's shape.
    pub fn summary(
        &self,
        service: &Service,
        redactor: &Redactor,
        max_chars: Option<usize>,
    ) -> anyhow::Result<Value> {
        match self {
            Self::Backend(remote) => remote.summary(service, redactor, max_chars),
            Self::Archive(session) => {
                let mut condensed = Condensed::new(max_chars);
                conversation::walk(&service.archive, session, redactor, |step| {
                    condensed.add(step.entry);
                    Ok(true)
                })?;
                let metadata = metadata(service, session, redactor)?;
                Ok(json!({ "metadata": metadata, "transcript": condensed.finish() }))
            }
        }
    }
}

impl Remote {
    fn explain(&self, failure: Failure) -> anyhow::Error {
        anyhow!(failure.problem_reading(&self.url))
    }

    fn read(
        &self,
        service: &Service,
        file: &SessionFile,
        mut visit: impl FnMut(&[u8]) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let download = service.backends.block_on(self.backend.download(&self.id, &file.file_name));
        let mut download = download.map_err(|failure| self.explain(failure))?;
        let mut count = 0;
        while let Some(line) = service
            .backends
            .block_on(download.next_line())
            .map_err(|failure| self.explain(failure))?
        {
            count += 1;
            visit(&line)?;
        }
        ensure!(
            count >= file.lines,
            "backend {} sent {count} of the {} lines of {}; try again, or tell its administrator",
            self.url,
            file.lines,
            file.file_name
        );
        Ok(())
    }

    fn summary(
        &self,
        service: &Service,
        redactor: &Redactor,
        max_chars: Option<usize>,
    ) -> anyhow::Result<Value> {
        ensure!(self.files.iter().any(is_transcript), "it has no main transcript yet");
        let body = service.backends.block_on(self.backend.condensed(&self.id, max_chars));
        let body = body.map_err(|failure| self.explain(failure))?;
        let summary = serde_json::from_str::<Value>(&redactor.line(&body)).ok();
        let mut summary = summary
            .filter(|summary| summary["transcript"].is_string())
            .with_context(|| format!("{} did not answer as a Confab backend does", self.url))?;
        // The backend condenses one agent's format only.
        if summary["transcript"].as_str().is_some_and(condense::is_empty) {
            let provider = service.backends.block_on(self.backend.provider(&self.id));
            let provider = provider.map_err(|failure| self.explain(failure))?;
            if let Ok(agent) = provider.parse() {
                summary["transcript"] = self.condense(service, redactor, agent, max_chars)?.into();
            }
        }
        Ok(summary)
    }

    fn condense(
        &self,
        service: &Service,
        redactor: &Redactor,
        agent: Agent,
        max_chars: Option<usize>,
    ) -> anyhow::Result<String> {
        let format = confab_agents::format(agent);
        let mut condensed = Condensed::new(max_chars);
        let (mut carry, mut items) = (Carry::new(), Vec::new());
        for file in self.files.iter().filter(|file| is_transcript(file)) {
            self.read(service, file, |line| {
                format.read(redactor.line(line).as_bytes(), &mut carry, &mut items);
                for item in items.drain(..) {
                    if let Item::Entry(entry) = item {
                        condensed.add(entry);
                    }
                }
                Ok(())
            })?;
        }
        Ok(condensed.finish())
    }
}

/// The streams that a backend would have.
fn streams(
    service: &Service,
    session: &Session,
) -> anyhow::Result<impl Iterator<Item = Stream> + use<>> {
    let streams = service.archive.streams(session.key)?;
    Ok(streams.into_iter().filter(|stream| !stream.is_side_file() && stream.lines > 0))
}

fn metadata(service: &Service, session: &Session, redactor: &Redactor) -> anyhow::Result<Value> {
    let clean = |text: &str| redactor.text(text).into_string();
    let (facts, project) = (&session.facts, session.project.as_ref());
    let fields = confab_proto::without_nulls(json!({
        "session_id": session.id,
        "external_id": session.id,
        "title": text::title(session, redactor),
        "repo": project.and_then(|path| path.file_name()).map(|name| clean(&name.to_string_lossy())),
        "branch": facts.branch.as_deref().map(clean),
        "model": facts.model.as_deref().map(clean),
        "first_seen": facts.started_at.and_then(timestamp),
        "last_sync_at": facts.active_at.and_then(timestamp),
        "total_lines": streams(service, session)?.map(|stream| stream.lines).sum::<u64>(),
    }));
    Ok(fields.into())
}
