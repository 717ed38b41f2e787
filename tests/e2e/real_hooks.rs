//! The user's hooks and links under the real agents, against a scripted model. These are ignored
//! by default: `CONFAB_DRIVE_AGENT=<driver> cargo test --test e2e real_hooks -- --ignored`.

use std::{fs, path::PathBuf};

use confab_testkit::{Backend, Ran, Sandbox, wait_until};
use serde_json::{Value, json};

use crate::user_hooks::{GATE, hook};

/// An agent that is set up in a clone of `acme/shop`.
struct Rig {
    sandbox: Sandbox,
    backend: Backend,
    dir: PathBuf,
    driver: &'static str,
}

impl Rig {
    fn new(driver: &'static str) -> Self {
        let (sandbox, backend) = Sandbox::with_backend();
        let dir = sandbox.repository("shop");
        sandbox.git(&dir, &["remote", "add", "origin", "https://github.com/acme/shop"]);
        sandbox.ctl(&["setup", "--provider", driver.trim_end_matches('2')]).ok();
        Self { sandbox, backend, dir, driver }
    }

    /// Has the model run `commands`, and returns everything that it was sent.
    fn turn(&self, commands: &[&str]) -> (String, Ran) {
        let requests = self.sandbox.write("requests", "");
        let mut arguments = vec!["--requests", requests.to_str().unwrap(), "--timeout", "300"];
        arguments.extend(commands.iter().flat_map(|command| ["--shell", command]));
        let ran = self.sandbox.drive_agent(self.driver, &self.dir, &arguments);
        assert_eq!(ran.code, Some(0), "{ran:#?}");
        (fs::read_to_string(requests).unwrap(), ran)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.sandbox.home.join(name)).unwrap_or_default()
    }

    fn log(&self) -> String {
        self.sandbox.git(&self.dir, &["log", "--format=%s|%(trailers:separator=%x2C)"])
    }
}

fn check_hooks(driver: &'static str) {
    let rig = Rig::new(driver);
    let events = ["SessionStart", "UserPromptSubmit", "PostToolUse", "Stop", "SessionEnd"];
    let observe = |event| hook(event, "cat >> ~/seen; echo told-at-$CONFAB_HOOK_EVENT");
    rig.sandbox
        .write(".confab/hooks.toml", hook("PreToolUse", GATE) + &events.map(observe).concat());
    rig.sandbox.write("shop/.confab/hooks.toml", hook("SessionStart", "touch untrusted"));
    let (sent, ran) = rig.turn(&["touch forbidden", "touch allowed", "echo oh; false"]);

    let exists = |name| rig.dir.join(name).exists();
    assert_eq!(["forbidden", "allowed", "untrusted"].map(exists), [false, true, false], "{ran:#?}");
    assert!(sent.contains("Blocked by the hook [user] sh: not on my watch"));
    let told = events.map(|event| sent.contains(&format!("told-at-{event}")));
    assert_eq!(told, [true, true, true, false, false]);
    let seen = rig.read("seen");
    let seen = seen.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let seen: Vec<_> =
        seen.map(|event| json!([event["event"], event["tool"], event["command"]])).collect();
    let expected = json!([
        ["SessionStart", null, null],
        ["UserPromptSubmit", null, null],
        ["PostToolUse", "Bash", "touch allowed"],
        ["PostToolUse", "Bash", "echo oh; false"],
        ["Stop", null, null],
        ["SessionEnd", null, null],
    ]);
    assert_eq!(json!(seen), expected);
}

fn check_links(driver: &'static str) {
    let rig = Rig::new(driver);
    let pull = "https://github.com/acme/shop/pull/7";
    rig.sandbox
        .stand_in("gh", &format!(r#"for last; do :; done; echo "$last" > ~/body; echo {pull}"#));
    let gh =
        format!("{} pr create -t T --body \"it's done\"", rig.sandbox.bin.join("gh").display());
    rig.turn(&[
        // A real model takes longer over its first call than the backend does to name the session.
        "sleep 2",
        "git commit --allow-empty -m \"$(cat <<'EOF'\nIt's one\nEOF\n)\"",
        "git commit -q --allow-empty -m Two && false",
        &gh,
    ]);
    let session = || rig.backend.state().sessions[0].clone();
    let url = format!("{}/sessions/{}", rig.backend.url(), session().id);
    assert_eq!(rig.log(), format!("Two|Confab-Link: {url}\nIt's one|Confab-Link: {url}\nStart|"));
    assert_eq!(rig.read("body"), format!("it's done\n\n📝 [Confab link]({url})\n"));
    wait_until("the links are posted", || session().links.len() == 3);
    let commit = |name| {
        format!(
            "https://github.com/acme/shop/commit/{}",
            rig.sandbox.git(&rig.dir, &["rev-parse", name])
        )
    };
    let posted: Vec<_> = session().links.iter().map(|link| link["url"].clone()).collect();
    assert_eq!(json!(posted), json!([commit("HEAD~1"), commit("HEAD"), pull]));
}

/// `rules` deny amending, as exactly as the agent can, and every pull request.
fn check_rules(driver: &'static str, file: &str, rules: &str) {
    let rig = Rig::new(driver);
    let path = rig.sandbox.home.join(file);
    let merged = fs::read_to_string(&path).ok().map(|old| {
        let (mut old, new) = (old.parse::<Value>().unwrap(), rules.parse::<Value>().unwrap());
        old.as_object_mut().unwrap().extend(new.as_object().unwrap().clone());
        old.to_string()
    });
    rig.sandbox.write(file, merged.as_deref().unwrap_or(rules));
    rig.sandbox.stand_in("gh", "echo ran > ~/body");
    rig.turn(&[
        "sleep 2",
        "git commit --allow-empty -m One",
        "git commit --amend --allow-empty -m Amended",
        "gh pr create -t T --body bare",
        "gh pr create -t T --body \"it's quoted\"",
    ]);
    assert!(rig.log().starts_with("One|Confab-Link: "), "{}", rig.log());
    assert_eq!(rig.read("body"), "");
}

macro_rules! real {
    ($($name:ident: $check:expr;)*) => {$(
        #[test]
        #[ignore = "runs a real agent"]
        fn $name() {
            $check;
        }
    )*};
}

real! {
    claude_code_obeys_the_users_hooks: check_hooks("claude-code");
    codex_obeys_the_users_hooks: check_hooks("codex");
    opencode_obeys_the_users_hooks: check_hooks("opencode");
    opencode_2_obeys_the_users_hooks: check_hooks("opencode2");
    gemini_obeys_the_users_hooks: check_hooks("gemini");
    copilot_obeys_the_users_hooks: check_hooks("copilot");

    claude_code_makes_linked_commits: check_links("claude-code");
    codex_makes_linked_commits: check_links("codex");
    opencode_makes_linked_commits: check_links("opencode");
    opencode_2_makes_linked_commits: check_links("opencode2");

    claude_code_keeps_its_rules: check_rules(
        "claude-code",
        ".claude/settings.json",
        r#"{"permissions": {"deny":
            ["Bash(git commit --amend --allow-empty -m Amended)", "Bash(gh pr create *)"]}}"#,
    );
    codex_keeps_its_rules: check_rules(
        "codex",
        ".codex/rules/default.rules",
        "prefix_rule(pattern = ['git', 'commit', '--amend'], decision = 'forbidden')\n\
         prefix_rule(pattern = ['gh', 'pr', 'create'], decision = 'forbidden')\n",
    );
    opencode_keeps_its_rules: check_rules(
        "opencode",
        "shop/opencode.json",
        r#"{"permission": {"bash": {"*": "allow",
            "git commit --amend --allow-empty -m Amended": "deny", "gh pr create *": "deny"}}}"#,
    );
}
