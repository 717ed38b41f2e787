//! `confabctl mcp`, over its stdio.

use std::os::unix::fs::symlink;

use confab_testkit::{Mcp, Sandbox, claude::Session, token};
use serde_json::{Value, json};

/// Follows the offsets to the end, and returns each page without its last line's hint.
fn pages(mcp: &mut Mcp, tool: &str, mut arguments: Value) -> Vec<String> {
    let mut pages = Vec::new();
    loop {
        let page = mcp.call(tool, arguments.clone());
        assert!(page.len() < 8500);
        let Some((text, offset)) = page.split_once("\n[There is more: call again with offset ")
        else {
            return [pages, vec![page]].concat();
        };
        arguments["offset"] = offset.trim_end_matches(".]").parse::<u64>().unwrap().into();
        pages.push(text.into());
    }
}

#[test]
fn discovery_may_come_before_the_greeting_and_every_listed_tool_can_be_called() {
    let sandbox = Sandbox::new();
    let shop = sandbox.repository("shop");
    let session = Session::new(&sandbox, "text");
    session.write_prompts(1);
    sandbox.ctl(&["save", "text"]).ok();
    let mut mcp = Mcp::spawn(sandbox.program("confabctl").arg("mcp").current_dir(&shop));
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let found = mcp.request("server/discover", json!({ "_meta": meta }));
    assert!(found["result"]["capabilities"]["tools"].is_object(), "{found}");
    assert!(mcp.request("server/discover", json!({}))["error"].is_object());

    let mut mcp = mcp.greet("claude-code");
    let tools = mcp.request("tools/list", json!({}))["result"]["tools"].take();
    assert!(tools.as_array().unwrap().len() > 10);
    for tool in tools.as_array().unwrap() {
        let schema = &tool["inputSchema"];
        let required = schema["required"].as_array().unwrap().iter().map(|name| {
            let name = name.as_str().unwrap();
            (
                name,
                if schema["properties"][name]["type"] == "string" {
                    json!("text")
                } else {
                    json!(1)
                },
            )
        });
        mcp.call(tool["name"].as_str().unwrap(), required.collect());
    }
}

#[test]
fn a_logged_note_reaches_the_next_session_until_it_is_resolved() {
    let sandbox = Sandbox::new();
    let shop = sandbox.repository("shop");
    let mut mcp = Mcp::start(&sandbox, "codex-mcp-client", &shop);
    mcp.log("blocker", &format!("The key {} has expired", token()));
    let answer = Session::new(&sandbox, "a").hook("session-start");
    assert!(answer.contains("has expired") && !answer.contains(&token()), "{answer}");
    assert_eq!(sandbox.ctl_json(&["note", "--repo", "shop"])[0]["agent"], "codex");

    sandbox.kill_service();
    mcp.call("resolve_note", json!({ "id": 1 }));
    assert_eq!(mcp.call("get_handoff", json!({})), "No notes to hand off here.");
}

#[test]
fn a_bad_call_names_its_fault_and_a_stopped_service_stays_stopped() {
    let sandbox = Sandbox::new();
    let mut mcp = Mcp::start(&sandbox, "claude-code", &sandbox.home);
    for (tool, arguments, fault) in [
        ("log_next", json!({}), "needs the argument text"),
        ("log_next", json!({ "text": 7 }), "text is not a valid string"),
        ("list_notes", json!({ "offset": 999 }), "past the end"),
        ("resolve_note", json!({ "id": 7 }), "no note 7"),
        ("read_session", json!({ "id": "" }), "no session"),
        ("get_rule_history", json!({ "offset": null }), "not in a git repository"),
    ] {
        let failure = mcp.try_call(tool, arguments).unwrap_err();
        assert!(failure.contains(fault), "{failure}");
    }
    assert_eq!(mcp.request("tools/call", json!({ "name": "other" }))["error"]["code"], -32602);
    sandbox.ctl(&["service", "stop"]).ok();
    assert!(mcp.try_call("get_handoff", json!({})).unwrap_err().contains("stopped"));
    assert_eq!(sandbox.service_pid(), None);
}

#[test]
fn rules_come_with_corrections_and_history_and_no_link_leads_elsewhere() {
    let sandbox = Sandbox::new();
    let shop = sandbox.repository("shop");
    let long: String =
        (0..900).map(|number| format!("Rule {number}: écrire des tests\n")).collect();
    sandbox.write("shop/AGENTS.md", format!("{long}Deploy with {}\n", token()));
    sandbox.write("shop/api/.cursor/rules/style.mdc", "Use tabs");
    sandbox.write("shop/web/AGENTS.md", "hidden: another folder's");
    symlink("AGENTS.md", shop.join("CLAUDE.md")).unwrap();
    symlink(sandbox.write("diary.md", "hidden: outside"), shop.join("GEMINI.md")).unwrap();
    symlink(sandbox.write("shop/.env", "hidden: no rules"), shop.join(".cursorrules")).unwrap();
    sandbox.git(&shop, &["add", "AGENTS.md"]);
    sandbox.git(&shop, &["commit", "-qm", "Ask for tests\n\nTwo releases broke."]);
    let mut mcp = Mcp::start(&sandbox, "claude-code", &shop.join("api"));
    mcp.log("correction", "Never force-push");

    let rules = pages(&mut mcp, "get_rules", json!({})).concat();
    assert_eq!(rules.matches(&long).count(), 1);
    assert!(rules.contains("Never force-push") && rules.contains("style.mdc <==\nUse tabs"));
    assert!(!rules.contains("hidden") && !rules.contains(&token()));
    let history = mcp.call("get_rule_history", json!({}));
    assert!(
        history.ends_with("by Test: Ask for tests\n  Two releases broke.\n  AGENTS.md (+901 -0)\n"),
        "{history}"
    );
}

#[test]
fn a_long_session_is_read_whole_in_pages() {
    let sandbox = Sandbox::new();
    let shop = sandbox.repository("shop");
    let session = Session::new(&sandbox, "long");
    let reply = "語".repeat(7000);
    let prompt = session.prompt_line(&format!("Use {}", token()));
    session.write_lines(&[
        prompt,
        session.tool_result_line("tool-output"),
        session.reply_line(&reply),
    ]);
    sandbox.ctl(&["save", "long"]).ok();

    let mut mcp = Mcp::start(&sandbox, "claude-code", &shop);
    let pages = pages(&mut mcp, "read_session", json!({ "id": "lo" }));
    let text: String = pages.iter().map(|page| page.split_once("\n\n").unwrap().1).collect();
    assert!(
        text.starts_with("[prompt]\nUse [REDACTED")
            && text.ends_with(&format!("[reply]\n{reply}\n\n"))
    );
    assert!(!text.contains("tool-output"));
    assert!(
        mcp.call("read_session", json!({ "id": "lo", "with_tools": true })).contains("tool-output")
    );
}
