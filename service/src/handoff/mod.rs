//! What one session passes on to the next: notes, the text made of them, and its delivery.
//!
//! [`rules`] and [`work`] answer from the repository itself. Everything here asks
//! [`Audience`](crate::audience::Audience) what the reader may see.

mod commits;
mod compose;
mod delivery;
pub mod notes;
pub mod rules;
pub mod sessions;
pub mod work;

pub use compose::compose;
pub use delivery::Handoffs;
