//! The tools as a model sees them. The schemas use only what every agent's model accepts.

use anyhow::{bail, ensure};
use serde_json::{Map, Value, json};

use super::tools::Call;

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub writes: bool,
    required: &'static [Argument],
    optional: &'static [Argument],
}

struct Argument {
    name: &'static str,
    kind: Kind,
    description: &'static str,
}

#[derive(Clone, Copy)]
enum Kind {
    Text,
    Number,
    Flag,
}

const fn argument(name: &'static str, kind: Kind, description: &'static str) -> Argument {
    Argument { name, kind, description }
}

const OFFSET: Argument = argument("offset", Kind::Number, "Where to go on, as the last reply said");

const fn log(name: &'static str, description: &'static str) -> Tool {
    const TEXT: Argument = argument("text", Kind::Text, "One line of at most 500 characters");
    Tool { name, description, writes: true, required: &[TEXT], optional: &[] }
}

const fn paged(name: &'static str, description: &'static str) -> Tool {
    Tool { name, description, writes: false, required: &[], optional: &[OFFSET] }
}

pub const TOOLS: &[Tool] = &[
    log("log_decision", "Note a decision and its reason for later sessions in this repository."),
    log("log_blocker", "Note what blocks the work. Later sessions see it until it is resolved."),
    log("log_next", "Note something to do next. Later sessions see it until it is resolved."),
    log("log_correction", "Note a correction from the user that later sessions should keep to."),
    Tool {
        name: "resolve_note",
        description: "Close a note that is done or no longer true.",
        writes: true,
        required: &[argument("id", Kind::Number, "The note's number")],
        optional: &[],
    },
    paged("list_notes", "All open notes in this repository, newest first."),
    Tool {
        optional: &[],
        ..paged(
            "get_handoff",
            "The last decisions, open blockers and next items in this repository.",
        )
    },
    paged("get_rules", "This repository's rule files for agents, and the logged corrections."),
    paged("get_rule_history", "Who changed this repository's rule files, when and why, from git."),
    Tool {
        optional: &[
            argument("since", Kind::Text, "A git date, such as \"3 days ago\". Today by default"),
            OFFSET,
        ],
        ..paged(
            "get_my_work",
            "The user's commits in this repository, and the sessions behind them.",
        )
    },
    Tool {
        required: &[argument(
            "query",
            Kind::Text,
            "Words that must all occur. Quotes make a phrase",
        )],
        ..paged(
            "search_sessions",
            "Search the earlier sessions in this repository, with tool output.",
        )
    },
    Tool {
        required: &[argument("id", Kind::Text, "The session's id, or a unique start of it")],
        optional: &[
            argument("with_tools", Kind::Flag, "Also tool calls and their results"),
            OFFSET,
        ],
        ..paged("read_session", "The prompts and replies of an earlier session in this repository.")
    },
];

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Text => "string",
            Self::Number => "integer",
            Self::Flag => "boolean",
        }
    }

    fn admits(self, value: &Value) -> bool {
        match self {
            Self::Text => value.is_string(),
            Self::Number => value.is_u64(),
            Self::Flag => value.is_boolean(),
        }
    }
}

impl Tool {
    fn arguments(&self) -> impl Iterator<Item = &Argument> {
        self.required.iter().chain(self.optional)
    }

    pub fn schema(&self) -> Map<String, Value> {
        let describe = |Argument { name, kind, description }: &Argument| {
            (name.to_string(), json!({ "type": kind.name(), "description": description }))
        };
        let required: Vec<_> = self.required.iter().map(|argument| argument.name).collect();
        Map::from_iter([
            ("type".into(), "object".into()),
            ("properties".into(), Value::Object(self.arguments().map(describe).collect())),
            ("required".into(), required.into()),
        ])
    }

    /// Checks the arguments against the schema, with errors that name the one at fault.
    pub fn call(&self, mut arguments: Map<String, Value>) -> anyhow::Result<Call> {
        // Some models send null for what they leave out.
        arguments.retain(|_, value| !value.is_null());
        for Argument { name, kind, .. } in self.arguments() {
            match arguments.get(*name) {
                Some(value) => ensure!(kind.admits(value), "{name} is not a valid {}", kind.name()),
                None if self.required.iter().all(|required| required.name != *name) => {}
                None => bail!("{} needs the argument {name}", self.name),
            }
        }
        Ok(serde_json::from_value(json!({ self.name: arguments }))?)
    }
}
