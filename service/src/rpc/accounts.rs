//! The `Accounts` service.

use std::time::Duration;

use anyhow::{anyhow, bail};
use confab_archive::Hash;
use confab_proto::{
    config::Account,
    rpc::{
        CheckKeyReply, CheckKeyRequest, CheckUrlReply, CheckUrlRequest, DeviceCode,
        DeviceLoginRequest, DeviceLoginStep, accounts_server::Accounts, device_login_step::Step,
    },
};
use tokio::time::Instant;
use tonic::{Request, Response, Status};

use super::{Replies, Reply, Rpc, Sink, status, stream};
use crate::{
    Service,
    backend::{Failure, base_url},
};

const SLOW_DOWN_BY: Duration = Duration::from_secs(5);

#[tonic::async_trait]
impl Accounts for Rpc {
    /// A key that the backend rejects is `Unauthenticated`, which tells it from an outage.
    async fn check_key(&self, request: Request<CheckKeyRequest>) -> Reply<CheckKeyReply> {
        let CheckKeyRequest { backend_url, api_key } = request.into_inner();
        let (service, account) = (self.0.clone(), Account { backend_url, api_key });
        let url = account.url().to_owned();
        let checked =
            self.0.backends.spawn(async move { service.backend_for(&account)?.check_key().await });
        match checked.await.map_err(|error| status(error.into()))? {
            Ok(email) => Ok(Response::new(CheckKeyReply { email })),
            Err(failure @ Failure::Unauthorized) => {
                Err(Status::unauthenticated(failure.problem(&url).message))
            }
            Err(failure) => Err(Status::unavailable(failure.problem(&url).message)),
        }
    }

    async fn check_url(&self, request: Request<CheckUrlRequest>) -> Reply<CheckUrlReply> {
        let checked = base_url(&request.get_ref().url, &self.0.settings.current().config.network);
        checked.map(|_| Response::new(CheckUrlReply {})).map_err(|failure| status(failure.into()))
    }

    type DeviceLoginStream = Replies<DeviceLoginStep>;

    async fn device_login(
        &self,
        request: Request<DeviceLoginRequest>,
    ) -> Reply<Self::DeviceLoginStream> {
        let service = self.0.clone();
        stream(|sink| {
            let login = self
                .0
                .backends
                .spawn(async move { device_login(&service, request.into_inner(), &sink).await });
            async { login.await? }
        })
    }
}

async fn device_login(
    service: &Service,
    request: DeviceLoginRequest,
    sink: &Sink<DeviceLoginStep>,
) -> anyhow::Result<()> {
    let account = Account { backend_url: request.backend_url, api_key: String::new() };
    let url = account.url();
    let explain = |failure: Failure| anyhow!(failure.problem(url).message);
    let backend = service.backend_for(&account).map_err(explain)?;
    let name = request.key_name.unwrap_or_else(|| key_name(service, &request.folder));
    let code = backend.device_code(&name).await.map_err(explain)?;

    let page = url::Url::parse_with_params(&code.verification_uri, [("code", &code.user_code)]);
    let Some(page) = page.ok().filter(|page| matches!(page.scheme(), "http" | "https")) else {
        bail!("backend {url} gave no web address at which to approve the login");
    };
    let step = Step::Code(DeviceCode { user_code: code.user_code, verification_url: page.into() });
    sink.send(DeviceLoginStep { step: Some(step) }).await?;

    let expiry = Instant::now() + Duration::from_secs(code.expires_in.into());
    let mut interval = Duration::from_secs(code.interval.max(1).into());
    // The key is issued once, so stop asking when nobody is there to take it.
    while Instant::now() < expiry && tokio::time::timeout(interval, sink.0.closed()).await.is_err()
    {
        match backend.device_token(&code.device_code).await {
            Ok(key) => return sink.send(DeviceLoginStep { step: Some(Step::ApiKey(key)) }).await,
            Err(Failure::Invalid(reason) | Failure::Forbidden(reason)) => match reason.as_str() {
                "authorization_pending" => {}
                "slow_down" => interval += SLOW_DOWN_BY,
                "expired_token" => break,
                "access_denied" => bail!("the login was denied; ask the administrator of {url}"),
                "api_key_limit_exceeded" => {
                    bail!(
                        "your account has reached its limit of API keys; delete some at {url}/keys and log in again"
                    )
                }
                _ => bail!("backend {url} refused the login ({reason}); log in again"),
            },
            Err(failure) if failure.is_passing() => {}
            Err(failure) => return Err(explain(failure)),
        }
    }
    bail!("the code expired before it was approved; log in again")
}

/// A login revokes the user's key of the same name, and two machines can share a host name.
/// A folder with its own binding gets its own key.
fn key_name(service: &Service, folder: &str) -> String {
    let host = whoami::hostname().unwrap_or_default();
    let machine = std::fs::read_to_string("/etc/machine-id").unwrap_or_default();
    let created = service.paths.lock().metadata().and_then(|lock| lock.created()).ok();
    let tag = Hash::of(format!("{machine} {created:?} {}{folder}", service.paths.state.display())).0
        as u32;
    format!("{host} (Confab {tag:08x})")
}
