//! A session's branch and remotes, without the credentials that a remote's URL can hold.

use std::collections::BTreeMap;

use confab_archive::Session;
use confab_proto::without_nulls;
use serde_json::{Value, json};

use crate::git;

const MAX_REMOTES: usize = 50;
const MAX_URL_BYTES: usize = 2048;
const MAX_NAME_BYTES: usize = 256;

/// `None` if the repository is gone, so that the backend keeps what it was told before.
pub async fn of(session: &Session) -> Option<Value> {
    let dir =
        [&session.facts.cwd, &session.project].into_iter().flatten().find(|dir| dir.is_dir())?;
    confab_proto::Repository::around(dir)?;
    let branch = match session.facts.branch.clone().filter(|branch| branch != "HEAD") {
        None => git::read(dir, &["symbolic-ref", "--short", "HEAD"])
            .await
            .map(|name| name.trim().into()),
        known => known,
    };
    let settings =
        git::read(dir, &["config", "--null", "--get-regexp", r"^(remote|branch)\."]).await;
    Some(describe(&settings.unwrap_or_default(), branch))
}

fn describe(settings: &str, branch: Option<String>) -> Value {
    let settings: BTreeMap<&str, &str> =
        settings.rsplit('\0').filter_map(|entry| entry.split_once('\n')).collect();
    let url = |remote: &str, key: &str| {
        without_credentials(settings.get(&*format!("remote.{remote}.{key}"))?)
    };
    let names = settings.keys().filter_map(|key| key.strip_prefix("remote.")?.strip_suffix(".url"));
    let names: Vec<_> = names
        .filter(|name| name.len() <= MAX_NAME_BYTES && url(name, "url").is_some())
        .take(MAX_REMOTES)
        .collect();
    let remotes = names.iter().map(|name| {
        json!({ "name": name, "fetch_url": url(name, "url"), "push_url": url(name, "pushurl").or(url(name, "url")) })
    });
    let tracking =
        branch.as_ref().and_then(|branch| settings.get(&*format!("branch.{branch}.remote")));
    let tracking = tracking.filter(|name| names.contains(name));
    let main = ["origin"].iter().chain(tracking).chain(&names).find_map(|name| url(name, "url"));
    without_nulls(json!({
        "branch": branch,
        "repo_url": main,
        "tracking_remote": tracking,
        "remotes": (!names.is_empty()).then(|| remotes.collect::<Vec<_>>()),
    }))
    .into()
}

/// A token can be the user name, the password or a query parameter. Only SSH's `git@` stays.
fn without_credentials(remote: &str) -> Option<String> {
    let (scheme, rest) = remote.split_at(remote.find("://").map_or(0, |end| end + 3));
    let rest = match rest.rsplit_once('@') {
        Some((user, place)) if user != "git" => place,
        _ => rest,
    };
    let rest = rest.split(['?', '#']).next()?;
    Some(format!("{scheme}{rest}")).filter(|url| (1..=MAX_URL_BYTES).contains(&url.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_leave_every_form_of_url() {
        for (remote, clean) in [
            ("https://me:p@s#s@github.com/a/b.git", "https://github.com/a/b.git"),
            ("https://token@github.com/a/b", "https://github.com/a/b"),
            ("https://github.com/a/b?access_token=x", "https://github.com/a/b"),
            ("git@github.com:a/b.git", "git@github.com:a/b.git"),
            ("ssh://git@host:22/a/b", "ssh://git@host:22/a/b"),
        ] {
            assert_eq!(without_credentials(remote).as_deref(), Some(clean));
        }
    }
}
