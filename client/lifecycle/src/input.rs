//! The one shape in which handlers see an event, whichever agent fired it.

use std::path::{Path, PathBuf};

use confab_proto::{
    Agent, Repository,
    hook::{Event, Payload},
};
use serde::Serialize;
use serde_json::value::RawValue;

/// A longer value is left out of the environment, where it could keep a handler from starting.
const MAX_VARIABLE_BYTES: usize = 4096;

/// One event. As JSON, this is a handler's stdin.
#[derive(Debug, Serialize)]
pub struct Firing<'a> {
    pub(crate) event: Event,
    pub(crate) agent: Agent,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) session_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    turn_id: Option<String>,
    pub(crate) subagent: bool,
    pub(crate) cwd: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    transcript_path: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt: Option<String>,
    #[serde(flatten)]
    pub(crate) call: Option<Call<'a>>,
    payload: &'a RawValue,
    #[serde(skip)]
    pub(crate) fields: Payload<'a>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Call<'a> {
    pub tool: String,
    pub agent_tool: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<String>,
    files: Vec<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<String>,
}

impl<'a> Firing<'a> {
    /// `None` when `payload` is not a JSON object. `fallback_cwd` serves one that names no folder.
    pub fn new(agent: Agent, event: Event, payload: &'a str, fallback_cwd: &Path) -> Option<Self> {
        let fields = Payload::parse(payload)?;
        let cwd = fields.cwd().unwrap_or_else(|| fallback_cwd.into()).display().to_string();
        let call = fields.tool().map(|call| Call {
            tool: call.common_name().into(),
            command: call.shell_command(),
            files: call.files().iter().map(|file| Path::new(&cwd).join(file)).collect(),
            input: call.input,
            output: call.output.map(|_| call.output_text()),
            agent_tool: call.name,
            tool_call_id: call.id,
        });
        Some(Self {
            event,
            agent,
            session_id: fields.session_id(),
            turn_id: fields.turn_id(),
            subagent: fields.is_from_subagent(),
            cwd,
            transcript_path: fields.transcript_path(),
            prompt: fields.prompt().filter(|_| event == Event::UserPromptSubmit),
            call,
            payload: serde_json::from_str(payload).ok()?,
            fields,
        })
    }

    pub fn cwd(&self) -> &Path {
        Path::new(&self.cwd)
    }

    /// Every name is always set, so that none is inherited from an outer agent's hook.
    pub(crate) fn variables(&self) -> [(&'static str, String); 6] {
        let call = self.call.as_ref();
        let file = call.and_then(|call| call.files.first());
        let root = Repository::around(self.cwd()).map(|repository| repository.worktree);
        [
            ("CONFAB_HOOK_EVENT", Some(format!("{:?}", self.event))),
            ("CONFAB_AGENT", Some(self.agent.to_string())),
            ("CONFAB_SESSION_ID", self.session_id.clone()),
            ("CONFAB_TOOL", call.map(|call| call.tool.clone())),
            ("CONFAB_FILE", file.map(|file| file.display().to_string())),
            (
                "CONFAB_WORKSPACE_ROOT",
                Some(root.as_deref().unwrap_or(self.cwd()).display().to_string()),
            ),
        ]
        .map(|(name, value)| {
            let fits = |value: &String| value.len() <= MAX_VARIABLE_BYTES && !value.contains('\0');
            (name, value.filter(fits).unwrap_or_default())
        })
    }
}
