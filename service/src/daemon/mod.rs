//! The process: its start, its threads and its clean end.

mod instance;
mod listener;
mod logging;
mod memory;
mod process;

use std::{fs, process::ExitCode, sync::Arc, time::Duration};

use anyhow::Context;
use confab_archive::Archive;
use confab_proto::{Paths, VERSION, private};
use instance::Instance;
use listener::Listener;
pub use process::{spawn_background, take_lowest_priority};
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    Service,
    backend::Backends,
    capture::Capture,
    health::{Health, Problem, Subject},
    rpc,
    settings::SettingsFiles,
    upload::Uploads,
};

/// Long enough for the reply to `Stop` to leave. Streams that are still open are cut.
const LAST_REPLIES: Duration = Duration::from_millis(100);

pub fn main() -> ExitCode {
    match std::env::args_os().nth(1) {
        None => {}
        Some(flag) if flag == "--version" => {
            println!("confabd {VERSION}");
            return ExitCode::SUCCESS;
        }
        Some(_) => {
            eprintln!("confabd takes no arguments; manage it with `confabctl service`");
            return ExitCode::FAILURE;
        }
    }
    process::prepare();
    let outcome = Paths::from_env().and_then(|paths| {
        run(&paths).inspect_err(|error| {
            tracing::error!("{error:#}");
            fs::write(paths.start_failure(), format!("{error:#}")).ok();
        })
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("confabd: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(paths: &Paths) -> anyhow::Result<()> {
    for dir in [&paths.root, &paths.state] {
        private::create_dir(dir).with_context(|| format!("cannot use {}", dir.display()))?;
    }
    // Losing a race to start is an ordinary outcome.
    let Some(instance) = Instance::claim(paths)? else { return Ok(()) };
    let settings = SettingsFiles::new(paths.clone());
    logging::start(paths, settings.current().config.log_level.as_deref())?;
    let archive = Archive::open(&paths.archive())?;

    let (capture, hints) = Capture::new();
    let (uploads, nudges) = Uploads::new();
    let network = crate::backend::NetworkThread::start()?;
    let service = Arc::new(Service {
        paths: paths.clone(),
        started_at: confab_proto::now(),
        archive,
        settings,
        health: Health::default(),
        backends: Backends::new(network.handle()),
        capture,
        uploads,
        indexing: Default::default(),
        links: Default::default(),
        handoffs: Default::default(),
        ingest_queued: tokio::sync::Notify::new(),
        check_for_update: tokio::sync::Notify::new(),
        stop: tokio::sync::Notify::new(),
    });
    if let Some(path) = service.archive.set_aside_files().iter().max() {
        let message = format!("the archive was damaged, and was set aside as {}", path.display());
        let remedy = "sessions that are still on disk were archived again; that file holds the others, so keep it somewhere else";
        service.health.report(Subject::Archive, Problem::new(message, remedy));
    }

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let capturing = crate::capture::start(service.clone(), hints)?;
    let indexing = crate::index::start(service.clone())?;
    network.handle().spawn(crate::upload::dispatch(service.clone(), nudges));
    network.handle().spawn(crate::update::automatically(service.clone()));
    crate::upgrade::start(&service)?;
    network.handle().spawn(crate::ingest::send_queued(service.clone()));
    confab_proto::hook::missed::remove_old(paths);
    tracing::info!("confabd {VERSION} started");
    let served = runtime.block_on(serve(&service, &instance));

    service.capture.stop();
    service.indexing.stop();
    capturing.join().ok();
    indexing.join().ok();
    network.stop();
    runtime.shutdown_timeout(LAST_REPLIES);
    tracing::info!("confabd stopped");
    // The archive closes before the lock is released.
    drop(service);
    served
}

async fn serve(service: &Arc<Service>, instance: &Instance) -> anyhow::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut listener = Listener::bind(service.paths.socket())?;
    fs::remove_file(service.paths.start_failure()).ok();
    let (connections, incoming) = tokio::sync::mpsc::channel(64);
    let server = tokio::spawn(rpc::serve(service.clone(), incoming));
    tokio::select! {
        failure = listener.accept_into(connections) => return failure,
        ended = keep_house(service, instance) => ended?,
        () = service.stop.notified() => {}
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    drop(listener);
    tokio::time::timeout(LAST_REPLIES, server).await.ok();
    Ok(())
}

/// Returns when the service cannot go on.
async fn keep_house(service: &Service, instance: &Instance) -> anyhow::Result<()> {
    let mut memory = memory::Memory::new();
    while instance.is_ours() {
        anyhow::ensure!(
            !service.archive.is_damaged(),
            "the archive is damaged; the next start sets it aside"
        );
        memory.return_if_at_rest(&service.archive);
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    tracing::warn!("our files were removed");
    Ok(())
}
