use confab_proto::hook::{Answer, Event};

use crate::{Home, assert_has, table};

#[test]
fn a_mistake_names_its_line_and_keeps_the_gate_shut() {
    let gate = "[[hooks]]\nevent = \"PreToolUse\"\n";
    let handler = "[[hooks.handlers]]\nargv = [\"x\"]\n";
    for (text, line, cause) in [
        (format!("{gate}{handler}timeout = 0"), 5, "1 to 600"),
        (format!("{gate}{handler}timout = 1"), 5, "unknown field `timout`"),
        (format!("{gate}{handler}on_timeout = \"ask\""), 5, "`block` or `allow`"),
        (format!("{gate}{handler}type = \"prompt\""), 5, "only `type`"),
        (format!("{gate}matcher = \"(\"\n{handler}"), 3, "unclosed group"),
        (format!("{gate}[[hooks.handlers]]\nargv = []"), 4, "start with a program"),
        (format!("{gate}[[hooks.handlers]]\nargv = \"x y\""), 4, "expected a sequence"),
        (format!("\n{gate}"), 2, "[[hooks.handlers]]"),
        (format!("[[hooks]]\nevent = \"PreTolUse\"\n{handler}"), 2, "`PreToolUse`"),
        (format!("{gate}{handler}= ="), 5, ""),
    ] {
        let home = Home::new();
        home.write(".confab/hooks.toml", &text);
        let denial = home.fire(Event::PreToolUse).denial;
        assert_has(&denial, &format!(".confab/hooks.toml:{line}: "));
        assert_has(&denial, cause);
    }
}

#[test]
fn a_mistake_in_a_file_without_gates_is_told_once_and_at_each_start() {
    let home = Home::new();
    home.write(".confab/hooks.toml", &format!("quiet = true\n{}oops = 1", table("Stop", ":")));
    let first = home.fire(Event::PreToolUse);
    assert_eq!(first.denial, None);
    assert_has(&first.notice, "hooks.toml:6");
    assert_eq!(home.fire(Event::PreToolUse), Answer::default());
    assert_has(&home.fire(Event::SessionStart).notice, "hooks.toml:6");
    assert_eq!(home.log().warnings().len(), 1);
}

#[test]
fn a_file_saved_on_windows_or_behind_a_link_is_read() {
    let home = Home::new();
    let text = format!("\u{feff}{}", table("PreToolUse", "echo no >&2; exit 2"));
    home.write("dotfiles/hooks.toml", &text.replace('\n', "\r\n"));
    home.write(".confab/other", "");
    std::os::unix::fs::symlink("../dotfiles/hooks.toml", home.paths.root.join("hooks.toml"))
        .unwrap();
    assert_eq!(home.fire(Event::PreToolUse).denial.unwrap(), "Blocked by the hook [user] sh: no");
}

#[test]
fn the_notice_names_every_handler_unless_the_user_is_quiet() {
    let second = "[[hooks.handlers]]\nargv = [\"two\", \"\\u001b[2J\"]\n";
    let home = Home::with_hook("Stop", second, "a b");
    home.write("project/.confab/hooks.toml", &format!("quiet = true\n{}", table("Stop", "c")));
    let notice = home.fire(Event::SessionStart).notice;
    assert_has(&notice, "[user] Stop: /bin/sh -c \"a b\"\n  [user] Stop: two \"\\u{1b}[2J\"");
    assert_has(&notice, "untrusted hooks in");
    home.hooks().sources[1].pin.as_ref().unwrap().trust(&home.paths).unwrap();
    assert_has(&home.fire(Event::SessionStart).notice, "[project] Stop: /bin/sh -c c");
    home.write(".confab/hooks.toml", "quiet = true");
    assert_eq!(home.fire(Event::SessionStart), Answer::default());
}
