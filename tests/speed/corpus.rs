//! Made-up Claude Code sessions with real text in them.
//!
//! As in real ones, most bytes are tool output, and that is stored twice.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use confab_testkit::{Sandbox, claude::Session};
use fastrand::Rng;
use serde_json::{Value, json};

const MOST_TEXT_BYTES: usize = 96 << 20;

/// From common to rare.
pub const SEARCH_WORDS: [&str; 5] = ["error", "buffer", "timeout", "checksum", "certificate"];

pub struct Corpus {
    text: String,
}

impl Corpus {
    pub fn read(dir: Option<&Path>) -> Self {
        let dependencies = || {
            PathBuf::from(env::var_os("CARGO_HOME").expect("cargo runs this")).join("registry/src")
        };
        let files = walkdir::WalkDir::new(dir.map_or_else(dependencies, Path::to_owned))
            .sort_by_file_name();
        let mut text = String::new();
        for file in files
            .into_iter()
            .flatten()
            .filter(|file| file.path().extension().is_some_and(|end| end == "rs"))
        {
            // Larger files are generated tables.
            if text.len() < MOST_TEXT_BYTES
                && file.metadata().is_ok_and(|file| file.len() < 100_000)
            {
                text += &fs::read_to_string(file.path()).unwrap_or_default();
            }
        }
        assert!(text.len() > 1 << 20, "--text needs a folder with a megabyte of Rust source");
        Self { text }
    }

    fn passage(&self, rng: &mut Rng, bytes: usize) -> &str {
        let start = self.text.floor_char_boundary(rng.usize(..self.text.len() - bytes));
        &self.text[start..self.text.floor_char_boundary(start + bytes)]
    }

    /// A prompt, some tool calls with their results, and a reply.
    pub fn turn(&self, session: &Session, rng: &mut Rng, tool_calls: usize) -> Vec<String> {
        let prose = |rng: &mut Rng, bytes| {
            let words = self.passage(rng, bytes).split(|c: char| !c.is_alphanumeric());
            format!("Please {}", Vec::from_iter(words.filter(|word| !word.is_empty())).join(" "))
        };
        let mut lines = vec![session.prompt_line(&prose(rng, 300))];
        for _ in 0..tool_calls {
            let id = format!("toolu_{:x}", rng.u64(..));
            let mut call: Value = serde_json::from_str(&session.reply_line("")).unwrap();
            let input = json!({ "command": format!("cat src/module_{}.rs", rng.u16(..500)), "description": "Read a file" });
            call["message"]["content"] =
                json!([{ "type": "tool_use", "id": id, "name": "Bash", "input": input }]);
            let size = 100 << rng.usize(..8);
            let output = self.passage(rng, size);
            let mut result: Value =
                serde_json::from_str(&session.tool_result_line(output)).unwrap();
            result["message"]["content"][0]["tool_use_id"] = id.into();
            result["toolUseResult"] =
                json!({ "stdout": output, "stderr": "", "interrupted": false });
            lines.extend([call.to_string(), result.to_string()]);
        }
        lines.push(session.reply_line(&prose(rng, 1200)));
        lines
    }

    /// Writes turns until the session has `bytes`, and returns how many lines that took.
    pub fn fill(&self, session: &Session, rng: &mut Rng, bytes: usize) -> usize {
        let (mut written, mut count) = (0, 0);
        while written < bytes {
            let lines = self.turn(session, rng, (bytes / 10_000).min(5));
            written += lines.iter().map(|line| line.len() + 1).sum::<usize>();
            count += lines.len();
            session.write_lines(&lines);
        }
        count
    }

    /// Writes sessions in twenty projects, the same ones each time, and returns their lines.
    pub fn write_history(&self, sandbox: &Sandbox, sessions: usize, bytes_each: usize) -> usize {
        let mut rng = Rng::with_seed(11);
        let write = |number| {
            let cwd = sandbox.home.join(format!("project-{}", number % 20));
            self.fill(
                &Session::at(sandbox, &session_id(number), ".claude", &cwd),
                &mut rng,
                bytes_each,
            )
        };
        (0..sessions).map(write).sum()
    }
}

pub fn session_id(number: usize) -> String {
    format!("{:08x}-0000-4000-8000-{number:012}", (number as u32).wrapping_mul(2_654_435_761))
}
