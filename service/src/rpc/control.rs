//! The `Control` service.

use std::time::Duration;

use confab_proto::rpc::{
    CatchUpProgress, CatchUpRequest, IdentifyRequest, Identity, Reach, StatusReply, StatusRequest,
    StopReply, StopRequest, control_server::Control,
};
use tonic::{Request, Response};

use super::{Replies, Reply, Rpc, Sink, status, stream};
use crate::{Service, capture::Scope, policy};

const PROGRESS_EVERY: Duration = Duration::from_millis(100);

pub fn identity(service: &Service) -> Identity {
    Identity {
        version: confab_proto::VERSION.into(),
        pid: std::process::id(),
        started_at: service.started_at,
        program: std::env::current_exe().unwrap_or_default().to_string_lossy().into(),
    }
}

async fn wait_for(
    service: &Service,
    sink: &Sink<CatchUpProgress>,
    scope: Scope,
) -> anyhow::Result<()> {
    let mut catch_up = service.capture.catch_up(scope);
    while tokio::time::timeout(PROGRESS_EVERY, catch_up.finished()).await.is_err() {
        sink.send(CatchUpProgress { files_left: catch_up.files_left() }).await?;
    }
    Ok(())
}

#[tonic::async_trait]
impl Control for Rpc {
    async fn identify(&self, _: Request<IdentifyRequest>) -> Reply<Identity> {
        Ok(Response::new(identity(&self.0)))
    }

    async fn status(&self, _: Request<StatusRequest>) -> Reply<StatusReply> {
        self.blocking(super::status::report).await.map(Response::new).map_err(status)
    }

    type CatchUpStream = Replies<CatchUpProgress>;

    async fn catch_up(&self, request: Request<CatchUpRequest>) -> Reply<Self::CatchUpStream> {
        let (service, reach) = (self.0.clone(), request.get_ref().reach());
        let scope = match reach {
            Reach::Uploading if service.archive.has_active_uploads().map_err(status)? => {
                Scope::Everything
            }
            Reach::Uploading | Reach::Live | Reach::UnderWay => Scope::Live,
            Reach::Everything => Scope::Everything,
        };
        stream(move |sink| async move {
            wait_for(&service, &sink, scope).await?;
            // Only now does a service that has just started know how many files are left.
            if reach == Reach::UnderWay && service.capture.files_left() > 0 {
                wait_for(&service, &sink, Scope::Everything).await?;
            }
            if reach == Reach::Uploading {
                policy::hold_excluded(&service)?;
            }
            Ok(())
        })
    }

    async fn stop(&self, _: Request<StopRequest>) -> Reply<StopReply> {
        self.0.stop.notify_one();
        Ok(Response::new(StopReply {}))
    }
}
