//! Clocks, process figures from `/proc`, and the report's rows.

use std::{
    fmt::Display,
    fs,
    io::{Read, Write},
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

use confab_testkit::Sandbox;

/// Times in milliseconds.
#[derive(Default)]
pub struct Times(Vec<f64>);

impl Times {
    pub fn push(&mut self, millis: f64) {
        self.0.insert(self.0.partition_point(|earlier| *earlier < millis), millis);
    }

    pub fn median(&self) -> f64 {
        self.percentile(50)
    }

    pub fn percentile(&self, percent: usize) -> f64 {
        self.0[(self.0.len() * percent / 100).min(self.0.len() - 1)]
    }
}

impl FromIterator<f64> for Times {
    fn from_iter<T: IntoIterator<Item = f64>>(times: T) -> Self {
        let mut sorted = Self::default();
        times.into_iter().for_each(|time| sorted.push(time));
        sorted
    }
}

pub fn millis_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1000.0
}

pub fn timed(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    millis_since(start)
}

/// The time of a whole process that gets a small `stdin`, and what it printed.
pub fn run(command: &mut Command, stdin: &str) -> (f64, String) {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let start = Instant::now();
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(stdin.as_bytes()).ok();
    let output = child.wait_with_output().unwrap();
    let millis = millis_since(start);
    assert!(output.status.success(), "{command:?} failed");
    (millis, String::from_utf8_lossy(&output.stdout).into())
}

/// The time until a command has printed a screenful, or all that it has.
pub fn first_screen(command: &mut Command) -> f64 {
    const SCREEN_BYTES: u64 = 4000;
    let start = Instant::now();
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
    let bytes =
        child.stdout.take().unwrap().take(SCREEN_BYTES).read_to_end(&mut Vec::new()).unwrap();
    let millis = millis_since(start);
    assert!(child.wait().unwrap().success() && bytes > 0, "{command:?} failed");
    millis
}

/// A number from one of a process's files in `/proc`.
pub fn process_figure(pid: i32, file: &str, name: &str) -> Option<f64> {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}")).ok()?;
    text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
}

pub fn peak_megabytes(pid: i32) -> Option<f64> {
    process_figure(pid, "status", "VmHWM:").map(|kibibytes| kibibytes * 1.024e-3)
}

/// Over all of a process's threads.
pub fn cpu_millis(pid: i32) -> f64 {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    let nanos = threads.filter_map(|thread| {
        fs::read_to_string(thread.path().join("schedstat"))
            .ok()?
            .split(' ')
            .next()?
            .parse::<f64>()
            .ok()
    });
    nanos.sum::<f64>() / 1e6
}

pub fn disk_megabytes(dir: &Path) -> f64 {
    let files =
        walkdir::WalkDir::new(dir).into_iter().flatten().filter_map(|entry| entry.metadata().ok());
    files.map(|file| file.len()).sum::<u64>() as f64 / 1e6
}

/// Waits until the service has used no CPU for a moment.
pub fn wait_idle(sandbox: &Sandbox) {
    let pid = sandbox.service_pid().unwrap();
    loop {
        let before = cpu_millis(pid);
        std::thread::sleep(std::time::Duration::from_millis(700));
        if (cpu_millis(pid) - before).abs() < 10.0 {
            return;
        }
    }
}

pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    None,
}

pub fn row(what: impl Display, value: f64, unit: &str, target: Target) {
    let verdict = |met| if met { "met" } else { "MISSED" };
    let target = match target {
        Target::AtMost(limit) => format!("at most {limit}: {}", verdict(value <= limit)),
        Target::AtLeast(limit) => format!("at least {limit}: {}", verdict(value >= limit)),
        Target::None => String::new(),
    };
    println!("{}", format!("{:<58} {value:>9.2} {unit:<8} {target}", what.to_string()).trim_end());
}
