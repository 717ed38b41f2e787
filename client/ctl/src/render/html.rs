//! A session as one page that loads nothing and runs nothing.
//!
//! The templates escape every value. Only [`prose`] and [`highlight`] add markup to a transcript's
//! text, and the page's policy would stop whatever got past them.

use askama::Template;
use base64::{Engine, prelude::BASE64_STANDARD};
use sha2::{Digest, Sha256};

use super::{Block, Heading, Layout, gist, highlight, prose};
use crate::output::printable;

const STYLE: &str = include_str!("../../templates/page.css");

pub struct Html {
    pub unfold: bool,
}

#[derive(Template)]
#[template(path = "heading.html")]
struct HeadingTemplate<'a> {
    heading: &'a Heading,
    style_hash: String,
}

#[derive(Template)]
#[template(path = "block.html", whitespace = "suppress")]
struct BlockTemplate<'a> {
    item: &'a Block,
    open: &'static str,
}

impl Layout for Html {
    fn heading(&mut self, heading: &Heading, out: &mut String) -> anyhow::Result<()> {
        let style_hash = BASE64_STANDARD.encode(Sha256::digest(STYLE));
        out.push_str(&printable(&HeadingTemplate { heading, style_hash }.render()?));
        Ok(())
    }

    fn block(&mut self, item: &Block, out: &mut String) -> anyhow::Result<()> {
        let open = if self.unfold { " open" } else { "" };
        // Markdown's character references, such as `&#27;`, become controls only when rendered.
        out.extend([&printable(&BlockTemplate { item, open }.render()?), "\n"]);
        Ok(())
    }

    fn ending(&self) -> &'static str {
        "</main>\n</body>\n</html>\n"
    }
}
