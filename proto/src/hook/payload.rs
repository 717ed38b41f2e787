//! Reads a hook payload. The agents send the same facts under different names.

use std::{borrow::Cow, collections::HashMap, fmt, path::PathBuf};

use serde::de::{DeserializeOwned, Deserializer, Visitor};
use serde_json::value::RawValue;

use super::ToolCall;
use crate::Agent;

const MAX_ID_BYTES: usize = 128;

/// A payload's top-level fields. Each is decoded only when asked for, so that megabytes of tool
/// output cost one scan and an odd field never spoils the others.
#[derive(Debug)]
pub struct Payload<'a> {
    fields: HashMap<Cow<'a, str>, &'a RawValue>,
}

impl<'a> Payload<'a> {
    /// Turns stdin into the text that [`Self::parse`] borrows from.
    pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
        String::from_utf8_lossy(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes))
    }

    pub fn parse(text: &'a str) -> Option<Self> {
        Some(Self { fields: serde_json::from_str(text).ok()? })
    }

    /// The agent that really sent this. Others also run Claude Code's hooks or its plugins.
    pub fn sender(&self, declared: Agent) -> Agent {
        let names_rollout = || {
            let path = self.transcript_path().unwrap_or_default();
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"rollout-"))
        };
        match declared {
            Agent::ClaudeCode if self.fields.contains_key("cursor_version") => Agent::Cursor,
            Agent::ClaudeCode if self.fields.contains_key("timestamp") => Agent::Copilot,
            Agent::ClaudeCode if names_rollout() => Agent::Codex,
            declared => declared,
        }
    }

    /// The id of the session, or of its root where a subagent's payload names one.
    pub fn session_id(&self) -> Option<String> {
        let names =
            ["parentAgentId", "root_session_id", "session_id", "conversation_id", "sessionId"];
        // What Copilot calls the root in a plugin's payloads. Another agent may mean a subagent.
        let root =
            self.text(&["parent_agent_id"]).filter(|_| self.fields.contains_key("timestamp"));
        root.or_else(|| self.text(&names)).filter(|id| is_plain_id(id))
    }

    pub fn is_from_subagent(&self) -> bool {
        self.text(&["agent_id", "agentId", "root_session_id"]).is_some()
    }

    /// Whether this is the event that Claude Code sends in place of PostToolUse when a call fails.
    pub fn is_after_failure(&self) -> bool {
        self.text(&["hook_event_name"]).is_some_and(|name| name == "PostToolUseFailure")
    }

    /// Whether this Stop repeats an earlier one, after which another hook made the turn go on.
    pub fn is_repeated_stop(&self) -> bool {
        self.field("stop_hook_active") == Some(true) || self.field::<u64>("loop_count") > Some(0)
    }

    /// Whether this Stop ends a turn that the user cancelled. Most agents send none then.
    pub fn is_cancelled_turn(&self) -> bool {
        self.text(&["status"]).is_some_and(|status| status == "aborted")
    }

    pub fn turn_id(&self) -> Option<String> {
        self.text(&["turn_id", "prompt_id", "generation_id"])
    }

    pub fn transcript_path(&self) -> Option<PathBuf> {
        self.text(&["transcript_path", "transcriptPath"]).map(PathBuf::from)
    }

    pub fn cwd(&self) -> Option<PathBuf> {
        let first_root = || self.workspace_roots().into_iter().next();
        self.text(&["cwd"]).map(PathBuf::from).or_else(first_root).filter(|dir| dir.is_absolute())
    }

    /// The folders that an editor has open together.
    pub fn workspace_roots(&self) -> Vec<PathBuf> {
        let roots = self.field::<Vec<PathBuf>>("workspace_roots").into_iter().flatten();
        roots.filter(|dir| dir.is_absolute()).collect()
    }

    pub fn prompt(&self) -> Option<String> {
        self.text(&["prompt"])
    }

    pub fn tool(&self) -> Option<ToolCall<'a>> {
        let outputs = ["tool_response", "tool_output", "toolResult", "tool_result", "error"];
        Some(ToolCall {
            name: self.text(&["tool_name", "toolName"])?,
            id: self.text(&["tool_use_id"]),
            input: self.raw(&["tool_input", "toolArgs"]),
            output: self.raw(&outputs),
        })
    }

    /// The first of `names` that holds a string which is not empty.
    pub fn text(&self, names: &[&str]) -> Option<String> {
        let mut texts = names.iter().filter_map(|name| lossy_string(self.fields.get(*name)?.get()));
        texts.find(|text| !text.is_empty())
    }

    pub fn field<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.fields.get(name)?.get()).ok()
    }

    pub(super) fn raw(&self, names: &[&str]) -> Option<&'a RawValue> {
        names.iter().find_map(|name| self.fields.get(*name).copied())
    }
}

/// A JSON string, with U+FFFD for the lone surrogates that would otherwise make it unreadable.
pub fn lossy_string(json: &str) -> Option<String> {
    struct Lossy;
    impl Visitor<'_> for Lossy {
        type Value = String;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
            // The strict form is several times faster, and nearly always enough.
            Ok(str::from_utf8(bytes)
                .map_or_else(|_| String::from_utf8_lossy(bytes).into(), String::from))
        }
    }
    serde_json::Deserializer::from_str(json).deserialize_bytes(Lossy).ok()
}

/// Ids end up in file names and URLs.
pub fn is_plain_id(id: &str) -> bool {
    (1..=MAX_ID_BYTES).contains(&id.len())
        && id.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_odd_field_spoils_no_other() {
        let text = Payload::decode(
            b"\xef\xbb\xbf{\"prompt\":\"\\ud83d \xff\",\"cwd\":7,\"sessionId\":\"a\"}",
        );
        let payload = Payload::parse(&text).unwrap();
        assert_eq!((payload.session_id().as_deref(), payload.cwd()), (Some("a"), None));
        assert_eq!(payload.prompt().unwrap().replace('\u{fffd}', ""), " ");
    }

    #[test]
    fn copilots_subagent_belongs_to_its_root_behind_claude_codes_hook() {
        let id = |text| Payload::parse(text).unwrap().session_id().unwrap();
        assert_eq!(id(r#"{"session_id":"own","parent_agent_id":"root","timestamp":"t"}"#), "root");
        assert_eq!(id(r#"{"session_id":"root","parent_agent_id":"other"}"#), "root");
    }

    #[test]
    fn an_id_that_could_be_a_path_is_refused() {
        assert_eq!(Payload::parse(r#"{"session_id":"../x"}"#).unwrap().session_id(), None);
    }

    #[test]
    fn cursor_is_recognised_behind_claude_codes_hook() {
        let text =
            r#"{"cursor_version":"1","conversation_id":"c","cwd":"","workspace_roots":["/p"]}"#;
        let payload = Payload::parse(text).unwrap();
        assert_eq!(payload.sender(Agent::ClaudeCode), Agent::Cursor);
        assert_eq!(payload.cwd(), Some("/p".into()));
    }
}
