//! `doctor`.

use clap::Args;
use confab_client::Client;
use confab_proto::{
    Environment,
    rpc::{Check, DiagnoseRequest},
};
use serde_json::json;

use crate::{
    Context, Reported,
    output::{self, BAD, BOLD, GOOD, printable},
};

#[derive(Args)]
pub struct Doctor {}

impl Doctor {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let failed = |finding: String, remedy: &str| {
            vec![Check { subject: "service".into(), finding, remedy: Some(remedy.into()) }]
        };
        let paths = &context.paths;
        // A check must not undo the user's `service stop`.
        let checks = if paths.stop_marker().exists() && Client::connect(paths).await.is_err() {
            failed("it was stopped, so nothing is captured".into(), "run `confabctl service start`")
        } else {
            diagnose(context).await.unwrap_or_else(|error| {
                failed(crate::describe(&error), "correct that; `confabctl service logs` has more")
            })
        };
        let failures = checks.iter().filter(|check| check.remedy.is_some()).count();
        context.report(&json!({ "ok": failures == 0, "checks": checks }), |_| {
            for Check { subject, finding, remedy } in &checks {
                let (style, verdict) =
                    if remedy.is_none() { (GOOD, "ok  ") } else { (BAD, "FAIL") };
                let (subject, finding) = (printable(subject), printable(finding));
                outln!("{style}{verdict}{style:#}  {BOLD}{subject}{BOLD:#}: {finding}");
                if let Some(remedy) = remedy {
                    outln!("      fix: {}", printable(remedy));
                }
            }
            match failures {
                0 => outln!("\nEverything works."),
                _ => outln!("\n{} failed.", output::count(failures as u64, "check")),
            }
        })?;
        anyhow::ensure!(failures == 0, Reported);
        Ok(())
    }
}

async fn diagnose(context: &Context) -> anyhow::Result<Vec<Check>> {
    let request = DiagnoseRequest { environment: Environment::of_this_process().0 };
    Ok(context.client().await?.doctor().diagnose(request).await?.into_inner().checks)
}
