//! The service as a process: one for each user, private, and able to stop and start.

use std::{fs, os::unix::fs::PermissionsExt, process::Stdio};

use confab_testkit::{Ran, Sandbox, claude::Session, wait_until};
use rustix::process::Signal;

#[test]
fn a_second_service_leaves_the_first_alone() {
    let sandbox = Sandbox::new();
    sandbox.ctl(&["service", "start"]).ok();
    let first = sandbox.service_pid();
    Ran::of(&mut sandbox.program("confabd"), b"").ok();
    assert_eq!(sandbox.service_pid(), first);
}

#[test]
fn sigterm_ends_it_cleanly() {
    let sandbox = Sandbox::new();
    let mut service = sandbox.program("confabd").stdin(Stdio::null()).spawn().unwrap();
    wait_until("it answers", || sandbox.service_pid().is_some());
    Session::new(&sandbox, "last").write_prompts(1);
    sandbox.wait_archived("last", 1);

    sandbox.signal_service(Signal::TERM).unwrap();
    assert!(service.wait().unwrap().success());
    assert!(!sandbox.paths.socket().exists());
    assert!(!sandbox.paths.archive().with_extension("db-wal").exists());
    assert!(sandbox.ctl(&["service", "logs"]).ok().contains("confabd stopped"));
}

#[test]
fn everything_it_makes_is_private() {
    let sandbox = Sandbox::new();
    sandbox.ctl(&["service", "start"]).ok();
    let paths = &sandbox.paths;
    let mode = |path: &std::path::Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!([&paths.root, paths.socket().parent().unwrap(), &paths.logs].map(mode), [0o700; 3]);
    assert_eq!(
        [paths.socket(), paths.archive(), paths.log_file()].map(|path| mode(&path)),
        [0o600; 3]
    );
}

#[test]
fn a_deleted_socket_comes_back() {
    let sandbox = Sandbox::new();
    sandbox.ctl(&["service", "start"]).ok();
    let pid = sandbox.service_pid();
    fs::remove_dir_all(sandbox.paths.socket().parent().unwrap()).unwrap();
    sandbox.ctl(&["list"]).ok();
    assert_eq!(sandbox.service_pid(), pid);
}

#[test]
fn a_deep_home_gets_a_short_socket() {
    let sandbox = Sandbox::with_home_at(&"deep/".repeat(30));
    assert!(!sandbox.paths.socket().starts_with(&sandbox.home));
    assert!(sandbox.ctl(&["list"]).ok().contains("No sessions"));
}

#[test]
fn an_archive_from_a_newer_version_is_refused_and_left_untouched() {
    let sandbox = Sandbox::new();
    sandbox.ctl(&["service", "start"]).ok();
    sandbox.ctl(&["service", "stop"]).ok();
    rusqlite::Connection::open(sandbox.paths.archive())
        .unwrap()
        .pragma_update(None, "user_version", 999)
        .unwrap();
    let before = fs::read(sandbox.paths.archive()).unwrap();
    assert!(sandbox.ctl(&["list"]).failed().contains("a newer Confab wrote it"));
    assert!(fs::read(sandbox.paths.archive()).unwrap() == before);
}

#[test]
fn usage_errors_exit_1_and_a_bare_group_prints_its_help() {
    let sandbox = Sandbox::new();
    assert!(sandbox.ctl(&["list", "--provider", "vim"]).failed().contains("claude-code"));
    assert!(sandbox.ctl(&["service"]).ok().contains("restart"));
    assert!(sandbox.ctl(&["version"]).ok().starts_with("confab 0."));
}

#[test]
fn a_command_says_when_it_starts_a_stopped_service() {
    let sandbox = Sandbox::new();
    sandbox.ctl(&["service", "stop"]).ok();
    assert!(sandbox.ctl(&["list"]).stderr.contains("has started it again"));
    assert_eq!(sandbox.ctl(&["list"]).stderr, "");
    assert_eq!(sandbox.ctl(&["service", "restart"]).stderr, "");
}
