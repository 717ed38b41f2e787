//! End-to-end tests, which drive the three real programs in a scratch home.
//!
//! They are one test program, because each one more would be linked on every change.

mod capture;
mod redaction;
mod service;
mod shim;
mod upload;
