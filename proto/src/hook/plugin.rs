//! Decides whether a plugin's hook acts, so that no event is handled twice.

use std::{fs, path::Path};

use serde_json::Value;

use super::{Event, Payload};
use crate::{Agent, Environment, Folder};

/// Ends the shim's arguments in a plugin.
pub const FLAG: &str = "--plugin";

/// The file in the agent's folder to which the installer adds our hooks.
pub const fn hooks_file(agent: Agent) -> &'static str {
    match agent {
        Agent::ClaudeCode | Agent::Gemini => "settings.json",
        Agent::Codex | Agent::Cursor => "hooks.json",
        Agent::Copilot => "hooks/confab.json",
        Agent::OpenCode => "plugins/confab.ts",
    }
}

/// Whether a hook of the plugin for `declared` leaves this event of `sender`'s to another hook.
pub fn stands_down(declared: Agent, sender: Agent, event: Event, home: &Path) -> bool {
    // Copilot has no plugin but Claude Code's. Cursor would run that one beside its own.
    if sender != declared && sender != Agent::Copilot {
        return true;
    }
    // The file, not our record of it: the user may have edited or synced it since.
    let folder = Folder::locate(sender, home, &Environment::of_this_process());
    let bytes = fs::read(folder.dir.join(hooks_file(sender))).unwrap_or_default();
    let settings =
        jsonc_parser::parse_to_serde_value(&Payload::decode(&bytes), &Default::default());
    let settings: Value = settings.unwrap_or_default();
    runs_confab(&settings["hooks"], &format!(" {event} --provider {sender}"))
}

/// A command of the user's that wraps the shim counts too, and so does the Go client's.
fn runs_confab(hooks: &Value, arguments: &str) -> bool {
    match hooks {
        Value::String(command) => command.contains("confab") && command.contains(arguments),
        Value::Array(items) => items.iter().any(|item| runs_confab(item, arguments)),
        Value::Object(fields) => fields.values().any(|field| runs_confab(field, arguments)),
        _ => false,
    }
}
