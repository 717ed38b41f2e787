//! Keeps a rewrite from changing what the user's permission rules say about a command.
//!
//! Agents match their rules against the rewritten text, so an exact rule such as
//! `Bash(git commit --amend)` would no longer apply. Six formats are not parsed for this. Every
//! string in an agent's rule files is taken for a rule, whether it allows, asks or denies: a false
//! alarm costs only a trailer.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use regex::Regex;
use serde_json::json;

const MAX_RULE_BYTES: u64 = 1 << 20;
/// A longer string is prose.
const MAX_PATTERN_BYTES: usize = 4096;

/// The keys under which a string is a regular expression.
const REGEX_KEYS: [&str; 2] = ["commandRegex", "argsPattern"];

/// Whether each rule in `files` treats both sides of every change alike. False if one is unreadable.
pub fn all_hold(files: &[PathBuf], changes: &[(String, String)]) -> bool {
    let plain: Vec<_> =
        changes.iter().map(|(old, new)| (normalised(old), normalised(new))).collect();
    let line_holds = |line: &str| {
        let is_regex = REGEX_KEYS.iter().any(|key| line.contains(key));
        strings(line).all(|rule| match is_regex {
            true => regex_holds(&rule, changes),
            false => glob_holds(&rule, &plain),
        })
    };
    let mut bytes_left = MAX_RULE_BYTES;
    files
        .iter()
        .flat_map(|path| files_at(path))
        .all(|file| read(&file, &mut bytes_left).is_some_and(|text| text.lines().all(line_holds)))
}

fn files_at(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        Err(_) => vec![path.into()],
    }
}

fn read(file: &Path, bytes_left: &mut u64) -> Option<String> {
    let Some(metadata) = file.metadata().ok().filter(fs::Metadata::is_file) else {
        return Some(String::new());
    };
    *bytes_left = bytes_left.checked_sub(metadata.len())?;
    Some(String::from_utf8_lossy(&fs::read(file).ok()?).into())
}

/// The quoted strings on a line of JSON, TOML, YAML or Starlark, and YAML's bare key.
fn strings(line: &str) -> impl Iterator<Item = String> {
    let mut rest = line;
    let quoted = std::iter::from_fn(move || {
        rest = &rest[rest.find(['"', '\''])?..];
        let mut json = serde_json::Deserializer::from_str(rest).into_iter::<String>();
        let (text, len) = match json.next() {
            Some(Ok(text)) => (text, json.byte_offset()),
            _ => rest[1..].split_once(&rest[..1]).map(|(text, _)| (text.into(), text.len() + 2))?,
        };
        rest = &rest[len..];
        Some(text)
    });
    let key =
        line.rsplit_once(": ").map(|(key, _)| key.trim()).filter(|key| key.starts_with(['g', '*']));
    quoted.chain(key.map(str::to_owned)).filter(|text| text.len() <= MAX_PATTERN_BYTES)
}

fn glob_holds(rule: &str, changes: &[(String, String)]) -> bool {
    let in_call = rule.strip_suffix(')').and_then(|call| call.split_once('('));
    let rule = in_call.filter(|(tool, _)| !tool.contains(' ')).map_or(rule, |(_, pattern)| pattern);
    let rule = normalised(&rule.replace(":*", " *"));
    // A final ` *` also matches no arguments at all.
    let matches = |text: &str| {
        glob(&rule, text) || rule.strip_suffix(" *").is_some_and(|bare| glob(bare, text))
    };
    // A rule that is a list of words may reach past the `--` that the trailer goes before.
    let spans_dashes = |old: &str| rule == "--" && old.contains(" -- ");
    // One that spells out a redirection reaches past the trailer too.
    let is_split = |old: &str, new: &str| {
        rule.contains(['<', '>']) && old.contains(&rule) && !new.contains(&rule)
    };
    // OpenCode's `?` stands for one character.
    let is_unsure =
        |old: &str| rule.contains('?') && rule.contains(' ') && glob(&rule.replace('?', "*"), old);
    changes.iter().all(|(old, new)| {
        matches(old) == matches(new) && !spans_dashes(old) && !is_split(old, new) && !is_unsure(old)
    })
}

/// These are matched against the call's arguments as JSON.
fn regex_holds(rule: &str, changes: &[(String, String)]) -> bool {
    Regex::new(rule).is_ok_and(|regex| {
        let matches =
            |text| (regex.is_match(text), regex.is_match(&json!({ "command": text }).to_string()));
        changes.iter().all(|(old, new)| matches(old) == matches(new))
    })
}

/// Agents differ on how much quoting and spacing matter, so here they do not.
fn normalised(text: &str) -> String {
    let bare = text.replace("\\\n", "").replace(['"', '\'', '\\'], "");
    bare.split([' ', '\t']).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

fn glob(pattern: &str, text: &str) -> bool {
    let mut pieces = pattern.split('*');
    let Some(mut rest) = text.strip_prefix(pieces.next().unwrap_or_default()) else { return false };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    pieces.all(|piece| rest.split_once(piece).map(|(_, after)| rest = after).is_some())
        && rest.ends_with(last)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(rules: &str, command: &str) -> bool {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("rules"), rules).unwrap();
        let link = confab_shell::Link::new("https://confab.example/sessions/1").unwrap();
        let mut rewrite = confab_shell::add_links(command, &link).unwrap();
        rewrite.changes.push((command.into(), rewrite.command));
        all_hold(&[dir.path().join("missing"), dir.path().into()], &rewrite.changes)
    }

    #[test]
    fn a_rule_for_a_prefix_holds() {
        for rules in [
            r#"{"deny": ["Bash(git commit --amend *)", "Bash(git commit:*)", "Bash(git *)", "Bash"]}"#,
            r#"{"permission": {"bash": {"*": "ask", "git commit*": "deny", "* --amend*": "ask"}}}"#,
            r#"prefix_rule(pattern = ["git", "commit", "--amend"], decision = "forbidden")"#,
            "commandRegex = 'git commit.*--amend' # it's risky",
        ] {
            assert!(holds(rules, "cd a && git commit --amend"), "{rules}");
        }
    }

    #[test]
    fn a_rule_that_the_link_would_change_does_not() {
        for (rules, command) in [
            (r#"{"ask": ["Bash(git commit --amend)"]}"#, "true && git  commit --amend"),
            (r#"{"deny": ["Bash(* --no-verify)"]}"#, "git commit -m x --no-verify"),
            (r#"{"deny": ["Bash(git commit -m \"wip\")"]}"#, "git commit -m 'wip'"),
            (r#"{"deny": ["Bash(*https://*)"]}"#, "git commit -m x"),
            (r#"{"deny": ["Bash(gh pr create -b y:*)"]}"#, "gh pr create -b y -d"),
            (r#""Bash(HUSKY=0 git commit --amend)""#, "true; HUSKY=0 git commit --amend"),
            (r#""git commit --amend 2>&1": "deny""#, "true; git commit --amend 2>&1"),
            (r#""git commit -m ?": "ask""#, "git commit -m x"),
            ("    git commit --amend: deny", "git commit --amend"),
            (r#"pattern = ["git", "commit", "--amend", "--"]"#, "git commit --amend -- f"),
            (r#"argsPattern = '--amend"'"#, "git commit --amend"),
            ("commandRegex = 'git (?!log)'", "git commit --amend"),
        ] {
            assert!(!holds(rules, command), "{rules}");
        }
    }
}
