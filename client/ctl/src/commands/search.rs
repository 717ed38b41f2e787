//! `search`.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use clap::Args;
use confab_proto::rpc::{SearchReply, SearchRequest, SessionFilter, Snippet};

use crate::{
    Context,
    context::until_indexed,
    flags::Filters,
    output::{self, BOLD, DIM, printable},
};

const ID: Style = AnsiColor::Cyan.on_default();
const MATCH: Style = AnsiColor::Yellow.on_default().bold();

#[derive(Args)]
pub struct Search {
    /// A word, or a phrase in quotes
    #[arg(allow_hyphen_values = true)]
    word: String,
    /// More that a session must have. Put `--` before one that starts with a dash
    words: Vec<String>,
    #[command(flatten)]
    filters: Filters,
    /// At most this many sessions
    #[arg(short = 'n', long, value_name = "N", default_value_t = 10)]
    limit: u32,
}

impl Search {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let filter =
            SessionFilter { limit: Some(self.limit), ..self.filters.filter(&context.paths) };
        // The shell has taken off the quotes around a phrase.
        let words = [&self.word].into_iter().chain(&self.words).map(|word| {
            match word.matches('"').count() {
                0 => format!("\"{word}\""),
                quotes if quotes % 2 == 1 => format!("\"{}\"", word.replace('"', " ")),
                _ => word.clone(),
            }
        });
        let request =
            SearchRequest { query: Vec::from_iter(words).join(" "), filter: Some(filter) };
        let history = context.client().await?.history();
        let ask = async || history.clone().search(request.clone()).await;
        let reply = until_indexed(ask, |reply| reply.backlog).await?;
        context.report(&reply, |reply| print(&request.query, reply))
    }
}

fn print(query: &str, reply: &SearchReply) {
    if reply.sessions == 0 {
        return outln!("No session has {}.", printable(query));
    }
    let hits = || reply.hits.iter().filter_map(|hit| Some((hit.session.as_ref()?, &hit.snippets)));
    let mut page = String::new();
    for (session, snippets) in hits() {
        let project = output::project_name(session);
        let ago = output::ago(session.active_at);
        let facts = [Some(session.agent.as_str()), project, session.branch.as_deref(), Some(&ago)];
        _ = writeln!(
            page,
            "{BOLD}{}{BOLD:#}\n{ID}{}{ID:#}  {DIM}{}{DIM:#}",
            printable(&output::title(&session.title, 80)),
            printable(&session.id),
            printable(&Vec::from_iter(facts.into_iter().flatten()).join(" · ")),
        );
        for snippet in snippets {
            _ = writeln!(page, "  {DIM}{:<8}{DIM:#} {}", label(snippet), highlighted(snippet));
        }
        page.push('\n');
    }
    let matched = output::count(reply.sessions, "session");
    let summary = match (reply.is_exhaustive, reply.hits.len() as u64) {
        (true, shown) if shown == reply.sessions => matched,
        (true, shown) => format!("The best {shown} of {matched}; --limit shows more"),
        (false, shown) => format!(
            "The best {shown} of the latest {matched} that match; add a word or --until for older ones"
        ),
    };
    outln!("{page}{DIM}{summary}{DIM:#}");
}

fn label(snippet: &Snippet) -> &str {
    match snippet.kind.as_str() {
        "tool_call" => "tool",
        "tool_result" => "output",
        kind => kind,
    }
}

fn highlighted(Snippet { text, highlights, .. }: &Snippet) -> String {
    let (mut line, mut done) = (String::new(), 0);
    for span in highlights {
        let (start, end) = (span.start as usize, span.end as usize);
        let (before, found) = (printable(&text[done..start]), printable(&text[start..end]));
        _ = write!(line, "{before}{MATCH}{found}{MATCH:#}");
        done = end;
    }
    line + &printable(&text[done..])
}
