//! The sessions whose hooks have fired lately. Their files are polled, because file events can
//! stay silent: on macOS while the agent holds the file open, and on network mounts.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use confab_archive::SessionKey;
use confab_proto::{
    Folder, Millis,
    hook::{Event, Notice},
};
use parking_lot::Mutex;

use super::roots::Root;

/// A killed agent reports no end.
pub const LIVE_FOR: Millis = 30 * 60_000;

/// Agents write their last lines after their last hook.
const POLLED_AFTER_END: Millis = 30_000;

#[derive(Clone)]
pub struct LiveSession {
    pub id: String,
    pub folder: Folder,
    pub last_event: Event,
    pub last_hook_at: Millis,
    /// When a turn first ended, after which there must be something to capture.
    pub first_stop_at: Option<Millis>,
    pub(super) places: Vec<(Arc<Root>, PathBuf)>,
}

#[derive(Default)]
pub struct LiveSessions(Mutex<HashMap<SessionKey, LiveSession>>);

impl LiveSessions {
    pub(super) fn touch(
        &self,
        key: SessionKey,
        notice: &Notice,
        places: Vec<(Arc<Root>, PathBuf)>,
    ) {
        let mut sessions = self.0.lock();
        let earlier_stop = sessions.get(&key).and_then(|session| session.first_stop_at);
        let session = LiveSession {
            id: notice.session_id.clone(),
            folder: notice.folder.clone(),
            last_event: notice.event,
            last_hook_at: notice.at,
            first_stop_at: earlier_stop.or((notice.event == Event::Stop).then_some(notice.at)),
            places,
        };
        sessions.insert(key, session);
    }

    pub(super) fn remove(&self, key: SessionKey) {
        self.0.lock().remove(&key);
    }

    pub fn current(&self) -> HashMap<SessionKey, LiveSession> {
        let now = confab_proto::now();
        let mut sessions = self.0.lock();
        sessions.retain(|_, session| {
            let ended = session.last_event == Event::SessionEnd;
            (now - session.last_hook_at).abs() < if ended { POLLED_AFTER_END } else { LIVE_FOR }
        });
        sessions.clone()
    }
}
