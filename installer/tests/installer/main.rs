//! The installer's edits, on real files in a scratch home.

mod agents;
mod files;
mod generated;
mod migration;
mod shapes;
mod skill;
mod trust;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use confab_installer::{Installer, Outcome, Step};
use confab_proto::{Agent, Environment, Folder, Paths};
use serde_json::Value;
use tempfile::TempDir;

const ADD: &[Step] = &[Step::AddHooks, Step::AddMcp];
const REMOVE: &[Step] = &[Step::RemoveHooks, Step::RemoveMcp];

struct Home {
    paths: Paths,
    folder: Folder,
    _scratch: TempDir,
}

impl Home {
    fn new(agent: Agent) -> Self {
        Self::named(agent, "home")
    }

    fn named(agent: Agent, name: &str) -> Self {
        let scratch = TempDir::new().unwrap();
        let home = scratch.path().canonicalize().unwrap().join(name);
        let paths = Paths::from_variables(|name| (name == "HOME").then(|| home.clone().into()));
        let folder = Folder::locate(agent, &home, &Environment::default());
        fs::create_dir_all(&folder.dir).unwrap();
        Self { paths: paths.unwrap(), folder, _scratch: scratch }
    }

    fn with(self, file: &str, text: &str) -> Self {
        self.write(file, text);
        self
    }

    fn installer(&self) -> Installer<'_> {
        Installer::new(&self.paths, &self.folder)
    }

    #[track_caller]
    fn apply(&self, steps: &[Step]) -> Outcome {
        let outcome = self.installer().apply(steps).unwrap();
        assert!(outcome.failures.is_empty(), "{:?} in {:?}", outcome.failures, self.files());
        outcome
    }

    /// The message of the one step that fails, which must have changed nothing.
    #[track_caller]
    fn refusal(&self, step: Step) -> String {
        let before = self.files();
        let outcome = self.installer().apply(&[step]).unwrap();
        assert_eq!(self.files(), before);
        format!("{:#}", outcome.failures[0].1)
    }

    fn path(&self, file: &str) -> PathBuf {
        self.folder.dir.join(file)
    }

    fn write(&self, file: &str, text: &str) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), text).unwrap();
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap()
    }

    fn json(&self, file: &str) -> Value {
        serde_json::from_str(&self.read(file)).unwrap()
    }

    fn program(&self, name: &str) -> String {
        format!("{}/.local/bin/{name}", self.paths.home.display())
    }

    /// Every file in the home, but for backups and Confab's own.
    fn files(&self) -> BTreeMap<PathBuf, String> {
        let mut files = BTreeMap::new();
        let mut pending = vec![self.paths.home.clone()];
        while let Some(path) = pending.pop() {
            if path.is_dir() && path != self.paths.root {
                pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
            } else if path.is_file() && !is_backup(&path) {
                let text = String::from_utf8_lossy(&fs::read(&path).unwrap()).into_owned();
                files.insert(path, text);
            }
        }
        files
    }

    /// Adding twice changes nothing more, and removing gives back every byte.
    #[track_caller]
    fn check_round_trip(&self) {
        let original = self.files();
        assert!(!self.apply(ADD).changes.is_empty());
        let added = self.files();
        assert!(self.apply(ADD).changes.is_empty(), "{added:?}");
        self.apply(REMOVE);
        assert_eq!(self.files(), original, "by way of {added:?}");
    }
}

fn is_backup(path: &Path) -> bool {
    path.to_string_lossy().contains(".confab-backup-")
}
