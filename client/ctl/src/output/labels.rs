//! How every command words a count, a size, a time, a path and a session.

use std::path::Path;

use confab_proto::{Millis, rpc::SessionSummary};
use indicatif::{DecimalBytes, HumanCount};
use jiff::{Timestamp, tz::TimeZone};

use super::printable;

/// Such as "1 file" or "1,200 files".
pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(number), if number == 1 { "" } else { "s" })
}

/// Such as "1.40 MB".
pub fn size(bytes: u64) -> String {
    DecimalBytes(bytes).to_string()
}

/// Such as "5m ago".
pub fn ago(at: Option<Millis>) -> String {
    at.map_or_else(|| "-".into(), confab_proto::ago)
}

/// Such as "2026-03-01 05:00".
pub fn local_time(at: Millis) -> String {
    let at = Timestamp::from_millisecond(at).unwrap_or_default();
    TimeZone::system().to_datetime(at).strftime("%Y-%m-%d %H:%M").to_string()
}

/// At most `max_chars`, with an ellipsis where it was cut.
pub fn clip(text: &str, max_chars: usize) -> String {
    match text.chars().nth(max_chars) {
        Some(_) => text.chars().take(max_chars - 1).chain(['…']).collect(),
        None => text.into(),
    }
}

/// `path` with `~` for the home folder.
pub fn tilde(path: impl AsRef<Path>, home: &Path) -> String {
    let path = path.as_ref();
    let short =
        path.strip_prefix(home).map_or_else(|_| path.into(), |rest| Path::new("~").join(rest));
    printable(&short.to_string_lossy()).into()
}

pub fn title(title: &str, max_chars: usize) -> String {
    clip(if title.is_empty() { "-" } else { title }, max_chars)
}

pub fn project_name(session: &SessionSummary) -> Option<&str> {
    session.project.as_deref()?.rsplit('/').next()
}

/// The shortest starts of `ids` that tell them apart, also from those of sessions not shown.
pub fn short_ids<'a>(ids: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let ids: Vec<_> = ids.into_iter().collect();
    let mut sorted = ids.clone();
    sorted.sort_unstable();
    sorted.dedup();
    let shorten = |id: &&'a str| {
        let place = sorted.partition_point(|other| other < id);
        let neighbours = [place.checked_sub(1), Some(place + 1)]
            .into_iter()
            .filter_map(|place| sorted.get(place?));
        let shared = neighbours
            .map(|other| other.bytes().zip(id.bytes()).take_while(|(a, b)| a == b).count());
        &id[..id.ceil_char_boundary((shared.max().unwrap_or(0) + 1).max(least_shown(id)))]
    };
    ids.iter().map(shorten).collect()
}

/// Eight random characters are as good as unique. A version 7 UUID and an id with a prefix such
/// as `ses_` begin with a time, which takes 13 to reach the millisecond.
fn least_shown(id: &str) -> usize {
    let begins_with_time = id.get(13..15) == Some("-7") || id.get(3..4) == Some("_");
    if begins_with_time { 13 } else { 8 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_as_short_as_tells_them_apart() {
        let ids = ["01a2d652-9fbc-1", "e872c117-5c98", "01a2d652-9edf-2", "x"];
        assert_eq!(short_ids(ids), ["01a2d652-9f", "e872c117", "01a2d652-9e", "x"]);
    }

    #[test]
    fn an_id_that_begins_with_a_time_keeps_all_of_that() {
        let ids = ["01a2d652-a45e-7113-b825-04b007599c7d", "ses_d29ad2650ffe5lv8o3VXYCcDBu"];
        assert_eq!(short_ids(ids), ["01a2d652-a45e", "ses_d29ad2650"]);
    }
}
