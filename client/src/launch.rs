//! Starts and stops the service.
//!
//! Any number of programs may start it at once. Its lock lets one live, and the rest leave quietly.

use std::{
    env, fs, io,
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, bail};
use confab_proto::{Paths, private, rpc::StopRequest};

use crate::{Client, ConnectError};

const PATIENCE: Duration = Duration::from_secs(15);
const LOOK_EVERY: Duration = Duration::from_millis(2);

/// The three programs are installed side by side.
pub fn sibling(program: &str) -> io::Result<PathBuf> {
    Ok(env::current_exe()?.canonicalize()?.with_file_name(program))
}

/// Starts the service in its own session, with none of our pipes and almost none of our
/// environment, and does not wait for it.
#[expect(unsafe_code)]
pub fn start_detached() -> io::Result<Child> {
    let mut service = Command::new(sibling("confabd")?);
    let own_files =
        |name| Some((name, std::path::absolute(env::var_os(name)?).ok()?.into_os_string()));
    let variables = Paths::VARIABLES.into_iter().filter_map(|name| match name {
        "CONFAB_HOST_ID" => Some((name, env::var_os(name)?)),
        _ => own_files(name),
    });
    service.env_clear().envs(variables).current_dir("/");
    service.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    // SAFETY: `setsid` is a single system call, which is safe between fork and exec.
    unsafe { service.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    service.spawn()
}

/// Connects to the service, starting it first if need be. That also undoes a `stop`.
pub async fn connect_or_start(paths: &Paths) -> anyhow::Result<Client> {
    match Client::connect(paths).await {
        Err(ConnectError::NotRunning) => {}
        connected => return Ok(connected?),
    }
    fs::remove_file(paths.stop_marker()).ok();
    let mut child = start_detached()
        .context("cannot start confabd; reinstall Confab's three programs together")?;
    let deadline = Instant::now() + PATIENCE;
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let failed = child.try_wait()?.is_some_and(|status| !status.success());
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
    let deadline = Instant::now() + PATIENCE;
    while lock.try_lock_shared().is_err() {
        if Instant::now() > deadline {
            bail!("confabd did not stop; see `confabctl service logs`");
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
    Ok(true)
}
