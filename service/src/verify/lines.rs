//! Lays a backend's lines against the archive's, in order and in bounded memory.
//!
//! A copy that another client began can have lines too many or too few, so each of ours is looked
//! for among their next few.

use std::collections::{BTreeMap, VecDeque};

use confab_redact::Redactor;

use super::{
    Verdict,
    likeness::{self, Likeness},
};

const LOOK_AHEAD: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Paired(Likeness),
    OnlyOurs,
    OnlyTheirs,
    /// Only theirs, and not a whole record.
    Scrap,
}

pub struct Comparison<'a, Theirs> {
    theirs: Theirs,
    redactor: &'a Redactor,
    ahead: VecDeque<Vec<u8>>,
    /// The numbers of our lines since the last one that was found.
    unfound: VecDeque<u64>,
    /// Of our latest line, counted from 1.
    number: u64,
    /// How many lines had each outcome, and where the first was.
    tally: BTreeMap<Outcome, (u64, u64)>,
}

impl<'a, Theirs: Iterator<Item = anyhow::Result<Vec<u8>>>> Comparison<'a, Theirs> {
    pub fn new(theirs: Theirs, redactor: &'a Redactor) -> Self {
        let (ahead, unfound) = Default::default();
        Self { theirs, redactor, ahead, unfound, number: 0, tally: BTreeMap::new() }
    }

    /// Takes the archive's next record.
    pub fn take(&mut self, record: &[u8]) -> anyhow::Result<()> {
        self.number += 1;
        // Where everything differs, searching for each line would take far too long.
        let is_lost = self.unfound.len() >= LOOK_AHEAD;
        let places = if is_lost { LOOK_AHEAD..=LOOK_AHEAD } else { 0..=LOOK_AHEAD };
        for place in places {
            for line in self.theirs.by_ref().take((place + 1).saturating_sub(self.ahead.len())) {
                self.ahead.push_back(line?);
            }
            let Some(line) = self.ahead.get(place) else { break };
            let likeness = likeness::of(line, record, self.redactor);
            if likeness != Likeness::Different {
                self.settle(place);
                self.ahead.pop_front();
                self.count(Outcome::Paired(likeness), self.number);
                return Ok(());
            }
        }
        self.unfound.push_back(self.number);
        if is_lost && let Some(oldest) = self.unfound.pop_front() {
            let theirs = self.ahead.pop_front().map(|_| Outcome::Paired(Likeness::Different));
            self.count(theirs.unwrap_or(Outcome::OnlyOurs), oldest);
        }
        Ok(())
    }

    /// Accounts for the lines that were passed over: ours, and this many of theirs.
    fn settle(&mut self, passed: usize) {
        for line in Vec::from_iter(self.ahead.drain(..passed)) {
            if serde_json::from_slice::<serde::de::IgnoredAny>(&line).is_err() {
                self.count(Outcome::Scrap, self.unfound.front().map_or(self.number, |ours| *ours));
            } else if let Some(ours) = self.unfound.pop_front() {
                self.count(Outcome::Paired(Likeness::Different), ours);
            } else {
                self.count(Outcome::OnlyTheirs, self.number);
            }
        }
        while let Some(ours) = self.unfound.pop_front() {
            self.count(Outcome::OnlyOurs, ours);
        }
    }

    fn count(&mut self, outcome: Outcome, number: u64) {
        self.tally.entry(outcome).or_insert((0, number)).0 += 1;
    }

    pub fn finish(mut self, file_name: &str, verdict: &mut Verdict) -> anyhow::Result<()> {
        self.settle(self.ahead.len());
        while let Some(line) = self.theirs.next() {
            self.ahead.push_back(line?);
            self.settle(1);
        }
        for (outcome, (lines, first)) in self.tally {
            let Some((add, kind, what)) = meaning(outcome) else { continue };
            let place = match lines {
                1 => format!("line {first}"),
                _ => format!("{lines} lines from line {first} on"),
            };
            add(verdict, kind, format!("{file_name}, {place}: {what}"));
        }
        Ok(())
    }
}

type Add = fn(&mut Verdict, &'static str, String);

fn meaning(outcome: Outcome) -> Option<(Add, &'static str, &'static str)> {
    let (note, differs): (Add, Add) = (Verdict::note, Verdict::differs);
    Some(match outcome {
        Outcome::Paired(Likeness::Same) => return None,
        Outcome::Paired(Likeness::Reformatted) => {
            (note, "reformatted", "the same on the backend, but reformatted as the Go client did")
        }
        Outcome::Paired(Likeness::OtherRules) => {
            (note, "other_rules", "the same on the backend, but redacted under other rules")
        }
        Outcome::Paired(Likeness::Shortened) => {
            (note, "shortened", "shortened to fit the backend's limit")
        }
        Outcome::Paired(Likeness::Exposed) => (
            differs,
            "exposed",
            "sent under other rules, with text that today's would redact; if that is a secret, \
             change it and delete the session on the backend",
        ),
        Outcome::Paired(Likeness::Different) => {
            (differs, "content_differs", "the backend has something else in that place")
        }
        Outcome::OnlyOurs => (
            differs,
            "backend_lacks_lines",
            "not whole on the backend, which cannot take a line out of order; the archive keeps it",
        ),
        Outcome::OnlyTheirs => {
            (differs, "backend_has_more_lines", "on the backend, and not in the archive")
        }
        Outcome::Scrap => (
            note,
            "fragments",
            "pieces of a record on the backend, as the Go client sent when it read one half-written",
        ),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each word is a line. Returns every remark, as its kind and its place.
    fn compare(ours: &str, theirs: &str) -> Vec<String> {
        let redactor = Redactor::from_config(None).unwrap();
        let theirs = theirs.split_whitespace().map(|line| Ok(line.into()));
        let (mut comparison, mut verdict) =
            (Comparison::new(theirs, &redactor), Verdict::default());
        ours.split_whitespace().for_each(|line| comparison.take(line.as_bytes()).unwrap());
        comparison.finish("", &mut verdict).unwrap();
        let remarks = verdict.differences.iter().chain(&verdict.notes);
        remarks.map(|it| format!("{}{}", it.kind, it.message.split(':').next().unwrap())).collect()
    }

    #[test]
    fn one_fault_does_not_put_the_rest_out_of_step() {
        assert_eq!(compare("1 2 3", "1 2 3"), [""; 0]);
        assert_eq!(compare("1 2 3", "1 9 3"), ["content_differs, line 2"]);
        assert_eq!(compare("1 2 3", "1 3"), ["backend_lacks_lines, line 2"]);
        assert_eq!(compare("1 2 3", "1 9 2 3"), ["backend_has_more_lines, line 2"]);
        assert_eq!(compare("1 2", "1 { } 2"), ["fragments, 2 lines from line 2 on"]);
    }

    #[test]
    fn a_long_run_of_changed_lines_ends_where_it_ends() {
        let lines = |changed: std::ops::Range<i32>| {
            let line = |n| format!("{} ", if changed.contains(&n) { -n } else { n });
            String::from_iter((1..=200).map(line))
        };
        let found = compare(&lines(0..0), &lines(5..105));
        assert_eq!(found, ["content_differs, 100 lines from line 5 on"]);
    }
}
