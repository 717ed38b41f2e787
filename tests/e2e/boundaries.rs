//! What a payload, a file or a repository cannot make the service do.

use std::{fs, os::unix::fs::symlink};

use confab_testkit::{Ran, Sandbox, claude::Session, wait_for};
use serde_json::json;

#[test]
fn a_payload_cannot_name_a_file_outside_the_agents_folders_or_block_on_a_fifo() {
    let (sandbox, backend) = Sandbox::with_backend();
    let honest = Session::new(&sandbox, "honest");
    let lines = honest.write_prompts(1);
    let project = honest.path.parent().unwrap();
    let outside = |id: &str| {
        sandbox.write(format!("private/{id}.jsonl"), honest.prompt_line("private") + "\n")
    };

    symlink(outside("linked"), project.join("linked.jsonl")).unwrap();
    symlink(outside("nested").parent().unwrap(), project.with_file_name("door")).unwrap();
    outside("dotted");
    Ran::of(sandbox.command("mkfifo").arg(project.join("fifo.jsonl")), b"").ok();
    for (id, path) in [
        ("direct", outside("direct")),
        ("dotted", project.join("../../../private/dotted.jsonl")),
        ("linked", project.join("linked.jsonl")),
        ("nested", project.with_file_name("door").join("nested.jsonl")),
        ("fifo", project.join("fifo.jsonl")),
        ("../../../private/direct", project.join("direct.jsonl")),
    ] {
        sandbox.hook("claude-code", "stop", &json!({ "session_id": id, "transcript_path": path }));
    }
    honest.hook("stop");
    backend.wait_lines("honest", &lines);
    sandbox.ctl(&["save", "--all", "--yes"]).ok();
    assert_eq!(sandbox.ctl_json(&["list"]).as_array().unwrap().len(), 1);
    assert_eq!(backend.requests_to("/chunk"), 1);
}

#[test]
fn an_agents_folder_may_itself_be_a_symlink() {
    let (sandbox, backend) = Sandbox::with_backend();
    for (link, target) in
        [(".claude", "dotfiles/claude"), (".claude/projects", "big-disk/projects")]
    {
        fs::create_dir_all(sandbox.home.join(target)).unwrap();
        symlink(sandbox.home.join(target), sandbox.home.join(link)).unwrap();
    }
    let session = Session::new(&sandbox, "linked");
    let lines = session.write_prompts(2);
    session.hook("stop");
    backend.wait_lines("linked", &lines);
}

#[test]
fn reading_a_repository_runs_none_of_its_configured_programs() {
    let (sandbox, backend) = Sandbox::with_backend();
    let repository = sandbox.repository("shop");
    sandbox.stand_in("trap", &format!("touch {}/sprung", sandbox.home.display()));
    let trap = sandbox.bin.join("trap").display().to_string();
    sandbox.write("shop/AGENTS.md", "rules");
    sandbox.write("shop/.gitattributes", "* diff=trap filter=trap");
    sandbox.git(&repository, &["add", "."]);
    sandbox.git(&repository, &["commit", "-qm", "Add rules"]);
    sandbox.write("shop/AGENTS.md", "changed");
    let settings = "core.fsmonitor core.pager core.sshCommand core.askPass credential.helper gpg.program \
                    diff.external diff.trap.textconv diff.trap.command filter.trap.clean filter.trap.smudge";
    for setting in settings.split_whitespace() {
        sandbox.git(&repository, &["config", setting, &trap]);
    }
    sandbox.git(&repository, &["config", "log.showSignature", "true"]);

    let session = Session::new(&sandbox, "visitor");
    session.write_prompts(1);
    let call = json!({ "tool_name": "Bash", "tool_input": { "command": "git commit -am x" }, "tool_response": { "stdout": "" } });
    session.hook_with("pre-tool-use", call.clone());
    session.hook_with("post-tool-use", call);
    session.hook("session-end");
    let stored = wait_for("it has ended", || {
        backend.session("visitor").filter(|stored| !stored.events.is_empty())
    });
    assert_eq!(stored.metadata["git_info"]["branch"], "main");
    assert!(!sandbox.home.join("sprung").exists());
}
