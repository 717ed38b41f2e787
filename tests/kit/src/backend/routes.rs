//! The stand-in's endpoints, with the real server's rules.

use axum::{
    Json,
    http::{StatusCode, Uri},
    response::{IntoResponse, Response},
};
use serde_json::{Map, Value, json};

use super::{Session, State, reading};

const LENGTH_LIMITS: [(&str, usize); 6] = [
    ("summary", 2048),
    ("first_user_message", 8192),
    ("cwd", 8192),
    ("model", 255),
    ("hostname", 255),
    ("username", 255),
];

pub struct Refusal(pub u16, pub String);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (StatusCode::from_u16(self.0).unwrap(), Json(json!({ "error": self.1 }))).into_response()
    }
}

type Answer = Result<Value, Refusal>;

pub fn route(
    state: &mut State,
    method: &str,
    uri: &Uri,
    body: &Value,
    lines: Option<Value>,
) -> Result<Response, Refusal> {
    if body.to_string().contains("\\u0000") {
        return Err(Refusal(500, "Failed to store a NUL".into()));
    }
    let path: Vec<_> = uri.path().trim_start_matches("/api/v1").split('/').skip(1).collect();
    let answer = match (method, &path[..]) {
        ("GET", ["auth", "validate"]) => {
            json!({ "valid": true, "user_id": 1, "email": "dev@example.com" })
        }
        ("GET", ["capabilities"]) => state.capabilities.clone().ok_or_else(no_route)?,
        ("POST", ["sync", "init"]) => init(state, body)?,
        ("POST", ["sync", "chunk"]) => chunk(state, body, lines.unwrap_or_default())?,
        ("POST", ["sync", "event"]) => {
            required(body, "timestamp")?;
            by_id(state, required(body, "session_id")?)?.events.push(body.clone());
            json!({ "success": true })
        }
        ("PATCH", ["sessions", external_id, "summary"]) => {
            check_lengths(body)?;
            let session =
                state.sessions.iter_mut().find(|session| session.external_id == *external_id);
            session
                .ok_or_else(no_session)?
                .metadata
                .insert("summary".into(), body["summary"].clone());
            json!({ "status": "ok" })
        }
        ("POST", ["sessions", id, "github-links"]) => {
            required(body, "url")?;
            by_id(state, id)?.links.push(body.clone());
            return Ok((StatusCode::CREATED, Json(body.clone())).into_response());
        }
        ("GET", ["sessions", rest @ ..]) => return reading::route(state, rest, uri),
        ("POST", ["auth", "device", "code"]) => json!({
            "device_code": "0".repeat(64),
            "user_code": "WXYZ-2345",
            "verification_uri": "https://confab.example.com/auth/device",
            "expires_in": 300,
            "interval": 1,
        }),
        ("POST", ["auth", "device", "token"]) => {
            required(body, "device_code")?;
            json!({ "access_token": state.key, "token_type": "Bearer" })
        }
        _ => return Err(no_route()),
    };
    Ok(Json(answer).into_response())
}

fn init(state: &mut State, body: &Value) -> Answer {
    let (external_id, provider) =
        (required(body, "external_id")?, body["provider"].as_str().unwrap_or("claude-code"));
    if !["claude-code", "codex", "opencode", "cursor"].contains(&provider) {
        return Err(Refusal(400, format!("unknown provider {provider:?}")));
    }
    let transcript_path = required(body, "transcript_path")?;
    check_lengths(&body["metadata"])?;
    let is_this =
        |session: &Session| session.external_id == external_id && session.provider == provider;
    if !state.sessions.iter().any(is_this) {
        state.sessions_made += 1;
        let id = format!("5e551011-0000-4000-8000-{:012}", state.sessions_made);
        state.sessions.push(Session {
            id,
            provider: provider.into(),
            external_id: external_id.into(),
            ..Session::default()
        });
    }
    let session = state.sessions.iter_mut().find(|session| is_this(session)).unwrap();
    if session.metadata.remove("cwd").is_some() && body["metadata"]["cwd"].is_null() {
        state.warnings.push(format!("init erased the cwd of {external_id}"));
    }
    session.transcript_path = transcript_path.into();
    session.metadata.extend(body["metadata"].as_object().cloned().unwrap_or_default());
    let files = session
        .files
        .iter()
        .map(|(name, file)| (name.clone(), json!({ "last_synced_line": file.lines.len() })));
    Ok(json!({ "session_id": session.id, "provider": provider, "files": Map::from_iter(files) }))
}

fn chunk(state: &mut State, body: &Value, lines: Value) -> Answer {
    let (name, file_type) = (required(body, "file_name")?, required(body, "file_type")?);
    let lines: Vec<String> = serde_json::from_value(lines).unwrap_or_default();
    if lines.is_empty() {
        return Err(Refusal(400, "lines array cannot be empty".into()));
    }
    check_lengths(&body["metadata"])?;
    let max_chunks = state.max_chunks;
    let session = by_id(state, required(body, "session_id")?)?;
    if session.provider != "codex" && !body["metadata"]["codex_rollout"].is_null() {
        return Err(Refusal(400, "codex_rollout is only for codex sessions".into()));
    }
    let (stored, chunks) =
        session.files.get(name).map_or((0, 0), |file| (file.lines.len(), file.chunks));
    if body["first_line"] != stored + 1 {
        return Err(Refusal(
            400,
            format!("first_line must be {} (got {})", stored + 1, body["first_line"]),
        ));
    }
    if chunks >= max_chunks {
        return Err(Refusal(400, "File has too many chunks".into()));
    }

    let parser_limit = if session.provider == "codex" { 4 << 20 } else { 10 << 20 };
    let is_harmful = lines.iter().any(|line| line.len() >= parser_limit || line.contains('\n'));
    let file = session.files.entry(name.into()).or_default();
    (file.file_type, file.metadata, file.chunks) =
        (file_type.into(), body["metadata"].clone(), chunks + 1);
    file.lines.extend(lines);
    let last_synced_line = file.lines.len();
    for (field, value) in
        body["metadata"].as_object().filter(|_| file_type == "transcript").into_iter().flatten()
    {
        if field != "first_user_message" || !session.metadata.contains_key(field) {
            session.metadata.insert(field.clone(), value.clone());
        }
    }
    if is_harmful {
        state.warnings.push(format!("{name} has a line that breaks the server's parser"));
    }
    Ok(json!({ "last_synced_line": last_synced_line }))
}

fn check_lengths(fields: &Value) -> Result<(), Refusal> {
    let too_long = LENGTH_LIMITS
        .iter()
        .find(|(name, limit)| fields[name].as_str().is_some_and(|text| text.len() > *limit));
    too_long.map_or(Ok(()), |(name, _)| Err(Refusal(400, format!("{name} exceeds maximum length"))))
}

fn required<'a>(body: &'a Value, name: &str) -> Result<&'a str, Refusal> {
    body[name]
        .as_str()
        .filter(|text| !text.is_empty())
        .ok_or_else(|| Refusal(400, format!("{name} is required")))
}

pub fn by_id<'a>(state: &'a mut State, id: &str) -> Result<&'a mut Session, Refusal> {
    state.sessions.iter_mut().find(|session| session.id == id).ok_or_else(no_session)
}

pub fn no_session() -> Refusal {
    Refusal(404, "Session not found".into())
}

pub fn no_route() -> Refusal {
    Refusal(404, "404 page not found".into())
}
