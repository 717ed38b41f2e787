//! Decides who answers for an id: a backend, or the archive.
//!
//! A backend hears of an archived session only if it has that session already.

use anyhow::anyhow;
use confab_archive::{Session, SessionFilter, Upload, UploadState};
use confab_proto::{Agent, Environment, Folder, config::Account, rpc::SessionFile};

use super::{Origin, Remote, streams};
use crate::{
    Service,
    backend::{Failure, RemoteFile},
    policy::{self, Asker, Refusal},
};

/// What the user asked for.
#[derive(Clone)]
pub struct Wish {
    pub id: String,
    pub filter: SessionFilter,
    pub environment: Environment,
}

pub struct Located {
    pub origin: Origin,
    /// Why the archive answers for a session that a backend has.
    pub note: Option<String>,
}

impl Wish {
    /// The backend answers if the user gave its id or it has every line, because it adds its
    /// analytics. Otherwise, and when it fails, the archive does.
    pub fn among_archived(&self, service: &Service, session: Session) -> anyhow::Result<Located> {
        let remote = match service.archive.upload(session.key)? {
            Some(upload) => self.copy_of(service, &session, upload)?,
            None => None,
        };
        let note = match remote {
            Some(Ok(remote)) => return Ok(Located { origin: Origin::Backend(remote), note: None }),
            Some(Err(cause)) => Some(format!("{cause}; this is the archive's copy")),
            None => None,
        };
        Ok(Located { origin: Origin::Archive(session.into()), note })
    }

    fn copy_of(
        &self,
        service: &Service,
        session: &Session,
        upload: Upload,
    ) -> anyhow::Result<Option<Result<Remote, String>>> {
        let Some(id) = upload.remote_id.filter(|_| upload.state != UploadState::Deleted) else {
            return Ok(None);
        };
        let is_whole = streams(service, session)?.all(|s| s.uploaded_lines >= s.lines);
        let account = policy::allows(service, session, Asker::User).map(|permit| permit.account);
        let account = account.ok().filter(|account| account.url() == upload.backend_url);
        Ok(account.filter(|_| is_whole || id == self.id).map(|account| {
            list(service, &account, &id).map_err(|failure| failure.problem(account.url()).message)
        }))
    }

    /// Looks for a session that the archive lacks, such as a teammate's. `None` if there is no
    /// backend to ask.
    pub fn on_backend(&self, service: &Service) -> anyhow::Result<Option<Located>> {
        let Some(account) = self.account(service)? else { return Ok(None) };
        let (id, url) = (&self.id, account.url());
        let found = list(service, &account, id).or_else(|failure| match failure {
            Failure::SessionGone => {
                let backend = service.backend_for(&account)?;
                list(service, &account, &service.backends.block_on(backend.id_of(id))?)
            }
            failure => Err(failure),
        });
        match found {
            Ok(remote) => Ok(Some(Located { origin: Origin::Backend(remote), note: None })),
            Err(Failure::SessionGone) => Err(anyhow!(
                "neither the archive nor {url} has a session {id:?} that you may read; \
                 `confabctl list` shows the ids, and --provider with --config-dir chooses another backend"
            )),
            Err(failure) => Err(failure.problem_reading(url).into()),
        }
    }

    fn account(&self, service: &Service) -> Result<Option<Account>, Refusal> {
        let settings = service.settings.current();
        let (config, home) = (&settings.config, &service.paths.home);
        let folder = match (self.filter.agent, &self.filter.dir) {
            (Some(agent), Some(dir)) => Some(config.default_folder(agent, home).moved_to(dir)),
            (Some(agent), None) => Some(config.default_folder(agent, home)),
            // A skill that runs in a bound folder's agent passes no flags.
            (None, _) => {
                let located =
                    Agent::ALL.map(|agent| Folder::locate(agent, home, &self.environment));
                located.into_iter().find(|folder| {
                    *folder != config.default_folder(folder.agent, home)
                        && config.binding(folder).is_some()
                })
            }
        };
        let account = &config.account;
        match folder {
            Some(_) if self.filter.dir.is_none() && !config.has_backend() => Ok(None),
            Some(folder) => policy::account(service, &settings, &folder, Asker::User).map(Some),
            None if account.url().is_empty() => Ok(None),
            None if account.logged_in() => Ok(Some(account.clone())),
            None => Err(Refusal::LoggedOut { url: account.url().into(), bound: None }),
        }
    }
}

fn list(service: &Service, account: &Account, id: &str) -> Result<Remote, Failure> {
    let backend = service.backend_for(account)?;
    let describe = |file: RemoteFile| SessionFile {
        file_name: file.file_name,
        file_type: file.file_type,
        lines: file.last_synced_line,
        updated_at: file.updated_at.map(jiff::Timestamp::as_millisecond),
    };
    let files = service.backends.block_on(backend.files(id))?.into_iter().map(describe).collect();
    Ok(Remote { backend, url: account.url().into(), id: id.into(), files })
}
