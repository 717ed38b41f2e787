//! A company's TLS in front of a stand-in backend, on loopback, with a CA that nobody trusts.
//! It takes direct connections, and also serves as a proxy that opens what passes through it.

use std::{io, path::PathBuf, sync::Arc};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpStream},
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::aws_lc_rs,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};

use crate::{Backend, Ran, Sandbox, server::Server};

const MAKE_CERTIFICATES: &str = "
    new='openssl req -newkey rsa:2048 -nodes -days 30'
    $new -x509 -subj /CN=Company -keyout ca.key -out ca.pem &&
    $new -subj /CN=confab.test -keyout server.key -out server.csr &&
    printf 'subjectAltName=DNS:confab.test,IP:127.0.0.1\\nextendedKeyUsage=serverAuth\\n' > names &&
    openssl x509 -req -sha256 -days 30 -in server.csr -CA ca.pem -CAkey ca.key -set_serial 1 \
        -extfile names -out server.pem";

/// Dropping it stops it.
pub struct Gateway {
    /// Its certificate is for 127.0.0.1 and `confab.test`.
    pub address: String,
    pub ca_file: PathBuf,
    tunnels: Arc<Mutex<Vec<String>>>,
    _server: Server,
}

impl Gateway {
    pub fn start(sandbox: &Sandbox, backend: &Backend) -> Self {
        let dir = &sandbox.bin;
        Ran::of(sandbox.command("sh").current_dir(dir).args(["-c", MAKE_CERTIFICATES]), b"").ok();
        let chain = vec![CertificateDer::from_pem_file(dir.join("server.pem")).unwrap()];
        let key = PrivateKeyDer::from_pem_file(dir.join("server.key")).unwrap();
        let builder = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions().unwrap();
        let config = builder.with_no_client_auth().with_single_cert(chain, key);
        let tunnels = Arc::default();
        let relay = Relay {
            tls: Arc::new(config.unwrap()).into(),
            backend: backend.url().replace("http://", ""),
            tunnels: Arc::clone(&tunnels),
        };
        let server = Server::start_with(|listener: TcpListener| async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay.clone().run(client));
            }
        });
        Self {
            address: server.address.to_string(),
            ca_file: dir.join("ca.pem"),
            tunnels,
            _server: server,
        }
    }

    /// The head of each `CONNECT` request.
    pub fn tunnels(&self) -> Vec<String> {
        self.tunnels.lock().clone()
    }
}

#[derive(Clone)]
struct Relay {
    tls: TlsAcceptor,
    backend: String,
    tunnels: Arc<Mutex<Vec<String>>>,
}

impl Relay {
    async fn run(self, mut client: TcpStream) -> io::Result<(u64, u64)> {
        let mut first = [0];
        client.peek(&mut first).await?;
        if first == *b"C" {
            let mut head = String::new();
            while !head.ends_with("\r\n\r\n") {
                head.push(client.read_u8().await?.into());
            }
            self.tunnels.lock().push(head);
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        }
        let mut client = self.tls.accept(client).await?;
        copy_bidirectional(&mut client, &mut TcpStream::connect(self.backend).await?).await
    }
}
