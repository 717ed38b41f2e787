//! The flags that several commands share.

mod filters;
mod repo;
mod selection;

pub use filters::Filters;
pub use repo::Repo;
pub use selection::{Selection, agent_parser};
