//! The service under stand-ins for systemd and launchd, and its upgrade.

use std::{fs, path::Path};

use confab_proto::VERSION;
use confab_testkit::{Ran, Sandbox, claude::Session, wait_until};

const UNIT: &str = ".config/systemd/user/confabd.service";
const PLIST: &str = "Library/LaunchAgents/confabd.plist";

/// A manager that records its calls, and starts the installed service when asked to.
fn manage(sandbox: &Sandbox, program: &str) {
    let script = r#"echo "$*" >> ~/calls
        case "$*" in
            *show-environment) echo "HOME=$HOME" ;;
            *start*) ~/.local/bin/confabd < /dev/null > /dev/null 2>&1 & ;;
        esac"#;
    sandbox.stand_in(program, script);
    sandbox.stand_in("id", "exit 1");
}

/// The calls since the last look, without the probes.
fn calls(sandbox: &Sandbox) -> Vec<String> {
    let text = fs::read_to_string(sandbox.home.join("calls")).unwrap();
    sandbox.write("calls", "");
    let calls = text.lines().filter(|call| {
        !["show-env", "is-active", "print gui/"].iter().any(|probe| call.contains(probe))
    });
    calls.map(|call| call.replace(sandbox.home.to_str().unwrap(), "~")).collect()
}

#[test]
fn systemd_is_given_the_unit_and_starts_the_service_for_hooks() {
    let mut sandbox = Sandbox::new();
    sandbox.variables.push(("SECRET_TOKEN".into(), "hunter2".into()));
    manage(&sandbox, "systemctl");
    assert_eq!(sandbox.ctl_json(&["service", "install"])["manager"], "systemd");
    let (reload, start) = ("--user daemon-reload", "--user start confabd");
    assert_eq!(calls(&sandbox), [&format!("--user enable ~/{UNIT}"), reload, start]);
    let unit = fs::read_to_string(sandbox.home.join(UNIT)).unwrap();
    let variables: Vec<_> = unit.lines().filter(|line| line.starts_with("Environment")).collect();
    assert_eq!(variables, [format!("Environment=\"HOME={}\"", sandbox.home.display())]);

    sandbox.ctl(&["service", "install"]).ok();
    sandbox.kill_service();
    Session::new(&sandbox, "s").hook("session-start");
    wait_until("the service is back", || sandbox.service_pid().is_some());
    assert_eq!(calls(&sandbox), [start]);

    sandbox.ctl(&["service", "uninstall"]).ok();
    assert_eq!(calls(&sandbox), [&format!("--user disable ~/{UNIT}"), reload]);
    assert!(sandbox.service_pid().is_none() && !sandbox.home.join(UNIT).exists());
}

#[test]
fn launchd_is_given_a_job_that_restarts_only_after_a_failure() {
    let sandbox = Sandbox::with_home_at("a <&> b");
    manage(&sandbox, "launchctl");
    assert_eq!(sandbox.ctl_json(&["service", "install"])["manager"], "launchd");
    assert_eq!(calls(&sandbox), [&format!("load ~/{PLIST}"), "start confabd"]);
    let job = fs::read_to_string(sandbox.home.join(PLIST)).unwrap().replace(['\n', '\t'], "");
    for part in [
        "a &lt;&amp;&gt; b/.local/bin/confabd</string>",
        "<key>RunAtLoad</key><true/>",
        "<key>SuccessfulExit</key><false/>",
    ] {
        assert!(job.contains(part), "{job}");
    }
    sandbox.ctl(&["service", "uninstall"]).ok();
    assert_eq!(calls(&sandbox), ["remove confabd"]);
    assert!(!sandbox.home.join(PLIST).exists());
}

#[test]
fn a_hook_starts_the_service_itself_when_the_manager_does_not_answer() {
    let sandbox = Sandbox::new();
    manage(&sandbox, "systemctl");
    sandbox.ctl(&["service", "install"]).ok();
    sandbox.stand_in("systemctl", "exit 1");
    sandbox.kill_service();
    Session::new(&sandbox, "s").hook("session-start");
    wait_until("the service is back", || sandbox.service_pid().is_some());
}

#[test]
fn a_manager_that_refuses_or_serves_another_home_gives_way_to_a_detached_process() {
    let scripts = [
        "echo HOME=/elsewhere",
        r#"[ "$2" = show-environment ]"#,
        r#"[ "$2" != start ] && [ "$2" != is-active ]"#,
    ];
    for script in scripts {
        let sandbox = Sandbox::new();
        sandbox.stand_in("systemctl", script);
        assert!(sandbox.ctl(&["service", "install"]).ok().contains("as a detached process"));
        assert!(sandbox.service_pid().is_some() && !sandbox.home.join(UNIT).exists());
    }
}

#[test]
fn the_unit_passes_systemds_own_check() {
    if !Path::new("/usr/bin/systemd-analyze").exists() {
        return eprintln!("skipped: systemd-analyze is not installed");
    }
    for home in ["a b%c", "o'brien \"$x\""] {
        let sandbox = Sandbox::with_home_at(home);
        manage(&sandbox, "systemctl");
        sandbox.ctl(&["service", "install"]).ok();
        let mut verify = sandbox.command("systemd-analyze");
        verify.env("XDG_RUNTIME_DIR", &sandbox.bin).args([
            "--user",
            "--recursive-errors=no",
            "verify",
            UNIT,
        ]);
        let checked = Ran::of(&mut verify, b"");
        assert_eq!((checked.code, checked.stderr.as_str()), (Some(0), ""));
    }
}

/// Installs the programs, with a service that claims the lowest version, and starts that.
fn start_old_service(sandbox: &Sandbox) {
    let old = VERSION.replace(|c: char| c.is_ascii_digit(), "0");
    sandbox.copy_program_as("confabd", &old, &sandbox.home.join("old"));
    sandbox.ctl(&["install"]).ok();
    let script = "cp old .local/bin/confabd; .local/bin/confabd < /dev/null > /dev/null 2>&1 &";
    Ran::of(sandbox.command("sh").args(["-c", script]), b"").ok();
    wait_until("the old service answers", || sandbox.service_pid().is_some());
    assert_eq!(sandbox.ctl_json(&["service", "status"])["service"]["version"], old);
}

#[test]
fn a_newer_client_replaces_an_older_service_once() {
    let sandbox = Sandbox::new();
    start_old_service(&sandbox);
    let service = sandbox.ctl_json(&["status"])["service"].clone();
    assert_eq!(service["version"], VERSION);
    assert_eq!(service["program"], sandbox.home.join(".local/bin/confabd").to_str().unwrap());

    sandbox.ctl(&["service", "stop"]).ok();
    start_old_service(&sandbox);
    let stubborn = sandbox.service_pid().unwrap();
    assert_eq!(sandbox.ctl_json(&["status"])["service"]["pid"], stubborn);
}
