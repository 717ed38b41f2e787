//! Decides which hook's answer carries the handoff. It runs on the thread that answers all hooks,
//! so it makes a few indexed reads and never waits for git or the network.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use confab_proto::{
    Folder, Millis,
    hook::{Event, Notice, Payload, carries_context, missed},
};
use parking_lot::Mutex;

use super::compose::{compose, from_server};
use crate::{Service, audience::Audience, ingest};

/// A start that repeats within this time, with no turn between, is one hook registered twice.
const REPEAT_WITHIN: Millis = 10_000;

/// A killed agent reports no end, so past this many the oldest is forgotten.
const MAX_SESSIONS: usize = 1024;

type SessionName = (Folder, String);

/// What the running sessions have been given.
#[derive(Default)]
pub struct Handoffs(Mutex<HashMap<SessionName, Given>>);

struct Given {
    at: Millis,
    /// Such as "startup" or "compact". `None` once a turn has ended.
    source: Option<String>,
    project: PathBuf,
    server_note: Option<String>,
    is_server_note_owed: bool,
}

impl Handoffs {
    /// The text for the model in the answer to this hook.
    pub fn answer(
        service: &Arc<Service>,
        notice: &Notice,
        payload: &Payload<'_>,
    ) -> Option<String> {
        if payload.is_from_subagent() || notice.event == Event::PreToolUse {
            return None;
        }
        let name = (notice.folder.clone(), notice.session_id.clone());
        let sessions = &service.handoffs.0;
        let take_mark = || missed::take(&service.paths, notice.folder.agent, &notice.session_id);
        match notice.event {
            Event::SessionStart => {
                let source = payload.text(&["source"]).unwrap_or_default();
                let is_repeat = sessions.lock().get(&name).is_some_and(|given| {
                    given.source.as_ref() == Some(&source) && notice.at - given.at < REPEAT_WITHIN
                });
                (!is_repeat).then(|| give(service, notice, name, source))?
            }
            Event::Stop => {
                sessions.lock().get_mut(&name)?.source = None;
                None
            }
            Event::SessionEnd => {
                take_mark();
                sessions.lock().remove(&name);
                None
            }
            event if !carries_context(notice.folder.agent, event) => None,
            _ if take_mark() => give(service, notice, name, String::new()),
            _ => {
                let note = sessions.lock().get_mut(&name).and_then(|given| {
                    std::mem::take(&mut given.is_server_note_owed)
                        .then(|| given.server_note.clone())?
                })?;
                from_server(&audience(service, notice)?, &note)
            }
        }
    }

    /// What the server last told a running session of this agent folder and repository.
    pub fn server_note(&self, audience: &Audience) -> Option<String> {
        let sessions = self.0.lock();
        let here = sessions.iter().filter(|((folder, _), given)| {
            audience.folder().is_some_and(|own| own.dir == folder.dir)
                && given.project == audience.project
        });
        here.max_by_key(|(_, given)| given.at)?.1.server_note.clone()
    }
}

/// `None` where the session may be told nothing.
fn audience(service: &Service, notice: &Notice) -> Option<Audience> {
    let dir = notice.cwd.as_ref().filter(|_| service.settings.current().config.handoff.enabled)?;
    Audience::of_session(service, &notice.folder, &notice.session_id, dir).ok()
}

fn give(
    service: &Arc<Service>,
    notice: &Notice,
    name: SessionName,
    source: String,
) -> Option<String> {
    let audience = audience(service, notice)?;
    let mut sessions = service.handoffs.0.lock();
    if sessions.len() >= MAX_SESSIONS {
        let oldest = sessions.values().map(|given| given.at).min();
        sessions.retain(|_, given| Some(given.at) != oldest);
    }
    let given = Given {
        at: notice.at,
        source: Some(source),
        project: audience.project.clone(),
        server_note: None,
        is_server_note_owed: false,
    };
    sessions.insert(name.clone(), given);
    drop(sessions);
    if service.settings.current().config.ingest_for(&notice.folder).is_some() {
        service.backends.spawn(fetch_server_note(service.clone(), notice.clone(), name));
    }
    compose(service, &audience, None)
        .inspect_err(|error| tracing::warn!("cannot read the notes: {error:#}"))
        .ok()?
}

async fn fetch_server_note(service: Arc<Service>, notice: Notice, name: SessionName) {
    let Some(note) = ingest::fetch_note(&service, &notice).await else { return };
    if let Some(given) = service.handoffs.0.lock().get_mut(&name) {
        (given.server_note, given.is_server_note_owed) = (Some(note), true);
    }
}
