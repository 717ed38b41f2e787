//! Downloads from a release host, which may redirect and is never sent an API key.

use std::time::Duration;

use anyhow::{Context, ensure};
use confab_proto::config::Network;
use reqwest::{Client, redirect};
use url::Url;

use crate::backend::http;

const MAX_REDIRECTS: usize = 5;
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

pub struct Host {
    client: Client,
    folder: Url,
}

impl Host {
    pub fn new(folder: &str, network: &Network) -> anyhow::Result<Self> {
        let folder = Url::parse(&format!("{}/", folder.trim_end_matches('/'))).ok();
        let folder = folder
            .filter(|url| is_permitted(url, true))
            .context("the release source must start with https://; correct `release_url`")?;
        let from_loopback = http::is_loopback(&folder);
        let redirects = redirect::Policy::custom(move |hop| match hop.previous().len() {
            _ if !is_permitted(hop.url(), from_loopback) => hop.error("it redirects to plain HTTP"),
            ..=MAX_REDIRECTS => hop.follow(),
            _ => hop.error("it redirects too often"),
        });
        Ok(Self { client: http::build(network, redirects)?, folder })
    }

    pub async fn get(&self, name: &str, max_bytes: usize) -> anyhow::Result<Vec<u8>> {
        self.read(name, max_bytes).await.map_err(|error| {
            // Neither the whole URL nor the whole error, since a mirror's can hold a password.
            let (host, cause) = (self.folder.origin().ascii_serialization(), error.root_cause());
            anyhow::anyhow!(
                "cannot download {name} from {host}: {cause}; check the network and the release source"
            )
        })
    }

    async fn read(&self, name: &str, max_bytes: usize) -> anyhow::Result<Vec<u8>> {
        let request = self.client.get(self.folder.join(name)?).send();
        let mut reply = tokio::time::timeout(LONGEST_SILENCE, request).await??;
        ensure!(reply.status().is_success(), "it answered {}", reply.status());
        let mut body = Vec::new();
        while let Some(piece) = tokio::time::timeout(LONGEST_SILENCE, reply.chunk()).await?? {
            ensure!(body.len() + piece.len() <= max_bytes, "it is over {max_bytes} bytes");
            body.extend_from_slice(&piece);
        }
        Ok(body)
    }
}

fn is_permitted(url: &Url, from_loopback: bool) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && from_loopback && http::is_loopback(url))
}
