//! Commit and pull request links: real commands in a real shell, between the two tool hooks.

use std::path::{Path, PathBuf};

use confab_testkit::{Backend, Fault, Ran, Sandbox, claude::Session, wait_for, wait_until};
use serde_json::{Value, json};

const PULL: &str = "https://github.com/acme/shop/pull/7";
const COMMIT: &str = "git commit --allow-empty -m x";

/// A session in `~/shop`, a clone of `acme/shop`, with a `gh` that keeps the body it is given.
struct Shop {
    sandbox: Sandbox,
    backend: Backend,
    dir: PathBuf,
}

impl Shop {
    fn unstarted() -> Self {
        let (sandbox, backend) = Sandbox::with_backend();
        sandbox.stand_in(
            "gh",
            &format!(r#"for last; do :; done; echo "$last" > ~/body; echo {PULL}"#),
        );
        let shop = Self { dir: sandbox.home.join("shop"), sandbox, backend };
        shop.clone_at("shop", "shop");
        shop.session().write_prompts(1);
        shop
    }

    fn new() -> Self {
        let shop = Self::unstarted();
        shop.session().hook("session-start");
        shop.url();
        shop
    }

    fn clone_at(&self, folder: &str, name: &str) -> PathBuf {
        let dir = self.sandbox.repository(folder);
        self.sandbox
            .git(&dir, &["remote", "add", "origin", &format!("git@github.com:acme/{name}.git")]);
        dir
    }

    fn session(&self) -> Session<'_> {
        Session::new(&self.sandbox, "s1")
    }

    fn url(&self) -> String {
        let url = || self.sandbox.session_status("s1")["url"].as_str().map(str::to_owned);
        wait_for("the backend has named the session", url)
    }

    /// What the answer says besides the event's name.
    fn before(&self, tool: &str, input: Value) -> Value {
        let answer = self
            .session()
            .hook_with("pre-tool-use", json!({ "tool_name": tool, "tool_input": input }));
        assert!(!answer.contains("permissionDecision"), "{answer}");
        serde_json::from_str::<Value>(&answer).unwrap_or_default()["hookSpecificOutput"]["updatedInput"].clone()
    }

    fn rewrite(&self, command: &str) -> Option<String> {
        self.before("Bash", json!({ "command": command }))["command"].as_str().map(str::to_owned)
    }

    /// Plays the agent. Like Codex, it reports no exit code.
    fn run(&self, command: &str) {
        let command = self.rewrite(command).unwrap_or(command.into());
        let ran = Ran::of(
            self.sandbox.command("bash").current_dir(&self.dir).args(["-c", &command]),
            b"",
        );
        self.after("Bash", json!({ "command": command }), json!(ran.stdout + &ran.stderr));
    }

    fn after(&self, tool: &str, input: Value, response: Value) {
        let fields = json!({ "tool_name": tool, "tool_input": input, "tool_response": response });
        assert_eq!(self.session().hook_with("post-tool-use", fields), "");
    }

    fn head(&self, dir: &Path) -> String {
        self.sandbox.git(dir, &["rev-parse", "HEAD"])
    }

    fn head_url(&self, dir: &Path, name: &str) -> String {
        format!("https://github.com/acme/{name}/commit/{}", self.head(dir))
    }

    fn message(&self) -> String {
        self.sandbox.git(&self.dir, &["log", "-1", "--format=%B"])
    }

    fn show_commit(&self, revision: &str) -> Ran {
        let mut ctl = self.sandbox.program("confabctl");
        Ran::of(ctl.current_dir(&self.dir).args(["--json", "show", "--commit", revision]), b"")
    }

    /// What the archive has, once it has taken in every event so far.
    fn recorded(&self) -> Value {
        self.show_commit("HEAD");
        self.sandbox.ctl_json(&["show", "s1"])["links"].clone()
    }

    #[track_caller]
    fn wait_posted(&self, expected: &[String]) {
        let posted = wait_for("the links are posted", || {
            Some(self.backend.session("s1")?.links).filter(|links| links.len() >= expected.len())
        });
        let expected: Vec<_> =
            expected.iter().map(|url| json!({ "url": url, "source": "cli_hook" })).collect();
        assert_eq!(posted, expected);
    }
}

#[test]
fn a_commit_gets_the_trailer_without_a_denial_and_is_linked() {
    let shop = Shop::new();
    let mut expected = Vec::new();
    for command in [
        "git commit --allow-empty -m Fix",
        "touch f && git add . && git commit -m Fix && git push nowhere",
        "git commit --allow-empty -m \"$(cat <<'EOF'\nFix\nEOF\n)\"",
        "touch g && git add g && git commit -q --amend --no-edit",
        "GIT_COMMITTER_DATE='2001-01-01 0:0' git commit --allow-empty -m Fix >/dev/null",
    ] {
        shop.run(command);
        assert_eq!(shop.message(), format!("Fix\n\nConfab-Link: {}", shop.url()));
        expected.push(shop.head_url(&shop.dir, "shop"));
    }
    shop.wait_posted(&expected);
    assert_eq!(shop.show_commit("HEAD~1").json()["session"]["id"], "s1");
}

#[test]
fn a_rewrite_keeps_the_other_arguments_and_approves_nothing() {
    let shop = Shop::new();
    let input =
        shop.before("Bash", json!({ "command": "git commit -m x && rm -rf build", "timeout": 9 }));
    let command =
        format!("git commit -m x --trailer 'Confab-Link: {}' && rm -rf build", shop.url());
    assert_eq!(input, json!({ "command": command, "timeout": 9 }));
    assert_eq!(shop.rewrite(&command), None);
    assert_eq!(shop.rewrite("echo git commit; touch f # confab-linked-0000"), None);
}

#[test]
fn a_command_that_a_rule_names_exactly_is_left_alone() {
    let shop = Shop::new();
    shop.sandbox
        .write(".claude/settings.json", r#"{"permissions":{"deny":["Bash(git commit --amend)"]}}"#);
    shop.sandbox
        .write("shop/.claude/settings.local.json", r#"{"permissions":{"ask":["Bash(* -n)"]}}"#);
    assert_eq!(shop.rewrite("git add . && git commit --amend"), None);
    assert_eq!(shop.rewrite("git commit -m x -n"), None);
    assert!(shop.rewrite("git commit -m x").is_some());
}

#[test]
fn a_commit_before_the_backend_answers_has_no_trailer_and_is_linked_later() {
    let shop = Shop::unstarted();
    shop.backend.go_down();
    shop.session().hook("session-start");
    shop.run(COMMIT);
    assert_eq!(shop.message(), "x");
    assert_eq!(shop.recorded(), json!([shop.head(&shop.dir)]));
    shop.backend.come_back();
    shop.sandbox.ctl(&["service", "restart"]).ok();
    shop.wait_posted(&[shop.head_url(&shop.dir, "shop")]);
}

#[test]
fn a_stalled_backend_holds_no_hook_and_the_queue_outlives_a_crash() {
    let shop = Shop::new();
    shop.backend.fail("github-links", 1, Fault::Hang);
    shop.run(COMMIT);
    wait_until("the link is in flight", || shop.backend.requests_to("github-links") == 1);
    assert!(shop.rewrite(COMMIT).is_some());
    shop.sandbox.kill_service();
    shop.sandbox.ctl(&["service", "start"]).ok();
    shop.wait_posted(&[shop.head_url(&shop.dir, "shop")]);
}

#[test]
fn links_survive_in_the_spool_without_the_command_or_its_output() {
    let shop = Shop::new();
    shop.sandbox.ctl(&["service", "stop"]).ok();
    shop.run("echo private; git commit -q --allow-empty -m private && gh pr create -b private");
    let made = shop.head_url(&shop.dir, "shop");
    shop.sandbox.git(&shop.dir, &["commit", "--allow-empty", "-m", "By hand"]);
    let spooled = confab_proto::spool::read(&shop.sandbox.paths);
    assert!(spooled.len() >= 2);
    assert!(spooled.iter().all(|(notice, _)| {
        let home = shop.sandbox.home.to_str().unwrap();
        !format!("{notice:?}").replace(home, "").contains("private")
    }));
    shop.sandbox.ctl(&["service", "start"]).ok();
    shop.wait_posted(&[made, PULL.into()]);
}

#[test]
fn what_made_no_commit_links_nothing() {
    let shop = Shop::new();
    let old = format!("[main {:.7}] Start", shop.head(&shop.dir));
    shop.sandbox.git(&shop.dir, &["checkout", "-qb", "ahead"]);
    shop.sandbox.git(&shop.dir, &["commit", "--allow-empty", "-m", "By hand"]);
    shop.sandbox.git(&shop.dir, &["checkout", "-q", "main"]);
    for command in [
        r#"echo "run git commit later"; grep "git commit" /dev/null"#,
        "cat <<EOF\ngit commit -m x\nEOF",
        "git commit-graph write; git commit -h; git push --dry-run",
        "git commit -qm 'Nothing is staged'",
        &format!("echo '{old}'; git commit -m 'Nothing is staged'"),
        "git merge ahead",
        &format!("echo {PULL} # gh pr create"),
    ] {
        shop.run(command);
    }
    assert_eq!(shop.recorded(), json!([]));
    assert!(shop.show_commit("HEAD").failed().contains("no session in this archive made"));
    assert!(shop.show_commit("--all").failed().contains("git knows no commit"));
}

#[test]
fn a_commit_elsewhere_is_linked_in_its_own_repository() {
    let shop = Shop::new();
    let other = shop.clone_at("my repo", "other");
    let mut expected = Vec::new();
    for command in [
        r#"git -C "../my repo" commit --allow-empty -m one"#,
        "cd '../my repo' && git commit -q --allow-empty -m two",
        r#"cd ~/my\ repo && git -c user.name="A B" commit --allow-empty -m three"#,
    ] {
        shop.run(command);
        expected.push(shop.head_url(&other, "other"));
    }
    shop.wait_posted(&expected);
    assert_eq!(shop.show_commit(&shop.head(&other)[..9]).json()["session"]["id"], "s1");
}

#[test]
fn aliases_merges_reverts_and_cherry_picks_are_linked() {
    let shop = Shop::new();
    shop.sandbox.git(&shop.dir, &["config", "alias.ci", "commit"]);
    let mut expected = Vec::new();
    for command in [
        "git checkout -qb topic && touch f && git add f && git ci -qm f",
        "git checkout -q main && git merge --no-ff --no-edit topic",
        "git revert --no-edit topic",
        "git cherry-pick topic",
    ] {
        shop.run(command);
        expected.push(shop.head_url(&shop.dir, "shop"));
    }
    shop.wait_posted(&expected);
}

#[test]
fn a_commit_and_a_pull_request_on_one_line_are_both_linked() {
    let shop = Shop::new();
    let url = shop.url();
    shop.run(&format!(
        "{COMMIT} --trailer 'Confab-Link: {url}' && gh pr create --body \"it's done\""
    ));
    let body = std::fs::read_to_string(shop.sandbox.home.join("body")).unwrap();
    assert_eq!(body, format!("it's done\n\n📝 [Confab link]({url})\n"));
    shop.wait_posted(&[shop.head_url(&shop.dir, "shop"), PULL.into()]);
}

#[test]
fn a_pull_request_that_existed_or_is_another_repositorys_is_not_linked() {
    let shop = Shop::new();
    for (command, output) in [
        (
            "gh pr create -f",
            format!("a pull request for branch \"a\" into branch \"b\" already exists:\n{PULL}"),
        ),
        ("cat notes; gh pr create -f", "https://github.com/acme/other/pull/1".into()),
        ("gh pr create -f -R acme/other", PULL.into()),
    ] {
        shop.after(
            "Bash",
            json!({ "command": command }),
            json!({ "stdout": "", "stderr": output }),
        );
    }
    assert_eq!(shop.recorded(), json!([]));
}

#[test]
fn the_github_tool_gets_the_link_and_its_content_blocks_are_read() {
    let (shop, tool) = (Shop::new(), "mcp__github__create_pull_request");
    let input = shop.before(tool, json!({ "owner": "acme", "repo": "shop", "body": "Done" }));
    let body = format!("Done\n\n📝 [Confab link]({})", shop.url());
    assert_eq!(input, json!({ "owner": "acme", "repo": "shop", "body": body }));
    let result = json!({ "body": "After https://github.com/acme/shop/pull/3 ", "html_url": PULL });
    shop.after(tool, input, json!([{ "type": "text", "text": result.to_string() }]));
    shop.wait_posted(&[PULL.into()]);
}

#[test]
fn cursor_is_asked_for_the_links_until_the_user_lets_us_rewrite() {
    let shop = Shop::unstarted();
    let payload = json!({
        "conversation_id": "s1", "cursor_version": "1", "workspace_roots": [shop.dir],
        "tool_name": "Shell", "tool_input": { "command": "git commit -m x | tail", "cwd": "" },
    });
    let fire = |event| shop.sandbox.hook("cursor", event, &payload);
    let request =
        wait_for("the model is asked", || Some(fire("post-tool-use")).filter(|a| a != "{}\n"));
    let url = format!("{}/sessions/{}", shop.backend.url(), shop.backend.session("s1").unwrap().id);
    assert!(
        request.contains("additional_context") && request.contains(&format!("Confab-Link: {url}"))
    );
    assert_eq!([fire("post-tool-use"), fire("pre-tool-use")], ["{}\n", "{}\n"]);

    shop.sandbox.configure(|config| config["rewrite_in_cursor"] = true.into());
    let command = format!("git commit -m x --trailer 'Confab-Link: {url}' | tail");
    assert_eq!(
        serde_json::from_str::<Value>(&fire("pre-tool-use")).unwrap(),
        json!({ "permission": "allow", "updated_input": { "command": command, "cwd": "" } })
    );
}

#[test]
fn without_a_backend_a_commit_is_recorded_here() {
    let shop = Shop::unstarted();
    shop.sandbox.configure(|config| *config = json!({}));
    shop.run(COMMIT);
    assert_eq!(shop.message(), "x");
    assert_eq!(shop.show_commit("HEAD").json()["session"]["id"], "s1");
}

#[test]
fn the_trailer_finds_the_session_after_the_commit_is_rewritten() {
    let shop = Shop::new();
    shop.run(COMMIT);
    shop.sandbox.git(
        &shop.dir,
        &["commit", "--amend", "--allow-empty", "--no-edit", "--date=2001-01-01 0:0"],
    );
    assert_eq!(shop.show_commit("main").json()["session"]["id"], "s1");
}

#[test]
fn the_variable_turns_links_off() {
    let mut shop = Shop::new();
    shop.sandbox.variables.push(("CONFAB_DISABLE_LINK_FROM_GITHUB".into(), "1".into()));
    shop.run(&format!("{COMMIT} && gh pr create -b y"));
    assert_eq!((shop.message(), shop.recorded()), ("x".into(), json!([])));
}

#[test]
fn a_link_leaves_only_when_the_sessions_lines_may() {
    let shop = Shop::new();
    let secret = shop.clone_at("secret", "secret");
    shop.sandbox.write(".confab/exclusions.json", json!({ "paths": [secret] }).to_string());
    shop.run("git -C ../secret commit --allow-empty -m x");
    assert_eq!(shop.recorded(), json!([shop.head(&secret)]));
    assert!(format!("{:?}", shop.sandbox.ctl(&["save", "s1"])).contains("is excluded"));
    assert_eq!((shop.rewrite(COMMIT), shop.backend.requests_to("github-links")), (None, 0));
}
