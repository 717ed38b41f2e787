//! `hooks list` and `hooks trust`, and the hidden command through which the shim runs the hooks.

use std::{
    cell::LazyCell,
    env,
    io::{self, BufRead, Read},
    path::Path,
};

use anyhow::{Context as _, bail};
use clap::Subcommand;
use confab_client::user_hooks::RUN;
use confab_lifecycle::{
    Firing, Hooks, OnTimeout, Origin, Source, State,
    log::{Log, SHOWN},
};
use confab_proto::{
    Agent, Paths,
    config::Config,
    hook::{Event, HookFiles, Payload},
};
use confab_redact::Redactor;
use serde_json::{Value, json};
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    Context,
    context::confirm,
    output::{self, BOLD, WARNING, printable},
};

#[derive(Subcommand)]
pub enum UserHooks {
    /// Show your own hooks for this folder, with recent runs and warnings
    List,
    /// Let this project's hooks run, until they or their scripts change
    Trust {
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    #[command(name = RUN, hide = true)]
    Run { event: Event, agent: Agent },
}

impl UserHooks {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let here = || env::current_dir().map(|dir| Hooks::load(&context.paths, &dir));
        match self {
            Self::List => list(context, &here()?),
            Self::Trust { yes } => trust(context, &here()?, yes),
            Self::Run { event, agent } => run(&context.paths, agent, event).await,
        }
    }
}

/// Loads the rules on first use. Where the user's own are broken, the built-in ones serve.
fn redactor(paths: &Paths) -> impl Fn(&str) -> String {
    let redactor = LazyCell::new(|| {
        let rules = Config::load(paths).unwrap_or_default().redaction;
        Redactor::from_config(rules.as_ref()).or_else(|_| Redactor::from_config(None)).ok()
    });
    move |text| {
        redactor.as_ref().map(|redactor| redactor.text(text).into_string()).unwrap_or_default()
    }
}

async fn run(paths: &Paths, agent: Agent, event: Event) -> anyhow::Result<()> {
    let (mut length, mut payload) = (String::new(), Vec::new());
    io::stdin().lock().read_line(&mut length)?;
    io::stdin().take(length.trim().parse()?).read_to_end(&mut payload)?;
    let text = Payload::decode(&payload);
    let firing = Firing::new(agent, event, &text, &env::current_dir().unwrap_or_default());
    let firing = firing.context("the payload is not a JSON object")?;

    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let shim_gone = tokio::task::spawn_blocking(|| io::copy(&mut io::stdin(), &mut io::sink()));
    let cancelled = async {
        tokio::select! {
            _ = shim_gone => {}
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    let answer =
        Hooks::load(paths, firing.cwd()).answer(&firing, cancelled, &redactor(paths)).await;
    outln!("{}", serde_json::to_string(&answer)?);
    Ok(())
}

fn list(context: &Context, hooks: &Hooks) -> anyhow::Result<()> {
    let (log, redact) = (Log::new(&context.paths), redactor(&context.paths));
    let (runs, warnings) = (latest(log.runs()), latest(log.warnings()));
    let files: Vec<_> = hooks.sources.iter().map(|source| describe(source, &redact)).collect();
    context.report(&json!({ "files": files, "runs": runs, "warnings": warnings }), |_| {
        if hooks.sources.is_empty() {
            outln!(
                "No hooks apply here. Declare some in ~/{0} or a project's {0}.",
                HookFiles::NAME
            );
        }
        for source in &hooks.sources {
            print(source, &context.paths.home, &redact);
        }
        if !runs.is_empty() {
            outln!("\n{BOLD}Recent runs{BOLD:#}");
            let rows = runs.iter().map(|run| {
                [
                    output::ago(Some(run.at)),
                    format!("{:?}", run.event),
                    run.tool.clone().unwrap_or_default(),
                    run.hook.clone(),
                    name(&run.outcome).replace('_', " "),
                    format!("{} ms", run.millis),
                ]
            });
            output::table(["WHEN", "EVENT", "TOOL", "HOOK", "OUTCOME", ">TOOK"], rows);
        }
        if !warnings.is_empty() {
            outln!("\n{BOLD}Recent warnings{BOLD:#}");
        }
        for warning in &warnings {
            outln!("{}: {}", output::ago(Some(warning.at)), printable(&warning.text));
        }
    })
}

fn latest<T>(mut entries: Vec<T>) -> Vec<T> {
    entries.split_off(entries.len().saturating_sub(SHOWN))
}

fn name(variant: &impl serde::Serialize) -> String {
    json!(variant).as_str().unwrap_or_default().into()
}

fn trust(context: &Context, hooks: &Hooks, yes: bool) -> anyhow::Result<()> {
    let project = hooks.sources.iter().find(|source| source.origin == Origin::Project);
    let Some(source) = project else {
        bail!("neither this folder nor one above it has a project's {}", HookFiles::NAME);
    };
    let Some(pin) = &source.pin else { bail!(source.warning().unwrap_or_default()) };
    let home = &context.paths.home;
    if !context.json {
        // Not redacted: the user must see all that they agree to run.
        print(source, home, &str::to_owned);
        for file in pin.files() {
            outln!("  pinned: {}", confab_lifecycle::printable(&file.to_string_lossy()));
        }
    }
    if !matches!(source.state, State::Armed) {
        confirm("Run these hooks, with your permissions, whenever an agent works here?", yes)?;
        pin.trust(&context.paths)?;
    }
    let trusted = json!({ "project": pin.project.to_string_lossy(), "pinned": Vec::from_iter(pin.files().map(Path::to_string_lossy)) });
    context.report(&trusted, |_| {
        outln!(
            "Trusted the hooks of {}, until a pinned file changes.",
            output::tilde(&pin.project, home)
        );
    })
}

fn state_name(state: &State) -> &'static str {
    match state {
        State::Armed => "armed",
        State::Untrusted => "untrusted",
        State::Changed(_) => "changed",
        State::Faulty(_) => "faulty",
    }
}

fn describe(source: &Source, redact: &dyn Fn(&str) -> String) -> Value {
    let groups = source.groups.iter().map(|group| {
        let handlers = group.handlers.iter().map(|handler| {
            json!({
                "argv": Vec::from_iter(handler.argv.iter().map(|word| redact(word))),
                "timeout": handler.timeout.as_secs(),
                "on_timeout": handler.on_timeout,
            })
        });
        json!({
            "event": group.event,
            "matcher": group.matcher.as_ref().map(|matcher| matcher.as_str()),
            "handlers": Vec::from_iter(handlers),
        })
    });
    json!({
        "origin": source.origin,
        "path": source.path.to_string_lossy(),
        "state": state_name(&source.state),
        "warning": source.warning().map(|warning| redact(&warning)),
        "hooks": Vec::from_iter(groups),
    })
}

fn print(source: &Source, home: &Path, redact: &dyn Fn(&str) -> String) {
    let (path, state) = (output::tilde(&source.path, home), state_name(&source.state));
    let hint =
        if let State::Untrusted = source.state { " until `confabctl hooks trust`" } else { "" };
    outln!("{BOLD}{} {path}{BOLD:#}: {state}{hint}", source.origin);
    if let Some(warning) = source.warning() {
        outln!("  {WARNING}{}{WARNING:#}", redact(&warning));
    }
    for group in &source.groups {
        outln!("  {group}");
        for handler in &group.handlers {
            let effect = match (group.event, handler.on_timeout) {
                (Event::PreToolUse, OnTimeout::Block) => ", then block",
                (Event::PreToolUse, OnTimeout::Allow) => ", then allow",
                _ => "",
            };
            outln!(
                "    {} ({} s{effect})",
                redact(&handler.to_string()),
                handler.timeout.as_secs()
            );
        }
    }
}
