//! The entry that offers `confabctl mcp` to an agent.

use std::path::PathBuf;

use anyhow::bail;
use serde_json::{Value, json};

use crate::{command::has_name, draft::Draft, plan::Mcp, programs};

pub const NAME: &str = "confab";

impl Mcp {
    pub fn entry(&self, program: &str) -> Value {
        let mut entry = self.kind.map_or_else(|| json!({}), |kind| json!({ "type": kind }));
        if self.command_is_list {
            entry["command"] = json!([program, "mcp"]);
        } else {
            entry["command"] = json!(program);
            entry["args"] = json!(["mcp"]);
        }
        if self.lists_tools {
            entry["tools"] = json!(["*"]);
        }
        entry
    }

    fn is_ours(&self, entry: &Value) -> bool {
        let program = if self.command_is_list { &entry["command"][0] } else { &entry["command"] };
        program.as_str().filter(|program| has_name(program, programs::CTL)).is_some_and(|program| {
            let ours = self.entry(program);
            entry["command"] == ours["command"] && entry["args"] == ours["args"]
        })
    }
}

impl Draft<'_> {
    pub fn set_mcp(&mut self, present: bool) -> anyhow::Result<()> {
        let mcp = &self.plan.mcp;
        let wanted = mcp.entry(&self.program(programs::CTL)?);
        let mut files: Vec<PathBuf> = mcp.files.iter().map(|file| self.path(file)).collect();
        if mcp.beside_standard_folder && self.standard_dir().is_some() {
            files.extend(mcp.files.iter().map(|file| self.home().join(file)));
        }
        let first = files.iter().position(|file| file.exists()).unwrap_or(files.len() - 1);
        for (index, file) in files.iter().enumerate() {
            // Which of those two the agent reads depends on how it is started.
            let is_read = index == first || mcp.beside_standard_folder && file.exists();
            let (path, present) = ([mcp.key, NAME], present && is_read);
            self.edit(file, |settings| match (settings.get(&path), present) {
                (None, true) => settings.insert(&path, &wanted),
                (Some(entry), false) if mcp.is_ours(entry) => settings.remove(&path),
                (_, false) => Ok(()),
                (Some(entry), true) if !mcp.is_ours(entry) => {
                    bail!("another MCP server is named `{NAME}`")
                }
                // What the user added to our entry stays.
                (Some(entry), true) if entry["command"] == wanted["command"] => Ok(()),
                (Some(_), true) => {
                    settings.replace(&[mcp.key, NAME, "command"], &wanted["command"])
                }
            })?;
        }
        Ok(())
    }
}
