//! What each agent does that a reader of one growing file would get wrong.

use std::{
    fs,
    path::{Path, PathBuf},
};

use confab_testkit::{
    Backend, Fault, Sandbox,
    claude::{append, joined},
    samples, wait_for, wait_until,
};
use rusqlite::Connection;
use serde_json::{Value, json};

use super::{
    samples::{codex, copilot, cursor, first_value, gemini, opencode_1},
    sessions, texts, uploaded,
};

const CODEX_DAY: &str = ".codex/sessions/2027/01/02";
const GONE_BACK: &str = "01a2d64c-2a47-7fc1-ab67-6d071f4894e7";
const FORK: &str = "01a2d64d-9b85-7311-b5c3-48e813fbcb99";

fn lines_of(path: &Path) -> Vec<String> {
    fs::read_to_string(path).unwrap().lines().map(Into::into).collect()
}

fn rollout(sandbox: &Sandbox, ending: &str) -> PathBuf {
    let mut files =
        fs::read_dir(sandbox.home.join(CODEX_DAY)).unwrap().map(|entry| entry.unwrap().path());
    files.find(|path| path.to_string_lossy().ends_with(&format!("{ending}.jsonl"))).unwrap()
}

fn with_codex() -> (Sandbox, Backend) {
    let (sandbox, backend) = Sandbox::with_backend();
    codex().install(&sandbox);
    (sandbox, backend)
}

#[test]
fn a_codex_thread_uploads_with_its_segments_and_a_fork_with_its_past() {
    let (sandbox, backend) = with_codex();
    let [first, segment, fork] =
        ["4894e7", "3f54e0", "fbcb99"].map(|it| lines_of(&rollout(&sandbox, it)));
    sandbox.hook("codex", "session-start", &json!({ "session_id": FORK, "source": "fork" }));
    backend.wait_lines(FORK, &[&first[..47], &segment, &fork].concat());
    assert!(backend.session(GONE_BACK).is_none());

    sandbox.ctl(&["save", GONE_BACK]).ok();
    assert_eq!(backend.lines(GONE_BACK), [first, segment].concat());
    assert_eq!(backend.session(GONE_BACK).unwrap().metadata["summary"], "Greeting work");
}

#[test]
fn a_codex_segment_whose_first_file_is_deleted_goes_on_in_the_same_transcript() {
    let (sandbox, backend) = with_codex();
    sandbox.ctl(&["save", GONE_BACK]).ok();
    fs::remove_file(rollout(&sandbox, "4894e7")).unwrap();
    let expected = [backend.lines(GONE_BACK), vec![r#"{"type":"unheard_of"}"#.into()]].concat();
    append(&rollout(&sandbox, "3f54e0"), joined(&expected[expected.len() - 1..]));
    sandbox.ctl(&["save", GONE_BACK]).ok();
    assert_eq!((backend.lines(GONE_BACK), uploaded(&backend, GONE_BACK).len()), (expected, 1));
}

#[test]
fn a_codex_rollout_that_is_archived_packed_and_resumed_repeats_no_line() {
    let (sandbox, backend) = with_codex();
    let (id, path) = (codex().id, rollout(&sandbox, "da8272"));
    let mut lines = lines_of(&path);
    let packed = zstd::encode_all(joined(&lines).as_bytes(), 1).unwrap();
    let name = path.file_name().unwrap().display();
    let archived = sandbox.write(format!(".codex/archived_sessions/{name}.zst"), packed);
    fs::remove_file(&path).unwrap();
    sandbox.ctl(&["save", id]).ok();
    assert_eq!(backend.lines(id), lines);

    lines.push(r#"{"type":"event_msg","payload":{"type":"user_message","message":"More"}}"#.into());
    fs::write(&path, joined(&lines)).unwrap();
    fs::remove_file(archived).unwrap();
    sandbox.ctl(&["save", id]).ok();
    assert_eq!(backend.lines(id), lines);
}

#[test]
fn a_hook_inside_a_codex_subagent_uploads_the_root_with_each_threads_description() {
    let (sandbox, backend) = with_codex();
    let mut payload = first_value("codex/hooks/PreToolUse.in-subagent.json");
    (payload["session_id"], payload["transcript_path"]) =
        (json!(codex().id), json!(rollout(&sandbox, "8cb911")));
    sandbox.hook("codex", "pre-tool-use", &payload);
    wait_until("both threads are uploaded", || uploaded(&backend, codex().id) == codex().uploads);
    let files = backend.session(codex().id).unwrap().files;
    let threads: Vec<_> = files.values().map(|file| &file.metadata["codex_rollout"]).collect();
    assert_eq!([&threads[0]["thread_uuid"], &threads[1]["parent_thread_uuid"]], [codex().id; 2]);
    assert_eq!(threads[0]["model"], "gpt-6.3-astra");
    assert_eq!(backend.state().sessions.len(), 1);
}

#[test]
fn a_codex_subagent_goes_on_after_a_restart_with_its_description() {
    let (sandbox, backend) = with_codex();
    sandbox.ctl(&["save", codex().id]).ok();
    sandbox.ctl(&["service", "stop"]).ok();
    let path = rollout(&sandbox, "8cb911");
    append(&path, "{\"type\":\"unheard_of\"}\n");
    sandbox.ctl(&["service", "start"]).ok();
    let name = path.file_name().unwrap().to_str().unwrap();
    let file = || backend.session(codex().id).unwrap().files[name].clone();
    wait_until("the line is uploaded", || file().lines == lines_of(&path));
    assert_eq!(file().metadata["codex_rollout"]["parent_thread_uuid"], codex().id);
    assert!(file().metadata["git_info"].is_null());
}

#[test]
fn a_long_title_goes_without_a_line_and_one_that_is_refused_is_dropped() {
    let (sandbox, backend) = with_codex();
    sandbox.ctl(&["save", GONE_BACK]).ok();
    let rename = |title: &str| {
        let entry = json!({ "id": GONE_BACK, "thread_name": title });
        append(&sandbox.home.join(".codex/session_index.jsonl"), format!("{entry}\n"));
        sandbox.ctl(&["save", GONE_BACK]).ok();
        backend.session(GONE_BACK).unwrap().metadata["summary"].clone()
    };
    for (status, message) in [(403, "Access denied"), (404, "Session not found")] {
        backend.fail("/summary", 1, Fault::Refuse(status, message));
        assert_eq!(rename(message), "Greeting work");
    }
    assert_eq!(rename(&"é".repeat(2000)), "é".repeat(1024));
}

#[test]
fn a_codex_line_too_long_for_the_backends_parser_is_shortened_and_a_document_is_one_line() {
    let (sandbox, backend) = with_codex();
    let long = json!({ "type": "compacted", "payload": { "message": "word ".repeat(900_000) } });
    append(&rollout(&sandbox, "da8272"), format!("{long}\n"));
    let old = "5b1f0c52-77aa-4c0e-9d53-0e1f2a3b4c5d";
    let document = json!({ "session": { "id": old }, "items": [{ "type": "message", "role": "user", "content": "Hi" }] });
    sandbox
        .write(format!(".codex/sessions/rollout-2025-04-20-{old}.json"), format!("{document:#}"));
    sandbox.ctl(&["save", codex().id, old]).ok();
    assert_eq!(backend.lines(codex().id).len(), 49);
    assert_eq!(serde_json::from_str::<Value>(&backend.lines(old)[0]).unwrap(), document);
    assert_eq!(backend.state().warnings, [""; 0]);
    let notes = &sandbox.ctl_json(&["verify"])["notes"];
    assert_eq!((&notes[0]["kind"], notes.get(1)), (&json!("shortened"), None));
}

#[test]
fn variables_that_move_an_agents_files_are_followed() {
    for (mut sample, variable, value, dir) in [
        (codex(), "CODEX_HOME", "moved", "moved"),
        (opencode_1(), "XDG_DATA_HOME", "moved", "moved/opencode"),
        (cursor(), "CURSOR_DATA_DIR", "moved", "moved"),
        (gemini(), "GEMINI_CLI_HOME", "moved", "moved/.gemini"),
        (copilot(), "COPILOT_HOME", "moved", "moved"),
    ] {
        let mut sandbox = Sandbox::new();
        sandbox.ctl(&["service", "start"]).ok();
        sample.dir = dir;
        sample.install(&sandbox);
        sandbox.variables.push((variable.into(), sandbox.home.join(value).display().to_string()));
        sandbox.hook(sample.agent.name(), "stop", &json!({ "session_id": sample.id }));
        wait_until(&format!("{variable} is followed"), || {
            sessions(&sandbox).iter().any(|session| session["id"] == sample.id)
        });
    }
}

#[test]
fn opencode_undo_leaves_the_backends_copy_whole_and_its_database_untouched() {
    let (sandbox, backend) = Sandbox::with_backend();
    let sample = opencode_1();
    sample.install(&sandbox);
    let path = sandbox.home.join(sample.dir).join("opencode.db");
    let before = fs::read(&path).unwrap();
    sample.hook(&sandbox, "stop");
    wait_until("the session is uploaded", || uploaded(&backend, sample.id) == sample.uploads);
    assert!(fs::read(&path).unwrap() == before);

    // The connection stays open, so these rows are only in the write-ahead log.
    let db = Connection::open(&path).unwrap();
    let undo = format!(
        r#"PRAGMA journal_mode = WAL; BEGIN;
        DELETE FROM message WHERE time_created > 1798892083700 AND session_id = '{0}';
        INSERT INTO message VALUES ('msg_0', '{0}', 1899000000000, 1899000000000,
            '{{"role":"assistant","time":{{"created":1899000000000,"completed":1899000000001}}}}');
        COMMIT"#,
        sample.id
    );
    let earlier = backend.lines(sample.id);
    db.execute_batch(&undo).unwrap();
    sample.hook(&sandbox, "stop");
    let lines = wait_for("the new message is uploaded", || {
        Some(backend.lines(sample.id)).filter(|lines| lines.len() > earlier.len())
    });
    let (last, kept) = lines.split_last().unwrap();
    assert!(kept == earlier && last.contains("\"msg_0\""), "{lines:#?}");
}

#[test]
fn opencode_subagents_wait_for_a_backend_that_knows_them() {
    let (sandbox, backend) = Sandbox::with_backend();
    backend.state().capabilities = None;
    opencode_1().install(&sandbox);
    assert!(sandbox.ctl(&["save", opencode_1().id]).failed().contains("update the backend"));
    assert_eq!(uploaded(&backend, opencode_1().id), opencode_1().uploads[..1]);
}

#[test]
fn the_prompt_that_replaces_cursors_last_line_is_uploaded_with_the_hooks_model() {
    let (sandbox, backend) = Sandbox::with_backend();
    let sample = cursor();
    sample.install(&sandbox);
    let id = sample.id;
    let path = sandbox
        .home
        .join(format!(".cursor/projects/home-dev-shop/agent-transcripts/{id}/{id}.jsonl"));
    let mut lines = lines_of(&path);
    let turn_ended = lines.pop().unwrap();
    // As on resume: no start, and still no transcript path.
    sample.hook(&sandbox, "stop");
    backend.wait_lines(id, &lines);

    let prompt =
        json!({ "role": "user", "message": { "content": [{ "type": "text", "text": "Next" }] } });
    lines.push(prompt.to_string());
    fs::write(&path, joined(&[&lines[..], &[turn_ended]].concat())).unwrap();
    sample.hook(&sandbox, "stop");
    backend.wait_lines(id, &lines);
    let metadata = backend.session(id).unwrap().metadata;
    assert_eq!([&metadata["model"], &metadata["cwd"]], ["composer-2.5", "/home/dev/shop"]);
    assert_eq!(metadata["created_at"], "2027-01-02T12:09:55Z");
}

#[test]
fn claude_codes_hook_fired_by_cursor_or_copilot_makes_no_session_of_claude_code() {
    let (sandbox, backend) = Sandbox::with_backend();
    let sample = cursor();
    sample.install(&sandbox);
    let claude_style = first_value("copilot/hook-payloads-claude-style.jsonl");
    for payload in [&sample.payload(&sandbox), claude_style.get("payload").unwrap_or(&claude_style)]
    {
        sandbox.hook("claude-code", "session-start", payload);
    }
    sample.hook(&sandbox, "session-start");
    wait_until("the session is uploaded", || uploaded(&backend, sample.id) == sample.uploads);
    let live = sandbox.ctl_json(&["sync", "status"]);
    assert_eq!(Vec::from_iter(live.as_array().unwrap().iter().map(|it| &it["agent"])), ["cursor"]);
    assert_eq!(backend.state().sessions.len(), 1);
}

#[test]
fn the_file_that_gemini_names_on_resume_is_passed_over_for_the_real_one() {
    let (sandbox, sample) = (Sandbox::new(), gemini());
    sample.install(&sandbox);
    let real = sandbox.home.join(".gemini/tmp/repo/chats/session-2027-01-02T12-13-62a48d47.jsonl");
    let lines = lines_of(&real);
    let wrong = sandbox
        .write(real.with_file_name("session-2027-01-02T13-00-62a48d47.jsonl"), joined(&lines[..3]));
    sandbox.hook(
        "gemini",
        "session-start",
        &json!({ "session_id": sample.id, "transcript_path": wrong }),
    );
    append(
        &real,
        "{\"id\":\"m\",\"type\":\"user\",\"timestamp\":\"2027-01-02T13:00:00Z\",\"content\":\"More\"}\n",
    );
    let subagent_lines = 14;
    sandbox.wait_archived(sample.id, lines.len() + 1 + subagent_lines);
    assert_eq!(texts(&sandbox, sample.id, "prompt"), [sample.prompt, "Again", "More"]);
}

#[test]
fn a_gemini_document_that_is_rewritten_shows_each_message_once() {
    let sandbox = Sandbox::new();
    let message = |text| json!({ "id": text, "type": "user", "content": text });
    for messages in [json!([message("One")]), json!([message("One"), message("Two")])] {
        let document = json!({ "sessionId": "old", "messages": messages });
        sandbox.write(
            ".gemini/tmp/abe7/chats/session-2025-10-01T09-00-old.json",
            format!("{document:#}"),
        );
        sandbox.ctl(&["save", "old"]).ok();
    }
    assert_eq!(texts(&sandbox, "old", "prompt"), ["One", "Two"]);
}

#[test]
fn copilots_subagent_hooks_late_lines_and_rewind_leave_one_whole_session() {
    let (sandbox, sample) = (Sandbox::new(), copilot());
    let events = format!("session-state/{}/events.jsonl", sample.id);
    let lines = lines_of(&samples().join("copilot").join(&events));
    let path = sandbox.write(format!(".copilot/{events}"), joined(&lines[..5]));
    let inside_subagent = lines_of(&samples().join("copilot/hook-payloads.jsonl")).remove(5);
    sandbox.hook(
        "copilot",
        "pre-tool-use",
        &serde_json::from_str::<Value>(&inside_subagent).unwrap()["payload"],
    );
    sample.hook(&sandbox, "session-end");
    append(&path, joined(&lines[5..]));
    sandbox.wait_archived(sample.id, lines.len());

    let instead = json!({ "type": "user.message", "data": { "content": "Instead", "pad": " ".repeat(60_000) } });
    let rewound =
        sandbox.write("rewound", joined(&[&lines[..10], &[instead.to_string()]].concat()));
    fs::rename(rewound, path).unwrap();
    wait_until("the new prompt is captured", || texts(&sandbox, sample.id, "prompt").len() > 2);
    assert_eq!(texts(&sandbox, sample.id, "prompt"), [sample.prompt, "Again", "Instead"]);
    assert_eq!(sandbox.ctl_json(&["sync", "status"]).as_array().unwrap().len(), 1);
}

#[test]
fn a_database_in_a_format_that_we_cannot_read_is_a_warning() {
    let sandbox = Sandbox::new();
    let path = sandbox.write(".local/share/opencode/opencode.db", "");
    Connection::open(path).unwrap().execute_batch("CREATE TABLE session_v9 (id)").unwrap();
    sandbox.wait_problem("opencode.db: it is in a format that this version of Confab cannot read");
}
