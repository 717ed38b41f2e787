//! The `Updates` service.

use confab_proto::{
    VERSION,
    config::Config,
    rpc::{LatestRequest, Release, WakeReply, WakeRequest, updates_server::Updates},
};
use tonic::{Request, Response};

use super::{Reply, Rpc, status};
use crate::update;

#[tonic::async_trait]
impl Updates for Rpc {
    async fn latest(&self, request: Request<LatestRequest>) -> Reply<Release> {
        let (paths, download) = (self.0.paths.clone(), request.get_ref().download);
        let work = self.0.backends.spawn(async move {
            let config = Config::load(&paths)?;
            let release = update::latest(&config).await?;
            let (latest, is_newer) = (release.version.clone(), release.is_newer());
            let dir = match download && is_newer {
                true => Some(update::download(&paths, &config, release).await?),
                false => None,
            };
            let downloaded_to = dir.map(|dir| dir.to_string_lossy().into());
            anyhow::Ok(Release { current: VERSION.into(), latest, is_newer, downloaded_to })
        });
        let release = async { work.await? }.await;
        // An automatic update has nobody else to tell.
        let release = release.inspect_err(|error| tracing::warn!("cannot update: {error:#}"));
        release.map(Response::new).map_err(status)
    }

    async fn wake(&self, _: Request<WakeRequest>) -> Reply<WakeReply> {
        self.0.check_for_update.notify_one();
        Ok(Response::new(WakeReply {}))
    }
}
