//! Writes a conversation in the backend's condensed form: what was said and which tools ran, with
//! no tool's input or output.

use std::collections::{HashMap, VecDeque};

use confab_agents::{Entry, EntryKind};

const OPENING: &str = "<transcript>\n";
const CLOSING: &str = "</transcript>";

pub fn is_empty(transcript: &str) -> bool {
    transcript.trim_start_matches(OPENING).trim_end_matches(CLOSING).is_empty()
}

pub struct Condensed {
    max_chars: usize,
    /// The last ones, each with its number of characters.
    elements: VecDeque<(String, usize)>,
    kept_chars: usize,
    total_chars: usize,
    last_id: u64,
    tools_by_call: HashMap<String, String>,
}

impl Condensed {
    /// With a limit, only the end is kept.
    pub fn new(max_chars: Option<usize>) -> Self {
        Self {
            max_chars: max_chars.unwrap_or(usize::MAX),
            elements: VecDeque::new(),
            kept_chars: 0,
            total_chars: 0,
            last_id: 0,
            tools_by_call: HashMap::new(),
        }
    }

    pub fn add(&mut self, entry: Entry) {
        let text = || escape(entry.text.trim());
        let (tag, content) = match entry.kind {
            EntryKind::Prompt => ("user", text()),
            EntryKind::Event => ("event", text()),
            EntryKind::Reply => ("assistant", text()),
            EntryKind::Thinking => ("assistant", format!("<thinking>{}</thinking>", text())),
            EntryKind::ToolCall { call_id, name } => {
                let content = format!("<tools_called>{}</tools_called>", escape(&name));
                self.tools_by_call.insert(call_id, name);
                ("assistant", content)
            }
            EntryKind::ToolResult { call_id, failed, .. } => {
                let tool = quoted(&self.tools_by_call.remove(&call_id).unwrap_or_default());
                let status = if failed { "error" } else { "success" };
                ("tool_results", format!("  <result tool={tool} status=\"{status}\"/>"))
            }
        };
        self.last_id += 1;
        let subagent = entry.subagent_id.map(|id| format!(" subagent={}", quoted(&id)));
        let (id, subagent) = (self.last_id, subagent.unwrap_or_default());
        let element = format!("<{tag} id=\"{id}\"{subagent}>\n{content}\n</{tag}>\n");
        let chars = element.chars().count();
        self.elements.push_back((element, chars));
        self.kept_chars += chars;
        self.total_chars += chars;
        while self.kept_chars > self.max_chars && self.elements.len() > 1 {
            self.kept_chars -= self.elements.pop_front().map_or(0, |(_, chars)| chars);
        }
    }

    pub fn finish(self) -> String {
        let excess = self.kept_chars.saturating_sub(self.max_chars);
        let kept: String =
            self.elements.iter().flat_map(|(element, _)| element.chars()).skip(excess).collect();
        let (shown, total) = (self.kept_chars - excess, self.total_chars);
        let notice = match shown < total {
            true => format!("[Transcript truncated: the last {shown} of {total} characters]\n"),
            false => String::new(),
        };
        format!("{notice}{OPENING}{kept}{CLOSING}")
    }
}

/// So that no text can pass for a turn of the conversation.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", escape(text).replace('"', "&quot;"))
}
