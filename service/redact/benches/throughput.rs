//! Redaction speed on one core: `cargo bench -p confab-redact [-- FILE.jsonl...]`.
//!
//! Without files, the transcript is made here, from the project's own source and manual. Awkward
//! lines run at two sizes: a time ratio near 10 is linear.

use std::{
    env, fs,
    hint::black_box,
    path::Path,
    time::{Duration, Instant},
};

use confab_redact::Redactor;
use serde_json::json;

const MB: usize = 1_000_000;

/// Each is repeated to fill a line.
const AWKWARD: [&str; 27] = [
    "\"",
    "\\",
    "password",
    "password ",
    "password=",
    "password=\"",
    "token=a(",
    "DB_PASSWORD=hunter2 ",
    "Cookie: a=b; ",
    "sk-",
    "a1",
    "Tr0ub4dor&3 ",
    "key Xk3fQ9zLm2Vb8RtY ",
    "3f2b8c1e-5a47-4d09-9e63-7b1c0d2a84f5,",
    "Xk3fQ9zLm2Vb8RtY=",
    "gmail ",
    "Private-Lines: 1 ",
    "/hook",
    "eyJ-",
    "://a:b",
    " -pa",
    "sudo -S",
    "-----BEGIN PRIVATE KEY-----",
    "\u{1b}[0",
    "[",
    "{\"a\":",
    "[\"a\",\"b\"],",
];

fn main() {
    let redactor = Redactor::from_config(None).unwrap();
    let start = Instant::now();
    black_box(redactor.text("DB_PASSWORD=hunter2"));
    println!("first use: {:.1?}", start.elapsed());

    let files: Vec<_> = env::args().skip(1).filter(|name| !name.starts_with('-')).collect();
    let mut transcript: Vec<u8> = files.iter().flat_map(|file| fs::read(file).unwrap()).collect();
    if files.is_empty() {
        add_session(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."), &mut transcript);
    }
    let lines: Vec<_> = transcript.split(|&byte| byte == b'\n').collect();
    let time = fastest(200, || lines.iter().for_each(|line| drop(black_box(redactor.line(line)))));
    let size = transcript.len() as f64 / MB as f64;
    println!("transcript of {size:.1} MB: {:.0} MB/s", size / time.as_secs_f64());
    if !files.is_empty() {
        return;
    }

    println!("{:<34}{:>12}{:>14}", "awkward line of", "10 MB", "10 MB / 1 MB");
    for unit in AWKWARD {
        let [small, large] = [MB, 10 * MB].map(|size| {
            let plain = unit.repeat(size / unit.len());
            let quoted = json!({"text": plain}).to_string();
            let time =
                |line: &String| fastest(2, || drop(black_box(redactor.line(line.as_bytes()))));
            time(&plain).max(time(&quoted))
        });
        println!(
            "{:<34}{large:>12.0?}{:>14.1}",
            format!("{unit:?}"),
            large.div_duration_f64(small)
        );
    }
}

/// The fastest run is the one that other programs disturbed least.
fn fastest(runs: usize, work: impl Fn()) -> Duration {
    let timed = |_| {
        let start = Instant::now();
        work();
        start.elapsed()
    };
    (0..runs).map(timed).min().unwrap()
}

/// Adds the records of an agent that reads each source file under `path`. This crate is left out,
/// as nothing else is so thick with secrets.
fn add_session(path: &Path, transcript: &mut Vec<u8>) {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if path.is_dir() && !name.starts_with('.') && name != "target" && name != "redact" {
        fs::read_dir(path)
            .unwrap()
            .for_each(|entry| add_session(&entry.unwrap().path(), transcript));
    } else if name.ends_with(".rs") || name.ends_with(".md") {
        let source = fs::read_to_string(path).unwrap();
        let numbered: String = (1..)
            .zip(source.lines())
            .map(|(number, line)| format!("{number:>6}→{line}\n"))
            .collect();
        let id = "3f2b8c1e-5a47-4d09-9e63-7b1c0d2a84f5";
        let call =
            json!({"type": "tool_use", "id": id, "name": "Read", "input": {"file_path": name}});
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": numbered});
        for (role, content, file) in [("assistant", call, None), ("user", result, Some(source))] {
            let usage =
                json!({"input_tokens": 3, "cache_read_input_tokens": 9, "output_tokens": 7});
            let record = json!({
                "type": role, "uuid": id, "parentUuid": id, "sessionId": id, "isSidechain": false,
                "cwd": "/home/dev/shop", "timestamp": "2026-01-01T12:00:00.000Z",
                "message": {"role": role, "content": [content], "usage": usage},
                "toolUseResult": {"file": {"content": file}},
            });
            transcript.extend(format!("{record}\n").bytes());
        }
    }
}
