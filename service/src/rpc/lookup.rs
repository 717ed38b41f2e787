//! Turns what a user typed into sessions, and sessions into what a user reads.

use anyhow::bail;
use confab_archive::{Session, SessionFilter};
use confab_proto::rpc::{self, SessionSummary};
use confab_redact::Redactor;

use super::Rpc;
use crate::{Service, capture::Scope, text};

const CANDIDATES_SHOWN: usize = 5;

pub fn filter(filter: Option<rpc::SessionFilter>) -> anyhow::Result<SessionFilter> {
    let rpc::SessionFilter { agent, dir, project, branch, active_since, started_before, limit } =
        filter.unwrap_or_default();
    Ok(SessionFilter {
        agent: agent.map(|name| name.parse()).transpose()?,
        dir: dir.map(Into::into),
        project,
        branch,
        active_since,
        started_before,
        limit,
    })
}

impl Rpc {
    /// The one session that `prefix` names. One that is not archived yet is looked for on disk.
    pub(super) async fn resolve(
        &self,
        prefix: &str,
        filter: &SessionFilter,
    ) -> anyhow::Result<Session> {
        let find = || {
            let (prefix, filter) = (prefix.to_owned(), filter.clone());
            self.blocking(move |service| find(service, &prefix, &filter))
        };
        if let Some(session) = find().await? {
            return Ok(session);
        }
        let mut catch_up = self.0.capture.catch_up(Scope::Everything);
        loop {
            let look_again = std::time::Duration::from_millis(10);
            let finished = tokio::time::timeout(look_again, catch_up.finished()).await.is_ok();
            match find().await? {
                // A shorter prefix may yet turn out to be ambiguous.
                Some(session) if finished || session.id == prefix => return Ok(session),
                None if finished => {
                    bail!("no session's id starts with {prefix:?}; `confabctl list` shows the ids")
                }
                _ => {}
            }
        }
    }
}

pub fn find(
    service: &Service,
    prefix: &str,
    filter: &SessionFilter,
) -> anyhow::Result<Option<Session>> {
    // `list` in the Go client ends ids with dots, and people paste them.
    let prefix = prefix.trim().trim_end_matches(['.', '…']);
    anyhow::ensure!(!prefix.is_empty(), "the session id is empty; `confabctl list` shows the ids");
    let mut sessions = service.archive.sessions_by_prefix(prefix, filter)?;
    if sessions.iter().any(|session| session.id == prefix) {
        sessions.retain(|session| session.id == prefix);
    }
    if sessions.len() > 1 {
        let describe =
            |session: &Session| format!("\n  {} in {}", session.id, session.folder.dir.display());
        let candidates: String = sessions.iter().take(CANDIDATES_SHOWN).map(describe).collect();
        bail!(
            "{prefix:?} matches {} sessions; give more of the id, or --provider and --config-dir:{candidates}",
            sessions.len()
        );
    }
    Ok(sessions.pop())
}

pub fn summary(session: &Session, redactor: &Redactor) -> SessionSummary {
    let clean = |text: &str| redactor.text(text).into_string();
    SessionSummary {
        id: session.id.clone(),
        agent: session.folder.agent.name().into(),
        title: text::title(session, redactor),
        project: session.project.as_ref().map(|path| clean(&path.to_string_lossy())),
        branch: session.facts.branch.as_deref().map(clean),
        model: session.facts.model.as_deref().map(clean),
        started_at: session.facts.started_at,
        active_at: session.facts.active_at,
    }
}
