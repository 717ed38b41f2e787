//! The plugins that people install through their agent, made from the same plans as our own edits.
//!
//! The repository holds a copy of [`files`], because agents install plugins from a checkout.

use std::collections::BTreeMap;

use confab_proto::{Agent, VERSION, hook::plugin::FLAG};
use serde_json::{Map, Value, json};

use crate::{
    draft::is_own_file,
    mcp::NAME,
    plan::{Hooks, Mcp, Package, Plan, STDIO_MCP},
    programs, skill,
};

const DESCRIPTION: &str =
    "Captures your sessions in a searchable archive. Needs the Confab programs.";

/// A plugin cannot know where the programs are, and a desktop app's `PATH` lacks the usual place.
const SEARCH_PATH: &str = r#"PATH="$PATH:$HOME/.local/bin""#;

/// The programs may be missing, and an agent may run another's plugin. All take this for no answer.
const FALLBACK: &str = "|| echo '{}'";

const AGENT_PLUGINS_SCHEMAS: &str = "https://agent-plugins.org/schemas/1.0.0";

/// Text by path, relative to the top of the repository.
pub type Files = BTreeMap<String, String>;

pub fn files() -> Files {
    let mut files = Files::new();
    let mut add = |name: &str, plugin: Files| {
        files.extend(
            plugin.into_iter().map(|(file, text)| (format!("plugins/{name}/{file}"), text)),
        );
    };
    for agent in Agent::ALL {
        if let Some(package) = &Plan::of(agent).package {
            add(agent.name(), plugin(agent, package));
        }
    }
    add("agent-plugins", portable_plugin());
    for agent in Agent::ALL {
        let marketplace = Plan::of(agent).package.as_ref().and_then(|package| package.marketplace);
        files.extend(marketplace.map(|file| (file.into(), text(&listing(agent)))));
    }
    files
}

fn plugin(agent: Agent, package: &Package) -> Files {
    let plan = Plan::of(agent);
    let mut documents = BTreeMap::from([(package.manifest, manifest())]);
    documents.entry(package.mcp_file).or_default()[plan.mcp.key] =
        servers(&plan.mcp, package.mcp_name);
    if let Hooks::Entries(entries) = &plan.hooks {
        let list = |(event, name): (_, &str)| {
            let hook = programs::HOOK;
            let command =
                format!("{SEARCH_PATH} {hook} {event} --provider {agent} {FLAG} {FALLBACK}");
            (name.to_owned(), json!([entries.item(command, event)]))
        };
        let file = documents.entry("hooks/hooks.json").or_default();
        if entries.versioned {
            file["version"] = 1.into();
        }
        file["hooks"] = entries.events().map(list).collect::<Map<_, _>>().into();
    }
    with_skill(documents, plan.skill_fields)
}

/// Version 1.0 of the Agent Plugins format has no hooks.
fn portable_plugin() -> Files {
    let mut manifest = manifest();
    manifest["$schema"] = format!("{AGENT_PLUGINS_SCHEMAS}/plugin.schema.json").into();
    let mcp = json!({
        "$schema": format!("{AGENT_PLUGINS_SCHEMAS}/mcp.schema.json"),
        "mcpServers": servers(&STDIO_MCP, NAME),
    });
    with_skill([("plugin.json", manifest), ("mcp.json", mcp)].into(), "")
}

fn servers(mcp: &Mcp, name: &str) -> Value {
    let mut entry = mcp.entry(programs::CTL);
    entry["args"] = json!(["mcp", FLAG]);
    json!({ name: entry })
}

fn manifest() -> Value {
    json!({
        "name": NAME,
        "version": VERSION,
        "description": DESCRIPTION,
        "author": { "name": "Confab" },
        "license": env!("CARGO_PKG_LICENSE"),
    })
}

fn listing(agent: Agent) -> Value {
    json!({
        "name": NAME,
        "owner": { "name": "Confab" },
        "metadata": { "description": DESCRIPTION },
        "plugins": [{ "name": NAME, "source": format!("./plugins/{agent}"), "description": DESCRIPTION }],
    })
}

fn with_skill(documents: BTreeMap<&str, Value>, fields: &str) -> Files {
    // The agent keeps a plugin's copy current, so it does not say that confabctl does.
    let skill = skill::text(fields, programs::CTL);
    let paragraphs: Vec<_> = skill.split("\n\n").filter(|text| !is_own_file(text)).collect();
    let documents = documents.into_iter().map(|(file, json)| (file.into(), text(&json)));
    documents.chain([(skill::FILE.into(), paragraphs.join("\n\n"))]).collect()
}

fn text(json: &Value) -> String {
    format!("{json:#}\n")
}
