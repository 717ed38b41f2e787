//! What we rely on a backend for. It runs against the one that `CONFAB_CONTRACT_URL` and
//! `CONFAB_CONTRACT_KEY` name, where it leaves sessions behind, and else against the stand-in.

use std::{collections::HashMap, env, fs};

use confab_testkit::{
    Api, Backend, Ran, Sandbox,
    api::chunk,
    claude::{Session, joined},
    samples, token, wait_for, wait_until,
};
use serde_json::{Value, json};

struct Contract {
    sandbox: Sandbox,
    api: Api,
    _stand_in: Option<Backend>,
}

impl Contract {
    fn new() -> Self {
        let named = env::var("CONFAB_CONTRACT_URL").ok();
        let stand_in = named.is_none().then(Backend::start);
        let api = stand_in.as_ref().map(Api::of).unwrap_or_else(|| Api {
            url: named.unwrap(),
            key: env::var("CONFAB_CONTRACT_KEY").expect("CONFAB_CONTRACT_KEY is set"),
        });
        Self { sandbox: Sandbox::new(), api, _stand_in: stand_in }
    }

    /// Without `login`, because the backend checks only a few keys a minute.
    fn connect(&self) {
        self.sandbox.configure(|config| {
            config["backend_url"] = json!(self.api.url);
            config["api_key"] = json!(self.api.key);
        });
    }

    /// Uploads a session, and returns the backend's id for it.
    #[track_caller]
    fn save(&self, id: &str) -> String {
        self.connect();
        let saved = self.sandbox.ctl_json(&["save", id]);
        saved[0]["url"].as_str().unwrap().rsplit('/').next().unwrap().into()
    }

    #[track_caller]
    fn get(&self, path: &str) -> Value {
        let (status, reply) = self.api.get(path);
        assert_eq!(status, 200, "{path}: {reply}");
        reply
    }

    /// Runs a command on another machine, which has only the backend to ask.
    #[track_caller]
    fn elsewhere(&self, arguments: &[&str]) -> String {
        let other = Sandbox::new();
        other.write(".confab/config.json", fs::read(&self.sandbox.paths.config).unwrap());
        other.ctl(arguments).ok()
    }
}

fn fresh_id() -> String {
    format!("contract-{:016x}", fastrand::u64(..))
}

pub fn add_opencode_samples(sandbox: &Sandbox) {
    let database = sandbox.write(".local/share/opencode/opencode.db", "");
    let dump = fs::read_to_string(samples().join("opencode/v1/opencode.sql")).unwrap();
    rusqlite::Connection::open(database).unwrap().execute_batch(&dump).unwrap();
}

#[test]
fn the_key_is_accepted_and_another_is_not() {
    let Contract { sandbox, api, _stand_in } = Contract::new();
    let login = |key: &str| sandbox.ctl(&["login", "--backend-url", &api.url, "--api-key", key]);
    assert!(login(&format!("cfb_{}", "x".repeat(40))).failed().contains("rejected the API key"));
    assert!(login(&api.key).ok().contains('@'));
}

#[test]
fn each_providers_sessions_arrive_with_their_titles_and_come_back_whole() {
    let contract = Contract::new();
    let sandbox = &contract.sandbox;
    sandbox.copy_samples("claude-code/projects", ".claude/projects");
    sandbox.copy_samples("codex", ".codex");
    sandbox.copy_samples("cursor", ".cursor");
    add_opencode_samples(sandbox);
    sandbox.ctl(&["save", "--all"]).ok();

    for provider in ["claude-code", "codex", "opencode", "cursor"] {
        let sessions = sandbox.ctl_json(&["list", "--provider", provider]);
        let session = &sessions[0];
        let (id, title) = (session["id"].as_str().unwrap(), session["title"].as_str().unwrap());
        let archived = sandbox.ctl(&["session", "download", id]).ok();
        let remote_id = contract.save(id);

        let detail = contract.get(&format!("sessions/{remote_id}"));
        assert_eq!((&detail["provider"], &detail["external_id"]), (&json!(provider), &json!(id)));
        let theirs = detail["summary"].as_str().or(detail["first_user_message"].as_str());
        assert!(!title.is_empty() && theirs.unwrap().starts_with(title), "{title}: {detail}");
        assert_eq!(contract.elsewhere(&["session", "download", id]), archived, "{provider}");
    }
    sandbox.ctl(&["save", "--all", "--yes"]).ok();
}

#[test]
fn awkward_lines_and_titles_keep_a_live_session_going() {
    let contract = Contract::new();
    contract.connect();
    let session = Session::new(&contract.sandbox, &fresh_id());
    session.hook("session-start");
    let lines = [session.prompt_line("A NUL\0 here"), String::new(), "not JSON".into()];
    session.write_lines(&lines);
    session.write_lines(&[session.tool_result_line(&token())]);
    session.write_bytes(b"\xff\xfe\n");
    session.hook("stop");
    wait_until("it is synced", || {
        contract.sandbox.session_status(&session.id)["lines"]["uploaded"] == 5
    });
    let title = "é".repeat(3000);
    session.write_lines(&[json!({ "type": "custom-title", "customTitle": title }).to_string()]);
    session.hook("session-end");

    let id = contract.save(&session.id);
    let detail = contract.get(&format!("sessions/{id}"));
    assert_eq!(detail["summary"], title[..2048]);
    assert_eq!(detail["first_user_message"], "A NUL here");
    assert_eq!(detail["cwd"], json!(session.cwd));
    let stored = contract.elsewhere(&["session", "download", &id]);
    assert!(stored.starts_with(&joined(&lines)) && stored.lines().count() == 6, "{stored}");
    assert_eq!(contract.sandbox.ctl_json(&["status"])["problems"], json!([]));
}

#[test]
fn a_commit_and_a_pull_request_are_linked_once() {
    let contract = Contract::new();
    let sandbox = &contract.sandbox;
    let dir = sandbox.repository("shop");
    sandbox.git(&dir, &["remote", "add", "origin", "git@github.com:acme/shop.git"]);
    let session = Session::new(sandbox, &fresh_id());
    session.write_prompts(1);
    let id = contract.save(&session.id);

    let pull = "https://github.com/acme/shop/pull/7";
    sandbox.stand_in("gh", &format!("echo {pull}"));
    for command in ["git commit --allow-empty -m x", "gh pr create --title x --body y"] {
        let mut call = json!({ "tool_name": "Bash", "tool_input": { "command": command } });
        session.hook_with("pre-tool-use", call.clone());
        let ran = Ran::of(sandbox.command("sh").current_dir(&dir).args(["-c", command]), b"");
        call["tool_response"] = json!({ "stdout": ran.ok() });
        session.hook_with("post-tool-use", call);
    }
    let mut urls = wait_for("both links have arrived", || {
        let reply = contract.get(&format!("sessions/{id}/github-links"));
        let urls = reply["links"].as_array()?.iter().filter_map(|link| link["url"].as_str());
        Some(Vec::from_iter(urls.map(str::to_owned))).filter(|urls| urls.len() >= 2)
    });
    urls.sort();
    let commit = sandbox.git(&dir, &["rev-parse", "HEAD"]);
    assert_eq!(urls, [&format!("https://github.com/acme/shop/commit/{commit}"), pull]);
}

#[test]
fn a_copy_that_another_client_began_is_continued() {
    let contract = Contract::new();
    let session = Session::new(&contract.sandbox, &fresh_id());
    let lines = session.write_prompts(3);
    let theirs = [lines[0][..9].into(), lines[0][9..].into(), lines[1].clone()];
    let id = contract.api.upload("claude-code", &session.id, &session.file_name(), &theirs);
    assert_eq!(contract.save(&session.id), id);
    let stored = contract.elsewhere(&["session", "download", &id]);
    assert_eq!(stored, joined(&[&theirs, &lines[2..]].concat()));
}

#[test]
fn refusals_are_worded_as_we_expect() {
    let Contract { api, _stand_in, .. } = Contract::new();
    let lines = ["{}".to_owned()];
    let id = api.upload("claude-code", &fresh_id(), "t.jsonl", &lines);
    let nobodys = "00000000-0000-4000-8000-000000000000";
    let gemini = json!({ "provider": "gemini", "external_id": "x", "transcript_path": "/t" });
    let large = json!({ "external_id": "x", "transcript_path": "/t", "x": "x".repeat(129 << 10) });
    for (path, body, status, message) in [
        ("sync/chunk", chunk(&id, "t.jsonl", 1, &lines), 400, "first_line must be 2"),
        ("sync/chunk", chunk(&id, "t.jsonl", 3, &lines), 400, "first_line must be 2"),
        ("sync/chunk", chunk(nobodys, "t.jsonl", 1, &lines), 404, "Session not found"),
        ("sync/init", gemini, 400, "unknown provider"),
        ("sync/init", large, 400, "Invalid request body"),
    ] {
        let (got, reply) = api.post(path, &body);
        assert!(got == status && reply["error"].as_str().unwrap().starts_with(message), "{reply}");
    }
    for path in ["sessions/no-uuid/files", "sessions/by-external-id/nobodys"] {
        assert_eq!(api.get(path), (404, json!({ "error": "Session not found" })), "{path}");
    }
}

#[test]
#[ignore = "needs the backend itself, whose analytics no stand-in has"]
fn the_backend_condenses_and_counts_a_claude_session_correctly() {
    let contract = Contract::new();
    let name = "5f596be3-0ed2-43c4-8a43-5ff69c4203ae.jsonl";
    let file = samples().join("claude-code/projects/-home-dev-shop").join(name);
    // The backend skips a reply without this field, which the samples' scripted model left out.
    let text = fs::read_to_string(file).unwrap();
    let text = text.replace(r#""stop_reason":"#, r#""stop_sequence":null,"stop_reason":"#);
    let id = &fresh_id();
    contract.sandbox.write(format!(".claude/projects/shop/{id}.jsonl"), &text);
    let records = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let messages: Vec<Value> = records.map(|mut record| record["message"].take()).collect();
    let remote_id = contract.save(id);

    let summary: Value = serde_json::from_str(&contract.elsewhere(&["retro", &remote_id])).unwrap();
    let mut rest = summary["transcript"].as_str().unwrap();
    let said = Vec::from_iter(messages.iter().filter_map(|message| {
        let (content, is_reply) = (&message["content"], message["role"] == "assistant");
        let reply = content[0]["text"].as_str().or(content[0]["name"].as_str());
        content.as_str().or(reply.filter(|_| is_reply))
    }));
    assert_eq!(said.len(), 6, "two turns of a prompt, a tool call and a reply");
    for text in said {
        rest = rest.split_once(text).unwrap_or_else(|| panic!("{text} is missing: {summary}")).1;
    }

    let calls = messages.iter().filter_map(|message| Some((message["id"].as_str()?, message)));
    let calls: HashMap<_, _> = calls.collect();
    let analytics = contract.get(&format!("sessions/{remote_id}/analytics"));
    for (theirs, ours) in [
        ("input", "input_tokens"),
        ("output", "output_tokens"),
        ("cache_read", "cache_read_input_tokens"),
        ("cache_creation", "cache_creation_input_tokens"),
    ] {
        let total: u64 = calls.values().filter_map(|call| call["usage"][ours].as_u64()).sum();
        assert_eq!(analytics["tokens"][theirs], total, "{theirs}: {analytics}");
    }
}
