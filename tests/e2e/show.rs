//! `show`: order, folding, the formats and the pager.

use std::fs;

use confab_testkit::{Ran, Sandbox, claude::Session, token};
use serde_json::{Value, json};

const WITH_SUBAGENT: &str = "e872c117";
const WITH_WORKFLOW: &str = "1ed50b0c";

fn with_samples() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy_samples("claude-code/projects", ".claude/projects");
    sandbox.ctl(&["save", "--all"]).ok();
    sandbox
}

fn call(session: &Session, id: &str, name: &str, input: Value) -> String {
    let call = json!({ "type": "tool_use", "id": id, "name": name, "input": input });
    session.line("assistant", json!({ "content": [call] }))
}

fn result(session: &Session, id: &str, output: &str, failed: bool) -> String {
    let result =
        json!({ "type": "tool_result", "tool_use_id": id, "content": output, "is_error": failed });
    session.line("user", json!({ "content": [result] }))
}

#[test]
fn a_subagent_stands_between_its_call_and_its_result() {
    let lines = with_samples().ctl(&["show", WITH_SUBAGENT, "--format", "jsonl"]).ok();
    let entries = Vec::from_iter(lines.lines().map(|line| line.parse::<Value>().unwrap()));
    let first = entries.iter().position(|entry| entry["depth"] == 1).unwrap();
    let last = entries.iter().rposition(|entry| entry["depth"] == 1).unwrap();
    let (call, result) = (&entries[first - 1], &entries[last + 1]);
    assert_eq!([&call["tool"], &result["kind"]], ["Agent", "tool_result"]);
    assert_eq!(call["call_id"], result["call_id"]);
    assert_eq!(entries[last]["text"], "The subagent is done.");
}

#[test]
fn a_subagent_that_no_result_names_is_placed_by_its_time() {
    let shown = with_samples().ctl_json(&["show", WITH_WORKFLOW]);
    let entries = shown["entries"].as_array().unwrap();
    let is_its = |entry: &Value| entry["subagent_id"] == "a92976e7482c1796d";
    let launch = entries.iter().position(|entry| entry["tool"] == "Workflow").unwrap();
    assert!(launch < entries.iter().position(is_its).unwrap(), "{shown:#}");
    assert!(!is_its(entries.last().unwrap()), "{shown:#}");
}

#[test]
fn calls_are_folded_with_their_own_results_until_unfolded() {
    let sandbox = Sandbox::new();
    let session = Session::new(&sandbox, "tools");
    session.write_lines(&[
        session.prompt_line("Check it"),
        call(&session, "a", "Bash", json!({ "command": "make\ntest" })),
        call(&session, "b", "Write", json!({ "content": "one\ntwo", "file_path": "a.rs" })),
        result(&session, "b", "denied", true),
        result(&session, "a", "built\npassed", false),
        call(&session, "c", "Bash", json!({ "command": "still running" })),
    ]);
    let folded = sandbox.ctl(&["show", "tools"]).ok();
    let expected = "Check it\n\nClaude Code\n▸ Bash make test (2 lines)\n\
                    ▸ Write a.rs (failed, 1 line)\n▸ Bash still running\n";
    assert!(folded.ends_with(expected), "{folded}");

    let unfolded = sandbox.ctl(&["show", "tools", "--unfold"]).ok();
    let bash = "▸ Bash (2 lines)\n  input\n    make\n    test\n  output\n    built\n    passed\n";
    assert!(unfolded.contains(bash), "{unfolded}");
    assert!(unfolded.contains("  content\n    one\n    two\n"), "{unfolded}");
}

#[test]
fn no_format_lets_markup_controls_or_secrets_through() {
    let sandbox = Sandbox::new();
    let session = Session::new(&sandbox, "markup");
    let text = format!(
        "</title></style></pre><script>x()</script> <img src=x onerror=x()> [a](javascript:x()) \
         ![b](https://example.com/b.png) \x1b[2J &#27; \u{9b} {}\n```\n",
        token()
    );
    session.write_lines(&[
        session.prompt_line(&text),
        session.reply_line(&text),
        call(&session, "a", &text, json!({ &text: text })),
        result(&session, "a", &text, false),
        session.reply_line("The end"),
    ]);
    let show = |format| sandbox.ctl(&["show", "markup", "--unfold", "--format", format]).ok();
    for shown in ["text", "markdown", "html", "jsonl"].map(show) {
        assert!(!shown.contains(|c: char| c.is_control() && c != '\n'), "{shown:?}");
        assert!(!shown.contains("ghp_") && shown.contains("The end"), "{shown}");
    }
    let page = show("html");
    for forbidden in ["<script", "<img", "href=\"javascript"] {
        assert!(!page.contains(forbidden), "{forbidden} in {page}");
    }
    assert_eq!(["</title>", "</style>"].map(|tag| page.matches(tag).count()), [1, 1]);
    assert_eq!(page.matches("<pre>").count(), page.matches("</pre>").count());
    assert!(page.contains("content=\"default-src 'none'; style-src 'sha256-"), "{page}");
}

#[test]
fn a_terminal_gets_the_pager_and_may_leave_it_early() {
    let sandbox = Sandbox::new();
    Session::new(&sandbox, "long").write_prompts(3000);
    sandbox.ctl(&["save", "long"]).ok();
    sandbox.stand_in("less", r#"head -n 20 > "$HOME/paged""#);
    let paged = sandbox.home.join("paged");

    assert!(sandbox.ctl(&["show", "long"]).ok().lines().count() > 9000);
    assert!(!paged.exists(), "a pipe needs no pager");

    let mut terminal = sandbox.command("script");
    let show = format!("{} show long", sandbox.programs.join("confabctl").display());
    match cfg!(target_os = "macos") {
        true => terminal.args(["-q", "/dev/null", "sh", "-c", &show]),
        false => terminal.args(["-qec", &show, "/dev/null"]),
    };
    assert!(!Ran::of(&mut terminal, b"").ok().contains("Prompt"));
    assert_eq!(fs::read_to_string(paged).unwrap().lines().count(), 20);
}
