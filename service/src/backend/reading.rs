//! The endpoints that read a session back. They take the backend's id for it, and are outside the
//! uploads' request budget.

use std::time::Duration;

use reqwest::{Method, RequestBuilder, Response};
use serde::Deserialize;
use tokio::time::timeout;

use super::{Backend, Failure, backoff};

/// The backend gathers a whole file before it sends the first byte, and allows itself 30 s.
const LONGEST_SILENCE: Duration = Duration::from_secs(45);
/// A body of any size may take its time, as long as it keeps coming.
const NO_DEADLINE: Duration = Duration::from_secs(7 * 86_400);
/// A session with many files can use up the backend's burst of reads, which refills in 2 s.
const TRIES_WHEN_LIMITED: u32 = 6;

#[derive(Clone, Debug, Deserialize)]
pub struct RemoteFile {
    /// Whatever its uploader chose, so it is no safe path.
    pub file_name: String,
    pub file_type: String,
    pub last_synced_line: u64,
    pub updated_at: Option<jiff::Timestamp>,
}

/// A reply that is read piece by piece.
pub struct Download(Response);

impl Download {
    /// The next piece, which can end anywhere. A reply that breaks off is a failure, not an end.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>, Failure> {
        let piece = timeout(LONGEST_SILENCE, self.0.chunk()).await.map_err(|_| silent())?;
        Ok(piece.map_err(Failure::of_transport)?.map(Vec::from))
    }
}

impl Backend {
    pub async fn files(&self, id: &str) -> Result<Vec<RemoteFile>, Failure> {
        #[derive(Deserialize)]
        struct Listing {
            files: Vec<RemoteFile>,
        }
        let response = self.read(|| self.api(Method::GET, &["sessions", id, "files"])).await?;
        Self::parse(response).await.map(|listing: Listing| listing.files)
    }

    /// The file's lines, each with its newline.
    pub async fn download(&self, id: &str, file_name: &str) -> Result<Download, Failure> {
        let path = ["sessions", id, "files", "download"];
        let request = || self.api(Method::GET, &path).query(&[("file_name", file_name)]);
        self.read(request).await.map(Download)
    }

    async fn read(&self, request: impl Fn() -> RequestBuilder) -> Result<Response, Failure> {
        let mut tries = 1;
        loop {
            let sent = timeout(LONGEST_SILENCE, self.send(request().timeout(NO_DEADLINE)));
            match sent.await.map_err(|_| silent())? {
                Err(Failure::RateLimited(_)) if tries < TRIES_WHEN_LIMITED => {}
                answer => return answer,
            }
            tokio::time::sleep(backoff(tries)).await;
            tries += 1;
        }
    }
}

fn silent() -> Failure {
    Failure::Unreachable("it stopped answering".into())
}
