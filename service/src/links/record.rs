//! Checks what a tool call claims against the repository, and stores what really happened.
//!
//! A commit counts if it entered `HEAD`'s reflog between the call's two hooks. Exit codes are no
//! help: Codex gives none, and a line can commit and then fail.

use std::{collections::HashMap, path::Path};

use confab_archive::{Link, SessionKey};
use confab_proto::{
    Millis, Repository,
    hook::{Checkout, Claims, Event, HeadMove, Notice, PullRequest},
};
use confab_shell::claims::pull_request_repository;

use super::repository::{self, Move};
use crate::Service;

/// How long a call is waited for, and how far back its commit may lie if its start was missed.
const LONGEST_CALL: Millis = 3_600_000;

#[derive(Default)]
pub struct Recorder {
    /// The calls that have started, by session and call id.
    running: HashMap<(SessionKey, Option<String>), Start>,
}

struct Start {
    at: Millis,
    checkouts: Vec<Checkout>,
}

impl Recorder {
    /// Runs git, so it is never called in a hook's path. Taking a notice twice is harmless.
    /// Returns whether there is anything new to post.
    pub async fn take(
        &mut self,
        service: &Service,
        session: SessionKey,
        notice: &Notice,
    ) -> anyhow::Result<bool> {
        let (trailers, may_link) = (&service.links.git_takes_trailers, notice.binding.is_some());
        let cwd = notice.cwd.as_deref().filter(|_| may_link && trailers.get().is_none());
        if let Some(repository) = cwd.and_then(Repository::around) {
            trailers.set(repository::git_takes_trailers(&repository.worktree).await).ok();
        }
        let Some(claims) = &notice.claims else { return Ok(false) };
        let call = (session, claims.call_id.clone());
        if notice.event == Event::PreToolUse {
            self.running.retain(|_, start| notice.at - start.at < LONGEST_CALL);
            self.running.insert(call, Start { at: notice.at, checkouts: claims.checkouts.clone() });
            return Ok(false);
        }
        let start = self.running.get(&call).filter(|start| start.at <= notice.at);
        let mut to_post = false;
        for checkout in start.map_or(&claims.checkouts, |start| &start.checkouts) {
            let started_at = start.map(|start| start.at);
            for link in commits(service, checkout, started_at, claims, notice.at).await? {
                service.archive.add_link(session, &link, &checkout.dir, notice.at)?;
                to_post |= link.url.is_some();
            }
        }
        for claimed in &claims.pull_requests {
            if let Some(link) = pull_request(claimed).await {
                service.archive.add_link(session, &link, &claimed.dir, notice.at)?;
                to_post |= link.url.is_some();
            }
        }
        if start.is_some() {
            self.running.remove(&call);
        }
        Ok(to_post)
    }
}

/// `checkout` is as it stood at `started_at`, or at the end if the start was missed.
async fn commits(
    service: &Service,
    checkout: &Checkout,
    started_at: Option<Millis>,
    end: &Claims,
    ended_at: Millis,
) -> anyhow::Result<Vec<Link>> {
    let may_be_silent = started_at.is_some() && !checkout.needs_printing;
    if !may_be_silent && end.printed_commits.is_empty() {
        return Ok(Vec::new());
    }
    let moves = repository::moves(&checkout.dir).await;
    let index_of = |mark: Option<HeadMove>| moves.iter().position(|entry| Some(entry.mark) == mark);
    let worktree = |dir: &Path| Repository::around(dir).map(|repository| repository.worktree);
    let here = end.checkouts.iter().filter(|other| worktree(&other.dir) == worktree(&checkout.dir));
    // Marks are exact. Times, which git rounds and `GIT_COMMITTER_DATE` sets, stand in for them.
    let last = here.filter_map(|other| index_of(other.mark)).min();
    let before_first = started_at.and(index_of(checkout.mark));
    let since = started_at.unwrap_or(ended_at - LONGEST_CALL);
    let is_within = |index: usize, entry: &Move| {
        last.map_or(entry.unix_time <= ended_at / 1000, |last| index >= last)
            && before_first.map_or(entry.unix_time >= since / 1000, |before| index < before)
    };
    let mut made = Vec::new();
    for (index, entry) in moves.iter().enumerate().rev() {
        let is_printed = || end.printed_commits.iter().any(|id| entry.commit.starts_with(id));
        // Another session may have committed here meanwhile.
        let is_unclaimed =
            || service.archive.sessions_of_commit(&entry.commit).map(|all| all.is_empty());
        if entry.made_commit
            && is_within(index, entry)
            && (is_printed() || may_be_silent && is_unclaimed()?)
        {
            made.push(entry.commit.clone());
        }
    }
    let remotes =
        if made.is_empty() { Vec::new() } else { repository::remotes(&checkout.dir).await };
    let url = |commit: &str| remotes.iter().find_map(|remote| remote.commit_url(commit));
    Ok(made.into_iter().map(|commit| Link { url: url(&commit), target: commit }).collect())
}

/// From a fork, gh opens the pull request in the parent, so only the name has to match a remote.
async fn pull_request(claimed: &PullRequest) -> Option<Link> {
    let PullRequest { url, dir, is_named } = claimed;
    let (_, name) = pull_request_repository(url)?;
    let is_ours = |remote: &repository::Remote| remote.name.eq_ignore_ascii_case(name);
    (*is_named || repository::remotes(dir).await.iter().any(is_ours)).then(|| Link {
        target: url.clone(),
        url: url.starts_with("https://github.com/").then(|| url.clone()),
    })
}
