//! The status report. Its figures are read from the disk and the archive when asked.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fs::File,
    io::{BufRead, BufReader, Seek, SeekFrom},
    path::PathBuf,
};

use confab_archive::{Session, SessionFilter, SessionKey, SourcePosition, UploadState};
use confab_installer::{HookState, Installer, SkillState};
use confab_proto::{
    Agent, Folder, Millis,
    hook::Event,
    rpc::{self, FolderStatus, Lines, SessionStatus, StatusReply},
};

use crate::{
    Service,
    capture::{LIVE_FOR, LiveSession},
    health::{Problem, Subject},
    policy::{self, Asker, Refusal},
    settings::Settings,
    text, upload,
};

const MAX_SESSIONS: usize = 100;
const MAX_PROBLEMS: usize = 50;

/// Lines that wait to be captured are counted in at most this many bytes, to answer promptly.
const MAX_COUNTED_BYTES: usize = 64 << 20;

/// A session that has no lines this long after its first turn is not being captured.
const CAPTURE_EXPECTED_WITHIN: Millis = 3000;

pub fn report(service: &Service) -> anyhow::Result<StatusReply> {
    let settings = service.settings.current();
    let hooked = service.capture.live.current();
    let mut problems: Vec<Problem> = settings.problems().cloned().collect();
    problems.extend(crate::update::problem(&service.paths));
    problems.extend(service.health.problems().into_iter().map(|(_, problem)| problem));

    let since = Some(confab_proto::now() - LIVE_FOR);
    let recent = SessionFilter {
        active_since: since,
        limit: Some(MAX_SESSIONS as u32),
        ..SessionFilter::default()
    };
    let active: BTreeSet<_> =
        service.archive.sessions(&recent)?.iter().map(|session| session.key).collect();
    let waiting = service.archive.pending_uploads()?.into_iter().take(MAX_SESSIONS);
    let shown: BTreeSet<_> = hooked.keys().chain(&active).copied().chain(waiting).collect();

    let mut disk = DiskCount { budget: MAX_COUNTED_BYTES, ..DiskCount::default() };
    service.archive.for_each_position(|key, position| {
        disk.add(shown.contains(&key).then_some(key), &position);
    })?;

    let mut sessions = Vec::new();
    for key in shown.into_iter().rev() {
        let session = service.archive.session(key)?;
        let hooks = hooked.get(&key);
        let live =
            hooks.map_or(active.contains(&key), |hooks| hooks.last_event != Event::SessionEnd);
        let lines = disk.by_session.remove(&key).unwrap_or_default();
        let status = session_status(service, &settings, &session, live, lines, &mut problems)?;
        match status.lines.is_some_and(|lines| lines.archived > 0) {
            true => sessions.push(status),
            false => problems.extend(hooks.and_then(uncaptured)),
        }
    }

    let archive = service.archive.path();
    let size =
        |extension| archive.with_extension(extension).metadata().map_or(0, |file| file.len());
    Ok(StatusReply {
        service: Some(super::control::identity(service)),
        archive_path: archive.to_string_lossy().into(),
        archive_bytes: size("db") + size("db-wal"),
        files_to_capture: service.capture.files_left(),
        folders: folders(service, &settings, disk.by_folder)?,
        sessions,
        problems: present(problems, &settings),
    })
}

#[derive(Default)]
struct DiskCount {
    by_folder: HashMap<(String, PathBuf), Lines>,
    by_session: HashMap<SessionKey, Lines>,
    budget: usize,
}

impl DiskCount {
    fn add(&mut self, session: Option<SessionKey>, position: &SourcePosition<'_>) {
        let on_disk = match (position.path.metadata(), position.bytes) {
            (Err(_), _) => 0,
            (Ok(file), Some(read)) if file.len() > read => {
                position.lines + self.count_from(position, read).unwrap_or(0)
            }
            (Ok(_), _) => position.lines,
        };
        let folder =
            self.by_folder.entry((position.agent.into(), position.dir.into())).or_default();
        for lines in
            [folder].into_iter().chain(session.map(|key| self.by_session.entry(key).or_default()))
        {
            lines.on_disk += on_disk;
            lines.last_capture_at = lines.last_capture_at.max(Some(position.captured_at));
        }
    }

    fn count_from(&mut self, position: &SourcePosition<'_>, offset: u64) -> Option<u64> {
        let mut file =
            BufReader::new(position.path.is_file().then(|| File::open(position.path).ok())??);
        file.seek(SeekFrom::Start(offset)).ok()?;
        let mut count = 0;
        while let bytes @ [_, ..] = file.fill_buf().ok()? {
            let length = bytes.len();
            let Some(left) = self.budget.checked_sub(length) else { break };
            count += memchr::memchr_iter(b'\n', bytes).count() as u64;
            self.budget = left;
            file.consume(length);
        }
        Some(count)
    }
}

fn folders(
    service: &Service,
    settings: &Settings,
    mut on_disk: HashMap<(String, PathBuf), Lines>,
) -> anyhow::Result<Vec<FolderStatus>> {
    let named = Agent::ALL
        .into_iter()
        .flat_map(|agent| settings.config.folders(agent, &service.paths.home));
    let mut folders: BTreeMap<_, _> = named
        .filter(|folder| folder.dir.exists())
        .map(|folder| ((folder.agent, folder.dir), None))
        .collect();
    for totals in service.archive.folder_totals()? {
        folders.insert((totals.agent, totals.dir.clone()), Some(totals));
    }
    let statuses = folders.into_iter().map(|((agent, dir), totals)| {
        let mut lines = on_disk.remove(&(agent.name().into(), dir.clone())).unwrap_or_default();
        let sessions = totals.map_or(0, |totals| {
            (lines.archived, lines.uploaded) = (totals.archived_lines, totals.uploaded_lines);
            totals.sessions
        });
        let folder = Folder { agent, data: dir.clone(), dir };
        let account = policy::account(service, settings, &folder, Asker::Service);
        let installer = Installer::new(&service.paths, &folder);
        let hooks = match installer.hook_state() {
            Ok(HookState::Installed) if installer.obstacle().is_some() => "disabled",
            state => state.map_or("unreadable", HookState::name),
        };
        FolderStatus {
            hooks: hooks.into(),
            skill: installer.skill_state().map_or("unreadable", SkillState::name).into(),
            agent: agent.name().into(),
            dir: folder.dir.to_string_lossy().into(),
            sessions,
            lines: Some(lines),
            backend_url: account.as_ref().ok().map(|account| account.url().into()),
            local_because: account.err().map(|refusal| refusal.to_string()),
        }
    });
    Ok(statuses.collect())
}

fn session_status(
    service: &Service,
    settings: &Settings,
    session: &Session,
    live: bool,
    mut lines: Lines,
    problems: &mut Vec<Problem>,
) -> anyhow::Result<SessionStatus> {
    for stream in
        service.archive.streams(session.key)?.iter().filter(|stream| !stream.is_side_file())
    {
        lines.archived += stream.lines;
        lines.uploaded += stream.uploaded_lines;
    }
    let upload = service.archive.upload(session.key)?;
    let refusal = upload
        .as_ref()
        .and_then(|upload| policy::permit(service, session, upload, Asker::Service).err());
    let is_synced = lines.uploaded >= lines.archived;
    let state = match (upload.as_ref().map(|upload| upload.state), &refusal) {
        (None, _) => "local",
        (Some(UploadState::Deleted), _) => "deleted",
        (Some(UploadState::Held), _) => "held",
        _ if is_synced => "synced",
        (_, Some(_)) => "paused",
        _ if service.health.problem(&Subject::Upload(session.key)).is_some() => "retrying",
        _ => "uploading",
    };
    let is_chosen = policy::check_exclusions(service, settings, session.key).is_err();
    if let Some(refusal) = refusal.filter(|refusal| {
        !is_synced && !is_chosen && !matches!(refusal, Refusal::Broken(_) | Refusal::Deleted)
    }) {
        problems.push(Problem::new(
            format!("session {} is not uploading", session.id),
            refusal.to_string(),
        ));
    }
    Ok(SessionStatus {
        id: session.id.clone(),
        agent: session.folder.agent.name().into(),
        title: settings
            .redactor
            .as_ref()
            .map(|redactor| text::title(session, redactor))
            .unwrap_or_default(),
        live,
        lines: Some(lines),
        upload: state.into(),
        url: upload.as_ref().and_then(upload::session_url),
    })
}

/// The warning for an agent that is active while nothing of it is captured.
pub fn uncaptured(session: &LiveSession) -> Option<Problem> {
    session.first_stop_at.filter(|at| confab_proto::now() - at > CAPTURE_EXPECTED_WITHIN)?;
    let (agent, id, data) =
        (session.folder.agent.title(), &session.id, session.folder.data.display());
    Some(Problem::new(
        format!(
            "{agent} is active in session {id}, but no transcript that we can read is in {data}"
        ),
        "check that the agent saves its sessions there, and update Confab",
    ))
}

/// An outage is one problem, however many sessions it stops.
fn present(problems: Vec<Problem>, settings: &Settings) -> Vec<rpc::Problem> {
    let clean = |text: String| {
        settings
            .redactor
            .as_ref()
            .map(|redactor| redactor.text(&text).into_string())
            .unwrap_or(text)
    };
    let mut seen = BTreeSet::new();
    let distinct = problems.into_iter().filter(|problem| seen.insert(problem.message.clone()));
    distinct
        .take(MAX_PROBLEMS)
        .map(|problem| rpc::Problem {
            message: clean(problem.message),
            remedy: clean(problem.remedy),
        })
        .collect()
}
