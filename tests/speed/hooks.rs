//! Hooks, as whole processes, in turn with `cat` so that both meet the same noise.

use std::{path::Path, process::Command, time::Duration};

use confab_proto::{Agent, hook::Event};
use confab_testkit::{Backend, Sandbox, claude::Session, wait_until};
use serde_json::{Value, json};

use crate::{
    corpus::{Corpus, session_id},
    measure::{self, Target, Times, row},
    peers::Peer,
};

const RUNS: usize = 500;
/// So that the work which one hook causes slows neither `cat` nor the next hook.
const BETWEEN_RUNS: Duration = Duration::from_millis(4);
const COMMIT: &str = "git add . && git commit -m 'Add a greeting'";

pub fn run(corpus: &Corpus, go: Option<&Path>) {
    let (sandbox, backend) = Sandbox::with_backend();
    sandbox.repository("shop");
    let session = Session::new(&sandbox, &session_id(1));
    corpus.fill(&session, &mut fastrand::Rng::with_seed(1), 200_000);
    measure::run(
        sandbox.program("confabctl").current_dir(&session.cwd).args([
            "note",
            "add",
            "decision",
            "Use SQLite",
        ]),
        "",
    );
    session.hook("session-start");
    let commit = with_tool(session.payload(), COMMIT);
    wait_until("commits are linked", || {
        sandbox.hook("claude-code", "pre-tool-use", &commit).contains("Confab-Link")
    });
    measure::wait_idle(&sandbox);

    for event in Event::ALL {
        let (ours, cat) = against_cat(
            &sandbox,
            Agent::ClaudeCode,
            event,
            |_| with_tool(session.payload(), "ls -l"),
            "",
        );
        row(format!("{event}: {ours:.2} ms"), ours / cat, "x cat", Target::AtMost(1.3));
    }
    let fresh_session = |run| Session::new(&sandbox, &session_id(100 + run)).payload();
    let (ours, cat) =
        against_cat(&sandbox, Agent::ClaudeCode, Event::SessionStart, fresh_session, "Use SQLite");
    row(
        format!("a new session with a handoff: {ours:.2} ms"),
        ours / cat,
        "x cat",
        Target::AtMost(1.3),
    );
    sandbox.ctl(&["service", "restart"]).ok();
    measure::wait_idle(&sandbox);
    for agent in Agent::ALL.into_iter().skip(1) {
        let payload = |_| with_tool(json!({ "session_id": "other", "cwd": session.cwd }), "ls -l");
        let (ours, cat) = against_cat(&sandbox, agent, Event::PreToolUse, payload, "");
        row(
            format!("pre-tool-use from {agent}: {ours:.2} ms"),
            ours / cat,
            "x cat",
            Target::AtMost(1.3),
        );
    }
    let (ours, cat) = against_cat(
        &sandbox,
        Agent::ClaudeCode,
        Event::PreToolUse,
        |_| commit.clone(),
        "Confab-Link",
    );
    row(format!("a commit's rewrite: {ours:.2} ms"), ours / cat, "x cat", Target::AtMost(1.3));
    if let Some(go) = go {
        let theirs = go_commit_hook(go, &backend);
        row(
            format!("the same in the Go client: {theirs:.2} ms"),
            theirs / ours,
            "x ours",
            Target::AtLeast(2.0),
        );
    }

    let cold = (0..20).map(|_| {
        wait_until("the service runs", || sandbox.service_pid().is_some());
        sandbox.kill_service();
        measure::run(
            &mut shim(&sandbox, Agent::ClaudeCode, Event::SessionStart),
            &session.payload().to_string(),
        )
        .0
    });
    row(
        "a hook that starts the service, slowest of 20",
        Times::from_iter(cold).percentile(100),
        "ms",
        Target::AtMost(50.0),
    );
    wait_until("the service runs", || sandbox.service_pid().is_some());

    sandbox.ctl(&["service", "stop"]).ok();
    corpus.write_history(&sandbox, 1000, 500_000);
    sandbox.ctl(&["service", "start"]).ok();
    let busy: Times = (0..RUNS)
        .map(|_| {
            measure::run(
                &mut shim(&sandbox, Agent::ClaudeCode, Event::PreToolUse),
                &commit.to_string(),
            )
            .0
        })
        .collect();
    assert!(
        sandbox.ctl_json(&["status"])["files_to_capture"] != 0,
        "the import ended before the hooks did"
    );
    row(
        "a commit's rewrite during an import, p99",
        busy.percentile(99),
        "ms",
        Target::AtMost(10.0),
    );
}

fn with_tool(mut payload: Value, command: &str) -> Value {
    payload["tool_name"] = "Bash".into();
    payload["tool_input"] = json!({ "command": command, "description": "Run a step" });
    payload
}

fn shim(sandbox: &Sandbox, agent: Agent, event: Event) -> Command {
    let mut command = sandbox.program("confab-hook");
    command.args([event.name(), "--provider", agent.name()]);
    command
}

/// The medians of the shim and of `cat`. Each answer must hold `expected`.
fn against_cat(
    sandbox: &Sandbox,
    agent: Agent,
    event: Event,
    payload: impl Fn(usize) -> Value,
    expected: &str,
) -> (f64, f64) {
    let (mut ours, mut cat) = (Times::default(), Times::default());
    for payload in (0..RUNS).map(|run| payload(run).to_string()) {
        let (millis, answer) = measure::run(&mut shim(sandbox, agent, event), &payload);
        assert!(answer.contains(expected), "{event} answered {answer:?}");
        ours.push(millis);
        std::thread::sleep(BETWEEN_RUNS);
        // Agents run hooks in the user's locale, which `cat` loads.
        cat.push(measure::run(sandbox.command("/bin/cat").env("LANG", "C.UTF-8"), &payload).0);
        std::thread::sleep(BETWEEN_RUNS);
    }
    (ours.median(), cat.median())
}

fn go_commit_hook(program: &Path, backend: &Backend) -> f64 {
    let go = Peer::go(program, backend);
    go.sandbox.repository("shop");
    let session = Session::new(&go.sandbox, &session_id(2));
    session.write_prompts(2);
    let hook = |event, name: &str| {
        let mut payload = with_tool(session.payload(), COMMIT);
        payload["hook_event_name"] = name.into();
        measure::run(&mut go.command(&["hook", event]), &payload.to_string())
    };
    hook("session-start", "SessionStart");
    wait_until("the Go client asks for a link", || {
        hook("pre-tool-use", "PreToolUse").1.contains("Confab-Link")
    });
    let times: Times = (0..RUNS)
        .inspect(|_| std::thread::sleep(BETWEEN_RUNS))
        .map(|_| hook("pre-tool-use", "PreToolUse").0)
        .collect();
    hook("session-end", "SessionEnd");
    times.median()
}
