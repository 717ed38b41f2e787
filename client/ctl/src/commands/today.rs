//! `today`.

use anyhow::Context as _;
use clap::Args;
use confab_client::Client;
use confab_proto::{
    GIT_USER_VARIABLES, Paths,
    config::Config,
    rpc::{Caller, WorkReply, WorkRequest, work_request::Since},
};
use jiff::{
    ZonedDateTime,
    civil::{Date, Time},
    tz::TimeZone,
};

use crate::{
    Context,
    flags::Repo,
    output::{count, local_time, printable},
};

const DAY_STARTS_AT: Time = Time::constant(5, 0, 0, 0);

#[derive(Args)]
pub struct Today {
    /// Start here, such as "yesterday", "3 days ago" or 2026-03-01 [default: 05:00 today]
    #[arg(long, value_name = "GIT_DATE")]
    since: Option<String>,
    #[command(flatten)]
    repo: Repo,
}

impl Today {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let caller = self.repo.caller(&context.paths, None)?;
        let work = fetch(context.client().await?, &context.paths, caller, self.since).await?;
        context.report(&work, |work| outln!("{}", printable(&markdown(work))))
    }
}

pub async fn fetch(
    client: &Client,
    paths: &Paths,
    caller: Caller,
    since: Option<String>,
) -> anyhow::Result<WorkReply> {
    let at = |time: ZonedDateTime| Since::At(time.timestamp().as_millisecond());
    let since = match since {
        None => at(start_of_day(&ZonedDateTime::now(), day_starts_at(paths)?)?),
        // Git would take a bare date to mean that day at the present time of day.
        Some(text) => match Date::strptime("%Y-%m-%d", &text) {
            Ok(date) => at(date.to_zoned_datetime(TimeZone::system())?),
            Err(_) => Since::GitDate(text),
        },
    };
    let read = |name: &str| Some((name.to_owned(), std::env::var(name).ok()?));
    let environment = GIT_USER_VARIABLES.into_iter().filter_map(read).collect();
    let request = WorkRequest { caller: Some(caller), since: Some(since), environment };
    Ok(client.handoff().get_work(request).await?.into_inner())
}

fn day_starts_at(paths: &Paths) -> anyhow::Result<Time> {
    let Some(text) = Config::load(paths)?.day_starts_at else { return Ok(DAY_STARTS_AT) };
    Time::strptime("%H:%M", &text).ok().with_context(|| {
        format!(
            "day_starts_at in {} is {text:?}; give a time like \"05:00\"",
            paths.config.display()
        )
    })
}

/// Work after midnight belongs to the day before.
fn start_of_day(now: &ZonedDateTime, starts_at: Time) -> Result<ZonedDateTime, jiff::Error> {
    let date = if now.time() < starts_at { now.date().yesterday()? } else { now.date() };
    date.to_datetime(starts_at).to_zoned_datetime(now.time_zone().clone())
}

pub fn short_sha(sha: &str) -> &str {
    sha.get(..7).unwrap_or(sha)
}

pub fn markdown(work: &WorkReply) -> String {
    let Some(repository) = &work.repository else {
        return "This folder is not in a git repository.".into();
    };
    let name = repository.rsplit('/').next().unwrap_or_default();
    let mut lines = vec![format!("# {} since {}\n", escape(name), local_time(work.since))];
    if work.commits.is_empty() {
        lines.push("No commits of yours in this time.".into());
    } else {
        lines.push("| SHA | Scope | Message |\n| --- | --- | --- |".into());
        lines.extend(work.commits.iter().map(|commit| {
            let scope = escape(commit.scope.as_deref().unwrap_or("-"));
            format!("| `{}` | {scope} | {} |", short_sha(&commit.sha), escape(&commit.subject))
        }));
        lines.push(format!(
            "\n{}, {} changed, {} added, {} deleted.{}",
            count(work.commits.len() as u64, "commit"),
            count(work.files, "file"),
            count(work.added_lines, "line"),
            count(work.deleted_lines, "line"),
            if work.truncated { " Older commits are left out." } else { "" },
        ));
    }
    if !work.sessions.is_empty() {
        lines.push(
            "\n## Sessions\n\n| Session | Agent | Title | Commits |\n| --- | --- | --- | --- |"
                .into(),
        );
    }
    lines.extend(work.sessions.iter().filter_map(|entry| {
        let session = entry.session.as_ref()?;
        let commits: Vec<_> =
            entry.commits.iter().map(|sha| format!("`{}`", short_sha(sha))).collect();
        let (id, title) = (escape(&session.id), escape(&session.title));
        Some(format!("| {id} | {} | {title} | {} |", session.agent, commits.join(" ")))
    }));
    lines.join("\n")
}

/// Keeps a line of text from becoming a cell, a link, a tag or emphasis.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    let mut in_word = false;
    for c in text.chars() {
        if "\\|`*~[]<&".contains(c) || (c == '_' && !in_word) {
            escaped.push('\\');
        }
        escaped.push(c);
        in_word = c.is_alphanumeric();
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_small_hours_belong_to_the_day_before() {
        let start =
            |now: &str| start_of_day(&now.parse().unwrap(), DAY_STARTS_AT).unwrap().to_string();
        assert_eq!(start("2026-03-01T04:59+09:00[+09:00]"), "2026-02-28T05:00:00+09:00[+09:00]");
        assert_eq!(start("2026-03-01T05:00+09:00[+09:00]"), "2026-03-01T05:00:00+09:00[+09:00]");
    }
}
