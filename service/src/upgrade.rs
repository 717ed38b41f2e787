//! Brings the skill and the plugin up to this version, however the programs were replaced.

use std::io;

use confab_installer::{Installer, Step};
use confab_proto::Agent;

use crate::{Service, daemon::spawn_background};

pub fn start(Service { paths, settings, .. }: &Service) -> io::Result<()> {
    let (paths, settings) = (paths.clone(), settings.current());
    let refresh = move || {
        let folders = Agent::ALL.map(|agent| settings.config.folders(agent, &paths.home));
        for folder in folders.iter().flatten() {
            let installer = Installer::new(&paths, folder);
            // Applying takes a lock and so writes, even with nothing to change.
            if installer.preview(&[Step::Refresh]).is_ok_and(|due| !due.changes.is_empty())
                && let Err(error) = installer.apply(&[Step::Refresh])
            {
                tracing::warn!("{error:#}");
            }
        }
    };
    spawn_background("upgrade", refresh).map(drop)
}
