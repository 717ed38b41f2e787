//! The engine: makes the `hooks` of a settings file hold our handlers once each, or not at all.

use anyhow::bail;
use confab_proto::hook::Event;
use serde_json::{Value, json};

use crate::{
    command::Owner,
    plan::Entries,
    settings::{NEXT, Settings},
};

/// A handler and its place in the file.
#[derive(Clone, Debug)]
pub struct Handler {
    pub event: String,
    /// Its index under the event, or its group's.
    pub item: usize,
    /// Its index in the group.
    pub index: usize,
    pub owner: Option<Owner>,
    pub value: Value,
}

impl Entries {
    /// What we list under `event`. It has no matcher, so tool events fire for every tool.
    pub fn item(&self, command: String, event: Event) -> Value {
        let handler = json!({
            "type": "command",
            self.command_key: command,
            self.timeout_key: self.timeout(event),
        });
        if self.grouped { json!({ "hooks": [handler] }) } else { handler }
    }

    /// Every handler under every event, planned or not, in the file's order.
    pub(crate) fn handlers(&self, settings: &Settings) -> Vec<Handler> {
        let mut found = Vec::new();
        let events = settings.get(&["hooks"]).and_then(Value::as_object);
        for (event, items) in events.into_iter().flatten() {
            for (item, content) in list(items).iter().enumerate() {
                let handlers = if self.grouped {
                    list(&content["hooks"])
                } else {
                    std::slice::from_ref(content)
                };
                found.extend(handlers.iter().enumerate().map(|(index, value)| Handler {
                    event: event.clone(),
                    item,
                    index,
                    owner: self.owner(value),
                    value: value.clone(),
                }));
            }
        }
        found
    }

    /// Leaves exactly `wanted`, as pairs of event and item, of all that is ours or the Go client's.
    ///
    /// An item that is already right keeps its place, and a new one goes last, since an agent may
    /// tie trust to a handler's position.
    pub(crate) fn reconcile(
        &self,
        settings: &mut Settings,
        wanted: &[(&str, Value)],
    ) -> anyhow::Result<()> {
        if settings.get(&["hooks"]).is_some_and(|hooks| !hooks.is_object() && !hooks.is_null()) {
            bail!("`hooks` is not an object");
        }
        let lacks_version = self.versioned && settings.get(&["version"]).is_none();
        if lacks_version && !wanted.is_empty() && self.handlers(settings).is_empty() {
            settings.insert(&["version"], &json!(1))?;
            settings.receipt.versioned = true;
        }
        let mut kept = Vec::new();
        for (event, item) in wanted {
            if position(settings, event, item).is_none() {
                settings.insert(&["hooks", event, NEXT], item)?;
            }
            kept.extend(position(settings, event, item).map(|index| (*event, index)));
        }
        // Last first, so that no removal moves a handler that is still to go.
        for handler in self.handlers(settings).iter().rev() {
            if handler.owner.is_some() && !kept.contains(&(&handler.event, handler.item)) {
                let (item, index) = (handler.item.to_string(), handler.index.to_string());
                let path = ["hooks", &handler.event, &item, "hooks", &index];
                let shared =
                    self.grouped && settings.get(&path[..4]).map_or(0, |g| list(g).len()) > 1;
                settings.remove(if shared { &path } else { &path[..3] })?;
            }
        }
        if wanted.is_empty()
            && std::mem::take(&mut settings.receipt.versioned)
            && self.handlers(settings).is_empty()
        {
            settings.remove(&["version"])?;
        }
        Ok(())
    }
}

fn position(settings: &Settings, event: &str, item: &Value) -> Option<usize> {
    list(settings.get(&["hooks", event])?).iter().position(|present| present == item)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
