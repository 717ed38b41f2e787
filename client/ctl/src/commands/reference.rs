//! `reference`, which is hidden: it makes the command reference and the man pages.

use std::path::PathBuf;

use clap::{Arg, Args, Command, CommandFactory};

const INTRODUCTION: &str = "\
# Commands

<!-- Made by `confabctl reference`. Change the commands' definitions, not this page. -->

Every command takes `--help`, and those that report take `--json`. A failure exits with status 1.
";

#[derive(Args)]
pub struct Reference {
    /// Write man pages into this folder, instead of Markdown to stdout
    #[arg(long, value_name = "DIR")]
    man: Option<PathBuf>,
}

impl Reference {
    pub fn run(self) -> anyhow::Result<()> {
        let mut root = super::Cli::command().disable_help_subcommand(true);
        if let Some(dir) = self.man {
            return Ok(clap_mangen::generate_to(root, dir)?);
        }
        root.build();
        outln!("{INTRODUCTION}\n| Command | Effect |\n|---|---|");
        for command in shown(&root) {
            outln!("| [`{0}`](#{0}) | {1} |", command.get_name(), cell(command.get_about()));
        }
        shown(&root).for_each(|command| section(command, &root, "##"));
        Ok(())
    }
}

fn shown(parent: &Command) -> impl Iterator<Item = &Command> {
    parent.get_subcommands().filter(|command| !command.is_hide_set())
}

fn section(command: &Command, parent: &Command, heading: &str) {
    let name = command.get_bin_name().unwrap_or_default().trim_start_matches("confabctl ");
    let about = command.get_long_about().or(command.get_about()).cloned().unwrap_or_default();
    outln!("\n{heading} {name}\n\n{}.", about.to_string().trim_end_matches('.'));
    let is_listed = |argument: &&Arg| {
        let is_inherited = argument.is_global_set()
            && parent.get_arguments().any(|above| above.get_id() == argument.get_id());
        !argument.is_hide_set() && !is_inherited && argument.get_id() != "help"
    };
    let mut arguments = command.get_arguments().filter(is_listed).peekable();
    if arguments.peek().is_some() {
        outln!("\n| Argument | Meaning |\n|---|---|");
    }
    for argument in arguments {
        let short = argument.get_short().map(|letter| format!("`-{letter}`, ")).unwrap_or_default();
        outln!("| {short}`{}` | {} |", cell(Some(argument)), meaning(argument));
    }
    shown(command).for_each(|child| section(child, command, "###"));
}

fn meaning(argument: &Arg) -> String {
    let listed = |label: &str, values: Vec<String>| {
        (!values.is_empty() && argument.get_action().takes_values())
            .then(|| format!("{label}: `{}`", values.join("`, `")))
    };
    let choices = argument.get_possible_values().into_iter().map(|value| value.get_name().into());
    let defaults = argument.get_default_values().iter().map(|value| value.display().to_string());
    let parts = [
        argument.get_help().map(|help| cell(Some(help))),
        listed("One of", choices.collect()),
        listed("Default", defaults.collect()),
        argument.get_visible_aliases().map(|names| format!("Also `--{}`", names.join("`, `--"))),
        argument.get_env().map(|name| format!("Variable: `{}`", name.display())),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(". ")
}

fn cell(text: Option<impl ToString>) -> String {
    text.map(|text| text.to_string()).unwrap_or_default().replace('|', r"\|").replace('\n', " ")
}
