//! `stats`.

use std::path::Path;

use clap::{Args, ValueEnum};
use confab_proto::rpc::{StatsReply, StatsRequest, StatsRow};

use crate::{
    Context,
    context::until_indexed,
    flags::Filters,
    output::{self, BOLD, DIM},
};

const OVERVIEW_DAYS: usize = 14;
const OVERVIEW_ROWS: usize = 8;
const BAR_CELLS: u128 = 16;
const NAME_CHARS: usize = 28;

#[derive(Args)]
pub struct Stats {
    /// Show only this table, with all of its rows
    #[arg(long, value_name = "TABLE")]
    by: Option<Table>,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Clone, Copy, ValueEnum)]
enum Table {
    Day,
    Agent,
    Model,
    Project,
}

impl Stats {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let now = jiff::ZonedDateTime::now();
        let request = StatsRequest {
            filter: Some(self.filters.filter(&context.paths)),
            time_zone: now.time_zone().iana_name().map(Into::into),
            utc_offset_seconds: now.offset().seconds(),
        };
        let history = context.client().await?.history();
        let ask = async || history.clone().stats(request.clone()).await;
        let reply = until_indexed(ask, |reply| reply.backlog).await?;
        context.report(&reply, |reply| self.print(reply, &context.paths.home))
    }

    fn print(&self, reply: &StatsReply, home: &Path) {
        let Some(total) = reply.total.as_ref().filter(|total| total.sessions > 0) else {
            return outln!("No sessions found.");
        };
        outln!(
            "{BOLD}{}, {} tokens{BOLD:#}\n{DIM}{} input, {} cache write, {} cache read, {} output{DIM:#}",
            output::count(total.sessions, "session"),
            short(total.total_tokens),
            short(total.input_tokens),
            short(total.cache_write_tokens),
            short(total.cache_read_tokens),
            short(total.output_tokens),
        );
        for table in self.by.as_ref().map_or(Table::value_variants(), std::slice::from_ref) {
            let (name, rows) = match table {
                Table::Day => ("day", &reply.days),
                Table::Agent => ("agent", &reply.agents),
                Table::Model => ("model", &reply.models),
                Table::Project => ("project", &reply.projects),
            };
            let shown = match table {
                _ if self.by.is_some() => rows,
                Table::Day => &rows[rows.len().saturating_sub(OVERVIEW_DAYS)..],
                _ => &rows[..rows.len().min(OVERVIEW_ROWS)],
            };
            print_table(&name.to_uppercase(), shown, home);
            if shown.len() < rows.len() {
                outln!("{DIM}{} more with --by {name}{DIM:#}", rows.len() - shown.len());
            }
        }
    }
}

fn print_table(heading: &str, rows: &[StatsRow], home: &Path) {
    let Some(largest) = rows.iter().map(|row| row.total_tokens).max() else { return };
    let cells = rows.iter().map(|row| {
        [
            if row.name.is_empty() { "-".into() } else { tail(&output::tilde(&row.name, home)) },
            row.sessions.to_string(),
            short(row.input_tokens),
            short(row.cache_read_tokens + row.cache_write_tokens),
            short(row.output_tokens),
            short(row.total_tokens),
            bar(row.total_tokens, largest),
        ]
    });
    outln!();
    output::table([heading, ">SESSIONS", ">INPUT", ">CACHE", ">OUTPUT", ">TOTAL", ""], cells);
}

/// The end of a path or of a model's name is what tells it from the others.
fn tail(name: &str) -> String {
    let reversed: String = name.chars().rev().collect();
    output::clip(&reversed, NAME_CHARS).chars().rev().collect()
}

/// Three digits, such as "987", "12.3k" or "1.20B".
fn short(count: u64) -> String {
    let mut value = count as f64;
    for unit in ["", "k", "M", "B"] {
        let decimals = match value {
            999.5.. if unit != "B" => {
                value /= 1000.0;
                continue;
            }
            _ if unit.is_empty() => 0,
            ..9.995 => 2,
            ..99.95 => 1,
            _ => 0,
        };
        return format!("{value:.decimals$}{unit}");
    }
    unreachable!("the last unit takes every value")
}

/// Any value above 0 shows.
fn bar(value: u64, largest: u64) -> String {
    let eighths = (u128::from(value) * BAR_CELLS * 8).div_ceil(largest.max(1).into()) as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_keep_three_digits() {
        let counts = [0, 999, 1000, 12_345, 999_499, 999_500, 1_200_000_000, 5_000_000_000_000];
        assert_eq!(
            counts.map(short),
            ["0", "999", "1.00k", "12.3k", "999k", "1.00M", "1.20B", "5000B"]
        );
    }
}
