//! The `History` service.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashSet},
};

use confab_archive::{Session, SessionFilter, SessionKey};
use confab_index::{Snippet, Tokens};
use confab_proto::rpc::{
    self, ForgetReply, ForgetRequest, SearchHit, SearchReply, SearchRequest, SessionSummary, Span,
    StatsReply, StatsRequest, StatsRow, history_server::History,
};
use jiff::tz::{Offset, TimeZone};
use tonic::{Request, Response};

use super::{Reply, Rpc, lookup, status};
use crate::{
    Service,
    index::{self, Sum},
    originals, upload,
};

#[tonic::async_trait]
impl History for Rpc {
    async fn search(&self, request: Request<SearchRequest>) -> Reply<SearchReply> {
        let SearchRequest { query, filter } = request.into_inner();
        let reply =
            self.blocking(move |service| search(service, &query, &lookup::filter(filter)?, None));
        reply.await.map(Response::new).map_err(status)
    }

    async fn stats(&self, request: Request<StatsRequest>) -> Reply<StatsReply> {
        let reply = self.blocking(|service| stats(service, request.into_inner()));
        reply.await.map(Response::new).map_err(status)
    }

    async fn forget(&self, request: Request<ForgetRequest>) -> Reply<ForgetReply> {
        self.forget_session(request.into_inner()).await.map(Response::new).map_err(status)
    }
}

impl Rpc {
    async fn forget_session(&self, request: ForgetRequest) -> anyhow::Result<ForgetReply> {
        let session = self.resolve(&request.id, &lookup::filter(request.filter)?).await?;
        self.blocking(move |service| {
            let (reply, key) = (describe(service, &session)?, session.key);
            if !request.dry_run {
                originals::discard_imports(&service.paths, &session.id)?;
                let forgotten = service.capture.forget(session);
                index::purge(service, key)?;
                forgotten?;
            }
            Ok(reply)
        })
        .await
    }
}

/// Broken rules keep nobody from forgetting a session. It is then named by its id alone.
fn describe(service: &Service, session: &Session) -> anyhow::Result<ForgetReply> {
    let Ok(redactor) = service.settings.current().redactor.clone() else {
        let (id, agent) = (session.id.clone(), session.folder.agent.name().into());
        let session = Some(SessionSummary { id, agent, ..SessionSummary::default() });
        return Ok(ForgetReply { session, ..ForgetReply::default() });
    };
    let mut source_paths = Vec::new();
    for stream in service.archive.streams(session.key)? {
        let versions = service.archive.versions(stream.key)?.into_iter();
        let present = versions.map(|version| version.path).filter(|path| path.exists());
        source_paths
            .extend(present.map(|path| redactor.text(&path.to_string_lossy()).into_string()));
    }
    source_paths.dedup();
    let url = service.archive.upload(session.key)?.as_ref().and_then(upload::session_url);
    Ok(ForgetReply { session: Some(lookup::summary(session, &redactor)), source_paths, url })
}

pub(super) fn search(
    service: &Service,
    query: &str,
    filter: &SessionFilter,
    scope: Option<&HashSet<SessionKey>>,
) -> anyhow::Result<SearchReply> {
    let results = index::search(service, query, filter, scope)?;
    let redactor = service.settings.current().redactor.clone()?;
    let hits = results.hits.into_iter().map(|(session, snippets)| SearchHit {
        session: Some(lookup::summary(&session, &redactor)),
        snippets: snippets.into_iter().map(snippet).collect(),
    });
    Ok(SearchReply {
        hits: hits.collect(),
        sessions: results.sessions as u64,
        is_exhaustive: results.is_exhaustive,
        backlog: results.backlog,
    })
}

fn snippet(Snippet { kind, text, highlights, at, subagent_id }: Snippet) -> rpc::Snippet {
    let spans =
        highlights.iter().map(|span| Span { start: span.start as u32, end: span.end as u32 });
    let kind = kind.map_or("title", |kind| kind.name()).into();
    rpc::Snippet { kind, text, highlights: spans.collect(), at, subagent_id }
}

fn stats(service: &Service, request: StatsRequest) -> anyhow::Result<StatsReply> {
    let zone = match request.time_zone.and_then(|name| TimeZone::get(&name).ok()) {
        Some(zone) => zone,
        None => TimeZone::fixed(Offset::from_seconds(request.utc_offset_seconds)?),
    };
    let (stats, backlog) = index::stats(service, &lookup::filter(request.filter)?, &zone)?;
    let redactor = service.settings.current().redactor.clone()?;
    let mut projects = largest_first(stats.projects);
    for project in &mut projects {
        project.name = redactor.text(&project.name).into_string();
    }
    Ok(StatsReply {
        total: Some(row(("total", stats.total))),
        days: stats.days.into_iter().map(row).collect(),
        agents: largest_first(stats.agents),
        models: largest_first(stats.models),
        projects,
        backlog,
    })
}

fn largest_first(sums: BTreeMap<String, Sum>) -> Vec<StatsRow> {
    let mut rows: Vec<_> = sums.into_iter().map(row).collect();
    rows.sort_by_key(|row| Reverse((row.total_tokens, row.sessions)));
    rows
}

fn row((name, sum): (impl ToString, Sum)) -> StatsRow {
    let Tokens { input, cache_read, cache_write, output } = sum.tokens;
    StatsRow {
        name: name.to_string(),
        sessions: sum.sessions,
        input_tokens: input,
        cache_read_tokens: cache_read,
        cache_write_tokens: cache_write,
        output_tokens: output,
        total_tokens: input + cache_read + cache_write + output,
    }
}
