//! Calls a backend's API directly, to see what it has or to play another client.

use reqwest::{Client, Method};
use serde_json::{Value, json};

use crate::Backend;

pub struct Api {
    pub url: String,
    pub key: String,
}

impl Api {
    pub fn of(backend: &Backend) -> Self {
        Self { url: backend.url(), key: backend.key() }
    }

    /// The status and the JSON of the reply to a `GET` under `/api/v1/`.
    pub fn get(&self, path: &str) -> (u16, Value) {
        self.call(Method::GET, path, None)
    }

    pub fn post(&self, path: &str, body: &Value) -> (u16, Value) {
        self.call(Method::POST, path, Some(body))
    }

    /// Makes a session with these lines in its transcript, and returns the backend's id for it.
    #[track_caller]
    pub fn upload(&self, provider: &str, id: &str, file_name: &str, lines: &[String]) -> String {
        let init = json!({ "provider": provider, "external_id": id, "transcript_path": "/t" });
        let remote_id = self.post("sync/init", &init).1["session_id"].as_str().unwrap().to_owned();
        let (status, reply) = self.post("sync/chunk", &chunk(&remote_id, file_name, 1, lines));
        assert_eq!(status, 200, "{reply}");
        remote_id
    }

    fn call(&self, method: Method, path: &str, body: Option<&Value>) -> (u16, Value) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let client = Client::builder().no_proxy().build().unwrap();
        let mut request = client.request(method, format!("{}/api/v1/{path}", self.url));
        if let Some(body) = body {
            request = request.json(body);
        }
        runtime.block_on(async {
            let response = request.bearer_auth(&self.key).send().await.unwrap();
            (response.status().as_u16(), response.json().await.unwrap_or_default())
        })
    }
}

/// The body of a request that adds lines to a transcript.
pub fn chunk(remote_id: &str, file_name: &str, first_line: usize, lines: &[String]) -> Value {
    json!({
        "session_id": remote_id,
        "file_name": file_name,
        "file_type": "transcript",
        "first_line": first_line,
        "lines": lines,
    })
}
