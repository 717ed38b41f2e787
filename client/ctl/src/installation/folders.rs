//! Which agent folders a command means, and how they enter the config.

use confab_installer::{HookState, Installer};
use confab_proto::{Agent, Environment, Folder, Paths, config::Config};

use crate::flags::Selection;

pub struct Folders {
    /// The ones that the flags or this shell's variables point at.
    pub named: Vec<Folder>,
    /// The other ones that the config knows.
    pub known: Vec<Folder>,
}

impl Folders {
    /// Every folder that the selection covers, whether or not it exists.
    pub fn all(paths: &Paths, selection: &Selection) -> anyhow::Result<Self> {
        let (config, environment) = (Config::load(paths)?, Environment::of_this_process());
        let mut folders = Self { named: Vec::new(), known: Vec::new() };
        for agent in selection.provider.map_or(Agent::ALL.to_vec(), |agent| vec![agent]) {
            let located = Folder::locate(agent, &paths.home, &environment);
            if let Some(dir) = &selection.config_dir {
                folders.named.push(located.moved_to(&paths.resolve(dir)));
                continue;
            }
            let standard = Folder::locate(agent, &paths.home, &Environment::default());
            for folder in config.folders(agent, &paths.home).into_iter().chain([standard]) {
                let same = |other: &Folder| other.agent == agent && other.dir == folder.dir;
                if !same(&located) && !folders.known.iter().any(same) {
                    folders.known.push(folder);
                }
            }
            folders.named.push(located);
        }
        Ok(folders)
    }

    /// The folders to add to: the detected agents', and any other that holds hooks of ours or of
    /// the Go client's. An agent that `--provider` names needs no detecting.
    pub fn in_use(paths: &Paths, selection: &Selection) -> anyhow::Result<Self> {
        let mut folders = Self::all(paths, selection)?;
        folders.named.retain(|folder| {
            selection.provider.is_some() || Installer::new(paths, folder).detects_agent()
        });
        folders.known = connected(paths, folders.known)?;
        Ok(folders)
    }

    /// The folders whose hooks are ours, and are wanted.
    pub fn ours(paths: &Paths) -> anyhow::Result<Vec<Folder>> {
        let mut folders = connected(paths, Self::all(paths, &Selection::default())?.list())?;
        folders.retain(|folder| {
            Installer::new(paths, folder)
                .hook_state()
                .is_ok_and(|state| state != HookState::GoClient)
        });
        Ok(folders)
    }

    pub fn list(&self) -> Vec<Folder> {
        let mut folders = [&self.named[..], &self.known].concat();
        folders.sort_by_key(|folder| folder.agent);
        folders
    }

    pub fn existing(&self) -> Vec<Folder> {
        self.list().into_iter().filter(|folder| folder.dir.exists()).collect()
    }
}

/// A file that cannot be read may hold hooks, so it counts, and the edit reports it.
fn hook_state(paths: &Paths, folder: &Folder) -> HookState {
    Installer::new(paths, folder).hook_state().unwrap_or(HookState::Outdated)
}

fn connected(paths: &Paths, mut folders: Vec<Folder>) -> anyhow::Result<Vec<Folder>> {
    let config = Config::load(paths)?;
    folders.retain(|folder| {
        !config.is_disconnected(folder.agent, &folder.dir)
            && hook_state(paths, folder) != HookState::Missing
    });
    Ok(folders)
}

/// Adds `folder` to the config, and leaves it as connected as it was.
///
/// An agent's first folder becomes its default one, and so gets the top-level backend. That is
/// the folder which this shell's variables point at, unless it has a binding of its own or the
/// standard folder already holds hooks.
pub fn record(config: &mut Config, paths: &Paths, folder: &Folder) {
    let agent = folder.agent;
    if config.agent_folders.iter().all(|entry| entry.folder.agent != agent) {
        let standard = config.default_folder(agent, &paths.home);
        let located = Folder::locate(agent, &paths.home, &Environment::of_this_process());
        let is_bound = config.binding(&located).is_some();
        let default = if is_bound || hook_state(paths, &standard) != HookState::Missing {
            standard
        } else {
            located
        };
        config.record_folder(&default, true);
    }
    config.record_folder(folder, !config.is_disconnected(agent, &folder.dir));
}
