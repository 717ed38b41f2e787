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
const MAX_HELD_BYTES: usize = 256 << 20;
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

/// A reply that is read as it comes. One that breaks off is a failure, not an end.
pub struct Download {
    response: Response,
    /// What has come and is not handed out yet, from `start` on.
    buffer: Vec<u8>,
    start: usize,
}

impl Download {
    fn new(response: Response) -> Self {
        Self { response, buffer: Vec::new(), start: 0 }
    }

    /// The next piece, which can end anywhere. Read by pieces or by lines, not both.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>, Failure> {
        let piece = timeout(LONGEST_SILENCE, self.response.chunk()).await.map_err(|_| silent())?;
        Ok(piece.map_err(Failure::of_transport)?.map(Vec::from))
    }

    /// The next line, without its newline.
    pub async fn next_line(&mut self) -> Result<Option<Vec<u8>>, Failure> {
        let mut searched = 0;
        loop {
            let waiting = &self.buffer[self.start..];
            if let Some(found) = memchr::memchr(b'\n', &waiting[searched..]) {
                let line = waiting[..searched + found].to_vec();
                self.start += line.len() + 1;
                return Ok(Some(line));
            }
            searched = waiting.len();
            self.buffer.drain(..std::mem::take(&mut self.start));
            if !self.fill().await? {
                return Ok(Some(std::mem::take(&mut self.buffer)).filter(|last| !last.is_empty()));
            }
        }
    }

    /// Adds a piece to the buffer, or returns `false` at the end.
    async fn fill(&mut self) -> Result<bool, Failure> {
        if self.buffer.len() > MAX_HELD_BYTES {
            let limit = MAX_HELD_BYTES >> 20;
            return Err(Failure::Server(format!("it sent a line or a summary over {limit} MiB")));
        }
        Ok(self.next().await?.map(|piece| self.buffer.extend(piece)).is_some())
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

    pub async fn download(&self, id: &str, file_name: &str) -> Result<Download, Failure> {
        let path = ["sessions", id, "files", "download"];
        let request = || self.api(Method::GET, &path).query(&[("file_name", file_name)]);
        self.read(request).await.map(Download::new)
    }

    /// The JSON of the session's metadata and condensed transcript.
    pub async fn condensed(&self, id: &str, max_chars: Option<usize>) -> Result<Vec<u8>, Failure> {
        let path = ["sessions", id, "condensed-transcript"];
        let request = || self.api(Method::GET, &path).query(&[("max_chars", max_chars)]);
        let mut download = Download::new(self.read(request).await?);
        while download.fill().await? {}
        Ok(download.buffer)
    }

    /// The name of the agent whose session it is.
    pub async fn provider(&self, id: &str) -> Result<String, Failure> {
        #[derive(Deserialize)]
        struct Detail {
            provider: String,
        }
        let response = self.read(|| self.api(Method::GET, &["sessions", id])).await?;
        Self::parse(response).await.map(|detail: Detail| detail.provider)
    }

    /// The backend's id for one of this user's sessions, given the agent's.
    pub async fn id_of(&self, external_id: &str) -> Result<String, Failure> {
        #[derive(Deserialize)]
        struct Found {
            session_id: String,
        }
        let path = ["sessions", "by-external-id", external_id];
        let response = self.read(|| self.api(Method::GET, &path)).await?;
        Self::parse(response).await.map(|found: Found| found.session_id)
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
