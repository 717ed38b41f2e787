//! `service`.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom},
    os::unix::fs::MetadataExt,
    time::Duration,
};

use anyhow::Context as _;
use clap::Subcommand;
use confab_client::{Client, ConnectError, launch};
use confab_installer::Manager;
use confab_proto::rpc::IdentifyRequest;
use serde_json::json;

use crate::{
    Context, Reported, installation,
    output::{self, printable},
};

#[derive(Subcommand)]
pub enum Service {
    /// Have systemd or launchd start the service at login and after a failure
    Install,
    /// Stop the service, and remove it from systemd or launchd
    Uninstall,
    /// Start the service
    Start,
    /// Stop the service, and keep hooks from starting it
    Stop,
    /// Stop the service and start it again
    Restart,
    /// Say whether the service is running, without starting it
    Status,
    /// Print the service's log
    Logs {
        /// How many of the last lines to print
        #[arg(short = 'n', long, value_name = "N", default_value_t = 50)]
        lines: usize,
        /// Keep printing new lines
        #[arg(short, long)]
        follow: bool,
    },
}

impl Service {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        match self {
            Self::Install => {
                let installed = installation::service::install(&context.paths).await?;
                context.report(&installed, |installed| installed.print(&context.paths))
            }
            Self::Uninstall => {
                launch::stop(&context.paths).await?;
                let unit = Manager::uninstall(&context.paths)?;
                context.report(&json!({ "running": false, "unit": unit }), |_| {
                    if let Some(unit) = &unit {
                        outln!("Removed {}.", output::tilde(unit, &context.paths.home));
                    }
                    outln!("confabd has stopped. Hooks will not start it; `confabctl service install` will.");
                })
            }
            Self::Start => start(context).await,
            Self::Stop => {
                let was_running = launch::stop(&context.paths).await?;
                context.report(&json!({ "running": false }), |_| {
                    let state = if was_running { "has stopped" } else { "was not running" };
                    outln!(
                        "confabd {state}. Hooks will not start it; `confabctl service start` will."
                    );
                })
            }
            Self::Restart => {
                launch::stop(&context.paths).await?;
                start(context).await
            }
            Self::Status => match Client::connect(&context.paths).await {
                Err(absent @ ConnectError::NotRunning) => {
                    context.report(&json!({ "running": false }), |_| outln!("{absent}"))?;
                    Err(Reported.into())
                }
                connected => report_running(context, &connected?).await,
            },
            Self::Logs { lines, follow } => logs(context, lines, follow).await,
        }
    }
}

async fn start(context: &Context) -> anyhow::Result<()> {
    report_running(context, &installation::service::connect(&context.paths).await?).await
}

async fn report_running(context: &Context, client: &Client) -> anyhow::Result<()> {
    let service = client.control().identify(IdentifyRequest {}).await?.into_inner();
    context.report(&json!({ "running": true, "service": service }), |_| {
        let started = output::ago(Some(service.started_at));
        outln!("confabd {} is running: pid {}, started {started}.", service.version, service.pid);
    })
}

async fn logs(context: &Context, lines: usize, follow: bool) -> anyhow::Result<()> {
    let path = context.paths.log_file();
    let (mut inode, mut offset) = (0, 0);
    let mut read_on = || -> std::io::Result<String> {
        let mut file = File::open(&path)?;
        // After a rotation the name is a new file's.
        if std::mem::replace(&mut inode, file.metadata()?.ino()) != inode {
            offset = 0;
        }
        file.seek(SeekFrom::Start(offset))?;
        let mut bytes = Vec::new();
        offset += file.read_to_end(&mut bytes)? as u64;
        Ok(String::from_utf8_lossy(&bytes).into())
    };
    let text = read_on()
        .with_context(|| format!("cannot read {}; has the service ever run?", path.display()))?;
    let last: Vec<_> = text.lines().skip(text.lines().count().saturating_sub(lines)).collect();
    context.report(&last, |last| last.iter().for_each(|line| outln!("{}", printable(line))))?;
    if !follow {
        return Ok(());
    }
    loop {
        tokio::time::sleep(Duration::from_millis(200)).await;
        out!("{}", printable(&read_on().unwrap_or_default()));
    }
}
