//! The three programs at a path that stays, so that no hook or unit points into a build folder.

use std::{
    env,
    fs::{self, File},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::Context;
use confab_proto::{Paths, VERSION};

use crate::{file, ledger::Ledger};

pub const SERVICE: &str = "confabd";
pub const HOOK: &str = "confab-hook";
pub const CTL: &str = "confabctl";
pub const ALL: [&str; 3] = [SERVICE, HOOK, CTL];

/// A folder that holds the three programs, or is to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Programs {
    pub dir: PathBuf,
}

impl Programs {
    /// The ones beside the running program.
    pub fn running() -> anyhow::Result<Self> {
        let program = env::current_exe().and_then(fs::canonicalize);
        let mut dir = program.context("cannot find the running program")?;
        dir.pop();
        Ok(Self { dir })
    }

    /// Where `install` last put them, or else `~/.local/bin`.
    pub fn installed(paths: &Paths) -> anyhow::Result<Self> {
        Ok(Self::recorded(paths, &Ledger::load(paths)?))
    }

    pub(crate) fn recorded(paths: &Paths, ledger: &Ledger) -> Self {
        let dir = ledger.programs.clone().unwrap_or_else(|| paths.home.join(".local/bin"));
        // Without doubled slashes, which one agent takes for a comment.
        Self { dir: dir.components().collect() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    /// The first of the three that cannot be run.
    pub fn missing(&self) -> Option<PathBuf> {
        ALL.map(|name| self.path(name)).into_iter().find(|path| !is_program(path))
    }

    /// Makes these programs the installed ones, in `dest`, and says whether any there changed.
    pub fn install(&self, paths: &Paths, dest: &Self, version: &str) -> anyhow::Result<bool> {
        let changed = self.copy_to(dest)?;
        Ledger::update(paths, |ledger| {
            (ledger.programs, ledger.version) = (Some(dest.dir.clone()), version.into());
        })?;
        Ok(changed)
    }

    pub fn copy_to(&self, dest: &Self) -> anyhow::Result<bool> {
        // All are staged before any is replaced, so that a failure leaves a matching set.
        let mut staged = Vec::new();
        for name in ALL {
            let (from, to) = (self.path(name), dest.path(name));
            let source = File::open(&from).with_context(|| {
                format!("cannot read {}; keep Confab's three programs together", from.display())
            })?;
            if !is_copy(&from, &to) {
                let copy = file::stage(&to, source, 0o755);
                staged.push((copy.with_context(|| cannot_write(&to))?, to));
            }
        }
        let changed = !staged.is_empty();
        for (copy, to) in staged {
            file::publish(copy, &to).with_context(|| cannot_write(&to))?;
        }
        Ok(changed)
    }

    /// Installs these programs in the usual place, unless a newer version is there.
    pub fn install_if_needed(&self, paths: &Paths) -> anyhow::Result<bool> {
        let ledger = Ledger::load(paths)?;
        let dest = Self::recorded(paths, &ledger);
        if is_older(VERSION, &ledger.version) && dest.missing().is_none() {
            return Ok(false);
        }
        self.install(paths, &dest, VERSION)
    }

    /// Deletes the programs that `install` recorded, and returns their folder.
    pub fn uninstall(paths: &Paths) -> anyhow::Result<Option<PathBuf>> {
        let Some(dir) = Ledger::load(paths)?.programs else { return Ok(None) };
        ALL.iter().try_for_each(|name| file::remove(&dir.join(name)).map(drop))?;
        // The next `setup` is a first one again. Receipts stay for any file that we could not mend.
        Ledger::update(paths, |ledger| {
            *ledger =
                Ledger { receipts: std::mem::take(&mut ledger.receipts), ..Ledger::default() };
        })?;
        Ok(Some(dir))
    }
}

/// Compares major, minor and patch as numbers.
pub fn is_older(version: &str, than: &str) -> bool {
    let numbers = |version: &str| -> Vec<u64> {
        version.split(['.', '-', '+']).take(3).map(|part| part.parse().unwrap_or(0)).collect()
    };
    numbers(version) < numbers(than)
}

/// The folders on this process's `PATH`.
pub fn search_path() -> Vec<PathBuf> {
    env::var_os("PATH").map(|path| env::split_paths(&path).collect()).unwrap_or_default()
}

pub(crate) fn is_program(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

fn is_copy(original: &Path, other: &Path) -> bool {
    is_program(other) && matches!((fs::read(original), fs::read(other)), (Ok(a), Ok(b)) if a == b)
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}; choose a folder with `confabctl install --dest`", path.display())
}
