//! What the commands that install and remove Confab share: choosing agent folders, changing their
//! files, and keeping the installed programs and the running service in step.

mod edits;
mod folders;
pub mod ingest;
pub mod service;
pub mod swap;

pub use edits::{CONNECT, DISCONNECT, Edits};
pub use folders::{Folders, record};
