//! Starts and stops the service.
//!
//! Any number of programs may start it at once. Its lock lets one live, and the rest leave quietly.

use std::{
    env, fs, io,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, bail};
use confab_proto::{Paths, private, rpc::StopRequest};
use rustix::process::{Pid, Signal, kill_process};

use crate::{Client, ConnectError};

/// How long the service may take to start or to stop.
pub const PATIENCE: Duration = Duration::from_secs(15);
const LOOK_EVERY: Duration = Duration::from_millis(2);

/// What a service manager's command needs, and the service must not inherit.
const MANAGER_VARIABLES: [&str; 3] = ["PATH", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"];

/// The three programs are installed side by side.
pub fn sibling(program: &str) -> io::Result<PathBuf> {
    let own = env::current_exe()?;
    // Once an update has replaced this program, Linux gives a name that leads nowhere.
    Ok(own.canonicalize().unwrap_or(own).with_file_name(program))
}

/// Starts the service in its own session, with none of our pipes and almost none of our
/// environment, and does not wait for it. `program` runs unless a service manager starts the unit.
#[expect(unsafe_code)]
pub fn start_detached(paths: &Paths, program: &Path) -> io::Result<Child> {
    let mut service = start_command(paths, program);
    let own_files =
        |name| Some((name, std::path::absolute(env::var_os(name)?).ok()?.into_os_string()));
    let variables = Paths::VARIABLES.into_iter().filter_map(|name| match name {
        "CONFAB_HOST_ID" => Some((name, env::var_os(name)?)),
        _ => own_files(name),
    });
    service.envs(variables).current_dir("/");
    service.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    // SAFETY: `setsid` is a single system call, which is safe between fork and exec.
    unsafe { service.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    service.spawn()
}

/// A hook cannot wait for the manager's answer, and over SSH there may be none, so a shell falls
/// back to `program` on our behalf.
fn start_command(paths: &Paths, program: &Path) -> Command {
    let unit = fs::read_link(paths.service_unit()).ok().filter(|unit| unit.exists());
    let mut command = Command::new(if unit.is_some() { Path::new("/bin/sh") } else { program });
    command.env_clear();
    if let Some(unit) = unit {
        let is_plist = unit.extension().is_some_and(|ending| ending == "plist");
        let manager = if is_plist { "launchctl" } else { "systemctl --user" };
        let (name, unset) = (Paths::SERVICE_NAME, MANAGER_VARIABLES.join(" "));
        let script = format!(r#"{manager} start {name} || {{ unset {unset}; exec "$0"; }}"#);
        let variables = MANAGER_VARIABLES.map(|name| Some((name, env::var_os(name)?)));
        command.args(["-c", &script]).arg(program).envs(variables.into_iter().flatten());
    }
    command
}

/// Connects to the service, starting it first if need be. That also undoes a `stop`.
pub async fn connect_or_start(paths: &Paths) -> anyhow::Result<Client> {
    connect_or_start_from(paths, &sibling("confabd")?).await
}

pub async fn connect_or_start_from(paths: &Paths, program: &Path) -> anyhow::Result<Client> {
    match Client::connect(paths).await {
        Err(ConnectError::NotRunning) => {}
        connected => return Ok(connected?),
    }
    fs::remove_file(paths.stop_marker()).ok();
    fs::remove_file(paths.start_failure()).ok();
    let mut child = start_detached(paths, program)
        .context("cannot start confabd; reinstall Confab's three programs together")?;
    let deadline = Instant::now() + PATIENCE;
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        // Under a manager the service is not our child, and only its note tells of a failure.
        let failed = child.try_wait()?.is_some_and(|status| !status.success())
            || fs::metadata(paths.start_failure()).is_ok_and(|note| note.len() > 0);
        match Client::connect(paths).await {
            Err(ConnectError::NotRunning) if failed || Instant::now() > deadline => break,
            Err(ConnectError::NotRunning) => {}
            connected => return Ok(connected?),
        }
    }
    match fs::read_to_string(paths.start_failure()) {
        Ok(cause) => bail!("confabd cannot start: {cause}"),
        Err(_) => bail!("confabd did not start; run it in a terminal to see why"),
    }
}

/// Stops the service, waits until it has, and keeps hooks from starting it again. Returns whether
/// one was running.
pub async fn stop(paths: &Paths) -> anyhow::Result<bool> {
    private::write(&paths.stop_marker(), b"")?;
    let client = match Client::connect(paths).await {
        Err(ConnectError::NotRunning) => return Ok(false),
        connected => connected?,
    };
    // The lock tells whether it stopped. The reply may be cut off by the very exit.
    tokio::time::timeout(PATIENCE, client.control().stop(StopRequest {})).await.ok();
    let lock = fs::File::open(paths.lock())?;
    wait_for_exit(|| lock.try_lock_shared().is_ok()).await.map(|()| true)
}

/// Ends the service as a crash would, which also works on one that does not answer.
pub async fn kill(paths: &Paths) -> anyhow::Result<()> {
    // The id in the lock file is a live service's only while the lock is held.
    let holder = || {
        let lock = fs::File::open(paths.lock()).ok()?;
        lock.try_lock_shared().err()?;
        Pid::from_raw(io::read_to_string(lock).ok()?.parse().ok()?)
    };
    let Some(pid) = holder() else { return Ok(()) };
    kill_process(pid, Signal::KILL).ok();
    wait_for_exit(|| holder() != Some(pid)).await
}

async fn wait_for_exit(has_exited: impl Fn() -> bool) -> anyhow::Result<()> {
    let deadline = Instant::now() + PATIENCE;
    while !has_exited() {
        if Instant::now() > deadline {
            bail!("confabd did not stop; see `confabctl service logs`");
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
    Ok(())
}
