//! Trust records: an agent that keeps them runs a hook only if its hash is on record.
//!
//! A record is keyed by its handler's position, so the user's records must move with their
//! handlers when one of ours, or of the Go client's, is taken out ahead of them.

use std::path::Path;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{entries::Handler, settings::Settings};

/// Brings the records for the hooks in `file` from `before` to `after`.
pub fn update(
    records: &mut Settings,
    file: &Path,
    before: &[Handler],
    after: &[Handler],
) -> anyhow::Result<()> {
    let keys = |handlers: &[Handler], ours: bool| -> Vec<String> {
        let chosen = handlers.iter().filter(|handler| handler.owner.is_some() == ours);
        let mut chosen: Vec<_> = chosen.collect();
        chosen.sort_by_key(|handler| &handler.event);
        chosen.into_iter().map(|handler| key(file, handler)).collect()
    };
    let ours_now = keys(after, true);
    for gone in keys(before, true).iter().filter(|key| !ours_now.contains(key)) {
        records.remove(&record(gone))?;
    }
    // Handlers only move up, so in this order each target has already been vacated.
    for (old, new) in keys(before, false).iter().zip(&keys(after, false)) {
        if old != new {
            records.remove(&record(new))?;
            if records.get(&record(old)).is_some() {
                records.rename(&record(old), new)?;
            }
        }
    }
    for handler in after.iter().filter(|handler| handler.owner.is_some()) {
        if !is_trusted(records, file, handler) {
            let key = key(file, handler);
            records.remove(&record(&key))?;
            records.insert(&record(&key), &json!({ "trusted_hash": hash(handler) }))?;
        }
    }
    Ok(())
}

pub fn is_trusted(records: &Settings, file: &Path, handler: &Handler) -> bool {
    records.get(&record(&key(file, handler))).is_some_and(|record| {
        record["trusted_hash"] == hash(handler) && record["enabled"] != Value::Bool(false)
    })
}

fn record(key: &str) -> [&str; 3] {
    ["hooks", "state", key]
}

fn key(file: &Path, handler: &Handler) -> String {
    format!("{}:{}:{}:{}", file.display(), snake_case(&handler.event), handler.item, handler.index)
}

/// Over compact JSON with sorted keys.
fn hash(handler: &Handler) -> String {
    let Handler { event, value, .. } = handler;
    let hashed = json!({
        "event_name": snake_case(event),
        "hooks": [{
            "async": false,
            "command": value["command"],
            "timeout": value["timeout"],
            "type": "command",
        }],
    });
    let digest = Sha256::digest(hashed.to_string());
    format!("sha256:{}", digest.iter().map(|byte| format!("{byte:02x}")).collect::<String>())
}

fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    for letter in name.chars() {
        if letter.is_ascii_uppercase() && !snake.is_empty() {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}
