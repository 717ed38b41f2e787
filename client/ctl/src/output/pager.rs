//! Long output: through the user's pager on a terminal, and straight out anywhere else.

use std::{
    env,
    io::{self, IsTerminal, Write},
    process::{Child, Command, Stdio},
};

use anstream::{AutoStream, ColorChoice, adapter::strip_str};
use tokio::signal::unix::{SignalKind, signal};

/// Dropping it waits until the user has left the pager.
pub struct Pager(Option<Child>);

impl Pager {
    pub fn start(is_wanted: bool) -> Self {
        Self((is_wanted && io::stdout().is_terminal()).then(spawn).flatten())
    }

    /// Waits while the user is reading, and returns `false` once they have left.
    pub fn write(&mut self, text: &str) -> bool {
        let Some(input) = self.0.as_mut().and_then(|pager| pager.stdin.as_mut()) else {
            out!("{text}");
            return true;
        };
        match AutoStream::choice(&io::stdout()) {
            ColorChoice::Never => input.write_all(strip_str(text).to_string().as_bytes()).is_ok(),
            _ => input.write_all(text.as_bytes()).is_ok(),
        }
    }
}

impl Drop for Pager {
    fn drop(&mut self) {
        if let Some(pager) = &mut self.0 {
            pager.wait().ok();
        }
    }
}

/// `None` when `PAGER` is empty or names nothing that runs.
fn spawn() -> Option<Child> {
    let words = shlex::split(&env::var("PAGER").unwrap_or_else(|_| "less".into()))?;
    let (program, arguments) = words.split_first()?;
    // Colour always; by default, also leave at once if one screen holds it all.
    let options = format!("-R {}", env::var("LESS").unwrap_or_else(|_| "-FX".into()));
    let mut command = Command::new(program);
    // What we write is UTF-8 in any locale.
    command.env("LESSCHARSET", "utf-8");
    let pager = command.args(arguments).env("LESS", options).stdin(Stdio::piped()).spawn().ok()?;
    // Ctrl-C is the pager's now. If it ended us, the shell and the pager would share the terminal.
    signal(SignalKind::interrupt()).ok();
    Some(pager)
}
