use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use confab_shell::add_links;

use crate::{URL, link};

/// Prints the body that it was given, as gh would send it.
const GH: &str = r#"#!/bin/bash
while (($#)); do
  case $1 in
    -b|--body) body=$2; shift;;
    --body=*) body=${1#*=};;
    -F|--body-file) body=$(cat -- "$2"); shift;;
    -t|--title) shift;;
    pr|create|-d) ;;
    *) exit 1;;
  esac
  shift
done
printf %s "$body" > "$HOME/body"
"#;

/// Runs the rewritten line in a repository with one commit and a staged file `f`. Gives the last
/// commit's message and the pull request's body.
#[track_caller]
fn run(command: &str) -> (String, String) {
    let rewritten = add_links(command, &link()).expect(command).command;
    assert_eq!(add_links(&rewritten, &link()), None, "a second pass adds nothing");
    let home = tempfile::tempdir().unwrap();
    let path = |name| home.path().join(name);
    fs::write(path("gh"), GH).unwrap();
    fs::set_permissions(path("gh"), fs::Permissions::from_mode(0o755)).unwrap();
    fs::write(path(".gitconfig"), "[user]\nname = Dev\nemail = dev@example.com\n").unwrap();
    let bash = |script: &str| {
        let mut bash = Command::new("bash");
        let search = format!("{}:{}", home.path().display(), std::env::var("PATH").unwrap());
        bash.env_clear().env("HOME", home.path()).env("PATH", search);
        let output = bash.current_dir(home.path()).args(["-ec", script]).output().unwrap();
        assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    bash(
        "git init -q --template=; git init -q --bare --template= up; git remote add origin up
         git commit -q --allow-empty -m First; echo 'From a file' > f; git add f",
    );
    bash(&rewritten);
    let message = bash("git log -1 --format=%B").trim_end().to_owned();
    (message, fs::read_to_string(path("body")).unwrap_or_default())
}

#[track_caller]
fn check_commit(command: &str, message: &str) {
    assert_eq!(run(command).0, format!("{message}\n\nConfab-Link: {URL}"), "{command}");
}

#[track_caller]
fn check_body(command: &str, body: &str) {
    assert_eq!(run(command).1, format!("{body}\n\n📝 [Confab link]({URL})"), "{command}");
}

#[test]
fn the_trailer_lands_on_the_commit_in_a_chain() {
    check_commit("git commit -m x", "x");
    check_commit("git add f && git commit -m 'é 📝' && git push -q origin HEAD", "é 📝");
    check_commit("git commit -am x 2>&1 | tail -1", "x");
    check_commit("git commit -mx>/dev/null;true", "x");
    check_commit("git commit \\\n  -m x \\\n -m 'it costs $5' # done", "x\n\nit costs $5");
    check_commit(r#"(cd . && git -c user.name="A B" -C . commit --message=x)"#, "x");
    check_commit(r#"m=x; if true; then out="$(git commit -m "$m")"; fi"#, "x");
}

#[test]
fn the_trailer_follows_a_message_from_anywhere() {
    let body = "Fix it\n\nIt's \"done\" (mostly) `now` :)";
    check_commit(&format!("git commit -m \"$(cat <<'EOF'\n{body}\nEOF\n)\" && git status"), body);
    check_commit("git commit -F - <<EOF && git status\nFrom stdin\nEOF", "From stdin");
    check_commit("cat <<-EOF | git commit -F-\n\tPiped\n\tEOF\n", "Piped");
    check_commit("git commit -F f", "From a file");
    check_commit("git commit --amend --no-edit", "First");
    check_commit(r"git commit -m $'a\n\nb'", "a\n\nb");
}

#[test]
fn the_trailer_goes_before_the_paths_and_after_other_trailers() {
    check_commit("git commit -m x -- f", "x");
    check_commit("git commit -m -- f", "--");
    let signed = format!("x\n\nSigned-off-by: Dev <dev@example.com>\nConfab-Link: {URL}");
    assert_eq!(run("git commit -sm x").0, signed);
}

#[test]
fn the_link_ends_the_body_however_it_is_quoted() {
    check_body(r#"gh pr create --title T --body "it's done""#, "it's done");
    check_body("gh pr create -b 'say \"hi\"' -d", "say \"hi\"");
    check_body(r#"gh pr create --body=bare\""#, "bare\"");
    check_body(r#"b=x; gh pr create -b old -t --body -b "$b" | cat"#, "x");
    check_body("gh pr create -b \"$(cat <<'EOF'\n## It's\n- a) one\nEOF\n)\"", "## It's\n- a) one");
    check_body("url=$(gh pr create -b y)", "y");
}

#[test]
fn the_link_ends_a_body_file_that_the_line_spells_out() {
    check_body("gh pr create --body-file - <<'EOF'\nIt's done\nEOF", "It's done");
    check_body("cat <<EOF | gh pr create -F -\nPiped\nEOF", "Piped");
    check_body("cat > b <<EOF\nSaved\nEOF\ngit push -q origin HEAD && gh pr create -F b", "Saved");
}

#[test]
fn a_commit_that_has_the_link_does_not_hide_the_pull_request_after_it() {
    let (message, body) = run(&format!("git commit -m 'x {URL}' && gh pr create --body y"));
    assert_eq!((message, body), (format!("x {URL}"), format!("y\n\n📝 [Confab link]({URL})")));
}

#[test]
fn each_changed_command_is_reported_for_the_permission_rules() {
    let rewrite = add_links("cd a && git commit --amend >log && rm -rf build", &link()).unwrap();
    let after = format!("git commit --amend --trailer 'Confab-Link: {URL}'");
    assert_eq!(rewrite.command, format!("cd a && {after} >log && rm -rf build"));
    assert_eq!(rewrite.changes, [("git commit --amend".into(), after)]);
}

#[test]
fn what_cannot_be_edited_with_certainty_is_left_alone() {
    for command in [
        "git commit",
        "git commit -m ''",
        "git commit -m",
        "git commit -m $message",
        r#"git commit -m"$message""#,
        r#"git commit -m x "$@""#,
        r#"git commit -m x "$maybe_dashes""#,
        "git commit -m x --mess",
        "git commit -F <(echo x)",
        "git commit -m 'open",
        "git -C $dir commit -m x",
        "git ci -m x",
        "git merge topic",
        "sh -c 'git commit -m x'",
        "echo \"$(cat <<EOF\nx\nEOF\necho a; git commit -m x)\"",
        "gh pr create --fill",
        "gh pr create --body $body",
        "gh pr create --body-file notes.md",
        "gh pr create -F - < notes.md",
        "cat > b <<EOF\nx\nEOF\necho more >> b; gh pr create -F b",
        "cat <<EOF\nx\\\nEOF\ngit commit -m x\nEOF",
    ] {
        assert_eq!(add_links(command, &link()), None, "{command}");
    }
}
