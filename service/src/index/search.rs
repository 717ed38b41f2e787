//! Search, for `confabctl` and for agents.

use std::collections::HashSet;

use confab_archive::{Session, SessionFilter, SessionKey};
use confab_index::{Query, Snippet};

use crate::Service;

const DEFAULT_LIMIT: u32 = 10;

pub struct Results {
    /// The best first. The snippets are redacted, and the sessions' facts are not.
    pub hits: Vec<(Session, Vec<Snippet>)>,
    /// How many sessions matched.
    pub sessions: usize,
    /// False if the words are so common that older sessions were not searched.
    pub is_exhaustive: bool,
    /// How many files and sessions were not indexed yet.
    pub backlog: u64,
}

/// Searches the sessions that pass `filter`, whose limit counts the hits. With a `scope`, no
/// session outside it has any bearing on the results. It blocks.
pub fn search(
    service: &Service,
    query: &str,
    filter: &SessionFilter,
    scope: Option<&HashSet<SessionKey>>,
) -> anyhow::Result<Results> {
    let query = Query::parse(query)?;
    let (archive, limit) = (&service.archive, filter.limit.unwrap_or(DEFAULT_LIMIT));
    let (found, backlog) = super::ask(service, |index| {
        let mut sessions = archive.session_keys(filter)?;
        sessions.retain(|session| scope.is_none_or(|scope| scope.contains(session)));
        index.search(archive, &query, &sessions, limit as usize)
    })?;
    let hits = found.hits.into_iter().map(|hit| Ok((archive.session(hit.session)?, hit.snippets)));
    Ok(Results {
        hits: hits.collect::<anyhow::Result<_>>()?,
        sessions: found.sessions,
        is_exhaustive: found.is_exhaustive,
        backlog,
    })
}
