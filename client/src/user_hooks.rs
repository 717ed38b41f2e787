//! Hands an event to `confabctl`, which runs the user's own hooks, and waits for their answer.
//!
//! `confabctl` gets its own process group, so that it outlives a cancelled shim for long enough to
//! kill the running hook and record that. It learns of our end when its stdin closes.

use std::{
    io::{self, Read, Write},
    os::unix::process::{CommandExt, parent_id},
    path::PathBuf,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use confab_proto::{
    Agent, Paths,
    hook::{Answer, Event, HookFiles, Payload, USER_HOOKS_SECONDS},
};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::launch;

/// The hidden `confabctl hooks` subcommand. Its stdin is the payload's length on a line, and then
/// the payload.
pub const RUN: &str = "run";

const PATIENCE: Duration = Duration::from_secs(USER_HOOKS_SECONDS + 15);
const LOOK_FOR_PARENT_EVERY: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

/// Whether a hooks file applies in `cwd`, or else in our own folder.
pub(crate) fn apply(paths: &Paths, cwd: Option<PathBuf>) -> bool {
    let cwd = cwd.or_else(|| std::env::current_dir().ok()).unwrap_or_default();
    HookFiles::find(paths, &cwd).any()
}

/// With no hooks file, this starts nothing.
pub(crate) fn answer(agent: Agent, event: Event, payload: &[u8], paths: &Paths) -> Answer {
    let text = Payload::decode(payload);
    if !Payload::parse(&text).is_some_and(|payload| apply(paths, payload.cwd())) {
        return Answer::default();
    }
    run(agent, event, payload).unwrap_or_else(|error| {
        let notice = format!("Confab did not run your hooks: {error:#}; see `confabctl doctor`");
        Answer { notice: Some(notice), ..Answer::default() }
    })
}

fn run(agent: Agent, event: Event, payload: &[u8]) -> anyhow::Result<Answer> {
    let parent = parent_id();
    let mut command = Command::new(launch::sibling("confabctl")?);
    command.args(["hooks", RUN, event.name(), agent.name()]).process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().context("cannot start confabctl")?;
    let mut lifeline = child.stdin.take().context("no pipe to confabctl")?;
    lifeline.write_all(format!("{}\n", payload.len()).as_bytes())?;
    lifeline.write_all(payload)?;
    let printed = read_while_wanted(&mut child, parent)?;
    serde_json::from_slice(&printed).context("confabctl gave no answer")
}

/// An agent that cancels may kill only the shell above us, or only stop listening.
fn read_while_wanted(child: &mut Child, parent: u32) -> anyhow::Result<Vec<u8>> {
    let (mut pipe, agent) = (child.stdout.take().context("no pipe from confabctl")?, io::stdout());
    let deadline = Instant::now() + PATIENCE;
    loop {
        let mut ends = [PollFd::new(&pipe, PollFlags::IN), PollFd::new(&agent, PollFlags::empty())];
        poll(&mut ends, Some(&LOOK_FOR_PARENT_EVERY)).ok();
        let is_unheard = ends[1].revents().intersects(PollFlags::ERR | PollFlags::HUP);
        ensure!(!is_unheard && parent_id() == parent, "the agent cancelled them");
        ensure!(Instant::now() < deadline, "confabctl did not finish");
        if !ends[0].revents().is_empty() {
            let mut printed = Vec::new();
            pipe.read_to_end(&mut printed)?;
            child.wait()?;
            return Ok(printed);
        }
    }
}
