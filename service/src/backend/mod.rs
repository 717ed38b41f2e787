//! The team's Confab backend: its API, what its answers mean, and how fast we may ask.

mod api;
mod failure;
pub mod http;
mod ingest;
mod pace;
mod reading;

use std::{collections::HashMap, io, sync::Arc, thread::JoinHandle};

pub use api::{Backend, Init};
use confab_proto::config::{Account, Network};
pub use failure::Failure;
pub use http::base_url;
pub use pace::backoff;
use parking_lot::Mutex;
pub use reading::{Download, RemoteFile};
use tokio::{runtime::Handle, sync::oneshot};

use crate::{Service, daemon::spawn_background};

/// These look up host names, and redact and compress chunks, whose memory this bounds.
const BLOCKING_THREADS: usize = 3;

/// The backends in use. All sessions that share an account share its connections and its pace.
pub struct Backends {
    runtime: Handle,
    connected: Mutex<Option<Connected>>,
}

struct Connected {
    network: Network,
    client: reqwest::Client,
    by_account: HashMap<(String, String), Arc<Backend>>,
}

impl Backends {
    pub fn new(runtime: Handle) -> Self {
        Self { runtime, connected: Mutex::default() }
    }

    /// Runs `work` on the network thread, away from the one that answers hooks.
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> tokio::task::JoinHandle<T> {
        self.runtime.spawn(work)
    }

    /// Runs `work`, which may use timers and processes, on a thread that has no runtime.
    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(work)
    }

    /// Keep this off the thread that answers hooks: the first call loads the system's certificates.
    pub fn get(&self, account: &Account, network: &Network) -> Result<Arc<Backend>, Failure> {
        let mut slot = self.connected.lock();
        let connected = match slot.take().filter(|connected| connected.network == *network) {
            Some(connected) => connected,
            None => Connected {
                network: network.clone(),
                client: http::client(network)?,
                by_account: HashMap::new(),
            },
        };
        let Connected { client, by_account, .. } = slot.insert(connected);
        let (url, key) = (account.url(), account.api_key.trim());
        let base = http::base_url(url, network)?;
        let backend = by_account.entry((url.into(), key.into()));
        Ok(backend.or_insert_with(|| Arc::new(Backend::new(client.clone(), base, key))).clone())
    }
}

impl Service {
    /// [`Backends::get`], under the current network settings.
    pub(crate) fn backend_for(&self, account: &Account) -> Result<Arc<Backend>, Failure> {
        self.backends.get(account, &self.settings.current().config.network)
    }
}

/// The thread on which every request to a backend runs.
pub struct NetworkThread {
    handle: Handle,
    stop: oneshot::Sender<()>,
    thread: JoinHandle<()>,
}

impl NetworkThread {
    pub fn start() -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(BLOCKING_THREADS)
            .build()?;
        let handle = runtime.handle().clone();
        let (stop, stopped) = oneshot::channel();
        let thread = spawn_background("network", move || {
            runtime.block_on(stopped).ok();
            runtime.shutdown_timeout(std::time::Duration::from_secs(1));
        })?;
        Ok(Self { handle, stop, thread })
    }

    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// A request in flight is dropped. The next start learns what became of it.
    pub fn stop(self) {
        drop(self.stop);
        self.thread.join().ok();
    }
}
