//! Compares one source with the archive, and archives what is new.
//!
//! Only whole lines enter a stream. A source that no longer holds what was archived gets a new
//! version, and the earlier one stays.

use std::{os::unix::fs::MetadataExt, time::Duration};

use anyhow::ensure;
use confab_agents::{Content, Format, Rows, RowsBatch, Source};
use confab_archive::{Batch, Hash, MAX_RECORD_BYTES, SessionKey, Shape, Version};
use memchr::memrchr;

use super::{
    reader::Reader,
    skim::{Skim, working_folders},
};
use crate::{Service, policy, stamp, upload::Nudge};

/// Large enough to compress well, small enough that reading one line back is cheap.
const BLOCK_BYTES: usize = 256 << 10;

/// A file that has grown is compared in its first block and this far back from its end. An edit
/// in between is found when the session ends or is saved.
const RECHECKED_BYTES: u64 = 1 << 20;

/// A last line without a newline is left alone until the file has not changed for this long.
pub const QUIET_AFTER: Duration = Duration::from_secs(1);

pub enum Progress {
    Done,
    /// The budget ran out.
    More,
    AwaitsQuiet,
}

/// One turn of one file.
pub struct Pass<'a> {
    pub service: &'a Service,
    pub format: &'static dyn Format,
    pub thorough: bool,
    /// The bytes left in this turn.
    pub budget: usize,
}

/// The version that is being written.
struct Target<'a> {
    session: SessionKey,
    source: &'a Source,
    version: Version,
}

impl Pass<'_> {
    pub fn capture(&mut self, session: SessionKey, source: &Source) -> anyhow::Result<Progress> {
        let archive = &self.service.archive;
        let shape = match source.content {
            Content::Lines { limit: None, .. } => Shape::Lines,
            Content::Lines { limit: Some(_), .. } => Shape::Inherited,
            Content::Document => Shape::Document,
            Content::Rows(_) => Shape::Rows,
        };
        let stream = archive.ensure_stream(session, &source.stream)?;
        let version = archive.current_version(stream, &source.part, &source.path, shape)?;
        let target = &mut Target { session, source, version };
        match &source.content {
            Content::Lines { limit, .. } if *limit == Some(target.version.bytes) => {
                Ok(Progress::Done)
            }
            Content::Lines { zstd, limit } => self.capture_file(target, *zstd, *limit),
            Content::Document => self.capture_file(target, false, None),
            Content::Rows(rows) => self.capture_rows(target, rows.as_ref()),
        }
    }

    fn capture_file(
        &mut self,
        target: &mut Target,
        zstd: bool,
        limit: Option<u64>,
    ) -> anyhow::Result<Progress> {
        let open = || Reader::open(&target.source.path, zstd, limit);
        let mut reader = open()?;
        if !self.thorough && target.version.stamp == Some(stamp::of(&reader.metadata)) {
            return Ok(Progress::Done);
        }
        if !self.continues(&target.version, &mut reader)? {
            target.version = self.service.archive.supersede(&target.version)?;
            reader = open()?;
        }
        reader.skip_to(target.version.bytes)?;
        let provisional = match target.version.shape {
            Shape::Document => self.copy_document(target, &mut reader).map(|()| Vec::new())?,
            _ => match self.copy_lines(target, &mut reader)? {
                Ok(provisional) => provisional,
                Err(unfinished) => return Ok(unfinished),
            },
        };
        let (stamp, inode) = (stamp::of(&reader.metadata), inode(&reader));
        self.service.archive.mark_read(target.version.key, stamp, inode, &provisional)?;
        Ok(Progress::Done)
    }

    /// Whether the file still starts with what the version holds.
    fn continues(&self, version: &Version, reader: &mut Reader) -> anyhow::Result<bool> {
        let size = reader.size();
        let may_grow = version.shape != Shape::Document;
        if version.bytes == 0 {
            return Ok(true);
        }
        if size.is_some_and(|size| size < version.bytes || !may_grow && size > version.bytes) {
            return Ok(false);
        }
        let grew = size.is_some_and(|size| size > version.bytes + version.provisional_bytes);
        let only_appended = grew && version.inode == inode(reader) && !self.thorough;
        let from = if only_appended { version.bytes.saturating_sub(RECHECKED_BYTES) } else { 0 };
        Ok(reader.holds(&self.service.archive.digests(version.key, from)?)?)
    }

    fn copy_document(&mut self, target: &mut Target, reader: &mut Reader) -> anyhow::Result<()> {
        let limit_mib = MAX_RECORD_BYTES >> 20;
        ensure!(
            reader.metadata.len() <= MAX_RECORD_BYTES as u64,
            "it is over the limit of {limit_mib} MiB"
        );
        let mut bytes = Vec::new();
        reader.fill(&mut bytes, MAX_RECORD_BYTES)?;
        self.store(target, &bytes, true, Some(reader), None)
    }

    /// Returns what follows the last line, or else why the end was not reached.
    fn copy_lines(
        &mut self,
        target: &mut Target,
        reader: &mut Reader,
    ) -> anyhow::Result<Result<Vec<u8>, Progress>> {
        let mut pending = Vec::new();
        loop {
            let searched = pending.len();
            let at_end = reader.fill(&mut pending, BLOCK_BYTES)?;
            let whole = match memrchr(b'\n', &pending[searched..]) {
                Some(newline) => {
                    self.without_provisional_line(&pending[..=searched + newline], pending.len())
                }
                None if pending.len() >= MAX_RECORD_BYTES => pending.len(),
                None => 0,
            };
            self.store(target, &pending[..whole], at_end, Some(reader), None)?;
            pending.drain(..whole);
            if at_end {
                break;
            }
            // A compressed file cannot be entered in the middle, so it is read in one turn.
            if self.budget == 0 && whole > 0 && reader.size().is_some() {
                return Ok(Err(Progress::More));
            }
        }
        if pending.is_empty() || self.format.is_provisional(pending.trim_ascii_end()) {
            return Ok(Ok(pending));
        }
        let age = confab_proto::now().abs_diff(confab_proto::millis(reader.metadata.modified()?));
        if !self.thorough && Duration::from_millis(age) < QUIET_AFTER {
            return Ok(Err(Progress::AwaitsQuiet));
        }
        if is_complete_object(&pending) {
            self.store(target, &std::mem::take(&mut pending), true, Some(reader), None)?;
        }
        Ok(Ok(pending))
    }

    /// The length of `lines`, less a last one that the agent may take back. One that has bytes
    /// after it, among the `read` so far, has been left in place.
    fn without_provisional_line(&self, lines: &[u8], read: usize) -> usize {
        let start = memrchr(b'\n', &lines[..lines.len() - 1]).map_or(0, |newline| newline + 1);
        let is_held =
            read == lines.len() && self.format.is_provisional(lines[start..].trim_ascii_end());
        if is_held { start } else { lines.len() }
    }

    fn capture_rows(&mut self, target: &mut Target, rows: &dyn Rows) -> anyhow::Result<Progress> {
        let stamp = Hash::from(rows.stamp());
        while target.version.stamp != Some(stamp) {
            if self.budget == 0 {
                return Ok(Progress::More);
            }
            let RowsBatch { bytes, cursor } =
                rows.read(target.version.cursor.as_deref(), BLOCK_BYTES)?;
            if bytes.is_empty() {
                self.service.archive.mark_read(target.version.key, stamp, None, &[])?;
                break;
            }
            self.store(target, &bytes, true, None, Some(cursor))?;
        }
        Ok(Progress::Done)
    }

    fn store(
        &mut self,
        target: &mut Target,
        bytes: &[u8],
        is_last: bool,
        file: Option<&Reader>,
        cursor: Option<String>,
    ) -> anyhow::Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let Service { archive, uploads, .. } = self.service;
        let skim = Skim {
            format: self.format,
            role: target.source.stream.role,
            is_document: target.version.shape == Shape::Document,
            needs_start: archive.session(target.session)?.facts.first_prompt.is_none(),
            is_last,
            modified_at: file
                .and_then(|file| file.metadata.modified().ok())
                .map(confab_proto::millis),
        };
        let batch = Batch { bytes, facts: skim.facts(bytes), inode: file.and_then(inode), cursor };
        archive.add_workplaces(target.session, working_folders(bytes))?;
        let is_uploading = policy::session_goes_on(self.service, target.session)?;
        archive.append(&mut target.version, batch)?;
        self.service.indexing.nudge(target.session);
        self.budget = self.budget.saturating_sub(bytes.len());
        if is_uploading {
            uploads.nudge(target.session, Nudge::Grew);
        }
        Ok(())
    }
}

fn inode(reader: &Reader) -> Option<Hash> {
    Some(Hash::from(reader.metadata.ino()))
}

/// A number or a word could still go on.
fn is_complete_object(bytes: &[u8]) -> bool {
    let line = confab_archive::lines(bytes).next().unwrap_or_default();
    line.trim_ascii_end().ends_with(b"}")
        && serde_json::from_slice::<serde::de::IgnoredAny>(line).is_ok()
}
