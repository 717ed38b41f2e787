//! The size-rotated log. It holds ids, paths and causes, and never transcript text or a key.

use std::{path::Path, sync::Mutex};

use anyhow::Context;
use confab_proto::Paths;
use logroller::{LogRollerBuilder, Rotation, RotationSize};
use tracing::Level;
use tracing_subscriber::{filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

pub fn start(paths: &Paths, level: Option<&str>) -> anyhow::Result<()> {
    let level = match level.map(str::to_ascii_lowercase).as_deref() {
        Some("debug") => Level::DEBUG,
        Some("warn" | "warning") => Level::WARN,
        Some("error") => Level::ERROR,
        _ => Level::INFO,
    };
    let file = LogRollerBuilder::new(paths.logs.as_path(), Path::new(Paths::LOG_NAME))
        .rotation(Rotation::SizeBased(RotationSize::MB(1)))
        .max_keep_files(5)
        .file_mode(0o600)
        .build()
        .with_context(|| format!("cannot write logs in {}", paths.logs.display()))?;
    let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(Mutex::new(file));
    // Only our own events: a library's may quote headers and bodies.
    let ours = Targets::new().with_target("confab", level);
    tracing_subscriber::registry().with(lines).with(ours).init();
    // A panic's message can quote the text that was being cut.
    std::panic::set_hook(Box::new(|panic| tracing::error!(at = ?panic.location(), "panicked")));
    Ok(())
}
