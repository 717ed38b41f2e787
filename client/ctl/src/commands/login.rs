//! `login` and `logout`.

use std::{
    env,
    io::{self, IsTerminal},
    process::{Command, Stdio},
};

use anyhow::{Context as _, bail, ensure};
use clap::Args;
use confab_installer::remedy;
use confab_proto::{
    Folder, Paths,
    config::{Account, Config},
    rpc::{CheckKeyRequest, DeviceLoginRequest, Reach, device_login_step::Step},
};
use serde_json::json;

use crate::{
    Context,
    output::{BOLD, printable, tilde},
    selection::Selection,
};

#[derive(Args)]
pub struct Login {
    /// The backend's address [default: the one you last logged in to]
    #[arg(long, value_name = "URL")]
    backend_url: Option<String>,
    /// Replace the key that a backend rejects, whichever folder it is for
    #[arg(long, conflicts_with = "provider")]
    renew: bool,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    credentials: Credentials,
}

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

#[derive(Args)]
pub struct Logout {
    #[command(flatten)]
    selection: Selection,
}

impl Login {
    pub async fn run(mut self, context: &Context) -> anyhow::Result<()> {
        let paths = &context.paths;
        let config = Config::load(paths)?;
        let (mut stored, sharers) = match self.renew {
            true => self.rejected(context, &config).await?,
            false => {
                let bound = bound_folder(&config, paths, &self.selection)?;
                (config.clone().account_mut(bound.as_ref()).clone(), vec![bound])
            }
        };
        stored.backend_url = self.backend_url.unwrap_or(stored.backend_url);
        ensure!(!stored.url().is_empty(), "no backend is set; pass --backend-url URL");
        if let Some(folder) = &sharers[0] {
            self.credentials.folder = folder.dir.display().to_string();
        }
        let (account, email) = self.credentials.sign_in(context, stored.url()).await?;
        settle(context).await?;
        Config::update(paths, |config| {
            sharers.iter().for_each(|bound| *config.account_mut(bound.as_ref()) = account.clone());
        })?;
        context.report(&json!({ "backend_url": account.url(), "email": email }), |_| {
            let folder = sharers[0].as_ref().map(|folder| tilde(&folder.dir, &paths.home));
            let scope = folder.map(|dir| format!(", for {dir}")).unwrap_or_default();
            outln!("Logged in to {} as {}{scope}.", account.url(), printable(&email));
        })
    }

    /// The first account whose key its backend rejects, and everything that uses that key.
    async fn rejected(
        &self,
        context: &Context,
        config: &Config,
    ) -> anyhow::Result<(Account, Vec<Option<Folder>>)> {
        let wanted = self.backend_url.as_deref().map(|url| url.trim().trim_end_matches('/'));
        let mut accounts = config.accounts_by_folder(&context.paths.home);
        accounts.retain(|(_, account)| {
            account.logged_in() && wanted.is_none_or(|url| url == account.url())
        });
        for (_, account) in &accounts {
            match check_key(context, account).await {
                Err(error) if is_rejection(&error) => {
                    let sharers = accounts.iter().filter(|(_, other)| other == account);
                    return Ok((
                        (*account).clone(),
                        sharers.map(|(bound, _)| bound.clone()).collect(),
                    ));
                }
                checked => drop(checked?),
            }
        }
        bail!("no stored key is rejected; `confabctl status` shows each backend")
    }
}

impl Logout {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let paths = &context.paths;
        let bound = bound_folder(&Config::load(paths)?, paths, &self.selection)?;
        // Uploads stop with the config's change, so a service that cannot start is no obstacle.
        context.catch_up(Reach::Live).await.ok();
        let config =
            Config::update(paths, |config| config.account_mut(bound.as_ref()).api_key.clear())?;
        let mut others = config.accounts_by_folder(&paths.home);
        others.retain(|(_, account)| account.logged_in());
        let urls = Vec::from_iter(others.iter().map(|(_, account)| account.url()));
        context.report(&json!({ "still_logged_in": urls }), |_| {
            outln!("Logged out. Sessions are still archived on this machine.");
            for (bound, account) in &others {
                let flags = bound.as_ref().map(|folder| format!(" {}", remedy::flags(folder)));
                let (url, flags) = (account.url(), flags.unwrap_or_default());
                outln!("You are still logged in to {url}; `confabctl logout{flags}` ends that.");
            }
        })
    }
}

/// The folder with an account of its own that the flags choose, or `None` for the default backend.
fn bound_folder(
    config: &Config,
    paths: &Paths,
    selection: &Selection,
) -> anyhow::Result<Option<Folder>> {
    let Some(agent) = selection.provider else { return Ok(None) };
    let default = config.default_folder(agent, &paths.home);
    let dir = selection.config_dir.as_ref().map_or(default.dir.clone(), |dir| paths.resolve(dir));
    let folder = default.clone().moved_to(&dir);
    if config.binding(&folder).is_some() {
        return Ok(Some(folder));
    }
    ensure!(
        folder.dir == default.dir,
        "no backend is bound to {}; bind one with `confabctl setup {} --backend-url URL`",
        folder.dir.display(),
        remedy::flags(&folder)
    );
    Ok(None)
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
