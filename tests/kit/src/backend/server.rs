//! The stand-in's HTTP: the layers in front of the routes, and the faults.

use std::{io, sync::Arc};

use axum::{
    Router,
    body::{Body, to_bytes},
    extract,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Redirect, Response},
};
use parking_lot::Mutex;
use serde_json::Value;

use super::{
    Fault, Request, State,
    routes::{self, Refusal},
};
use crate::server::Server;

pub fn start(state: Arc<Mutex<State>>) -> Server {
    Server::start(Router::new().fallback(handle).with_state(state))
}

async fn handle(
    extract::State(state): extract::State<Arc<Mutex<State>>>,
    request: extract::Request,
) -> Response {
    let (head, body) = request.into_parts();
    let Ok(body) = to_bytes(body, usize::MAX).await else { return broken() };
    let (method, path) = (head.method.as_str(), head.uri.path());
    let fault = {
        let mut state = state.lock();
        state.requests.push(Request {
            method: method.into(),
            path: path.into(),
            body: Value::Null,
        });
        if state.down {
            return broken();
        }
        let next = state.faults.iter().position(|(part, _)| path.contains(part));
        next.map(|index| state.faults.remove(index).1)
    };
    match fault {
        Some(Fault::Refuse(status, message)) => {
            return Refusal(status, message.into()).into_response();
        }
        Some(Fault::Plain(status, text)) => {
            return (StatusCode::from_u16(status).unwrap(), text).into_response();
        }
        Some(Fault::RetryAfter(seconds)) => {
            let header = [("retry-after", seconds.to_string())];
            return (StatusCode::TOO_MANY_REQUESTS, header).into_response();
        }
        Some(Fault::Redirect(url)) => return Redirect::permanent(&url).into_response(),
        Some(Fault::Hang) => return std::future::pending().await,
        Some(Fault::LoseReply) | None => {}
    }

    let mut state = state.lock();
    let answer = admit(&state, path, &head.headers, &body).and_then(|mut json| {
        let lines = json.as_object_mut().and_then(|fields| fields.remove("lines"));
        state.requests.last_mut().unwrap().body = json.clone();
        routes::route(&mut state, method, &head.uri, &json, lines)
    });
    if fault.is_some() { broken() } else { answer.into_response() }
}

/// Checks the key, the encoding and the size, and returns the body's JSON.
fn admit(state: &State, path: &str, headers: &HeaderMap, body: &[u8]) -> Result<Value, Refusal> {
    let header =
        |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let needs_key = path.starts_with("/api/") && !path.ends_with("/capabilities");
    if needs_key && header("authorization") != format!("Bearer {}", state.key) {
        return Err(Refusal(401, "Invalid API key".into()));
    }
    if body.is_empty() {
        return Ok(Value::Null);
    }
    if !header("content-type").starts_with("application/json") {
        return Err(Refusal(415, "Content-Type must be application/json".into()));
    }
    let is_compressed = path.contains("/sync/") && header("content-encoding") == "zstd";
    let body =
        if is_compressed { zstd::decode_all(body).unwrap_or_default() } else { body.to_vec() };
    let limit = if path.ends_with("/chunk") { state.max_body_bytes } else { 128 << 10 };
    let json = serde_json::from_slice(&body).ok().filter(|_| body.len() <= limit);
    json.ok_or_else(|| Refusal(400, "Invalid request body".into()))
}

fn broken() -> Response {
    let body = Body::from_stream(tokio_stream::once(Err::<Vec<u8>, _>(io::Error::other("fault"))));
    (StatusCode::OK, body).into_response()
}
