//! Random runs of everything that can happen to a transcript, the service and the backend,
//! checked against a simple model: each line arrives once and in order.

use std::{collections::HashSet, fs};

use confab_testkit::{
    Backend, Fault, Sandbox,
    claude::{Session, joined},
    wait_until,
};
use fastrand::Rng;

struct Model<'a> {
    sandbox: &'a Sandbox,
    session: Session<'a>,
    /// Every whole line, in the order in which it was first written.
    written: Vec<String>,
    on_disk: Vec<String>,
    /// A line that is half written, and how much of it.
    torn: Option<(String, usize)>,
    /// Destroyed, perhaps before anybody could read them.
    excused: HashSet<String>,
    /// How many of `written` are known to be archived, or excused.
    settled: usize,
}

impl<'a> Model<'a> {
    fn new(sandbox: &'a Sandbox, id: &str) -> Self {
        let session = Session::new(sandbox, id);
        let mut model = Self {
            sandbox,
            session,
            written: Vec::new(),
            on_disk: Vec::new(),
            torn: None,
            excused: HashSet::new(),
            settled: 0,
        };
        model.append(&mut Rng::with_seed(0));
        model.session.hook("session-start");
        model
    }

    fn new_line(&self, rng: &mut Rng) -> String {
        let words = if rng.u8(..20) == 0 { rng.usize(..20_000) } else { rng.usize(..20) };
        self.session.prompt_line(&"word ".repeat(words + 1))
    }

    fn record(&mut self, line: String) {
        self.written.push(line.clone());
        self.on_disk.push(line);
    }

    fn finish_line(&mut self) {
        if let Some((line, written)) = self.torn.take() {
            self.session.write_bytes(format!("{}\n", &line[written..]));
            self.record(line);
        }
    }

    fn append(&mut self, rng: &mut Rng) {
        self.finish_line();
        for _ in 0..rng.usize(1..5) {
            let line = self.new_line(rng);
            self.session.write_lines(std::slice::from_ref(&line));
            self.record(line);
        }
    }

    fn tear(&mut self, rng: &mut Rng) {
        self.finish_line();
        let line = self.new_line(rng);
        let written = rng.usize(1..line.len());
        self.session.write_bytes(&line[..written]);
        self.torn = Some((line, written));
    }

    /// Drops the lines that `keep` rejects from the model, having half the time let capture finish.
    fn destroy(&mut self, rng: &mut Rng, mut keep: impl FnMut(usize) -> bool) {
        if rng.bool() {
            // This archives everything, and finds nothing of that agent to upload.
            self.sandbox.ctl(&["save", "--all", "--provider", "gemini"]).ok();
            self.settled = self.written.len();
        }
        self.torn = None;
        let lines = std::mem::take(&mut self.on_disk).into_iter().enumerate();
        for (index, line) in lines {
            if keep(index) {
                self.on_disk.push(line);
            } else if self.written[self.settled..].contains(&line) {
                self.excused.insert(line);
            }
        }
    }

    fn change(&mut self, rng: &mut Rng) {
        let path = self.session.path.clone();
        let kept = rng.usize(..=self.on_disk.len());
        match rng.u8(..14) {
            0 => {
                self.destroy(rng, |index| index < kept);
                let file = fs::File::options().write(true).open(&path).unwrap();
                file.set_len(joined(&self.on_disk).len() as u64).unwrap();
            }
            1 => {
                self.destroy(rng, |index| index >= kept);
                fs::write(&path, joined(&self.on_disk)).unwrap();
            }
            2 => {
                self.destroy(rng, |index| index != kept);
                fs::rename(self.sandbox.write("draft", joined(&self.on_disk)), &path).unwrap();
            }
            // The new file usually gets the inode of the deleted one.
            3 => {
                self.destroy(rng, |_| false);
                fs::remove_file(&path).unwrap();
                self.append(rng);
            }
            4 => {
                let moved = path
                    .parent()
                    .unwrap()
                    .with_file_name(format!("worktree-{}", rng.u8(..3)))
                    .join(self.session.file_name());
                fs::create_dir_all(moved.parent().unwrap()).unwrap();
                fs::rename(&path, &moved).unwrap();
                self.session.path = moved;
            }
            5 | 6 => self.tear(rng),
            7 | 8 => drop(
                self.session.hook(rng.choice(["stop", "post-tool-use", "session-end"]).unwrap()),
            ),
            _ => self.append(rng),
        }
    }

    /// Returns how many lines it checked.
    fn check(&self, backend: &Backend) -> usize {
        let id = &self.session.id;
        let is_whole = || {
            let stored: HashSet<_> = backend.lines(id).into_iter().collect();
            self.written.iter().all(|line| stored.contains(line) || self.excused.contains(line))
        };
        wait_until(&format!("the backend has every line of {id}"), is_whole);
        let stored = backend.lines(id);
        let mut expected = self.written.iter();
        for (number, line) in stored.iter().enumerate() {
            assert!(
                expected.any(|written| written == line),
                "line {number} of {id} is repeated, damaged or out of order: {line:.300}"
            );
        }
        assert_eq!(self.sandbox.session_status(id)["lines"]["archived"], stored.len());
        stored.len()
    }
}

/// Runs until the service has been killed `kills` times, and returns how many lines arrived.
pub fn run(seed: u64, sessions: usize, kills: usize) -> usize {
    println!("seed {seed}");
    let mut rng = Rng::with_seed(seed);
    let (sandbox, backend) = Sandbox::with_backend();
    let mut models: Vec<_> =
        (0..sessions).map(|number| Model::new(&sandbox, &format!("model-{number}"))).collect();
    for _ in 0..kills {
        match rng.u8(..8) {
            0 => backend.go_down(),
            1 => backend.fail("/sync/", rng.usize(1..4), Fault::LoseReply),
            2 => backend.fail("/sync/", 1, Fault::Refuse(429, "Rate limit exceeded")),
            3 => backend.fail("/sync/", 1, Fault::Refuse(500, "Internal error")),
            4 => backend.fail("/chunk", 1, Fault::Hang),
            _ => backend.come_back(),
        }
        sandbox.ctl(&["service", "start"]).ok();
        for _ in 0..rng.usize(1..25) {
            models[rng.usize(..sessions)].change(&mut rng);
        }
        sandbox.kill_service();
        for _ in 0..rng.usize(..4) {
            models[rng.usize(..sessions)].change(&mut rng);
        }
    }
    backend.come_back();
    backend.state().faults.clear();
    models.iter_mut().for_each(Model::finish_line);
    sandbox.kill_service();
    sandbox.ctl(&["service", "start"]).ok();
    let lines = models.iter().map(|model| model.check(&backend)).sum();
    assert_eq!(backend.state().warnings, [""; 0]);
    lines
}

#[test]
fn no_line_is_lost_or_repeated_in_a_short_run() {
    for seed in 1..=2 {
        assert!(run(seed, 3, 15) > 100);
    }
}
