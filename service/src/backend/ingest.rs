//! The endpoints of Featherlog's ingest contract, over the same client as a backend's.

use confab_redact::Redacted;
use reqwest::{Method, Response, header::CONTENT_TYPE};
use serde_json::Value;

use super::{Backend, Failure, api::read_bounded};

impl Backend {
    pub async fn ingest_end(&self, device: &str, body: Redacted<'_>) -> Result<(), Failure> {
        self.ingest("hook", device, body).await.map(drop)
    }

    /// The server's note, which can hold anything.
    pub async fn ingest_note(
        &self,
        device: &str,
        body: Redacted<'_>,
    ) -> Result<Option<String>, Failure> {
        let reply = read_bounded(self.ingest("handoff", device, body).await?).await?;
        let reply: Value = serde_json::from_slice(&reply)
            .map_err(|_| Failure::Server("its reply is not JSON".into()))?;
        Ok(reply["hookSpecificOutput"]["additionalContext"]
            .as_str()
            .map(|note| self.without_key(note)))
    }

    async fn ingest(
        &self,
        path: &str,
        device: &str,
        body: Redacted<'_>,
    ) -> Result<Response, Failure> {
        let request = self
            .authorized(Method::POST, &[path])
            .header("X-Featherlog-Device", device)
            .header(CONTENT_TYPE, "application/json");
        self.send(request.body(body.into_string())).await
    }
}
