//! `completion`.

use clap::{Args, CommandFactory};

#[derive(Args)]
pub struct Completion {
    shell: clap_complete::Shell,
}

impl Completion {
    pub fn run(self) -> anyhow::Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut super::Cli::command(), "confabctl", &mut script);
        out!("{}", String::from_utf8(script)?);
        Ok(())
    }
}
