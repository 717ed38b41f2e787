//! What Confab's programs agree on: the gRPC schema, the agents' names and hook dialects, the
//! config file, and where the socket, the spool and the archive lie.
//!
//! The hook shim links this crate, so nothing here may need SQLite, TLS or a regex engine.

mod agent;
pub mod config;
mod exclusions;
mod folder;
pub mod hook;
mod ingest;
pub mod mcp;
mod note;
mod paths;
pub mod private;
mod repository;
pub mod spool;

pub use agent::Agent;
pub use exclusions::Exclusions;
pub use folder::{Environment, Folder};
pub use ingest::Ingest;
pub use note::NoteKind;
pub use paths::Paths;
pub use repository::Repository;

/// The version of all three programs.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Milliseconds since the Unix epoch: the one way a time is stored or sent.
pub type Millis = i64;

pub fn now() -> Millis {
    millis(std::time::SystemTime::now())
}

pub fn millis(time: std::time::SystemTime) -> Millis {
    time.duration_since(std::time::UNIX_EPOCH).map_or(0, |since| since.as_millis() as Millis)
}

/// Such as "5m ago".
pub fn ago(at: Millis) -> String {
    match now().saturating_sub(at).max(0) / 1000 {
        seconds @ ..60 => format!("{seconds}s ago"),
        seconds @ ..3600 => format!("{}m ago", seconds / 60),
        seconds @ ..86_400 => format!("{}h ago", seconds / 3600),
        seconds => format!("{}d ago", seconds / 86_400),
    }
}

/// What git needs of the user's shell to know who they are and what time they mean.
pub const GIT_USER_VARIABLES: [&str; 6] =
    ["EMAIL", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_NAME", "GIT_CONFIG_GLOBAL", "TZ", "XDG_CONFIG_HOME"];

/// An object's fields without the nulls. To an agent or a backend, null differs from absent.
pub fn without_nulls(object: serde_json::Value) -> serde_json::Map<String, serde_json::Value> {
    let serde_json::Value::Object(mut fields) = object else { return serde_json::Map::new() };
    fields.retain(|_, value| !value.is_null());
    fields
}

/// The messages and services in `schema/`.
pub mod rpc {
    tonic::include_proto!("confab.v1");

    /// The largest message that either side accepts: a hook payload and its envelope.
    pub const MAX_MESSAGE_BYTES: usize = crate::hook::MAX_PAYLOAD_BYTES + (1 << 20);
}
