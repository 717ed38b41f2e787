//! `login` and `logout`.

use anyhow::{bail, ensure};
use clap::Args;
use confab_installer::remedy;
use confab_proto::{
    Folder, Paths,
    config::{Account, Config},
    rpc::Reach,
};
use serde_json::json;

use crate::{
    Context,
    account::{Credentials, check_key, is_rejection, settle},
    flags::Selection,
    output::{printable, tilde},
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
