//! Serves a stand-in on loopback.

use std::net::SocketAddr;

use axum::Router;
use tokio::{net::TcpListener, sync::oneshot};

/// Dropping it stops the server.
pub struct Server {
    pub address: SocketAddr,
    _stop: oneshot::Sender<()>,
}

impl Server {
    pub fn start(app: Router) -> Self {
        Self::start_with(|listener| async { axum::serve(listener, app).await.unwrap() })
    }

    pub fn start_with<Serving>(serve: impl FnOnce(TcpListener) -> Serving + Send + 'static) -> Self
    where
        Serving: Future<Output = ()> + Send + 'static,
    {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let address = listener.local_addr().unwrap();
        let (stop, stopped) = oneshot::channel();
        std::thread::spawn(move || {
            let runtime =
                tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.spawn(async { serve(TcpListener::from_std(listener).unwrap()).await });
            runtime.block_on(stopped).ok();
        });
        Self { address, _stop: stop }
    }
}
