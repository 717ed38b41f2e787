//! Token counts.

use confab_testkit::{Sandbox, claude::Session};
use serde_json::{Value, json};

use super::with;
use crate::agents::samples;

fn figures(row: &Value) -> [u64; 5] {
    ["sessions", "input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"]
        .map(|name| row[name].as_u64().unwrap())
}

/// The expected figures are sums over the samples' raw JSON, with each call's id taken once.
#[test]
fn token_totals_equal_the_sums_of_each_agents_own_records() {
    for (sample, expected) in [
        (samples::claude_code(), [5, 3120, 104_000, 7800, 650]),
        (samples::codex(), [6, 2400, 80_000, 0, 500]),
        (samples::opencode_1(), [1, 5600, 1400, 0, 350]),
        (samples::opencode_2(), [1, 5600, 1400, 0, 350]),
        (samples::gemini(), [1, 5600, 1400, 0, 350]),
        (samples::copilot(), [1, 5600, 1400, 0, 350]),
        (samples::cursor(), [1, 0, 0, 0, 0]),
    ] {
        let sandbox = Sandbox::new();
        sample.install(&sandbox);
        let stats = sandbox.ctl_json(&["stats"]);
        assert_eq!(figures(&stats["total"]), expected, "{}", sample.agent);
        assert_eq!(figures(&stats["agents"][0]), expected);
        for table in ["days", "models", "projects"] {
            let rows = stats[table].as_array().unwrap().iter();
            let sum: u64 = rows.map(|row| row["total_tokens"].as_u64().unwrap()).sum();
            assert_eq!(sum, expected[1..].iter().sum::<u64>(), "{table} of {}", sample.agent);
        }
    }
}

#[test]
fn a_forked_call_counts_once_and_outlives_its_origin() {
    let sandbox = Sandbox::new();
    let (origin, fork) = (Session::new(&sandbox, "origin"), Session::new(&sandbox, "fork"));
    let shared = origin.reply_line("Shared");
    origin.write_lines(&[shared.clone(), origin.reply_line("Own")]);
    origin.hook("stop");
    fork.write_lines(&[shared, fork.reply_line("Other")]);
    fork.hook("stop");
    assert_eq!(figures(&sandbox.ctl_json(&["stats"])["total"]), [2, 30, 90, 60, 15]);
    sandbox.ctl(&["forget", "origin", "--yes"]).ok();
    assert_eq!(figures(&sandbox.ctl_json(&["stats"])["total"]), [1, 20, 60, 40, 10]);
}

#[test]
fn days_are_the_users_own_and_times_bound_the_calls() {
    let mut sandbox = Sandbox::new();
    sandbox.variables.push(("TZ".into(), "NPT-5:45".into()));
    let session = Session::new(&sandbox, "night");
    let times = ["2026-03-01T18:14:00Z", "2026-03-01T18:16:00Z", "2026-03-02T09:00:00Z"];
    session.write_lines(&times.map(|at| with(session.reply_line("Hi"), "timestamp", at)));
    let days = |filter: &[&str]| {
        let stats = sandbox.ctl_json(&[&["stats"], filter].concat());
        let days = stats["days"].as_array().unwrap().iter();
        Value::from_iter(days.map(|day| json!([day["name"], day["sessions"], day["total_tokens"]])))
    };
    assert_eq!(days(&[]), json!([["2026-03-01", 1, 65], ["2026-03-02", 1, 130]]));
    assert_eq!(days(&["--since", "2026-03-02"]), json!([["2026-03-02", 1, 130]]));
    assert_eq!(days(&["--until", "2026-03-01"]), json!([["2026-03-01", 1, 65]]));
    let chart = sandbox.ctl(&["stats", "--by", "day"]).ok();
    assert!(
        chart.contains(" 65  ████████\n") && chart.contains(" 130  ████████████████\n"),
        "{chart}"
    );
}
