//! The metadata that travels with a session's lines: redacted, and within the backend's limits,
//! because one overlong value or NUL fails a whole request for good.

use confab_agents::Role;
use confab_archive::{Hash, Session, Shape, Stream};
use confab_proto::{Millis, without_nulls};
use confab_redact::{Redacted, Redactor};
use serde_json::{Map, Value, json};

use crate::{Service, text};

const MAX_SUMMARY_BYTES: usize = 2048;
const MAX_PROMPT_BYTES: usize = 4096;
const MAX_PATH_BYTES: usize = 8192;
const MAX_NAME_BYTES: usize = 255;

/// What `init` tells the backend.
pub struct Description {
    identity: Value,
    cwd: Option<String>,
    branch: Option<String>,
}

pub fn session(
    service: &Service,
    session: &Session,
    redactor: &Redactor,
) -> anyhow::Result<Description> {
    let streams = service.archive.streams(session.key)?;
    let transcript = streams.iter().find(|stream| stream.spec.role == Role::Transcript);
    let versions = transcript.map(|stream| service.archive.versions(stream.key)).transpose()?;
    let file = versions.into_iter().flatten().rfind(|version| version.shape != Shape::Inherited);
    // The backend wants a path even before the agent has made the file.
    let path = file.map_or_else(|| session.folder.data.clone(), |version| version.path);
    let clean_path =
        |path: &std::path::Path| clip(&redactor.text(&path.to_string_lossy()), MAX_PATH_BYTES);
    Ok(Description {
        identity: json!({
            "provider": session.folder.agent,
            "external_id": session.id,
            "transcript_path": clean_path(&path),
        }),
        cwd: session.facts.cwd.as_deref().map(clean_path),
        branch: session.facts.branch.clone(),
    })
}

impl Description {
    /// Differs when the backend should be told again.
    pub fn hash(&self) -> Hash {
        Hash::of(format!("{} {:?} {:?}", self.identity, self.cwd, self.branch))
    }

    pub fn bare(&self) -> Value {
        self.identity.clone()
    }

    pub fn with_metadata(&self, git_info: Option<Value>, redactor: &Redactor) -> Value {
        let name = |name: String| clip(&redactor.text(&name), MAX_NAME_BYTES);
        let mut request = self.bare();
        request["metadata"] = without_nulls(json!({
            "cwd": self.cwd,
            "hostname": whoami::hostname().ok().map(name),
            "username": whoami::username().ok().map(name),
            "git_info": git_info.and_then(|info| redact_json(&info, redactor)),
        }))
        .into();
        request
    }
}

pub fn summary(session: &Session, redactor: &Redactor) -> Option<String> {
    label(session.facts.title.as_ref().map(|title| &title.text), redactor, MAX_SUMMARY_BYTES)
}

pub fn chunk(session: &Session, stream: &Stream, redactor: &Redactor) -> Value {
    let facts = &session.facts;
    let mut metadata = match stream.spec.role {
        Role::Transcript => without_nulls(json!({
            "summary": summary(session, redactor),
            "first_user_message": label(facts.first_prompt.as_ref(), redactor, MAX_PROMPT_BYTES),
            "model": label(facts.model.as_ref(), redactor, MAX_NAME_BYTES),
            "created_at": facts.started_at.and_then(timestamp),
            "latest_message_at": facts.active_at.and_then(timestamp),
        })),
        _ => Map::new(),
    };
    if let Some(Value::Object(more)) =
        stream.spec.metadata.as_ref().and_then(|more| redact_json(more, redactor))
    {
        metadata.extend(more);
    }
    metadata.into()
}

pub fn end(remote_id: &str, at: Millis, reason: Option<&str>, redactor: &Redactor) -> Value {
    let reason = reason.map(|reason| clip(&redactor.text(reason), MAX_NAME_BYTES));
    json!({
        "session_id": remote_id,
        "event_type": "session_end",
        "timestamp": timestamp(at),
        "payload": without_nulls(json!({ "reason": reason })),
    })
}

/// `None` for an empty one, which the backend would keep in place of a later, real one.
fn label(text: Option<&String>, redactor: &Redactor, max_bytes: usize) -> Option<String> {
    Some(text::one_line(&redactor.text(text?), max_bytes)).filter(|label| !label.is_empty())
}

fn clip(text: &Redacted<'_>, max_bytes: usize) -> String {
    text[..text.floor_char_boundary(max_bytes)].replace('\0', "")
}

fn redact_json(value: &Value, redactor: &Redactor) -> Option<Value> {
    serde_json::from_str(&redactor.line(value.to_string().as_bytes()).replace("\\u0000", "")).ok()
}

pub fn timestamp(at: Millis) -> Option<String> {
    jiff::Timestamp::from_millisecond(at).ok().filter(|_| at > 0).map(|time| time.to_string())
}
