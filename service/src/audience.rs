//! The one place that decides what an agent may be told.
//!
//! What an agent reads ends up in its transcript, and may be uploaded with it. So it is told only
//! of its own repository, and nothing from an excluded folder or another binding. If it uploads,
//! it is told only of sessions that its backend has too.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, bail, ensure};
use confab_archive::{Note, NoteFilter, NoteOrigin, Session, SessionKey, Upload, UploadState};
use confab_proto::{
    Agent, Environment, Folder, Repository,
    rpc::{AgentSession, Caller},
};
use confab_redact::Redactor;

use crate::{
    Service,
    policy::{self, Asker},
    settings::Settings,
};

/// Somebody who asks about one repository.
pub struct Audience {
    /// The working folder, with symlinks resolved.
    pub dir: PathBuf,
    /// The top of the checkout around it, and of the main one. Outside a repository, `dir` again.
    pub worktree: PathBuf,
    pub project: PathBuf,
    pub redactor: Arc<Redactor>,
    settings: Arc<Settings>,
    /// `None` for the user, who may see everything.
    reader: Option<Reader>,
}

struct Reader {
    /// The backend that the session is tied to, or else the one that its folder is bound to.
    backend_url: Option<String>,
    /// Also true while uploads are paused, because `save` can send the transcript later.
    uploads: bool,
    folder: Option<Folder>,
    session: Option<SessionKey>,
}

impl Audience {
    pub fn of_caller(service: &Service, caller: Option<Caller>) -> anyhow::Result<Self> {
        let Caller { dir, session } = caller.context("the request names no folder")?;
        let settings = service.settings.current();
        let reader = session.map(|session| identify(service, &settings, &session)).transpose()?;
        Self::new(service, settings, dir.as_ref(), reader)
    }

    pub fn of_session(
        service: &Service,
        folder: &Folder,
        id: &str,
        dir: &Path,
    ) -> anyhow::Result<Self> {
        let settings = service.settings.current();
        let reader = Reader::new(service, &settings, folder, Some(id))?;
        Self::new(service, settings, dir, Some(reader))
    }

    fn new(
        service: &Service,
        settings: Arc<Settings>,
        dir: &Path,
        reader: Option<Reader>,
    ) -> anyhow::Result<Self> {
        let dir = service.paths.resolve(dir);
        let (worktree, project) = Repository::around(&dir)
            .map_or_else(|| (dir.clone(), dir.clone()), |around| (around.worktree, around.root));
        let redactor = settings.redactor.clone()?;
        if reader.is_some() {
            settings.exclusions.as_ref().map_err(Clone::clone)?;
        }
        let audience = Self { dir, worktree, project, redactor, settings, reader };
        // It does not say how to lift that, which is for the user to do.
        ensure!(
            audience.may_read_path(&audience.dir),
            "this folder is excluded from Confab, so agents are told nothing here"
        );
        Ok(audience)
    }

    /// The asking agent's folder and session, as far as they are known.
    pub fn folder(&self) -> Option<&Folder> {
        self.reader.as_ref()?.folder.as_ref()
    }

    pub fn session(&self) -> Option<SessionKey> {
        self.reader.as_ref()?.session
    }

    /// What to record with a note that this audience writes.
    pub fn origin(&self) -> NoteOrigin {
        NoteOrigin {
            dir: self.dir.clone(),
            main_dir: self.in_main_checkout(&self.dir),
            author: self.folder().map(|folder| (folder.agent, folder.dir.clone())),
            backend_url: self.reader.as_ref().and_then(|reader| reader.backend_url.clone()),
            session: self.session(),
        }
    }

    pub fn may_read_path(&self, path: &Path) -> bool {
        self.reader.is_none()
            || policy::check_places(&self.settings, [path, &self.in_main_checkout(path)]).is_ok()
    }

    fn in_main_checkout(&self, path: &Path) -> PathBuf {
        let inside = path.strip_prefix(&self.worktree);
        inside.map_or_else(|_| path.into(), |inside| self.project.iter().chain(inside).collect())
    }

    pub fn notes(&self, service: &Service, filter: NoteFilter) -> anyhow::Result<Vec<Note>> {
        service.archive.notes(&self.project, filter, |note| self.may_read_note(service, note))
    }

    /// A note is written to be passed on, so it need not be on the backend already.
    pub fn may_read_note(&self, service: &Service, note: &Note) -> bool {
        let Some(reader) = &self.reader else { return true };
        let NoteOrigin { dir, main_dir, author, backend_url, session } = &note.origin;
        let shares_binding = match (backend_url, author) {
            (Some(url), _) => self.shares_binding(reader, Some(url)),
            (None, Some((agent, dir))) => {
                self.shares_binding(reader, binding(service, &self.settings, *agent, dir))
            }
            // The user's own notes are for every agent.
            (None, None) => true,
        };
        shares_binding
            && policy::check_places(
                &self.settings,
                [dir, main_dir].into_iter().chain(&note.workplaces),
            )
            .is_ok()
            && session.is_none_or(|session| self.is_included(service, session))
    }

    pub fn may_read_session(&self, service: &Service, session: &Session) -> anyhow::Result<bool> {
        let Some(reader) = &self.reader else { return Ok(true) };
        if session.project.as_ref() != Some(&self.project)
            || !self.is_included(service, session.key)
        {
            return Ok(false);
        }
        let upload = service.archive.upload(session.key)?;
        let backend_url = upload.as_ref().map(|upload| upload.backend_url.as_str()).or_else(|| {
            binding(service, &self.settings, session.folder.agent, &session.folder.dir)
        });
        if !self.shares_binding(reader, backend_url) {
            return Ok(false);
        }
        if !reader.uploads || self.settings.config.handoff.quote_local_sessions {
            return Ok(true);
        }
        upload.map_or(Ok(false), |upload| is_on_backend(service, session, &upload))
    }

    fn is_included(&self, service: &Service, session: SessionKey) -> bool {
        policy::check_exclusions(service, &self.settings, session).is_ok()
    }

    /// A folder that was left unbound counts as a binding of its own, unless the user opts in.
    fn shares_binding(&self, reader: &Reader, backend_url: Option<&str>) -> bool {
        reader.backend_url.as_deref() == backend_url
            || (backend_url.is_none() && self.settings.config.handoff.quote_local_sessions)
    }
}

impl Reader {
    fn new(
        service: &Service,
        settings: &Settings,
        folder: &Folder,
        id: Option<&str>,
    ) -> anyhow::Result<Self> {
        let session = id.map(|id| service.archive.find_session(folder, id)).transpose()?.flatten();
        let tie = session.map(|key| service.archive.upload(key)).transpose()?.flatten();
        let backend_url = tie
            .map(|upload| upload.backend_url)
            .or_else(|| binding(service, settings, folder.agent, &folder.dir).map(Into::into));
        let uploads = backend_url.is_some() && confab_agents::format(folder.agent).uploads();
        Ok(Self { backend_url, uploads, folder: Some(folder.clone()), session })
    }
}

/// Where the caller could be in any of several folders, it gets what all of them may be told.
fn identify(
    service: &Service,
    settings: &Settings,
    session: &AgentSession,
) -> anyhow::Result<Reader> {
    let mut readers = possible_folders(service, settings, session)?
        .iter()
        .map(|folder| Reader::new(service, settings, folder, session.id.as_deref()))
        .collect::<anyhow::Result<Vec<_>>>()?;
    if readers.iter().any(|reader| reader.session.is_some()) {
        readers.retain(|reader| reader.session.is_some());
    }
    let Some(mut reader) = readers.pop() else { bail!("no agent folder is known") };
    for other in readers {
        ensure!(
            other.backend_url == reader.backend_url,
            "your agent folders are not all bound to one backend, and Confab cannot tell which one \
             this is for; pass --provider and --config-dir to this confabctl command"
        );
        reader = Reader { uploads: reader.uploads || other.uploads, ..other };
        (reader.folder, reader.session) = (None, None);
    }
    Ok(reader)
}

fn possible_folders(
    service: &Service,
    settings: &Settings,
    session: &AgentSession,
) -> anyhow::Result<Vec<Folder>> {
    let home = &service.paths.home;
    let agents = match &session.agent {
        Some(name) => vec![name.parse()?],
        None => Agent::ALL.into(),
    };
    let standard = |agent: &Agent| Folder::locate(*agent, home, &Environment::default());
    if let Some(dir) = &session.dir {
        return Ok(agents.iter().map(|agent| standard(agent).moved_to(dir.as_ref())).collect());
    }
    let mut folders = service.archive.remembered_folders()?;
    folders.retain(|folder| agents.contains(&folder.agent));
    folders.extend(agents.iter().flat_map(|agent| settings.config.folders(*agent, home)));
    folders.sort();
    folders.dedup_by(|a, b| a.agent == b.agent && a.dir == b.dir);
    Ok(folders)
}

fn binding<'a>(
    service: &Service,
    settings: &'a Settings,
    agent: Agent,
    dir: &Path,
) -> Option<&'a str> {
    Some(settings.config.account_for(agent, dir, &service.paths.home)?.url())
}

/// Whether the backend has the session, and every line of it is there or free to follow.
fn is_on_backend(service: &Service, session: &Session, upload: &Upload) -> anyhow::Result<bool> {
    if upload.state != UploadState::Active || upload.remote_id.is_none() {
        return Ok(false);
    }
    let mut unsent = service.archive.streams(session.key)?;
    unsent.retain(|stream| !stream.is_side_file() && stream.uploaded_lines < stream.lines);
    let may_follow = || {
        unsent.iter().all(|stream| stream.refusal.is_none())
            && policy::permit(service, session, upload, Asker::Service).is_ok()
    };
    Ok(unsent.is_empty() || may_follow())
}
