use confab_agents::{Content, RowsBatch};
use confab_proto::{Agent::OpenCode, now};
use rusqlite::{Connection, params};
use serde_json::{Value, json};

use super::*;

const V1_ROOT: &str = "ses_d29ad2650ffe5lv8o3VXYCcDBu";
const HOUR: i64 = 3_600_000;

/// A database, and what has been read from it so far.
struct Database {
    dir: tempfile::TempDir,
    db: Connection,
    /// By stream name.
    streams: BTreeMap<String, Stream>,
}

#[derive(Default)]
struct Stream {
    stamp: u64,
    cursor: Option<String>,
    lines: String,
}

impl Database {
    fn of(dump: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let db = Connection::open(dir.path().join("opencode.db")).unwrap();
        db.execute_batch("PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF").unwrap();
        db.execute_batch(&fs::read_to_string(samples("opencode").join(dump)).unwrap()).unwrap();
        Self { dir, db, streams: BTreeMap::new() }
    }

    /// Reads what is new, a message at a time, and returns the root's lines among it.
    fn catch_up(&mut self) -> Vec<Value> {
        let path = self.dir.path().join("opencode.db");
        let before = self.streams.get("messages.jsonl").map_or(0, |root| root.lines.len());
        for source in inspect(OpenCode, &path, &path).into_iter().flat_map(|found| found.sources) {
            let Content::Rows(rows) = source.content else { panic!() };
            let stream = self.streams.entry(source.stream.name).or_default();
            while stream.stamp != rows.stamp() {
                let RowsBatch { bytes, cursor } = rows.read(stream.cursor.as_deref(), 1).unwrap();
                if bytes.is_empty() {
                    stream.stamp = rows.stamp();
                } else {
                    stream.lines += str::from_utf8(&bytes).unwrap();
                    stream.cursor = Some(cursor);
                }
            }
        }
        values(&self.streams["messages.jsonl"].lines[before..])
    }

    fn new_ids(&mut self) -> Vec<Value> {
        self.catch_up().iter().map(|line| line["info"]["id"].clone()).collect()
    }

    fn reading(&self) -> Reading {
        read(OpenCode, self.streams["messages.jsonl"].lines.lines())
    }

    /// Writes a version 1 message with one text part, later than any other.
    fn put(&self, id: &str, role: &str, is_complete: bool, updated_at: i64) {
        let sql = "SELECT coalesce((SELECT time_created FROM message WHERE id = ?), max(time_created) + 1) FROM message";
        let created: i64 = self.db.query_row(sql, [id], |row| row.get(0)).unwrap();
        let time = json!({"created": created, "completed": is_complete.then_some(created)});
        let data = json!({"role": role, "finish": "stop", "time": time});
        let sql = "REPLACE INTO message VALUES (?, ?, ?, ?, ?)";
        self.db.execute(sql, params![id, V1_ROOT, created, updated_at, data]).unwrap();
        let sql = "REPLACE INTO part VALUES ('prt' || ?1, ?1, ?2, 0, 0, ?3)";
        self.db.execute(sql, params![id, V1_ROOT, json!({"type": "text", "text": id})]).unwrap();
    }

    fn imports(&self) -> Vec<(String, Value)> {
        let streams = self.streams.iter().map(|(name, stream)| (&**name, stream.lines.as_bytes()));
        let imports =
            format(OpenCode).imports(V1_ROOT, &Facts::default(), &Vec::from_iter(streams));
        let parse = |bytes: &[u8]| serde_json::from_slice(bytes).unwrap();
        imports.iter().map(|import| (import.command.join(" "), parse(&import.bytes))).collect()
    }
}

fn values(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn caught_up_v1() -> Database {
    let mut database = Database::of("v1/opencode.sql");
    database.catch_up();
    database
}

#[test]
fn version_1_gives_the_lines_that_the_backend_expects() {
    let database = caught_up_v1();
    let upload = samples("opencode/v1/upload");
    let expected = files_below(&upload).map(|path| {
        let name = path.strip_prefix(&upload).unwrap().to_string_lossy().into_owned();
        (name, values(&fs::read_to_string(path).unwrap()))
    });
    let streams =
        database.streams.iter().map(|(name, stream)| (name.clone(), values(&stream.lines)));
    assert_eq!(Vec::from_iter(streams), Vec::from_iter(expected));
    assert_eq!(database.reading().tokens, [4000, 1000, 0, 250]);
}

#[test]
fn version_2_is_converted_and_its_own_rows_are_kept() {
    let mut database = Database::of("v2/opencode.sql");
    let lines = database.catch_up();
    let (info, tool) = (&lines[2]["info"], &lines[2]["parts"][0]);
    assert_eq!(
        [&info["role"], &info["modelID"], &info["providerID"]],
        ["assistant", "scripted-model", "scripted"]
    );
    assert_eq!(
        [&tool["tool"], &tool["state"]["output"]],
        ["shell", "[master 494d463] Add notes\n"]
    );
    let reading = database.reading();
    reading.check(&[
        "Prompt: Please run the steps.",
        "subagent: {",
        "Spawned ses_d29ad0735ffemnUcblDltU9AXf: ",
        "shell: git commit",
        "Result: [master 494d463]",
        "Reply: All done.",
        "Prompt: Run \"false\" 2 times",
        "shell: false",
        "Failed: (no output)\nExited with code 1",
        "Reply: All done.",
    ]);
    assert_eq!(reading.tokens, [4000, 1000, 0, 250]);
    assert_eq!(
        values(&database.streams["rows.jsonl"].lines).len(),
        lines.len() + 2,
        "with the idle rows"
    );
}

#[test]
fn a_killed_turn_holds_back_no_later_one() {
    let mut database = Database::of("v1/killed-then-resumed.sql");
    assert_eq!(
        database.catch_up()[1]["parts"].as_array().unwrap().len(),
        1,
        "without the running tool"
    );
    database.reading().check(&[
        "Prompt: \"Please run the steps.\"",
        "bash: sleep 1; kill",
        "Prompt: Continue",
        "bash: echo again",
        "Result: again",
        "Reply: All done.",
    ]);
}

#[test]
fn a_message_waits_until_it_is_complete() {
    let mut database = caught_up_v1();
    database.put("ask", "user", false, now());
    assert!(database.new_ids().is_empty());
    database.put("answer", "assistant", false, now());
    database.put("queued", "user", false, now());
    assert_eq!(database.new_ids(), ["ask"]);
    database.put("answer", "assistant", true, now() + 1);
    assert_eq!(database.new_ids(), ["answer"]);
}

#[test]
fn an_abandoned_message_is_taken_and_taken_again_if_it_finishes() {
    let mut database = caught_up_v1();
    database.put("slow", "assistant", false, now() - 2 * HOUR);
    assert_eq!(database.new_ids(), ["slow"]);
    database.put("slow", "assistant", true, now());
    assert_eq!(database.new_ids(), ["slow"]);
    assert_eq!(
        database.reading().entries.iter().filter(|entry| *entry == "Reply: slow").count(),
        1
    );
}

#[test]
fn messages_after_an_id_wrap_are_found() {
    let mut database = caught_up_v1();
    database.put("msg_ffffffffffff", "assistant", true, now());
    assert_eq!(database.new_ids(), ["msg_ffffffffffff"]);
    database.put("msg_000000000001", "assistant", true, now());
    assert_eq!(database.new_ids(), ["msg_000000000001"]);
}

#[test]
fn undo_repeats_no_line_and_is_honoured_by_the_import() {
    let mut database = caught_up_v1();
    database.put("kept", "assistant", true, now());
    database.put("undone", "assistant", true, now());
    database.catch_up();
    database.put("instead", "assistant", true, now());
    let undo = "DELETE FROM message WHERE id = 'undone'; UPDATE message SET data = json_set(data, '$.summary', 1)";
    database.db.execute_batch(undo).unwrap();
    assert_eq!(database.new_ids(), ["instead"]);

    let [(command, root), (_, child)] = &database.imports()[..] else { panic!() };
    let ids: Vec<_> =
        root["messages"].as_array().unwrap().iter().map(|it| &it["info"]["id"]).collect();
    assert_eq!(ids[ids.len() - 2..], ["kept", "instead"]);
    assert_eq!((&**command, &child["info"]["parentID"]), ("opencode import", &json!(V1_ROOT)));
}

#[test]
fn a_session_that_version_2_copied_goes_on_without_repeats() {
    let mut database = caught_up_v1();
    let upgrade = format!(
        r#"CREATE TABLE session_v2 AS SELECT * FROM session;
        INSERT INTO session_message SELECT id, session_id, data ->> 'role', rowid, time_created, time_updated, data FROM message;
        INSERT INTO session_message VALUES ('msg_new', '{V1_ROOT}', 'user', 99, 1899000000000, 0, '{{"text":"On"}}');"#
    );
    database.db.execute_batch(&upgrade).unwrap();
    assert_eq!(database.new_ids(), ["msg_new"]);
    assert_eq!(database.imports()[0].0, "opencode session import");
}

#[test]
fn a_session_that_an_import_numbered_anew_goes_on_without_gaps_or_repeats() {
    let mut database = Database::of("v2/opencode.sql");
    let root = database.catch_up()[0]["info"]["sessionID"].as_str().unwrap().to_owned();
    let import_and_resume = format!(
        r#"UPDATE session_message SET seq = -seq;
        UPDATE session_message SET seq = place FROM (SELECT id AS moved,
            row_number() OVER (PARTITION BY session_id ORDER BY seq DESC) AS place FROM session_message)
            WHERE id = moved;
        INSERT INTO session_message VALUES ('msg_new', '{root}', 'user', 14, 1899000000000, 0, '{{"text":"On"}}');"#
    );
    database.db.execute_batch(&import_and_resume).unwrap();
    let [line] = &database.catch_up()[..] else { panic!("not one new line") };
    assert_eq!((&line["info"]["id"], line.get("follows")), (&json!("msg_new"), None));
}

#[test]
fn a_placeholder_is_no_title() {
    let database = Database::of("v1/opencode.sql");
    database.db.execute_batch("UPDATE session SET title = 'New session - 2027-01-02'").unwrap();
    let path = database.dir.path().join("opencode.db");
    let facts = inspect(OpenCode, &path, &path).remove(0).facts;
    assert_eq!(
        (facts.title, facts.started_at.map(|at| at / HOUR)),
        (None, Some(1_798_892_083_700 / HOUR))
    );
}

#[test]
fn tables_of_an_unknown_version_are_an_error() {
    let database = Database::of("v2/opencode.sql");
    database.db.execute_batch("ALTER TABLE session_v2 RENAME TO session_v3").unwrap();
    let path = database.dir.path().join("opencode.db");
    assert!(format(OpenCode).inspect(&folder(OpenCode, &path), &path).is_err());
}
