//! Finds the sessions that have every term, at a cost that a common word cannot drive up.
//!
//! Sessions are searched in rounds of growing size, the most recent first. Once a query has matched
//! very many passages and enough sessions, the older sessions are left out.

use std::{collections::BTreeMap, ops::RangeInclusive};

use anyhow::Result;
use confab_archive::{Archive, SessionKey};

use crate::{
    Index, Query, Snippet,
    passage::PassageId,
    query::Term,
    rank::{self, Matches},
    snippet,
};

const FIRST_ROUND_SESSIONS: usize = 32;

/// No new round starts after this many passages, if there are enough sessions to show.
const PASSAGE_BUDGET: usize = 40_000;

/// More passages with one term say no more about a session.
const MAX_PASSAGES_PER_SESSION: usize = 1000;

/// Reading through this many unwanted sessions costs about as much as seeking past them.
const MAX_GAP: i64 = 24;

pub struct Found {
    /// The best first.
    pub hits: Vec<Hit>,
    /// How many sessions matched, of those that were searched.
    pub sessions: usize,
    /// False if older sessions were left out.
    pub is_exhaustive: bool,
}

pub struct Hit {
    pub session: SessionKey,
    pub snippets: Vec<Snippet>,
}

impl Index {
    /// Searches only `sessions`, which come most recently active first.
    pub fn search(
        &self,
        archive: &Archive,
        query: &Query,
        sessions: &[SessionKey],
        limit: usize,
    ) -> Result<Found> {
        // One snapshot, so that FTS5 loads its list of segments once.
        let _snapshot = self.db.unchecked_transaction()?;
        let mut rest = if query.terms.is_empty() { &[] } else { sessions };
        let mut costs = vec![0; query.terms.len()];
        let (mut round_size, mut ranked) = (FIRST_ROUND_SESSIONS, Vec::new());
        while !rest.is_empty()
            && (ranked.len() < limit || costs.iter().sum::<usize>() < PASSAGE_BUDGET)
        {
            let (round, later) = rest.split_at(round_size.min(rest.len()));
            let mut matched = self.match_all(query, round, &mut costs)?;
            for session in round {
                ranked.extend(matched.remove(session).map(|matches| rank::rank(&matches)));
            }
            (rest, round_size) = (later, round_size * 2);
        }
        // Stable, so the more recent of two equals comes first.
        ranked.sort_by(|a, b| b.score.total_cmp(&a.score));
        let hits = ranked.iter().take(limit).map(|ranked| {
            let session = ranked.best[0].session();
            let snippets = snippet::of(archive, &self.redactor, query, session, &ranked.best)?;
            Ok(Hit { session, snippets })
        });
        let hits = hits.collect::<Result<_>>()?;
        Ok(Found { hits, sessions: ranked.len(), is_exhaustive: rest.is_empty() })
    }

    /// Each term narrows the sessions for the next. `costs` counts the passages read for each, so
    /// that the rarest goes first.
    fn match_all(
        &self,
        query: &Query,
        sessions: &[SessionKey],
        costs: &mut [usize],
    ) -> Result<BTreeMap<SessionKey, Matches>> {
        let mut candidates: BTreeMap<_, Matches> =
            sessions.iter().map(|session| (*session, vec![Vec::new(); costs.len()])).collect();
        let mut order = Vec::from_iter(0..costs.len());
        order.sort_by_key(|term| costs[*term]);
        for term in order {
            for range in ranges(candidates.keys().copied()) {
                self.scan(&query.terms[term], range, |session, passages| {
                    costs[term] += passages.len();
                    if let Some(matches) = candidates.get_mut(&session) {
                        matches[term] = passages.to_vec();
                    }
                })?;
            }
            candidates.retain(|_, matches| !matches[term].is_empty());
        }
        Ok(candidates)
    }

    /// Calls `visit` with each session in `range` that has the term, and the passages that do.
    fn scan(
        &self,
        term: &Term,
        range: RangeInclusive<SessionKey>,
        mut visit: impl FnMut(SessionKey, &[PassageId]),
    ) -> Result<()> {
        let mut statement = self.db.prepare_cached(
            "SELECT rowid FROM passages WHERE passages MATCH ? AND rowid BETWEEN ? AND ?",
        )?;
        let (mut first, last) = range.into_inner();
        let mut passages: Vec<PassageId> = Vec::new();
        let mut flush = |passages: &mut Vec<PassageId>| {
            if let Some(passage) = passages.first() {
                visit(passage.session(), passages);
            }
            passages.clear();
        };
        'seek: while first <= last {
            let [from, to] = PassageId::range(first..=last);
            let mut rows = statement.query((term.expression(), from, to))?;
            while let Some(row) = rows.next()? {
                let passage = PassageId(row.get(0)?);
                if passages.first().is_some_and(|other| other.session() != passage.session()) {
                    flush(&mut passages);
                }
                passages.push(passage);
                if passages.len() == MAX_PASSAGES_PER_SESSION {
                    first = SessionKey(passage.session().0 + 1);
                    continue 'seek;
                }
            }
            break;
        }
        flush(&mut passages);
        Ok(())
    }
}

/// Few ranges that cover `sessions`, which ascend.
fn ranges(sessions: impl Iterator<Item = SessionKey>) -> Vec<RangeInclusive<SessionKey>> {
    let mut ranges: Vec<RangeInclusive<SessionKey>> = Vec::new();
    for session in sessions {
        let near = ranges.pop_if(|range| session.0 - range.end().0 <= MAX_GAP);
        ranges.push(near.map_or(session, |range| *range.start())..=session);
    }
    ranges
}
