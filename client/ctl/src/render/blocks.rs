//! Groups entries as people read them: each call with its result, each subagent as one stretch.

use std::collections::VecDeque;

use confab_proto::rpc::Entry;

use super::{gist, local_time, tool::Tool};
use crate::output::printable;

/// Calls made together wait for their results. Some agents record none, so the wait is bounded.
const MAX_WAITING_CALLS: usize = 32;

/// Its text is [`printable`].
pub enum Block {
    Prompt { text: String, time: Option<String>, is_task: bool },
    Reply(String),
    Thinking(String),
    Event(String),
    Tool(Tool),
    SubagentStart(String),
    SubagentEnd,
}

#[derive(Default)]
pub struct Blocks {
    /// In the order of the calls, each with its id.
    waiting: VecDeque<(String, Tool)>,
    /// The id and the tool of the last calls that were shown before their results came.
    unanswered: VecDeque<(String, String)>,
    /// The subagents that are open, the outermost first.
    subagents: Vec<String>,
    ready: Vec<Block>,
}

impl Blocks {
    /// Returns the blocks that `entry` completes.
    pub fn take(&mut self, entry: Entry) -> Vec<Block> {
        self.move_to(entry.depth as usize, &printable(entry.subagent_id()));
        let text = printable(entry.text.trim_end()).trim_start_matches('\n').to_owned();
        match entry.kind.as_str() {
            "tool_call" => {
                let name = gist(&printable(entry.tool()), 80);
                let call = Tool { name, input: Some(text), output: None, failed: false };
                self.waiting.push_back((entry.call_id().into(), call));
                self.release(self.waiting.len().saturating_sub(MAX_WAITING_CALLS));
            }
            "tool_result" => self.answer(entry.call_id(), text, entry.failed),
            kind => {
                self.release(self.waiting.len());
                self.ready.push(match kind {
                    "prompt" => Block::Prompt {
                        text,
                        time: entry.at.map(local_time),
                        is_task: entry.depth > 0,
                    },
                    "reply" => Block::Reply(text),
                    "thinking" => Block::Thinking(text),
                    _ => Block::Event(text),
                });
            }
        }
        std::mem::take(&mut self.ready)
    }

    pub fn finish(&mut self) -> Vec<Block> {
        self.release(self.waiting.len());
        self.move_to(0, "");
        std::mem::take(&mut self.ready)
    }

    fn answer(&mut self, call_id: &str, output: String, failed: bool) {
        let is_asking = |(id, call): &&mut (String, Tool)| id == call_id && call.output.is_none();
        if let Some((_, call)) = self.waiting.iter_mut().find(is_asking) {
            (call.output, call.failed) = (Some(output), failed);
            let answered = self.waiting.iter().take_while(|(_, call)| call.output.is_some());
            return self.release(answered.count());
        }
        self.release(self.waiting.len());
        let earlier = self.unanswered.iter().rfind(|(id, _)| id == call_id);
        let name = earlier.map_or("Tool", |(_, name)| name).into();
        self.ready.push(Block::Tool(Tool { name, input: None, output: Some(output), failed }));
    }

    fn release(&mut self, calls: usize) {
        for (id, call) in self.waiting.drain(..calls) {
            if call.output.is_none() {
                self.unanswered.push_back((id, call.name.clone()));
            }
            self.ready.push(Block::Tool(call));
        }
        self.unanswered.drain(..self.unanswered.len().saturating_sub(8 * MAX_WAITING_CALLS));
    }

    /// Closes and opens subagents until `id` is the innermost of `depth`.
    fn move_to(&mut self, depth: usize, id: &str) {
        let is_in_place = |open: &[String]| {
            open.len() == depth && open.last().is_none_or(|innermost| innermost == id)
        };
        while !is_in_place(&self.subagents) {
            self.release(self.waiting.len());
            if self.subagents.len() >= depth {
                self.subagents.pop();
                self.ready.push(Block::SubagentEnd);
            } else {
                self.subagents.push(id.into());
                self.ready.push(Block::SubagentStart(gist(id, 80)));
            }
        }
    }
}
