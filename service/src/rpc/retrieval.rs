//! The `Retrieval` service.

use anyhow::{Context, ensure};
use confab_proto::{
    Environment,
    rpc::{
        RetrieveRequest, Retrieved, retrieval_server::Retrieval, retrieve_request::Wanted,
        retrieved::Part,
    },
};
use tonic::Request;

use super::{Replies, Reply, Rpc, Sink, lookup, status};
use crate::{
    Service,
    capture::Scope,
    retrieval::{Located, Wish, is_transcript},
};

const TEXT_PER_REPLY: usize = 256 << 10;

#[tonic::async_trait]
impl Retrieval for Rpc {
    type RetrieveStream = Replies<Retrieved>;

    async fn retrieve(&self, request: Request<RetrieveRequest>) -> Reply<Self::RetrieveStream> {
        let wanted = request.get_ref().wanted();
        let RetrieveRequest { id, filter, environment, max_chars, .. } = request.into_inner();
        let filter = lookup::filter(filter).map_err(status)?;
        let wish = Wish { id: id.trim().into(), filter, environment: Environment(environment) };
        let located = self.locate(wish).await.map_err(status)?;
        let max_chars = usize::try_from(max_chars).ok().filter(|chars| *chars > 0);
        self.stream_blocking(move |service, sink| {
            send(service, located, wanted, max_chars, &mut Parts { sink, text: String::new() })
        })
    }
}

impl Rpc {
    async fn locate(&self, wish: Wish) -> anyhow::Result<Located> {
        let asked = wish.clone();
        let archived = self.blocking(move |service| {
            match service.archive.sessions_by_remote_id(&asked.id, &asked.filter)?.pop() {
                Some(session) => Ok(Some(session)),
                None => lookup::find(service, &asked.id, &asked.filter),
            }
        });
        let session = match archived.await? {
            Some(session) => session,
            None => {
                let asked = wish.clone();
                let failure = match self.blocking(move |service| asked.on_backend(service)).await {
                    Ok(Some(located)) => return Ok(located),
                    missed => missed.err(),
                };
                let on_disk = self.resolve(&wish.id, &wish.filter).await;
                on_disk.map_err(|unknown| failure.unwrap_or(unknown))?
            }
        };
        self.0.capture.catch_up(Scope::Session(session.key)).finished().await;
        self.blocking(move |service| {
            wish.among_archived(service, service.archive.session(session.key)?)
        })
        .await
    }
}

fn send(
    service: &Service,
    Located { origin, note }: Located,
    wanted: Wanted,
    max_chars: Option<usize>,
    parts: &mut Parts<'_>,
) -> anyhow::Result<()> {
    let redactor = service.settings.current().redactor.clone()?;
    if let Some(note) = note {
        parts.send(Part::Note(note))?;
    }
    let mut files = origin.files(service)?;
    ensure!(!files.is_empty(), "the session has no files yet; try again after its first turn");
    match wanted {
        Wanted::Summary => {
            parts.write(&origin.summary(service, &redactor, max_chars)?.to_string())?;
            return parts.flush();
        }
        Wanted::Transcript => {
            let transcript = files.into_iter().find(is_transcript);
            files = vec![transcript.context("it has no main transcript; pass --output-dir")?];
        }
        Wanted::Listing | Wanted::Files => {}
    }
    for file in files {
        parts.send(Part::File(file.clone()))?;
        if wanted != Wanted::Listing {
            origin.read(service, &redactor, &file, |line| {
                parts.write(&line)?;
                parts.write("\n")
            })?;
            parts.flush()?;
        }
    }
    Ok(())
}

/// Gathers short texts into one reply, and spreads a long one over several.
struct Parts<'a> {
    sink: &'a Sink<Retrieved>,
    text: String,
}

impl Parts<'_> {
    fn send(&self, part: Part) -> anyhow::Result<()> {
        self.sink.send_blocking(Retrieved { part: Some(part) })
    }

    fn write(&mut self, mut text: &str) -> anyhow::Result<()> {
        while !text.is_empty() {
            let (piece, rest) = text.split_at(text.floor_char_boundary(TEXT_PER_REPLY));
            self.text.push_str(piece);
            if self.text.len() >= TEXT_PER_REPLY {
                self.flush()?;
            }
            text = rest;
        }
        Ok(())
    }

    fn flush(&mut self) -> anyhow::Result<()> {
        let text = std::mem::take(&mut self.text);
        self.send(Part::Text(text))
    }
}
