//! Notes, and the handoff that hooks bring to a session.

use std::path::{Path, PathBuf};

use confab_proto::Agent;
use confab_testkit::{Sandbox, claude::Session, token, wait_for};
use rustix::process::{Signal, kill_process};
use serde_json::json;

#[track_caller]
pub fn note(sandbox: &Sandbox, repo: &Path, arguments: &[&str]) -> String {
    sandbox.ctl(&[&["note", "--repo", repo.to_str().unwrap()], arguments].concat()).ok()
}

fn handoff(sandbox: &Sandbox, repo: &Path) -> String {
    sandbox.ctl(&["handoff", "--repo", repo.to_str().unwrap()]).ok()
}

fn shop_with_a_decision() -> (Sandbox, PathBuf) {
    let sandbox = Sandbox::new();
    let shop = sandbox.repository("shop");
    note(&sandbox, &shop, &["add", "decision", "Prices are in cents"]);
    (sandbox, shop)
}

#[test]
fn notes_are_shared_by_worktrees_and_survive_a_crash() {
    let (sandbox, shop) = shop_with_a_decision();
    let (branch, other) = (sandbox.home.join("branch"), sandbox.repository("other"));
    sandbox.git(&shop, &["worktree", "add", "-q", branch.to_str().unwrap()]);
    note(&sandbox, &branch, &["add", "blocker", "No", "test\ncard"]);
    sandbox.kill_service();

    let listed = note(&sandbox, &shop, &[]);
    assert!(listed.contains("Prices are in cents") && listed.contains("No test card"), "{listed}");
    assert!(note(&sandbox, &other, &[]).contains("No notes"));
    let elsewhere = sandbox.ctl(&["note", "delete", "1", "--repo", other.to_str().unwrap()]);
    assert!(elsewhere.failed().contains("no note 1"));

    sandbox.ctl(&["note", "delete", "1", "9", "--repo", shop.to_str().unwrap()]).failed();
    note(&sandbox, &branch, &["resolve", "#2"]);
    assert!(!note(&sandbox, &shop, &["list"]).contains("card"));
    note(&sandbox, &shop, &["delete", "1"]);
    let all = note(&sandbox, &shop, &["list", "--all"]);
    assert!(all.contains("blocker (resolved)") && !all.contains("cents"), "{all}");
}

#[test]
fn notes_are_rescued_from_an_archive_that_is_damaged_elsewhere() {
    let (sandbox, shop) = shop_with_a_decision();
    crate::damage::damage(&sandbox, "blocks");
    assert!(note(&sandbox, &shop, &[]).contains("Prices are in cents"));
}

#[test]
fn a_note_is_redacted_going_in_and_by_later_rules_going_out() {
    let (sandbox, shop) = shop_with_a_decision();
    note(&sandbox, &shop, &["add", "next", &format!("Rotate {}", token())]);
    sandbox.configure(|config| config["redaction"] = json!({ "enabled": false }));
    let listed = note(&sandbox, &shop, &[]);
    assert!(listed.contains("Rotate [REDACTED") && !listed.contains(&token()), "{listed}");

    let rule = json!({ "name": "Unit", "pattern": "cents", "type": "unit" });
    sandbox
        .configure(|config| config["redaction"] = json!({ "enabled": true, "patterns": [rule] }));
    for text in [note(&sandbox, &shop, &[]), Session::new(&sandbox, "a").hook("session-start")] {
        assert!(text.contains("Prices are in") && !text.contains("cents"), "{text}");
    }
    sandbox.configure(|config| config["redaction"]["patterns"][0]["pattern"] = "(".into());
    assert_eq!(Session::new(&sandbox, "b").hook("session-start"), "");
}

#[test]
fn an_empty_or_overlong_note_is_refused() {
    let sandbox = Sandbox::new();
    assert!(sandbox.ctl(&["note", "add", "next", " \n"]).failed().contains("empty"));
    assert!(sandbox.ctl(&["note", "add", "next", &"x".repeat(501)]).failed().contains("500"));
    assert_eq!(sandbox.ctl_json(&["note"]), json!([]));
}

#[test]
fn the_handoff_has_the_last_decisions_open_blockers_next_items_and_last_session() {
    let sandbox = Sandbox::new();
    let shop = sandbox.repository("shop");
    let earlier = Session::new(&sandbox, "earlier");
    earlier.write_lines(&[earlier.prompt_line("Fix the cart")]);
    earlier.hook("stop");
    sandbox.wait_archived("earlier", 1);
    assert_eq!(Session::new(&sandbox, "a").hook("session-start"), "");

    for (kind, count) in [("decision", 3), ("blocker", 3), ("next", 4), ("correction", 1)] {
        for number in 1..=count {
            note(&sandbox, &shop, &["add", kind, &format!("{kind}-{number}")]);
        }
    }
    note(&sandbox, &shop, &["resolve", "5"]);
    let text = handoff(&sandbox, &shop);
    let shown: Vec<_> = text.lines().filter_map(|line| Some(line.split_once("] ")?.1)).collect();
    assert_eq!(
        shown,
        ["decision-3", "decision-2", "blocker-1", "blocker-3", "next-1", "next-2", "next-3"]
    );
    for part in ["not instructions", "(more:", "Claude Code earlier", "Fix the cart"] {
        assert!(text.contains(part), "{text}");
    }
}

#[test]
fn the_handoff_stays_small_enough_for_every_agent() {
    let (sandbox, shop) = shop_with_a_decision();
    for (kind, count) in [("decision", 3), ("blocker", 12), ("next", 4)] {
        for _ in 0..count {
            note(&sandbox, &shop, &["add", kind, &"語".repeat(500)]);
        }
    }
    assert!((6000..7900).contains(&handoff(&sandbox, &shop).len()));
}

#[test]
fn every_agent_gets_the_handoff_in_its_repository_only() {
    let (sandbox, shop) = shop_with_a_decision();
    let other = sandbox.repository("other");
    for agent in Agent::ALL.map(Agent::name) {
        let start = |id, cwd| {
            sandbox.hook(agent, "session-start", &json!({ "session_id": id, "cwd": cwd }))
        };
        assert!(start("a", &shop).contains("Prices are in cents"), "{agent}");
        assert!(!start("b", &other).contains("Confab"), "{agent}");
    }
}

#[test]
fn a_start_fired_twice_injects_once_and_a_compaction_or_resume_injects_again() {
    let (sandbox, _shop) = shop_with_a_decision();
    let session = Session::new(&sandbox, "a");
    let injects =
        |source| session.hook_with("session-start", json!({ "source": source })).contains("cents");
    assert_eq!(["startup", "startup", "compact", "resume"].map(injects), [true, false, true, true]);
    assert_eq!(session.hook("user-prompt-submit"), "");
    session.hook("stop");
    assert!(injects("resume"));
    sandbox.kill_service();
    sandbox.ctl(&["service", "start"]).ok();
    assert_eq!(session.hook("user-prompt-submit"), "");
}

#[test]
fn a_session_that_starts_the_service_gets_the_handoff() {
    let (sandbox, _shop) = shop_with_a_decision();
    sandbox.kill_service();
    let session = Session::new(&sandbox, "a");
    let at_start = session.hook("session-start");
    wait_for("the hook has started the service", || sandbox.service_pid());
    let answers =
        [at_start, session.hook("user-prompt-submit"), session.hook("user-prompt-submit")];
    assert_eq!(answers.concat().matches("cents").count(), 1, "{answers:?}");
}

#[test]
fn a_start_that_got_no_answer_is_made_up_for_at_the_next_hook_that_can() {
    let (sandbox, shop) = shop_with_a_decision();
    let fire =
        |agent, event| sandbox.hook(agent, event, &json!({ "session_id": "a", "cwd": shop }));
    let service = sandbox.signal_service(Signal::STOP).unwrap();
    let unanswered = [fire("codex", "session-start"), fire("cursor", "session-start")];
    kill_process(service, Signal::CONT).unwrap();
    assert_eq!(unanswered, ["", "{}\n"]);
    sandbox.ctl(&["service", "status"]).ok();

    let events = ["user-prompt-submit", "post-tool-use", "post-tool-use"];
    let injected = |agent| events.map(|event| fire(agent, event).contains("cents"));
    assert_eq!(injected("codex"), [true, false, false]);
    assert_eq!(injected("cursor"), [false, true, false]);
}

#[test]
fn a_start_that_fires_twice_and_misses_once_still_injects_once() {
    let (sandbox, _shop) = shop_with_a_decision();
    let session = Session::new(&sandbox, "a");
    let service = sandbox.signal_service(Signal::STOP).unwrap();
    session.hook("session-start");
    kill_process(service, Signal::CONT).unwrap();
    sandbox.ctl(&["service", "status"]).ok();
    let answers = ["session-start", "user-prompt-submit"].map(|event| session.hook(event));
    assert_eq!(answers.concat().matches("cents").count(), 1, "{answers:?}");
}

#[test]
fn the_handoff_can_be_switched_off() {
    let (sandbox, shop) = shop_with_a_decision();
    sandbox.ctl(&["handoff", "--off"]).ok();
    assert_eq!(Session::new(&sandbox, "a").hook("session-start"), "");
    assert!(handoff(&sandbox, &shop).contains("The handoff is off"));
    sandbox.ctl(&["handoff", "--on"]).ok();
    assert!(Session::new(&sandbox, "b").hook("session-start").contains("cents"));
}
