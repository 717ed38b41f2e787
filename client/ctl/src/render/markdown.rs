//! A session as a Markdown document, with each subagent in a quotation.

use std::fmt::Write;

use super::{
    Block, Heading, Layout, gist,
    prose::{self, code_span, fenced, literal},
    tool::Tool,
};
use crate::output::printable;

const FOLDED_CHARS: usize = 120;

pub struct Markdown {
    unfold: bool,
    agent: &'static str,
    depth: usize,
    /// Whether the agent has been named since the last prompt.
    is_agent_named: bool,
}

impl Markdown {
    pub fn new(unfold: bool) -> Self {
        Self { unfold, agent: "", depth: 0, is_agent_named: false }
    }

    fn paragraph(&self, text: &str, out: &mut String) {
        let quote = "> ".repeat(self.depth);
        out.extend([quote.trim_end(), "\n"]);
        text.lines().for_each(|line| out.extend([&quote, line, "\n"]));
    }

    fn agent_says(&mut self, text: &str, out: &mut String) {
        if self.depth == 0 && !std::mem::replace(&mut self.is_agent_named, true) {
            self.paragraph(&format!("## {}", self.agent), out);
        }
        self.paragraph(text, out);
    }

    fn aside(&self, label: &str, text: &str) -> String {
        match self.unfold {
            true => format!("*{label}*\n\n{}", fenced(text, "")),
            false => format!("*{label}:* {}", code_span(&gist(text, FOLDED_CHARS))),
        }
    }

    fn tool(&self, tool: &Tool) -> String {
        let mark = if tool.input.is_some() { '▸' } else { '↳' };
        let (name, summary) = (literal(&tool.name), code_span(&tool.summary(FOLDED_CHARS)));
        let mut text = format!("{mark} **{name}** {summary} {}", tool.outcome());
        text.truncate(text.trim_end().len());
        if self.unfold {
            for part in tool.parts() {
                let (label, code) = (literal(&part.label), fenced(&part.text, &part.language));
                write!(text, "\n\n*{label}*\n\n{code}").ok();
            }
        }
        text
    }

    /// The quotation's marks shift the tab stops, and with them what counts as a block of code.
    fn prose(&self, text: &str) -> String {
        match self.depth {
            0 => prose::markdown(text),
            _ => prose::markdown(&text.replace('\t', "    ")),
        }
    }
}

impl Layout for Markdown {
    fn heading(&mut self, heading: &Heading, out: &mut String) -> anyhow::Result<()> {
        self.agent = heading.agent();
        writeln!(out, "# {}\n", literal(&printable(heading.title())))?;
        for (name, value) in heading.facts() {
            writeln!(out, "- {name}: {}", literal(&printable(&value)))?;
        }
        Ok(())
    }

    fn block(&mut self, block: &Block, out: &mut String) -> anyhow::Result<()> {
        match block {
            Block::Prompt { text, time, is_task } => {
                self.is_agent_named &= is_task;
                let time = time.as_ref().map(|time| format!(", {time}")).unwrap_or_default();
                let who = if *is_task { "*Task*".into() } else { format!("## User{time}") };
                self.paragraph(&format!("{who}\n\n{}", self.prose(text)), out);
            }
            Block::Reply(text) => self.agent_says(&self.prose(text), out),
            Block::Thinking(text) => self.agent_says(&self.aside("Thinking", text), out),
            Block::Event(text) => self.paragraph(&self.aside("Event", text), out),
            Block::Tool(tool) => self.agent_says(&self.tool(tool), out),
            Block::SubagentStart(id) => {
                self.paragraph(&format!("> **Subagent** {}", code_span(id)), out);
                self.depth += 1;
            }
            Block::SubagentEnd => self.depth -= 1,
        }
        Ok(())
    }
}
