//! The backend's endpoints. Every reply is read up to a limit, and every request has a deadline.

use std::{collections::HashMap, time::Duration};

use confab_archive::Hash;
use parking_lot::Mutex;
use reqwest::{
    Client, Method, RequestBuilder, Response,
    header::{CONTENT_ENCODING, CONTENT_TYPE, RETRY_AFTER},
};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Map, Value, json};
use tokio::{sync::Semaphore, time::Instant};
use url::Url;

use super::{Failure, pace::Pace};

const TIMEOUT: Duration = Duration::from_secs(15);
/// A chunk gets another second for each this many bytes.
const SLOW_BYTES_PER_SECOND: u64 = 32 << 10;
const MAX_REPLY_BYTES: usize = 8 << 20;
const MAX_MESSAGE_CHARS: usize = 200;
const CAPABILITIES_HOLD_FOR: Duration = Duration::from_secs(600);
const CONCURRENT_SESSIONS: usize = 8;

pub struct Backend {
    client: Client,
    base: Url,
    key: String,
    capabilities: Mutex<Option<(Instant, Map<String, Value>)>>,
    pub pace: Pace,
    /// A session holds one while it sends.
    pub slots: Semaphore,
}

#[derive(Deserialize)]
pub struct Init {
    pub session_id: String,
    #[serde(default)]
    files: Option<HashMap<String, SyncedFile>>,
}

#[derive(Deserialize)]
struct SyncedFile {
    last_synced_line: u32,
}

impl Init {
    pub fn lines_by_name(&self) -> HashMap<String, u64> {
        self.files
            .iter()
            .flatten()
            .map(|(name, file)| (name.clone(), file.last_synced_line.into()))
            .collect()
    }
}

#[derive(Deserialize)]
pub struct DeviceCode {
    pub device_code: String,
    pub user_code: String,
    pub verification_uri: String,
    pub expires_in: u32,
    pub interval: u32,
}

impl Backend {
    pub(super) fn new(client: Client, base: Url, key: &str) -> Self {
        let slots = Semaphore::new(CONCURRENT_SESSIONS);
        Self {
            client,
            base,
            key: key.into(),
            capabilities: Mutex::default(),
            pace: Pace::new(),
            slots,
        }
    }

    pub fn key_hash(&self) -> Hash {
        Hash::of(&self.key)
    }

    pub async fn init(&self, description: &Value) -> Result<Init, Failure> {
        let init: Init =
            self.paced(self.api(Method::POST, &["sync", "init"]).json(description)).await?;
        // It ends up in URLs and in shell commands.
        let is_plain =
            init.session_id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        if !is_plain || !(1..=64).contains(&init.session_id.len()) {
            return Err(Failure::Server("its session id is malformed".into()));
        }
        Ok(init)
    }

    /// Sends a zstd body, and returns how many lines of the file the backend then has.
    pub async fn chunk(&self, body: Vec<u8>) -> Result<u64, Failure> {
        let request = self
            .api(Method::POST, &["sync", "chunk"])
            .timeout(TIMEOUT + Duration::from_secs(body.len() as u64 / SLOW_BYTES_PER_SECOND))
            .header(CONTENT_TYPE, "application/json")
            .header(CONTENT_ENCODING, "zstd")
            .body(body);
        self.paced(request).await.map(|file: SyncedFile| file.last_synced_line.into())
    }

    pub async fn event(&self, event: &Value) -> Result<(), Failure> {
        self.paced(self.api(Method::POST, &["sync", "event"]).json(event))
            .await
            .map(|IgnoredAny| ())
    }

    pub async fn set_summary(&self, external_id: &str, summary: &str) -> Result<(), Failure> {
        let request = self.api(Method::PATCH, &["sessions", external_id, "summary"]);
        self.paced(request.json(&json!({ "summary": summary }))).await.map(|IgnoredAny| ())
    }

    pub async fn add_link(&self, session_id: &str, url: &str) -> Result<(), Failure> {
        let request = self.api(Method::POST, &["sessions", session_id, "github-links"]);
        self.paced(request.json(&json!({ "url": url, "source": "cli_hook" })))
            .await
            .map(|IgnoredAny| ())
    }

    pub async fn supports(&self, capability: &str) -> Result<bool, Failure> {
        let known =
            self.capabilities.lock().clone().filter(|(at, _)| at.elapsed() < CAPABILITIES_HOLD_FOR);
        let capabilities = match known {
            Some((_, capabilities)) => capabilities,
            None => {
                let capabilities = match self.call(self.api(Method::GET, &["capabilities"])).await {
                    // An older server has none.
                    Err(Failure::WrongAddress(_)) => Map::new(),
                    answer => answer?,
                };
                self.capabilities.lock().insert((Instant::now(), capabilities)).1.clone()
            }
        };
        Ok(capabilities.get(capability) == Some(&Value::Bool(true)))
    }

    /// The email address of the key's owner.
    pub async fn check_key(&self) -> Result<String, Failure> {
        #[derive(Deserialize)]
        struct Owner {
            email: String,
        }
        let request = self.api(Method::GET, &["auth", "validate"]).timeout(Duration::from_secs(5));
        self.call(request).await.map(|owner: Owner| owner.email)
    }

    pub async fn device_code(&self, key_name: &str) -> Result<DeviceCode, Failure> {
        let request = self.request(Method::POST, &["auth", "device", "code"]);
        self.call(request.json(&json!({ "key_name": key_name }))).await
    }

    pub async fn device_token(&self, device_code: &str) -> Result<String, Failure> {
        #[derive(Deserialize)]
        struct Token {
            access_token: String,
        }
        let request = self.request(Method::POST, &["auth", "device", "token"]);
        self.call(request.json(&json!({ "device_code": device_code })))
            .await
            .map(|token: Token| token.access_token)
    }

    pub(super) fn api(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.authorized(method, &[&["api", "v1"], path].concat())
    }

    pub(super) fn authorized(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.request(method, path).bearer_auth(&self.key)
    }

    fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.base.clone();
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().extend(path);
        self.client.request(method, url).timeout(TIMEOUT)
    }

    /// For the upload queue's requests, which share one budget and one pause.
    async fn paced<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Failure> {
        self.pace.take_turn().await;
        let result = self.call(request).await;
        self.pace.record(result.as_ref().err());
        result
    }

    async fn call<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Failure> {
        Self::parse(self.send(request).await?).await
    }

    pub(super) async fn parse<T: DeserializeOwned>(response: Response) -> Result<T, Failure> {
        let body = read_bounded(response).await?;
        // Such as a captive portal's page.
        serde_json::from_slice(&body)
            .map_err(|_| Failure::Unreachable("the reply is not a Confab backend's".into()))
    }

    pub(super) async fn send(&self, request: RequestBuilder) -> Result<Response, Failure> {
        let response = request.send().await.map_err(Failure::of_transport)?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let retry_after =
            response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let body = read_bounded(response).await.unwrap_or_default();
        Err(Failure::of_reply(status, self.message_in(&body), retry_after.map(Duration::from_secs)))
    }

    /// An error's text, fit for a log and a terminal.
    fn message_in(&self, body: &[u8]) -> String {
        #[derive(Deserialize)]
        struct Refusal {
            error: String,
        }
        let text = serde_json::from_slice(body).map_or_else(
            |_| String::from_utf8_lossy(body).into(),
            |refusal: Refusal| refusal.error,
        );
        let text = self.without_key(&text);
        text.trim().chars().filter(|c| !c.is_control()).take(MAX_MESSAGE_CHARS).collect()
    }

    pub(super) fn without_key(&self, text: &str) -> String {
        if self.key.is_empty() { text.into() } else { text.replace(&self.key, "<key>") }
    }
}

pub(super) async fn read_bounded(mut response: Response) -> Result<Vec<u8>, Failure> {
    let mut body = Vec::new();
    while let Some(piece) = response.chunk().await.map_err(Failure::of_transport)? {
        body.extend_from_slice(&piece);
        if body.len() > MAX_REPLY_BYTES {
            return Err(Failure::Server(format!(
                "its reply is over {} MiB",
                MAX_REPLY_BYTES >> 20
            )));
        }
    }
    Ok(body)
}
