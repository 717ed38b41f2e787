//! Shows a hit: reads its record from the archive, redacts it again and cuts out the best part.

use std::ops::Range;

use anyhow::Result;
use confab_agents::{Carry, EntryKind, Item};
use confab_archive::{Archive, Block, SessionKey};
use confab_proto::Millis;
use confab_redact::Redactor;

use crate::{
    Query,
    passage::{self, PassageId, Voice},
    read,
};

/// How much is shown before the first match, and at least how much from there on.
const BYTES_BEFORE: usize = 50;
const BYTES_FROM_MATCH: usize = 150;

/// A cut moves this far to fall between two words.
const MAX_SHIFT: usize = 20;

#[derive(Debug, PartialEq)]
pub struct Snippet {
    /// `None` for the session's title.
    pub kind: Option<EntryKind>,
    /// Redacted and on one line, with an ellipsis where it was cut.
    pub text: String,
    /// The bytes of `text` that matched, ascending and apart.
    pub highlights: Vec<Range<usize>>,
    pub at: Option<Millis>,
    pub subagent_id: Option<String>,
}

pub(crate) fn of(
    archive: &Archive,
    redactor: &Redactor,
    query: &Query,
    session: SessionKey,
    passages: &[PassageId],
) -> Result<Vec<Snippet>> {
    let Some(head) = archive.head(session)? else { return Ok(Vec::new()) };
    let streams = passage::streams(archive, session)?;
    let mut snippets: Vec<Snippet> = Vec::new();
    // Both passages often lie in one block.
    let mut loaded: Option<(usize, Block)> = None;
    for passage in passages {
        let Some((place, line)) = passage.record() else {
            snippets.extend(cut(query, &redactor.text(&head.title)).map(|(_, snippet)| snippet));
            continue;
        };
        let Some(stream) = streams.get(place) else { continue };
        if !loaded.as_ref().is_some_and(|(at, block)| *at == place && record(block, line).is_some())
        {
            // `verify` reports a damaged block. Here it only costs the snippet.
            loaded = archive.block_at(stream.key, line).ok().flatten().map(|block| (place, block));
        }
        let Some(record) = loaded.as_ref().and_then(|(_, block)| record(block, line)) else {
            continue;
        };
        // What a reader remembers only ever makes it leave repeats out, so none is needed here.
        let format = confab_agents::format(head.agent);
        let items = read::items(format, redactor, &redactor.line(record), &mut Carry::new());
        let candidates = items.into_iter().filter_map(|item| {
            let Item::Entry(entry) = item else { return None };
            let is_indexed_here = Voice::of(&entry.kind) == passage.voice();
            let (terms, snippet) = is_indexed_here.then(|| cut(query, &entry.text))??;
            let subagent_id = entry.subagent_id.or_else(|| stream.spec.subagent_id.clone());
            Some((terms, Snippet { kind: Some(entry.kind), at: entry.at, subagent_id, ..snippet }))
        });
        let best = candidates.max_by_key(|(terms, _)| *terms).map(|(_, snippet)| snippet);
        // A title is often the first prompt.
        snippets.retain(|earlier| best.as_ref().is_none_or(|best| best.text != earlier.text));
        snippets.extend(best);
    }
    Ok(snippets)
}

fn record(block: &Block, line: u64) -> Option<&[u8]> {
    block.records().find(|(number, _)| *number == line).map(|(_, record)| record)
}

/// The part of `text` with the most different terms, and how many those are.
fn cut(query: &Query, text: &str) -> Option<(u32, Snippet)> {
    let found = query.find_in(text);
    let terms_from = |first: usize| {
        let end = found[first].1.start + BYTES_FROM_MATCH;
        let near = found[first..].iter().take_while(|(_, span)| span.start < end);
        near.fold(0u128, |terms, (term, _)| terms | 1 << term).count_ones()
    };
    let first = (0..found.len()).rev().max_by_key(|first| terms_from(*first))?;
    let anchor = &found[first].1;
    let mut start = text.floor_char_boundary(anchor.start.saturating_sub(BYTES_BEFORE));
    let mut end = text.ceil_char_boundary(anchor.start + BYTES_FROM_MATCH);
    let is_near = |shift: &usize| *shift <= MAX_SHIFT;
    if start > 0 {
        start += text[start..anchor.start].find(char::is_whitespace).filter(is_near).unwrap_or(0);
    }
    end += text[end..].find(char::is_whitespace).filter(is_near).unwrap_or(0);

    let mut line = String::from(if text[..start].trim().is_empty() { "" } else { "…" });
    let mut highlights: Vec<Range<usize>> = Vec::new();
    let mut done = start;
    for (_, span) in found.iter().filter(|(_, span)| span.start < end) {
        let span = span.start.max(done)..span.end.min(end);
        if !span.is_empty() {
            append(&mut line, &text[done..span.start]);
            let from = highlights.pop_if(|last| last.end == line.len()).map(|last| last.start);
            let from = from.unwrap_or(line.len());
            append(&mut line, &text[span.clone()]);
            highlights.push(from..line.len());
            done = span.end;
        }
    }
    append(&mut line, text[done..end].trim_end());
    line.push_str(if text[end..].trim().is_empty() { "" } else { "…" });
    let snippet = Snippet { kind: None, text: line, highlights, at: None, subagent_id: None };
    Some((terms_from(first), snippet))
}

/// Adds `text` with one space for each run of spaces and control characters.
fn append(line: &mut String, text: &str) {
    for c in text.chars() {
        if !c.is_whitespace() && !c.is_control() {
            line.push(c);
        } else if !line.is_empty() && !line.ends_with(' ') && line != "…" {
            line.push(' ');
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marked(query: &str, text: &str) -> String {
        let (_, mut snippet) = cut(&Query::parse(query).unwrap(), text).unwrap();
        for span in snippet.highlights.iter().rev() {
            snippet.text.insert(span.end, ']');
            snippet.text.insert(span.start, '[');
        }
        snippet.text
    }

    #[test]
    fn matches_are_marked_in_the_text_as_it_was_written() {
        assert_eq!(marked("cafe request", " Café\n\tparseRequest()\n"), "[Café] parse[Request]()");
        assert_eq!(marked("数据 据库", "连接数据库。"), "连接[数据库]。");
        assert_eq!(marked("a/b b", "a/b\x07b"), "[a/b] [b]");
    }

    #[test]
    fn a_long_text_is_cut_where_the_terms_stand_together() {
        let filler = "déjà vu ".repeat(50);
        let shown = marked("red fox", &format!("red {filler}a red fox {filler}fox"));
        assert!(shown.starts_with("…vu déjà") && shown.contains(" a [red] [fox] "), "{shown}");
        assert!(shown.ends_with('…') && shown.len() < 250, "{shown}");
    }
}
