//! What `confab-shell` finds in a line, and what a real shell makes of its rewrites.

mod finding;
mod hostile;
mod rewriting;

use confab_shell::Link;

const URL: &str = "https://confab.example/sessions/42";

fn link() -> Link {
    Link::new(URL).unwrap()
}
