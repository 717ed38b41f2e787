//! Settings as people and programs really write them.

use confab_installer::{HookState, Step};
use confab_proto::Agent;
use serde_json::json;

use crate::{ADD, Home, REMOVE};

const FILE: &str = "settings.json";

#[test]
fn json_of_any_shape_comes_back_byte_for_byte() {
    for text in [
        "",
        " \n",
        "// nothing yet",
        "/* nothing yet */\r\n",
        "\u{feff}{ }",
        "{\r\n\t\"z\": 9007199254740993, // why\r\n\t\"a\": \"x && <y>\",\r\n}",
        r#"{"cut": "\ud83d", "huge": 1e999}"#,
        r#"{"hooks": null, "mcpServers": {}}"#,
        r#"{"hooks": {"BeforeTool": [], "AfterTool": null, "SessionEnd": "echo hi"}}"#,
        r#"{"hooks": {"BeforeTool": [7, {"hooks": []}, {"hooks": [{"command": 1}]}], "on": true}}"#,
        "{\"hooks\": {\"BeforeTool\": [ // none\n]}}",
        r#"{"hooks": {"a": []}, "hooks": {"b": []}}"#,
    ] {
        Home::new(Agent::Gemini).with(FILE, text).check_round_trip();
    }
}

#[test]
fn toml_of_any_shape_comes_back_byte_for_byte() {
    for text in [
        "",
        "\n",
        "model = 'x' # no final newline",
        "\u{feff}a.b = 1\r\nc = 2\r\na.d = 3\r\n",
        "[mcp_servers]\n\n[hooks.state]\n",
        "mcp_servers.other.command = \"x\"\n",
        "mcp_servers = { other.command = \"x\" }\nhooks = {}\n",
        "[[hooks.Stop]]\n[[hooks.Stop.hooks]]\ntype = \"command\"\ncommand = \"x\"\n\n[tui]\n",
        "[hooks]\nStop = [\n  { hooks = [{ command = \"x\" }] }, # mine\n]\n",
    ] {
        Home::new(Agent::Codex).with("config.toml", text).check_round_trip();
    }
}

#[test]
fn a_new_entry_is_laid_out_like_its_neighbours() {
    let home = Home::new(Agent::Gemini).with(FILE, "{\r\n\t\"a\": 1 // one\r\n}\r\n");
    home.apply(&[Step::AddMcp]);
    let expected = format!(
        "{{\n\t\"a\": 1, // one\n\t\"mcpServers\": {{\n\t\t\"confab\": {{\n\t\t\t\"command\": \"{}\",\n\
         \t\t\t\"args\": [\n\t\t\t\t\"mcp\"\n\t\t\t]\n\t\t}}\n\t}}\n}}\n",
        home.program("confabctl")
    );
    assert_eq!(home.read(FILE), expected.replace('\n', "\r\n"));
}

#[test]
fn stale_entries_go_from_every_event_and_their_neighbours_stay() {
    let stale = json!({"command": "'/old dir/confab-hook' stop --provider claude-code"});
    let theirs = json!({"command": "notify"});
    let text = json!({"hooks": {
        "Stop": [{"matcher": "x", "hooks": [stale, theirs]}],
        "PreCompact": [{"hooks": [stale]}],
    }});
    let home = Home::new(Agent::ClaudeCode).with(FILE, &text.to_string());
    assert_eq!(home.installer().hook_state().unwrap(), HookState::Outdated);
    home.apply(ADD);
    assert!(!home.read(FILE).contains("old dir"));
    home.apply(REMOVE);
    assert_eq!(home.json(FILE), json!({"hooks": {"Stop": [{"matcher": "x", "hooks": [theirs]}]}}));
}

#[test]
fn what_the_user_adds_later_survives_removal() {
    let home = Home::new(Agent::Cursor);
    home.apply(ADD);
    let mut settings = home.json("hooks.json");
    settings["hooks"]["stop"].as_array_mut().unwrap().push(json!({"command": "notify"}));
    home.write("hooks.json", &format!("{settings:#}"));
    assert!(home.apply(ADD).changes.is_empty());
    home.apply(REMOVE);
    let expected = json!({"version": 1, "hooks": {"stop": [{"command": "notify"}]}});
    assert_eq!(home.read("hooks.json"), format!("{expected:#}"));
}

#[test]
fn a_narrowed_matcher_is_outdated_and_mended() {
    let home = Home::new(Agent::ClaudeCode);
    home.apply(ADD);
    let installed = home.json(FILE);
    let mut narrowed = installed.clone();
    narrowed["hooks"]["PreToolUse"][0]["matcher"] = json!("Bash");
    home.write(FILE, &narrowed.to_string());
    assert_eq!(home.installer().hook_state().unwrap(), HookState::Outdated);
    home.apply(ADD);
    assert_eq!(home.json(FILE), installed);
}
