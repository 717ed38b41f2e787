//! Words an answer in an agent's dialect.

use serde_json::{Map, Value, json};

use super::Event;
use crate::{Agent, rpc::HookReply};

/// Everything that a hook can tell an agent. It has no way to approve a tool call.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Answer {
    /// Text for the model.
    pub context: Option<String>,
    /// Text for the user.
    pub notice: Option<String>,
    /// A JSON object that replaces the tool call's whole input.
    pub tool_input: Option<String>,
    /// Stops the tool call, for this reason. Only the user's own hooks deny.
    pub denial: Option<String>,
}

impl From<HookReply> for Answer {
    fn from(HookReply { context, notice, tool_input }: HookReply) -> Self {
        Self { context, notice, tool_input, denial: None }
    }
}

impl Answer {
    /// What to print. An empty answer gives the agent's neutral one.
    pub fn render(&self, agent: Agent, event: Event) -> String {
        let denial = self.denial.as_deref();
        let input = self.tool_input.as_deref().filter(|_| denial.is_none());
        let input = input.and_then(|text| serde_json::from_str::<Value>(text).ok());
        let (context, notice) = (self.context.as_deref(), self.notice.as_deref());
        let deny = denial.map(|_| "deny");
        // Codex and Cursor ignore a rewrite without "allow". In Codex it approves nothing; in
        // Cursor it may, which is why the service rewrites there only when the user opts in.
        let deny_or_rewrite = deny.or(input.as_ref().map(|_| "allow"));
        let answer = match agent {
            Agent::ClaudeCode | Agent::Codex => json!({
                "systemMessage": notice,
                "hookSpecificOutput": specific(format!("{event:?}"), json!({
                    "additionalContext": context,
                    "permissionDecision": if agent == Agent::Codex { deny_or_rewrite } else { deny },
                    "permissionDecisionReason": denial,
                    "updatedInput": input,
                })),
            }),
            Agent::Gemini => json!({
                "systemMessage": notice,
                "decision": deny,
                "reason": denial,
                "hookSpecificOutput": specific(gemini_name(event).into(), json!({
                    "additionalContext": context,
                    "tool_input": input,
                })),
            }),
            Agent::Cursor => json!({
                "additional_context": context,
                "permission": deny_or_rewrite,
                "user_message": denial.or(notice),
                "agent_message": denial,
                "updated_input": input,
            }),
            Agent::Copilot => json!({
                "additionalContext": context,
                "permissionDecision": deny,
                "permissionDecisionReason": denial,
                "modifiedArgs": input,
            }),
            // Read by our own plugin.
            Agent::OpenCode => json!({
                "context": context,
                "notice": notice,
                "denial": denial,
                "tool_input": input,
            }),
        };
        let answer = without_nulls(answer);
        // Cursor blocks a tool call unless it gets JSON. The others keep any output as a record.
        if answer.is_empty() && agent != Agent::Cursor {
            return String::new();
        }
        format!("{}\n", Value::Object(answer))
    }
}

fn specific(event_name: String, fields: Value) -> Option<Map<String, Value>> {
    let mut fields = without_nulls(fields);
    (!fields.is_empty()).then(|| {
        fields.shift_insert(0, "hookEventName".into(), event_name.into());
        fields
    })
}

fn without_nulls(object: Value) -> Map<String, Value> {
    let Value::Object(mut fields) = object else { return Map::new() };
    fields.retain(|_, value| !value.is_null());
    fields
}

fn gemini_name(event: Event) -> &'static str {
    match event {
        Event::SessionStart => "SessionStart",
        Event::UserPromptSubmit => "BeforeAgent",
        Event::PreToolUse => "BeforeTool",
        Event::PostToolUse => "AfterTool",
        Event::Stop => "AfterAgent",
        Event::SessionEnd => "SessionEnd",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_neutral_answer_is_silence_except_for_cursor() {
        let neutral = Agent::ALL.map(|agent| Answer::default().render(agent, Event::PreToolUse));
        assert_eq!(neutral, ["", "", "", "{}\n", "", ""]);
    }

    #[test]
    fn a_rewrite_carries_a_decision_only_where_the_agent_needs_one() {
        let answer = Answer { tool_input: Some(r#"{"command":"x"}"#.into()), ..Answer::default() };
        let decides = |agent| answer.render(agent, Event::PreToolUse).contains("allow");
        assert_eq!(Agent::ALL.map(decides), [false, true, false, true, false, false]);
        assert_eq!(
            answer.render(Agent::ClaudeCode, Event::PreToolUse).trim(),
            r#"{"hookSpecificOutput":{"hookEventName":"PreToolUse","updatedInput":{"command":"x"}}}"#
        );
    }
}
