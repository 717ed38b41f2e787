//! `show`.

use std::io::{self, IsTerminal};

use clap::{Args, ValueEnum};
use confab_proto::rpc::{Commit, ShowRequest};

use crate::{
    Context,
    flags::Selection,
    output::Pager,
    render::{Heading, Html, Json, JsonLines, Markdown, Render, Text, laid_out},
};

#[derive(Args)]
pub struct Show {
    /// Any unique start of the session's id
    #[arg(required_unless_present = "commit")]
    id: Option<String>,
    /// The session that made this commit, such as HEAD or an id
    #[arg(long, value_name = "REV", conflicts_with = "id", allow_hyphen_values = true)]
    commit: Option<String>,
    /// What to print
    #[arg(long, value_enum, default_value_t, conflicts_with = "json")]
    format: Format,
    /// Show tool calls, their output and thinking in full
    #[arg(long, visible_alias = "full")]
    unfold: bool,
    /// Print straight to the terminal
    #[arg(long)]
    no_pager: bool,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    /// For the terminal
    #[default]
    Text,
    /// A Markdown document
    #[value(alias = "md")]
    Markdown,
    /// One self-contained page
    Html,
    /// One entry of the conversation a line
    Jsonl,
}

impl Show {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let mut render = self.renderer(context.json);
        let dir = std::env::current_dir().unwrap_or_default().to_string_lossy().into();
        let request = ShowRequest {
            id: self.id.unwrap_or_default(),
            commit: self.commit.map(|revision| Commit { revision, dir }),
            filter: Some(self.selection.filter(&context.paths)),
        };
        let mut replies = context.client().await?.sessions().show(request).await?.into_inner();
        // Before the pager starts, so that an error is not shown behind it.
        let mut next = replies.message().await?;
        let (mut pager, mut text) = (Pager::start(!self.no_pager && !context.json), String::new());
        while let Some(reply) = next {
            if let Some(session) = reply.session {
                render.start(&Heading { session, links: reply.links }, &mut text)?;
            }
            reply.entries.into_iter().try_for_each(|entry| render.entry(entry, &mut text))?;
            if !pager.write(&std::mem::take(&mut text)) {
                return Ok(());
            }
            next = replies.message().await?;
        }
        render.finish(&mut text)?;
        pager.write(&text);
        Ok(())
    }

    fn renderer(&self, json: bool) -> Box<dyn Render> {
        let unfold = self.unfold;
        match self.format {
            _ if json => Box::new(Json::default()),
            Format::Text => {
                laid_out(Text::new(unfold, io::stdout().is_terminal().then(textwrap::termwidth)))
            }
            Format::Markdown => laid_out(Markdown::new(unfold)),
            Format::Html => laid_out(Html { unfold }),
            Format::Jsonl => Box::new(JsonLines),
        }
    }
}
