//! An HTTP/1.1 client that keeps connections alive, follows no redirect and can be kept to public addresses.

use std::net::SocketAddr;
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tidewatch_engine::outbox::{Outcome, Webhook};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto};
use url::{Host, Origin, Url};

use super::pool::Pool;
use super::{Attempt, failed, guard, within};

/// For a response's head, and again for its body.
const MOST_RESPONSE_BYTES: usize = 64 << 10;
const LONGEST_BODY: Duration = Duration::from_secs(1);
/// How long one of a host's addresses may take to answer, when there is another to try.
const CONNECT_PATIENCE: Duration = Duration::from_secs(3);

static SYSTEM_ROOTS: LazyLock<RootCertStore> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots
});

type Connection = SendRequest<Full<Bytes>>;

pub struct Client {
    settings: Webhook,
    tls: OnceLock<TlsConnector>,
    pub idle: Pool<Origin, Connection>,
}

impl Client {
    pub fn new(settings: Webhook) -> Self {
        Self { settings, tls: OnceLock::new(), idle: Pool::new() }
    }

    /// `url` is an `http` or `https` one.
    pub async fn send(&self, url: &Url, request: Request<Full<Bytes>>) -> Attempt<StatusCode> {
        let origin = url.origin();
        let (mut connection, response) = within(self.settings.timeout, self.exchange(url, &origin, request)).await?;
        let status = response.status();
        // The body is read only so that the connection can be used again.
        let body = Limited::new(response.into_body(), MOST_RESPONSE_BYTES).collect();
        if timeout(LONGEST_BODY, async { body.await.is_ok() && connection.ready().await.is_ok() }).await == Ok(true) {
            self.idle.put(origin, connection);
        }
        Ok(status)
    }

    async fn exchange(
        &self,
        url: &Url,
        origin: &Origin,
        request: Request<Full<Bytes>>,
    ) -> Attempt<(Connection, Response<Incoming>)> {
        // The receiver may have closed an idle connection, which is no failure of this message.
        if let Some(mut connection) = self.idle.take(origin)
            && let Ok(response) = connection.send_request(request.clone()).await
        {
            return Ok((connection, response));
        }
        let mut connection = Box::pin(self.connect(url)).await?;
        let response = connection.send_request(request).await.map_err(|cause| failed("get a response", cause))?;
        Ok((connection, response))
    }

    async fn connect(&self, url: &Url) -> Attempt<Connection> {
        let host = match url.host() {
            Some(Host::Ipv6(address)) => address.to_string(),
            _ => url.host_str().unwrap_or_default().into(),
        };
        let addresses = self.resolve(&host, url.port_or_known_default().unwrap_or_default()).await?;
        let stream = open(&addresses).await.map_err(|cause| failed(format_args!("connect to {host}"), cause))?;
        if url.scheme() == "http" {
            return handshake(stream).await;
        }
        let name = ServerName::try_from(host).map_err(|cause| failed("start TLS", cause))?;
        handshake(self.tls()?.connect(name, stream).await.map_err(|cause| failed("start TLS", cause))?).await
    }

    /// A name is looked up once, so the addresses that are checked are those that are connected to.
    async fn resolve(&self, host: &str, port: u16) -> Attempt<Vec<SocketAddr>> {
        let found = lookup_host((host, port)).await.map_err(|cause| failed(format_args!("resolve {host}"), cause))?;
        let addresses: Vec<_> = found.collect();
        if self.settings.allow_private || addresses.iter().all(|address| guard::is_public(address.ip())) {
            return Ok(addresses);
        }
        Err(Outcome::Refused(format!("{host} is not a public address, and the channel lacks allow_private = true")))
    }

    fn tls(&self) -> Attempt<&TlsConnector> {
        if let Some(tls) = self.tls.get() {
            return Ok(tls);
        }
        let mut roots = SYSTEM_ROOTS.clone();
        if let Some(path) = &self.settings.ca_file {
            let read = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
            roots.add_parsable_certificates(read.map_err(|cause| failed(format_args!("read {path}"), cause))?);
        }
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but needs no C build system")]
        let config = ClientConfig::builder_with_provider(crypto::ring::default_provider().into());
        let config = config.with_safe_default_protocol_versions().map_err(|cause| failed("start TLS", cause))?;
        Ok(self.tls.get_or_init(|| Arc::new(config.with_root_certificates(roots).with_no_client_auth()).into()))
    }
}

async fn open(addresses: &[SocketAddr]) -> std::io::Result<TcpStream> {
    let (last, others) = addresses.split_last().ok_or(std::io::ErrorKind::AddrNotAvailable)?;
    let connect = async |address: SocketAddr| {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true).map(|()| stream)
    };
    for address in others {
        if let Ok(Ok(stream)) = timeout(CONNECT_PATIENCE, connect(*address)).await {
            return Ok(stream);
        }
    }
    connect(*last).await
}

async fn handshake(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) -> Attempt<Connection> {
    let started = http1::Builder::new().max_buf_size(MOST_RESPONSE_BYTES).handshake(TokioIo::new(stream)).await;
    let (connection, driver) = started.map_err(|cause| failed("start HTTP", cause))?;
    tokio::spawn(driver);
    Ok(connection)
}
