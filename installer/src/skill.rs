//! The `/retro` skill.

use crate::{
    command::quote,
    draft::{Draft, is_own_file},
    programs,
};

pub const FILE: &str = "skills/retro/SKILL.md";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SkillState {
    Installed,
    /// An earlier version's, or the Go client's.
    Outdated,
    /// Never installed here.
    Missing,
    /// The user took it out, so only `skills add` brings it back.
    Removed,
    /// A skill of the user's has the name.
    Own,
}

impl SkillState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Installed => "installed",
            Self::Outdated => "outdated",
            Self::Missing => "missing",
            Self::Removed => "removed",
            Self::Own => "your own",
        }
    }
}

/// The text of `SKILL.md`, with `fields` in its front matter. `program` is already a shell word.
pub fn text(fields: &str, program: &str) -> String {
    let text = include_str!("../assets/retro.md").replace("{fields}\n", fields);
    text.replace("{confabctl}", program)
}

impl Draft<'_> {
    fn skill_text(&self) -> anyhow::Result<String> {
        Ok(text(self.plan.skill_fields, &quote(&self.program(programs::CTL)?)))
    }

    pub fn skill_state(&self) -> anyhow::Result<SkillState> {
        Ok(match self.read(&self.path(FILE))? {
            None if self.ledger.skills.contains(&self.folder.dir) => SkillState::Removed,
            None => SkillState::Missing,
            Some(text) if text == self.skill_text()? => SkillState::Installed,
            Some(text) if is_own_file(&text) || is_go_skill(&text) => SkillState::Outdated,
            Some(_) => SkillState::Own,
        })
    }

    /// Installs or updates the skill, unless the user removed it or wrote their own.
    pub fn offer_skill(&mut self) -> anyhow::Result<()> {
        match self.skill_state()? {
            SkillState::Removed | SkillState::Own => Ok(()),
            _ => self.set_skill(true),
        }
    }

    pub fn withdraw_skill(&mut self) -> anyhow::Result<()> {
        if [SkillState::Installed, SkillState::Outdated].contains(&self.skill_state()?) {
            self.set_skill(false)?;
            self.ledger.skills.remove(&self.folder.dir);
        }
        Ok(())
    }

    pub fn refresh_skill(&mut self) -> anyhow::Result<()> {
        if self.has_own_file(FILE)? { self.set_skill(true) } else { Ok(()) }
    }

    pub fn set_skill(&mut self, present: bool) -> anyhow::Result<()> {
        let file = self.path(FILE);
        if self.read(&file)?.is_some_and(|text| is_go_skill(&text)) {
            self.write(&file, None, true)?;
        }
        self.set_own_file(&file, present.then_some(self.skill_text()?))?;
        self.ledger.skills.insert(self.folder.dir.clone());
        Ok(())
    }
}

fn is_go_skill(text: &str) -> bool {
    text.contains("confab retro --output-dir")
}
