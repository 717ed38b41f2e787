//! Times the real programs against their targets, and against peers in the same run.
//!
//! Every scenario checks that the work was done, because a peer can exit 0 on failure.

mod agents;
mod corpus;
mod history;
mod hooks;
mod live;
mod measure;
mod peers;
mod scale;
mod upload;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use corpus::Corpus;

#[derive(Parser)]
#[command(bin_name = "cargo bench --bench speed --")]
struct Options {
    /// [default: all]
    scenarios: Vec<Scenario>,
    /// The Go client's program
    #[arg(long, value_name = "PATH")]
    go: Option<PathBuf>,
    /// The agentsview program
    #[arg(long, value_name = "PATH")]
    agentsview: Option<PathBuf>,
    /// A folder of Rust source, from which prompts and tool output are cut [default: cargo's copies
    /// of our dependencies]
    #[arg(long, value_name = "DIR")]
    text: Option<PathBuf>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Scenario {
    /// Each hook event, warm, cold and during an import
    Hooks,
    /// `save` of a 50 MB session
    Upload,
    /// 50 live sessions
    Live,
    /// 100 MB of history, from `setup` to `search`
    History,
    /// Each agent's format, in sessions of 2 and 20 MB
    Agents,
    /// Idle and restart with 10,000 sessions
    Many,
    /// Each query on 2 GB of history
    Large,
}

fn main() {
    let options = Options::parse();
    if options.go.is_some() || options.agentsview.is_some() {
        peers::require_loopback_only();
    }
    let corpus = Corpus::read(options.text.as_deref());
    let chosen =
        |scenario: &&Scenario| options.scenarios.is_empty() || options.scenarios.contains(scenario);
    for scenario in Scenario::value_variants().iter().filter(chosen) {
        println!("\n## {}", scenario.to_possible_value().unwrap().get_help().unwrap());
        let go = options.go.as_deref();
        match scenario {
            Scenario::Hooks => hooks::run(&corpus, go),
            Scenario::Upload => upload::run(&corpus, go),
            Scenario::Live => live::run(&corpus),
            Scenario::History => history::run(&corpus, options.agentsview.as_deref()),
            Scenario::Agents => agents::run(),
            Scenario::Many => scale::many_sessions(&corpus),
            Scenario::Large => scale::large_history(&corpus),
        }
    }
}
