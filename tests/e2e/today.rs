//! `today`.

use std::path::Path;

use confab_testkit::{Ran, Sandbox, claude::Session, token, wait_until};
use serde_json::json;

fn commit(sandbox: &Sandbox, repo: &Path, message: &str, variables: &[(&str, &str)]) {
    sandbox.git(repo, &["add", "."]);
    let mut git = sandbox.command("git");
    git.current_dir(repo).args(["commit", "-q", "--allow-empty", "-m", message]);
    Ran::of(git.envs(variables.iter().copied()), b"").ok();
}

#[test]
fn today_has_my_commits_on_every_branch_their_counts_and_their_sessions() {
    let sandbox = Sandbox::new();
    let shop = sandbox.repository("shop");
    sandbox.write("shop/api/a.txt", "1\n2\n3\n");
    sandbox.write("shop/api/logo.bin", [0, 1]);
    commit(&sandbox, &shop, &format!("Add a | <b> {}", token()), &[]);
    sandbox.git(&shop, &["checkout", "-qb", "side"]);
    sandbox.git(&shop, &["mv", "api/a.txt", "b.txt"]);
    sandbox.write("shop/b.txt", "1\n2\n");
    commit(&sandbox, &shop, "fix(cart): Move it", &[]);
    let sha = sandbox.git(&shop, &["rev-parse", "--short=7", "HEAD"]);
    let session = Session::new(&sandbox, "maker");
    session.write_lines(&[session.prompt_line("Tidy the cart")]);
    let output = json!({ "stdout": format!("[side {sha}] fix(cart): Move it") });
    let input = json!({ "command": "git commit -m 'fix(cart): Move it'" });
    session.hook_with(
        "post-tool-use",
        json!({ "tool_name": "Bash", "tool_input": input, "tool_response": output }),
    );
    sandbox.git(&shop, &["checkout", "-q", "main"]);
    commit(&sandbox, &shop, "Not mine", &[("GIT_AUTHOR_EMAIL", "latest@example.com")]);

    let today = || sandbox.ctl(&["today", "--repo", "shop", "--since", "1 hour ago"]).ok();
    let made = format!("| maker | claude-code | Tidy the cart | `{sha}` |");
    wait_until("the commit has its session", || today().contains(&made));
    let text = today();
    for part in [
        &format!("| `{sha}` | cart | fix(cart): Move it |"),
        r"| api | Add a \| \<b> \[REDACTED",
        "3 commits, 3 files changed, 3 lines added, 1 line deleted.",
    ] {
        assert!(text.contains(part), "{text}");
    }
    assert!(text.starts_with("# shop since 20") && !text.contains("Not mine"), "{text}");
}

#[test]
fn times_are_in_the_users_zone_and_the_days_start_can_be_set() {
    let mut sandbox = Sandbox::new();
    sandbox.variables.push(("TZ".into(), "JST-9".into()));
    let shop = sandbox.home.join("shop");
    sandbox.repository("other");
    sandbox.git(&sandbox.home, &["init", "-q", "shop"]);
    let today = |since: &[&str]| sandbox.ctl(&[&["today", "--repo", "shop"], since].concat());
    assert!(today(&[]).ok().contains(" 05:00\n\nNo commits"));

    commit(&sandbox, &shop, "Old", &[("GIT_COMMITTER_DATE", "2020-03-01T00:30+09:00")]);
    for (since, is_shown) in
        [("2020-03-01", true), ("2020-03-01 00:20", true), ("2020-03-01 00:40", false)]
    {
        assert_eq!(today(&["--since", since]).ok().contains("Old"), is_shown, "{since}");
    }
    assert!(today(&["--since", "soonish"]).failed().contains("soonish"));
    sandbox.configure(|config| config["day_starts_at"] = "7:30".into());
    assert!(today(&[]).ok().contains(" 07:30\n\nNo commits"));
    sandbox.configure(|config| config["day_starts_at"] = "dawn".into());
    assert!(today(&[]).failed().contains("day_starts_at"));
    assert!(
        sandbox.ctl(&["today", "--since", "yesterday"]).ok().contains("not in a git repository")
    );
}
