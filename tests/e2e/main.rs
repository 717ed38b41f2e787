//! End-to-end tests, which drive the three real programs in a scratch home.
//!
//! They are one test program, because each one more would be linked on every change.

mod accounts;
mod agents;
mod audience;
mod backend_faults;
mod backup;
mod boundaries;
mod capture;
mod contract;
mod damage;
mod doctor;
mod exclude;
mod generated;
mod handoff;
mod history;
mod ingest;
mod links;
mod long_runs;
mod machine;
mod managers;
mod mcp;
mod migration;
mod model;
mod packages;
mod plugins;
mod real_agents;
mod real_handoff;
mod real_hooks;
mod real_plugins;
mod real_restore;
mod records;
mod redaction;
mod restore;
mod retrieval;
mod service;
mod setup;
mod shim;
mod show;
mod today;
mod update;
mod upload;
mod user_hooks;
mod verify;
