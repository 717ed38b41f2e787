//! The one place that decides whether a session may leave this machine, and for where.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use confab_archive::{Session, SessionKey, Upload, UploadState};
use confab_installer::{quote, remedy};
use confab_proto::{Agent, Folder, config::Account, hook::Notice};
use confab_redact::Redactor;

use crate::{Service, capture::Scope, health::Problem, settings::Settings};

/// Why a session does not upload.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the backend does not accept {} sessions", .0.title())]
    Unsupported(Agent),
    #[error("no backend is bound to {}; bind one with `confabctl setup {} --backend-url URL`", .0.dir.display(), remedy::flags(.0))]
    Unbound(Folder),
    #[error("you are logged out of {url}; run `{}`", remedy::login(.url, .bound.as_ref()))]
    LoggedOut { url: String, bound: Option<Folder> },
    #[error("it belongs to {0}, which its folder is no longer bound to; log in there again")]
    BoundElsewhere(String),
    #[error("{} is excluded; `confabctl exclude --undo {}` lifts that", .0.display(), quote(&.0.to_string_lossy()))]
    Excluded(PathBuf),
    #[error("its folder is not known, and may be an excluded one; `confabctl save {}` sends it", quote(.0))]
    Unplaced(String),
    #[error("Confab's hooks were removed from {}; `confabctl hooks add {}` puts them back", .0.dir.display(), remedy::flags(.0))]
    Disconnected(Folder),
    #[error("it went on while it could not upload; `confabctl save {}` sends it", quote(.0))]
    Held(String),
    #[error("it was deleted on the backend, and is not sent again")]
    Deleted,
    #[error(transparent)]
    Broken(Problem),
}

/// Who wants the upload. `save` needs no hooks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Asker {
    Service,
    User,
}

/// Leave to send, valid for one request: ask again before the next.
pub struct Permit {
    pub account: Account,
    pub redactor: Arc<Redactor>,
}

/// The account that sessions from `folder` go to.
pub fn account(
    service: &Service,
    settings: &Settings,
    folder: &Folder,
    asker: Asker,
) -> Result<Account, Refusal> {
    if !confab_agents::format(folder.agent).uploads() {
        return Err(Refusal::Unsupported(folder.agent));
    }
    let config = &settings.config;
    let account = config.account_for(folder.agent, &folder.dir, &service.paths.home);
    let account = account.ok_or_else(|| Refusal::Unbound(folder.clone()))?;
    if !account.logged_in() {
        let bound = config.binding(folder).map(|_| folder.clone());
        return Err(Refusal::LoggedOut { url: account.url().into(), bound });
    }
    if asker == Asker::Service && config.is_disconnected(folder.agent, &folder.dir) {
        return Err(Refusal::Disconnected(folder.clone()));
    }
    Ok(account.clone())
}

/// Whether the settings let `session` upload. It does not ask whether a hook has bound it.
pub fn allows(service: &Service, session: &Session, asker: Asker) -> Result<Permit, Refusal> {
    let settings = service.settings.current();
    let redactor = settings.redactor.clone().map_err(Refusal::Broken);
    let account = match (account(service, &settings, &session.folder, asker), &redactor) {
        // With no config to read, nobody can tell what is bound.
        (Err(Refusal::Unbound(_)), Err(broken)) => return Err(broken.clone()),
        (account, _) => account?,
    };
    check_exclusions(service, &settings, session.key)?;
    Ok(Permit { account, redactor: redactor? })
}

/// Whether a session that is tied to a backend may send to it now.
pub fn permit(
    service: &Service,
    session: &Session,
    upload: &Upload,
    asker: Asker,
) -> Result<Permit, Refusal> {
    match upload.state {
        UploadState::Active => {}
        UploadState::Held => return Err(Refusal::Held(session.id.clone())),
        UploadState::Deleted => return Err(Refusal::Deleted),
    }
    let permit = allows(service, session, asker)?;
    if permit.account.url() != upload.backend_url {
        return Err(Refusal::BoundElsewhere(upload.backend_url.clone()));
    }
    Ok(permit)
}

/// Waits until the session's workplaces are known: the part of its files that is not read yet may
/// show a visit to an excluded project.
pub async fn learn_workplaces(service: &Service, session: SessionKey) {
    if !service.settings.current().excludes_nothing() {
        service.capture.catch_up(Scope::Changes(session)).finished().await;
    }
}

pub fn check_exclusions(
    service: &Service,
    settings: &Settings,
    session: SessionKey,
) -> Result<(), Refusal> {
    if settings.excludes_nothing() {
        return Ok(());
    }
    let workplaces = service.archive.workplaces(session).map_err(|error| {
        Refusal::Broken(Problem::new(
            format!("cannot read the archive: {error}"),
            "see `confabctl doctor`",
        ))
    })?;
    check_places(settings, workplaces)
}

/// For a session that nobody has named, and that no hook has tied to a backend. Some agents'
/// files do not say where they ran, and no exclusion could match those.
pub fn check_placed(service: &Service, session: &Session) -> Result<(), Refusal> {
    let settings = service.settings.current();
    match session.facts.cwd.is_some() || settings.excludes_nothing() {
        true => Ok(()),
        false => Err(Refusal::Unplaced(session.id.clone())),
    }
}

pub fn check_places(
    settings: &Settings,
    places: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<(), Refusal> {
    let exclusions =
        settings.exclusions.as_ref().map_err(|problem| Refusal::Broken(problem.clone()))?;
    match places.into_iter().find_map(|place| exclusions.covering(place.as_ref())) {
        Some(excluded) => Err(Refusal::Excluded(excluded.into())),
        None => Ok(()),
    }
}

/// Ties a session to the backend that its folder was bound to when one of its hooks fired.
pub fn bind_on_hook(service: &Service, session: SessionKey, notice: &Notice) -> anyhow::Result<()> {
    let uploads = confab_agents::format(notice.folder.agent).uploads();
    if let Some(binding) = notice.binding.as_ref().filter(|_| uploads) {
        let state = if binding.logged_in { UploadState::Active } else { UploadState::Held };
        service.archive.bind(session, &binding.backend_url, state)?;
        if !binding.logged_in {
            service.archive.hold(session)?;
        }
    }
    session_goes_on(service, session).map(drop)
}

/// Call this before a session grows. One that goes on against the user's settings is held, so
/// that changing them back does not send what was meant to stay here. Returns whether it uploads.
pub fn session_goes_on(service: &Service, session: SessionKey) -> anyhow::Result<bool> {
    let upload = service.archive.upload(session)?;
    let Some(upload) = upload.filter(|upload| upload.state == UploadState::Active) else {
        return Ok(false);
    };
    match permit(service, &service.archive.session(session)?, &upload, Asker::Service) {
        Ok(_) | Err(Refusal::Broken(_)) => Ok(true),
        Err(_) => service.archive.hold(session).map(|()| false),
    }
}

/// Holds what is queued from excluded projects. It may have been written while the list of them
/// could not be read, when [`session_goes_on`] cannot tell.
pub fn hold_excluded(service: &Service) -> anyhow::Result<()> {
    let settings = service.settings.current();
    for session in service.archive.pending_uploads()? {
        if let Err(Refusal::Excluded(_)) = check_exclusions(service, &settings, session) {
            service.archive.hold(session)?;
        }
    }
    Ok(())
}
