use confab_shell::{Action, Link, add_links, calls};

use crate::link;

/// Each call as `commit`, `silent` or `pr`, with its folder unless that is where the line starts.
#[track_caller]
fn check(command: &str, expected: &[&str]) {
    let describe = |call: confab_shell::Call| {
        let action = match call.action {
            Action::Commit { announced: true } => "commit".into(),
            Action::Commit { announced: false } => "silent".into(),
            Action::PullRequest { repository } => format!("pr{}", repository.unwrap_or_default()),
        };
        let dir = call.dir.map_or("?".into(), |dir| dir.display().to_string());
        format!("{action} {dir}").trim().to_owned()
    };
    assert_eq!(calls(command).into_iter().map(describe).collect::<Vec<_>>(), expected, "{command}");
}

#[test]
fn a_mention_is_no_call() {
    for command in [
        r#"echo "run git commit later""#,
        r#"grep "git commit" notes"#,
        "cat > notes <<EOF\ngit commit -m x\ngh pr create -b y\nEOF",
        "echo git commit; touch f # confab-linked-0000",
        "true # git commit -m x",
        "git commit-graph write",
        "git commit --help",
        "git commit -m x --dry-run",
        "git --help commit",
        "git push --dry-run",
        "git log --grep commit",
        "command -v git commit",
        "a[b && git commit -m x | c]",
        "= git commit -m x; 1=a git commit -m x; 'a'=b git commit -m x",
        "later() { git commit -m x; }",
        "git() { :; }; git commit -m x",
        "gh pr list --search create",
        "gh issue create --title pr",
        "gh pr create --dry-run -b y",
        "gh pr create --web -b y",
    ] {
        check(command, &[]);
        assert_eq!(add_links(command, &link()), None, "{command}");
    }
}

#[test]
fn the_folder_follows_cd_and_git_c() {
    check("git -C ../b commit -m x", &["commit ../b"]);
    check("cd ../b && git commit -m x", &["commit ../b"]);
    check(r#"git -C "../my repo" commit -m x"#, &["commit ../my repo"]);
    check("cd a || exit 1\ngit -C b -C c commit -m x", &["commit a/b/c"]);
    check("cd a; cd /abs; git commit -m x", &["commit /abs"]);
    check("cd -- ~/p && git commit -m x", &["commit ~/p"]);
    check("(cd a && git commit -m x); git commit -m y", &["commit a", "commit"]);
    check("{ cd a; }; cd b | cat; cd c & git commit -m x", &["commit a"]);
    check("cd a && bash -c 'cd b && git commit -m x'", &["commit a/b"]);
}

#[test]
fn a_folder_that_only_running_would_tell_is_unknown() {
    check(r#"cd "$dir" && git commit -m x"#, &["commit ?"]);
    check("cd - && git commit -m x", &["commit ?"]);
    check("cd a || cd b; git commit -m x", &["commit ?"]);
    check("if true; then cd a; fi; git commit -m x", &["commit ?"]);
    check("pushd a; popd; git commit -m x", &["commit ?"]);
    check("GIT_DIR=x git commit -m x", &["commit ?"]);
    check("git --git-dir=x commit -m x", &["commit ?"]);
}

#[test]
fn every_way_to_make_a_commit_is_found() {
    check(r#"git -c user.name="A B" commit -m x"#, &["commit"]);
    check("A=1 env B=2 timeout 9 /usr/bin/git --no-pager commit -m --help", &["commit"]);
    for command in ["git ci -m x", "git merge topic", "git revert HEAD", "git cherry-pick a"] {
        check(command, &["silent"]);
    }
}

#[test]
fn a_commit_whose_output_may_be_lost_is_not_announced() {
    check("git commit -m x 2>&1", &["commit"]);
    for command in [
        "git commit -qm x",
        "git commit -m x | tail -1",
        "git commit -m x >/dev/null",
        "{ git commit -m x; } &>log",
        "out=$(git commit -m x)",
        "git commit $flags",
    ] {
        check(command, &["silent"]);
    }
}

#[test]
fn pull_requests_are_found_beside_commits() {
    check("git commit -m x && gh pr create --body y", &["commit", "pr"]);
    check("gh -R o/r pr create --fill", &["pro/r"]);
    check(r#"url="$(cd a && gh pr new --repo=o/r -f)""#, &["pro/r a"]);
}

#[test]
fn a_url_that_the_shell_would_act_on_is_no_link() {
    for url in ["https://a/'", "https://a/$(x)", "https://a/`x`", "https://a/\"", "https://a/ b"] {
        assert_eq!(Link::new(url), None);
    }
}
