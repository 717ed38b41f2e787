//! Odd and oversized records: the archive keeps their bytes, and one never costs its neighbours.

use std::fs;

use confab_testkit::{Sandbox, claude::Session, token};
use serde_json::{Value, json};

#[test]
fn each_odd_record_is_one_redacted_line_on_the_backend_and_its_own_bytes_in_the_archive() {
    let (sandbox, backend) = Sandbox::with_backend();
    let session = Session::new(&sandbox, "odd");
    let (token, marker) = (token(), "[REDACTED:GITHUB_TOKEN]");
    let first = session.prompt_line("first");
    let deep = |text: &str| format!("{}\"{text}\"{}", "[".repeat(20_000), "]".repeat(20_000));
    let same = |line: &str| (line.as_bytes().to_vec(), line.to_owned());
    let hidden = |line: String| (line.as_bytes().to_vec(), line.replace(&token, marker));
    let cases = [
        (format!("\u{feff}{first}").into_bytes(), first),
        hidden(format!(r#"{{"cut":"\ud83d {token}"}}"#)),
        (
            [&b"{\"bad\":\"\xff\xfe "[..], token.as_bytes(), b"\"}"].concat(),
            format!("{{\"bad\":\"\u{fffd}\u{fffd} {marker}\"}}"),
        ),
        same("{\"nul\":\"\\u0000\"}"),
        same("raw \0 byte"),
        same("{\"separator\":\"a\u{2028}b\"}"),
        (b"{\"crlf\":1}\r".to_vec(), "{\"crlf\":1}".into()),
        same(""),
        hidden(format!(r#"{{"torn":"ab{{"whole":"{token}"}}"#)),
        hidden(deep(&token)),
        same(r#"{"z":9007199254740993,"a":1.0,"a":"<>&","t":1798892071704123789}"#),
        same(&session.prompt_line("last")),
    ];
    let original: Vec<u8> =
        cases.iter().flat_map(|(bytes, _)| [bytes, &b"\n"[..]].concat()).collect();
    session.write_bytes(&original);
    sandbox.ctl(&["save", "odd"]).ok();
    assert_eq!(backend.lines("odd"), cases.map(|(_, uploaded)| uploaded));
    assert_eq!(backend.state().warnings, [""; 0]);
    let shown = sandbox.ctl(&["show", "odd"]).ok();
    assert!(shown.contains("first") && shown.contains("last"), "{shown}");

    fs::remove_file(&session.path).unwrap();
    sandbox.ctl(&["restore", "odd"]).ok();
    assert!(fs::read(&session.path).unwrap() == original);
}

#[test]
fn a_line_too_large_for_the_backend_goes_as_the_same_record_shortened() {
    let (sandbox, backend) = Sandbox::with_backend();
    let session = Session::new(&sandbox, "large");
    let before = session.write_prompts(5);
    session.write_lines(&[session.tool_result_line(&format!(
        "{} {}",
        token(),
        "0123456789 ".repeat(1_400_000)
    ))]);
    let after = session.write_prompts(5);
    sandbox.ctl(&["save", "large"]).ok();

    let mut lines = backend.lines("large");
    let record: Value = serde_json::from_str(&lines.remove(5)).unwrap();
    let text = record["message"]["content"][0]["content"].as_str().unwrap();
    assert!(text.starts_with("[REDACTED:GITHUB_TOKEN] 0123") && text.ends_with("bytes left out]"));
    assert_eq!(record["sessionId"], "large");
    assert_eq!(lines, [before, after].concat());
    assert_eq!(backend.state().warnings, [""; 0]);

    let original = fs::read(&session.path).unwrap();
    fs::remove_file(&session.path).unwrap();
    sandbox.ctl(&["restore", "large"]).ok();
    assert!(fs::read(&session.path).unwrap() == original);
}

#[test]
fn chunks_are_sized_after_escaping() {
    let (sandbox, backend) = Sandbox::with_backend();
    backend.state().max_body_bytes = (4 << 20) + (64 << 10);
    let session = Session::new(&sandbox, "quotes");
    let lines = vec![json!({ "html": "\"<a>\\".repeat(1500) }).to_string(); 300];
    session.write_lines(&lines);
    assert!(fs::metadata(&session.path).unwrap().len() < 4 << 20);
    sandbox.ctl(&["save", "quotes"]).ok();
    assert!(backend.lines("quotes") == lines);
    assert_eq!(backend.requests_to("/chunk"), 2);
}

#[test]
fn an_unfinished_last_line_is_archived_once_the_file_is_quiet_but_not_uploaded() {
    let (sandbox, backend) = Sandbox::with_backend();
    let session = Session::new(&sandbox, "cut");
    let lines = session.write_prompts(2);
    session.write_bytes(r#"{"type":"user","message":"never fini"#);
    session.hook("stop");
    let archive = rusqlite::Connection::open(sandbox.paths.archive()).unwrap();
    let is_kept = || {
        archive
            .query_row("SELECT 1 FROM versions WHERE provisional NOT NULL", [], |_| Ok(()))
            .is_ok()
    };
    confab_testkit::wait_until("the end is archived", is_kept);

    let original = fs::read(&session.path).unwrap();
    fs::remove_file(&session.path).unwrap();
    sandbox.ctl(&["restore", "cut"]).ok();
    assert!(fs::read(&session.path).unwrap() == original);
    sandbox.ctl(&["save", "cut"]).ok();
    assert_eq!(backend.lines("cut"), lines);
}

#[test]
fn a_copy_that_replaces_its_original_repeats_nothing() {
    let (sandbox, backend) = Sandbox::with_backend();
    let session = Session::new(&sandbox, "copied");
    let copy = Session::at(&sandbox, "copied", ".claude", &sandbox.home.join("elsewhere"));
    let mut lines = session.write_prompts(3);
    sandbox.write(&copy.path, fs::read(&session.path).unwrap());
    sandbox.ctl(&["save", "--all", "--yes"]).ok();
    lines.extend(session.write_prompts(2));
    sandbox.ctl(&["save", "copied"]).ok();

    fs::rename(&session.path, &copy.path).unwrap();
    lines.extend(copy.write_prompts(1));
    sandbox.ctl(&["save", "copied"]).ok();
    assert_eq!(backend.lines("copied"), lines);
}

#[test]
fn an_edit_deep_inside_a_growing_file_is_found_when_the_session_ends() {
    let (sandbox, backend) = Sandbox::with_backend();
    let session = Session::new(&sandbox, "edited");
    let mut lines: Vec<_> =
        (0..60).map(|_| session.tool_result_line(&"output ".repeat(6000))).collect();
    session.write_lines(&lines);
    sandbox.ctl(&["save", "edited"]).ok();

    sandbox.ctl(&["service", "stop"]).ok();
    let edited = lines[12].replace("output", "OUTPUT");
    let offset: usize = lines[..12].iter().map(|line| line.len() + 1).sum();
    let file = fs::File::options().write(true).open(&session.path).unwrap();
    std::os::unix::fs::FileExt::write_all_at(&file, edited.as_bytes(), offset as u64).unwrap();
    lines.extend(session.write_prompts(1));
    sandbox.wait_archived("edited", 61);
    session.hook("session-end");
    lines.push(edited);
    backend.wait_lines("edited", &lines);
}
