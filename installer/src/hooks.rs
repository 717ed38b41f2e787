//! Adds, removes and inspects an agent folder's hooks, whichever form its plan gives them.

use std::path::PathBuf;

use serde_json::Value;

use crate::{
    command::{Owner, quote},
    draft::Draft,
    go_client,
    plan::{Entries, Hooks, Plugin},
    programs, trust,
};

/// The line of the plugin's source that names the shim.
const PLUGIN_PROGRAM: &str = "const PROGRAM: string = ";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookState {
    Installed,
    Missing,
    /// The Go client's hooks are there, and it uploads this folder's sessions.
    GoClient,
    /// Ours are there, but some are missing, changed, or name another program.
    Outdated,
    Untrusted,
}

impl HookState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Installed => "installed",
            Self::Missing => "missing",
            Self::GoClient => "Go client",
            Self::Outdated => "outdated",
            Self::Untrusted => "untrusted",
        }
    }
}

impl Draft<'_> {
    pub fn set_hooks(&mut self, present: bool) -> anyhow::Result<()> {
        match &self.plan.hooks {
            Hooks::Entries(entries) => self.set_entries(entries, present),
            Hooks::Plugin(plugin) => self.set_plugin(plugin, present),
        }
    }

    fn set_entries(&mut self, entries: &Entries, present: bool) -> anyhow::Result<()> {
        let (program, agent) = (quote(&self.program(programs::HOOK)?), self.folder.agent);
        let items: Vec<_> = entries
            .events()
            .map(|(event, name)| {
                (name, entries.item(entries.command(&program, agent, event), event))
            })
            .collect();
        let mut home = entries.file;
        if let Some(file) = entries.trust_file {
            let users = |file| -> anyhow::Result<bool> {
                let handlers = entries.handlers(&self.settings(&self.path(file))?);
                Ok(handlers.iter().any(|handler| handler.owner.is_none()))
            };
            if users(file)? && !users(entries.file)? {
                home = file;
            }
        }
        for file in hook_files(entries) {
            let wanted = if present && file == home { &items[..] } else { &[] };
            let (before, after) = self.edit(&self.path(file), |settings| {
                let before = entries.handlers(settings);
                entries.reconcile(settings, wanted)?;
                if before.iter().any(|handler| handler.owner == Some(Owner::GoClient)) {
                    go_client::MARKERS.iter().try_for_each(|line| settings.remove_comment(line))?;
                }
                Ok((before, entries.handlers(settings)))
            })?;
            if let Some(records) = entries.trust_file {
                for spelling in self.spellings(file) {
                    self.edit(&self.path(records), |records| {
                        trust::update(records, &spelling, &before, &after)
                    })?;
                }
            }
        }
        Ok(())
    }

    fn set_plugin(&mut self, plugin: &Plugin, present: bool) -> anyhow::Result<()> {
        let program = Value::from(self.program(programs::HOOK)?);
        let source = plugin.source.replacen(
            &format!("{PLUGIN_PROGRAM}\"{}\"", programs::HOOK),
            &format!("{PLUGIN_PROGRAM}{program}"),
            1,
        );
        self.set_own_file(&self.path(plugin.file), present.then_some(source))?;
        if self.has_go_plugin(plugin)? {
            self.write(&self.path(plugin.replaces.0), None, true)?;
        }
        Ok(())
    }

    pub fn refresh_plugin(&mut self) -> anyhow::Result<()> {
        match &self.plan.hooks {
            Hooks::Plugin(plugin) if self.has_own_file(plugin.file)? => {
                self.set_plugin(plugin, true)
            }
            _ => Ok(()),
        }
    }

    fn has_go_plugin(&self, plugin: &Plugin) -> anyhow::Result<bool> {
        let (file, export) = plugin.replaces;
        Ok(self.read(&self.path(file))?.is_some_and(|source| source.contains(export)))
    }

    /// The paths by which the agent may know `file`: it resolves links only in a moved folder.
    fn spellings(&self, file: &str) -> Vec<PathBuf> {
        let mut paths = vec![self.path(file)];
        paths.extend(self.standard_dir().map(|dir| dir.join(file)));
        paths.dedup();
        paths
    }

    pub fn hook_state(mut self) -> anyhow::Result<HookState> {
        let mut owners = Vec::new();
        let mut trusted = true;
        match &self.plan.hooks {
            Hooks::Plugin(plugin) => {
                owners.extend(self.has_go_plugin(plugin)?.then_some(Owner::GoClient));
                owners.extend(self.read(&self.path(plugin.file))?.map(|_| Owner::Confab));
            }
            Hooks::Entries(entries) => {
                let records = entries.trust_file.map(|file| self.settings(&self.path(file)));
                let records = records.transpose()?;
                for file in hook_files(entries) {
                    for handler in entries.handlers(&self.settings(&self.path(file))?) {
                        owners.extend(handler.owner);
                        if let (Some(_), Some(records)) = (handler.owner, &records) {
                            let on_record =
                                |path: &PathBuf| trust::is_trusted(records, path, &handler);
                            trusted &= self.spellings(file).iter().all(on_record);
                        }
                    }
                }
            }
        }
        Ok(match owners {
            _ if owners.is_empty() => HookState::Missing,
            _ if owners.contains(&Owner::GoClient) => HookState::GoClient,
            _ if !trusted => HookState::Untrusted,
            _ => {
                self.set_hooks(true)?;
                if self.changes().is_empty() { HookState::Installed } else { HookState::Outdated }
            }
        })
    }
}

fn hook_files(entries: &Entries) -> impl Iterator<Item = &'static str> {
    [entries.file].into_iter().chain(entries.trust_file)
}
