use confab_proto::{Agent, hook::Event};
use serde_json::json;

use crate::{Home, assert_has, table};

const FILE: &str = "project/.confab/hooks.toml";

fn trust(home: &Home) {
    home.hooks().sources.last().unwrap().pin.as_ref().unwrap().trust(&home.paths).unwrap();
}

#[test]
fn a_projects_hooks_run_after_the_users_and_only_once_trusted() {
    let home = Home::with_hook("Stop", "", "echo user >> ran");
    home.write(FILE, &table("Stop", "echo project >> ran"));
    home.fire(Event::Stop);
    trust(&home);
    home.fire(Event::Stop);
    home.fire(Event::Stop);
    assert_eq!(home.read("ran"), "user\nuser\nproject\nuser\nproject\n");
}

#[test]
fn a_change_to_the_file_or_a_script_that_it_names_disarms_it() {
    let argvs = [
        json!(["../tools/check"]),
        json!(["/bin/sh", "-e", "tools/check"]),
        json!(["/bin/sh", "-c", "true && . ./tools/check"]),
        json!(["/bin/sh", "-c", "\"$PWD\"/tools/check"]),
    ];
    for (argv, changed) in argvs.iter().flat_map(|a| [(a, FILE), (a, "project/tools/check")]) {
        let home = Home::new();
        let script = if argv[1] == "-e" { "echo >> ran" } else { "#!/bin/sh\necho >> ran" };
        home.write("project/tools/check", script);
        home.write(FILE, &format!("[[hooks]]\nevent = 'Stop'\n[[hooks.handlers]]\nargv = {argv}"));
        trust(&home);
        home.fire(Event::Stop);
        home.write(changed, &(home.read(&format!("../{changed}")) + "\n# more"));
        assert_has(&home.fire(Event::Stop).notice, &format!("{changed} changed"));
        assert_eq!(home.read("ran"), "\n", "{argv}");
    }
}

#[test]
fn a_script_that_appears_after_the_trust_does_not_run() {
    let home = Home::new();
    home.write(FILE, &table("Stop", "sh later"));
    trust(&home);
    home.write("project/later", "echo >> ran");
    assert_has(&home.fire(Event::Stop).notice, "later changed");
    assert_eq!(home.read("ran"), "");
}

#[test]
fn a_subfolder_cannot_stand_in_for_a_pinned_script() {
    let home = Home::new();
    home.write(FILE, &table("Stop", "sh check"));
    home.write("project/check", "echo pinned");
    home.write("project/src/check", "echo other");
    trust(&home);
    let answer = home.send(Agent::Codex, Event::Stop, json!({ "cwd": home.project.join("src") }));
    assert_eq!(answer.notice.unwrap(), "[project] sh: pinned");
}

#[test]
fn a_broken_project_file_is_reported_and_stops_nothing() {
    let home = Home::new();
    home.write(FILE, "[[hooks]]\nevent = \"PreToolUse");
    let answer = home.fire(Event::PreToolUse);
    assert_has(&answer.notice, "project/.confab/hooks.toml:2");
    assert_eq!(answer.denial, None);
}
