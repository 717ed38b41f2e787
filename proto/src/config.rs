//! `~/.confab/config.json`, in the Go client's shape. Keys that we do not know are kept.

use std::{
    collections::BTreeMap,
    fmt, fs, io,
    path::{Path, PathBuf},
};

use anyhow::Context;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::{Agent, Environment, Folder, Ingest, Paths, private};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Config {
    /// Binds each agent's default folder, and no other.
    #[serde(flatten)]
    pub account: Account,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_level: Option<String>,
    /// The redactor reads this, so that a bad rule holds back output and uploads but not capture.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub redaction: Option<Value>,
    /// By agent name, then by folder.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub bindings: BTreeMap<String, BTreeMap<PathBuf, Account>>,
    /// What `setup` found. The first entry for an agent is its default folder.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub agent_folders: Vec<RecordedFolder>,
    #[serde(skip_serializing_if = "is_default")]
    pub network: Network,
    /// The least time between two uploads of a session within a turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sync_interval_ms: Option<u64>,
    /// The most random delay that is added to that time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sync_jitter_ms: Option<u64>,
    /// Sessions leave the archive after this many days without activity. 0 keeps them all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retention_days: Option<u32>,
    /// Capture pauses while the archive's disk has less free space than this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_free_disk_mb: Option<u64>,
    /// Adds links to Cursor's tool calls in place, although it may take that for an approval.
    #[serde(skip_serializing_if = "is_default")]
    pub rewrite_in_cursor: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub handoff: Handoff,
    /// The local time at which `today` begins, such as "05:00".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub day_starts_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ingest: Option<Ingest>,
    /// Whether the service installs new releases by itself, which it does unless this is false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auto_update: Option<bool>,
    /// The folder that holds the latest release, in place of the one that was built in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release_url: Option<String>,
    /// The key that signs releases. It counts only in a build that has none of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release_key: Option<String>,
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

/// A backend and the key for it. `logout` leaves the URL and empties the key.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Account {
    pub backend_url: String,
    pub api_key: String,
}

impl Account {
    /// The URL in the form by which sessions are tied to this backend.
    pub fn url(&self) -> &str {
        self.backend_url.trim().trim_end_matches('/')
    }

    pub fn logged_in(&self) -> bool {
        !self.api_key.trim().is_empty()
    }
}

impl fmt::Debug for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Account").field("backend_url", &self.backend_url).finish_non_exhaustive()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordedFolder {
    #[serde(flatten)]
    pub folder: Folder,
    /// Set when the user removes our hooks from this folder, which stops its uploads.
    #[serde(default, skip_serializing_if = "is_default")]
    pub disconnected: bool,
}

/// How the service reaches backends. It has no shell environment, so `setup` records this.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Network {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub http_proxy: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub https_proxy: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub no_proxy: Option<String>,
    /// A PEM file of certificates to trust besides the system's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca_file: Option<PathBuf>,
    /// Permits plain HTTP to a backend that is not on loopback.
    #[serde(skip_serializing_if = "is_default")]
    pub allow_http: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Handoff {
    /// Whether a session is given the notes when it starts.
    pub enabled: bool,
    /// Lets a session that uploads be told of sessions that are only on this machine.
    pub quote_local_sessions: bool,
}

impl Default for Handoff {
    fn default() -> Self {
        Self { enabled: true, quote_local_sessions: false }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Config {
    pub fn load(paths: &Paths) -> anyhow::Result<Self> {
        read_json(&paths.config)
    }

    /// Applies `change` to the stored config, and writes it only if it then differs.
    pub fn update(paths: &Paths, change: impl FnOnce(&mut Self)) -> anyhow::Result<Self> {
        update_json(paths, &paths.config, change)
    }

    pub fn default_folder(&self, agent: Agent, home: &Path) -> Folder {
        let recorded = self.agent_folders.iter().find(|entry| entry.folder.agent == agent);
        recorded.map_or_else(|| standard_folder(agent, home), |entry| entry.folder.clone())
    }

    /// Every folder of `agent` that the config names, the default one first.
    pub fn folders(&self, agent: Agent, home: &Path) -> Vec<Folder> {
        let mut folders = vec![self.default_folder(agent, home)];
        let recorded = self.agent_folders.iter().map(|entry| entry.folder.clone());
        folders.extend(recorded.filter(|folder| folder.agent == agent).skip(1));
        for dir in self.bindings.get(agent.name()).into_iter().flat_map(BTreeMap::keys) {
            let bound = standard_folder(agent, home).moved_to(dir);
            if !folders.iter().any(|folder| folder.dir == bound.dir) {
                folders.push(bound);
            }
        }
        folders
    }

    /// Remembers `folder`, and whether our hooks are in it.
    pub fn record_folder(&mut self, folder: &Folder, connected: bool) {
        let entry = RecordedFolder { folder: folder.clone(), disconnected: !connected };
        let same = |known: &&mut RecordedFolder| {
            known.folder.agent == folder.agent && known.folder.dir == folder.dir
        };
        match self.agent_folders.iter_mut().find(same) {
            Some(known) => *known = entry,
            None => self.agent_folders.push(entry),
        }
    }

    pub fn has_backend(&self) -> bool {
        self.accounts().next().is_some()
    }

    /// Every account that has a URL, the top-level one first.
    pub fn accounts(&self) -> impl Iterator<Item = &Account> {
        let bound = self.bindings.values().flat_map(BTreeMap::values);
        [&self.account].into_iter().chain(bound).filter(|account| !account.url().is_empty())
    }

    /// [`Self::accounts`], each with the folder that is bound to it. The top-level one has none.
    pub fn accounts_by_folder(&self, home: &Path) -> Vec<(Option<Folder>, &Account)> {
        let folders = Agent::ALL.into_iter().flat_map(|agent| self.folders(agent, home));
        let bound =
            folders.filter_map(|folder| Some((Some(folder.clone()), self.binding(&folder)?)));
        let all = [(None, &self.account)].into_iter().chain(bound);
        all.filter(|(_, account)| !account.url().is_empty()).collect()
    }

    /// The account that `folder` has to itself.
    pub fn binding(&self, folder: &Folder) -> Option<&Account> {
        self.bindings.get(folder.agent.name())?.get(&folder.dir)
    }

    /// The account of a bound folder, or else the top-level one.
    pub fn account_mut(&mut self, bound: Option<&Folder>) -> &mut Account {
        let Some(folder) = bound else { return &mut self.account };
        let by_dir = self.bindings.entry(folder.agent.name().into()).or_default();
        by_dir.entry(folder.dir.clone()).or_default()
    }

    pub fn is_disconnected(&self, agent: Agent, dir: &Path) -> bool {
        self.agent_folders.iter().any(|entry| {
            entry.disconnected && entry.folder.agent == agent && entry.folder.dir == dir
        })
    }

    /// The metadata-only destination, if sessions from `folder` go to it.
    pub fn ingest_for(&self, folder: &Folder) -> Option<&Ingest> {
        self.ingest.as_ref().filter(|ingest| ingest.folders.contains(&folder.dir))
    }

    /// The account that the agent folder `dir` is bound to. Only the default folder falls back
    /// to the top-level one.
    pub fn account_for(&self, agent: Agent, dir: &Path, home: &Path) -> Option<&Account> {
        let bound = self.bindings.get(agent.name()).and_then(|by_dir| by_dir.get(dir));
        bound
            .or_else(|| (self.default_folder(agent, home).dir == dir).then_some(&self.account))
            .filter(|account| !account.url().is_empty())
    }
}

fn standard_folder(agent: Agent, home: &Path) -> Folder {
    Folder::locate(agent, home, &Environment::default())
}

/// Reads one of our JSON files. A missing or empty one holds the defaults.
pub fn read_json<T: DeserializeOwned + Default>(path: &Path) -> anyhow::Result<T> {
    let text = match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(T::default()),
        read => read.with_context(|| format!("cannot read {} as UTF-8 text", path.display()))?,
    };
    let text = text.trim_start_matches('\u{feff}');
    if text.trim().is_empty() {
        return Ok(T::default());
    }
    serde_json::from_str(text).map_err(|error| {
        anyhow::anyhow!("{} is not valid: {error}; correct it, as plain JSON", path.display())
    })
}

/// Changes one of our JSON files under a lock, so that two commands cannot undo each other.
pub fn update_json<T>(paths: &Paths, path: &Path, change: impl FnOnce(&mut T)) -> anyhow::Result<T>
where
    T: Serialize + DeserializeOwned + Default + Clone + PartialEq,
{
    let context = || format!("cannot write {}", path.display());
    private::create_dir(&paths.root).with_context(context)?;
    let lock = fs::File::create(paths.root.join("config.lock")).with_context(context)?;
    lock.lock().with_context(context)?;
    let before: T = read_json(path)?;
    let mut after = before.clone();
    change(&mut after);
    if after != before {
        let text = serde_json::to_string_pretty(&after)? + "\n";
        private::write(path, text.as_bytes()).with_context(context)?;
    }
    Ok(after)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn config(text: &str) -> Config {
        serde_json::from_str(text).unwrap()
    }

    #[test]
    fn unknown_keys_survive() {
        let text =
            r#"{"backend_url":"https://a.example","api_key":"k","theme":{"n":9007199254740993}}"#;
        assert_eq!(serde_json::to_string(&config(text)).unwrap(), text);
    }

    #[test]
    fn a_folder_with_no_binding_never_falls_back_to_the_default_backend() {
        let config = config(
            r#"{"backend_url": "https://a.example/", "api_key": "k",
                "bindings": {"claude-code": {"/no/work": {"backend_url": "https://b.example"}}}}"#,
        );
        let url =
            |dir| config.account_for(Agent::ClaudeCode, Path::new(dir), Path::new("/no/home"));
        assert_eq!(url("/no/home/.claude").map(Account::url), Some("https://a.example"));
        assert_eq!(url("/no/work").map(Account::url), Some("https://b.example"));
        assert_eq!(url("/no/other"), None);
    }
}
