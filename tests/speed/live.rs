//! Many sessions at once.

use std::time::{Duration, Instant};

use confab_testkit::{Sandbox, claude::Session};

use crate::{
    corpus::{Corpus, session_id},
    measure::{self, Target, Times, row},
};

pub fn run(corpus: &Corpus) {
    let (sandbox, backend) = Sandbox::with_backend();
    sandbox.repository("shop");
    let mut rng = fastrand::Rng::with_seed(1);
    let mut sessions: Vec<_> =
        (0..50).map(|number| (Session::new(&sandbox, &session_id(number)), 0)).collect();
    for (session, lines) in &mut sessions {
        session.hook("session-start");
        *lines = corpus.fill(session, &mut rng, 220_000);
        session.hook("stop");
    }
    measure::wait_idle(&sandbox);

    let mut delays = Times::default();
    for _ in 0..3 {
        for (session, lines) in &mut sessions {
            session.hook("user-prompt-submit");
            let turn = corpus.turn(session, &mut rng, 9);
            session.write_lines(&turn);
            *lines += turn.len();
            let start = Instant::now();
            session.hook("stop");
            while backend.lines(&session.id).len() < *lines {
                assert!(start.elapsed().as_secs() < 30, "the turn never arrived");
                std::thread::sleep(Duration::from_millis(1));
            }
            delays.push(measure::millis_since(start));
        }
    }
    row("a finished turn is on the backend, median", delays.median(), "ms", Target::AtMost(250.0));
    row("the slowest of 150", delays.percentile(100), "ms", Target::AtMost(250.0));
    measure::wait_idle(&sandbox);
    // The service gives memory back after a whole second of rest.
    std::thread::sleep(Duration::from_secs(3));
    let memory =
        measure::process_figure(sandbox.service_pid().unwrap(), "smaps_rollup", "Pss:").unwrap();
    row("the one process's PSS, between turns", memory * 1.024e-3, "MB", Target::AtMost(25.0));
}
