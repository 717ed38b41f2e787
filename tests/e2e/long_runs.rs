//! Checks that take minutes, gigabytes or root. Run them with
//! `cargo test --release --test e2e long_runs -- --ignored --nocapture`.

use std::{fs, os::unix::fs::PermissionsExt, time::Instant};

use confab_testkit::{
    Ran, Sandbox,
    claude::{Session, joined},
    wait_until,
};

use crate::machine::{start_under, stop};

/// The heap and every private mapping, thread stacks included.
const UNDER_MEMORY_CAP: [&str; 3] = ["sh", "-c", r#"ulimit -d 786432; exec "$0""#];

fn report_peak(sandbox: &Sandbox, what: &str, started: Instant) {
    let status =
        fs::read_to_string(format!("/proc/{}/status", sandbox.service_pid().unwrap())).unwrap();
    let peak = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
    println!("{what}: {:.1?}, {peak}", started.elapsed());
}

#[test]
#[ignore = "takes minutes"]
fn a_thousand_kills_over_fifty_sessions_lose_and_repeat_nothing() {
    let seed = std::env::var("CONFAB_SEED").map_or(2027, |seed| seed.parse().unwrap());
    println!("{} lines arrived once and in order", crate::model::run(seed, 50, 1000));
}

#[test]
#[ignore = "writes 2 GB"]
fn a_huge_transcript_is_captured_under_a_memory_cap_and_starves_no_other() {
    let (sandbox, backend) = Sandbox::with_backend();
    sandbox.ctl(&["service", "stop"]).ok();
    let huge = Session::new(&sandbox, "huge");
    let mut rng = fastrand::Rng::with_seed(1);
    let mut output = || (0..2000).map(|_| format!("w{} ", rng.u16(..))).collect::<String>();
    let lines: Vec<_> = (0..1000).map(|_| huge.tool_result_line(&output())).collect();
    let rounds = 2_000_000_000 / joined(&lines).len() + 1;
    (0..rounds).for_each(|_| huge.write_lines(&lines));

    let started = Instant::now();
    let service = start_under(&sandbox, &UNDER_MEMORY_CAP);
    let small = Session::new(&sandbox, "small");
    let small_lines = small.write_prompts(2);
    small.hook("stop");
    backend.wait_lines("small", &small_lines);
    assert!(
        sandbox.ctl_json(&["status"])["folders"][0]["lines"]["archived"].as_u64()
            < Some(rounds as u64 * 1000)
    );

    sandbox.ctl(&["save", "huge"]).ok();
    report_peak(&sandbox, "2 GB archived and uploaded", started);
    let state = backend.state();
    let stored = &state
        .sessions
        .iter()
        .find(|session| session.external_id == "huge")
        .unwrap()
        .files["huge.jsonl"]
        .lines;
    assert!(stored.len() == rounds * 1000 && stored.chunks(1000).all(|round| round == lines));
    drop(state);
    stop(&sandbox, service);
}

#[test]
#[ignore = "needs a release build"]
fn huge_lines_are_archived_whole_under_a_memory_cap_and_cost_no_neighbour() {
    for megabytes in [100, 300] {
        let (sandbox, backend) = Sandbox::with_backend();
        sandbox.ctl(&["service", "stop"]).ok();
        let session = Session::new(&sandbox, "wide");
        let before = session.write_prompts(2);
        let output = confab_testkit::token() + &" nine word".repeat(megabytes * 100_000);
        session.write_lines(&[session.tool_result_line(&output)]);
        let after = session.write_prompts(2);

        let started = Instant::now();
        let service = start_under(&sandbox, &UNDER_MEMORY_CAP);
        sandbox.ctl(&["save", "wide"]).ok();
        let mut lines = backend.lines("wide");
        let shortened = lines.remove(2);
        assert!(shortened.contains("shortened by Confab") && !shortened.contains("ghp_"));
        assert_eq!(lines, [before, after].concat());
        let original = fs::read(&session.path).unwrap();
        fs::remove_file(&session.path).unwrap();
        sandbox.ctl(&["restore", "wide"]).ok();
        assert!(fs::read(&session.path).unwrap() == original);
        report_peak(&sandbox, &format!("a line of {megabytes} MB"), started);
        stop(&sandbox, service);
    }
}

#[test]
#[ignore = "takes a minute"]
fn uploads_resume_after_a_long_outage() {
    for with_hook in [false, true] {
        let (sandbox, backend) = Sandbox::with_backend();
        backend.go_down();
        let session = Session::new(&sandbox, "patient");
        let lines = session.write_prompts(2);
        session.hook("stop");
        // By then the wait between attempts is at its longest, and has just begun.
        wait_until("the backoff is at its cap", || backend.requests_to("/init") >= 8);
        backend.come_back();
        let started = Instant::now();
        if with_hook {
            session.hook("user-prompt-submit");
        }
        backend.wait_lines("patient", &lines);
        println!("resumed after {:.2?}, with a hook: {with_hook}", started.elapsed());
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn with_no_inotify_left_capture_polls_and_says_so() {
    for limit in ["max_inotify_instances", "max_inotify_watches"] {
        let sandbox = Sandbox::new();
        let session = Session::new(&sandbox, "polled");
        session.write_prompts(1);
        let script = format!(r#"echo 0 > /proc/sys/user/{limit} && exec "$0""#);
        let service = start_under(&sandbox, &["unshare", "--map-root-user", "sh", "-c", &script]);
        sandbox.wait_problem("so they are polled");
        assert!(sandbox.ctl(&["doctor"]).stdout.contains("fs.inotify.max_user_watches"));
        session.write_prompts(1);
        sandbox.wait_archived("polled", 2);
        Session::new(&sandbox, "unannounced").write_prompts(1);
        sandbox.wait_archived("unannounced", 1);
        stop(&sandbox, service);
    }
}

#[test]
#[ignore = "needs root"]
fn a_disk_that_fills_up_completely_loses_no_line() {
    let sandbox = Sandbox::new();
    let mount = |arguments: &[&str]| {
        Ran::of(sandbox.command(arguments[0]).args(&arguments[1..]).arg(&sandbox.paths.root), b"")
            .ok()
    };
    fs::create_dir(&sandbox.paths.root).unwrap();
    mount(&["mount", "-t", "tmpfs", "-o", "size=8m", "scratch"]);
    sandbox.configure(|config| config["min_free_disk_mb"] = 0.into());
    let session = Session::new(&sandbox, "squeezed");
    session.write_prompts(2);
    sandbox.wait_archived("squeezed", 2);

    let filler = sandbox.paths.root.join("filler");
    assert!(fs::write(&filler, vec![1; 8 << 20]).is_err());
    session.write_prompts(2000);
    assert_eq!(session.hook("stop"), "");
    sandbox.wait_problem("disk is full");
    fs::remove_file(filler).unwrap();
    sandbox.wait_archived("squeezed", 2002);
    sandbox.ctl(&["service", "stop"]).ok();
    mount(&["umount", "--lazy"]);
}

#[test]
#[ignore = "needs root"]
fn another_user_is_refused_even_if_the_files_are_opened_to_them() {
    let sandbox = Sandbox::new();
    sandbox.ctl(&["service", "start"]).ok();
    let socket = sandbox.paths.socket();
    let as_nobody = |arguments: &[&str], path: &std::path::Path| {
        let mut command = sandbox.command("setpriv");
        Ran::of(
            command
                .args(["--reuid=65534", "--regid=65534", "--clear-groups"])
                .args(arguments)
                .arg(path),
            b"",
        )
    };
    let open_up = |path: &std::path::Path| {
        fs::set_permissions(path, fs::Permissions::from_mode(0o777)).unwrap()
    };
    sandbox.home.ancestors().take(2).for_each(open_up);
    assert!(as_nobody(&["cat"], &sandbox.paths.archive()).stderr.contains("Permission denied"));

    socket.ancestors().take(3).for_each(open_up);
    as_nobody(&["curl", "--http2-prior-knowledge", "http://confabd/", "--unix-socket"], &socket);
    wait_until("it is refused", || {
        sandbox.ctl(&["service", "logs"]).ok().contains("refused a connection from another user")
    });
}
