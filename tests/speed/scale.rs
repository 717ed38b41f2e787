//! Whether the work follows what has changed, and not the size of the archive.

use std::time::{Duration, Instant};

use confab_testkit::{Mcp, Sandbox, claude::Session};
use serde_json::json;

use crate::{
    corpus::{Corpus, SEARCH_WORDS, session_id},
    measure::{self, Target, Times, row},
};

/// Long enough to hold one of the periodic scans.
const IDLE: Duration = Duration::from_secs(310);

fn import(corpus: &Corpus, sandbox: &Sandbox, sessions: usize, bytes_each: usize) {
    let lines = corpus.write_history(sandbox, sessions, bytes_each);
    let millis = measure::timed(|| {
        sandbox.ctl(&["service", "start"]).ok();
        measure::wait_idle(sandbox);
    });
    assert_eq!(sandbox.ctl_json(&["status"])["folders"][0]["lines"]["archived"], lines);
    row("archived and indexed in", millis / 1000.0, "s", Target::None);
    row(
        "the service's peak memory",
        measure::peak_megabytes(sandbox.service_pid().unwrap()).unwrap(),
        "MB",
        Target::None,
    );
}

fn time_queries(sandbox: &Sandbox) {
    let id = session_id(7);
    let searches = ["the", SEARCH_WORDS[0], SEARCH_WORDS[4]].map(|word| vec!["search", word]);
    let others = [vec!["status"], vec!["list"], vec!["stats"], vec!["show", &id[..8]]];
    for arguments in others.into_iter().chain(searches) {
        let times: Times = (0..9)
            .map(|_| measure::first_screen(sandbox.program("confabctl").args(&arguments)))
            .collect();
        row(
            format!("{}, to the first screen", arguments.join(" ")),
            times.median(),
            "ms",
            Target::AtMost(100.0),
        );
    }
}

pub fn many_sessions(corpus: &Corpus) {
    let sandbox = Sandbox::new();
    import(corpus, &sandbox, 10_000, 2000);
    time_queries(&sandbox);

    let (mut answering, mut caught_up) = (Times::default(), Times::default());
    for round in 0..5 {
        sandbox.ctl(&["service", "stop"]).ok();
        // The scan must reach this one changed file among the others.
        let id = format!("new-{round}");
        Session::new(&sandbox, &id).write_prompts(1);
        let start = Instant::now();
        sandbox.ctl(&["service", "start"]).ok();
        answering.push(measure::millis_since(start));
        sandbox.ctl(&["show", &id]).ok();
        caught_up.push(measure::millis_since(start));
    }
    row("after a restart, answering in", answering.median(), "ms", Target::AtMost(50.0));
    row("caught up in", caught_up.median(), "ms", Target::AtMost(1000.0));

    measure::wait_idle(&sandbox);
    std::thread::sleep(Duration::from_secs(10));
    let pid = sandbox.service_pid().unwrap();
    let written = || measure::process_figure(pid, "io", "write_bytes:").unwrap();
    let before = (measure::cpu_millis(pid), written());
    std::thread::sleep(IDLE);
    let busy = (measure::cpu_millis(pid) - before.0) / IDLE.as_millis() as f64;
    row("idle for five minutes", 100.0 * busy, "% CPU", Target::AtMost(0.1));
    row("written to disk meanwhile", written() - before.1, "bytes", Target::AtMost(0.0));
}

pub fn large_history(corpus: &Corpus) {
    let sandbox = Sandbox::new();
    import(corpus, &sandbox, 2000, 1_000_000);
    row("on disk", measure::disk_megabytes(&sandbox.paths.root), "MB", Target::None);
    time_queries(&sandbox);
    time_mcp_tools(&sandbox);
}

fn time_mcp_tools(sandbox: &Sandbox) {
    let mut server = Mcp::start(sandbox, "claude-code", &sandbox.repository("project-7"));
    for (tool, arguments) in [
        ("log_decision", json!({ "text": "Use SQLite" })),
        ("list_notes", json!({})),
        ("get_handoff", json!({})),
        ("get_rules", json!({})),
        ("get_rule_history", json!({})),
        ("get_my_work", json!({})),
        ("read_session", json!({ "id": session_id(7) })),
        ("search_sessions", json!({ "query": SEARCH_WORDS[0] })),
    ] {
        let times: Times =
            (0..9).map(|_| measure::timed(|| drop(server.call(tool, arguments.clone())))).collect();
        row(format!("MCP {tool}"), times.median(), "ms", Target::AtMost(100.0));
    }
}
