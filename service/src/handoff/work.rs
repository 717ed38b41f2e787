//! The user's commits since some time, and the sessions behind them.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::Path,
};

use anyhow::{Context, ensure};
use confab_proto::{
    Millis, Repository,
    rpc::{Commits, WorkReply, WorkSession, work_request::Since},
};

use super::commits;
use crate::{Service, audience::Audience, git, rpc::summary};

const MAX_COMMITS: usize = 1000;
const MAX_SESSIONS: u32 = 200;

/// Everything but the sessions.
pub async fn commits(
    audience: &Audience,
    since: Since,
    environment: &HashMap<String, String>,
) -> anyhow::Result<WorkReply> {
    let Some(Repository { worktree, root }) = Repository::around(&audience.dir) else {
        return Ok(WorkReply::default());
    };
    let since = match since {
        Since::At(at) => at,
        Since::GitDate(date) => parse_date(&worktree, &date, environment).await?,
    };
    let author = format!("--author=<{}>", email(&worktree, environment).await?);
    let max_age = format!("--max-age={}", since.max(0) / 1000);
    let mine = [&author, "--fixed-strings", "--regexp-ignore-case", "--no-mailmap"];
    let selection = [&mine[..], &[&max_age, "--branches", "HEAD", "--"]].concat();
    let Commits { commits, truncated } =
        commits::read(audience, &worktree, &selection, MAX_COMMITS).await?;
    let files = commits.iter().flat_map(|commit| &commit.files).collect::<HashSet<_>>().len();
    Ok(WorkReply {
        repository: Some(audience.redactor.text(&root.to_string_lossy()).into_string()),
        since,
        truncated,
        files: files as u64,
        added_lines: commits.iter().map(|commit| commit.added_lines).sum(),
        deleted_lines: commits.iter().map(|commit| commit.deleted_lines).sum(),
        commits,
        sessions: Vec::new(),
    })
}

/// Adds the sessions that made the commits, and the others that were active in the repository.
pub fn add_sessions(
    service: &Service,
    audience: &Audience,
    work: &mut WorkReply,
) -> anyhow::Result<()> {
    if work.repository.is_none() {
        return Ok(());
    }
    let active = service.archive.sessions_in(&audience.project, work.since, MAX_SESSIONS)?;
    let mut made: BTreeMap<_, Vec<_>> =
        active.iter().map(|session| (session.key, Vec::new())).collect();
    for commit in &work.commits {
        for session in service.archive.sessions_of_commit(&commit.sha)? {
            made.entry(session).or_default().push(commit.sha.clone());
        }
    }
    for (key, commits) in made {
        let session = service.archive.session(key)?;
        if audience.may_read_session(service, &session)? {
            let session = Some(summary(&session, &audience.redactor));
            work.sessions.push(WorkSession { session, commits });
        }
    }
    work.sessions
        .sort_by_key(|work| std::cmp::Reverse(work.session.as_ref().and_then(|it| it.active_at)));
    Ok(())
}

async fn email(dir: &Path, environment: &HashMap<String, String>) -> anyhow::Result<String> {
    let identity = git::read_as_user(dir, &["var", "GIT_AUTHOR_IDENT"], environment).await;
    let email =
        identity.as_deref().and_then(|line| Some(line.split_once('<')?.1.split_once('>')?.0));
    email.map(Into::into).context("git does not know who you are; set `git config user.email`")
}

async fn parse_date(
    dir: &Path,
    date: &str,
    environment: &HashMap<String, String>,
) -> anyhow::Result<Millis> {
    let asked_at = confab_proto::now() / 1000;
    let flag =
        git::read_as_user(dir, &["rev-parse", &format!("--since={date}")], environment).await;
    let seconds = flag.and_then(|flag| flag.trim().strip_prefix("--max-age=")?.parse::<i64>().ok());
    let seconds =
        seconds.context("git cannot read this repository; see whether `git log` works here")?;
    // Git takes what it cannot read for the present moment.
    ensure!(
        !(asked_at - 1..=confab_proto::now() / 1000).contains(&seconds),
        "git reads no earlier time in {date:?}; try one like \"yesterday\", \"3 days ago\" or 2026-03-01"
    );
    Ok(seconds.saturating_mul(1000))
}
