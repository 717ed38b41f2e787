//! End-to-end tests, which drive the three real programs in a scratch home.
//!
//! They are one test program, because each one more would be linked on every change.

mod capture;
mod doctor;
mod links;
mod managers;
mod redaction;
mod service;
mod setup;
mod shim;
mod upload;
mod user_hooks;
