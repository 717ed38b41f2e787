//! Changes to one agent folder's files, worked out in memory before any is written.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};
use confab_proto::{Folder, Paths};

use crate::{
    file::{self, Change},
    ledger::Ledger,
    plan::Plan,
    programs::Programs,
    settings::{Format, Receipt, Settings},
};

/// A whole file is ours to replace for as long as it carries these words.
pub fn is_own_file(text: &str) -> bool {
    text.contains("Written by confabctl")
}

#[derive(Clone)]
pub struct Draft<'a> {
    pub folder: &'a Folder,
    pub plan: &'static Plan,
    pub ledger: Ledger,
    paths: &'a Paths,
    files: Vec<Change>,
}

impl<'a> Draft<'a> {
    pub fn new(paths: &'a Paths, folder: &'a Folder) -> anyhow::Result<Self> {
        let (plan, ledger) = (Plan::of(folder.agent), Ledger::load(paths)?);
        Ok(Self { folder, plan, ledger, paths, files: Vec::new() })
    }

    pub fn home(&self) -> &Path {
        &self.paths.home
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.dir.join(file)
    }

    /// The folder's path before links are resolved, if it is the one that no variable moved.
    pub fn standard_dir(&self) -> Option<PathBuf> {
        let dir = Folder::standard_dir(self.folder.agent, self.home());
        (self.paths.resolve(&dir) == self.folder.dir).then_some(dir)
    }

    /// The path at which `name` is or will be installed.
    pub fn program(&self, name: &str) -> anyhow::Result<String> {
        let path = Programs::recorded(self.paths, &self.ledger).path(name);
        path.into_os_string().into_string().map_err(|path| {
            anyhow!("{} is not UTF-8; run `confabctl install --dest DIR`", path.display())
        })
    }

    pub fn read(&self, path: &Path) -> anyhow::Result<Option<String>> {
        match self.files.iter().find(|change| change.path == path) {
            Some(change) => Ok(change.after.clone()),
            None => file::read(path),
        }
    }

    /// `None` deletes the file.
    pub fn write(
        &mut self,
        path: &Path,
        after: Option<String>,
        backup: bool,
    ) -> anyhow::Result<()> {
        let before = self.read(path)?;
        self.stage(Change { path: path.into(), before, after, backup })
    }

    fn stage(&mut self, new: Change) -> anyhow::Result<()> {
        if new.before != new.after {
            file::check_writable(&new.path)?;
        }
        match self.files.iter_mut().find(|change| change.path == new.path) {
            Some(change) => {
                (change.after, change.backup) = (new.after, change.backup || new.backup);
            }
            None => self.files.push(new),
        }
        Ok(())
    }

    pub fn has_own_file(&self, file: &str) -> anyhow::Result<bool> {
        Ok(self.read(&self.path(file))?.is_some_and(|text| is_own_file(&text)))
    }

    /// Writes or deletes a file that is wholly ours. One that the user made their own stays.
    pub fn set_own_file(&mut self, path: &Path, content: Option<String>) -> anyhow::Result<()> {
        if self.read(path)?.is_none_or(|text| is_own_file(&text)) {
            return self.write(path, content, false);
        }
        if content.is_some() {
            bail!("{} is not Confab's; move it away, then try again", path.display());
        }
        Ok(())
    }

    pub fn settings(&self, path: &Path) -> anyhow::Result<Settings> {
        self.parse(path, self.read(path)?.as_deref())
    }

    fn parse(&self, path: &Path, text: Option<&str>) -> anyhow::Result<Settings> {
        let mut receipt = Receipt::default();
        match (text, self.ledger.receipts.get(path)) {
            (None, _) => receipt.created = true,
            (Some(_), Some(kept)) => receipt.clone_from(kept),
            (Some(_), None) => {}
        }
        Settings::parse(Format::of(path), text.unwrap_or_default(), receipt)
            .map_err(|cause| left_alone(path, &cause))
    }

    pub fn edit<T>(
        &mut self,
        path: &Path,
        change: impl FnOnce(&mut Settings) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let before = self.read(path)?;
        let mut settings = self.parse(path, before.as_deref())?;
        let result = change(&mut settings).map_err(|cause| left_alone(path, &cause))?;
        let after =
            Some(settings.text()).filter(|text| !text.is_empty() || !settings.receipt.created);
        if after.is_none() || settings.receipt == Receipt::default() {
            self.ledger.receipts.remove(path);
        } else {
            self.ledger.receipts.insert(path.into(), settings.receipt);
        }
        // A file that vanishes held nothing of the user's.
        self.stage(Change { path: path.into(), before, backup: after.is_some(), after })?;
        Ok(result)
    }

    pub fn changes(&self) -> Vec<Change> {
        self.files.iter().filter(|change| change.before != change.after).cloned().collect()
    }

    /// Writes the changes, unless another program has changed one of their files meanwhile.
    pub fn commit(&self) -> anyhow::Result<()> {
        let changes = self.changes();
        changes.iter().try_for_each(Change::check_current)?;
        for change in &changes {
            let written = change.apply(&self.folder.dir);
            written.with_context(|| format!("cannot write {}", change.path.display()))?;
            Ledger::update(self.paths, |ledger| {
                ledger.receipts.remove(&change.path);
                let receipt = self.ledger.receipts.get(&change.path).cloned();
                ledger.receipts.extend(receipt.map(|receipt| (change.path.clone(), receipt)));
            })?;
        }
        Ledger::update(self.paths, |ledger| ledger.skills.clone_from(&self.ledger.skills))?;
        Ok(())
    }
}

fn left_alone(path: &Path, cause: &anyhow::Error) -> anyhow::Error {
    anyhow!("{} was left alone: {cause:#}; correct that, then try again", path.display())
}
