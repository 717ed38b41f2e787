//! The agents' hook dialects: one reading of every payload, and one wording of every answer.
//!
//! This is here, not in the service, because the shim must spool an event and the user's own hooks
//! must run while the service is down.

mod answer;
mod claims;
mod event;
mod files;
pub mod missed;
mod notice;
mod payload;
mod permissions;
pub mod plugin;
mod tool;

pub use answer::{Answer, carries_context};
pub use claims::{Checkout, Claims, HeadMove, PullRequest};
pub use event::Event;
pub use files::HookFiles;
pub use notice::{Binding, Notice};
pub use payload::{Payload, is_plain_id, lossy_string};
pub use permissions::{rewrite_may_approve, rule_files};
pub use tool::ToolCall;

/// A larger payload gets the neutral answer. File events still lead to its session's capture.
pub const MAX_PAYLOAD_BYTES: usize = 16 << 20;

/// The time that the user's hooks for one event have in all. The agents are set to wait longer,
/// because one that gives up on a gate lets the call through.
pub const USER_HOOKS_SECONDS: u64 = 600;
