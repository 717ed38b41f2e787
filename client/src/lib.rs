//! The typed client of the Confab service, and the hook shim.
//!
//! An agent runs the shim on every tool call, so this crate links no SQLite, TLS, regex engine or
//! command-line parser.

mod connection;
pub mod launch;
pub mod shim;
pub mod user_hooks;

pub use connection::{Client, ConnectError};
