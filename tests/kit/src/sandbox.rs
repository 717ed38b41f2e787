//! A scratch home, and the three programs run in it with nothing of the real environment.

use std::{
    env,
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use confab_proto::{Paths, VERSION};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use crate::{Backend, Ran, wait_until};

/// Dropping it stops the service and deletes the home.
pub struct Sandbox {
    pub home: PathBuf,
    /// First on `PATH`, for stand-ins of other programs.
    pub bin: PathBuf,
    /// Where the three programs are.
    pub programs: PathBuf,
    pub paths: Paths,
    /// Given to every command, besides `HOME` and `PATH`.
    pub variables: Vec<(String, String)>,
    _scratch: TempDir,
}

/// The agents' real files that the repository keeps for tests.
pub fn samples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("samples")
}

/// The checkout that is being tested.
pub fn repository() -> PathBuf {
    env::var_os("CARGO_MANIFEST_DIR").expect("cargo runs this").into()
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Sandbox {
    pub fn new() -> Self {
        Self::with_home_at("home")
    }

    pub fn with_home_at(relative: &str) -> Self {
        let scratch = tempfile::Builder::new().prefix("confab").tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        let (home, bin) = (top.join(relative), top.join("bin"));
        for dir in [&home, &bin] {
            fs::create_dir_all(dir).unwrap();
        }
        let service = env::var_os("CARGO_BIN_EXE_confabd").expect("cargo runs this");
        let sandbox = Self {
            programs: Path::new(&service).parent().unwrap().into(),
            paths: Paths::from_variables(|name| (name == "HOME").then(|| home.clone().into()))
                .unwrap(),
            home,
            bin,
            variables: Vec::new(),
            _scratch: scratch,
        };
        // No test may reach the real service manager.
        for manager in ["systemctl", "launchctl", "loginctl"] {
            sandbox.stand_in(manager, "exit 1");
        }
        sandbox
    }

    /// A sandbox that is logged in to a stand-in backend.
    pub fn with_backend() -> (Self, Backend) {
        let (sandbox, backend) = (Self::new(), Backend::start());
        sandbox.login(&backend);
        (sandbox, backend)
    }

    pub fn login(&self, backend: &Backend) {
        self.ctl(&["login", "--backend-url", &backend.url(), "--api-key", &backend.key()]).ok();
    }

    /// Puts a shell script on `PATH` under this name.
    pub fn stand_in(&self, name: &str, script: &str) {
        self.write_program(&self.bin.join(name), format!("#!/bin/sh\n{script}\n").as_bytes());
    }

    pub fn write_program(&self, path: &Path, content: &[u8]) {
        // Written by a child: a file that we had open could be held by another test's fork, and
        // running it would then fail as busy.
        let write = r#"cat > "$0" && chmod +x "$0""#;
        Ran::of(self.command("sh").args(["-c", write]).arg(path), content).ok();
    }

    /// Copies one of our programs so that it claims `version`, which is as long as the real one.
    pub fn copy_program_as(&self, name: &str, version: &str, to: &Path) {
        let mut program = fs::read(self.programs.join(name)).unwrap();
        for at in memchr::memmem::find_iter(&program, VERSION).collect::<Vec<_>>() {
            program[at..at + VERSION.len()].copy_from_slice(version.as_bytes());
        }
        self.write_program(to, &program);
        if cfg!(target_os = "macos") {
            Ran::of(self.command("codesign").args(["--force", "--sign", "-"]).arg(to), b"").ok();
        }
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", &self.home).current_dir(&self.home);
        command
            .env("PATH", format!("{}:/usr/bin:/bin", self.bin.display()))
            .envs(self.variables.clone());
        command
    }

    /// A command that also finds the developer's tools, such as Node or a newer OpenSSL.
    pub fn with_tools(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.command(program);
        command.env("PATH", format!("{}:{}", self.bin.display(), env::var("PATH").unwrap()));
        command
    }

    /// One of our three programs.
    pub fn program(&self, name: &str) -> Command {
        self.command(self.programs.join(name))
    }

    #[track_caller]
    pub fn ctl(&self, arguments: &[&str]) -> Ran {
        Ran::of(self.program("confabctl").args(arguments), b"")
    }

    #[track_caller]
    pub fn ctl_json(&self, arguments: &[&str]) -> Value {
        self.ctl(&[&["--json"], arguments].concat()).json()
    }

    /// Pastes the first `confabctl` command that a message advises into a shell.
    #[track_caller]
    pub fn follow(&self, message: &str) -> Ran {
        let advice = message.split('`').find(|part| part.starts_with("confabctl "));
        let script = format!("\"$0\"/{}", advice.unwrap_or_else(|| panic!("none in: {message}")));
        Ran::of(self.command("sh").args(["-c", &script]).arg(&self.programs), b"")
    }

    /// Fires a hook, and returns its answer.
    #[track_caller]
    pub fn hook(&self, agent: &str, event: &str, payload: &Value) -> String {
        Ran::of(
            self.program("confab-hook").args([event, "--provider", agent]),
            payload.to_string().as_bytes(),
        )
        .ok()
    }

    #[track_caller]
    pub fn git(&self, dir: &Path, arguments: &[&str]) -> String {
        Ran::of(self.command("git").current_dir(dir).args(arguments), b"").ok().trim().into()
    }

    /// Makes a repository with one commit, at this path under the home.
    pub fn repository(&self, relative: &str) -> PathBuf {
        self.write(
            ".gitconfig",
            "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n",
        );
        let dir = self.home.join(relative);
        fs::create_dir_all(&dir).unwrap();
        self.git(&dir, &["init", "-q"]);
        self.git(&dir, &["commit", "-q", "--allow-empty", "-m", "Start"]);
        dir
    }

    /// Writes a file at this path under the home, with its folders.
    pub fn write(&self, relative: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.home.join(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Copies a folder of [`samples`] to this path under the home.
    pub fn copy_samples(&self, from: &str, to: &str) {
        let source = samples().join(from);
        for file in walkdir::WalkDir::new(&source)
            .into_iter()
            .map(Result::unwrap)
            .filter(|entry| entry.path().is_file())
        {
            self.write(
                Path::new(to).join(file.path().strip_prefix(&source).unwrap()),
                fs::read(file.path()).unwrap(),
            );
        }
    }

    /// Edits `config.json`, replacing it all at once.
    pub fn configure(&self, change: impl FnOnce(&mut Value)) {
        let text = fs::read_to_string(&self.paths.config).unwrap_or_else(|_| "{}".into());
        let mut config = serde_json::from_str(&text).unwrap();
        change(&mut config);
        fs::rename(self.write(".confab/config.new", config.to_string()), &self.paths.config)
            .unwrap();
    }

    /// The session's row in `sync status`, or null.
    pub fn session_status(&self, id: &str) -> Value {
        let sessions = self.ctl_json(&["sync", "status"]);
        sessions
            .as_array()
            .unwrap()
            .iter()
            .find(|session| session["id"] == id)
            .cloned()
            .unwrap_or_default()
    }

    /// Waits until a live session has this many lines in the archive.
    #[track_caller]
    pub fn wait_archived(&self, id: &str, lines: usize) {
        wait_until(&format!("{lines} lines of {id} are archived"), || {
            self.session_status(id)["lines"]["archived"] == lines
        });
    }

    /// Waits until `status` reports a problem that holds this text.
    #[track_caller]
    pub fn wait_problem(&self, text: &str) {
        wait_until(&format!("status says {text:?}"), || {
            self.ctl_json(&["status"])["problems"].to_string().contains(text)
        });
    }

    /// The running service's process id. It starts none.
    pub fn service_pid(&self) -> Option<i32> {
        let status: Value =
            serde_json::from_str(&self.ctl(&["--json", "service", "status"]).stdout).ok()?;
        status["service"]["pid"].as_i64().map(|pid| pid as i32)
    }

    /// Sends a signal to this sandbox's service.
    pub fn signal_service(&self, signal: Signal) -> Option<Pid> {
        let pid = Pid::from_raw(self.service_pid()?)?;
        kill_process(pid, signal).ok().map(|()| pid)
    }

    /// Ends the service as a crash would, and waits until it is gone.
    pub fn kill_service(&self) {
        if self.signal_service(Signal::KILL).is_some() {
            self.wait_service_gone();
        }
    }

    pub fn wait_service_gone(&self) {
        let is_free = || {
            fs::File::open(self.paths.lock()).map_or(true, |lock| lock.try_lock_shared().is_ok())
        };
        wait_until("the service has gone", is_free);
    }

    /// Runs a real agent for one scripted turn in `cwd`, through the program that
    /// `CONFAB_DRIVE_AGENT` names. Tests that call this are ignored by default.
    #[track_caller]
    pub fn drive_agent(&self, agent: &str, cwd: &Path, arguments: &[&str]) -> Ran {
        let driver =
            env::var_os("CONFAB_DRIVE_AGENT").expect("CONFAB_DRIVE_AGENT names the agent driver");
        let mut command = self.with_tools(driver);
        Ran::of(
            command.arg(agent).arg("--home").arg(&self.home).arg("--cwd").arg(cwd).args(arguments),
            b"",
        )
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "--- confabd.log\n{}",
                fs::read_to_string(self.paths.log_file()).unwrap_or_default()
            );
        }
        // One that is still starting ends by itself once its files are gone.
        if self.paths.socket().exists() && self.programs.join("confabctl").exists() {
            self.ctl(&["service", "stop"]);
        }
    }
}
