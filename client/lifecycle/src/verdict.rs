//! Reads what a handler meant by its exit status and output.

use std::io;

use serde_json::Value;

use crate::{
    Handler, OnTimeout,
    log::Outcome,
    process::{Ending, Finished, MAX_STDERR_BYTES, MAX_STDOUT_BYTES},
    text::cut,
};

#[derive(Default)]
pub struct Verdict {
    pub outcome: Outcome,
    pub context: Option<String>,
    /// Why the tool call is stopped. The model reads this.
    pub denial: Option<String>,
    /// For the user alone.
    pub warning: Option<String>,
}

impl Verdict {
    pub fn of(finished: Finished, handler: &Handler, is_gate: bool) -> Self {
        let Finished { ending, stdout, stderr } = finished;
        let stderr = cut(&stderr, MAX_STDERR_BYTES);
        let (outcome, what) = match ending {
            Ending::Exited(status) if status.success() => return Self::printed(&stdout, is_gate),
            Ending::Exited(status) if is_gate && status.code() == Some(2) => {
                return Self::denied(&stderr);
            }
            Ending::Cancelled => {
                let denial = is_gate.then(|| "it was cancelled before it decided".into());
                return Self { outcome: Outcome::Cancelled, denial, ..Self::default() };
            }
            Ending::Exited(status) => (Outcome::Failed, format!("failed ({status})")),
            Ending::TimedOut(limit) => {
                (Outcome::TimedOut, format!("timed out after {:.0} s", limit.as_secs_f64()))
            }
            Ending::Failed(error) => (Outcome::Failed, format!("could not start: {error}")),
        };
        let is_bare = !handler.argv[0].contains('/');
        let detail = match (stderr.trim(), handler.program.metadata()) {
            ("", Err(error)) if error.kind() == io::ErrorKind::NotFound && is_bare => {
                "; to search PATH, start `argv` with \"/usr/bin/env\"".into()
            }
            ("", _) => String::new(),
            (stderr, _) => format!(": {stderr}"),
        };
        let blocks = is_gate && handler.on_timeout == OnTimeout::Block;
        let denial = blocks.then(|| format!("it {what}"));
        Self { outcome, denial, warning: Some(what + &detail), context: None }
    }

    fn printed(stdout: &str, is_gate: bool) -> Self {
        let text = stdout.trim_start_matches('\u{feff}').trim();
        if !text.starts_with('{') {
            return Self::passed(Some(text));
        }
        let Ok(json) = serde_json::from_str::<Value>(text) else {
            return match is_gate && stdout.len() > MAX_STDOUT_BYTES {
                true => Self::denied("its decision was too long to read"),
                false => Self::passed(None).warning("printed JSON that is not valid"),
            };
        };
        let specific = &json["hookSpecificOutput"];
        let field = |name| specific.get(name).or(json.get(name));
        let string = |name| field(name).and_then(Value::as_str);
        let (decision, rewrites) = (field("permissionDecision"), field("updatedInput").is_some());
        let (context, flat) = (string("additionalContext"), json.get("decision"));
        let knows = decision.or(flat).is_some() || !specific.is_null() || context.is_some();
        if !knows && !rewrites {
            return Self::passed(Some(text));
        }
        if !is_gate {
            let reason = string("reason").filter(|_| string("decision") == Some("block"));
            let parts: Vec<_> = context.into_iter().chain(reason).collect();
            let verdict = Self::passed(Some(&parts.join("\n")));
            return match decision.is_some() || rewrites {
                true => verdict.warning("printed a decision, which only PreToolUse can make"),
                false => verdict,
            };
        }
        let reason = string("permissionDecisionReason").or(string("reason"));
        match decision.and_then(Value::as_str) {
            _ if rewrites => Self::denied("it printed `updatedInput`, but hooks cannot edit calls"),
            Some("allow") if flat.is_none() => Self::passed(context),
            Some("deny") => Self::denied(reason.unwrap_or_default()),
            None if decision.or(flat).is_none() && specific.is_null() => Self::passed(context),
            _ => Self::denied(reason.unwrap_or("its `permissionDecision` is not allow or deny")),
        }
    }

    fn passed(context: Option<&str>) -> Self {
        let context = context.filter(|text| !text.is_empty()).map(str::to_owned);
        Self { context, ..Self::default() }
    }

    fn denied(reason: &str) -> Self {
        let reason = Some(reason.trim()).filter(|reason| !reason.is_empty());
        let denial = Some(cut(reason.unwrap_or("it gave no reason"), MAX_STDERR_BYTES));
        Self { outcome: Outcome::Denied, denial, ..Self::default() }
    }

    fn warning(self, text: &str) -> Self {
        Self { warning: Some(text.into()), ..self }
    }
}
