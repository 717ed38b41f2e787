//! Learns what describes a session from as few of its records as will do, so that capture and
//! upload never wait for a full parse.

use std::{collections::BTreeSet, path::PathBuf};

use confab_agents::{Carry, Facts, Format, Role};
use confab_archive::lines;
use confab_proto::Millis;
use memchr::{memmem, memrchr, memrchr_iter};

/// The very last lines are often bookkeeping, with no time, branch or model.
const LAST_LINES: usize = 12;

pub struct Skim {
    pub format: &'static dyn Format,
    pub role: Role,
    pub is_document: bool,
    /// The first prompt has not been found yet.
    pub needs_start: bool,
    /// Nothing follows these bytes for now.
    pub is_last: bool,
    /// Stands in for the time of records that have none.
    pub modified_at: Option<Millis>,
}

impl Skim {
    pub fn facts(&self, bytes: &[u8]) -> Facts {
        let mut learner =
            Learner { format: self.format, carry: Carry::new(), facts: Facts::default() };
        match self.role {
            Role::Side | Role::Journal => return Facts::default(),
            Role::Subagent => {
                self.read_end(&mut learner, bytes);
                return Facts { active_at: learner.facts.active_at, ..Facts::default() };
            }
            Role::Transcript => {}
        }
        if !self.is_document {
            for line in lines(bytes) {
                if !self.needs_start || learner.facts.first_prompt.is_some() {
                    break;
                }
                learner.read(line);
            }
            self.read_titles(&mut learner, bytes);
        }
        self.read_end(&mut learner, bytes);
        let active_at = learner.facts.active_at.or(self.modified_at.filter(|_| self.is_last));
        Facts { active_at, ..learner.facts }
    }

    fn read_titles(&self, learner: &mut Learner, bytes: &[u8]) {
        for marker in self.format.title_markers() {
            let (finder, mut rest) = (memmem::Finder::new(marker), bytes);
            while let Some(found) = finder.find(rest) {
                let start = memrchr(b'\n', &rest[..found]).map_or(0, |newline| newline + 1);
                let end = memchr::memchr(b'\n', &rest[found..])
                    .map_or(rest.len(), |newline| found + newline);
                lines(&rest[start..end]).for_each(|line| learner.read(line));
                rest = &rest[end..];
            }
        }
    }

    fn read_end(&self, learner: &mut Learner, bytes: &[u8]) {
        if self.is_document {
            learner.read(bytes);
        } else if self.is_last {
            let start = memrchr_iter(b'\n', bytes).nth(LAST_LINES).map_or(0, |newline| newline + 1);
            lines(&bytes[start..]).for_each(|line| learner.read(line));
        }
    }
}

/// Every working folder that these records name, so that no visit to an excluded one is missed.
pub fn working_folders(bytes: &[u8]) -> Vec<PathBuf> {
    const KEY: &[u8] = b"\"cwd\":";
    let folder_at = |start: usize| {
        let value = serde_json::Deserializer::from_slice(&bytes[start + KEY.len()..]);
        value.into_iter::<String>().next()?.ok().filter(|path| path.starts_with('/'))
    };
    let folders = BTreeSet::from_iter(memmem::find_iter(bytes, KEY).filter_map(folder_at));
    folders.into_iter().map(PathBuf::from).collect()
}

struct Learner {
    format: &'static dyn Format,
    carry: Carry,
    facts: Facts,
}

impl Learner {
    fn read(&mut self, record: &[u8]) {
        let mut items = Vec::new();
        self.format.read(record, &mut self.carry, &mut items);
        items.into_iter().for_each(|item| self.facts.observe(item));
    }
}
