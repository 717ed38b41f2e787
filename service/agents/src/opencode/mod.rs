//! OpenCode 1 and 2: rows of one SQLite database, turned into the lines that the backend reads.
//!
//! The database also holds the user's logins. Only the session tables are ever queried.

mod database;
mod export;
mod line;
mod read;
mod rows;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use confab_proto::{Folder, hook::is_plain_id};
use database::{Session, Tables};
use rows::{SessionRows, Shape};

use crate::{
    Carry, Content, Facts, Finding, Format, Import, Item, Role, Source, StreamSpec, Title,
    TitleRank, files::unreadable,
};

const MESSAGES: &str = "messages.jsonl";
/// Version 2's rows as it stores them, of which `MESSAGES` has only prompts and replies.
const ORIGINALS: &str = "rows.jsonl";

pub struct OpenCode;

impl Format for OpenCode {
    fn uploads(&self) -> bool {
        true
    }

    fn roots(&self, folder: &Folder) -> Vec<PathBuf> {
        vec![folder.data.clone()]
    }

    fn session_paths(&self, folder: &Folder, _: &str, _: Option<&Path>) -> Vec<PathBuf> {
        self.roots(folder)
    }

    fn inspect(&self, _: &Folder, path: &Path) -> anyhow::Result<Vec<Finding>> {
        let mut connection = database::open(path)?;
        let db = connection.transaction()?;
        let tables = Tables::of(&db)?;
        if tables.is_unknown {
            return Err(unreadable());
        }
        let sessions = database::sessions(&db, tables)?;
        let parents: HashMap<_, _> = sessions
            .iter()
            .filter_map(|session| Some((session.id.as_str(), session.parent.as_deref()?)))
            .collect();
        let used =
            sessions.iter().filter(|session| session.has_messages && is_plain_id(&session.id));
        let findings = used.map(|session| {
            let ancestors =
                std::iter::successors(Some(&*session.id), |id| parents.get(id).copied());
            finding(session, ancestors.take(parents.len() + 1).last().unwrap_or(&session.id), path)
        });
        Ok(findings.collect())
    }

    fn read(&self, record: &[u8], carry: &mut Carry, items: &mut Vec<Item>) {
        read::record(record, carry, items);
    }

    fn record_id_pointer(&self) -> Option<&'static str> {
        Some("/info/id")
    }

    fn resume_command(&self) -> &'static [&'static str] {
        &["opencode", "--session"]
    }

    fn imports(&self, session_id: &str, facts: &Facts, streams: &[(&str, &[u8])]) -> Vec<Import> {
        export::imports(session_id, facts, streams)
    }
}

fn finding(session: &Session, root: &str, path: &Path) -> Finding {
    let source = |stream, shape| {
        let rows =
            SessionRows { path: path.into(), id: session.id.clone(), stamp: session.stamp, shape };
        Source::new(stream, path, Content::Rows(Box::new(rows)))
    };
    let name = |file| stream_name(root, &session.id, file);
    let (stream, facts) = if session.id == root {
        (StreamSpec::transcript(MESSAGES), facts(session))
    } else {
        (
            StreamSpec::subagent(name(MESSAGES), &session.id).needing("opencode_subagents"),
            Facts::default(),
        )
    };
    let mut finding = Finding { facts, ..Finding::of(root, source(stream, Shape::Converted)) };
    if session.is_in_v2 {
        finding.sources.push(source(StreamSpec::new(name(ORIGINALS), Role::Side), Shape::Original));
    }
    finding
}

fn stream_name(root: &str, id: &str, file: &str) -> String {
    if id == root { file.into() } else { format!("opencode/{id}/{file}") }
}

fn facts(session: &Session) -> Facts {
    let title = session.title.as_deref().filter(|title| !title.starts_with("New session - "));
    Facts {
        title: title.and_then(|title| Title::new(title, TitleRank::Generated)),
        cwd: Some(session.directory.clone().into()),
        started_at: Some(session.created_at),
        ..Facts::default()
    }
}
