//! Words an answer in an agent's dialect.

use serde_json::{Map, Value, json};

use super::Event;
use crate::{Agent, rpc::HookReply, without_nulls};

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
    /// Whether this answers a tool call that failed, which Claude Code reports under its own name.
    pub after_failure: bool,
}

impl From<HookReply> for Answer {
    fn from(HookReply { context, notice, tool_input }: HookReply) -> Self {
        Self { context, notice, tool_input, ..Self::default() }
    }
}

impl Answer {
    /// Both answers in one. Texts add up, and a denial from either stands.
    pub fn and(self, other: Self) -> Self {
        let join = |a: Option<String>, b| a.into_iter().chain(b).reduce(|a, b| format!("{a}\n{b}"));
        Self {
            context: join(self.context, other.context),
            notice: join(self.notice, other.notice),
            tool_input: self.tool_input.or(other.tool_input),
            denial: self.denial.or(other.denial),
            after_failure: self.after_failure || other.after_failure,
        }
    }

    /// What to print. An empty answer gives the agent's neutral one.
    pub fn render(&self, agent: Agent, event: Event) -> String {
        let denial = self.denial.as_deref();
        let input = self.tool_input.as_deref().filter(|_| denial.is_none());
        let input = input.and_then(|text| serde_json::from_str::<Value>(text).ok());
        let context = self.context.as_deref().filter(|_| carries_context(agent, event));
        let notice = self.notice.as_deref();
        let failure = if self.after_failure { "Failure" } else { "" };
        let deny = denial.map(|_| "deny");
        // Codex and Cursor ignore a rewrite without "allow". In Codex it approves nothing; in
        // Cursor it may, which is why the service rewrites there only when the user opts in.
        let deny_or_rewrite = deny.or(input.as_ref().map(|_| "allow"));
        let answer = match agent {
            Agent::ClaudeCode | Agent::Codex => json!({
                "systemMessage": notice,
                "hookSpecificOutput": specific(format!("{event:?}{failure}"), json!({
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
                "continue": (event == Event::UserPromptSubmit).then_some(true),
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
        // Copilot shows the user only progress lines. One never precedes a denial, which a version
        // without them would then fail to read.
        let progress = notice.filter(|_| agent == Agent::Copilot && denial.is_none());
        let progress = progress.map(|text| json!({ "type": "progress", "message": text }));
        // Cursor blocks a tool call unless it gets JSON. The others keep any output as a record.
        let answer = (!answer.is_empty() || agent == Agent::Cursor).then_some(answer.into());
        progress.into_iter().chain(answer).map(|line: Value| format!("{line}\n")).collect()
    }
}

/// Whether `agent` passes context from `event` on to the model, and does nothing else with it.
pub fn carries_context(agent: Agent, event: Event) -> bool {
    match event {
        Event::SessionStart | Event::PostToolUse => true,
        Event::UserPromptSubmit => agent != Agent::Cursor,
        Event::PreToolUse => !matches!(agent, Agent::Cursor | Agent::Gemini),
        // Claude Code would go on with the turn after Stop, and reports an error after SessionEnd.
        Event::Stop | Event::SessionEnd => false,
    }
}

fn specific(event_name: String, fields: Value) -> Option<Map<String, Value>> {
    let mut fields = without_nulls(fields);
    (!fields.is_empty()).then(|| {
        fields.shift_insert(0, "hookEventName".into(), event_name.into());
        fields
    })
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
    fn a_denial_names_its_reason_and_drops_the_rewrite() {
        let (denial, tool_input) = (Some("why".into()), Some(r#"{"command":"x"}"#.into()));
        let answer = Answer { denial, tool_input, notice: Some("n".into()), ..Answer::default() };
        for agent in Agent::ALL {
            let text = answer.render(agent, Event::PreToolUse);
            assert!(serde_json::from_str::<Value>(&text).is_ok() && text.contains("why"), "{text}");
            assert!(!text.contains("allow") && !text.contains("command"), "{text}");
        }
    }

    #[test]
    fn context_never_follows_the_end_of_a_turn() {
        let answer = Answer { context: Some("go on".into()), ..Answer::default() };
        for agent in Agent::ALL {
            assert!(answer.render(agent, Event::SessionStart).contains("go on"));
            assert!(!answer.render(agent, Event::Stop).contains("go on"));
        }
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
