//! The Unix socket, which only this user can use. Hold the instance lock while it exists.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;
use confab_proto::private;
use interprocess::{
    local_socket::{GenericFilePath, ListenerOptions, ToFsName},
    os::unix::uds_local_socket::tokio::Listener as Socket,
};
use tokio::{net::UnixStream, sync::mpsc::Sender};

/// After an error such as running out of descriptors, which would otherwise repeat at once.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

pub struct Listener {
    socket: Socket,
    path: PathBuf,
}

impl Listener {
    pub fn bind(path: PathBuf) -> anyhow::Result<Self> {
        Ok(Self { socket: bind(&path)?, path })
    }

    /// Passes on this user's connections. Binds again if the socket is deleted, as cleaners of
    /// `/tmp` do, and returns only if that fails.
    pub async fn accept_into(&mut self, connections: Sender<UnixStream>) -> anyhow::Result<()> {
        let user = rustix::process::getuid().as_raw();
        let mut checks = tokio::time::interval(Duration::from_secs(1));
        checks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                accepted = self.socket.inner().accept() => match accepted {
                    Ok((stream, _)) if stream.peer_cred().is_ok_and(|peer| peer.uid() == user) => {
                        connections.send(stream).await.context("the gRPC server has stopped")?;
                    }
                    Ok(_) => tracing::warn!("refused a connection from another user"),
                    Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
                },
                _ = checks.tick() => if !self.path.exists() {
                    self.socket = bind(&self.path)?;
                },
            }
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
        if let Some(dir) = self.path.parent() {
            fs::remove_dir(dir).ok();
        }
    }
}

fn bind(path: &Path) -> anyhow::Result<Socket> {
    let bind = || -> std::io::Result<Socket> {
        path.parent().map_or(Ok(()), private::create_dir)?;
        // The lock is ours, so a socket that is there is a dead service's.
        let socket = ListenerOptions::new()
            .name(path.to_fs_name::<GenericFilePath>()?)
            .reclaim_name(false)
            .try_overwrite(true)
            .create_tokio_as()?;
        fs::set_permissions(path, Permissions::from_mode(0o600))?;
        Ok(socket)
    };
    bind().with_context(|| format!("cannot listen on {}", path.display()))
}
