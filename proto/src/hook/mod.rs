//! The agents' hook dialects: one reading of every payload, and one wording of every answer.
//!
//! This is here, not in the service, because the shim must spool an event and the user's own hooks
//! must run while the service is down.

mod answer;
mod event;
mod notice;
mod payload;

pub use answer::Answer;
pub use event::Event;
pub use notice::{Binding, Notice};
pub use payload::{Payload, ToolCall, is_plain_id};

/// A larger payload gets the neutral answer. File events still lead to its session's capture.
pub const MAX_PAYLOAD_BYTES: usize = 16 << 20;
