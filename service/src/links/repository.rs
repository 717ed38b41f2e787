//! What links need to know from git: how `HEAD` has moved, and where the repository is hosted.

use std::path::Path;

use confab_proto::hook::HeadMove;
use confab_shell::claims::is_plain_name;

use crate::git;

/// One entry of `HEAD`'s reflog.
pub struct Move {
    pub commit: String,
    pub mark: HeadMove,
    pub unix_time: i64,
    /// False for a checkout, a reset or a fast-forward, which go to a commit that was there.
    pub made_commit: bool,
}

pub struct Remote {
    pub host: String,
    pub owner: String,
    pub name: String,
}

/// The latest ones, newest first.
pub async fn moves(dir: &Path) -> Vec<Move> {
    let log = ["log", "--walk-reflogs", "-200", "--date=unix", "--format=%H %gd %gs", "HEAD", "--"];
    git::read(dir, &log).await.unwrap_or_default().lines().filter_map(parse_move).collect()
}

fn parse_move(line: &str) -> Option<Move> {
    let (commit, rest) = line.split_once(" HEAD@{")?;
    let (time, message) = rest.split_once('}')?;
    let (action, detail) = message.trim().split_once(": ").unwrap_or((message, ""));
    let made_commit = match action.split_whitespace().next().unwrap_or_default() {
        "commit" | "revert" | "am" => true,
        "cherry-pick" => detail != "fast-forward",
        _ => detail.starts_with("Merge made by"),
    };
    let mark = HeadMove::new(commit, time, message);
    Some(Move { commit: commit.into(), mark, unix_time: time.parse().ok()?, made_commit })
}

/// `origin` first.
pub async fn remotes(dir: &Path) -> Vec<Remote> {
    let listing = git::read(dir, &["remote", "--verbose"]).await.unwrap_or_default();
    let mut lines: Vec<_> = listing.lines().collect();
    lines.sort_by_key(|line| !line.starts_with("origin\t"));
    lines.iter().filter_map(|line| Remote::parse(line.split_whitespace().nth(1)?)).collect()
}

impl Remote {
    /// Takes nothing from the URL's credentials.
    fn parse(url: &str) -> Option<Self> {
        let place = url.split_once("://").map_or(url, |(_, rest)| rest).rsplit('@').next()?;
        let path = place.split('?').next()?.trim_end_matches('/').trim_end_matches(".git");
        let parts: Vec<_> = path.split(['/', ':']).collect();
        let ([host, owner, name] | [host, _, owner, name]) = parts[..] else { return None };
        let remote = Self { host: host.to_lowercase(), owner: owner.into(), name: name.into() };
        [host, owner, name].into_iter().all(is_plain_name).then_some(remote)
    }

    /// `None` unless this is on github.com. `github.com-work` is a usual SSH alias for it.
    pub fn commit_url(&self, commit: &str) -> Option<String> {
        let Self { host, owner, name } = self;
        let host = host.trim_start_matches("ssh.").trim_start_matches("www.");
        let is_alias = host.strip_prefix("github.com-").is_some_and(|rest| !rest.contains('.'));
        (host == "github.com" || is_alias)
            .then(|| format!("https://github.com/{owner}/{name}/commit/{commit}"))
    }
}

/// True when there is no telling: the user's git may be somewhere that ours is not.
pub async fn git_takes_trailers(dir: &Path) -> bool {
    let version = git::read(dir, &["version"]).await.unwrap_or_default();
    let mut numbers = version.split([' ', '.']).filter_map(|part| part.parse::<u32>().ok());
    numbers.next().zip(numbers.next()).is_none_or(|version| version >= (2, 32))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_remote_on_github_gives_a_url() {
        let url = |remote| Remote::parse(remote).and_then(|remote| remote.commit_url("c0"));
        for remote in [
            "https://me:p@ss@github.com/a/b.git",
            "https://github.com/a/b/?access_token=x",
            "git@github.com:a/b.git",
            "git@github.com-work:a/b",
            "ssh://git@ssh.github.com:443/a/b.git",
        ] {
            assert_eq!(
                url(remote).as_deref(),
                Some("https://github.com/a/b/commit/c0"),
                "{remote}"
            );
        }
        for remote in
            ["git@gitlab.com:a/b", "https://github.com.example/a/b", "/srv/github.com/a/b"]
        {
            assert_eq!(url(remote), None, "{remote}");
        }
    }
}
