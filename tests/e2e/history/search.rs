//! What `search` finds, in which order, and that the index is only a copy.

use std::fs;

use confab_testkit::{Sandbox, claude::Session, token, wait_until};
use serde_json::{Value, json};

use super::{found, is_stored, session, with};
use crate::agents::samples;

const NONE: [&str; 0] = [];

#[test]
fn identifiers_paths_accents_and_text_without_spaces_are_found() {
    let sandbox = Sandbox::new();
    session(&sandbox, "names", "Why does parseHttpRequest call retry_with_backoff on GitHub?");
    session(&sandbox, "path", "Open src/net/client.rs:42 and push with --force-with-lease");
    session(&sandbox, "accents", "Le café de la Straße est fermé");
    session(&sandbox, "chinese", "请修复数据库连接的错误");
    session(&sandbox, "japanese", "ログイン画面のバグを直してください");
    let tools = Session::new(&sandbox, "tools");
    let input = json!({ "file_path": "/a.py", "content": "import os\nwombat = 1" });
    let call = json!({ "type": "tool_use", "id": "toolu_1", "name": "Write", "input": input });
    tools.write_lines(&[
        tools.line("assistant", json!({ "role": "assistant", "content": [call] })),
        tools.tool_result_line("\x1b[31msegfault\x1b[0m in main"),
    ]);

    for (id, queries) in [
        (
            "names",
            &["parseHttpRequest", "parsehttprequest", "HttpRequest", "parse_http_request"][..],
        ),
        ("names", &["retry_with_backoff", "retryWithBackoff", "backoff", "github"]),
        ("path", &["src/net/client.rs", "client.rs:42", "--force-with-lease"]),
        ("accents", &["cafe", "CAFÉ", "cafe\u{301}", "strasse"]),
        ("chinese", &["数据库", "错误", "库"]),
        ("japanese", &["ログイン", "バグ", "画面", "直して", "ﾊﾞｸﾞ"]),
        ("tools", &["wombat", "segfault"]),
    ] {
        for query in queries {
            let hits = &sandbox.ctl_json(&["search", query])["hits"];
            assert_eq!(
                (&hits[0]["session"]["id"], &hits[1]),
                (&json!(id), &Value::Null),
                "{query}"
            );
            assert!(hits[0]["snippets"][0]["highlights"][0].is_object(), "{query}: {hits}");
        }
    }
    for query in ["net/src", "库据", "ハク", "github parse"] {
        assert_eq!(found(&sandbox, &[query]), NONE, "{query}");
    }
}

#[test]
fn punctuation_is_never_a_syntax_error() {
    let sandbox = Sandbox::new();
    session(&sandbox, "one", "near and not or words");
    for mark in (b' '..=b'~').map(char::from).filter(|c| !c.is_alphanumeric()) {
        let around = format!("{mark}near{mark} {mark}and{mark}{mark}");
        assert_eq!(found(&sandbox, &["--", &around]), ["one"], "{around}");
        assert_eq!(found(&sandbox, &["--", &mark.to_string()]), NONE);
    }
    assert_eq!(found(&sandbox, &["NEAR(", "AND", "NOT", "OR", "words:", "*"]), ["one"]);
    assert_eq!(found(&sandbox, &["->"]), NONE);
    assert!(sandbox.ctl(&["search", &"a ".repeat(200)]).failed().contains("over 128 words"));
}

#[test]
fn words_that_stand_together_in_a_prompt_rank_first() {
    let sandbox = Sandbox::new();
    session(&sandbox, "prompt", "Fix the redis timeout");
    let output = session(&sandbox, "output", "Run it");
    output.write_lines(&[output.tool_result_line("timeout from redis")]);
    let apart = session(&sandbox, "apart", "Start it");
    apart.write_lines(&["redis is up", "a timeout"].map(|text| apart.tool_result_line(text)));
    session(&sandbox, "half", "redis redis redis");

    assert_eq!(found(&sandbox, &["redis", "timeout"]), ["prompt", "output", "apart"]);
    assert_eq!(found(&sandbox, &["redis", "timeout", "--limit", "1"]), ["prompt"]);
    assert_eq!(found(&sandbox, &["redis timeout"]), ["prompt"]);
    assert_eq!(found(&sandbox, &["\"redis is\" timeout"]), ["apart"]);
    let page = sandbox.ctl(&["search", "redis", "timeout"]).ok();
    assert!(
        page.contains("  output   redis is up\n") && page.contains("  output   a timeout\n"),
        "{page}"
    );
    assert!(page.ends_with("\n3 sessions\n") && !page.contains('\x1b'), "{page}");
}

#[test]
fn a_session_with_very_many_hits_hides_no_other() {
    let sandbox = Sandbox::new();
    for number in 0..40 {
        let session = session(&sandbox, &format!("s{number}"), "Prompt");
        session.write_prompts(if number == 20 { 1100 } else { 0 });
    }
    let reply = sandbox.ctl_json(&["search", "prompt"]);
    assert_eq!((&reply["sessions"], &reply["is_exhaustive"]), (&json!(40), &json!(true)));
    assert_eq!(reply["hits"][0]["session"]["id"], "s20");
}

#[test]
fn list_search_and_stats_share_their_filters() {
    let sandbox = Sandbox::new();
    let (shop, blog) = (sandbox.repository("code/shop"), sandbox.repository("code/shopping"));
    for (id, cwd, branch, at) in [
        ("a", &shop, "main", "2026-03-01T12:00:00Z"),
        ("b", &shop.join("src"), "fix", "2026-03-05T12:00:00Z"),
        ("c", &blog, "main", "2026-03-09T12:00:00Z"),
    ] {
        let session = Session::at(&sandbox, id, ".claude", cwd);
        let line = with(session.prompt_line("word"), "gitBranch", branch);
        session.write_lines(&[with(line, "timestamp", at)]);
    }
    for (filter, expected) in [
        (&["--project", "shop"][..], &["b", "a"][..]),
        (&["--project", "code/shop/src"], &["b", "a"]),
        (&["--project", "./code"], &["c", "b", "a"]),
        (&["--branch", "main"], &["c", "a"]),
        (&["--since", "2026-03-05"], &["c", "b"]),
        (&["--until", "2026-03-05"], &["b", "a"]),
        (&["--until", "2026-03-05T11:00Z", "--agent", "claude-code"], &["a"]),
        (&["--agent", "codex"], &[]),
        (&["-d", "1h"], &[]),
    ] {
        assert_eq!(found(&sandbox, &[&["word"], filter].concat()), expected, "{filter:?}");
        let listed = sandbox.ctl_json(&[&["list"], filter].concat());
        assert_eq!(
            Vec::from_iter(listed.as_array().unwrap().iter().map(|row| &row["id"])),
            expected
        );
        let stats = sandbox.ctl_json(&[&["stats"], filter].concat());
        assert_eq!(stats["total"]["sessions"], expected.len(), "{filter:?}");
    }
    assert!(sandbox.ctl(&["list", "--since", "soon"]).failed().contains("such as 7d"));
}

#[test]
fn a_turn_and_a_new_title_are_found_as_soon_as_their_hook_has_fired() {
    let sandbox = Sandbox::new();
    let session = session(&sandbox, "live", "First");
    for word in ["aardvark", "badger"] {
        let title = json!({ "type": "custom-title", "customTitle": format!("{word}s") });
        session.write_lines(&[session.reply_line(word), title.to_string()]);
        session.hook("stop");
        assert_eq!(found(&sandbox, &[word, &format!("{word}s")]), ["live"]);
    }
    assert_eq!(found(&sandbox, &["aardvarks"]), NONE);
}

#[test]
fn a_deleted_or_damaged_index_is_rebuilt_with_the_same_results() {
    let sandbox = Sandbox::new();
    let all = [
        samples::claude_code,
        samples::codex,
        samples::opencode_2,
        samples::cursor,
        samples::gemini,
        samples::copilot,
    ];
    for sample in all.map(|sample| sample()) {
        sample.install(&sandbox);
        sandbox.ctl(&["save", "--all"]).ok();
        for text in [sample.title, sample.prompt, sample.subagent_text] {
            assert!(
                found(&sandbox, &[text]).contains(&sample.id.into()),
                "{text} in {}",
                sample.agent
            );
        }
        fs::remove_dir_all(sandbox.home.join(sample.dir)).unwrap();
    }
    let answers = || {
        let search = |words: &[&str]| sandbox.ctl_json(&[&["search", "-n", "50"], words].concat());
        [
            search(&["the"]),
            search(&["subagent"]),
            search(&["git", "commit"]),
            sandbox.ctl_json(&["stats"]),
        ]
    };
    let before = answers();
    assert!(before[0]["hits"].as_array().unwrap().iter().all(|hit| hit["snippets"][0].is_object()));

    let index = sandbox.paths.index();
    fs::remove_file(&index).unwrap();
    assert_eq!(answers(), before);
    for intact_bytes in [0, 3 * 4096] {
        sandbox.ctl(&["service", "stop"]).ok();
        let mut bytes = fs::read(&index).unwrap();
        bytes[intact_bytes..].fill(0x55);
        fs::write(&index, bytes).unwrap();
        sandbox.ctl(&["service", "start"]).ok();
        assert_eq!(answers(), before);
    }
}

#[test]
fn the_index_of_another_archive_is_not_used() {
    let sandbox = Sandbox::new();
    let first = session(&sandbox, "same", "walrus");
    assert_eq!(found(&sandbox, &["walrus"]), ["same"]);
    sandbox.ctl(&["service", "stop"]).ok();
    fs::remove_file(first.path).unwrap();
    fs::write(sandbox.paths.archive(), "damaged ".repeat(1000)).unwrap();
    session(&sandbox, "same", "narwhal");
    sandbox.ctl(&["service", "start"]).ok();
    assert_eq!(found(&sandbox, &["narwhal"]), ["same"]);
    assert_eq!(found(&sandbox, &["walrus"]), NONE);
}

#[test]
fn secrets_are_not_found_and_new_rules_apply_without_a_restart() {
    let sandbox = Sandbox::new();
    let session = session(&sandbox, "one", "Hello");
    let coloured = token().replace("ghp_", "\x1b[1mghp\x1b[0m_");
    session.write_lines(&[
        session.reply_line(&format!("Deploy ZQXJKVBW with {} or {coloured}", token()))
    ]);
    assert_eq!(found(&sandbox, &[&token()]), NONE);
    assert_eq!(found(&sandbox, &["zqxjkvbw"]), ["one"]);
    assert!(is_stored(&sandbox, "qxjkvbw") && !is_stored(&sandbox, &token()[8..].to_lowercase()));

    let pid = sandbox.service_pid();
    let set_rule = |pattern: &str| {
        let rule = json!({ "pattern": pattern, "type": "codename" });
        sandbox.configure(|config| config["redaction"] = json!({ "patterns": [rule] }));
    };
    set_rule("ZQX[A-Z]+");
    wait_until("the old index is gone", || !is_stored(&sandbox, "qxjkvbw"));
    assert_eq!(found(&sandbox, &["zqxjkvbw"]), NONE);
    let page = sandbox.ctl(&["search", "deploy"]).ok();
    assert!(
        page.contains("Deploy [REDACTED:CODENAME] with [REDACTED:GITHUB_TOKEN] or [REDACTED"),
        "{page}"
    );
    set_rule("Deploy");
    assert_eq!(found(&sandbox, &["deploy"]), NONE);
    set_rule("(");
    assert!(!sandbox.ctl(&["search", "hello"]).failed().is_empty());
    assert_eq!(sandbox.service_pid(), pid);
}
