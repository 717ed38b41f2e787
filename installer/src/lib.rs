//! Confab's changes to other programs' files: hook settings, skills, MCP entries and service units.
//!
//! [`Installer`] works out a list of [`Step`]s for an agent folder from that agent's [`Plan`]. It
//! changes only our own entries, and adding and then removing them gives back the same bytes.
//! [`Programs`] keeps the three programs at a stable path, and [`Manager`] runs the service.

mod command;
mod diff;
mod draft;
mod entries;
mod file;
pub mod go_client;
mod hooks;
mod ledger;
mod manager;
mod mcp;
mod obstacle;
pub mod plan;
pub mod plugins;
pub mod programs;
pub mod remedy;
mod settings;
mod skill;
mod trust;
mod unit;
pub mod update;

use std::fs::File;

use anyhow::Context;
pub use command::quote;
use confab_proto::{Folder, Paths, private};
use draft::Draft;
pub use file::Change;
pub use hooks::HookState;
use ledger::Ledger;
pub use manager::Manager;
pub use obstacle::Obstacle;
use plan::Plan;
pub use programs::Programs;
pub use skill::SkillState;

/// A running agent rewrites some of its files often, so one clash is no reason to give up.
const ATTEMPTS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Also takes out the Go client's.
    AddHooks,
    RemoveHooks,
    AddMcp,
    RemoveMcp,
    /// Adds or updates the skill, unless the user removed it.
    OfferSkill,
    AddSkill,
    RemoveSkill,
    /// Removes the skill, but lets a later offer bring it back.
    WithdrawSkill,
    /// Brings the files that are wholly ours, the skill and a plugin, up to this version.
    Refresh,
}

/// What some steps change. A step that fails changes nothing, and the others still apply.
#[derive(Debug, Default)]
pub struct Outcome {
    pub changes: Vec<Change>,
    pub failures: Vec<(Step, anyhow::Error)>,
    /// A setting of the user's that keeps the agent from running hooks.
    pub obstacle: Option<Obstacle>,
}

impl Outcome {
    pub fn failed(&self, step: Step) -> bool {
        self.failures.iter().any(|(failed, _)| *failed == step)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Installer<'a> {
    paths: &'a Paths,
    folder: &'a Folder,
}

impl<'a> Installer<'a> {
    pub fn new(paths: &'a Paths, folder: &'a Folder) -> Self {
        Self { paths, folder }
    }

    /// Whether the agent's folder exists or its program is on `PATH`.
    pub fn detects_agent(self) -> bool {
        let program = Plan::of(self.folder.agent).program;
        self.folder.dir.is_dir()
            || programs::search_path().iter().any(|dir| programs::is_program(&dir.join(program)))
    }

    /// What [`Self::apply`] would do. Writes nothing.
    pub fn preview(self, steps: &[Step]) -> anyhow::Result<Outcome> {
        Ok(self.work_out(steps)?.1)
    }

    pub fn apply(self, steps: &[Step]) -> anyhow::Result<Outcome> {
        let cannot_lock = || format!("cannot write in {}", self.paths.root.display());
        private::create_dir(&self.paths.root).with_context(cannot_lock)?;
        let lock =
            File::create(self.paths.root.join("installer.lock")).with_context(cannot_lock)?;
        lock.lock().with_context(cannot_lock)?;
        let mut attempt = 1;
        loop {
            let (draft, outcome) = self.work_out(steps)?;
            match draft.commit() {
                Err(error) if error.is::<file::ChangedMeanwhile>() && attempt < ATTEMPTS => {
                    attempt += 1;
                }
                result => return result.map(|()| outcome),
            }
        }
    }

    pub fn hook_state(self) -> anyhow::Result<HookState> {
        self.draft()?.hook_state()
    }

    /// Why the agent runs no hooks at all, and what to do about it.
    pub fn obstacle(self) -> Option<Obstacle> {
        self.draft().ok()?.obstacle()
    }

    /// Whether the agent would run a plugin's MCP server as well as the one that we added.
    pub fn doubles_plugin_mcp(self) -> bool {
        let package = Plan::of(self.folder.agent).package.as_ref();
        package.is_some_and(|package| package.runs_both_servers)
            && self.preview(&[Step::RemoveMcp]).is_ok_and(|removal| !removal.changes.is_empty())
    }

    pub fn skill_state(self) -> anyhow::Result<SkillState> {
        self.draft()?.skill_state()
    }

    /// News of the skill, the first time that this is asked where it is installed.
    pub fn announcement(self) -> anyhow::Result<Option<&'static str>> {
        const FEATURE: &str = "retro";
        let mut first = false;
        let draft = self.draft()?;
        if !draft.ledger.announced.contains(FEATURE)
            && draft.skill_state()? == SkillState::Installed
        {
            Ledger::update(self.paths, |ledger| first = ledger.announced.insert(FEATURE.into()))?;
        }
        Ok(first.then_some("New in Confab: `/retro <session id>` looks back on a past session."))
    }

    fn draft(self) -> anyhow::Result<Draft<'a>> {
        Draft::new(self.paths, self.folder)
    }

    fn work_out(self, steps: &[Step]) -> anyhow::Result<(Draft<'a>, Outcome)> {
        let (mut draft, mut outcome) = (self.draft()?, Outcome::default());
        for &step in steps {
            let mut next = draft.clone();
            let result = match step {
                Step::AddHooks | Step::RemoveHooks => next.set_hooks(step == Step::AddHooks),
                Step::AddMcp | Step::RemoveMcp => next.set_mcp(step == Step::AddMcp),
                Step::AddSkill | Step::RemoveSkill => next.set_skill(step == Step::AddSkill),
                Step::OfferSkill => next.offer_skill(),
                Step::WithdrawSkill => next.withdraw_skill(),
                Step::Refresh => next.refresh_skill().and_then(|()| next.refresh_plugin()),
            };
            match result {
                Ok(()) => draft = next,
                Err(error) => outcome.failures.push((step, error)),
            }
        }
        outcome.changes = draft.changes();
        outcome.obstacle = steps.contains(&Step::AddHooks).then(|| draft.obstacle()).flatten();
        Ok((draft, outcome))
    }
}
