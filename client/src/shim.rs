//! `confab-hook <event> --provider <agent>`: forwards stdin to the service and prints its answer.
//!
//! Whatever goes wrong, the agent gets its neutral answer and exit status 0, within one deadline.
//! Only the user's own hooks can make it wait longer, or deny.

use std::{
    io::{self, Write},
    panic::catch_unwind,
    time::{Duration, Instant},
};

use confab_proto::{
    Agent, Environment, Paths, VERSION,
    config::Config,
    hook::{Answer, Event, MAX_PAYLOAD_BYTES, Notice, Payload, missed, plugin},
    rpc::HookRequest,
    spool,
};
use rustix::event::{PollFd, PollFlags, poll};

use crate::{Client, ConnectError, launch, user_hooks};

/// For stdin, connecting and the call. What is left of 250 ms is for spooling and starting.
const DEADLINE: Duration = Duration::from_millis(180);

/// From our own start, so that a hook that has to start the service still ends within 50 ms.
const WAIT_FOR_NEW_SERVICE: Duration = Duration::from_millis(40);

/// A busy agent may be slow to write the payload, and that must not get a call past a gate.
const WAIT_FOR_GATED_PAYLOAD: Duration = Duration::from_secs(10);

const USAGE: &str =
    "usage: confab-hook <event> --provider <agent>, with the agent's payload on stdin";

pub fn main() {
    let mut arguments: Vec<String> =
        std::env::args_os().skip(1).map(|word| word.to_string_lossy().into()).collect();
    let from_plugin = arguments.pop_if(|word| word == plugin::FLAG).is_some();
    let output = match parse(&arguments) {
        _ if arguments == ["--version"] => format!("confab-hook {VERSION}\n"),
        Ok((agent, event)) => respond(agent, event, from_plugin),
        // Some agents take any other exit status for a denial.
        Err(error) => return drop(writeln!(io::stderr(), "confab-hook: {error}")),
    };
    io::stdout().write_all(output.as_bytes()).ok();
}

/// Handles the payload on stdin, and returns what the agent is to read.
pub fn answer(agent: Agent, event: Event) -> String {
    respond(agent, event, false)
}

fn respond(agent: Agent, event: Event, from_plugin: bool) -> String {
    let handled = catch_unwind(|| handle(agent, event, from_plugin, Instant::now() + DEADLINE));
    let (agent, answer) = handled.ok().flatten().unwrap_or((agent, Answer::default()));
    answer.render(agent, event)
}

fn parse(arguments: &[String]) -> anyhow::Result<(Agent, Event)> {
    let words: Vec<&str> = arguments.iter().flat_map(|word| word.splitn(2, '=')).collect();
    match words[..] {
        [event] if !event.starts_with('-') => Ok((Agent::ClaudeCode, event.parse()?)),
        [event, "--provider", agent] | ["--provider", agent, event] => {
            Ok((agent.parse()?, event.parse()?))
        }
        _ => anyhow::bail!(USAGE),
    }
}

/// The answer, and the agent that it is for.
fn handle(
    declared: Agent,
    event: Event,
    from_plugin: bool,
    deadline: Instant,
) -> Option<(Agent, Answer)> {
    let paths = Paths::from_env().ok();
    let has_hooks = || paths.as_ref().is_some_and(|paths| user_hooks::apply(paths, None));
    let payload = read_stdin(deadline, has_hooks)?;
    let paths = paths?;
    let mut agent = declared;
    if from_plugin {
        agent = Payload::parse(&Payload::decode(&payload))?.sender(declared);
        if plugin::stands_down(declared, agent, event, &paths.home) {
            return Some((agent, Answer::default()));
        }
    }
    let ours = catch_unwind(|| ask_service(agent, event, &payload, &paths, deadline));
    let theirs = user_hooks::answer(agent, event, &payload, &paths);
    Some((agent, theirs.and(ours.ok().flatten().unwrap_or_default())))
}

/// Spools the event and starts the service if it does not answer.
fn ask_service(
    agent: Agent,
    event: Event,
    payload: &[u8],
    paths: &Paths,
    deadline: Instant,
) -> Option<Answer> {
    let environment = Environment::of_this_process();
    let request = || HookRequest {
        agent: agent.name().into(),
        event: event.name().into(),
        payload: payload.into(),
        environment: environment.0.clone(),
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().ok()?;
    let answered = |answer: Answer| {
        if event == Event::SessionStart
            && answer.context.is_some()
            && let Some(id) =
                Payload::parse(&Payload::decode(payload)).and_then(|it| it.session_id())
        {
            missed::take(paths, agent, &id);
        }
        Some(answer)
    };
    let failure = match runtime.block_on(deliver(paths, request(), deadline)) {
        Ok(answer) => return answered(answer),
        Err(failure) => failure,
    };

    let text = Payload::decode(payload);
    let config = Config::load(paths).unwrap_or_default();
    let spooled = Payload::parse(&text).and_then(|payload| {
        let notice = Notice::of(agent, event, &payload, &environment, &config, &paths.home)?;
        let claims = confab_shell::claims::of(event, &payload, &environment, &paths.home);
        let notice = Notice { claims, ..notice };
        spool::push(paths, &notice).ok().map(|_| notice)
    });
    if paths.stop_marker().exists() {
        return None;
    }
    let is_starting = matches!(failure.downcast_ref(), Some(ConnectError::NotRunning))
        && launch::sibling("confabd").and_then(|path| launch::start_detached(paths, &path)).is_ok();

    // A session's start is worth a short wait, because its answer is the handoff.
    let start = spooled.filter(|_| event == Event::SessionStart)?;
    let soon = deadline - DEADLINE + WAIT_FOR_NEW_SERVICE;
    while is_starting && Instant::now() < soon {
        std::thread::sleep(Duration::from_millis(1));
        if let Ok(answer) = runtime.block_on(deliver(paths, request(), soon)) {
            return answered(answer);
        }
    }
    missed::mark(paths, agent, &start.session_id).ok();
    None
}

async fn deliver(paths: &Paths, request: HookRequest, deadline: Instant) -> anyhow::Result<Answer> {
    let call = async { anyhow::Ok(Client::connect(paths).await?.hooks().deliver(request).await?) };
    Ok(tokio::time::timeout_at(deadline.into(), call).await??.into_inner().into())
}

/// All of stdin, or `None` if it is too large or too slow. What is too large is still read, so
/// that the agent does not meet a broken pipe.
fn read_stdin(mut deadline: Instant, has_hooks: impl FnOnce() -> bool) -> Option<Vec<u8>> {
    let stdin = rustix::stdio::stdin();
    let (mut payload, mut is_oversized) = (Vec::new(), false);
    let mut has_hooks = Some(has_hooks);
    loop {
        let Some(left) = deadline.checked_duration_since(Instant::now()) else {
            deadline += has_hooks.take()?().then_some(WAIT_FOR_GATED_PAYLOAD)?;
            continue;
        };
        if poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&left.try_into().ok()?)) == Ok(0) {
            continue;
        }
        payload.reserve(64 << 10);
        match rustix::io::read(stdin, rustix::buffer::spare_capacity(&mut payload)) {
            Ok(0) => return (!is_oversized).then_some(payload),
            Ok(_) | Err(rustix::io::Errno::INTR | rustix::io::Errno::AGAIN) => {}
            Err(_) => return None,
        }
        if payload.len() > MAX_PAYLOAD_BYTES {
            is_oversized = true;
            payload.clear();
        }
    }
}
