//! `update` and `autoupdate`, against a release host on loopback.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
};

use confab_installer::programs;
use confab_proto::VERSION;
use confab_testkit::{
    Mcp, Ran, Sandbox,
    claude::Session,
    releases::{ReleaseHost, stem},
    wait_until,
};
use serde_json::json;

fn newer() -> String {
    VERSION.replace(|c: char| c.is_ascii_digit(), "9")
}

/// Installs the programs, names a release host and starts the service.
fn install(sandbox: &Sandbox) -> ReleaseHost {
    let host = ReleaseHost::start(sandbox);
    host.configure(sandbox);
    sandbox.ctl(&["service", "install"]).ok();
    host
}

/// A release's folder. Its programs are scripts, which keeps the archive small: `service` is what
/// its confabd does, and `$new` there is a real service of that version.
fn release(sandbox: &Sandbox, version: &str, service: &str) -> PathBuf {
    let (dir, new) = (sandbox.bin.join(stem(version)), sandbox.bin.join("new-confabd"));
    fs::create_dir_all(&dir).unwrap();
    if service.contains("$new") {
        sandbox.copy_program_as("confabd", version, &new);
    }
    for name in programs::ALL {
        let real = format!(r#"exec '{}' "$@""#, sandbox.programs.join(name).display());
        let script = format!(
            "#!/bin/sh\n[ \"$1\" = --version ] && echo {name} {version} && exit\nnew='{}'\n{}\n",
            new.display(),
            if name == "confabd" { service } else { &real }
        );
        sandbox.write_program(&dir.join(name), script.as_bytes());
    }
    dir
}

const WORKS: &str = r#"exec "$new""#;
const FAILS: &str = "exit 1";

fn running_version(sandbox: &Sandbox) -> String {
    let status = sandbox.ctl(&["--json", "service", "status"]).stdout;
    let status: serde_json::Value = serde_json::from_str(&status).unwrap_or_default();
    status["service"]["version"].as_str().unwrap_or_default().into()
}

#[track_caller]
fn assert_installed(sandbox: &Sandbox, from: &Path, version: &str) {
    let installed = sandbox.home.join(".local/bin");
    for name in programs::ALL {
        let read = |dir: &Path| fs::read(dir.join(name)).unwrap();
        assert!(read(&installed) == read(from), "{name} is not the one in {}", from.display());
    }
    assert_eq!(fs::read_dir(installed).unwrap().count(), programs::ALL.len());
    assert_eq!(running_version(sandbox), version);
    assert!(!sandbox.paths.update_dir().exists() && !sandbox.paths.stop_marker().exists());
}

#[test]
fn an_update_swaps_all_three_programs_and_loses_no_event() {
    let (sandbox, backend) = Sandbox::with_backend();
    let host = install(&sandbox);
    let new = release(&sandbox, &newer(), WORKS);
    host.publish(&sandbox, &new);
    assert_eq!(sandbox.ctl_json(&["update", "--check"])["latest"], newer());
    assert_eq!(host.requests_for(".tar.gz"), 0);

    let mut server = sandbox.command(sandbox.home.join(".local/bin/confabctl"));
    let mut mcp =
        Mcp::spawn(server.arg("mcp").current_dir(sandbox.repository("shop"))).greet("codex");

    // Only its one hook lets each of these sessions upload.
    let (is_done, mut written) = (AtomicBool::new(false), Vec::new());
    let updated = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) && written.len() < 200 {
                let session = Session::new(&sandbox, &format!("s{}", written.len()));
                written.push((session.id.clone(), session.write_prompts(1)));
                let payload = json!({ "session_id": session.id, "transcript_path": session.path });
                let mut hook = sandbox.command(sandbox.home.join(".local/bin/confab-hook"));
                Ran::of(hook.arg("stop"), payload.to_string().as_bytes()).ok();
                std::thread::sleep(std::time::Duration::from_millis(20));
            }
        });
        let updated = sandbox.ctl(&["update"]);
        is_done.store(true, Ordering::Relaxed);
        updated
    });
    assert_eq!(updated.ok(), format!("Updated Confab from {VERSION} to {}.\n", newer()));
    assert_installed(&sandbox, &new, &newer());
    for (id, lines) in &written {
        backend.wait_lines(id, lines);
    }
    assert_eq!(host.requests_for(&backend.key()), 0);
    mcp.log("next", "A server that started before the update still works");

    assert!(sandbox.ctl(&["update"]).ok().contains("is up to date"));
    // An older confabctl elsewhere does not bring its own programs back.
    sandbox.ctl(&["service", "install"]).ok();
    assert_installed(&sandbox, &new, &newer());
}

#[test]
fn a_release_that_fails_any_check_changes_nothing() {
    let sandbox = Sandbox::new();
    let (host, version) = (install(&sandbox), newer());
    let pid = sandbox.service_pid();
    let refused = |cause: &str| {
        let error = sandbox.ctl(&["update"]).failed();
        assert!(error.contains(cause), "{error}");
        assert!(sandbox.service_pid() == pid && !sandbox.paths.update_dir().exists());
    };
    refused("404");
    let new = release(&sandbox, &version, FAILS);
    host.publish(&sandbox, &new);
    fs::write(host.archive(&version), "altered").unwrap();
    refused("does not match its signed checksum");
    host.sign(&sandbox);
    refused("cannot unpack");

    let stranger = ReleaseHost::start(&sandbox);
    stranger.publish(&sandbox, &new);
    sandbox.configure(|config| config["release_url"] = stranger.url().into());
    refused("valid signature");
    sandbox.configure(|config| config["release_key"] = "bm8ga2V5".into());
    refused("`release_key`");
    host.configure(&sandbox);
    fs::write(host.dir.join("checksums.txt"), vec![b'x'; 1 << 20]).unwrap();
    refused("is over");

    let hook = new.join("confab-hook");
    let spoiled = |spoil: &dyn Fn(), cause| {
        fs::remove_file(&hook).ok();
        spoil();
        host.publish(&sandbox, &new);
        refused(cause);
    };
    spoiled(&|| {}, "lacks one of the three programs");
    spoiled(&|| symlink("confabd", &hook).unwrap(), "is not a regular file");
    spoiled(&|| sandbox.write_program(&hook, b"#!/bin/sh\nexit 1"), "confab-hook does not run");

    // A header that announces 1 GiB, cut off before the content.
    fs::File::create(&hook).unwrap().set_len(1 << 30).unwrap();
    let cut = r#"cd "$1/.." && tar -cf - "${1##*/}" | head -c 100000 | gzip > "$0""#;
    let mut pack = sandbox.command("sh");
    Ran::of(pack.args(["-c", cut]).arg(host.archive(&version)).arg(&new), b"").ok();
    host.sign(&sandbox);
    refused("holds over 512 MiB");

    // The Go client's archives are named like this.
    let go_style = host.dir.join("confab-x_9.9.9_linux_amd64.tar.gz");
    fs::rename(host.archive(&version), go_style).unwrap();
    host.sign(&sandbox);
    refused("has no archive for");

    host.publish(&sandbox, &release(&sandbox, "0.0.1", FAILS));
    assert_eq!(sandbox.ctl_json(&["update"])["updated"], false);
    assert_installed(&sandbox, &sandbox.programs, VERSION);
}

#[test]
fn releases_come_through_the_proxy_and_never_over_plain_http() {
    let sandbox = Sandbox::new();
    let (host, proxy) = (install(&sandbox), ReleaseHost::start(&sandbox));
    let network =
        json!({ "http_proxy": proxy.origin(), "https_proxy": proxy.origin(), "allow_http": true });
    sandbox.configure(|config| config["network"] = network);
    let check = || sandbox.ctl(&["update", "--check"]).failed();

    *host.files_at.lock() = "http://releases.example".into();
    assert!(check().contains("it redirects to plain HTTP"));
    *host.files_at.lock() = "/again".into();
    assert!(check().contains("it redirects too often"));
    sandbox.configure(|config| config["release_url"] = "http://releases.example".into());
    assert!(check().contains("must start with https://"));
    assert_eq!(proxy.requests_for(""), 0);

    sandbox.configure(|config| config["release_url"] = "https://me:pw@releases.example".into());
    assert!(check().contains("from https://releases.example:"));
    assert_eq!(proxy.requests_for("CONNECT releases.example:443"), 1);
}

#[test]
fn a_service_that_hangs_is_ended_and_rolled_back() {
    let sandbox = Sandbox::new();
    let host = install(&sandbox);
    // It waits for the log, which is a pipe that nobody reads, while it holds the lock.
    let hangs =
        r#"export CONFAB_LOG_DIR=~/stuck; mkdir ~/stuck; mkfifo ~/stuck/confabd.log; exec "$new""#;
    host.publish(&sandbox, &release(&sandbox, &newer(), hangs));
    let error = sandbox.ctl(&["update"]).failed();
    assert!(error.contains(&format!("{VERSION} was put back")), "{error}");
    assert_installed(&sandbox, &sandbox.programs, VERSION);
}

#[test]
fn the_service_updates_by_itself_but_not_twice_to_a_release_that_failed() {
    let sandbox = Sandbox::new();
    let host = install(&sandbox);
    let is_over = || !sandbox.paths.update_dir().exists();
    let log = || fs::read_to_string(sandbox.paths.log_file()).unwrap();
    host.publish(&sandbox, &release(&sandbox, "8.0.0", FAILS));
    sandbox.ctl(&["autoupdate", "enable"]).ok();
    wait_until("it has rolled back", || log().matches(" started").count() == 2 && is_over());
    sandbox.wait_problem("the update to 8.0.0 failed");
    assert_installed(&sandbox, &sandbox.programs, VERSION);
    sandbox.ctl(&["autoupdate", "enable"]).ok();
    wait_until("it has declined", || log().contains("8.0.0 has been tried before"));
    assert_eq!(host.requests_for("/files/confab-8.0.0"), 1);

    let new = release(&sandbox, &newer(), WORKS);
    host.publish(&sandbox, &new);
    sandbox.ctl(&["autoupdate", "enable"]).ok();
    wait_until("it has updated", || running_version(&sandbox) == newer() && is_over());
    assert_installed(&sandbox, &new, &newer());
    assert_eq!(sandbox.ctl_json(&["status"])["problems"], json!([]));
}

#[test]
fn under_systemd_the_updater_gets_a_unit_of_its_own() {
    let mut sandbox = Sandbox::new();
    let host = ReleaseHost::start(&sandbox);
    host.configure(&sandbox);
    host.publish(&sandbox, &release(&sandbox, &newer(), FAILS));
    sandbox.ctl(&["install"]).ok();
    sandbox.stand_in("systemd-run", r#"echo "$*" > ~/asked.new; mv ~/asked.new ~/asked"#);
    sandbox.variables.push(("INVOCATION_ID".into(), "1".into()));
    Ran::of(sandbox.command("sh").args(["-c", ".local/bin/confabd >/dev/null 2>&1 &"]), b"").ok();
    wait_until("the service answers", || sandbox.service_pid().is_some());
    sandbox.ctl(&["autoupdate", "enable"]).ok();
    let asked = sandbox.home.join("asked");
    wait_until("systemd is asked", || asked.exists());
    assert_eq!(
        fs::read_to_string(asked).unwrap().replace(sandbox.home.to_str().unwrap(), "~"),
        "--user --collect --property=KillMode=process --setenv=HOME=~ ~/.local/bin/confabctl update\n"
    );
}

#[test]
fn with_no_source_it_says_so_and_starts_nothing() {
    let sandbox = Sandbox::new();
    for command in [&["update"][..], &["update", "--check"]] {
        assert!(sandbox.ctl(command).failed().contains("has no release source"));
    }
    assert!(sandbox.ctl(&["autoupdate"]).ok().contains("on, but this build has no release source"));
    assert_eq!(sandbox.ctl(&["autoupdate", "disable"]).ok(), "Automatic updates are off.\n");
    let config = fs::read_to_string(&sandbox.paths.config).unwrap();
    assert!(config.contains(r#""auto_update": false"#) && sandbox.service_pid().is_none());
}
