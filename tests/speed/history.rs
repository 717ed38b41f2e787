//! A new user's history, from `setup` until a search finds the last line of every session.

use std::{path::Path, process::Command, time::Duration};

use confab_testkit::{Sandbox, claude::Session};

use crate::{
    corpus::{Corpus, SEARCH_WORDS, session_id},
    measure::{self, Target, Times, row},
    peers::Peer,
};

const SESSIONS: usize = 200;
const LAST_WORD: &str = "zanzibar";

fn write(corpus: &Corpus, sandbox: &Sandbox) {
    corpus.write_history(sandbox, SESSIONS, 480_000);
    for number in 0..SESSIONS {
        let session = Session::at(
            sandbox,
            &session_id(number),
            ".claude",
            &sandbox.home.join(format!("project-{}", number % 20)),
        );
        session.write_lines(&[session.prompt_line(LAST_WORD)]);
    }
}

fn search_time(search: impl Fn(&str) -> Command) -> f64 {
    let time = |word| {
        let (millis, found) = measure::run(&mut search(word), "");
        assert!(found.to_lowercase().contains(word), "{word} was not found");
        millis
    };
    SEARCH_WORDS.repeat(9).into_iter().map(time).collect::<Times>().median()
}

fn sessions_named_in(output: &str) -> usize {
    (0..SESSIONS).filter(|number| output.contains(&session_id(*number))).count()
}

pub fn run(corpus: &Corpus, agentsview: Option<&Path>) {
    let sandbox = Sandbox::new();
    write(corpus, &sandbox);
    let ready = measure::timed(|| {
        sandbox.ctl(&["setup"]).ok();
        while sessions_named_in(
            &sandbox.ctl(&["--json", "search", LAST_WORD, "--limit", "500"]).ok(),
        ) < SESSIONS
        {
            std::thread::sleep(Duration::from_millis(100));
        }
    });
    measure::wait_idle(&sandbox);
    let disk = measure::disk_megabytes(&sandbox.paths.root);
    let search = search_time(|word| {
        let mut search = sandbox.program("confabctl");
        search.args(["search", word]);
        search
    });
    row(
        "history",
        measure::disk_megabytes(&sandbox.home.join(".claude/projects")),
        "MB",
        Target::None,
    );
    row("searchable, tool output included, after", ready, "ms", Target::None);
    row("on disk", disk, "MB", Target::None);
    row(
        "the service's peak memory",
        measure::peak_megabytes(sandbox.service_pid().unwrap()).unwrap(),
        "MB",
        Target::None,
    );
    row("search, median of five words", search, "ms", Target::None);

    let Some(program) = agentsview else { return };
    let peer = Peer::new(program);
    write(corpus, &peer.sandbox);
    let their_ready = measure::timed(|| {
        measure::run(&mut peer.command(&["sync"]), "");
        let (_, found) = measure::run(
            &mut peer
                .command(&["session", "search", "--json", "--fts", LAST_WORD, "--limit", "500"]),
            "",
        );
        assert_eq!(sessions_named_in(&found), SESSIONS);
    });
    let their_search = search_time(|word| peer.command(&["session", "search", "--fts", word]));
    measure::run(&mut peer.command(&["daemon", "stop"]), "");
    let their_disk = measure::disk_megabytes(&peer.sandbox.home.join(".agentsview"));
    row(
        format!("agentsview: searchable after {their_ready:.0} ms"),
        their_ready / ready,
        "x ours",
        Target::AtLeast(3.0),
    );
    row(
        format!("our share of its {their_disk:.0} MB on disk"),
        100.0 * disk / their_disk,
        "%",
        Target::AtMost(40.0),
    );
    row(
        format!("its search: {their_search:.0} ms"),
        their_search / search,
        "x ours",
        Target::AtLeast(5.0),
    );
}
