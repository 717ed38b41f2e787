//! Sessions and tokens, summed by day, agent, model and project.

use std::{
    borrow::Borrow,
    collections::{BTreeMap, HashMap},
};

use confab_archive::{Brief, SessionFilter, SessionKey};
use confab_index::{Index, Tally, Tokens};
use confab_proto::Millis;
use jiff::{Timestamp, civil::Date, tz::TimeZone};

use crate::Service;

#[derive(Clone, Copy, Default)]
pub struct Sum {
    pub sessions: u64,
    pub tokens: Tokens,
    /// A session's tallies come together, so this is enough to count it once.
    last: Option<SessionKey>,
}

/// A name is empty where it is not known. The projects are not redacted.
#[derive(Default)]
pub struct Stats {
    pub total: Sum,
    pub days: BTreeMap<Date, Sum>,
    pub agents: BTreeMap<String, Sum>,
    pub models: BTreeMap<String, Sum>,
    pub projects: BTreeMap<String, Sum>,
}

/// The filter's times bound the model calls too. Also returns the backlog. It blocks.
pub fn stats(
    service: &Service,
    filter: &SessionFilter,
    zone: &TimeZone,
) -> anyhow::Result<(Stats, u64)> {
    super::ask(service, |index| sum_up(index, service.archive.briefs(filter)?, filter, zone))
}

fn sum_up(
    index: &Index,
    sessions: Vec<Brief>,
    filter: &SessionFilter,
    zone: &TimeZone,
) -> anyhow::Result<Stats> {
    let overlaps = |at: Option<Millis>, span: Millis| {
        at.is_none_or(|at| {
            filter.active_since.is_none_or(|since| at + span > since)
                && filter.started_before.is_none_or(|until| at < until)
        })
    };
    let day =
        |at: Option<Millis>| Some(zone.to_datetime(Timestamp::from_millisecond(at?).ok()?).date());
    let mut stats = Stats::default();
    let mut sessions: HashMap<_, _> =
        sessions.into_iter().map(|session| (session.key, (session, false))).collect();
    index.for_each_tally(|tally| {
        let Some((session, is_counted)) = sessions.get_mut(&tally.session) else { return };
        let at = tally.at.or(session.active_at);
        if overlaps(at, Tally::SPAN) {
            *is_counted = true;
            stats.add(session, day(at), tally.tokens);
            add(&mut stats.models, tally.model, session.key, tally.tokens);
        }
    })?;
    // Cursor records no tokens, and a fork may have made no call of its own.
    for (session, is_counted) in sessions.values() {
        if !is_counted && overlaps(session.active_at, 1) {
            stats.add(session, day(session.active_at), Tokens::default());
        }
    }
    Ok(stats)
}

impl Stats {
    fn add(&mut self, session: &Brief, day: Option<Date>, tokens: Tokens) {
        self.total.add(session.key, tokens);
        add(&mut self.agents, session.agent.name(), session.key, tokens);
        add(&mut self.projects, session.project.as_str(), session.key, tokens);
        if let Some(day) = day {
            add(&mut self.days, &day, session.key, tokens);
        }
    }
}

impl Sum {
    fn add(&mut self, session: SessionKey, tokens: Tokens) {
        self.sessions += u64::from(self.last.replace(session) != Some(session));
        self.tokens += tokens;
    }
}

fn add<Name>(
    sums: &mut BTreeMap<Name::Owned, Sum>,
    name: &Name,
    session: SessionKey,
    tokens: Tokens,
) where
    Name: ToOwned<Owned: Ord + Borrow<Name>> + Ord + ?Sized,
{
    match sums.get_mut(name) {
        Some(sum) => sum.add(session, tokens),
        None => sums.entry(name.to_owned()).or_default().add(session, tokens),
    }
}
