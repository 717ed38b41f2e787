//! Spans that hold a secret, and their replacement by markers.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use crate::Counts;

pub const MARKER_START: &str = "[REDACTED:";

static MARKER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[REDACTED:[A-Z][A-Z0-9_]*\]").expect("a valid expression"));

/// What found a secret. Where findings overlap, the earliest of these names the marker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Field,
    Format,
    Custom,
    Context,
    Nearby,
}

#[derive(Clone, Debug)]
pub struct Finding<'r> {
    pub span: Range<usize>,
    /// The marker type.
    pub kind: &'r str,
    pub source: Source,
}

/// Sorts `findings` and joins those that overlap.
pub fn merge(findings: &mut Vec<Finding<'_>>) {
    findings.sort_by_key(|finding| finding.span.start);
    findings.dedup_by(|next, kept| {
        let overlaps = next.span.start < kept.span.end;
        if overlaps {
            kept.span.end = kept.span.end.max(next.span.end);
            if next.source < kept.source {
                (kept.kind, kept.source) = (next.kind, next.source);
            }
        }
        overlaps
    });
}

/// `text` with a marker over each finding, or `None` if there is nothing to replace.
pub fn replace(text: &str, mut findings: Vec<Finding<'_>>, counts: &mut Counts) -> Option<String> {
    respect_markers(text, &mut findings);
    if findings.is_empty() {
        return None;
    }
    merge(&mut findings);
    let mut redacted = String::with_capacity(text.len());
    let mut copied = 0;
    for Finding { span, kind, .. } in findings {
        redacted.extend([&text[copied..span.start], MARKER_START, kind, "]"]);
        copied = span.end;
        *counts.entry(kind.to_owned()).or_default() += 1;
    }
    redacted.push_str(&text[copied..]);
    Some(redacted)
}

/// Drops findings inside a marker, and widens those that would cut one in two.
fn respect_markers(text: &str, findings: &mut Vec<Finding<'_>>) {
    if findings.is_empty() {
        return;
    }
    let markers: Vec<_> = MARKER.find_iter(text).map(|marker| marker.range()).collect();
    let around = |at: usize| {
        let next = markers.partition_point(|marker| marker.end <= at);
        markers.get(next).filter(|marker| marker.start <= at)
    };
    findings.retain_mut(|Finding { span, .. }| {
        let (first, last) = (around(span.start), around(span.end - 1));
        span.start = first.map_or(span.start, |marker| marker.start);
        span.end = last.map_or(span.end, |marker| marker.end);
        first.is_none() || first != last
    });
}
