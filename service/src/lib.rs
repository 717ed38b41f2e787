//! The per-user Confab service.
//!
//! [`capture`] copies the agents' files into the archive. [`upload`] reads the archive, redacts
//! and sends to a [`backend`] where [`policy`] allows. [`index`] reads it too, for search and
//! statistics. [`rpc`] answers hooks and `confabctl`. Each stage has its own threads, so that bulk
//! work never delays a hook's answer.

mod audience;
mod backend;
mod capture;
mod conversation;
mod daemon;
mod git;
mod handoff;
mod health;
mod index;
mod ingest;
mod links;
mod originals;
mod policy;
mod retrieval;
mod rpc;
mod settings;
mod stamp;
mod text;
mod update;
mod upgrade;
mod upload;
mod verify;

use confab_archive::Archive;
use confab_proto::{Millis, Paths};
pub use daemon::main;

/// What the stages share, and how each reaches the others.
struct Service {
    paths: Paths,
    started_at: Millis,
    archive: Archive,
    settings: settings::SettingsFiles,
    health: health::Health,
    backends: backend::Backends,
    capture: capture::Capture,
    uploads: upload::Uploads,
    indexing: index::Indexing,
    links: links::Links,
    handoffs: handoff::Handoffs,
    /// Notified when the metadata-only destination may have something to send.
    ingest_queued: tokio::sync::Notify,
    /// Notified to look for a release now.
    check_for_update: tokio::sync::Notify,
    /// Notified to shut down.
    stop: tokio::sync::Notify,
}
