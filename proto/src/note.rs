//! The kinds of notes.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NoteKind {
    Decision,
    Blocker,
    Next,
    Correction,
}

impl NoteKind {
    pub const ALL: [Self; 4] = [Self::Decision, Self::Blocker, Self::Next, Self::Correction];

    pub fn name(self) -> &'static str {
        match self {
            Self::Decision => "decision",
            Self::Blocker => "blocker",
            Self::Next => "next",
            Self::Correction => "correction",
        }
    }
}

impl FromStr for NoteKind {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> anyhow::Result<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name).ok_or_else(|| {
            let known = Self::ALL.map(Self::name).join(", ");
            anyhow::anyhow!("unknown kind of note {name:?}; use one of {known}")
        })
    }
}
