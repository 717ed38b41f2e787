//! `redaction-test`: what the rules make of a file. It runs them itself and needs no service.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, IsTerminal, Write},
    path::PathBuf,
};

use anyhow::Context as _;
use clap::Args;
use confab_proto::config::Config;
use confab_redact::{Counts, Redactor};
use serde_json::json;

use crate::{Context, output};

/// The largest private keys in use have about a hundred lines.
const LONGEST_KEY: usize = 200;

#[derive(Args)]
pub struct RedactionTest {
    /// A transcript or any other text file
    file: PathBuf,
}

impl RedactionTest {
    pub fn run(self, context: &Context) -> anyhow::Result<()> {
        let section = Config::load(&context.paths)?.redaction;
        let redactor = Redactor::ignoring_enabled(section.as_ref())?;
        let enabled = !section.is_some_and(|section| section["enabled"] == false);
        let mut counts = Counts::new();
        match self.print_lines(&redactor, &mut counts) {
            Err(error) if is_closed_pipe(&error) => return Ok(()),
            printed => printed?,
        }

        let total = counts.values().sum();
        if context.json {
            let summary = json!({ "total": total, "types": counts, "enabled": enabled });
            eprintln!("{}", output::json(&summary)?);
            return Ok(());
        }
        eprintln!("{} redacted", output::count(total, "secret"));
        for (kind, count) in counts {
            eprintln!("{count:>7}  {kind}");
        }
        if !enabled {
            eprintln!("Uploads are NOT redacted, because config.json has \"enabled\": false.");
        }
        Ok(())
    }

    fn print_lines(&self, redactor: &Redactor, counts: &mut Counts) -> anyhow::Result<()> {
        let unreadable = || format!("cannot read {}", self.file.display());
        let unwritable = "cannot write the output";
        let mut input = BufReader::new(File::open(&self.file).with_context(unreadable)?);
        let mut stdout = BufWriter::new(io::stdout().lock());
        // A pipe gets the exact bytes.
        let on_terminal = io::stdout().is_terminal();
        let mut record = Vec::new();
        while read_record(&mut input, &mut record).with_context(unreadable)? {
            let (line, ending) = record.split_at(record.trim_ascii_end().len());
            let redacted = redactor.line_counted(line, counts);
            for text in [&*redacted, str::from_utf8(ending)?] {
                let shown = if on_terminal { output::printable(text) } else { text.into() };
                stdout.write_all(shown.as_bytes()).context(unwritable)?;
            }
        }
        stdout.flush().context(unwritable)
    }
}

/// Reads a line, or all the lines of a private key in a text file: a transcript would hold those
/// in one string. Returns false at the end.
fn read_record(input: &mut impl BufRead, record: &mut Vec<u8>) -> io::Result<bool> {
    record.clear();
    for _ in 0..LONGEST_KEY {
        let start = record.len();
        input.read_until(b'\n', record)?;
        if record.starts_with(b"{") {
            break;
        }
        let line = String::from_utf8_lossy(&record[start..]);
        let in_key = start > 0 || (line.contains("-BEGIN ") && line.contains("PRIVATE KEY"));
        if !in_key || line.contains("-END ") || matches!(input.fill_buf()?, [] | [b'{', ..]) {
            break;
        }
    }
    Ok(!record.is_empty())
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe)
}
