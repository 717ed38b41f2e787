//! The handoff and the MCP server, with real agents.

use std::{fs, path::Path};

use confab_testkit::{Mcp, Sandbox};

const DECISION: &str = "Prices are integers in cents";

/// The requests that the model gets in one turn, as JSON.
fn requests(sandbox: &Sandbox, driver: &str, repository: &Path) -> String {
    let log = repository.with_extension("jsonl");
    sandbox.drive_agent(driver, repository, &["--requests", log.to_str().unwrap()]).ok();
    fs::read_to_string(log).unwrap()
}

fn is_handed_off(driver: &str, agent: &str) {
    let sandbox = Sandbox::new();
    let (shop, other) = (sandbox.repository("shop"), sandbox.repository("other"));
    sandbox.ctl(&["setup", "--provider", agent]).ok();
    Mcp::start(&sandbox, "claude-code", &shop).log("decision", DECISION);

    let here = requests(&sandbox, driver, &shop);
    let last_request = here.lines().rfind(|request| request.contains(DECISION));
    assert_eq!(last_request.map(|request| request.matches(DECISION).count()), Some(1));
    // Codex shows the model only the server's name, until it asks for the tools.
    assert!(
        here.contains("log_decision") || here.contains("- mcp__confab:"),
        "our tools are not listed"
    );
    assert!(!requests(&sandbox, driver, &other).contains(DECISION));
}

macro_rules! agents {
    ($($test:ident: $driver:literal as $agent:literal,)*) => {$(
        #[test]
        #[ignore = "runs a real agent"]
        fn $test() {
            is_handed_off($driver, $agent);
        }
    )*};
}

agents! {
    claude_code_is_told_a_decision: "claude-code" as "claude-code",
    codex_is_told_a_decision: "codex" as "codex",
    opencode_1_is_told_a_decision: "opencode" as "opencode",
    opencode_2_is_told_a_decision: "opencode2" as "opencode",
    gemini_is_told_a_decision: "gemini" as "gemini",
    copilot_is_told_a_decision: "copilot" as "copilot",
}
