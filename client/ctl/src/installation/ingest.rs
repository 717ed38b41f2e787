//! Turns the metadata-only destination on and off.

use anyhow::{Context as _, ensure};
use confab_proto::{Folder, Ingest, config::Config, rpc::CheckUrlRequest};

use crate::Context;

/// The key comes from the environment, because other users can read a command's arguments.
pub fn from_environment(url: String) -> anyhow::Result<Ingest> {
    let read = |name: &str, what: &str| {
        let value = std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        let value = value.with_context(|| format!("--ingest-url needs {name} set to {what}"))?;
        let fits_header = value.trim().chars().all(|c| c.is_ascii() && !c.is_control());
        ensure!(fits_header, "{name} is sent in a header; use only printable ASCII in it");
        Ok(value.trim().to_owned())
    };
    let token = read("FEATHERLOG_TOKEN", "the server's key")?;
    let device = read("FEATHERLOG_DEVICE", "a name for this machine")?;
    Ok(Ingest { url, token, device, ..Ingest::default() })
}

/// Folders that were connected before stay so only if the URL is the same.
pub async fn turn_on(
    context: &Context,
    mut ingest: Ingest,
    folders: &[Folder],
) -> anyhow::Result<()> {
    let request = CheckUrlRequest { url: ingest.base_url().into() };
    let checked = context.client().await?.accounts().check_url(request).await;
    checked.context("cannot use --ingest-url")?;
    let updated = Config::update(&context.paths, |config| {
        let before = config.ingest.take().filter(|before| before.base_url() == ingest.base_url());
        ingest.folders = before.unwrap_or_default().folders;
        ingest.folders.extend(folders.iter().map(|folder| folder.dir.clone()));
        config.ingest = Some(ingest);
    });
    updated.map(drop)
}

/// The key is forgotten with the last folder.
pub fn turn_off(config: &mut Config, folder: &Folder) {
    config.ingest.take_if(|ingest| ingest.folders.remove(&folder.dir) && ingest.folders.is_empty());
}
