//! The HTTP client, set up from the config alone, and which addresses it may be pointed at.

use std::time::Duration;

use anyhow::Context;
use confab_proto::{VERSION, config::Network};
use reqwest::{Certificate, Client, NoProxy, Proxy, redirect};
use url::{Host, Url};

use super::Failure;

/// Shorter than the backend's, so that it never closes a connection that we are about to use.
const KEEP_IDLE_CONNECTIONS: Duration = Duration::from_secs(50);

pub fn client(network: &Network) -> Result<Client, Failure> {
    // A redirect could take the key or a transcript to another host.
    build(network, redirect::Policy::none())
        .map_err(|error| Failure::Misconfigured(format!("{error:#}")))
}

pub fn build(network: &Network, redirects: redirect::Policy) -> anyhow::Result<Client> {
    let (os, arch) = (std::env::consts::OS, std::env::consts::ARCH);
    let mut builder = Client::builder()
        .user_agent(format!("confab/{VERSION} ({os}; {arch})"))
        .redirect(redirects)
        .connect_timeout(Duration::from_secs(10))
        .pool_idle_timeout(KEEP_IDLE_CONNECTIONS)
        .no_proxy();
    let direct =
        format!("localhost,127.0.0.0/8,::1,{}", network.no_proxy.as_deref().unwrap_or_default());
    let proxies = [
        ("http_proxy", network.http_proxy.as_ref().map(Proxy::http)),
        ("https_proxy", network.https_proxy.as_ref().map(Proxy::https)),
    ];
    for (name, proxy) in proxies {
        // The error would quote the address, which can hold a password.
        let proxy = proxy
            .transpose()
            .ok()
            .with_context(|| format!("network.{name} is not a proxy's URL"))?;
        if let Some(proxy) = proxy {
            builder = builder.proxy(proxy.no_proxy(NoProxy::from_string(&direct)));
        }
    }
    if let Some(path) = &network.ca_file {
        let context = || format!("cannot use network.ca_file {}", path.display());
        let bundle = std::fs::read(path).with_context(context)?;
        builder =
            builder.tls_certs_merge(Certificate::from_pem_bundle(&bundle).with_context(context)?);
    }
    builder.build().context("cannot set up TLS")
}

pub fn base_url(text: &str, network: &Network) -> Result<Url, Failure> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url =
        url.ok_or_else(|| Failure::Misconfigured("the URL must start with https://".into()))?;
    // The URL is shown, and is written into commits.
    if !url.username().is_empty() || url.password().is_some() {
        return Err(Failure::Misconfigured("the URL must hold no user or password".into()));
    }
    if url.scheme() == "http" && !is_loopback(&url) && !network.allow_http {
        let cause = "plain HTTP would expose the key and the transcripts; use https://, or pass --allow-http to `setup`";
        return Err(Failure::Misconfigured(cause.into()));
    }
    Ok(url)
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
