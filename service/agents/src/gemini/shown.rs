//! Which pieces of Gemini's messages have been read already.
//!
//! A message is written again each time it grows, and the whole list is written again when a file
//! is converted or replaced. Only the last few messages can still grow, so only they are
//! remembered by id. Any other that is no newer than one already forgotten is a copy.

use confab_proto::Millis;
use serde::{Deserialize, Serialize};

use crate::Carry;

const KEY: &str = "shown";
const REMEMBERED_MESSAGES: usize = 6;

#[derive(Default, Serialize, Deserialize)]
pub struct Shown {
    forgotten_up_to: Option<Millis>,
    recent: Vec<Progress>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Progress {
    id: String,
    at: Option<Millis>,
    pub text: bool,
    pub usage: bool,
    pub thoughts: usize,
    /// For each tool call so far, whether its result has come.
    pub calls: Vec<bool>,
}

impl Shown {
    pub fn take(carry: &mut Carry) -> Self {
        carry.remove(KEY).and_then(|value| serde_json::from_value(value).ok()).unwrap_or_default()
    }

    pub fn put(&self, carry: &mut Carry) {
        carry.insert(KEY.into(), serde_json::json!(self));
    }

    /// Nothing for a message that was read in full long ago.
    pub fn progress(&mut self, id: &str, at: Option<Millis>) -> Option<&mut Progress> {
        if let Some(index) = self.recent.iter().position(|known| !id.is_empty() && known.id == id) {
            return Some(&mut self.recent[index]);
        }
        if at.is_some() && at <= self.forgotten_up_to {
            return None;
        }
        if self.recent.len() == REMEMBERED_MESSAGES {
            self.forgotten_up_to = self.forgotten_up_to.max(self.recent.remove(0).at);
        }
        self.recent.push(Progress { id: id.into(), at, ..Progress::default() });
        self.recent.last_mut()
    }
}
