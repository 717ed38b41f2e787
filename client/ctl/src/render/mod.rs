//! Turns a session into text, Markdown, HTML or JSON, piece by piece as its entries arrive.
//!
//! In every format, what a transcript says stays text: it can neither drive a terminal nor add
//! markup of its own to a page.

mod blocks;
mod highlight;
mod html;
mod json;
mod markdown;
mod prose;
mod text;
mod tool;

use confab_proto::{
    Agent,
    rpc::{Entry, SessionSummary},
};
pub use html::Html;
pub use json::{Json, JsonLines};
pub use markdown::Markdown;
pub use text::Text;

use self::blocks::{Block, Blocks};
use crate::output::{clip, local_time};

/// Each method adds to `out`.
pub trait Render {
    fn start(&mut self, heading: &Heading, out: &mut String) -> anyhow::Result<()>;
    fn entry(&mut self, entry: Entry, out: &mut String) -> anyhow::Result<()>;
    fn finish(&mut self, out: &mut String) -> anyhow::Result<()>;
}

/// A format for people, which shows a tool call together with its result.
pub trait Layout {
    fn heading(&mut self, heading: &Heading, out: &mut String) -> anyhow::Result<()>;
    fn block(&mut self, block: &Block, out: &mut String) -> anyhow::Result<()>;
    fn ending(&self) -> &'static str {
        ""
    }
}

pub fn laid_out(layout: impl Layout + 'static) -> Box<dyn Render> {
    Box::new(LaidOut(layout, Blocks::default()))
}

struct LaidOut<L>(L, Blocks);

impl<L: Layout> Render for LaidOut<L> {
    fn start(&mut self, heading: &Heading, out: &mut String) -> anyhow::Result<()> {
        self.0.heading(heading, out)
    }

    fn entry(&mut self, entry: Entry, out: &mut String) -> anyhow::Result<()> {
        self.1.take(entry).iter().try_for_each(|block| self.0.block(block, out))
    }

    fn finish(&mut self, out: &mut String) -> anyhow::Result<()> {
        self.1.finish().iter().try_for_each(|block| self.0.block(block, out))?;
        out.push_str(self.0.ending());
        Ok(())
    }
}

pub struct Heading {
    pub session: SessionSummary,
    /// The ids of its commits and the URLs of its pull requests.
    pub links: Vec<String>,
}

impl Heading {
    fn title(&self) -> &str {
        if self.session.title.is_empty() { &self.session.id } else { &self.session.title }
    }

    /// The agent's name as people write it.
    fn agent(&self) -> &'static str {
        self.session.agent.parse().map_or("Agent", Agent::title)
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        let session = self.session.clone();
        let facts = [
            ("Agent", Some(self.agent().into())),
            ("Model", session.model),
            ("Project", session.project),
            ("Branch", session.branch),
            ("Started", session.started_at.map(local_time)),
            ("Session", Some(session.id)),
        ];
        let known = facts.into_iter().filter_map(|(name, value)| Some((name, value?)));
        known.chain(self.links.iter().map(|link| ("Made", link.clone()))).collect()
    }
}

/// The start of `text`, on one line.
fn gist(text: &str, max_chars: usize) -> String {
    let start = &text[..text.floor_char_boundary(16 * max_chars)];
    clip(&Vec::from_iter(start.split_whitespace()).join(" "), max_chars)
}
