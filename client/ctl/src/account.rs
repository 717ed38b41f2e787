//! Gets and checks a backend's key, and records how the service reaches backends.

use std::{
    env,
    io::{self, IsTerminal},
    process::{Command, Stdio},
};

use anyhow::{Context as _, bail, ensure};
use clap::Args;
use confab_proto::{
    Paths,
    config::{Account, Config},
    rpc::{CheckKeyRequest, DeviceLoginRequest, Reach, device_login_step::Step},
};

use crate::{
    Context,
    output::{BOLD, printable},
};

#[derive(Args)]
pub struct Credentials {
    /// Use this key instead of approving the login in a browser
    #[arg(long, value_name = "KEY")]
    pub api_key: Option<String>,
    /// The new key's name on the backend [default: one that is unique to this machine]
    #[arg(long)]
    pub name: Option<String>,
    /// Allow plain HTTP to a backend on another machine, which exposes the key and the transcripts
    #[arg(long)]
    pub allow_http: bool,
    /// The agent folder that the key is for, or empty for the default backend's.
    #[arg(skip)]
    pub folder: String,
}

/// Call this before a change that may let a session upload, so that what has been written so far,
/// even while no service ran, is judged by the settings under which it was written.
pub async fn settle(context: &Context) -> anyhow::Result<()> {
    context.catch_up(Reach::Uploading).await
}

impl Credentials {
    /// Gets a key that the backend accepts, and its owner's email address. It stores no key.
    pub async fn sign_in(&self, context: &Context, url: &str) -> anyhow::Result<(Account, String)> {
        record_network(&context.paths, self.allow_http)?;
        let mut account = Account { backend_url: url.into(), api_key: String::new() };
        account.backend_url = account.url().into();
        account.api_key = match &self.api_key {
            Some(key) => key.trim().into(),
            None => self.device_login(context, account.url()).await?,
        };
        let key = &account.api_key;
        ensure!(
            key.starts_with("cfb_")
                && key.len() >= 20
                && key.bytes().all(|byte| byte.is_ascii_graphic()),
            "that is not a Confab key, which starts with cfb_; make one at {}/keys",
            account.url()
        );
        let email = check_key(context, &account).await.context("cannot log in")?;
        Ok((account, email))
    }

    async fn device_login(&self, context: &Context, url: &str) -> anyhow::Result<String> {
        let request = DeviceLoginRequest {
            backend_url: url.into(),
            key_name: self.name.clone(),
            folder: self.folder.clone(),
        };
        let mut steps =
            context.client().await?.accounts().device_login(request).await?.into_inner();
        while let Some(step) = steps.message().await?.and_then(|reply| reply.step) {
            match step {
                Step::ApiKey(key) => return Ok(key),
                Step::Code(code) => {
                    let (page, code) =
                        (printable(&code.verification_url), printable(&code.user_code));
                    anstream::eprintln!(
                        "Open {page}\nand approve the code {BOLD}{code}{BOLD:#}. Waiting..."
                    );
                    open_in_browser(&page);
                }
            }
        }
        bail!("the login was interrupted; try again")
    }
}

/// The email address of the key's owner.
pub async fn check_key(context: &Context, account: &Account) -> anyhow::Result<String> {
    let request = CheckKeyRequest {
        backend_url: account.backend_url.clone(),
        api_key: account.api_key.clone(),
    };
    Ok(context.client().await?.accounts().check_key(request).await?.into_inner().email)
}

/// Whether [`check_key`] failed because of the key, and not of an outage.
pub fn is_rejection(error: &anyhow::Error) -> bool {
    let status = error.downcast_ref::<tonic::Status>();
    status.is_some_and(|status| status.code() == tonic::Code::Unauthenticated)
}

/// Copies this shell's proxy and CA variables into the config, for the service. A variable that
/// is not set leaves its setting alone.
pub fn record_network(paths: &Paths, allow_http: bool) -> anyhow::Result<()> {
    let first = |names: &[&str]| {
        let spellings = names.iter().flat_map(|name| [name.to_string(), name.to_lowercase()]);
        spellings.filter_map(|name| env::var(name).ok()).find(|value| !value.is_empty())
    };
    Config::update(paths, |Config { network, .. }| {
        network.http_proxy = first(&["HTTP_PROXY", "ALL_PROXY"]).or(network.http_proxy.take());
        network.https_proxy = first(&["HTTPS_PROXY", "ALL_PROXY"]).or(network.https_proxy.take());
        network.no_proxy = first(&["NO_PROXY"]).or(network.no_proxy.take());
        let ca_file = first(&["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"])
            .and_then(|path| std::path::absolute(path).ok());
        network.ca_file = ca_file.filter(|path| path.is_file()).or(network.ca_file.take());
        network.allow_http |= allow_http;
    })
    .map(drop)
}

/// The address is on the screen anyway, so a failure costs nothing.
fn open_in_browser(url: &str) {
    let opener = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    if io::stderr().is_terminal() {
        Command::new(opener)
            .arg(url)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .ok();
    }
}
