//! Claude Code: `projects/<slug>/<id>.jsonl`, with subagents and side files in `<id>/` beside it.
//!
//! The file and its folder move to another slug when the session enters a worktree, so nothing
//! that names a stream or a part depends on the slug.

mod read;

use std::path::{Path, PathBuf};

use confab_proto::{Folder, hook::is_plain_id};

use crate::{
    Carry, Content, Finding, Format, Item, Role, Source, StreamSpec,
    files::{children, first_lines, is_uuid, names_below},
    json::Object,
};

pub struct ClaudeCode;

impl Format for ClaudeCode {
    fn uploads(&self) -> bool {
        true
    }

    fn roots(&self, folder: &Folder) -> Vec<PathBuf> {
        vec![projects(folder)]
    }

    fn session_paths(&self, folder: &Folder, id: &str, transcript: Option<&Path>) -> Vec<PathBuf> {
        let projects = projects(folder);
        let file = |project: &Path| project.join(format!("{id}.jsonl"));
        let claimed = transcript.and_then(|path| Some(projects.join(path.parent()?.file_name()?)));
        let mut found = Vec::from_iter(claimed);
        if !found.iter().any(|project| file(project).exists()) {
            found.extend(children(&projects).into_iter().filter(|project| file(project).exists()));
        }
        found.iter().flat_map(|project| [file(project), project.join(id)]).collect()
    }

    fn inspect(&self, folder: &Folder, path: &Path) -> anyhow::Result<Vec<Finding>> {
        let (id, source) = match names_below(&projects(folder), path)[..] {
            [_, name] => match (subagent_id(name), name.strip_suffix(".jsonl")) {
                // Older versions kept subagents beside the transcripts.
                (Some(subagent), _) => {
                    let line = first_lines(path)?.next().transpose()?.unwrap_or_default();
                    let id = Object::parse(&line)["sessionId"].word().to_owned();
                    (id, Source::lines(StreamSpec::subagent(name, subagent), path))
                }
                (None, Some(id)) => (id.into(), Source::lines(StreamSpec::transcript(name), path)),
                (None, None) => return Ok(Vec::new()),
            },
            [_, id, ref below @ ..] if is_uuid(id) || below.first() == Some(&"subagents") => {
                (id.into(), source_in_session_folder(below, path))
            }
            _ => return Ok(Vec::new()),
        };
        Ok(Vec::from_iter(is_plain_id(&id).then(|| Finding::of(id, source))))
    }

    fn read(&self, record: &[u8], carry: &mut Carry, items: &mut Vec<Item>) {
        read::record(record, carry, items);
    }

    fn title_markers(&self) -> &'static [&'static str] {
        &["\"customTitle\"", "\"aiTitle\"", "\"type\":\"summary\""]
    }

    fn resume_command(&self) -> &'static [&'static str] {
        &["claude", "--resume"]
    }
}

fn projects(folder: &Folder) -> PathBuf {
    folder.data.join("projects")
}

fn subagent_id(file_name: &str) -> Option<&str> {
    file_name.strip_prefix("agent-")?.strip_suffix(".jsonl")
}

fn source_in_session_folder(below: &[&str], path: &Path) -> Source {
    let relative = below.join("/");
    let stream = match *below {
        ["subagents", name] => subagent_id(name).map(|id| StreamSpec::subagent(name, id)),
        ["subagents", "workflows", _, "journal.jsonl"] => {
            Some(StreamSpec::new(&relative, Role::Journal).needing("workflow_journal"))
        }
        ["subagents", "workflows", _, name] => subagent_id(name)
            .map(|id| StreamSpec::subagent(&relative, id).needing("workflow_files")),
        _ => None,
    };
    match stream {
        Some(stream) => Source::lines(stream, path),
        None => Source::new(StreamSpec::new(relative, Role::Side), path, Content::Document),
    }
}
