//! The entries as they are, for programs.

use std::fmt::Write;

use confab_proto::rpc::Entry;

use super::{Heading, Render};
use crate::output::json_line;

/// One object, with `session`, `links` and `entries`.
#[derive(Default)]
pub struct Json {
    has_entries: bool,
}

impl Render for Json {
    fn start(&mut self, heading: &Heading, out: &mut String) -> anyhow::Result<()> {
        let (session, links) = (json_line(&heading.session)?, json_line(&heading.links)?);
        Ok(write!(out, "{{\n  \"session\": {session},\n  \"links\": {links},\n  \"entries\": [")?)
    }

    fn entry(&mut self, entry: Entry, out: &mut String) -> anyhow::Result<()> {
        let comma = if std::mem::replace(&mut self.has_entries, true) { "," } else { "" };
        Ok(write!(out, "{comma}\n    {}", json_line(&entry)?)?)
    }

    fn finish(&mut self, out: &mut String) -> anyhow::Result<()> {
        Ok(out.write_str("\n  ]\n}\n")?)
    }
}

/// One entry a line.
pub struct JsonLines;

impl Render for JsonLines {
    fn start(&mut self, _: &Heading, _: &mut String) -> anyhow::Result<()> {
        Ok(())
    }

    fn entry(&mut self, entry: Entry, out: &mut String) -> anyhow::Result<()> {
        Ok(writeln!(out, "{}", json_line(&entry)?)?)
    }

    fn finish(&mut self, _: &mut String) -> anyhow::Result<()> {
        Ok(())
    }
}
