//! The flags with which `list`, `search` and `stats` choose sessions.

use std::path::Path;

use anyhow::Context;
use clap::Args;
use confab_proto::{Millis, Paths, Repository, rpc::SessionFilter};
use jiff::{
    Timestamp, ZonedDateTime,
    civil::{Date, DateTime},
    tz::TimeZone,
};

use super::Selection;

#[derive(Args)]
pub struct Filters {
    #[command(flatten)]
    selection: Selection,
    /// Only this project: its folder's name, or a path such as `.`
    #[arg(long, value_name = "NAME|PATH")]
    project: Option<String>,
    /// Only sessions that were last on this git branch
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// From this time on, such as 30m, 12h, 7d, today or 2026-03-01
    #[arg(short = 'd', long, visible_alias = "duration", value_name = "TIME", value_parser = start_of)]
    since: Option<Millis>,
    /// Up to this time. A day counts to its end
    #[arg(long, value_name = "TIME", value_parser = end_of)]
    until: Option<Millis>,
}

impl Filters {
    pub fn filter(&self, paths: &Paths) -> SessionFilter {
        let project = self.project.as_deref().map(|project| {
            match project.contains('/') || [".", "..", "~"].contains(&project) {
                true => Repository::project_of(&paths.resolve(Path::new(project))),
                false => project.into(),
            }
        });
        SessionFilter {
            project: project.map(|project| project.to_string_lossy().into()),
            branch: self.branch.clone(),
            active_since: self.since,
            started_before: self.until,
            ..self.selection.filter(paths)
        }
    }
}

fn start_of(text: &str) -> anyhow::Result<Millis> {
    time(text, Some)
}

fn end_of(text: &str) -> anyhow::Result<Millis> {
    time(text, |day| day.tomorrow().ok())
}

/// `bound` gives the day at whose start a day without a time is taken.
fn time(text: &str, bound: fn(Date) -> Option<Date>) -> anyhow::Result<Millis> {
    let units = [('m', 60_000), ('h', 3_600_000), ('d', 86_400_000), ('w', 604_800_000)];
    let ago = |(unit, millis): (char, Millis)| {
        let count = text.strip_suffix(unit)?.parse::<u32>().ok()?;
        Some(confab_proto::now() - Millis::from(count) * millis)
    };
    let on_the_clock = || {
        let local: DateTime = match text {
            "today" => bound(ZonedDateTime::now().date())?.into(),
            "yesterday" => bound(ZonedDateTime::now().date().yesterday().ok()?)?.into(),
            _ if text.contains(':') => text.parse().ok()?,
            _ => bound(text.parse().ok()?)?.into(),
        };
        TimeZone::system().to_timestamp(local).ok()
    };
    units
        .into_iter()
        .find_map(ago)
        .or_else(|| text.parse().ok().or_else(on_the_clock).map(Timestamp::as_millisecond))
        .context("give a whole number and m, h, d or w, such as 7d, or a date, such as 2026-03-01")
}
