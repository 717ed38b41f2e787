//! Takes sessions out of the archive, because the user asked or they are past the retention limit.
//! The capture thread does this, so that nothing is being added to them meanwhile.

use std::collections::HashSet;

use anyhow::Context;
use confab_agents::{Content, Finding};
use confab_archive::{Removal, Session};
use confab_proto::{Folder, Millis};

use super::{file::Files, worker::Worker};
use crate::{
    Service,
    health::{Problem, Subject},
    upload::Nudge,
};

const DAY: Millis = 86_400_000;

impl Files<'_> {
    /// Whether to capture a session that was last seen to change at `changed_at`.
    pub fn admits(
        &mut self,
        folder: &Folder,
        id: &str,
        changed_at: Option<Millis>,
    ) -> anyhow::Result<bool> {
        match self.service.archive.removal(folder, id)? {
            Some(Removal::Expired { key, at }) if changed_at > Some(at) => {
                self.has_revived = true;
                self.service.archive.revive(key).map(|()| true)
            }
            removal => Ok(removal.is_none()),
        }
    }
}

/// The time of a file that many sessions share says nothing about one of them.
pub fn changed_at(finding: &Finding, file_modified_at: Option<Millis>) -> Option<Millis> {
    let has_file = finding.sources.iter().any(|source| !matches!(source.content, Content::Rows(_)));
    finding.facts.active_at.max(file_modified_at.filter(|_| has_file))
}

impl Worker<'_> {
    pub(super) fn forget(&mut self, session: &Session) -> anyhow::Result<()> {
        let Service { archive, capture, health, indexing, uploads, .. } = self.service;
        archive.forget(session)?;
        capture.live.remove(session.key);
        indexing.nudge(session.key);
        uploads.nudge(session.key, Nudge::Now);
        health.clear(&Subject::Upload(session.key));
        self.drain_spool();
        self.is_retention_due = true;
        archive.scrub().context(
            "the session is removed, but its bytes cannot be cleared from the archive's file yet",
        )
    }

    /// Call this only when no file waits, since a session that is half imported looks old.
    pub(super) fn apply_retention(&mut self) {
        match self.try_retention() {
            Ok(()) => self.service.health.clear(&Subject::Removal),
            Err(error) => {
                let message = format!("cannot clear removed sessions from the archive: {error:#}");
                let remedy = "it is tried again, and needs free space of twice the archive's size";
                self.service.health.report(Subject::Removal, Problem::new(message, remedy));
            }
        }
    }

    fn try_retention(&mut self) -> anyhow::Result<()> {
        let Service { archive, capture, indexing, settings, .. } = self.service;
        let days = settings.current().config.retention_days.filter(|days| *days > 0);
        // It moves once a day, so that the files are rewritten no more often.
        let cutoff =
            days.map_or(Millis::MIN, |days| (confab_proto::now() / DAY - Millis::from(days)) * DAY);
        if std::mem::take(&mut self.files.has_revived) | (archive.revive_since(cutoff)? > 0) {
            self.files = Files::new(self.service);
            self.scan(None);
            return Ok(());
        }
        let old = archive.inactive_since(cutoff)?;
        if !old.is_empty() {
            let mut kept = HashSet::<_>::from_iter(archive.pending_uploads()?);
            kept.extend(capture.live.current().into_keys());
            for session in old.into_iter().filter(|session| !kept.contains(session)) {
                archive.expire(session)?;
                indexing.nudge(session);
            }
        }
        archive.scrub()
    }
}
