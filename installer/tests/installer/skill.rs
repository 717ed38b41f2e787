//! The `/retro` skill.

use std::fs;

use confab_installer::{SkillState, Step};
use confab_proto::Agent;

use crate::Home;

const FILE: &str = "skills/retro/SKILL.md";

#[test]
fn the_skill_is_kept_current_and_announced_once() {
    let home = Home::new(Agent::ClaudeCode);
    assert_eq!(home.installer().announcement().unwrap(), None);
    home.apply(&[Step::OfferSkill]);
    let current = home.read(FILE);
    assert!(
        current
            .contains(&format!("Bash({} retro *), Read, Glob\n---\n", home.program("confabctl")))
    );
    home.write(FILE, &current.replace("Fetch", "Get"));
    assert_eq!(home.installer().skill_state().unwrap(), SkillState::Outdated);
    home.apply(&[Step::OfferSkill]);
    assert_eq!(home.read(FILE), current);
    assert!(home.installer().announcement().unwrap().unwrap().contains("/retro"));
    assert_eq!(home.installer().announcement().unwrap(), None);
}

#[test]
fn a_skill_that_the_user_deleted_stays_removed_until_they_add_it() {
    let home = Home::new(Agent::Codex);
    home.apply(&[Step::OfferSkill]);
    fs::remove_dir_all(home.path("skills/retro")).unwrap();
    assert!(home.apply(&[Step::OfferSkill]).changes.is_empty());
    assert_eq!(home.installer().skill_state().unwrap(), SkillState::Removed);
    home.apply(&[Step::AddSkill]);
    assert_eq!(home.installer().skill_state().unwrap(), SkillState::Installed);
}

#[test]
fn the_users_own_skills_and_files_are_never_touched() {
    let home =
        Home::new(Agent::Gemini).with(FILE, "My retro.").with("skills/til/SKILL.md", "Mine.");
    assert!(home.apply(&[Step::OfferSkill, Step::RemoveSkill]).changes.is_empty());
    assert!(home.refusal(Step::AddSkill).contains("is not Confab's"));

    let home = Home::new(Agent::Gemini).with("skills/retro/notes.md", "Mine.");
    let original = home.files();
    home.apply(&[Step::AddSkill]);
    home.apply(&[Step::RemoveSkill]);
    assert_eq!(home.files(), original);
}

#[test]
fn the_go_clients_skill_is_replaced() {
    let home = Home::new(Agent::Cursor).with(FILE, "Run `confab retro --output-dir $D`.");
    home.apply(&[Step::OfferSkill]);
    assert_eq!(home.installer().skill_state().unwrap(), SkillState::Installed);
}
