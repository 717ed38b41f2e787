//! A session for the terminal.

use std::{borrow::Cow, fmt::Write};

use anstyle::{AnsiColor, Style};

use super::{Block, Heading, Layout, gist, tool::Tool};
use crate::output::{BAD, BOLD, DIM, printable};

const USER: Style = AnsiColor::Cyan.on_default().bold();
const AGENT: Style = AnsiColor::Green.on_default().bold();
const SUBAGENT: Style = AnsiColor::Magenta.on_default();
const PLAIN: Style = Style::new();

const FOLDED_WIDTH_IN_A_PIPE: usize = 160;
const NARROWEST: usize = 30;

pub struct Text {
    unfold: bool,
    /// The terminal's. Text in a pipe is not wrapped.
    width: Option<usize>,
    agent: &'static str,
    depth: usize,
    /// Whether the agent has been named since the last prompt.
    is_agent_named: bool,
    /// Folded lines follow each other without a gap.
    is_after_folded: bool,
}

impl Text {
    pub fn new(unfold: bool, width: Option<usize>) -> Self {
        Self { unfold, width, agent: "", depth: 0, is_agent_named: false, is_after_folded: false }
    }

    /// The columns that are left beside the gutter and `taken` others.
    fn room(&self, taken: usize) -> usize {
        let width = self.width.unwrap_or(FOLDED_WIDTH_IN_A_PIPE);
        width.saturating_sub(2 * self.depth + taken).max(NARROWEST)
    }

    fn line(&self, text: impl std::fmt::Display, out: &mut String) {
        if self.depth > 0 {
            write!(out, "{SUBAGENT}{}{SUBAGENT:#}", "│ ".repeat(self.depth)).ok();
        }
        writeln!(out, "{text}").ok();
    }

    /// Each line carries its own style, because a pager can start at any of them.
    fn body(&self, text: &str, indent: &str, style: Style, out: &mut String) {
        let options = textwrap::Options::new(self.room(indent.len()))
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        for line in text.lines() {
            let pieces = match self.width {
                Some(_) => textwrap::wrap(line, &options),
                None => vec![Cow::from(line)],
            };
            for piece in pieces {
                self.line(format_args!("{indent}{style}{piece}{style:#}"), out);
            }
        }
    }

    fn gap(&mut self, is_folded: bool, out: &mut String) {
        if !(std::mem::replace(&mut self.is_after_folded, is_folded) && is_folded) {
            self.line("", out);
        }
    }

    fn agent_goes_on(&mut self, is_folded: bool, out: &mut String) {
        self.gap(is_folded, out);
        if self.depth == 0 && !std::mem::replace(&mut self.is_agent_named, true) {
            self.line(format_args!("{AGENT}{}{AGENT:#}", self.agent), out);
        }
    }

    fn aside(&self, mark: &str, text: &str, out: &mut String) {
        if self.unfold {
            self.body(&format!("{mark} {text}"), "", DIM, out);
        } else {
            self.body(&format!("{mark} {}", gist(text, self.room(mark.len() + 1))), "", DIM, out);
        }
    }

    fn tool(&self, tool: &Tool, out: &mut String) {
        let (name, outcome) = (&tool.name, tool.outcome());
        let mark = if tool.input.is_some() { '▸' } else { '↳' };
        let style = if tool.failed { BAD } else { DIM };
        let outcome = if outcome.is_empty() { outcome } else { format!(" ({outcome})") };
        let summary = match self.unfold {
            true => String::new(),
            false => format!(" {}", tool.summary(self.room(name.len() + outcome.len() + 3))),
        };
        self.line(
            format_args!("{mark} {BOLD}{name}{BOLD:#}{summary}{style}{outcome}{style:#}"),
            out,
        );
        if self.unfold {
            for part in tool.parts() {
                self.line(format_args!("  {DIM}{}{DIM:#}", part.label), out);
                self.body(&part.text, "    ", PLAIN, out);
            }
        }
    }
}

impl Layout for Text {
    fn heading(&mut self, heading: &Heading, out: &mut String) -> anyhow::Result<()> {
        self.agent = heading.agent();
        self.body(&printable(heading.title()), "", BOLD, out);
        for (name, value) in heading.facts() {
            writeln!(out, "{DIM}{name:<8}{DIM:#} {}", printable(&value))?;
        }
        Ok(())
    }

    fn block(&mut self, block: &Block, out: &mut String) -> anyhow::Result<()> {
        match block {
            Block::Prompt { text, time, is_task } => {
                self.gap(false, out);
                self.is_agent_named &= is_task;
                let who = if *is_task { "Task" } else { "User" };
                let time = time.as_ref().map(|time| format!("  {time}")).unwrap_or_default();
                self.line(format_args!("{USER}{who}{USER:#}{DIM}{time}{DIM:#}"), out);
                self.body(text, "", PLAIN, out);
            }
            Block::Reply(text) => {
                self.agent_goes_on(false, out);
                self.body(text, "", PLAIN, out);
            }
            Block::Thinking(text) => {
                self.agent_goes_on(!self.unfold, out);
                self.aside("▸ Thinking:", text, out);
            }
            Block::Event(text) => {
                self.gap(!self.unfold, out);
                self.aside("·", text, out);
            }
            Block::Tool(tool) => {
                self.agent_goes_on(!self.unfold, out);
                self.tool(tool, out);
            }
            Block::SubagentStart(id) => {
                self.line(format_args!("{SUBAGENT}╭ Subagent {id}{SUBAGENT:#}"), out);
                self.depth += 1;
            }
            Block::SubagentEnd => {
                self.depth -= 1;
                self.line(format_args!("{SUBAGENT}╰{SUBAGENT:#}"), out);
                self.is_after_folded = true;
            }
        }
        Ok(())
    }
}
