//! Why a request failed, in the terms by which its sender decides what to do.
//!
//! The backend has no error codes, so this is the one place that reads its messages.

use std::time::Duration;

use confab_installer::quote;
use reqwest::StatusCode;

use crate::health::Problem;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("its line count differs from ours")]
    Position,
    #[error("it takes no more chunks of this file")]
    TooManyChunks,
    #[error("it found the request too large")]
    TooLarge,
    #[error("it does not know this agent")]
    UnknownProvider,
    #[error("it refused the request: {0}")]
    Invalid(String),
    #[error("it rejected the API key")]
    Unauthorized,
    #[error("the session belongs to another account")]
    NotYours,
    #[error("it refused this account: {0}")]
    Forbidden(String),
    #[error("it has no such session")]
    SessionGone,
    #[error("it answered {0}, so the URL may be wrong or the server too old")]
    WrongAddress(StatusCode),
    #[error("it is limiting our requests")]
    RateLimited(Option<Duration>),
    /// This request failed, and may have been stored.
    #[error("it failed: {0}")]
    Server(String),
    /// No request gets through, and this one may have been stored.
    #[error("it cannot be reached: {0}")]
    Unreachable(String),
    #[error("{0}")]
    Misconfigured(String),
}

impl Failure {
    pub(super) fn of_reply(
        status: StatusCode,
        message: String,
        retry_after: Option<Duration>,
    ) -> Self {
        let says = |start: &str| message.starts_with(start);
        match status.as_u16() {
            400 if says("first_line must be") => Self::Position,
            400 if says("File has too many chunks") => Self::TooManyChunks,
            400 if says("Invalid request body") || says("Invalid JSON body") => Self::TooLarge,
            400 if says("unknown provider") => Self::UnknownProvider,
            400 | 409 => Self::Invalid(message),
            401 => Self::Unauthorized,
            403 if says("Storage access denied") => Self::Server(message),
            403 if message == "Access denied" => Self::NotYours,
            403 => Self::Forbidden(message),
            404 if message == "Session not found" => Self::SessionGone,
            404 if says("File not found in storage") => Self::Server(message),
            413 => Self::TooLarge,
            429 => Self::RateLimited(retry_after),
            408 | 502..=504 => Self::Unreachable(status.to_string()),
            500.. => Self::Server(format!("{status} {message}")),
            _ => Self::WrongAddress(status),
        }
    }

    pub(super) fn of_transport(error: reqwest::Error) -> Self {
        let error = anyhow::Error::from(error.without_url());
        let mut cause = error.root_cause().to_string();
        if cause.contains("UnknownIssuer") {
            cause += " (to trust your company's CA, log in with SSL_CERT_FILE set to its PEM file)";
        }
        Self::Unreachable(cause)
    }

    /// Whether the same request may work in a moment.
    pub fn is_passing(&self) -> bool {
        matches!(
            self,
            Self::RateLimited(_) | Self::Server(_) | Self::Unreachable(_) | Self::Position
        )
    }

    pub fn problem(&self, backend_url: &str) -> Problem {
        let remedy = match self {
            Self::Unauthorized => {
                format!("run `confabctl login --renew --backend-url {}`", quote(backend_url))
            }
            Self::Forbidden(_) | Self::UnknownProvider => "ask the backend's administrator".into(),
            Self::WrongAddress(_) | Self::Misconfigured(_) => {
                "correct it with `confabctl login --backend-url URL`, adding --provider and --config-dir for a bound folder".into()
            }
            Self::Unreachable(_) => {
                "check the URL and the network; what is queued is sent once it answers".into()
            }
            _ if self.is_passing() => "what is queued is tried again".into(),
            _ => "the archive keeps every line, and `confabctl save ID` tries again".into(),
        };
        Problem::new(format!("backend {backend_url}: {self}"), remedy)
    }

    /// For a read, which is not queued.
    pub fn problem_reading(&self, backend_url: &str) -> Problem {
        let problem = self.problem(backend_url);
        match self {
            Self::Unauthorized | Self::Forbidden(_) => problem,
            Self::WrongAddress(_) | Self::Misconfigured(_) => problem,
            _ => Problem { remedy: "try again, and see `confabctl doctor`".into(), ..problem },
        }
    }
}
