//! Runs the handlers that match an event, one at a time, and words their verdicts as one answer.

use std::{
    path::Path,
    pin::pin,
    time::{Duration, Instant},
};

use confab_proto::hook::{Answer, Event, USER_HOOKS_SECONDS, carries_context};
use tokio::process::Command;

use crate::{
    Firing, Group, Handler, Hooks, Source,
    log::{Log, Outcome, Run},
    printable, process, text,
    verdict::Verdict,
};

const MAX_CONTEXT_BYTES: usize = 8 << 10;

/// Gemini CLI reports the end of a session three times in a row.
const REPEATED_END_MILLIS: i64 = 5000;

impl Hooks {
    /// When `cancelled` completes, the running handler is killed and no other starts. `redact` is
    /// applied to what the log keeps.
    pub async fn answer(
        &self,
        firing: &Firing<'_>,
        cancelled: impl Future<Output = ()>,
        redact: &dyn Fn(&str) -> String,
    ) -> Answer {
        // Another agent has run this one's hook, and its own hook reports the same event.
        if firing.fields.sender(firing.agent) != firing.agent {
            return Answer::default();
        }
        let log = Log::new(&self.paths);
        let mut answer = self.preamble(firing, &log, redact);
        let handlers: Vec<_> =
            self.armed().filter(|(_, group, _)| matches(group, firing)).collect();
        if handlers.is_empty() || answer.denial.is_some() || is_repeat(firing, &log) {
            return answer;
        }
        let input =
            serde_json::to_string(firing).unwrap_or_default().replace(['\n', '\r'], " ") + "\n";
        let (started, mut cancelled) = (Instant::now(), pin!(cancelled));
        let (mut context_left, mut stopped) =
            (MAX_CONTEXT_BYTES, firing.fields.is_cancelled_turn());
        for (source, _, handler) in handlers {
            let start = Instant::now();
            let left = Duration::from_secs(USER_HOOKS_SECONDS).saturating_sub(started.elapsed());
            let verdict = if stopped {
                Verdict { outcome: Outcome::Cancelled, ..Verdict::default() }
            } else {
                let (mut command, limit) =
                    (command(source, handler, firing), handler.timeout.min(left));
                let run = process::run(&mut command, input.as_bytes(), limit, cancelled.as_mut());
                Verdict::of(run.await, handler, firing.event == Event::PreToolUse)
            };
            stopped = verdict.outcome == Outcome::Cancelled;
            log.add_run(&Run {
                at: confab_proto::now(),
                session_id: firing.session_id.clone(),
                event: firing.event,
                tool: firing.call.as_ref().map(|call| call.tool.clone()),
                hook: format!("{} {}", source.origin, text::path(&handler.program)),
                outcome: verdict.outcome,
                millis: start.elapsed().as_millis() as u64,
            });
            let warning = verdict.warning.as_deref().map(|warning| {
                let program = text::path(&handler.program);
                format!("The {:?} hook {program} {}", firing.event, printable(&redact(warning)))
            });
            warning.iter().for_each(|text| log.add_warning(firing.session_id.as_deref(), text));
            let name = text::path(Path::new(handler.program.file_name().unwrap_or_default()));
            let name = format!("{} {name}", source.origin);
            answer = answer.and(Answer { notice: warning, ..Answer::default() });
            answer = answer.and(worded(verdict, &name, firing, &mut context_left));
            if answer.denial.is_some() {
                break;
            }
        }
        answer
    }

    /// What is said before any handler runs: the disclosure, and what is wrong with the files.
    fn preamble(&self, firing: &Firing<'_>, log: &Log, redact: &dyn Fn(&str) -> String) -> Answer {
        let (starts, session) = (firing.event == Event::SessionStart, firing.session_id.as_deref());
        let mut answer =
            Answer { after_failure: firing.fields.is_after_failure(), ..Answer::default() };
        answer.notice = self.disclosure().filter(|_| starts && !self.quiet);
        for source in &self.sources {
            let Some(warning) = source.warning().map(|warning| redact(&warning)) else { continue };
            let is_new = !log
                .warnings()
                .iter()
                .any(|old| old.session_id.as_deref() == session && old.text == warning);
            if is_new {
                log.add_warning(session, &warning);
            }
            let blocks = firing.event == Event::PreToolUse && source.blocks_tools();
            let denial = blocks.then(|| format!("Ask the user to correct their hooks. {warning}"));
            let notice = (is_new || starts).then_some(warning);
            answer = answer.and(Answer { denial, notice, ..Answer::default() });
        }
        answer
    }
}

fn matches(group: &Group, firing: &Firing<'_>) -> bool {
    let names = firing.call.iter().flat_map(|call| [&call.tool, &call.agent_tool]);
    group.event == firing.event
        && group
            .matcher
            .as_ref()
            .is_none_or(|regex| names.into_iter().any(|name| regex.is_match(name)))
}

/// Only tool events count for a subagent, and a turn or a session ends once.
fn is_repeat(firing: &Firing<'_>, log: &Log) -> bool {
    match firing.event {
        Event::PreToolUse | Event::PostToolUse => false,
        _ if firing.subagent => true,
        Event::SessionStart | Event::UserPromptSubmit => false,
        Event::Stop => firing.fields.is_repeated_stop(),
        Event::SessionEnd => {
            let last = log.runs().into_iter().rfind(|run| run.session_id == firing.session_id);
            last.is_some_and(|run| {
                run.event == Event::SessionEnd && confab_proto::now() - run.at < REPEATED_END_MILLIS
            })
        }
    }
}

/// A project's hooks run at its top, so that a relative argument names the script that was pinned.
fn command(source: &Source, handler: &Handler, firing: &Firing<'_>) -> Command {
    let mut command = Command::new(&handler.program);
    command.args(&handler.argv[1..]).envs(firing.variables());
    let dir = source.pin.as_ref().map_or(firing.cwd(), |pin| &pin.project);
    // The agent may have just deleted the folder that it stands in.
    command.current_dir(dir.ancestors().find(|dir| dir.is_dir()).unwrap_or(dir));
    command
}

/// Where the model cannot be given a hook's text, the user is.
fn worded(verdict: Verdict, name: &str, firing: &Firing<'_>, context_left: &mut usize) -> Answer {
    let denial = verdict.denial.map(|reason| format!("Blocked by the hook {name}: {reason}"));
    let mut answer = Answer { denial, ..Answer::default() };
    let Some(context) = verdict.context.filter(|_| *context_left > 0) else { return answer };
    let kept = text::cut(&context, *context_left);
    *context_left = context_left.saturating_sub(context.len());
    if carries_context(firing.agent, firing.event) {
        answer.context = Some(text::attributed(name, &kept));
    } else {
        let lines: Vec<_> = kept.lines().map(printable).collect();
        answer.notice = Some(format!("{name}: {}", lines.join("\n")));
    }
    answer
}
