//! Runs one handler: without a shell, in its own process group, for a bounded time and output.

use std::{
    io,
    pin::Pin,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::Command,
    time::{sleep, timeout},
};

pub const MAX_STDOUT_BYTES: usize = 8 << 10;
pub const MAX_STDERR_BYTES: usize = 4 << 10;
/// For a killed handler to go, and for a process that left its group to let go of the pipes.
const GRACE: Duration = Duration::from_secs(2);

pub struct Finished {
    pub ending: Ending,
    /// One byte more than its limit is kept of each, which shows that there was more.
    pub stdout: String,
    pub stderr: String,
}

pub enum Ending {
    Exited(ExitStatus),
    TimedOut(Duration),
    Cancelled,
    Failed(io::Error),
}

/// The group is killed at the end whatever happened, so a hook that starts a server must detach it.
pub async fn run(
    command: &mut Command,
    input: &[u8],
    limit: Duration,
    cancelled: Pin<&mut impl Future<Output = ()>>,
) -> Finished {
    command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let supervise = async {
        let mut child = command.spawn()?;
        let group = child.id().and_then(|id| Pid::from_raw(id as i32));
        let (stdin, out, err) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        // A handler need not read its input.
        let feed = async { stdin?.write_all(input).await.ok() };
        let pipes = async {
            tokio::join!(
                feed,
                drain(out, &mut stdout, MAX_STDOUT_BYTES),
                drain(err, &mut stderr, MAX_STDERR_BYTES)
            )
        };
        let end = async {
            let ending = tokio::select! {
                biased;
                status = child.wait() => status.map_or_else(Ending::Failed, Ending::Exited),
                () = cancelled => Ending::Cancelled,
                () = sleep(limit) => Ending::TimedOut(limit),
            };
            group.map(|group| kill_process_group(group, Signal::KILL));
            child.start_kill().ok();
            timeout(GRACE, child.wait()).await.ok();
            ending
        };
        tokio::pin!(pipes, end);
        Ok(tokio::select! {
            ending = &mut end => {
                timeout(GRACE, pipes).await.ok();
                ending
            }
            _ = &mut pipes => end.await,
        })
    };
    let ending = supervise.await.unwrap_or_else(Ending::Failed);
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Finished { ending, stdout: text(&stdout), stderr: text(&stderr) }
}

/// Reads on past `limit`, so that a talkative handler is not stopped by a full pipe.
async fn drain(
    pipe: Option<impl AsyncRead + Unpin>,
    kept: &mut Vec<u8>,
    limit: usize,
) -> Option<u64> {
    let mut pipe = pipe?;
    (&mut pipe).take(limit as u64 + 1).read_to_end(kept).await.ok()?;
    tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await.ok()
}
