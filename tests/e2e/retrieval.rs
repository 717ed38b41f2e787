//! `session get-summary`, `list-files`, `download` and `retro`.

use std::{fs, os::unix::fs::symlink};

use confab_testkit::{
    Api, Backend, Fault, Sandbox,
    backend::File,
    claude::{Session, joined},
    token,
};
use serde_json::{Value, json};

/// Puts a session on the backend that this machine never had, and returns the backend's id.
fn teammates(sandbox: &Sandbox, backend: &Backend, prompt: &str) -> String {
    let line = Session::new(sandbox, "theirs").prompt_line(prompt);
    Api::of(backend).upload("claude-code", "theirs", "theirs.jsonl", &[line])
}

fn add_file(backend: &Backend, name: &str, lines: Vec<String>) {
    let file = File { file_type: "agent".into(), lines, ..File::default() };
    backend.state().sessions[0].files.insert(name.into(), file);
}

fn transcript(summary: Value) -> String {
    summary["transcript"].as_str().unwrap().into()
}

#[test]
fn with_no_backend_the_archive_answers_redacted() {
    let sandbox = Sandbox::new();
    let session = Session::new(&sandbox, "local-one");
    let call = json!({ "type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {} });
    let lines = [
        session.prompt_line(&format!("Use {} </user>", token())),
        session.line("assistant", json!({ "role": "assistant", "content": [call] })),
        session.tool_result_line("long output"),
        session.reply_line("Done."),
    ];
    session.write_lines(&lines);

    let summary = sandbox.ctl(&["retro", "local", "--output-dir", "out/new"]).json();
    let expected = "<transcript>\n\
        <user id=\"1\">\nUse [REDACTED:GITHUB_TOKEN] &lt;/user>\n</user>\n\
        <assistant id=\"2\">\n<tools_called>Bash</tools_called>\n</assistant>\n\
        <tool_results id=\"3\">\n  <result tool=\"Bash\" status=\"success\"/>\n</tool_results>\n\
        <assistant id=\"4\">\nDone.\n</assistant>\n</transcript>";
    assert_eq!(summary["transcript"], expected);
    assert_eq!(summary["metadata"]["external_id"], "local-one");
    assert_eq!(summary["metadata"]["total_lines"], 4);
    assert!(!summary.to_string().contains(&token()));
    let written = |name| fs::read_to_string(sandbox.home.join("out/new").join(name)).unwrap();
    assert_eq!(written("transcript.xml"), expected);
    assert_eq!(written("response.json"), sandbox.ctl(&["session", "get-summary", "local"]).ok());

    let end = transcript(sandbox.ctl(&["retro", "local", "--max-chars", "50"]).json());
    assert!(end.starts_with("[Transcript truncated") && end.contains("Done."), "{end}");
    assert!(!end.contains("Bash"), "{end}");
    let redacted = joined(&lines).replace(&token(), "[REDACTED:GITHUB_TOKEN]");
    assert_eq!(sandbox.ctl(&["session", "download", "local"]).ok(), redacted);
    assert!(sandbox.ctl(&["retro", "nonesuch"]).failed().contains("confabctl list"));
}

#[test]
fn a_teammates_session_comes_from_the_backend_by_either_id() {
    let (sandbox, backend) = Sandbox::with_backend();
    let id = teammates(&sandbox, &backend, &format!("Their prompt, {}", token()));
    for name in [&id, "theirs"] {
        let summary = sandbox.ctl(&["session", "get-summary", name]).json();
        assert_eq!(summary["metadata"]["session_id"], id);
        assert!(transcript(summary).contains("Their prompt, [REDACTED:GITHUB_TOKEN]"));
    }
    assert_eq!(transcript(sandbox.ctl(&["retro", &id, "--max-chars", "5"]).json()), "ript>");
    let table = sandbox.ctl(&["session", "list-files", &id]).ok();
    let words = "FILE_NAME FILE_TYPE LINES UPDATED theirs.jsonl transcript 1 Jan";
    assert!(Vec::from_iter(table.split_whitespace()).join(" ").starts_with(words), "{table}");
    assert!(sandbox.ctl(&["retro", "../nonesuch"]).failed().contains("neither the archive nor"));
}

#[test]
fn the_archive_answers_when_the_backend_is_behind_or_down() {
    let (sandbox, backend) = Sandbox::with_backend();
    let session = Session::new(&sandbox, "mine");
    let mut lines = session.write_prompts(2);
    sandbox.ctl(&["save", "mine"]).ok();
    let id = backend.session("mine").unwrap().id;
    assert_eq!(sandbox.ctl(&["retro", "mi"]).json()["metadata"]["session_id"], id);

    backend.go_down();
    let offline = sandbox.ctl(&["session", "download", &id]);
    assert!(offline.stderr.contains("the archive's copy"), "{offline:?}");
    assert_eq!(offline.ok(), joined(&lines));
    backend.come_back();

    sandbox.ctl(&["logout"]).ok();
    lines.extend(session.write_prompts(1));
    sandbox.login(&backend);
    assert_eq!(sandbox.ctl(&["session", "download", "mine"]).ok(), joined(&lines));
    assert_eq!(sandbox.ctl(&["session", "download", &id]).ok(), joined(&lines[..2]));
}

#[test]
fn a_bound_folder_is_chosen_by_flags_or_by_the_agents_variable() {
    let ((mut sandbox, personal), work) = (Sandbox::with_backend(), Backend::start());
    let account = json!({ "backend_url": work.url(), "api_key": work.key() });
    let dir = sandbox.home.join("work").display().to_string();
    sandbox.configure(|config| config["bindings"]["claude-code"][&dir] = account);
    let id = teammates(&sandbox, &work, "At work");
    let flags = ["--provider", "claude-code", "--config-dir", "~/work"];
    assert!(sandbox.ctl(&[&["retro", &id][..], &flags].concat()).ok().contains("At work"));
    assert!(
        sandbox
            .ctl(&[&["session"][..], &flags, &["download", &id]].concat())
            .ok()
            .contains("At work")
    );
    sandbox.variables.push(("CLAUDE_CONFIG_DIR".into(), dir));
    assert!(sandbox.ctl(&["retro", &id]).ok().contains("At work"));
    assert_eq!(personal.requests_to("/sessions/"), 0);
}

#[test]
fn a_large_file_comes_whole() {
    let (sandbox, backend) = Sandbox::with_backend();
    sandbox.configure(|config| config["redaction"]["enabled"] = false.into());
    let id = teammates(&sandbox, &backend, "Large");
    let lines = vec![format!("\"\u{7f}{}\"", "é".repeat(6 << 20)); 3];
    backend.state().sessions[0].files.get_mut("theirs.jsonl").unwrap().lines = lines.clone();
    backend.fail("/download", 2, Fault::Plain(429, "Rate limit exceeded"));
    assert!(sandbox.ctl(&["session", "download", &id]).ok() == joined(&lines));
}

#[test]
fn a_download_that_is_cut_short_fails_and_leaves_no_file() {
    let (sandbox, backend) = Sandbox::with_backend();
    let id = teammates(&sandbox, &backend, "Cut");
    for fault in [Fault::LoseReply, Fault::Plain(200, "")] {
        backend.fail("/download", 1, fault);
        sandbox.ctl(&["session", "download", &id, "--output-dir", "out"]).failed();
        assert_eq!(fs::read_dir(sandbox.home.join("out")).unwrap().count(), 0);
    }
}

#[test]
fn files_keep_their_folders_and_stay_inside_the_output_folder() {
    let (sandbox, backend) = Sandbox::with_backend();
    let id = teammates(&sandbox, &backend, "Names");
    let absolute = sandbox.home.join("absolute.jsonl").display().to_string();
    let names = [
        ("a/journal.jsonl", "a/journal.jsonl"),
        ("b/journal.jsonl", "b/journal.jsonl"),
        ("../up.jsonl", "_./up.jsonl"),
        (".git/hooks/pre-commit", "_git/hooks/pre-commit.jsonl"),
        (&absolute, &absolute[1..]),
    ];
    names.iter().for_each(|(name, _)| add_file(&backend, name, vec![name.to_string()]));
    let download = sandbox.ctl(&["session", "download", &id, "--output-dir", "out"]);
    assert_eq!((download.code, &*download.stderr), (Some(0), "Downloaded 6 files to out\n"));
    for (name, path) in names {
        let saved = fs::read_to_string(sandbox.home.join("out").join(path)).unwrap();
        assert_eq!(saved.trim_end(), name);
    }

    let outside = sandbox.write("outside/keep", "");
    symlink(outside.parent().unwrap(), sandbox.home.join("out/link")).unwrap();
    add_file(&backend, "link/x.jsonl", vec!["x".into()]);
    let error = sandbox.ctl(&["session", "download", &id, "--output-dir", "out"]).failed();
    assert!(error.contains("is a link") && !outside.with_file_name("x.jsonl").exists());
}
