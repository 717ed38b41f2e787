//! Reads a tool call. The agents have the same tools under different names.

use std::path::PathBuf;

use serde_json::value::RawValue;

use super::{Payload, payload::lossy_string};

/// Our name for each common tool, and what the agents call it, in any case.
const COMMON_TOOLS: [(&str, &[&str]); 9] = [
    ("Bash", &["bash", "shell", "run_shell_command"]),
    ("Read", &["read", "read_file", "view"]),
    ("Write", &["write", "write_file", "create"]),
    ("Edit", &["edit", "multiedit", "notebookedit", "replace", "apply_patch", "patch"]),
    ("Grep", &["grep", "grep_search", "search_file_content", "rg"]),
    ("Glob", &["glob"]),
    ("WebFetch", &["webfetch", "web_fetch"]),
    ("WebSearch", &["websearch", "web_search", "google_web_search"]),
    ("Agent", &["agent", "task", "subagent", "invoke_agent", "spawn_agent"]),
];

const PATCH_HEADERS: [&str; 4] =
    ["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];

#[derive(Debug)]
pub struct ToolCall<'a> {
    /// The agent's own name for the tool.
    pub name: String,
    /// Not every agent gives one.
    pub id: Option<String>,
    pub input: Option<&'a RawValue>,
    /// Present after the call. Its shape is the agent's own.
    pub output: Option<&'a RawValue>,
}

impl ToolCall<'_> {
    /// The name that this tool has under every agent, or else the agent's own.
    pub fn common_name(&self) -> &str {
        let is_this = |name: &&str| self.name.eq_ignore_ascii_case(name);
        let common = COMMON_TOOLS.iter().find(|(_, names)| names.iter().any(is_this));
        common.map_or(&self.name, |(common, _)| common)
    }

    /// The command line, if this is a call of the agent's shell tool.
    pub fn shell_command(&self) -> Option<String> {
        (self.common_name() == "Bash").then(|| self.argument(&["command"]))?
    }

    /// The folder that a shell call names for itself, which may be relative to the session's.
    pub fn shell_dir(&self) -> Option<PathBuf> {
        self.argument(&["cwd", "workdir", "dir_path", "working_directory"]).map(PathBuf::from)
    }

    /// The files that the call names, as it spells them. A patch may name several.
    pub fn files(&self) -> Vec<String> {
        if !self.name.ends_with("patch") {
            let names = ["file_path", "filePath", "notebook_path", "path"];
            return self.argument(&names).into_iter().collect();
        }
        let patch = self.argument(&["command", "patchText", "input"]);
        let patch = patch.or_else(|| lossy_string(self.input?.get())).unwrap_or_default();
        let file = |line: &str| {
            let path = PATCH_HEADERS.iter().find_map(|header| line.trim().strip_prefix(header));
            path.map(str::to_owned)
        };
        patch.lines().filter_map(file).collect()
    }

    /// The first of the input's `names` that holds text.
    pub fn argument(&self, names: &[&str]) -> Option<String> {
        Payload::parse(self.input?.get())?.text(names)
    }

    /// What the call printed, or the text blocks of an MCP tool's result.
    pub fn output_text(&self) -> String {
        self.output.map(|output| text_in(output, 3)).unwrap_or_default()
    }
}

fn text_in(json: &RawValue, depth: u8) -> String {
    const FIELDS: [&str; 8] = [
        "stdout",
        "stderr",
        "output",
        "llmContent",
        "textResultForLlm",
        "text_result_for_llm",
        "content",
        "text",
    ];
    let inner = |parts: Vec<&RawValue>| {
        let parts = parts.into_iter().filter(|_| depth > 0).map(|part| text_in(part, depth - 1));
        parts.collect::<Vec<_>>().join("\n")
    };
    let fields =
        |object: Payload| inner(FIELDS.iter().filter_map(|name| object.raw(&[name])).collect());
    if let Some(text) = lossy_string(json.get()) {
        // Cursor sends its result as a string of JSON.
        let wrapped = Payload::parse(&text).filter(|object| object.raw(&["exitCode"]).is_some());
        return wrapped.map(fields).unwrap_or(text);
    }
    match Payload::parse(json.get()) {
        Some(object) => fields(object),
        None => inner(serde_json::from_str(json.get()).unwrap_or_default()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_agents_output_gives_its_text() {
        for output in [
            json!("done"),
            json!({ "stdout": "done", "stderr": "", "interrupted": false }),
            json!({ "llmContent": "done", "returnDisplay": "other" }),
            json!({ "resultType": "success", "textResultForLlm": "done" }),
            json!({ "result_type": "success", "text_result_for_llm": "done" }),
            json!(r#"{"output":"done","exitCode":0}"#),
            json!([{ "type": "text", "text": "done" }]),
            json!({ "content": [{ "type": "text", "text": "done" }] }),
        ] {
            let text = json!({ "tool_name": "t", "tool_response": output }).to_string();
            assert_eq!(Payload::parse(&text).unwrap().tool().unwrap().output_text().trim(), "done");
        }
    }

    #[test]
    fn a_patch_is_an_edit_of_the_files_that_it_names() {
        let patch = "*** Begin Patch\n*** Update File: a b\n+*** Add File: no\n*** Add File: c\n";
        let text = json!({ "tool_name": "apply_patch", "tool_input": { "command": patch } });
        let text = text.to_string();
        let call = Payload::parse(&text).unwrap().tool().unwrap();
        assert_eq!((call.common_name(), call.shell_command()), ("Edit", None));
        assert_eq!(call.files(), ["a b", "c"]);
    }
}
