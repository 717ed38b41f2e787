//! What is worth keeping of a hook event: ids, paths, link facts and where the session may upload.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Claims, Event, Payload};
use crate::{Agent, Environment, Folder, Millis, config::Config, paths::resolve};

const MAX_LABEL_BYTES: usize = 255;

/// Holds no prompt and no tool output, so it can be spooled.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notice {
    pub at: Millis,
    pub event: Event,
    pub folder: Folder,
    pub session_id: String,
    /// As the payload gave it, and so not to be trusted.
    pub transcript_path: Option<PathBuf>,
    pub cwd: Option<PathBuf>,
    /// The session works in all of these, so an exclusion of any covers it.
    pub workspace_roots: Vec<PathBuf>,
    pub model: Option<String>,
    /// Why the session ended.
    pub reason: Option<String>,
    /// Decided when the hook fired, so that a later login cannot claim the session.
    pub binding: Option<Binding>,
    /// Filled in by the caller, because reading them takes a shell parser.
    pub claims: Option<Claims>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Binding {
    pub backend_url: String,
    pub logged_in: bool,
}

impl Notice {
    /// A hash of what this says, whichever event said it and whenever.
    pub fn subject(&self) -> u64 {
        let timeless = Self { at: 0, event: Event::SessionStart, ..self.clone() };
        xxhash_rust::xxh3::xxh3_64(format!("{timeless:?}").as_bytes())
    }

    /// `None` when the payload names no session, or another agent fired this one's hook: that
    /// agent's own hook reports the same event.
    pub fn of(
        agent: Agent,
        event: Event,
        payload: &Payload,
        environment: &Environment,
        config: &Config,
        home: &Path,
    ) -> Option<Self> {
        if payload.sender(agent) != agent {
            return None;
        }
        let session_id = payload.session_id()?;
        let transcript_path = payload.transcript_path().map(|path| resolve(&path));
        let located = Folder::locate(agent, home, environment);
        let folder = match &transcript_path {
            Some(path) if !path.starts_with(&located.data) => {
                let known = config.folders(agent, home);
                known.into_iter().find(|folder| path.starts_with(&folder.data)).unwrap_or(located)
            }
            _ => located,
        };
        let account = config.account_for(agent, &folder.dir, home);
        let binding =
            account.filter(|_| !config.is_disconnected(agent, &folder.dir)).map(|account| {
                Binding { backend_url: account.url().into(), logged_in: account.logged_in() }
            });
        let label = |name| payload.text(&[name]).filter(|text| text.len() <= MAX_LABEL_BYTES);
        Some(Self {
            at: crate::now(),
            event,
            folder,
            session_id,
            transcript_path,
            cwd: payload.cwd(),
            workspace_roots: payload.workspace_roots(),
            model: label("model"),
            reason: label("reason"),
            binding,
            claims: None,
        })
    }
}
