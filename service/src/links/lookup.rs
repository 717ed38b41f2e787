//! Finds the session that made a commit.

use std::path::Path;

use anyhow::{Context, bail, ensure};
use confab_archive::Session;
use confab_shell::TRAILER_KEY;

use crate::{Service, capture::Scope, git};

/// `revision` is anything that git understands in `dir`, or the id of a commit made elsewhere.
pub async fn session_of_commit(
    service: &Service,
    dir: &Path,
    revision: &str,
) -> anyhow::Result<Session> {
    // The commit may have been made a moment ago.
    service.capture.catch_up(Scope::Live).finished().await;
    let format = format!("--format=%H%n%(trailers:key={TRAILER_KEY},valueonly)");
    let commit = format!("{revision}^{{commit}}");
    let shown = git::read(dir, &["log", "-1", &format, "--end-of-options", &commit, "--"]).await;
    let is_id = revision.len() >= 7 && revision.bytes().all(|byte| byte.is_ascii_hexdigit());
    let shown = shown.or_else(|| is_id.then(|| revision.to_lowercase())).with_context(|| {
        format!("git knows no commit {revision:?} in {}; run this in its repository", dir.display())
    })?;
    let mut lines = shown.split_whitespace();
    let id = lines.next().context("the revision names no commit")?;
    let makers = service.archive.sessions_of_commit(id)?;
    ensure!(
        makers.len() < 2 || id.len() >= 40,
        "several commits start with {id}; give more of the id"
    );
    if let Some(key) = makers.first() {
        return service.archive.session(*key);
    }
    // A rebase changes the id and keeps the trailer.
    let urls: Vec<_> = lines.filter(|url| confab_shell::Link::new(url).is_some()).collect();
    for url in &urls {
        if let Some(key) = service.archive.session_at(url)? {
            return service.archive.session(key);
        }
    }
    match urls.first() {
        Some(url) => {
            bail!("the session that made {id:.12} is not in this archive; its page is {url}")
        }
        None => {
            bail!("no session in this archive made {id:.12}, and it has no {TRAILER_KEY} trailer")
        }
    }
}
