//! What a damaged archive must not take with it.

use std::{fs, os::unix::fs::FileExt};

use confab_testkit::{Backend, Sandbox, claude::Session, wait_until};

/// Stops the service, spoils the first page of `table`, and waits until the archive is set aside.
pub fn damage(sandbox: &Sandbox, table: &str) {
    sandbox.ctl(&["service", "stop"]).ok();
    let place =
        "SELECT (rootpage - 1) * page_size FROM sqlite_schema, pragma_page_size WHERE name = ?";
    let db = rusqlite::Connection::open(sandbox.paths.archive()).unwrap();
    let offset = db.query_row(place, [table], |row| row.get(0)).unwrap();
    drop(db);
    let file = fs::File::options().write(true).open(sandbox.paths.archive()).unwrap();
    file.write_all_at(&[0xaa; 512], offset).unwrap();
    Session::new(sandbox, "finder").write_prompts(1);
    wait_until("the archive is set aside", || {
        sandbox.ctl(&["status"]).stdout.contains("was set aside")
    });
}

/// Adds a turn, and returns its lines.
fn turn(session: &Session) -> Vec<String> {
    let lines = session.write_prompts(1);
    session.hook("stop");
    lines
}

/// A session that ran while the user was logged out.
fn held<'a>(sandbox: &'a Sandbox, backend: &Backend) -> (Session<'a>, Vec<String>) {
    sandbox.ctl(&["logout"]).ok();
    let session = Session::new(sandbox, "held");
    let lines = turn(&session);
    sandbox.login(backend);
    (session, lines)
}

#[test]
fn what_was_held_deleted_or_forgotten_stays_so_and_the_rest_goes_on() {
    let (sandbox, backend) = Sandbox::with_backend();
    let (held, _) = held(&sandbox, &backend);
    let [deleted, forgotten, open] =
        ["deleted", "forgotten", "open"].map(|id| Session::new(&sandbox, id));
    backend.wait_lines("deleted", &turn(&deleted));
    backend.state().sessions.clear();
    forgotten.write_prompts(1);
    sandbox.ctl(&["forget", "forgotten", "--yes"]).ok();
    // After a rewrite, the backend counts more lines than the file has.
    let mut lines = open.write_prompts(3);
    sandbox.ctl(&["save", "open"]).ok();
    fs::write(&open.path, "").unwrap();
    lines.extend(turn(&open));
    backend.wait_lines("open", &lines);

    damage(&sandbox, "blocks");
    for session in [&held, &deleted, &forgotten] {
        turn(session);
    }
    lines.extend(turn(&open));
    backend.wait_lines("open", &lines);
    wait_until("the deletion is known", || {
        sandbox.session_status("deleted")["upload"] == "deleted"
    });
    assert_eq!(sandbox.session_status("held")["upload"], "held");
    assert!(sandbox.ctl(&["show", "forgotten"]).failed().contains("no session's id"));
    assert_eq!(backend.state().sessions.len(), 1);
}

#[test]
fn when_the_holds_cannot_be_read_earlier_sessions_wait_for_save() {
    for table in ["uploads", "sessions"] {
        let (sandbox, backend) = Sandbox::with_backend();
        let (held, mut lines) = held(&sandbox, &backend);
        damage(&sandbox, table);
        lines.extend(turn(&held));
        backend.wait_lines("later", &turn(&Session::new(&sandbox, "later")));
        sandbox.wait_archived("held", 2);
        assert_eq!(sandbox.session_status("held")["upload"], "held");
        assert_eq!(backend.lines("held"), [""; 0]);

        sandbox.ctl(&["save", "held"]).ok();
        lines.extend(turn(&held));
        backend.wait_lines("held", &lines);
    }
}
