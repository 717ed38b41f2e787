//! The capture thread: turns hints into tasks, and works through them a slice at a time.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    fs::Metadata,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{Arc, atomic::Ordering, mpsc::Receiver},
    time::{Duration, Instant},
};

use super::{
    Hint, Scope,
    file::{Files, Outcome},
    live::LIVE_FOR,
    queue::{Lane, Queue, Task, Waiter},
    roots::Root,
    watch::Watches,
};
use crate::{
    Service,
    health::{Problem, Subject},
    settings::Settings,
};

const POLL_EVERY: Duration = Duration::from_secs(1);
const SCAN_EVERY: Duration = Duration::from_secs(300);
const SCAN_WITHOUT_WATCHES_EVERY: Duration = Duration::from_secs(30);

/// An agent writes several lines in a burst.
const GATHER_EVENTS_FOR: Duration = Duration::from_millis(15);

/// A scan watches the folders above this many of the newest files.
const WATCHED_FILES: usize = 256;

/// This many files that changed lately are polled even if no hook has named them.
const RECENT_FILES: usize = 64;

pub struct Worker<'a> {
    pub(super) service: &'a Service,
    pub(super) roots: Vec<Arc<Root>>,
    pub(super) links: crate::links::Recorder,
    settings: Arc<Settings>,
    pub(super) files: Files<'a>,
    pub(super) is_retention_due: bool,
    queue: Queue,
    watches: Watches,
    recent: VecDeque<(Arc<Root>, PathBuf, confab_proto::Millis)>,
    /// Files to come back to, although they may not change again.
    postponed: HashMap<PathBuf, (Arc<Root>, Instant)>,
    next_poll: Instant,
    next_scan: Instant,
    events_due: Option<Instant>,
}

impl<'a> Worker<'a> {
    pub fn new(service: &'a Service) -> Self {
        Self {
            service,
            roots: Root::all(service),
            links: Default::default(),
            settings: service.settings.current(),
            files: Files::new(service),
            is_retention_due: false,
            queue: Queue::default(),
            watches: Watches::new(service.capture.hints.clone()),
            recent: VecDeque::new(),
            postponed: HashMap::new(),
            next_poll: Instant::now(),
            next_scan: Instant::now(),
            events_due: None,
        }
    }

    pub fn run(mut self, hints: &Receiver<Hint>) {
        loop {
            let now = Instant::now();
            if self.events_due.take_if(|due| *due <= now).is_some() {
                self.take_file_events();
            }
            if self.next_poll <= now {
                self.next_poll = now + POLL_EVERY;
                self.poll();
            }
            if self.queue.len() == 0
                && (std::mem::take(&mut self.is_retention_due) || self.files.has_revived)
            {
                self.apply_retention();
            }
            let worked = self.queue.pop().map(|task| self.work_on(task)).is_some();
            self.service.capture.files_left.store(self.queue.len() as u64, Ordering::Relaxed);

            let wake = self.events_due.map_or(self.next_poll, |due| due.min(self.next_poll));
            let wait = if worked {
                Duration::ZERO
            } else {
                wake.saturating_duration_since(Instant::now())
            };
            for hint in hints.recv_timeout(wait).into_iter().chain(hints.try_iter().take(64)) {
                match hint {
                    Hint::Hook(notice, spooled) => self.take_notice(&notice, spooled),
                    Hint::FilesChanged => {
                        self.events_due.get_or_insert(Instant::now() + GATHER_EVENTS_FOR);
                    }
                    Hint::CatchUp(scope, waiter) => self.catch_up(scope, &waiter),
                    Hint::Forget(session, reply) => drop(reply.send(self.forget(&session))),
                    Hint::Stop => return,
                }
            }
        }
    }

    pub(super) fn work_on(&mut self, mut task: Task) {
        match self.files.capture(&task) {
            Outcome::Done { modified_at } => {
                self.postponed.remove(&task.path);
                if let Some(at) = modified_at.filter(|at| confab_proto::now() - at < LIVE_FOR) {
                    self.recent.retain(|(_, path, _)| *path != task.path);
                    self.recent.truncate(RECENT_FILES - 1);
                    self.recent.push_front((task.root, task.path, at));
                }
            }
            Outcome::More => {
                task.thorough = false;
                self.queue.push(task);
            }
            Outcome::Later(wait) => {
                drop(self.postponed.insert(task.path, (task.root, Instant::now() + wait)));
            }
        }
    }

    /// The tasks for the files at or under `place` that have changed, or for all when `thorough`.
    pub(super) fn look_at(&mut self, root: &Arc<Root>, place: &Path, thorough: bool) -> Vec<Task> {
        let mut found = Vec::new();
        root.walk(self.service, place, |path, metadata| {
            if metadata.is_dir() {
                self.watches.add(&path);
            } else if thorough || self.files.has_changed(root, &path, metadata) {
                found.push((
                    modified(metadata),
                    Task { thorough, ..Task::new(root, path, Lane::Live) },
                ));
            }
        });
        found.sort_by_key(|(modified, _)| *modified);
        found.into_iter().map(|(_, task)| task).collect()
    }

    fn enqueue(&mut self, tasks: Vec<Task>, waiter: Option<&Waiter>) {
        for mut task in tasks {
            task.waiters.extend(waiter.cloned());
            self.queue.push(task);
        }
    }

    fn take_file_events(&mut self) {
        let changes = self.watches.take_changes();
        if changes.overflowed {
            return self.scan(None);
        }
        // A name that sorts earlier is older, or else the order does not matter.
        for path in BTreeSet::from_iter(changes.paths) {
            if let Some(root) = self.roots.iter().find(|root| path.starts_with(&root.path)).cloned()
            {
                let mut tasks = self.look_at(&root, &path, false);
                if tasks.len() > RECENT_FILES {
                    tasks.iter_mut().for_each(|task| task.lane = Lane::History);
                }
                self.enqueue(tasks, None);
            }
        }
    }

    fn poll(&mut self) {
        let settings = self.service.settings.current();
        let settings_changed =
            !Arc::ptr_eq(&settings, &std::mem::replace(&mut self.settings, settings.clone()));
        if settings_changed {
            self.service.uploads.resume_all();
            self.service.indexing.wake();
            self.is_retention_due = true;
        }
        self.drain_spool();
        let watchable = self.watches.failure().is_none();
        let appeared =
            |root: &Arc<Root>| watchable && !self.watches.covers(&root.path) && root.path.is_dir();
        if self.next_scan <= Instant::now()
            || self.roots.iter().any(appeared)
            || settings_changed && Root::all(self.service) != self.roots
        {
            self.scan(None);
        }
        let now = Instant::now();
        for (path, (root, _)) in self.postponed.extract_if(|_, (_, due)| *due <= now) {
            self.queue.push(Task::new(&root, path, Lane::Live));
        }
        self.poll_live(None);
    }

    fn poll_live(&mut self, waiter: Option<&Waiter>) {
        self.recent.retain(|(_, _, modified_at)| confab_proto::now() - modified_at < LIVE_FOR);
        let hooked =
            self.service.capture.live.current().into_values().flat_map(|session| session.places);
        let recent = self.recent.iter().map(|(root, path, _)| (root.clone(), path.clone()));
        let single_files = self.roots.iter().filter(|root| root.path.is_file());
        let places: HashMap<PathBuf, Arc<Root>> = hooked
            .chain(recent)
            .chain(single_files.map(|root| (root.clone(), root.path.clone())))
            .map(|(root, path)| (path, root))
            .collect();
        for (place, root) in places {
            let tasks = self.look_at(&root, &place, false);
            self.enqueue(tasks, waiter);
        }
    }

    /// Walks every root, queues what has changed, oldest first, and moves the watches to where
    /// the newest files are.
    pub(super) fn scan(&mut self, waiter: Option<&Waiter>) {
        self.roots = Root::all(self.service);
        self.files.forget_unreadable_folders();
        let mut entries = Vec::new();
        for root in &self.roots {
            root.walk(self.service, &root.path, |path, metadata| {
                if metadata.is_dir() && path == root.path {
                    self.watches.add(&path);
                }
                let changed = metadata.is_file() && self.files.has_changed(root, &path, metadata);
                entries.push((modified(metadata), path, root, metadata.is_dir(), changed));
            });
        }
        entries.sort_unstable_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1)));

        let root_dirs =
            entries.iter().filter(|(_, path, root, ..)| path.as_os_str() == root.path.as_os_str());
        let watched = entries.iter().rev().take(WATCHED_FILES).chain(root_dirs).flat_map(
            |(_, path, root, is_dir, _)| {
                path.ancestors()
                    .skip(usize::from(!is_dir))
                    .take_while(|dir| dir.starts_with(&root.path))
            },
        );
        self.watches.replace(&watched.collect());
        let changed = entries.into_iter().filter(|(.., changed)| *changed);
        let tasks =
            changed.map(|(_, path, root, ..)| Task::new(root, path, Lane::History)).collect();
        self.enqueue(tasks, waiter);

        self.is_retention_due = true;
        self.next_scan = Instant::now() + self.report_watches();
    }

    /// Returns how soon the next scan is needed.
    fn report_watches(&self) -> Duration {
        let Some(failure) = self.watches.failure() else {
            self.service.health.clear(&Subject::Watches);
            return SCAN_EVERY;
        };
        let problem = Problem::new(
            format!("cannot watch the agents' folders ({failure}), so they are polled"),
            "raise fs.inotify.max_user_watches and max_user_instances, then `confabctl service restart`",
        );
        self.service.health.report(Subject::Watches, problem);
        SCAN_WITHOUT_WATCHES_EVERY
    }

    fn catch_up(&mut self, scope: Scope, waiter: &Waiter) {
        self.drain_spool();
        match scope {
            Scope::Everything => self.scan(Some(waiter)),
            Scope::Live => self.poll_live(Some(waiter)),
            Scope::Changes(key) | Scope::Session(key) => {
                let thorough = matches!(scope, Scope::Session(_));
                for (root, place) in self.places_of(key, None) {
                    let tasks = self.look_at(&root, &place, thorough);
                    self.enqueue(tasks, Some(waiter));
                }
            }
        }
    }
}

fn modified(metadata: &Metadata) -> (i64, i64) {
    (metadata.mtime(), metadata.mtime_nsec())
}
