//! Every agent's own format, from its real sample grown to a usual and to a large size.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../e2e/agents/samples.rs"]
mod samples;

use std::{fs, path::Path};

use confab_testkit::{Sandbox, claude::append};
use samples::Sample;

use crate::measure::{self, Times};

pub fn run() {
    let all = [
        ("Claude Code", samples::claude_code()),
        ("Codex", samples::codex()),
        ("OpenCode 1", samples::opencode_1()),
        ("OpenCode 2", samples::opencode_2()),
        ("Cursor", samples::cursor()),
        ("Gemini CLI", samples::gemini()),
        ("Copilot CLI", samples::copilot()),
    ];
    println!(
        "{:<12} {:>3} {:>8} {:>8} {:>8} {:>8} {:>8} {:>8}",
        "ms", "MB", "save", "indexed", "show", "search", "stats", "status"
    );
    for ((name, sample), megabytes) in all.iter().flat_map(|sample| [(sample, 2), (sample, 20)]) {
        let sandbox = Sandbox::new();
        sample.install(&sandbox);
        grow(sample, &sandbox.home.join(sample.dir), megabytes * 1_000_000);
        let ctl = |arguments: &[&str]| {
            measure::first_screen(sandbox.program("confabctl").args(arguments))
        };
        let save = ctl(&["save", sample.id]);
        let word = sample.prompt.split(' ').next().unwrap();
        let indexed = save + ctl(&["search", word]);
        measure::wait_idle(&sandbox);
        let archived =
            sandbox.ctl_json(&["save", sample.id])[0]["archived_lines"].as_u64().unwrap();
        assert!(archived > 500 * megabytes as u64 / 2, "{name} has only {archived} lines");
        let queries: [&[&str]; 4] =
            [&["show", sample.id], &["search", word], &["stats"], &["status"]];
        let medians = queries.map(|query| (0..5).map(|_| ctl(query)).collect::<Times>().median());
        let cells: String = [save, indexed]
            .iter()
            .chain(&medians)
            .map(|millis| format!(" {millis:>8.1}"))
            .collect();
        println!("{name:<12} {megabytes:>3}{cells}");
    }
}

/// Repeats the session's records under new ids.
fn grow(sample: &Sample, dir: &Path, bytes: usize) {
    if dir.join("opencode.db").exists() {
        return grow_database(sample.id, &dir.join("opencode.db"), bytes);
    }
    let files = walkdir::WalkDir::new(dir).into_iter().flatten().filter(|file| {
        let path = file.path().to_string_lossy();
        path.ends_with(".jsonl") && path.contains(&sample.id[..8])
    });
    let transcript = files.max_by_key(|file| file.metadata().unwrap().len()).unwrap().into_path();
    let text = fs::read_to_string(&transcript).unwrap();
    let body = text.split_once('\n').unwrap().1.trim_end();
    let copies = (0..bytes / body.len())
        .map(|copy| body.replace("\"id\":\"", &format!("\"id\":\"{copy}-")) + "\n");
    append(&transcript, copies.collect::<String>());
}

fn grow_database(id: &str, path: &Path, bytes: usize) {
    let db = rusqlite::Connection::open(path).unwrap();
    let tables = [
        ("message", "time_created = time_created + 60000"),
        ("part", "message_id = substr(message_id, 1, 30) || ?1"),
        ("session_message", "seq = seq + 1000, time_created = time_created + 60000"),
    ];
    let tables: Vec<_> =
        tables.iter().filter(|(table, _)| db.table_exists(None, *table).unwrap()).collect();
    let mut bytes_a_copy = 0;
    for (table, _) in &tables {
        let copy = format!(
            "CREATE TEMP TABLE next_{table} AS SELECT * FROM {table} WHERE session_id = '{id}'"
        );
        db.execute_batch(&copy).unwrap();
        let size = format!("SELECT coalesce(sum(length(data)), 0) FROM next_{table}");
        bytes_a_copy += db.query_row(&size, [], |row| row.get::<_, usize>(0)).unwrap();
    }
    db.execute_batch("PRAGMA foreign_keys = OFF; BEGIN").unwrap();
    for copy in 0..bytes / bytes_a_copy {
        for (table, change) in &tables {
            let renumber =
                format!("UPDATE next_{table} SET id = substr(id, 1, 30) || ?1, {change}");
            db.execute(&renumber, [copy]).unwrap();
            db.execute(&format!("INSERT INTO {table} SELECT * FROM next_{table}"), []).unwrap();
        }
    }
    db.execute_batch("COMMIT").unwrap();
}
