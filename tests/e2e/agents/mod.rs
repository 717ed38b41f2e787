//! One conformance suite that every agent passes from its samples, and each agent's own traps.

mod originals;
pub mod samples;
mod traps;

use std::fs;

use confab_proto::Agent;
use confab_testkit::{Backend, Sandbox, wait_until};
use samples::Sample;
use serde_json::{Value, json};

macro_rules! conformance {
    ($($agent:ident),*) => {$(
        mod $agent {
            use super::samples::$agent as sample;

            #[test]
            fn history_is_listed_and_shown_after_its_files_are_gone() {
                super::history_is_listed_and_shown_after_its_files_are_gone(&sample());
            }

            #[test]
            fn a_live_session_is_captured_once_with_its_subagent() {
                super::a_live_session_is_captured_once_with_its_subagent(&sample());
            }

            #[test]
            fn a_subagent_is_shown_after_a_call_in_every_format() {
                super::originals::a_subagent_is_shown_after_a_call_in_every_format(&sample());
            }

            #[test]
            fn deleted_files_are_restored_backed_up_and_verified() {
                super::originals::deleted_files_are_restored_backed_up_and_verified(&sample());
            }

            #[test]
            fn save_uploads_what_the_backend_accepts() {
                super::save_uploads_what_the_backend_accepts(&sample());
            }
        }
    )*};
}

conformance!(claude_code, codex, opencode_1, opencode_2, cursor, gemini, copilot);

fn history_is_listed_and_shown_after_its_files_are_gone(sample: &Sample) {
    let sandbox = Sandbox::new();
    sample.install(&sandbox);
    sandbox.ctl(&["save", "--all"]).ok();
    sandbox.kill_service();
    fs::remove_dir_all(sandbox.home.join(sample.dir)).unwrap();

    let listed = sessions(&sandbox);
    assert_eq!(listed.len(), sample.sessions, "{listed:#?}");
    let session = listed.iter().find(|session| session["id"] == sample.id).unwrap();
    assert_eq!([&session["agent"], &session["title"]], [sample.agent.name(), sample.title]);
    assert_eq!(session["model"].as_str(), sample.model);
    let times = [&session["started_at"], &session["active_at"]].map(|time| time.as_i64().unwrap());
    assert!(times.is_sorted() && times[0] / 86_400_000 == 20_820, "on the samples' day: {times:?}");
    check_conversation(&sandbox, sample);
    assert_eq!(sandbox.ctl_json(&["status"])["problems"], json!([]));
}

fn a_live_session_is_captured_once_with_its_subagent(sample: &Sample) {
    let (sandbox, backend) = Sandbox::with_backend();
    sample.hook(&sandbox, "session-start");
    sample.install(&sandbox);
    for event in ["stop", "stop", "session-end", "session-end"] {
        sample.hook(&sandbox, event);
    }
    wait_until("the subagent is captured", || {
        sandbox.ctl(&["show", sample.id]).stdout.contains(sample.subagent_text)
    });
    if !sample.uploads.is_empty() {
        wait_until("every line is uploaded", || uploaded(&backend, sample.id) == sample.uploads);
    }
    check_conversation(&sandbox, sample);
    assert_eq!(sessions(&sandbox).iter().filter(|session| session["id"] == sample.id).count(), 1);
    let state = backend.state();
    assert!(state.sessions.iter().all(|session| session.external_id == sample.id));
    assert_eq!(state.sessions.len(), usize::from(!sample.uploads.is_empty()));
}

fn save_uploads_what_the_backend_accepts(sample: &Sample) {
    let (sandbox, backend) = Sandbox::with_backend();
    sample.install(&sandbox);
    let said = sandbox.ctl(&["save", sample.subagent_id.unwrap_or(sample.id)]).ok();
    if sample.uploads.is_empty() {
        let reason = format!("the backend does not accept {} sessions", sample.agent.title());
        assert!(said.contains(&reason), "{said}");
        assert!(sandbox.ctl(&["status"]).ok().contains(&reason));
        assert_eq!(backend.requests_to("/sync/"), 0);
        return;
    }
    assert_eq!(uploaded(&backend, sample.id), sample.uploads);
    let stored = backend.session(sample.id).unwrap();
    assert_eq!(stored.provider, sample.agent.name());
    assert_eq!(stored.metadata["first_user_message"], sample.prompt);
    let summary = stored.metadata.get("summary").and_then(Value::as_str);
    assert_eq!(summary.unwrap_or(sample.prompt), sample.title);
    assert!(
        stored.metadata.contains_key("created_at")
            && stored.metadata.contains_key("latest_message_at")
    );
    for file in stored.files.values() {
        assert!(
            file.lines.iter().all(|line| serde_json::from_str::<Value>(line).unwrap().is_object())
        );
        assert_eq!(file.metadata["codex_rollout"].is_object(), sample.agent == Agent::Codex);
    }
    assert_eq!(backend.state().warnings, [""; 0]);
}

#[track_caller]
fn check_conversation(sandbox: &Sandbox, sample: &Sample) {
    let shown = sandbox.ctl_json(&["show", sample.id]);
    let entries = shown["entries"].as_array().unwrap();
    let count = |kind: &str, text: &str, of_subagent: bool| {
        let is_it = |entry: &&Value| {
            entry["kind"] == kind
                && entry["text"] == text
                && entry["subagent_id"].is_string() == of_subagent
        };
        entries.iter().filter(is_it).count()
    };
    assert_eq!(count("prompt", sample.prompt, false), 1, "{shown:#}");
    assert_eq!(
        count("reply", sample.subagent_text, true) + count("tool_call", sample.subagent_text, true),
        1,
        "{shown:#}"
    );
}

pub fn sessions(sandbox: &Sandbox) -> Vec<Value> {
    serde_json::from_value(sandbox.ctl_json(&["list"])).unwrap()
}

/// The texts of one kind that the session itself holds.
pub fn texts(sandbox: &Sandbox, id: &str, kind: &str) -> Vec<String> {
    let shown = sandbox.ctl_json(&["show", id]);
    let entries = shown["entries"].as_array().unwrap().iter();
    let own = entries.filter(|entry| entry["kind"] == kind && entry["subagent_id"].is_null());
    own.map(|entry| entry["text"].as_str().unwrap().into()).collect()
}

/// Each file on the backend, as its type, its number of lines and its name.
fn uploaded(backend: &Backend, id: &str) -> Vec<String> {
    let files = backend.session(id).into_iter().flat_map(|session| session.files);
    files.map(|(name, file)| format!("{} {} {name}", file.file_type, file.lines.len())).collect()
}
