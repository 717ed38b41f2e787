//! `confab-hook`: the shim that the agents run.

fn main() {
    confab_client::shim::main();
}
