//! Notes. Unlike the agents' files, they have no other source, so each change is synced.

use std::path::{Path, PathBuf};

use confab_proto::{Agent, Millis, NoteKind};
use rusqlite::{Row, params, types::FromSqlError};

use crate::{
    Archive, Result, SessionKey,
    columns::{Named, RowExt, Sql, text},
};

const SELECT: &str =
    "SELECT id, kind, text, created_at, resolved_at, dir, agent, agent_dir, backend_url, session,
     main_dir, workplaces FROM notes";

#[derive(Clone, Debug)]
pub struct Note {
    pub id: i64,
    pub kind: NoteKind,
    pub text: String,
    pub created_at: Millis,
    pub resolved_at: Option<Millis>,
    pub origin: NoteOrigin,
    /// Where its session had worked, if that has been forgotten. Exclusions still go by these.
    pub workplaces: Vec<PathBuf>,
}

/// Where a note came from, which decides where it may go.
#[derive(Clone, Debug)]
pub struct NoteOrigin {
    /// The working folder.
    pub dir: PathBuf,
    /// The same folder in the main checkout, since a worktree may be gone by the time anybody asks.
    pub main_dir: PathBuf,
    /// The agent that wrote it, and that agent's folder.
    pub author: Option<(Agent, PathBuf)>,
    /// The backend that its author was bound to then.
    pub backend_url: Option<String>,
    pub session: Option<SessionKey>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct NoteFilter {
    pub kind: Option<NoteKind>,
    pub with_resolved: bool,
    pub oldest_first: bool,
    pub limit: Option<usize>,
}

impl Note {
    fn from_row(row: &Row<'_>) -> rusqlite::Result<Self> {
        let agent = row.get::<_, Option<Named<Agent>>>(6)?.map(|named| named.0);
        Ok(Self {
            id: row.get(0)?,
            kind: row.named(1)?,
            text: row.get(2)?,
            created_at: row.get(3)?,
            resolved_at: row.get(4)?,
            workplaces: serde_json::from_str(row.get_ref(11)?.as_str()?)
                .map_err(FromSqlError::other)?,
            origin: NoteOrigin {
                dir: row.path(5)?,
                main_dir: row.path(10)?,
                author: agent.zip(row.optional_path(7)?),
                backend_url: row.get(8)?,
                session: row.get(9)?,
            },
        })
    }
}

impl Archive {
    pub fn add_note(
        &self,
        project: &Path,
        kind: NoteKind,
        line: &str,
        origin: &NoteOrigin,
    ) -> Result<Note> {
        let (agent, agent_dir) =
            origin.author.as_ref().map(|(agent, dir)| (Named(agent), text(dir))).unzip();
        self.write_durably(|db| {
            db.run(
                "INSERT INTO notes (project, kind, text, created_at, dir, agent, agent_dir,
                    backend_url, session, main_dir) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                params![
                    text(project),
                    Named(kind),
                    line,
                    confab_proto::now(),
                    text(&origin.dir),
                    agent,
                    agent_dir,
                    origin.backend_url,
                    origin.session,
                    text(&origin.main_dir),
                ],
            )?;
            db.one(&format!("{SELECT} WHERE id = last_insert_rowid()"), [], Note::from_row)
        })
    }

    pub fn note(&self, project: &Path, id: i64) -> Result<Option<Note>> {
        let sql = format!("{SELECT} WHERE id = ? AND project = ?");
        self.read(|db| db.first(&sql, params![id, text(project)], Note::from_row))
    }

    /// The limit counts only the notes that pass `keep`, and no row is read beyond it.
    pub fn notes(
        &self,
        project: &Path,
        filter: NoteFilter,
        mut keep: impl FnMut(&Note) -> bool,
    ) -> Result<Vec<Note>> {
        let sql = format!(
            "{SELECT} WHERE project = ?1 AND {} {} ORDER BY id {}",
            if filter.kind.is_some() { "kind = ?2" } else { "?2 IS NULL" },
            if filter.with_resolved { "" } else { "AND resolved_at IS NULL" },
            if filter.oldest_first { "ASC" } else { "DESC" },
        );
        self.read(|db| {
            let mut query = db.prepare_cached(&sql)?;
            let notes =
                query.query_map(params![text(project), filter.kind.map(Named)], Note::from_row)?;
            let kept = notes.filter(|note| note.as_ref().map_or(true, &mut keep));
            Ok(kept.take(filter.limit.unwrap_or(usize::MAX)).collect::<rusqlite::Result<_>>()?)
        })
    }

    pub fn resolve_notes(&self, ids: &[i64], at: Millis) -> Result<()> {
        let sql = "UPDATE notes SET resolved_at = ? WHERE id = ? AND resolved_at IS NULL";
        self.write_durably(|db| ids.iter().try_for_each(|id| db.run(sql, [at, *id]).map(drop)))
    }

    pub fn delete_notes(&self, ids: &[i64]) -> Result<()> {
        let sql = "DELETE FROM notes WHERE id = ?";
        self.write_durably(|db| ids.iter().try_for_each(|id| db.run(sql, [id]).map(drop)))
    }
}
