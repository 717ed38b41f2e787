//! One connection to the service, and a typed client for each of its gRPC services.

use std::{io, path::PathBuf};

use confab_proto::{
    Paths,
    rpc::{
        MAX_MESSAGE_BYTES, accounts_client::AccountsClient, control_client::ControlClient,
        doctor_client::DoctorClient, handoff_client::HandoffClient, history_client::HistoryClient,
        hooks_client::HooksClient, originals_client::OriginalsClient,
        retrieval_client::RetrievalClient, sessions_client::SessionsClient,
        updates_client::UpdatesClient,
    },
};
use hyper_util::rt::TokioIo;
use tokio::net::UnixStream;
use tonic::transport::{Channel, Endpoint};

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("confabd is not running; start it with `confabctl service start`")]
    NotRunning,
    #[error("{} belongs to another user; remove it", .0.display())]
    Foreign(PathBuf),
    #[error("cannot connect to {}: {cause}; try `confabctl service restart`", .socket.display())]
    Failed { socket: PathBuf, cause: String },
}

#[derive(Clone)]
pub struct Client {
    channel: Channel,
}

impl Client {
    /// Connects to the running service. [`crate::launch`] starts one.
    pub async fn connect(paths: &Paths) -> Result<Self, ConnectError> {
        let socket = paths.socket();
        let failed = |cause: &dyn ToString| ConnectError::Failed {
            socket: socket.clone(),
            cause: cause.to_string(),
        };
        let stream = UnixStream::connect(&socket).await.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused => ConnectError::NotRunning,
            _ => failed(&error),
        })?;
        // A deep home's socket lies under /tmp, where anybody could have made one first.
        if stream.peer_cred().map_err(|error| failed(&error))?.uid()
            != rustix::process::getuid().as_raw()
        {
            return Err(ConnectError::Foreign(socket));
        }
        let mut stream = Some(TokioIo::new(stream));
        let once = tower::service_fn(move |_| {
            std::future::ready(stream.take().ok_or_else(|| io::Error::other("confabd has stopped")))
        });
        let channel = Endpoint::from_static("http://confabd").connect_with_connector(once).await;
        Ok(Self { channel: channel.map_err(|error| failed(&error))? })
    }

    pub fn hooks(&self) -> HooksClient<Channel> {
        HooksClient::new(self.channel.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn handoff(&self) -> HandoffClient<Channel> {
        HandoffClient::new(self.channel.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn control(&self) -> ControlClient<Channel> {
        ControlClient::new(self.channel.clone())
    }

    pub fn sessions(&self) -> SessionsClient<Channel> {
        SessionsClient::new(self.channel.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn doctor(&self) -> DoctorClient<Channel> {
        DoctorClient::new(self.channel.clone())
    }

    pub fn retrieval(&self) -> RetrievalClient<Channel> {
        RetrievalClient::new(self.channel.clone())
    }

    pub fn originals(&self) -> OriginalsClient<Channel> {
        OriginalsClient::new(self.channel.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn history(&self) -> HistoryClient<Channel> {
        HistoryClient::new(self.channel.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn updates(&self) -> UpdatesClient<Channel> {
        UpdatesClient::new(self.channel.clone())
    }

    pub fn accounts(&self) -> AccountsClient<Channel> {
        AccountsClient::new(self.channel.clone())
    }
}
