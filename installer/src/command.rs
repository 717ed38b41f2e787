//! Writes our hook commands, and tells by their words whose a command is.

use std::path::Path;

use confab_proto::{Agent, hook::Event};
use serde_json::Value;

use crate::{plan::Entries, programs};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Confab,
    GoClient,
}

/// `text` as one shell word. Single quotes mean the same in every shell that agents start.
pub fn quote(text: &str) -> String {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/._-+@:".contains(&byte);
    if !text.is_empty() && text.bytes().all(plain) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

pub fn has_name(program: &str, name: &str) -> bool {
    Path::new(program).file_name().is_some_and(|base| base == name)
}

impl Entries {
    /// The shell command for `event`. `program` is already a shell word.
    pub fn command(&self, program: &str, agent: Agent, event: Event) -> String {
        format!("{program} {event} --provider {agent}{}", self.fallback)
    }

    /// `None` for a handler that is the user's, or that we cannot read.
    pub(crate) fn owner(&self, handler: &Value) -> Option<Owner> {
        let command = handler.get(self.command_key)?.as_str()?;
        let words = match handler.get("args") {
            Some(args) => {
                let args: Vec<String> = serde_json::from_value(args.clone()).ok()?;
                [vec![command.to_owned()], args].concat()
            }
            None if is_unquoted_go_command(command) => return Some(Owner::GoClient),
            None => shlex::split(command.strip_suffix(self.fallback).unwrap_or(command))?,
        };
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        match words[..] {
            [program, event, "--provider", agent] if has_name(program, programs::HOOK) => {
                let known = event.parse::<Event>().is_ok() && agent.parse::<Agent>().is_ok();
                known.then_some(Owner::Confab)
            }
            [program, ref arguments @ ..] if has_name(program, "confab") => {
                are_go_arguments(arguments).then_some(Owner::GoClient)
            }
            _ => None,
        }
    }
}

fn are_go_arguments(arguments: &[&str]) -> bool {
    match arguments {
        ["sync", "start" | "stop"] => true,
        ["hook", event] | ["hook", event, "--provider", _] => event.parse::<Event>().is_ok(),
        _ => false,
    }
}

/// The Go client writes its absolute path bare, even with spaces or apostrophes in it.
fn is_unquoted_go_command(command: &str) -> bool {
    command.rsplit_once("/confab ").is_some_and(|(dir, arguments)| {
        dir.starts_with('/')
            && !dir.contains([';', '&', '|', '<', '>', '$', '`', '\n'])
            && ![" /", " -", " .", " ~", " '", " \""].iter().any(|word| dir.contains(word))
            && are_go_arguments(&arguments.split(' ').collect::<Vec<_>>())
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::{Hooks, Plan};

    fn owner(handler: Value) -> Option<Owner> {
        let Hooks::Entries(entries) = &Plan::of(Agent::Gemini).hooks else { unreachable!() };
        entries.owner(&handler)
    }

    #[track_caller]
    fn check(expected: Option<Owner>, commands: &[&str]) {
        for command in commands {
            assert_eq!(owner(json!({ "command": command })), expected, "{command}");
        }
    }

    #[test]
    fn our_command_is_known_in_any_folder() {
        for dir in ["/opt", "/a b", "/o'brien", "/x--y", r"/back\slash", "/\"q\"", "/$HOME/é"] {
            let program = quote(&format!("{dir}/confab-hook"));
            assert_eq!(shlex::split(&program).unwrap(), [format!("{dir}/confab-hook")]);
            check(Some(Owner::Confab), &[&format!("{program} stop --provider gemini || true")]);
        }
    }

    #[test]
    fn the_go_clients_commands_are_known() {
        let commands = [
            "/home/a/.local/bin/confab hook session-start --provider claude-code",
            "/Users/a o'b/bin/confab hook pre-tool-use",
            "'/a b/confab' hook session-end",
            "confab sync start",
        ];
        check(Some(Owner::GoClient), &commands);
    }

    #[test]
    fn look_alikes_are_the_users() {
        let commands = [
            "mutagen sync start",
            "othertool hook session-start",
            "/bin/my-confab-hook stop --provider gemini",
            "/bin/confab-hook.sh stop --provider gemini",
            "echo /bin/confab-hook stop --provider gemini",
            "/bin/confab-hook stop --provider gemini && notify-send done",
            "'/bin/confab-hook stop --provider gemini",
            "/bin/confab save 1234",
            "/bin/echo /bin/confab hook stop",
            "/bin/lint; bin/confab hook stop",
        ];
        check(None, &commands);
    }

    #[test]
    fn arguments_count_as_words() {
        let with = |args| owner(json!({"command": "/a b/confab-hook", "args": args}));
        assert_eq!(with(json!(["stop", "--provider", "gemini"])), Some(Owner::Confab));
        assert_eq!(with(json!(["--version"])), None);
        assert_eq!(with(json!([1])), None);
    }
}
