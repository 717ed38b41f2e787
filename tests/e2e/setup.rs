//! `setup`, and the other commands that add and remove our entries.

use std::{fs, os::unix::process::CommandExt, path::Path, process::Stdio};

use confab_testkit::{Backend, Ran, Sandbox, claude::Session, wait_until};
use serde_json::{Value, json};

const SETTINGS: &str = ".claude/settings.json";
const SKILL: &str = ".claude/skills/retro/SKILL.md";
const ORIGINAL: &str = "{\n\t\"model\": \"opus\" // mine\n}\n";

fn with_claude() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(SETTINGS, ORIGINAL);
    sandbox
}

fn read(sandbox: &Sandbox, file: &str) -> String {
    fs::read_to_string(sandbox.home.join(file)).unwrap_or_default()
}

fn config(sandbox: &Sandbox) -> Value {
    serde_json::from_str(&read(sandbox, ".confab/config.json")).unwrap()
}

#[track_caller]
fn setup(sandbox: &Sandbox, backend: &Backend, more: &[&str]) -> String {
    let (url, key) = (backend.url(), backend.key());
    sandbox.ctl(&[&["setup", "--backend-url", &url, "--api-key", &key], more].concat()).ok()
}

/// Starts a session in `folder`, and returns it with its lines.
fn work<'a>(sandbox: &'a Sandbox, id: &str, folder: &str) -> (Session<'a>, Vec<String>) {
    let session = Session::at(sandbox, id, folder, &sandbox.home.join("shop"));
    let lines = session.write_prompts(2);
    session.hook("stop");
    sandbox.wait_archived(id, 2);
    (session, lines)
}

#[test]
fn one_setup_leads_from_the_installed_hook_to_the_backend() {
    let (sandbox, backend) = (Sandbox::new(), Backend::start());
    sandbox.stand_in("claude", "");
    let output = setup(&sandbox, &backend, &[]);
    assert!(output.contains("detached process") && output.contains("stay local until"), "{output}");
    assert!(output.contains("/retro") && !sandbox.home.join(".codex").exists(), "{output}");

    let settings: Value = serde_json::from_str(&read(&sandbox, SETTINGS)).unwrap();
    let command = settings["hooks"]["Stop"][0]["hooks"][0]["command"].as_str().unwrap();
    assert!(Path::new(command).starts_with(sandbox.home.join(".local/bin")));
    let session = Session::new(&sandbox, "first");
    let lines = session.write_prompts(2);
    let payload = session.payload().to_string();
    Ran::of(sandbox.command("sh").args(["-c", command]), payload.as_bytes()).ok();
    backend.wait_lines("first", &lines);
    let status = sandbox.ctl_json(&["status"]);
    let folder = &status["folders"][0];
    assert_eq!([&folder["hooks"], &folder["skill"]], ["installed"; 2]);

    let again = sandbox.ctl(&["setup", "--backend-url", &backend.url()]).ok();
    assert!(again.contains("nothing to change") && !again.contains("/retro"), "{again}");
    assert_eq!(backend.requests_to("device"), 0);
    assert_eq!(status["service"]["pid"], sandbox.service_pid().unwrap());
}

#[test]
fn one_agents_failure_stops_no_other() {
    let sandbox = with_claude();
    sandbox.write(".codex/config.toml", "model = \n");
    sandbox.write(".gemini/settings.json", "");
    assert!(sandbox.ctl(&["setup"]).failed().contains("config.toml was left alone"));
    for file in [SETTINGS, ".gemini/settings.json"] {
        assert!(read(&sandbox, file).contains("confab-hook"));
    }
}

#[test]
fn a_dry_run_and_the_cautious_commands_write_nothing() {
    let sandbox = with_claude();
    for command in [&["setup", "--dry-run"][..], &["connect"]] {
        assert!(sandbox.ctl(command).ok().contains("+\t\"hooks\": {"));
        assert_eq!(fs::read_dir(&sandbox.home).unwrap().count(), 1);
    }
    sandbox.ctl(&["connect", "--write"]).ok();
    assert!(sandbox.ctl(&["disconnect"]).ok().contains("-\t\"hooks\": {"));
    assert!(read(&sandbox, SETTINGS).contains("confab-hook"));
    sandbox.ctl(&["disconnect", "--write"]).ok();
    assert_eq!([SETTINGS, SKILL].map(|file| read(&sandbox, file)), [ORIGINAL, ""]);
    sandbox.ctl(&["connect", "--write"]).ok();
    assert!(read(&sandbox, SKILL).contains("retro"));
}

#[test]
fn a_further_folder_is_bound_only_by_a_run_that_names_a_backend() {
    let (mut sandbox, team, other) = (with_claude(), Backend::start(), Backend::start());
    setup(&sandbox, &team, &[]);
    sandbox.write("work/settings.json", "");
    sandbox.variables.push(("CLAUDE_CONFIG_DIR".into(), "~/work".into()));
    assert!(sandbox.ctl(&["setup"]).ok().contains("stays local: no backend is bound"));
    work(&sandbox, "unbound", "work");
    assert_eq!(sandbox.session_status("unbound")["upload"], "local");

    setup(&sandbox, &other, &["--provider", "claude-code"]);
    other.wait_lines("bound", &work(&sandbox, "bound", "work").1);
    team.wait_lines("default", &work(&sandbox, "default", ".claude").1);
    assert!(team.session("bound").is_none() && other.session("default").is_none());
}

#[test]
fn config_dir_makes_a_binding_and_never_the_default() {
    let (mut sandbox, backend) = (with_claude(), Backend::start());
    sandbox.variables.push(("CLAUDE_CONFIG_DIR".into(), "~/work".into()));
    setup(&sandbox, &backend, &["--provider", "claude-code", "--config-dir", "~/work"]);
    let (config, dir) = (config(&sandbox), sandbox.home.join("work"));
    assert_eq!(config["backend_url"], "");
    assert_eq!(
        config["bindings"]["claude-code"][dir.to_str().unwrap()]["backend_url"],
        backend.url()
    );
    assert_eq!(read(&sandbox, SETTINGS), ORIGINAL);
    assert!(read(&sandbox, "work/.claude.json").contains("confabctl"));
}

#[test]
fn the_go_clients_folders_all_move_and_keep_their_backends() {
    let (mut sandbox, team, other) = (Sandbox::new(), Backend::start(), Backend::start());
    let go = json!({"hooks": {"SessionEnd": [{"hooks": [{"command": "/bin/confab hook session-end"}]}]}});
    let folders = [".claude", "work", "side"];
    for folder in folders {
        sandbox.write(format!("{folder}/settings.json"), go.to_string());
    }
    let account = json!({ "backend_url": other.url(), "api_key": other.key() });
    let [_, work_dir, side_dir] = folders.map(|dir| sandbox.home.join(dir).display().to_string());
    sandbox.configure(|config| {
        *config = json!({
            "backend_url": team.url(),
            "api_key": team.key(),
            "bindings": { "claude-code": { work_dir: account, side_dir: account } },
        });
    });
    sandbox.variables.push(("CLAUDE_CONFIG_DIR".into(), "~/work".into()));
    sandbox.ctl(&["setup"]).ok();
    for (id, folder, backend) in
        [("a", ".claude", &team), ("b", "work", &other), ("c", "side", &other)]
    {
        let settings = read(&sandbox, &format!("{folder}/settings.json"));
        assert!(settings.contains("confab-hook") && !settings.contains("/bin/confab hook"));
        backend.wait_lines(id, &work(&sandbox, id, folder).1);
    }
}

#[test]
fn a_go_daemon_is_stopped_only_once_its_hooks_are_replaced() {
    let sandbox = Sandbox::new();
    let mut shell = sandbox.command("sh");
    shell.arg0("/bin/confab hook session-start --bg-daemon going").args(["-c", "read _"]);
    let mut daemon = shell.stdin(Stdio::piped()).spawn().unwrap();
    let transcript = Session::new(&sandbox, "going").path;
    let state =
        json!({ "external_id": "going", "transcript_path": transcript, "pid": daemon.id() });
    sandbox.write(".confab/sync/going.json", state.to_string());
    sandbox.write(SETTINGS, "{");
    sandbox.ctl(&["setup"]).failed();
    assert!(sandbox.ctl(&["doctor"]).stdout.contains(&format!("its daemon {}", daemon.id())));
    sandbox.write(SETTINGS, "{}");
    assert_eq!(sandbox.ctl_json(&["setup"])["stopped_go_daemons"], 1);
    assert_eq!(daemon.wait().unwrap().code(), None);
}

#[test]
fn setup_records_what_the_service_cannot_get_from_the_shell() {
    let mut sandbox = Sandbox::new();
    let variables = [
        ("https_proxy", "http://proxy.invalid:3128"),
        ("CONFAB_SYNC_INTERVAL_MS", "500"),
        ("CONFAB_SYNC_JITTER_MS", "3600001"),
        ("CODEX_HOME", "~/elsewhere"),
    ];
    sandbox.variables.extend(variables.map(|(name, value)| (name.into(), value.into())));
    sandbox.ctl(&["setup", "--provider", "codex"]).ok();
    let config = config(&sandbox);
    assert_eq!(config["network"]["https_proxy"], variables[0].1);
    assert_eq!(
        [&config["sync_interval_ms"], &config["sync_jitter_ms"]],
        [&json!(500), &json!(null)]
    );
    assert_eq!(config["agent_folders"][0]["dir"], json!(sandbox.home.join("elsewhere")));
    assert_eq!(config["redaction"]["enabled"], true);
}

#[test]
fn what_is_written_while_the_hooks_are_removed_stays_local() {
    let (sandbox, backend) = (with_claude(), Backend::start());
    setup(&sandbox, &backend, &[]);
    let (session, lines) = work(&sandbox, "quiet", ".claude");
    backend.wait_lines("quiet", &lines);
    sandbox.ctl(&["hooks", "remove"]).ok();
    assert_eq!([SETTINGS, ".claude.json"].map(|file| read(&sandbox, file)), [ORIGINAL, ""]);
    sandbox.ctl(&["service", "stop"]).ok();
    session.write_prompts(1);
    sandbox.ctl(&["hooks", "add"]).ok();
    session.hook("stop");
    sandbox.wait_archived("quiet", 3);
    assert_eq!(sandbox.session_status("quiet")["upload"], "held");
    backend.wait_lines("next", &work(&sandbox, "next", ".claude").1);
    assert_eq!(backend.lines("quiet"), lines);
}

#[test]
fn the_service_updates_an_old_skill_and_a_removed_one_stays_removed() {
    let sandbox = with_claude();
    sandbox.ctl(&["skills", "add"]).ok();
    let current = read(&sandbox, SKILL);
    sandbox.write(SKILL, current.replace("Fetch", "Get"));
    sandbox.ctl(&["service", "start"]).ok();
    wait_until("the skill is current", || read(&sandbox, SKILL) == current);
    sandbox.ctl(&["skills", "remove"]).ok();
    sandbox.ctl(&["setup"]).ok();
    assert_eq!(sandbox.ctl_json(&["status"])["folders"][0]["skill"], "removed");
}

#[test]
fn install_moves_the_hooks_along_and_uninstall_keeps_the_archive() {
    let sandbox = with_claude();
    sandbox.ctl(&["setup"]).ok();
    let (session, _) = work(&sandbox, "kept", ".claude");
    assert!(sandbox.ctl(&["install", "--dest", "~/my tools"]).ok().contains("not on PATH"));
    for file in [SETTINGS, SKILL, ".claude.json"] {
        let text = read(&sandbox, file);
        assert!(text.contains("my tools") && !text.contains(".local/bin"), "{text}");
    }

    sandbox.ctl(&["uninstall"]).ok();
    assert_eq!(
        [SETTINGS, SKILL, ".claude.json"].map(|file| read(&sandbox, file)),
        [ORIGINAL, "", ""]
    );
    assert_eq!(fs::read_dir(sandbox.home.join("my tools")).unwrap().count(), 0);
    session.hook("stop");
    assert!(sandbox.paths.stop_marker().exists() && sandbox.service_pid().is_none());
    assert!(sandbox.ctl(&["uninstall", "--purge"]).failed().contains("--yes"));
    assert!(sandbox.paths.archive().exists());
    sandbox.ctl(&["uninstall", "--purge", "--yes"]).ok();
    assert!(!sandbox.paths.root.exists());
}

#[test]
#[ignore = "runs the real agents"]
fn the_installed_hooks_fire_in_each_real_agent() {
    for driver in ["claude-code", "codex", "opencode", "opencode2", "gemini", "copilot"] {
        let (sandbox, agent) =
            (Sandbox::with_home_at("o'brien home"), driver.trim_end_matches('2'));
        sandbox.ctl(&["setup", "--provider", agent]).ok();
        let (shim, log) =
            (sandbox.home.join(".local/bin/confab-hook"), sandbox.home.join("events"));
        let real = sandbox.programs.join("confab-hook");
        let script = format!(r#"echo "$1" >> "{}"; exec "{}" "$@""#, log.display(), real.display());
        sandbox.stand_in("logging-shim", &script);
        fs::rename(sandbox.bin.join("logging-shim"), &shim).unwrap();
        let repository = sandbox.repository("shop");
        sandbox.drive_agent(driver, &repository, &["--shell", "touch ran"]).ok();
        let events = confab_proto::hook::Event::ALL.map(|event| format!("{event}\n")).concat();
        assert_eq!(read(&sandbox, "events"), events, "{driver}");

        fs::remove_file(shim).unwrap();
        sandbox.drive_agent(driver, &repository, &["--shell", "touch unblocked"]).ok();
        assert!(
            repository.join("ran").exists() && repository.join("unblocked").exists(),
            "{driver}"
        );
    }
}
