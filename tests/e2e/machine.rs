//! Faults of the machine that the service runs on.

use std::{
    fs,
    os::unix::{fs::FileExt, net::UnixStream},
    process::{Child, Stdio},
    time::{Duration, SystemTime},
};

use confab_testkit::{Sandbox, claude::Session, wait_until};
use rustix::process::{Signal, kill_process};

/// Runs the service under `launcher`, a command that ends by executing its last argument.
pub fn start_under(sandbox: &Sandbox, launcher: &[&str]) -> Child {
    sandbox.ctl(&["service", "stop"]).ok();
    let mut command = sandbox.command(launcher[0]);
    let service = command
        .args(&launcher[1..])
        .arg(sandbox.programs.join("confabd"))
        .stdin(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the service answers", || sandbox.service_pid().is_some());
    service
}

pub fn stop(sandbox: &Sandbox, mut service: Child) {
    sandbox.ctl(&["service", "stop"]).ok();
    assert!(service.wait().unwrap().success());
}

#[test]
fn lines_written_after_a_crash_go_when_the_next_hook_starts_the_service() {
    let (sandbox, backend) = Sandbox::with_backend();
    let session = Session::new(&sandbox, "crashed");
    let mut lines = session.write_prompts(10);
    session.hook("session-start");
    sandbox.kill_service();
    lines.extend(session.write_prompts(10));
    Session::new(&sandbox, "unrelated").hook("session-start");
    backend.wait_lines("crashed", &lines);
}

#[test]
fn a_hundred_hooks_that_race_to_start_the_service_are_all_heard() {
    let (sandbox, backend) = Sandbox::with_backend();
    sandbox.kill_service();
    let sessions: Vec<_> =
        (0..100).map(|number| Session::new(&sandbox, &format!("racer-{number}"))).collect();
    let lines: Vec<_> = sessions.iter().map(|session| session.write_prompts(1)).collect();
    let hooks: Vec<_> = sessions
        .iter()
        .map(|session| {
            fs::File::open(sandbox.write(&session.id, session.payload().to_string())).unwrap()
        })
        .map(|payload| sandbox.program("confab-hook").arg("stop").stdin(payload).spawn().unwrap())
        .collect();
    hooks.into_iter().for_each(|mut hook| assert!(hook.wait().unwrap().success()));
    sessions.iter().zip(lines).for_each(|(session, lines)| backend.wait_lines(&session.id, &lines));
    assert_eq!(sandbox.ctl(&["service", "logs", "-n", "1000"]).ok().matches("started").count(), 2);
}

#[test]
fn running_out_of_descriptors_only_delays_capture() {
    let (sandbox, backend) = Sandbox::with_backend();
    let service = start_under(&sandbox, &["sh", "-c", r#"ulimit -n 64; exec "$0""#]);
    let session = Session::new(&sandbox, "starved");
    let held: Vec<_> =
        (0..100).map(|_| UnixStream::connect(sandbox.paths.socket()).unwrap()).collect();
    let lines = session.write_prompts(3);
    assert_eq!(session.hook("stop"), "");
    drop(held);
    backend.wait_lines("starved", &lines);
    stop(&sandbox, service);
}

#[test]
fn neither_a_sleep_nor_a_clock_that_jumped_hides_a_line() {
    let (sandbox, backend) = Sandbox::with_backend();
    let session = Session::new(&sandbox, "sleeper");
    session.hook("session-start");
    let mut lines = Vec::new();
    let year = Duration::from_secs(365 * 86_400);
    for time in [SystemTime::now() + year, SystemTime::now() - year] {
        let pid = sandbox.signal_service(Signal::STOP).unwrap();
        lines.push(session.prompt_line("with no newline"));
        session.write_bytes(format!(
            "{}{}",
            if lines.len() > 1 { "\n" } else { "" },
            lines[lines.len() - 1]
        ));
        fs::File::open(&session.path).unwrap().set_modified(time).unwrap();
        kill_process(pid, Signal::CONT).unwrap();
        backend.wait_lines("sleeper", &lines);
    }
}

#[test]
fn hosts_that_share_a_home_keep_their_own_service_and_archive() {
    let mut sandbox = Sandbox::new();
    let mut pids = Vec::new();
    for host in ["desk", "build"] {
        sandbox.variables = vec![("CONFAB_HOST_ID".into(), host.into())];
        let status = sandbox.ctl_json(&["status"]);
        assert!(
            status["archive_path"]
                .as_str()
                .unwrap()
                .ends_with(&format!(".confab/hosts/{host}/archive.db"))
        );
        pids.push(status["service"]["pid"].clone());
    }
    assert_ne!(pids[0], pids[1]);
    for host in ["desk", "build"] {
        sandbox.variables = vec![("CONFAB_HOST_ID".into(), host.into())];
        assert!(sandbox.ctl(&["service", "stop"]).ok().contains("has stopped"));
    }
}

#[test]
fn a_damaged_archive_is_set_aside_whole_and_capture_starts_again() {
    // The header, which opening reads, and then every later page, which only a query meets.
    for start in [0, 16 << 10] {
        let sandbox = Sandbox::new();
        let session = Session::new(&sandbox, "survivor");
        session.write_prompts(3);
        sandbox.ctl(&["save", "survivor"]).ok();
        sandbox.ctl(&["service", "stop"]).ok();
        let file = fs::File::options().write(true).open(sandbox.paths.archive()).unwrap();
        file.write_all_at(&vec![0xaa; (file.metadata().unwrap().len() - start) as usize], start)
            .unwrap();
        let damaged = fs::read(sandbox.paths.archive()).unwrap();

        wait_until("the session is back", || sandbox.ctl(&["list"]).stdout.contains("survivor"));
        sandbox.wait_problem("was set aside");
        let mut files =
            fs::read_dir(&sandbox.paths.state).unwrap().map(|entry| entry.unwrap().path());
        assert!(
            files.any(|path| path.to_string_lossy().contains("damaged")
                && fs::read(path).unwrap() == damaged)
        );
    }
}

#[test]
fn a_config_as_people_save_it_works_or_is_explained() {
    let (sandbox, backend) = Sandbox::with_backend();
    let session = Session::new(&sandbox, "configured");
    let clean = fs::read_to_string(&sandbox.paths.config).unwrap();
    let mut lines = Vec::new();
    for (text, complaint) in [
        (format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(), None),
        (format!("// mine\n{clean}").into_bytes(), Some("at line 1 column 1")),
        (clean.replace("\"\n}", "\",\n}").into_bytes(), Some("trailing comma")),
        (clean.encode_utf16().flat_map(u16::to_le_bytes).chain([0xff]).collect(), Some("UTF-8")),
    ] {
        fs::rename(sandbox.write(".confab/draft", text), &sandbox.paths.config).unwrap();
        let before = lines.clone();
        lines.extend(session.write_prompts(1));
        session.hook("stop");
        if let Some(complaint) = complaint {
            sandbox.wait_problem(complaint);
            sandbox.wait_archived("configured", lines.len());
            assert_eq!(backend.lines("configured"), before);
            fs::rename(sandbox.write(".confab/draft", &clean), &sandbox.paths.config).unwrap();
        }
        backend.wait_lines("configured", &lines);
    }
}
