//! Checks that the archive is intact, and that it holds what the agent's files hold.

use std::{
    collections::{HashMap, hash_map::Entry},
    io,
};

use confab_agents::{Content, Rows};
use confab_archive::{Session, Shape, Version};
use confab_proto::Folder;

use super::Verdict;
use crate::{
    Service,
    capture::Scope,
    originals::{self, Standing},
};

/// By session and part.
type Database = HashMap<(String, String), Box<dyn Rows>>;

pub struct Sources<'a> {
    service: &'a Service,
    /// Kept, because listing a database's rows looks at every session in it.
    databases: HashMap<Folder, Database>,
}

impl<'a> Sources<'a> {
    pub fn new(service: &'a Service) -> Self {
        Self { service, databases: HashMap::new() }
    }

    pub fn compare(&mut self, session: &Session, verdict: &mut Verdict) -> anyhow::Result<()> {
        let mut faults = Vec::new();
        verdict.is_only_archived = true;
        for version in self.versions(session)? {
            if let Err(error) = self.service.archive.copy_version(version.key, &mut io::sink()) {
                let path = version.path.display();
                verdict.differs(
                    "archive_damaged",
                    format!("the copy of {path}: {error:#}; keep that file, if it still exists"),
                );
            }
            // A fork's base is compared as its own session's file.
            if !version.superseded && version.shape != Shape::Inherited {
                let standing = self.standing(session, &version)?;
                verdict.is_only_archived &= standing == Standing::Gone;
                if matches!(standing, Standing::Longer | Standing::Different) {
                    faults.push((version, standing));
                }
            }
        }
        if faults.is_empty() {
            return Ok(());
        }

        // An agent may be writing right now, so a fault counts only if capture does not move on.
        let Service { capture, backends, .. } = self.service;
        backends.block_on(capture.catch_up(Scope::Session(session.key)).finished());
        let position = |it: &Version| (it.key, it.superseded, it.size(), it.stamp);
        let positions = Vec::from_iter(self.versions(session)?.iter().map(position));
        for (version, standing) in
            faults.iter().filter(|(old, _)| positions.contains(&position(old)))
        {
            let (path, lines) = (version.path.display(), version.lines);
            let (kind, what) = match standing {
                Standing::Longer => ("archive_lacks_lines", "has more than"),
                _ => ("source_differs", "differs from"),
            };
            verdict.differs(kind, format!("{path} {what} the {lines} lines in the archive, and capture does not take it; see `confabctl status`"));
        }
        Ok(())
    }

    fn versions(&self, session: &Session) -> anyhow::Result<Vec<Version>> {
        let (archive, mut versions) = (&self.service.archive, Vec::new());
        for stream in archive.streams(session.key)? {
            versions.extend(archive.versions(stream.key)?);
        }
        Ok(versions)
    }

    fn standing(&mut self, session: &Session, version: &Version) -> anyhow::Result<Standing> {
        if version.shape != Shape::Rows {
            return originals::standing(&self.service.archive, version, &version.path);
        }
        if !version.path.exists() {
            return Ok(Standing::Gone);
        }
        let database = match self.databases.entry(session.folder.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let mut database = HashMap::new();
                let format = confab_agents::format(session.folder.agent);
                for finding in format.inspect(&session.folder, &version.path)? {
                    for source in finding.sources {
                        if let Content::Rows(rows) = source.content {
                            database.insert((finding.session_id.clone(), source.part), rows);
                        }
                    }
                }
                unknown.insert(database)
            }
        };
        let Some(rows) = database.get(&(session.id.clone(), version.part.clone())) else {
            return Ok(Standing::Gone);
        };
        let has_more = !rows.read(version.cursor.as_deref(), 1)?.bytes.is_empty();
        Ok(if has_more { Standing::Longer } else { Standing::Same })
    }
}
