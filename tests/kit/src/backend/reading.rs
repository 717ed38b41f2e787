//! The stand-in's endpoints that read a session back.

use std::collections::HashMap;

use axum::{
    Json,
    extract::Query,
    http::Uri,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{
    Session, State,
    routes::{Refusal, by_id, no_route, no_session},
};
use crate::claude::joined;

const TIME: &str = "2026-01-02T15:04:05Z";

/// `path` is what follows `sessions/`.
pub fn route(state: &mut State, path: &[&str], uri: &Uri) -> Result<Response, Refusal> {
    let Query(query) = Query::<HashMap<String, String>>::try_from_uri(uri).unwrap();
    let answer = match *path {
        ["by-external-id", external_id] => {
            let session = state.sessions.iter().find(|session| session.external_id == external_id);
            json!({ "session_id": session.ok_or_else(no_session)?.id })
        }
        [id] => {
            let session = by_id(state, id)?;
            let mut detail = session.metadata.clone();
            detail.insert("provider".into(), json!(session.provider));
            detail.insert("external_id".into(), json!(session.external_id));
            detail.into()
        }
        [id, "github-links"] => json!({ "links": by_id(state, id)?.links }),
        [id, "files"] => {
            let files = by_id(state, id)?.files.iter().map(|(name, file)| {
                json!({
                    "file_name": name,
                    "file_type": file.file_type,
                    "last_synced_line": file.lines.len(),
                    "updated_at": TIME,
                })
            });
            json!({ "files": Vec::from_iter(files) })
        }
        [id, "files", "download"] => {
            let file = by_id(state, id)?.files.get(&query["file_name"]);
            let file = file.ok_or_else(|| Refusal(404, "File not found".into()))?;
            return Ok(joined(&file.lines).into_response());
        }
        [id, "condensed-transcript"] => {
            let max_chars = query.get("max_chars").map(|number| number.parse().unwrap());
            condensed(by_id(state, id)?, max_chars)?
        }
        _ => return Err(no_route()),
    };
    Ok(Json(answer).into_response())
}

/// Only the prompts of Claude Code's format.
fn condensed(session: &Session, max_chars: Option<usize>) -> Result<Value, Refusal> {
    let file = session.files.values().find(|file| file.file_type == "transcript");
    let file =
        file.ok_or_else(|| Refusal(404, "No transcript available for this session".into()))?;
    let prompt = |line: &String| {
        let line: Value = serde_json::from_str(line).ok()?;
        Some(format!("<user id=\"1\">\n{}\n</user>\n", line["message"]["content"].as_str()?))
    };
    let prompts: String = file.lines.iter().filter_map(prompt).collect();
    let transcript = format!("<transcript>\n{prompts}</transcript>");
    let cut = transcript.len().saturating_sub(max_chars.unwrap_or(usize::MAX));
    let title = ["summary", "first_user_message"].iter().find_map(|key| session.metadata.get(*key));
    let metadata = json!({
        "session_id": session.id,
        "external_id": session.external_id,
        "title": title,
        "first_seen": TIME,
        "total_lines": session.files.values().map(|file| file.lines.len()).sum::<usize>(),
    });
    Ok(
        json!({ "metadata": metadata, "transcript": transcript[transcript.ceil_char_boundary(cut)..] }),
    )
}
