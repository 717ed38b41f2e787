//! Reads commits from git, redacted.

use std::path::Path;

use anyhow::Context;
use confab_proto::rpc::{Commits, LoggedCommit};

use crate::{audience::Audience, git, text::one_line};

const MAX_SUBJECT_BYTES: usize = 300;
const MAX_BODY_BYTES: usize = 1000;

/// NUL is the one byte that no message or file name holds, so each field ends with it.
const LOG: [&str; 10] = [
    "log",
    "-z",
    "--format=%H%x00%an%x00%ct%x00%s%x00%b",
    "--numstat",
    "--find-renames",
    "--no-merges",
    "--no-relative",
    "--no-ext-diff",
    "--no-textconv",
    "--encoding=UTF-8",
];

/// The newest `limit` commits that `selection` picks, without those that touch an excluded folder.
pub async fn read(
    audience: &Audience,
    worktree: &Path,
    selection: &[&str],
    limit: usize,
) -> anyhow::Result<Commits> {
    let count = format!("--max-count={}", limit + 1);
    // A new repository's `HEAD` names no commit yet.
    let arguments = [&LOG[..], &[&count, "--ignore-missing"], selection].concat();
    let log = git::read(worktree, &arguments)
        .await
        .context("git cannot read this history in time; see whether `git log` works here")?;
    let mut commits = parse(&log);
    let truncated = commits.len() > limit;
    commits.truncate(limit);
    commits.retain(|commit| {
        commit.files.iter().all(|file| audience.may_read_path(&worktree.join(file)))
    });
    for commit in &mut commits {
        let clean = |text: &mut String, max| *text = one_line(&audience.redactor.text(text), max);
        clean(&mut commit.subject, MAX_SUBJECT_BYTES);
        clean(&mut commit.body, MAX_BODY_BYTES);
        clean(&mut commit.author, MAX_SUBJECT_BYTES);
        commit.files.iter_mut().for_each(|file| clean(file, usize::MAX));
        commit.scope = scope(&commit.subject, &commit.files).map(Into::into);
    }
    Ok(Commits { commits, truncated })
}

fn parse(log: &str) -> Vec<LoggedCommit> {
    let mut fields = log.split('\0').peekable();
    std::iter::from_fn(|| {
        let mut commit = LoggedCommit {
            sha: fields.next()?.into(),
            author: fields.next()?.into(),
            at: fields.next()?.parse::<i64>().unwrap_or_default().saturating_mul(1000),
            subject: fields.next()?.into(),
            body: fields.next()?.into(),
            ..LoggedCommit::default()
        };
        while let Some(change) = fields.next_if(|field| field.contains('\t')) {
            let mut parts = change.trim_start_matches('\n').splitn(3, '\t');
            // A binary file's counts are dashes.
            commit.added_lines += parts.next()?.parse().unwrap_or(0);
            commit.deleted_lines += parts.next()?.parse().unwrap_or(0);
            // A rename has no name here, but the old and the new one as the next two fields.
            let file = parts.next().filter(|file| !file.is_empty()).or_else(|| fields.nth(1))?;
            commit.files.push(file.into());
        }
        Some(commit)
    })
    .collect()
}

fn scope<'a>(subject: &'a str, files: &'a [String]) -> Option<&'a str> {
    let declared = || {
        let (kind, scope) = subject.split_once(':')?.0.trim_end_matches('!').split_once('(')?;
        scope.strip_suffix(')').filter(|_| kind.chars().all(char::is_alphabetic))
    };
    let top = |file: &'a String| Some(file.split_once('/')?.0);
    let shared =
        || top(files.first()?).filter(|dir| files.iter().all(|file| top(file) == Some(dir)));
    declared().or_else(shared)
}
