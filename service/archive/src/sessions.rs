//! Sessions: who they are, what describes them, and where they worked.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use confab_agents::{Facts, Title, TitleRank};
use confab_proto::{Agent, Folder, Millis, Repository};
use rusqlite::{Connection, Row, named_params, params};

use crate::{
    Archive, Result, SessionKey,
    columns::{FromRow, Named, RowExt, Sql, text},
    removal, salvage,
};

/// More than any reader shows, so that a secret is cut only far beyond what is shown.
const MAX_FACT_BYTES: usize = 16 << 10;

const SELECT: &str =
    "SELECT id, external_id, agent, dir, data, active_at, started_at, cwd, project,
    branch, model, title, title_is_chosen, first_prompt FROM sessions";

/// A hook can name a session before it has a line. Users see it only once it has one.
const IS_CAPTURED: &str =
    "EXISTS (SELECT 1 FROM streams WHERE session = sessions.id AND role != 'side' AND lines > 0)";

#[derive(Clone, Debug)]
pub struct Session {
    pub key: SessionKey,
    /// The agent's own id.
    pub id: String,
    pub folder: Folder,
    pub facts: Facts,
    /// The root of the repository around `facts.cwd`, or else that folder.
    pub project: Option<PathBuf>,
}

#[derive(Clone, Debug, Default)]
pub struct SessionFilter {
    pub agent: Option<Agent>,
    /// The agent folder.
    pub dir: Option<PathBuf>,
    /// An absolute path, which takes in the projects below it, or else a project folder's name.
    pub project: Option<String>,
    pub branch: Option<String>,
    pub active_since: Option<Millis>,
    pub started_before: Option<Millis>,
    pub limit: Option<u32>,
}

/// What sessions are grouped by.
pub struct Brief {
    pub key: SessionKey,
    pub agent: Agent,
    /// Empty if it is not known.
    pub project: String,
    pub active_at: Option<Millis>,
}

impl Session {
    fn from_row(row: &Row<'_>) -> rusqlite::Result<Self> {
        let rank = if row.get(12)? { TitleRank::Chosen } else { TitleRank::Generated };
        Ok(Self {
            key: row.get(0)?,
            id: row.get(1)?,
            folder: Folder { agent: row.named(2)?, dir: row.path(3)?, data: row.path(4)? },
            project: row.optional_path(8)?,
            facts: Facts {
                active_at: row.get(5)?,
                started_at: row.get(6)?,
                cwd: row.optional_path(7)?,
                branch: row.get(9)?,
                model: row.get(10)?,
                title: row.get::<_, Option<String>>(11)?.map(|text| Title { text, rank }),
                first_prompt: row.get(13)?,
            },
        })
    }
}

impl Archive {
    pub fn find_session(&self, folder: &Folder, id: &str) -> Result<Option<SessionKey>> {
        self.read(|db| find(db, folder, id))
    }

    /// Finds or creates a session, and takes in `facts`.
    pub fn ensure_session(&self, folder: &Folder, id: &str, facts: Facts) -> Result<SessionKey> {
        self.write(|db| {
            ensure!(!removal::is_forgotten(db, folder, id)?, "the session was forgotten");
            let key = match find(db, folder, id)? {
                Some(key) => key,
                None => db.one(
                    "INSERT INTO sessions (external_id, agent, dir, data) VALUES (?, ?, ?, ?)
                     RETURNING id",
                    params![id, Named(folder.agent), text(&folder.dir), text(&folder.data)],
                    |row| row.get(0),
                )?,
            };
            learn(db, key, facts)?;
            Ok(key)
        })
    }

    pub fn session(&self, key: SessionKey) -> Result<Session> {
        self.read(|db| load(db, key))
    }

    /// The most recently active first.
    pub fn sessions(&self, filter: &SessionFilter) -> Result<Vec<Session>> {
        self.select(filter, "TRUE OR :prefix", "")
    }

    /// One project's sessions, the most recently active first.
    pub fn sessions_in(&self, project: &Path, since: Millis, limit: u32) -> Result<Vec<Session>> {
        let sql = format!(
            "{SELECT} WHERE project = ? AND active_at >= ? AND {IS_CAPTURED}
             ORDER BY active_at DESC LIMIT ?"
        );
        self.read(|db| db.all(&sql, params![text(project), since, limit], Session::from_row))
    }

    /// The sessions whose id, or one of whose subagents' ids, starts with `prefix`.
    pub fn sessions_by_prefix(&self, prefix: &str, filter: &SessionFilter) -> Result<Vec<Session>> {
        let condition = "id IN (
            SELECT id FROM sessions WHERE external_id BETWEEN :prefix AND :prefix || char(1114111)
            UNION
            SELECT session FROM streams WHERE subagent_id BETWEEN :prefix AND :prefix || char(1114111))";
        self.select(filter, condition, prefix)
    }

    /// The sessions that a backend knows by this id.
    pub fn sessions_by_remote_id(&self, id: &str, filter: &SessionFilter) -> Result<Vec<Session>> {
        self.select(filter, "id IN (SELECT session FROM uploads WHERE remote_id = :prefix)", id)
    }

    /// The most recently active first, whatever the limit, and with those that have no lines.
    pub fn session_keys(&self, filter: &SessionFilter) -> Result<Vec<SessionKey>> {
        let filter = SessionFilter { limit: None, ..filter.clone() };
        self.select_as("SELECT id FROM sessions WHERE (TRUE OR :prefix)", &filter, "", |row| {
            row.get(0)
        })
    }

    pub fn briefs(&self, filter: &SessionFilter) -> Result<Vec<Brief>> {
        let query = format!(
            "SELECT id, agent, coalesce(project, ''), active_at FROM sessions
             WHERE (TRUE OR :prefix) AND {IS_CAPTURED}"
        );
        self.select_as(&query, filter, "", |row| {
            let (key, Named(agent), project, active_at) = row.try_into()?;
            Ok(Brief { key, agent, project, active_at })
        })
    }

    fn select(
        &self,
        filter: &SessionFilter,
        condition: &str,
        prefix: &str,
    ) -> Result<Vec<Session>> {
        let query = format!("{SELECT} WHERE ({condition}) AND {IS_CAPTURED}");
        self.select_as(&query, filter, prefix, Session::from_row)
    }

    fn select_as<T>(
        &self,
        query: &str,
        filter: &SessionFilter,
        prefix: &str,
        read: FromRow<T>,
    ) -> Result<Vec<T>> {
        let sql = format!(
            "{query}
               AND (:agent IS NULL OR agent = :agent)
               AND (:dir IS NULL OR dir = :dir)
               AND (:project IS NULL OR iif(:project LIKE '/%',
                   instr(project || '/', rtrim(:project, '/') || '/') = 1,
                   substr(project, -length(:project) - 1) = '/' || :project))
               AND (:branch IS NULL OR branch = :branch)
               AND (:since IS NULL OR active_at >= :since)
               AND (:before IS NULL OR coalesce(started_at, active_at) < :before)
             ORDER BY active_at DESC, id DESC LIMIT :limit"
        );
        let params = named_params! {
            ":prefix": prefix,
            ":agent": filter.agent.map(Named),
            ":dir": filter.dir.as_deref().map(text),
            ":project": filter.project,
            ":branch": filter.branch,
            ":since": filter.active_since,
            ":before": filter.started_before,
            ":limit": filter.limit.map_or(-1, i64::from),
        };
        self.read(|db| db.all(&sql, params, read))
    }

    /// Every folder and repository that the session has worked in.
    pub fn workplaces(&self, key: SessionKey) -> Result<Vec<PathBuf>> {
        self.read(|db| {
            db.all("SELECT dir FROM workplaces WHERE session = ?", [key], |row| row.path(0))
        })
    }

    /// Notes more folders that the session has worked in, and writes only if one is new.
    pub fn add_workplaces(&self, key: SessionKey, mut dirs: Vec<PathBuf>) -> Result<()> {
        if !dirs.is_empty() {
            let known = self.workplaces(key)?;
            dirs.retain(|dir| !known.contains(dir));
        }
        dirs.iter().try_for_each(|dir| self.write(|db| add_workplace(db, key, dir)))
    }

    pub fn remember_folder(&self, folder: &Folder) -> Result<()> {
        let params = params![Named(folder.agent), text(&folder.dir), text(&folder.data)];
        self.write(|db| db.run("INSERT OR IGNORE INTO folders VALUES (?, ?, ?)", params).map(drop))
    }

    pub fn remembered_folders(&self) -> Result<Vec<Folder>> {
        self.read(|db| {
            db.all("SELECT agent, dir, data FROM folders", [], |row| {
                Ok(Folder { agent: row.named(0)?, dir: row.path(1)?, data: row.path(2)? })
            })
        })
    }
}

fn find(db: &Connection, folder: &Folder, id: &str) -> Result<Option<SessionKey>> {
    db.first(
        "SELECT id FROM sessions WHERE external_id = ? AND agent = ? AND dir = ?",
        params![id, Named(folder.agent), text(&folder.dir)],
        |row| row.get(0),
    )
}

fn load(db: &Connection, key: SessionKey) -> Result<Session> {
    db.one(&format!("{SELECT} WHERE id = ?"), [key], Session::from_row)
}

/// Merges `later` into what is stored, and writes only if that changes something.
pub(crate) fn learn(db: &Connection, key: SessionKey, mut later: Facts) -> Result<()> {
    if later == Facts::default() {
        return Ok(());
    }
    let title = later.title.as_mut().map(|title| &mut title.text);
    for text in title.into_iter().chain(&mut later.first_prompt) {
        text.truncate(text.floor_char_boundary(MAX_FACT_BYTES));
    }
    let before = load(db, key)?;
    let mut project = before.project;
    if let Some(cwd) = &later.cwd {
        add_workplace(db, key, cwd)?;
        project = project.or_else(|| Some(Repository::project_of(cwd)));
    }
    let mut facts = before.facts.clone();
    facts.merge(later);
    if facts == before.facts {
        return Ok(());
    }
    db.run(
        "UPDATE sessions SET active_at = ?2, started_at = ?3, cwd = ?4, project = ?5, branch = ?6,
            model = ?7, title = ?8, title_is_chosen = ?9, first_prompt = ?10 WHERE id = ?1",
        params![
            key,
            facts.active_at,
            facts.started_at,
            facts.cwd.as_deref().map(text),
            project.as_deref().map(text),
            facts.branch,
            facts.model,
            facts.title.as_ref().map(|title| &title.text),
            facts.title.as_ref().is_some_and(|title| title.rank == TitleRank::Chosen),
            facts.first_prompt,
        ],
    )?;
    if before.facts.started_at.is_none() {
        salvage::hold_if_in_doubt(db, key)?;
    }
    Ok(())
}

/// A new folder's repository is looked up now, because a worktree may be gone by the time anybody
/// asks.
pub(crate) fn add_workplace(db: &Connection, key: SessionKey, cwd: &Path) -> Result<()> {
    let add = |dir: &Path| {
        db.run("INSERT OR IGNORE INTO workplaces VALUES (?, ?)", params![key, text(dir)])
    };
    if add(cwd)? > 0 {
        add(&Repository::project_of(cwd))?;
        add(&Repository::in_main_checkout(cwd))?;
        add(&cwd.canonicalize().unwrap_or_else(|_| cwd.into()))?;
    }
    Ok(())
}
