//! Takes in what a hook reported, whether it came live or through the spool.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use confab_agents::{Facts, Role};
use confab_archive::{SessionKey, Shape};
use confab_proto::{
    hook::{Event, Notice},
    spool,
};

use super::{roots::Root, worker::Worker};
use crate::{ingest, policy, upload::Nudge};

impl Worker<'_> {
    pub(super) fn drain_spool(&mut self) {
        for (notice, file) in spool::read(&self.service.paths) {
            self.take_notice(&notice, Some(file));
        }
    }

    /// A notice stays in the spool until the archive has what it says. Taking it twice is harmless.
    pub(super) fn take_notice(&mut self, notice: &Notice, spooled: Option<PathBuf>) {
        let admitted = self.files.admits(&notice.folder, &notice.session_id, Some(notice.at));
        let key = match admitted
            .and_then(|is_admitted| is_admitted.then(|| self.store(notice)).transpose())
        {
            Ok(key) => key,
            Err(error) => {
                return tracing::debug!("cannot store a {} event: {error:#}", notice.event);
            }
        };
        if let Some(file) = spooled {
            fs::remove_file(file).ok();
        }
        let Some(key) = key else { return };
        let places = self.places_of(key, notice.transcript_path.as_deref());
        self.service.capture.live.touch(key, notice, places.clone());
        // At once, so that the end of a turn is in the archive before the uploader looks.
        for (root, place) in places {
            for task in self.look_at(&root, &place, notice.event == Event::SessionEnd) {
                self.work_on(task);
            }
        }
        let nudge = match notice.event {
            Event::SessionStart => Nudge::Now,
            Event::Stop | Event::SessionEnd => Nudge::TurnEnded,
            Event::UserPromptSubmit | Event::PreToolUse | Event::PostToolUse => Nudge::TurnGoesOn,
        };
        self.service.uploads.nudge(key, nudge);
    }

    fn store(&mut self, notice: &Notice) -> anyhow::Result<SessionKey> {
        let archive = &self.service.archive;
        let facts =
            Facts { cwd: notice.cwd.clone(), model: notice.model.clone(), ..Facts::default() };
        let key = archive.ensure_session(&notice.folder, &notice.session_id, facts)?;
        archive.add_workplaces(key, notice.workspace_roots.clone())?;
        policy::bind_on_hook(self.service, key, notice)?;
        if self.service.backends.block_on(self.links.take(self.service, key, notice))? {
            self.service.uploads.nudge(key, Nudge::Now);
        }
        if notice.event == Event::SessionEnd {
            archive.queue_end(key, notice.at, notice.reason.as_deref())?;
        }
        ingest::take(self.service, key, notice)?;
        let roots = confab_agents::format(notice.folder.agent).roots(&notice.folder);
        if !roots.iter().all(|path| self.roots.iter().any(|known| known.path == *path)) {
            archive.remember_folder(&notice.folder)?;
            self.scan(None);
        }
        Ok(key)
    }

    /// Where the session's files are and will appear. A hook's claim counts only inside the
    /// agent's own folders.
    pub(super) fn places_of(
        &self,
        key: SessionKey,
        claimed: Option<&Path>,
    ) -> Vec<(Arc<Root>, PathBuf)> {
        let archive = &self.service.archive;
        let Ok(session) = archive.session(key) else { return Vec::new() };
        let confine = |path: &Path| {
            let mut roots =
                self.roots.iter().filter(|root| root.folder.agent == session.folder.agent);
            roots.find_map(|root| Some((root.clone(), root.confine(&self.service.paths, path)?)))
        };
        let mut known = Vec::new();
        let mut transcripts = Vec::from_iter(claimed.and_then(confine).map(|(_, path)| path));
        for stream in archive.streams(key).unwrap_or_default() {
            let versions = archive.versions(stream.key).unwrap_or_default().into_iter();
            let current =
                versions.filter(|version| !version.superseded && version.shape != Shape::Inherited);
            let list =
                if stream.spec.role == Role::Transcript { &mut transcripts } else { &mut known };
            list.extend(current.map(|version| version.path));
        }
        transcripts.dedup();

        let format = confab_agents::format(session.folder.agent);
        let hints = transcripts
            .iter()
            .map(|path| Some(path.as_path()))
            .chain(transcripts.is_empty().then_some(None));
        let expected: Vec<_> = hints
            .flat_map(|hint| format.session_paths(&session.folder, &session.id, hint))
            .collect();
        let mut places: Vec<(Arc<Root>, PathBuf)> = Vec::new();
        for path in expected.into_iter().chain(transcripts).chain(known) {
            if !places.iter().any(|(_, place)| path.starts_with(place)) {
                places.extend(confine(&path));
            }
        }
        places
    }
}
