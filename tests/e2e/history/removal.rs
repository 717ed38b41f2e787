//! `forget` and the retention limit.

use confab_testkit::{Sandbox, claude::Session, wait_until};

use super::{found, is_stored, session, with};
use crate::agents::samples;

const LONG_AGO: &str = "2020-01-01T12:00:00Z";

fn old_session<'a>(sandbox: &'a Sandbox, id: &str, prompt: &str) -> (Session<'a>, String) {
    let session = Session::new(sandbox, id);
    let line = with(session.prompt_line(prompt), "timestamp", LONG_AGO);
    session.write_bytes(format!("{line}\n"));
    (session, line)
}

#[test]
fn a_forgotten_session_leaves_no_trace_and_never_comes_back() {
    let sandbox = Sandbox::new();
    old_session(&sandbox, "kept", "Common ground");
    let private = Session::at(&sandbox, "private-id", ".claude", &sandbox.home.join("hideout"));
    for turn in 0..5 {
        let lines = [
            private.prompt_line("Common zqxjkvbw"),
            private.reply_line(&format!("yqwfpzmv{turn}")),
        ];
        private.write_lines(&lines);
        private.hook("stop");
        assert_eq!(found(&sandbox, &["common"]).len(), 2);
    }
    let traces = ["qxjkvbw", "qwfpzmv", "private-id", "hideout", "claude-test"];
    assert_eq!(traces.map(|trace| is_stored(&sandbox, trace)), [true; 5]);
    assert!(sandbox.ctl(&["forget", "priv"]).failed().contains("Pass --yes"));
    assert_eq!(found(&sandbox, &["zqxjkvbw"]), ["private-id"]);

    assert!(sandbox.ctl(&["forget", "priv", "--yes"]).ok().contains("private-id.jsonl"));
    for _ in 0..2 {
        assert_eq!(traces.map(|trace| is_stored(&sandbox, trace)), [false; 5]);
        assert!(sandbox.session_status("private-id").is_null());
        sandbox.kill_service();
        sandbox.ctl(&["service", "start"]).ok();
        private.write_lines(&[private.prompt_line("Common zqxjkvbw")]);
        private.hook("session-end");
        assert!(sandbox.ctl(&["show", "private-id"]).failed().contains("no session's id"));
        assert_eq!(found(&sandbox, &["common"]), ["kept"]);
    }
}

#[test]
fn a_session_in_an_agents_database_is_forgotten_with_its_import_files() {
    let (sandbox, sample) = (Sandbox::new(), samples::opencode_1());
    sample.install(&sandbox);
    sandbox.ctl(&["restore", sample.id]).ok();
    let imports = sandbox.paths.restored().join(sample.id);
    assert!(imports.exists());
    sandbox.ctl(&["forget", sample.id, "--yes"]).ok();
    sandbox.kill_service();
    assert_eq!(sandbox.ctl_json(&["stats"])["total"]["sessions"], 0);
    assert!(!imports.exists() && !is_stored(&sandbox, sample.id));
}

#[test]
fn broken_rules_keep_nobody_from_forgetting() {
    let sandbox = Sandbox::new();
    session(&sandbox, "one", "zqxjkvbw");
    assert_eq!(found(&sandbox, &["zqxjkvbw"]), ["one"]);
    sandbox.write(".confab/config.json", "{");
    sandbox.ctl(&["forget", "one", "--yes"]).ok();
    assert!(!is_stored(&sandbox, "qxjkvbw"));
}

#[test]
fn an_expired_session_stays_away_until_it_goes_on_or_the_limit_is_lifted() {
    let sandbox = Sandbox::new();
    let (resumed, _) = old_session(&sandbox, "resumed", "word before");
    old_session(&sandbox, "old", "word zqxjkvbw");
    session(&sandbox, "new", "word");
    assert_eq!(found(&sandbox, &["word"]).len(), 3);

    sandbox.configure(|config| config["retention_days"] = 30.into());
    wait_until("the old text is gone", || !is_stored(&sandbox, "qxjkvbw"));
    sandbox.kill_service();
    assert_eq!(found(&sandbox, &["word"]), ["new"]);

    resumed.write_prompts(1);
    resumed.hook("stop");
    wait_until("the resumed session is back whole", || found(&sandbox, &["before"]) == ["resumed"]);
    assert_eq!(found(&sandbox, &["word"]).len(), 2);
    sandbox.configure(|config| config["retention_days"] = 0.into());
    wait_until("the old session is back", || found(&sandbox, &["zqxjkvbw"]) == ["old"]);
}

#[test]
fn retention_keeps_lines_that_wait_for_their_backend() {
    let (sandbox, backend) = Sandbox::with_backend();
    backend.go_down();
    let (waiting, line) = old_session(&sandbox, "waiting", "word");
    old_session(&sandbox, "local", "word");
    waiting.hook("stop");
    wait_until("both are archived", || found(&sandbox, &["word"]).len() == 2);
    // After a restart it is no longer live.
    sandbox.ctl(&["service", "stop"]).ok();
    sandbox.configure(|config| config["retention_days"] = 30.into());
    std::fs::remove_file(&waiting.path).unwrap();
    sandbox.ctl(&["service", "start"]).ok();
    wait_until("only the local one expires", || found(&sandbox, &["word"]) == ["waiting"]);
    backend.come_back();
    backend.wait_lines("waiting", &[line]);
}

#[test]
fn an_expired_session_that_had_been_rewritten_skips_no_line_when_it_goes_on() {
    let (sandbox, backend) = Sandbox::with_backend();
    let mut lines = Vec::new();
    for prompt in ["first", "second", "zqxjkvbw"] {
        std::fs::remove_file(Session::new(&sandbox, "old").path).ok();
        lines.push(old_session(&sandbox, "old", prompt).1);
        sandbox.ctl(&["save", "old"]).ok();
    }
    sandbox.configure(|config| config["retention_days"] = 30.into());
    wait_until("it has expired", || found(&sandbox, &["zqxjkvbw"]).is_empty());

    let resumed = Session::new(&sandbox, "old");
    lines.extend(resumed.write_prompts(3));
    resumed.hook("stop");
    backend.wait_lines("old", &lines);
}
