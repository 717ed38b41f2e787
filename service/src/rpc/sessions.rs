//! The `Sessions` service.

use confab_proto::rpc::{
    ListReply, ListRequest, SaveRequest, SaveResult, ShowReply, ShowRequest,
    sessions_server::Sessions,
};
use tonic::Request;

use super::{Replies, Reply, Rpc, lookup, show, status, stream};
use crate::links;

const SESSIONS_PER_REPLY: usize = 200;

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
        self.stream_blocking(move |service, sink| show::send(service, &session, sink))
    }

    type SaveStream = Replies<SaveResult>;

    async fn save(&self, request: Request<SaveRequest>) -> Reply<Self::SaveStream> {
        let rpc = self.clone();
        stream(|sink| async move { rpc.save_sessions(request.into_inner(), &sink).await })
    }
}
