//! Makes the body of one chunk. Lines enter it only as [`Redacted`].

use std::{borrow::Cow, io::Write, sync::Arc};

use anyhow::ensure;
use confab_agents::Role;
use confab_archive::{Archive, Hash, Stream};
use confab_redact::{Redacted, Redactor};
use serde_json::json;

use super::{describe, shorten::shorten};

/// Leaves room for metadata under the backend's 16 MiB.
const MAX_BODY_BYTES: usize = 15 << 20;
const ZSTD_LEVEL: i32 = 1;

/// Sizes as JSON, escapes included.
#[derive(Clone, Copy)]
pub struct Limits {
    chunk_bytes: usize,
    line_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { chunk_bytes: 4 << 20, line_bytes: MAX_BODY_BYTES }
    }
}

impl Limits {
    /// After the backend or a proxy found `chunk` too large. `false` if it cannot get smaller.
    pub fn shrink_below(&mut self, chunk: &Chunk) -> bool {
        const SMALLEST_LINE_LIMIT: usize = 16 << 10;
        let half = chunk.json_bytes / 2;
        match chunk.lines {
            1 if half < SMALLEST_LINE_LIMIT => return false,
            1 => self.line_bytes = half,
            _ => self.chunk_bytes = half,
        }
        true
    }
}

pub struct Recipe {
    pub stream: Stream,
    /// How many of the stream's lines come before this chunk.
    pub from: u64,
    pub remote_id: String,
    pub redactor: Arc<Redactor>,
    pub limits: Limits,
    /// Leave the metadata out.
    pub bare: bool,
}

pub struct Chunk {
    /// Compressed with zstd.
    pub body: Vec<u8>,
    pub lines: u64,
    json_bytes: usize,
    pub summary_hash: Option<Hash>,
    /// The rules that it was made under.
    pub redactor: Arc<Redactor>,
}

impl Recipe {
    pub fn prepare(self, archive: &Archive) -> anyhow::Result<Chunk> {
        let Self { stream, from, redactor, limits, .. } = &self;
        let agent = archive.session(stream.session)?.folder.agent;
        let parser_limit = confab_agents::format(agent).max_uploaded_line_bytes();

        let mut body = zstd::Encoder::new(Vec::new(), ZSTD_LEVEL)?;
        body.write_all(b"{\"lines\":[")?;
        let (mut lines, mut json_bytes, mut quoted) = (0, 0, Vec::new());
        archive.read_records(stream.key, *from, |_, record| {
            quote(&redactor.line(record), parser_limit, limits.line_bytes, &mut quoted);
            if lines > 0 && json_bytes + quoted.len() > limits.chunk_bytes {
                return Ok(false);
            }
            body.write_all(if lines == 0 { b"" } else { b"," })?;
            body.write_all(&quoted)?;
            lines += 1;
            json_bytes += quoted.len() + 1;
            Ok(true)
        })?;
        ensure!(lines > 0, "line {} of {} is missing", from + 1, stream.spec.name);

        let mut fields = json!({
            "session_id": self.remote_id,
            "file_name": stream.spec.name,
            "file_type": file_type(stream.spec.role),
            "first_line": stream.backend_count(*from) + 1,
        });
        if !self.bare {
            // Read after the lines, so that it has what they say.
            fields["metadata"] =
                describe::chunk(&archive.session(stream.session)?, stream, redactor);
        }
        body.write_all(b"],")?;
        body.write_all(&serde_json::to_vec(&fields)?[1..])?;
        let summary_hash = fields["metadata"]["summary"].as_str().map(Hash::of);
        Ok(Chunk { body: body.finish()?, lines, json_bytes, summary_hash, redactor: self.redactor })
    }
}

/// The backend's word for a stream of this role.
pub fn file_type(role: Role) -> &'static str {
    match role {
        Role::Transcript => "transcript",
        Role::Journal => "workflow_journal",
        Role::Subagent | Role::Side => "agent",
    }
}

/// A record that was a whole document must be one line on the backend.
pub fn on_one_line(record: &str) -> Cow<'_, str> {
    if record.contains('\n') { record.replace(['\r', '\n'], " ").into() } else { record.into() }
}

/// Writes `line` as a JSON string, shortened until it is under both limits.
fn quote(line: &Redacted<'_>, max_bytes: usize, max_quoted_bytes: usize, out: &mut Vec<u8>) {
    let mut room = max_bytes.min(max_quoted_bytes);
    loop {
        out.clear();
        json_escape_simd::escape_into(on_one_line(&shorten(line, room)), out);
        if out.len() <= max_quoted_bytes {
            return;
        }
        room /= 2;
    }
}
