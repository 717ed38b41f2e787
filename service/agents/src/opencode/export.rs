//! Makes the files that OpenCode's own `import` reads. Confab never writes to its database.

use serde_json::json;

use super::{
    MESSAGES, ORIGINALS,
    line::{FOLLOWS, UNFINISHED_PARTS},
    stream_name,
};
use crate::{
    Facts, Import,
    json::{Builder, Object, decode},
};

/// One file for the session and one for each subagent, for the version that wrote it last.
pub fn imports(root: &str, facts: &Facts, streams: &[(&str, &[u8])]) -> Vec<Import> {
    let subagents = streams.iter().filter_map(|(name, _)| {
        name.strip_prefix("opencode/")?.strip_suffix(MESSAGES)?.strip_suffix('/')
    });
    let import = |id: &str| {
        let lines = |file| {
            let wanted = stream_name(root, id, file);
            streams.iter().find(|(name, _)| *name == wanted).map(|(_, lines)| decode(lines))
        };
        let directory = facts.cwd.as_deref().map(|cwd| cwd.to_string_lossy()).unwrap_or_default();
        let title = facts.title.as_ref().map(|title| &title.text).filter(|_| id == root);
        let created = facts.started_at.unwrap_or_default();
        let mut info = json!({
            "id": id,
            "projectID": "global",
            "title": title.map_or(id, String::as_str),
            "time": { "created": created, "updated": facts.active_at.unwrap_or(created) },
            "cost": 0,
            "tokens": { "input": 0, "output": 0, "reasoning": 0, "cache": { "read": 0, "write": 0 } },
        });
        if id != root {
            info["parentID"] = root.into();
        }
        let (lines, command): (_, &[&str]) = match lines(ORIGINALS) {
            Some(rows) => {
                info["location"] = json!({ "directory": directory });
                (rows, &["opencode", "session", "import"])
            }
            None => {
                (info["slug"], info["version"]) = (id.into(), "1".into());
                info["directory"] = directory.into();
                (lines(MESSAGES)?, &["opencode", "import"])
            }
        };
        let file =
            Builder::default().raw("info", info.to_string()).list("messages", &messages(&lines));
        Some(Import { file_name: format!("{id}.json"), bytes: file.finish().into_bytes(), command })
    };
    [root].into_iter().chain(subagents).filter_map(import).collect()
}

/// The messages that the session still has: none that was undone, and each only once.
fn messages(lines: &str) -> Vec<String> {
    let mut kept: Vec<(&str, String)> = Vec::new();
    for line in lines.lines().map(Object::parse) {
        let id = if line["info"].is_present() { line["info"].get("id") } else { line["id"] }.word();
        if line[FOLLOWS].is_present() {
            let survivor = kept.iter().rposition(|(id, _)| *id == line[FOLLOWS].word());
            kept.truncate(survivor.map_or(0, |index| index + 1));
        }
        kept.pop_if(|(last, _)| *last == id);
        kept.push((id, Builder::copy(&line).without(FOLLOWS).without(UNFINISHED_PARTS).finish()));
    }
    kept.into_iter().map(|(_, message)| message).collect()
}
