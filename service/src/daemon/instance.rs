//! The lock that makes this the user's only service.

use std::{
    fs::{self, File, TryLockError},
    io::Write,
    os::unix::{fs::MetadataExt, net::UnixStream},
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, bail};
use confab_proto::Paths;

/// How long a service that holds the lock may take to start answering, or to finish stopping.
const HANDOVER: Duration = Duration::from_secs(10);

pub struct Instance {
    lock: File,
    path: PathBuf,
}

impl Instance {
    /// `None` when another service is answering.
    pub fn claim(paths: &Paths) -> anyhow::Result<Option<Self>> {
        let path = paths.lock();
        let context = || format!("cannot lock {}", path.display());
        let lock = File::options().append(true).create(true).open(&path).with_context(context)?;
        let deadline = Instant::now() + HANDOVER;
        loop {
            match lock.try_lock() {
                Ok(()) => {
                    // For whoever must end a service that does not answer. A full disk may refuse.
                    lock.set_len(0).and_then(|()| write!(&lock, "{}", std::process::id())).ok();
                    return Ok(Some(Self { lock, path }));
                }
                Err(TryLockError::Error(error)) => return Err(error).with_context(context),
                Err(TryLockError::WouldBlock) => {}
            }
            if UnixStream::connect(paths.socket()).is_ok() {
                return Ok(None);
            }
            if Instant::now() > deadline {
                bail!("another confabd holds {} but does not answer; end it", path.display());
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// `false` once the lock file has been deleted, when a second service could start.
    pub fn is_ours(&self) -> bool {
        match fs::metadata(&self.path) {
            Ok(file) => self.lock.metadata().is_ok_and(|lock| lock.ino() == file.ino()),
            Err(error) => error.kind() != std::io::ErrorKind::NotFound,
        }
    }
}
