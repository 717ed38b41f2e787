//! `version`.

use clap::Args;
use confab_proto::VERSION;
use serde_json::json;

use crate::Context;

#[derive(Args)]
pub struct Version {}

impl Version {
    pub fn run(self, context: &Context) -> anyhow::Result<()> {
        // The release build sets these.
        let (commit, built) = (option_env!("CONFAB_COMMIT"), option_env!("CONFAB_BUILT"));
        context.report(&json!({ "version": VERSION, "commit": commit, "built": built }), |_| {
            match commit.zip(built) {
                Some((commit, built)) => {
                    outln!("confab {VERSION} (commit: {commit}, built: {built})")
                }
                None => outln!("confab {VERSION}"),
            }
        })
    }
}
