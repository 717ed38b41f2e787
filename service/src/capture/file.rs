//! Captures one file: asks its agent what it holds, and archives each source that it names.

use std::{
    collections::HashMap,
    fs::Metadata,
    io,
    os::unix::ffi::OsStrExt,
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    time::Duration,
};

use anyhow::anyhow;
use confab_agents::{Content, Finding};
use confab_archive::Hash;
use confab_proto::Millis;

use super::{
    queue::Task,
    reader::Rewritten,
    removal,
    roots::{Root, is_absent},
    source::{Pass, Progress, QUIET_AFTER},
};
use crate::{
    Service,
    health::{Problem, Subject},
};

/// How much of one file is archived before the others get a turn.
const SLICE_BYTES: usize = 4 << 20;

const RETRY_FAILURE_AFTER: Duration = Duration::from_secs(10);
const RETRY_FULL_DISK_AFTER: Duration = Duration::from_secs(2);
const DEFAULT_MIN_FREE_MB: u64 = 256;

pub enum Outcome {
    Done {
        modified_at: Option<Millis>,
    },
    /// The slice ran out.
    More,
    Later(Duration),
}

pub struct Files<'a> {
    pub(super) service: &'a Service,
    /// An expired session has gone on, so files that were passed over must be looked at again.
    pub has_revived: bool,
    /// The stamp with which each file was last handled, by the hash of its path. Likewise for
    /// each session in a file that describes many.
    seen: HashMap<Hash, Hash>,
}

impl<'a> Files<'a> {
    pub fn new(service: &'a Service) -> Self {
        let mut seen = HashMap::new();
        // Without them every file is compared, which is slower and as right.
        service.archive.for_each_stamp(|path, stamp| seen.extend([(path_key(path), stamp)])).ok();
        Self { service, seen, has_revived: false }
    }

    pub fn has_changed(&self, root: &Root, path: &Path, metadata: &Metadata) -> bool {
        self.seen.get(&path_key(path)) != Some(&root.stamp(path, metadata))
    }

    /// A scan reports them again if they still cannot be read.
    pub fn forget_unreadable_folders(&self) {
        for (subject, _) in self.service.health.problems() {
            if matches!(&subject, Subject::File(path) if !path.is_file()) {
                self.service.health.clear(&subject);
            }
        }
    }

    /// A failure affects only this file, and shows in `status` until the file works or is gone.
    pub fn capture(&mut self, task: &Task) -> Outcome {
        if !self.disk_has_room() {
            return Outcome::Later(RETRY_FULL_DISK_AFTER);
        }
        let result = catch_unwind(AssertUnwindSafe(|| self.try_capture(task)));
        let subject = Subject::File(task.path.clone());
        let outcome = match result.unwrap_or_else(|_| Err(anyhow!("its reader crashed"))) {
            Ok(outcome) => outcome,
            Err(error) if was_rewritten(&error) => Outcome::More,
            Err(error)
                if error.downcast_ref::<io::Error>().is_some_and(is_absent)
                    && !task.path.exists() =>
            {
                Outcome::Done { modified_at: None }
            }
            Err(error) => {
                let message = format!("cannot capture {}: {error:#}", task.path.display());
                let remedy =
                    "it is tried again; check that the file is readable and Confab is up to date";
                self.service.health.report(subject, Problem::new(message, remedy));
                return Outcome::Later(RETRY_FAILURE_AFTER);
            }
        };
        self.service.health.clear(&subject);
        outcome
    }

    fn try_capture(&mut self, task: &Task) -> anyhow::Result<Outcome> {
        let Task { root, path, thorough, .. } = task;
        let paths = &self.service.paths;
        // Before reading, so that a change during the read is seen as one.
        let metadata = path.metadata()?;
        let stamp = root.stamp(path, &metadata);
        if !metadata.is_file() || root.confine(paths, path).as_ref() != Some(path) {
            return Ok(Outcome::Done { modified_at: None });
        }
        let format = confab_agents::format(root.folder.agent);
        let is_inside = |path: &Path| {
            let mut roots = format.roots(&root.folder).into_iter();
            roots.any(|top| paths.resolve(path).starts_with(paths.resolve(&top)))
        };

        let mut pass =
            Pass { service: self.service, format, thorough: *thorough, budget: SLICE_BYTES };
        let modified_at = metadata.modified().ok().map(confab_proto::millis);
        let mut is_settled = true;
        for finding in format.inspect(&root.folder, path)? {
            let summary = summarise(path, &finding);
            if summary.is_some_and(|(key, stamp)| self.seen.get(&key) == Some(&stamp)) {
                continue;
            }
            let changed_at = removal::changed_at(&finding, modified_at);
            if !self.admits(&root.folder, &finding.session_id, changed_at)? {
                self.seen.extend(summary);
                continue;
            }
            let has_title = finding.facts.title.is_some();
            let session = self.service.archive.ensure_session(
                &root.folder,
                &finding.session_id,
                finding.facts,
            )?;
            if has_title {
                self.service.indexing.nudge(session);
            }
            for source in finding
                .sources
                .iter()
                .filter(|source| source.path == *path || is_inside(&source.path))
            {
                match pass.capture(session, source)? {
                    Progress::Done => {}
                    Progress::More => return Ok(Outcome::More),
                    Progress::AwaitsQuiet => is_settled = false,
                }
            }
            self.seen.extend(summary);
        }
        if !is_settled {
            return Ok(Outcome::Later(QUIET_AFTER));
        }
        self.seen.insert(path_key(path), stamp);
        Ok(Outcome::Done { modified_at })
    }

    fn disk_has_room(&self) -> bool {
        let room = free_mb(self.service);
        match &room {
            Ok(_) => self.service.health.clear(&Subject::Disk),
            Err(problem) => self.service.health.report(Subject::Disk, problem.clone()),
        }
        room.is_ok()
    }
}

/// Capture stops well before the disk is full, because the user's own work needs the room more.
/// `None` where the system does not say.
pub fn free_mb(Service { paths, settings, .. }: &Service) -> Result<Option<u64>, Problem> {
    let needed_mb = settings.current().config.min_free_disk_mb.unwrap_or(DEFAULT_MIN_FREE_MB);
    let disk = rustix::fs::statvfs(&paths.state).ok();
    let free_mb = disk.map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize) >> 20);
    if free_mb.is_some_and(|free_mb| free_mb < needed_mb) {
        let message = format!(
            "capture is paused: the disk of {} has under {needed_mb} MB free",
            paths.state.display()
        );
        return Err(Problem::new(message, "free some space, and capture resumes by itself"));
    }
    Ok(free_mb)
}

fn was_rewritten(error: &anyhow::Error) -> bool {
    error.downcast_ref().and_then(io::Error::get_ref).is_some_and(|cause| cause.is::<Rewritten>())
}

fn path_key(path: &Path) -> Hash {
    Hash::of(path.as_os_str().as_bytes())
}

/// A key and a stamp for a finding that reads no file of its own. A database or an index of
/// titles describes thousands of sessions, of which one has changed.
fn summarise(path: &Path, finding: &Finding) -> Option<(Hash, Hash)> {
    let rows = finding.sources.iter().map(|source| match &source.content {
        Content::Rows(rows) => Some((source.stream.name.as_str(), rows.stamp())),
        Content::Lines { .. } | Content::Document => None,
    });
    let (streams, stamps): (Vec<_>, Vec<_>) = rows.collect::<Option<_>>()?;
    let key = Hash::of(format!("{path:?} {} {streams:?}", finding.session_id));
    Some((key, Hash::of(format!("{stamps:?} {:?}", finding.facts))))
}
