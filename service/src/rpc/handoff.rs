//! The `Handoff` service.

use anyhow::Context;
use confab_archive::{NoteFilter, SessionFilter};
use confab_proto::rpc::{
    AddNoteRequest, Caller, CloseNotesRequest, Commits, HandoffReply, ListNotesRequest, Note,
    Notes, ReadSessionReply, ReadSessionRequest, RulesReply, SearchReply, SearchSessionsRequest,
    WorkReply, WorkRequest, handoff_server::Handoff,
};
use tonic::{Request, Response};

use super::{Replies, Reply, Rpc, history, status};
use crate::{
    Service,
    audience::Audience,
    handoff::{compose, notes, rules, sessions, work},
};

const SEARCH_HITS: u32 = 20;

impl Rpc {
    /// Answers with what `work` may tell the caller. It runs off the thread that answers hooks.
    async fn tell<T: Send + 'static>(
        &self,
        caller: Option<Caller>,
        work: impl FnOnce(&Service, &Audience) -> anyhow::Result<T> + Send + 'static,
    ) -> Reply<T> {
        let told = self.blocking(|service| work(service, &Audience::of_caller(service, caller)?));
        told.await.map(Response::new).map_err(status)
    }
}

#[tonic::async_trait]
impl Handoff for Rpc {
    async fn add_note(&self, request: Request<AddNoteRequest>) -> Reply<Note> {
        let AddNoteRequest { caller, kind, text } = request.into_inner();
        self.tell(caller, move |service, audience| {
            notes::add(service, audience, kind.parse()?, &text)
        })
        .await
    }

    type ListNotesStream = Replies<Note>;

    async fn list_notes(&self, request: Request<ListNotesRequest>) -> Reply<Self::ListNotesStream> {
        let ListNotesRequest { caller, kind, with_resolved } = request.into_inner();
        self.stream_blocking(move |service, sink| {
            let audience = Audience::of_caller(service, caller)?;
            let kind = kind.map(|name| name.parse()).transpose()?;
            let filter = NoteFilter { kind, with_resolved, ..NoteFilter::default() };
            let notes = audience.notes(service, filter)?;
            notes.iter().try_for_each(|note| sink.send_blocking(notes::message(&audience, note)))
        })
    }

    async fn close_notes(&self, request: Request<CloseNotesRequest>) -> Reply<Notes> {
        let CloseNotesRequest { caller, ids, delete } = request.into_inner();
        self.tell(caller, move |service, audience| {
            Ok(Notes { notes: notes::close(service, audience, &ids, delete)? })
        })
        .await
    }

    async fn get_handoff(&self, request: Request<Caller>) -> Reply<HandoffReply> {
        self.tell(Some(request.into_inner()), |service, audience| {
            let server_note = service.handoffs.server_note(audience);
            Ok(HandoffReply { text: compose(service, audience, server_note.as_deref())? })
        })
        .await
    }

    async fn get_rules(&self, request: Request<Caller>) -> Reply<RulesReply> {
        self.tell(Some(request.into_inner()), rules::current).await
    }

    async fn get_rule_history(&self, request: Request<Caller>) -> Reply<Commits> {
        self.tell(Some(request.into_inner()), |service, audience| {
            service.backends.block_on(rules::history(audience))
        })
        .await
    }

    async fn search_sessions(&self, request: Request<SearchSessionsRequest>) -> Reply<SearchReply> {
        let SearchSessionsRequest { caller, query } = request.into_inner();
        self.tell(caller, move |service, audience| {
            let filter = SessionFilter { limit: Some(SEARCH_HITS), ..SessionFilter::default() };
            history::search(service, &query, &filter, Some(&sessions::readable(service, audience)?))
        })
        .await
    }

    async fn read_session(&self, request: Request<ReadSessionRequest>) -> Reply<ReadSessionReply> {
        let mut request = request.into_inner();
        let caller = request.caller.take();
        self.tell(caller, move |service, audience| sessions::read(service, audience, &request))
            .await
    }

    async fn get_work(&self, request: Request<WorkRequest>) -> Reply<WorkReply> {
        let WorkRequest { caller, since, environment } = request.into_inner();
        self.tell(caller, move |service, audience| {
            let since = since.context("the request names no time")?;
            let mut work =
                service.backends.block_on(work::commits(audience, since, &environment))?;
            work::add_sessions(service, audience, &mut work)?;
            Ok(work)
        })
        .await
    }
}
