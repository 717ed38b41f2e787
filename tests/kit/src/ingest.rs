//! A stand-in for a metadata-only destination on loopback, which records what it is sent.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode, Uri},
};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};

use crate::{server::Server, wait_for};

pub struct Ingest {
    script: Arc<Mutex<Script>>,
    server: Server,
}

#[derive(Default)]
pub struct Script {
    /// Answers every request with this status, and a redirect's header.
    pub refusal: Option<u16>,
    /// Answers no request while this is set.
    pub stalls: bool,
    pub note: Option<String>,
    /// Each request's path, and its body if it was accepted.
    pub requests: Vec<(String, Option<Value>)>,
}

impl Ingest {
    pub const TOKEN: &str = "stand-in-ingest-key";
    pub const DEVICE: &str = "laptop";

    pub fn start() -> Self {
        let script = Arc::<Mutex<Script>>::default();
        let server = Server::start(Router::new().fallback(handle).with_state(script.clone()));
        Self { script, server }
    }

    pub fn url(&self) -> String {
        format!("http://{}/ingest", self.server.address)
    }

    pub fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock()
    }

    /// The bodies that this endpoint has accepted.
    pub fn received(&self, endpoint: &str) -> Vec<Value> {
        let path = format!("/ingest/{endpoint}");
        let requests = self.script().requests.clone().into_iter();
        requests.filter(|request| request.0 == path).filter_map(|request| request.1).collect()
    }

    #[track_caller]
    pub fn wait_ends(&self, count: usize) -> Vec<Value> {
        let enough = || Some(self.received("hook")).filter(|ends| ends.len() >= count);
        wait_for(&format!("the ingest server has {count} ends"), enough)
    }
}

async fn handle(
    State(script): State<Arc<Mutex<Script>>>,
    uri: Uri,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> (StatusCode, [(&'static str, &'static str); 1], String) {
    while script.lock().stalls {
        tokio::time::sleep(std::time::Duration::from_millis(5)).await;
    }
    let mut script = script.lock();
    let has = |name: &str, value: &str| headers.get(name).is_some_and(|header| header == value);
    let is_known = has("authorization", &format!("Bearer {}", Ingest::TOKEN))
        && has("x-featherlog-device", Ingest::DEVICE);
    let status = script.refusal.unwrap_or(if is_known { 200 } else { 401 });
    script.requests.push((uri.path().into(), (status == 200).then_some(body)));
    let reply = match (status, uri.path(), &script.note) {
        (200, "/ingest/handoff", Some(note)) => {
            json!({ "hookSpecificOutput": { "additionalContext": note } }).to_string()
        }
        (200, "/ingest/handoff", None) => "{}".into(),
        (200, ..) => String::new(),
        _ => format!("refused {}", Ingest::TOKEN),
    };
    (StatusCode::from_u16(status).unwrap(), [("location", "/elsewhere")], reply)
}
