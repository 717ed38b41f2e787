//! Where Confab's own files lie. All three programs derive these alike.

use std::{
    env,
    ffi::OsString,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use anyhow::Context;

/// `sun_path` holds 104 bytes on macOS, the last of them a NUL.
const MAX_SOCKET_PATH: usize = 103;

#[derive(Clone, Debug)]
pub struct Paths {
    pub home: PathBuf,
    /// `~/.confab`: what the user edits, shared by every host that mounts this home.
    pub root: PathBuf,
    /// What one service owns: `root`, or a folder for this host when the home is shared.
    pub state: PathBuf,
    pub config: PathBuf,
    pub logs: PathBuf,
}

impl Paths {
    /// The variables that locate these files, and so the only ones that the service is given.
    pub const VARIABLES: [&str; 4] =
        ["HOME", "CONFAB_CONFIG_PATH", "CONFAB_LOG_DIR", "CONFAB_HOST_ID"];

    /// The name of the systemd unit, without its ending, and the label of the launchd job.
    pub const SERVICE_NAME: &str = "confabd";

    /// The current log file in `logs`. Older ones have a number added.
    pub const LOG_NAME: &str = "confabd.log";

    pub fn from_env() -> anyhow::Result<Self> {
        Self::from_variables(|name| env::var_os(name))
    }

    pub fn from_variables(read: impl Fn(&str) -> Option<OsString>) -> anyhow::Result<Self> {
        let read = |name| read(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let home = read("HOME").filter(|home| home.is_absolute());
        let home = home.context("HOME is not an absolute path; set it to your home folder")?;
        let root = home.join(".confab");
        let state = match read("CONFAB_HOST_ID").or_else(|| shared_home_host_id(&home)) {
            Some(host) => root.join("hosts").join(host),
            None => root.clone(),
        };
        Ok(Self {
            config: read("CONFAB_CONFIG_PATH").unwrap_or_else(|| root.join("config.json")),
            logs: read("CONFAB_LOG_DIR").unwrap_or_else(|| state.join("logs")),
            home,
            root,
            state,
        })
    }

    pub fn socket(&self) -> PathBuf {
        let socket = self.state.join("run/confabd.sock");
        if socket.as_os_str().len() <= MAX_SOCKET_PATH {
            return socket;
        }
        // Not `TMPDIR`: the shim and the service see different environments.
        let user = rustix::process::getuid().as_raw();
        let hash = xxhash_rust::xxh3::xxh3_64(resolve(&self.state).as_os_str().as_bytes());
        format!("/tmp/confab-{user}-{hash:016x}/confabd.sock").into()
    }

    /// Held by the running service.
    pub fn lock(&self) -> PathBuf {
        self.state.join("confabd.lock")
    }

    /// Why the service last failed to start, for whoever was waiting on it.
    pub fn start_failure(&self) -> PathBuf {
        self.state.join("start-failure")
    }

    /// Present after `service stop` or `uninstall`: hooks then start nothing.
    pub fn stop_marker(&self) -> PathBuf {
        self.state.join("stopped")
    }

    /// A link to the systemd unit or launchd plist, present while the service is managed. The unit
    /// itself moves with `XDG_CONFIG_HOME`, which not every process sees.
    pub fn service_unit(&self) -> PathBuf {
        self.state.join("service-unit")
    }

    /// Holds a release between its download and the swap, and the programs that it replaces.
    pub fn update_dir(&self) -> PathBuf {
        self.state.join("update")
    }

    pub fn spool(&self) -> PathBuf {
        self.state.join("spool")
    }

    pub fn missed_starts(&self) -> PathBuf {
        self.state.join("missed-starts")
    }

    pub fn archive(&self) -> PathBuf {
        self.state.join("archive.db")
    }

    /// Where `restore` puts the files for an agent's own import command.
    pub fn restored(&self) -> PathBuf {
        self.state.join("restored")
    }

    pub fn index(&self) -> PathBuf {
        self.state.join("index.db")
    }

    pub fn exclusions(&self) -> PathBuf {
        self.root.join("exclusions.json")
    }

    pub fn log_file(&self) -> PathBuf {
        self.logs.join(Self::LOG_NAME)
    }

    /// Expands a leading `~`, makes the path absolute and resolves its symlinks.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        resolve(&path.strip_prefix("~").map_or_else(|_| path.into(), |rest| self.home.join(rest)))
    }
}

/// Resolves symlinks in as much of `path` as exists.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let resolved = path.ancestors().find_map(|existing| {
        let mut real = existing.canonicalize().ok()?;
        real.extend(path.strip_prefix(existing).ok()?);
        Some(real)
    });
    resolved.unwrap_or(path)
}

/// SQLite and Unix sockets do not work across hosts. The machine id survives a change of name.
#[cfg(target_os = "linux")]
fn shared_home_host_id(home: &Path) -> Option<PathBuf> {
    // NFS, SMB2, CIFS, AFS, kAFS, Ceph, Lustre and GPFS.
    const NETWORK: [u32; 8] =
        [0x6969, 0xfe534d42, 0xff534d42, 0x5346414f, 0x6b414653, 0xc36400, 0xbd00bd0, 0x47504653];
    let kind = rustix::fs::statfs(home).ok()?.f_type as u32;
    let id = NETWORK.contains(&kind).then(|| std::fs::read_to_string("/etc/machine-id"))?;
    Some(id.ok()?.trim().into())
}

#[cfg(not(target_os = "linux"))]
fn shared_home_host_id(_home: &Path) -> Option<PathBuf> {
    None
}
