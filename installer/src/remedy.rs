//! The commands that messages tell the user to run, fit to paste into a shell.

use confab_proto::Folder;

use crate::quote;

/// The flags that choose this folder.
pub fn flags(folder: &Folder) -> String {
    format!("--provider {} --config-dir {}", folder.agent, quote(&folder.dir.to_string_lossy()))
}

/// Logs in to `url` for a folder with a binding of its own, or else for the default folders.
pub fn login(url: &str, bound: Option<&Folder>) -> String {
    let flags = bound.map(|folder| format!(" {}", flags(folder))).unwrap_or_default();
    format!("confabctl login --backend-url {}{flags}", quote(url))
}
