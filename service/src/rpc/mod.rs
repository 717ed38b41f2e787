//! The gRPC services: the only place that knows the wire format.
//!
//! All of them share one thread with the answers to hooks, so anything that can take time goes
//! through [`blocking`], [`stream_blocking`] or the network thread.

mod accounts;
mod control;
mod doctor;
mod handoff;
mod history;
mod hooks;
mod lookup;
mod originals;
mod retrieval;
mod save;
mod sessions;
mod show;
mod status;
mod updates;

use std::{pin::Pin, sync::Arc};

use confab_proto::rpc::{
    MAX_MESSAGE_BYTES, accounts_server::AccountsServer, control_server::ControlServer,
    doctor_server::DoctorServer, handoff_server::HandoffServer, history_server::HistoryServer,
    hooks_server::HooksServer, originals_server::OriginalsServer,
    retrieval_server::RetrievalServer, sessions_server::SessionsServer,
    updates_server::UpdatesServer,
};
pub use lookup::summary;
use tokio::{net::UnixStream, sync::mpsc};
use tokio_stream::{Stream, StreamExt, wrappers::ReceiverStream};
use tonic::{Response, Status, transport::Server};

use crate::Service;

type Reply<T> = Result<Response<T>, Status>;
type Replies<T> = Pin<Box<dyn Stream<Item = Result<T, Status>> + Send>>;

/// Implements each of the services.
#[derive(Clone)]
struct Rpc(Arc<Service>);

pub async fn serve(service: Arc<Service>, connections: mpsc::Receiver<UnixStream>) {
    let rpc = Rpc(service.clone());
    let hooks = HooksServer::new(hooks::HookRpc::new(service));
    let served = Server::builder()
        .add_service(hooks.max_decoding_message_size(MAX_MESSAGE_BYTES))
        .add_service(ControlServer::new(rpc.clone()))
        .add_service(DoctorServer::new(rpc.clone()))
        .add_service(HandoffServer::new(rpc.clone()))
        .add_service(RetrievalServer::new(rpc.clone()))
        .add_service(OriginalsServer::new(rpc.clone()))
        .add_service(HistoryServer::new(rpc.clone()))
        .add_service(SessionsServer::new(rpc.clone()))
        .add_service(UpdatesServer::new(rpc.clone()))
        .add_service(AccountsServer::new(rpc))
        .serve_with_incoming(ReceiverStream::new(connections).map(Ok::<_, std::io::Error>));
    if let Err(error) = served.await {
        tracing::error!("the gRPC server failed: {error}");
    }
}

/// The client prints the message, so it names the cause and the next step.
fn status(error: anyhow::Error) -> Status {
    Status::failed_precondition(format!("{error:#}"))
}

/// The sending end of a streamed reply. A send fails once the client has gone.
struct Sink<T>(mpsc::Sender<Result<T, Status>>);

impl<T> Sink<T> {
    async fn send(&self, reply: T) -> anyhow::Result<()> {
        self.0.send(Ok(reply)).await.map_err(|_| anyhow::anyhow!("the client has gone"))
    }

    fn send_blocking(&self, reply: T) -> anyhow::Result<()> {
        self.0.blocking_send(Ok(reply)).map_err(|_| anyhow::anyhow!("the client has gone"))
    }
}

impl Rpc {
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Service) -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<T> {
        let service = self.0.clone();
        tokio::task::spawn_blocking(move || work(&service)).await?
    }

    /// Streams what `work` sends. It waits while the client is not reading, which bounds memory.
    fn stream_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Service, &Sink<T>) -> anyhow::Result<()> + Send + 'static,
    ) -> Reply<Replies<T>> {
        let rpc = self.clone();
        stream(|sink| async move { rpc.blocking(move |service| work(service, &sink)).await })
    }
}

/// Streams what `work` sends, and then its error if it has one.
fn stream<T: Send + 'static, Work>(work: impl FnOnce(Sink<T>) -> Work) -> Reply<Replies<T>>
where
    Work: Future<Output = anyhow::Result<()>> + Send + 'static,
{
    let (sender, receiver) = mpsc::channel(2);
    let work = work(Sink(sender.clone()));
    tokio::spawn(async move {
        if let Err(error) = work.await {
            sender.send(Err(status(error))).await.ok();
        }
    });
    Ok(Response::new(Box::pin(ReceiverStream::new(receiver))))
}
