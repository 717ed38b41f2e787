//! `save` of one large session, which the archive does not have yet.

use std::{
    path::Path,
    process::Stdio,
    time::{Duration, Instant},
};

use confab_testkit::{Backend, Sandbox, claude::Session};

use crate::{
    corpus::{Corpus, session_id},
    measure::{self, Target, Times, row},
    peers::Peer,
};

const MEGABYTES: usize = 50;

pub fn run(corpus: &Corpus, go: Option<&Path>) {
    let id = session_id(1);
    let write = |sandbox: &Sandbox| {
        corpus.fill(
            &Session::new(sandbox, &id),
            &mut fastrand::Rng::with_seed(1),
            MEGABYTES * 1_000_000,
        )
    };
    let mut peak: f64 = 0.0;
    let times = (0..5).map(|_| {
        let (sandbox, backend) = Sandbox::with_backend();
        sandbox.ctl(&["service", "stop"]).ok();
        let lines = write(&sandbox);
        let (millis, _) = measure::run(sandbox.program("confabctl").args(["save", &id]), "");
        peak = peak.max(measure::peak_megabytes(sandbox.service_pid().unwrap()).unwrap());
        assert_eq!(backend.lines(&id).len(), lines);
        millis
    });
    let ours = Times::from_iter(times).median();
    let rate = |millis: f64| MEGABYTES as f64 * 1000.0 / millis;
    row("started, archived, redacted and uploaded", rate(ours), "MB/s", Target::None);
    row("the service's peak memory", peak, "MB", Target::AtMost(100.0));

    let Some(go) = go else { return };
    let backend = Backend::start();
    let go = Peer::go(go, &backend);
    let lines = write(&go.sandbox);
    let start = Instant::now();
    let mut save = go
        .command(&["save", "--provider", "claude-code", &id])
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let mut peak = 0.0;
    while save.try_wait().unwrap().is_none() {
        peak = measure::peak_megabytes(save.id() as i32).unwrap_or(peak);
        std::thread::sleep(Duration::from_millis(10));
    }
    let theirs = measure::millis_since(start);
    assert_eq!(backend.lines(&id).len(), lines);
    row(
        format!("the Go client: {:.1} MB/s, peak {peak:.0} MB", rate(theirs)),
        theirs / ours,
        "x ours",
        Target::AtLeast(15.0),
    );
}
