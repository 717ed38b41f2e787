//! The files that wait to be compared. A file stands in line once, however often it is named.

use std::{
    collections::{HashMap, VecDeque},
    path::PathBuf,
    sync::Arc,
};

use super::roots::Root;

/// Dropped when the file is done.
pub type Waiter = tokio::sync::mpsc::Sender<()>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    History,
    Live,
}

pub struct Task {
    pub root: Arc<Root>,
    pub path: PathBuf,
    pub lane: Lane,
    /// Compare every byte, even if the file looks unchanged.
    pub thorough: bool,
    pub waiters: Vec<Waiter>,
}

impl Task {
    pub fn new(root: &Arc<Root>, path: PathBuf, lane: Lane) -> Self {
        Self { root: root.clone(), path, lane, thorough: false, waiters: Vec::new() }
    }
}

#[derive(Default)]
pub struct Queue {
    tasks: HashMap<PathBuf, Task>,
    /// A path that was promoted is in both lanes. Its second turn finds no task.
    live: VecDeque<PathBuf>,
    history: VecDeque<PathBuf>,
}

impl Queue {
    pub fn push(&mut self, mut task: Task) {
        let earlier = self.tasks.remove(&task.path);
        if earlier.as_ref().is_none_or(|earlier| earlier.lane < task.lane) {
            let lane = if task.lane == Lane::Live { &mut self.live } else { &mut self.history };
            lane.push_back(task.path.clone());
        }
        if let Some(earlier) = earlier {
            task.lane = task.lane.max(earlier.lane);
            task.thorough |= earlier.thorough;
            task.waiters.extend(earlier.waiters);
        }
        self.tasks.insert(task.path.clone(), task);
    }

    pub fn pop(&mut self) -> Option<Task> {
        while let Some(path) = self.live.pop_front().or_else(|| self.history.pop_front()) {
            if let Some(task) = self.tasks.remove(&path) {
                return Some(task);
            }
        }
        // Give back what an import needed.
        *self = Self::default();
        None
    }

    pub fn len(&self) -> usize {
        self.tasks.len()
    }
}
