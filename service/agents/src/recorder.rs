//! Collects the items of one record, so that each agent's reader only says what it found.

use std::borrow::Cow;

use confab_proto::Millis;

use crate::{
    Carry, Entry, EntryKind, Facts, Item, Title, TitleRank, Usage,
    json::{Json, Object},
};

pub struct Recorder<'a> {
    items: &'a mut Vec<Item>,
    /// Given to everything that is recorded from here on.
    pub at: Option<Millis>,
    pub subagent_id: Option<String>,
}

impl<'a> Recorder<'a> {
    pub fn new(items: &'a mut Vec<Item>, at: Option<Millis>) -> Self {
        Self { items, at, subagent_id: None }
    }

    /// A prompt, reply, thought or event. A blank one is left out.
    pub fn say(&mut self, kind: EntryKind, text: impl AsRef<str> + Into<String>) {
        if !text.as_ref().trim().is_empty() {
            self.entry(kind, text.into());
        }
    }

    pub fn call(&mut self, call_id: &str, name: &str, input: impl Into<String>) {
        self.entry(
            EntryKind::ToolCall { call_id: call_id.into(), name: name.into() },
            input.into(),
        );
    }

    pub fn result(
        &mut self,
        call_id: &str,
        failed: bool,
        spawned: Option<String>,
        output: impl Into<String>,
    ) {
        let kind = EntryKind::ToolResult { call_id: call_id.into(), failed, spawned };
        self.entry(kind, output.into());
    }

    /// A call that failed before it used a token is left out.
    pub fn usage(&mut self, usage: Usage) {
        if [usage.input, usage.cache_read, usage.cache_write, usage.output] != [0; 4] {
            self.items.push(Item::Usage(Usage { at: self.at, ..usage }));
        }
    }

    /// What a subagent's record says of its folder or model is not about the session.
    pub fn facts(&mut self, facts: Facts) {
        if self.subagent_id.is_none() {
            let started_at = facts.started_at.or(self.at);
            let active_at = facts.active_at.or(self.at);
            self.items.push(Item::Facts(Facts { started_at, active_at, ..facts }));
        }
    }

    pub fn title(&mut self, text: Json<'_>, rank: TitleRank) {
        self.facts(Facts { title: Title::new(text.text(), rank), ..Facts::default() });
    }

    fn entry(&mut self, kind: EntryKind, text: String) {
        let subagent_id = self.subagent_id.clone();
        self.items.push(Item::Entry(Entry { kind, text, at: self.at, subagent_id }));
    }
}

/// The text of a tool call: the command of a shell tool, or else the whole input.
pub fn call_text<'a>(is_shell: bool, input: Json<'a>) -> Cow<'a, str> {
    let command = if is_shell { input.get("command").text() } else { input.text() };
    if command.is_empty() { input.raw().into() } else { command }
}

/// Records a content block in the shape of Anthropic's API, as a model wrote it.
pub fn model_block(block: &Object<'_>, shell_tool: &str, out: &mut Recorder<'_>) {
    match block["type"].word() {
        "text" => out.say(EntryKind::Reply, block["text"].text()),
        "thinking" => out.say(EntryKind::Thinking, block["thinking"].text()),
        "tool_use" | "server_tool_use" => {
            let name = block["name"].word();
            out.call(block["id"].word(), name, call_text(name == shell_tool, block["input"]));
        }
        _ => {}
    }
}

/// Whether a line of `output` is `label` and an exit code other than 0.
pub fn has_failing_status(output: &str, label: &str) -> bool {
    let mut codes = output.lines().filter_map(|line| line.strip_prefix(label)?.parse::<i32>().ok());
    codes.next_back().is_some_and(|code| code != 0)
}

/// A string that a reader remembered, or an empty one.
pub fn recall<'a>(carry: &'a Carry, name: &str) -> &'a str {
    carry.get(name).and_then(|value| value.as_str()).unwrap_or_default()
}

/// What lies between the first `<tag>` and the last `</tag>`.
pub fn tagged<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(&format!("<{tag}>"))?;
    Some(rest.rsplit_once(&format!("</{tag}>"))?.0)
}

/// `text` without the blocks that an agent put in front of it, each wrapped in one of `tags`.
pub fn without_leading<'a>(text: &'a str, tags: &[&str]) -> &'a str {
    let after_block = |text: &'a str| {
        let (tag, rest) = text.trim_start().strip_prefix('<')?.split_once('>')?;
        let closing = tags.contains(&tag).then(|| format!("</{tag}>"))?;
        Some(rest.split_once(&closing)?.1.trim_start())
    };
    std::iter::successors(Some(text), |text| after_block(text)).last().unwrap_or(text)
}
