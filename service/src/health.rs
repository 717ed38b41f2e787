//! What is wrong right now. Each stage reports here, and `status` shows it.

use std::{collections::BTreeMap, path::PathBuf};

use confab_archive::SessionKey;
use parking_lot::Mutex;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}; {remedy}")]
pub struct Problem {
    pub message: String,
    pub remedy: String,
}

impl Problem {
    pub fn new(message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { message: message.into(), remedy: remedy.into() }
    }
}

/// Each subject has at most one problem: its latest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Archive,
    Disk,
    Ingest,
    Watches,
    Removal,
    Index,
    Indexing(SessionKey),
    Upload(SessionKey),
    File(PathBuf),
}

#[derive(Default)]
pub struct Health {
    problems: Mutex<BTreeMap<Subject, Problem>>,
}

impl Health {
    /// Logs the problem too, unless it is a repeat.
    pub fn report(&self, subject: Subject, problem: Problem) {
        if self.problems.lock().insert(subject, problem.clone()).as_ref() != Some(&problem) {
            tracing::warn!("{}", problem.message);
        }
    }

    pub fn clear(&self, subject: &Subject) {
        self.problems.lock().remove(subject);
    }

    pub fn problem(&self, subject: &Subject) -> Option<Problem> {
        self.problems.lock().get(subject).cloned()
    }

    pub fn problems(&self) -> Vec<(Subject, Problem)> {
        self.problems.lock().clone().into_iter().collect()
    }
}
