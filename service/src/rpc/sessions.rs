//! The `Sessions` service.

use confab_agents::EntryKind;
use confab_archive::Session;
use confab_proto::rpc::{
    self, ListReply, ListRequest, SaveRequest, SaveResult, ShowReply, ShowRequest,
    sessions_server::Sessions,
};
use tonic::Request;

use super::{Replies, Reply, Rpc, Sink, lookup, status, stream};
use crate::{
    Service,
    conversation::{self, Step},
    links,
};

const SESSIONS_PER_REPLY: usize = 200;
const TEXT_PER_REPLY: usize = 64 << 10;
const MAX_ENTRY_BYTES: usize = 1 << 20;

#[tonic::async_trait]
impl Sessions for Rpc {
    type ListStream = Replies<ListReply>;

    async fn list(&self, request: Request<ListRequest>) -> Reply<Self::ListStream> {
        let filter = lookup::filter(request.into_inner().filter).map_err(status)?;
        self.stream_blocking(move |service, sink| {
            let redactor = service.settings.current().redactor.clone()?;
            service.archive.sessions(&filter)?.chunks(SESSIONS_PER_REPLY).try_for_each(|page| {
                let sessions =
                    page.iter().map(|session| lookup::summary(session, &redactor)).collect();
                sink.send_blocking(ListReply { sessions })
            })
        })
    }

    type ShowStream = Replies<ShowReply>;

    async fn show(&self, request: Request<ShowRequest>) -> Reply<Self::ShowStream> {
        let ShowRequest { id, filter, commit } = request.into_inner();
        let filter = lookup::filter(filter).map_err(status)?;
        let session = match commit {
            Some(commit) => {
                links::session_of_commit(&self.0, commit.dir.as_ref(), &commit.revision).await
            }
            None => self.resolve(&id, &filter).await,
        };
        let session = session.map_err(status)?;
        self.stream_blocking(move |service, sink| show(service, &session, sink))
    }

    type SaveStream = Replies<SaveResult>;

    async fn save(&self, request: Request<SaveRequest>) -> Reply<Self::SaveStream> {
        let rpc = self.clone();
        stream(|sink| async move { rpc.save_sessions(request.into_inner(), &sink).await })
    }
}

fn show(service: &Service, session: &Session, sink: &Sink<ShowReply>) -> anyhow::Result<()> {
    let redactor = service.settings.current().redactor.clone()?;
    let links = service.archive.links(session.key)?;
    let mut reply = ShowReply {
        session: Some(lookup::summary(session, &redactor)),
        links: links.iter().map(|link| redactor.text(link).into_string()).collect(),
        entries: Vec::new(),
    };
    let mut text_bytes = 0;
    conversation::walk(&service.archive, session, &redactor, |Step { mut entry, depth }| {
        entry.text.truncate(entry.text.floor_char_boundary(MAX_ENTRY_BYTES));
        text_bytes += entry.text.len();
        let (kind, tool) = match entry.kind {
            EntryKind::Prompt => ("prompt", None),
            EntryKind::Reply => ("reply", None),
            EntryKind::Thinking => ("thinking", None),
            EntryKind::ToolCall { name, .. } => ("tool_call", Some(name)),
            EntryKind::ToolResult { .. } => ("tool_result", None),
            EntryKind::Event => ("event", None),
        };
        reply.entries.push(rpc::Entry {
            kind: kind.into(),
            text: entry.text,
            at: entry.at,
            tool,
            subagent_id: entry.subagent_id,
            depth,
        });
        if text_bytes >= TEXT_PER_REPLY {
            text_bytes = 0;
            sink.send_blocking(std::mem::take(&mut reply))?;
        }
        Ok(true)
    })?;
    sink.send_blocking(reply)
}
