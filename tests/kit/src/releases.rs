//! A release host on loopback, whose releases the project's own script signs.

use std::{
    env::consts::{ARCH, OS},
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use axum::{
    Router,
    extract::Request,
    http::StatusCode,
    response::{IntoResponse, Redirect},
};
use parking_lot::Mutex;

use crate::{Ran, Sandbox, repository, server::Server};

/// Like a real one, it answers each request with a redirect to the file.
pub struct ReleaseHost {
    /// What it serves.
    pub dir: PathBuf,
    /// The public key, as the config takes it.
    pub key: String,
    /// Where the redirects lead.
    pub files_at: Arc<Mutex<String>>,
    /// The method, the target and the headers of each request.
    pub requests: Arc<Mutex<Vec<String>>>,
    private_key: PathBuf,
    server: Server,
}

/// The archive's name without its ending, and the folder in it.
pub fn stem(version: &str) -> String {
    format!("confab-{version}-{ARCH}-{OS}")
}

impl ReleaseHost {
    pub fn start(sandbox: &Sandbox) -> Self {
        let dir = tempfile::tempdir_in(&sandbox.bin).unwrap().keep();
        let private_key = dir.with_added_extension("pem");
        let make =
            r#"openssl genpkey -algorithm ed25519 -out "$0" && openssl pkey -in "$0" -pubout"#;
        let public = Ran::of(sandbox.with_tools("sh").args(["-c", make]).arg(&private_key), b"");
        let key = public.ok().lines().nth(1).unwrap().into();

        let files_at = Arc::new(Mutex::new("/files".to_owned()));
        let requests = Arc::new(Mutex::new(Vec::new()));
        let shared = (dir.clone(), files_at.clone(), requests.clone());
        let answer = move |request: Request| async move {
            let (dir, files_at, requests) = shared;
            let (method, uri) = (request.method(), request.uri());
            requests.lock().push(format!("{method} {uri} {:?}", request.headers()));
            match uri.path().rsplit_once('/').unwrap_or_default() {
                ("/files", name) => {
                    fs::read(dir.join(name)).map_err(|_| StatusCode::NOT_FOUND).into_response()
                }
                (_, name) => {
                    Redirect::temporary(&format!("{}/{name}", files_at.lock())).into_response()
                }
            }
        };
        let server = Server::start(Router::new().fallback(answer));
        Self { dir, key, files_at, requests, private_key, server }
    }

    pub fn origin(&self) -> String {
        format!("http://{}", self.server.address)
    }

    pub fn url(&self) -> String {
        format!("{}/releases/latest/download", self.origin())
    }

    /// Makes this the sandbox's release source.
    pub fn configure(&self, sandbox: &Sandbox) {
        sandbox.configure(|config| {
            (config["release_url"], config["release_key"]) =
                (self.url().into(), self.key.clone().into());
        });
    }

    pub fn archive(&self, version: &str) -> PathBuf {
        self.dir.join(format!("{}.tar.gz", stem(version)))
    }

    /// Publishes `folder`, which is named by [`stem`], in place of any earlier release.
    pub fn publish(&self, sandbox: &Sandbox, folder: &Path) {
        let pack = r#"rm -f "$0"/* && cd "$1/.." && tar -czf "$0/${1##*/}.tar.gz" "${1##*/}""#;
        Ran::of(sandbox.command("sh").args(["-c", pack]).arg(&self.dir).arg(folder), b"").ok();
        self.sign(sandbox);
    }

    /// Lists and signs the archives in `dir`.
    pub fn sign(&self, sandbox: &Sandbox) {
        let mut script = sandbox.with_tools(repository().join("packaging/sign.sh"));
        Ran::of(script.arg(&self.dir).arg(&self.private_key), b"").ok();
    }

    pub fn requests_for(&self, text: &str) -> usize {
        self.requests.lock().iter().filter(|request| request.contains(text)).count()
    }
}
