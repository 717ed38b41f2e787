//! Loads and runs the user's own hooks, which are written once and work under every agent.
//!
//! [`Hooks::load`] reads the files afresh for each event, and [`Hooks::answer`] runs the handlers
//! that match. Nothing here needs the service. A hook can deny a tool call and never approve one,
//! and a project's hooks run only while they match what the user trusted.
//!
//! `file` parses, `trust` pins, `input` builds what a handler reads, `process` runs it, `verdict`
//! reads what it printed, `dispatch` turns the verdicts into one answer, and `log` keeps a record.

mod dispatch;
mod file;
mod input;
pub mod log;
mod process;
mod text;
mod trust;
mod verdict;

use std::{
    fmt,
    path::{Path, PathBuf},
};

use confab_proto::{Paths, hook::HookFiles};
pub use file::{Fault, Group, Handler, OnTimeout};
pub use input::Firing;
use serde::Serialize;
pub use text::printable;
pub use trust::Pin;

/// Every hooks file that applies in one folder, the user's first.
#[derive(Debug)]
pub struct Hooks {
    pub sources: Vec<Source>,
    paths: Paths,
    /// The user's wish to go without the notice at session start.
    quiet: bool,
}

/// One hooks file.
#[derive(Debug)]
pub struct Source {
    pub origin: Origin,
    pub path: PathBuf,
    /// Empty when the file has a fault.
    pub groups: Vec<Group>,
    pub state: State,
    /// For a project's file without a fault: what trusting it now would pin.
    pub pin: Option<Pin>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    User,
    Project,
}

#[derive(Debug)]
pub enum State {
    Armed,
    Untrusted,
    /// Trusted once, and disarmed because this file has changed since.
    Changed(PathBuf),
    Faulty(Fault),
}

impl Hooks {
    pub fn load(paths: &Paths, cwd: &Path) -> Self {
        let HookFiles { user, project } = HookFiles::find(paths, cwd);
        let mut hooks = Self { sources: Vec::new(), paths: paths.clone(), quiet: false };
        let user = user.map(|path| (Origin::User, path, None));
        let project = project.map(|dir| (Origin::Project, dir.join(HookFiles::NAME), Some(dir)));
        for (origin, path, project) in user.into_iter().chain(project) {
            let (groups, state, pin) = match (file::read(&path), project) {
                (Err(fault), _) => (Vec::new(), State::Faulty(fault), None),
                (Ok(file), None) => {
                    hooks.quiet = file.quiet;
                    (file.groups, State::Armed, None)
                }
                (Ok(file), Some(project)) => {
                    let pin = Pin::of(project, &file);
                    (file.groups, pin.state(paths), Some(pin))
                }
            };
            hooks.sources.push(Source { origin, path, groups, state, pin });
        }
        hooks
    }

    /// What the user is told at session start: every armed hook, and any that await trust.
    pub fn disclosure(&self) -> Option<String> {
        let mut lines = Vec::new();
        for (source, group, handler) in self.armed() {
            let title = lines.is_empty().then(|| "Confab runs these hooks:".to_owned());
            lines.extend(
                title.into_iter().chain([format!("  {} {group}: {handler}", source.origin)]),
            );
        }
        let untrusted = |s: &&Source| matches!(s.state, State::Untrusted) && !s.groups.is_empty();
        lines.extend(self.sources.iter().filter(untrusted).map(|source| {
            format!(
                "Confab does not run the untrusted hooks in {}; review them with \
                 `confabctl hooks trust`.",
                text::path(&source.path)
            )
        }));
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    fn armed(&self) -> impl Iterator<Item = (&Source, &Group, &Handler)> {
        let armed = self.sources.iter().filter(|source| matches!(source.state, State::Armed));
        let groups = armed.flat_map(|source| source.groups.iter().map(move |g| (source, g)));
        groups.flat_map(|(source, group)| group.handlers.iter().map(move |h| (source, group, h)))
    }
}

impl Source {
    /// Why hooks that the user may be counting on are off. No setting hides this.
    pub fn warning(&self) -> Option<String> {
        let path = text::path(&self.path);
        match &self.state {
            State::Armed | State::Untrusted => None,
            State::Changed(file) => Some(format!(
                "The hooks in {path} are off because {} changed; review them with \
                 `confabctl hooks trust`.",
                text::path(file)
            )),
            State::Faulty(Fault { line, message, .. }) => {
                let line = line.map(|line| format!(":{line}")).unwrap_or_default();
                let effect = match self.blocks_tools() {
                    true => "The file may hold a gate, so tool calls are denied",
                    false => "The file's hooks are off",
                };
                Some(format!(
                    "{path}{line}: {}. {effect} until it is corrected.",
                    printable(message)
                ))
            }
        }
    }

    /// A project's file never does: a clone could otherwise stop the agent.
    fn blocks_tools(&self) -> bool {
        self.origin == Origin::User && matches!(&self.state, State::Faulty(f) if f.may_hold_gate)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::User { "[user]" } else { "[project]" })
    }
}
