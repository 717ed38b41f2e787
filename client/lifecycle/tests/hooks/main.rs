//! Hooks files in a scratch home, with real scripts as handlers.

mod files;
mod running;
mod trust;

use std::{
    fs,
    future::pending,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use confab_lifecycle::{Firing, Hooks, log::Log};
use confab_proto::{
    Agent, Paths,
    hook::{Answer, Event},
};
use serde_json::{Value, json};

struct Home {
    _dir: tempfile::TempDir,
    paths: Paths,
    project: PathBuf,
}

impl Home {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let home = dir.path().canonicalize().unwrap();
        let paths = Paths::from_variables(|name| (name == "HOME").then(|| home.clone().into()));
        fs::create_dir_all(home.join("project/src")).unwrap();
        Self { _dir: dir, paths: paths.unwrap(), project: home.join("project") }
    }

    /// A home whose one hook runs `script` in a shell.
    fn with_hook(event: &str, settings: &str, script: &str) -> Self {
        let home = Self::new();
        home.write(".confab/hooks.toml", &(table(event, script) + settings));
        home
    }

    fn write(&self, name: impl AsRef<Path>, text: &str) {
        let path = self.paths.home.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        if text.starts_with("#!") {
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.project.join(name)).unwrap_or_default()
    }

    fn hooks(&self) -> Hooks {
        Hooks::load(&self.paths, &self.project)
    }

    fn log(&self) -> Log {
        Log::new(&self.paths)
    }

    fn fire(&self, event: Event) -> Answer {
        let call = json!({ "tool_name": "Bash", "tool_input": { "command": "ls" } });
        let is_tool = matches!(event, Event::PreToolUse | Event::PostToolUse);
        self.send(Agent::ClaudeCode, event, if is_tool { call } else { json!({}) })
    }

    fn send(&self, agent: Agent, event: Event, payload: Value) -> Answer {
        self.send_until(agent, event, payload, pending())
    }

    fn send_until(
        &self,
        agent: Agent,
        event: Event,
        mut payload: Value,
        cancelled: impl Future<Output = ()>,
    ) -> Answer {
        payload["session_id"] = "s1".into();
        let text = payload.to_string();
        let firing = Firing::new(agent, event, &text, &self.project).unwrap();
        let hooks = Hooks::load(&self.paths, firing.cwd());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(hooks.answer(&firing, cancelled, &|text| text.replace("hunter2", "…")))
    }
}

fn table(event: &str, script: &str) -> String {
    let argv = json!(["/bin/sh", "-c", script]);
    format!("[[hooks]]\nevent = \"{event}\"\n[[hooks.handlers]]\nargv = {argv}\n")
}

#[track_caller]
fn assert_has(text: &Option<String>, part: &str) {
    assert!(text.as_ref().is_some_and(|text| text.contains(part)), "{text:?} lacks {part:?}");
}
