//! An HTTP/1.1 client that keeps connections alive, follows no redirect and can be kept to public addresses.

use std::fmt::Display;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{AUTHORIZATION, HOST, USER_AGENT};
use hyper::http::request::Builder;
use hyper::http::response::Parts;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName};
use url::{Host, Origin, Position, Url};

use crate::{Pool, guard, tls};

const AGENT: &str = concat!("tidewatch/", env!("CARGO_PKG_VERSION"));
const LONGEST_HEAD: usize = 64 << 10;
/// How long one of a host's addresses may take to answer, when there is another to try.
const CONNECT_PATIENCE: Duration = Duration::from_secs(3);

type Connection = SendRequest<Full<Bytes>>;

/// No message has more of a URL than its host, for the rest may be secret.
#[derive(Debug)]
pub enum Failure {
    /// The host has an address that is not public.
    Private(String),
    /// The request cannot be written.
    Invalid(String),
    TooLong,
    /// It may pass.
    Failed(String),
}

type Attempt<T> = Result<T, Failure>;

pub struct Client {
    allow_private: bool,
    /// Certificates to trust besides the system's.
    ca_file: Option<String>,
    tls: OnceLock<TlsConnector>,
    idle: Pool<Origin, Connection>,
}

/// A response whose head has come.
pub struct Reply<'a> {
    pub head: Parts,
    body: Incoming,
    connection: Connection,
    origin: Origin,
    client: &'a Client,
}

impl Reply<'_> {
    /// Once it is read, the connection can be used again.
    pub async fn body(mut self, most_bytes: usize) -> Attempt<Bytes> {
        let body = Limited::new(self.body, most_bytes).collect().await.map_err(|cause| {
            match cause.is::<LengthLimitError>() {
                true => Failure::TooLong,
                false => failed("read the response", cause),
            }
        })?;
        if self.connection.ready().await.is_ok() {
            self.client.idle.put(self.origin, self.connection);
        }
        Ok(body.to_bytes())
    }
}

impl Client {
    pub fn new(allow_private: bool, ca_file: Option<String>) -> Self {
        Self { allow_private, ca_file, tls: OnceLock::new(), idle: Pool::default() }
    }

    /// `url` is an `http` or `https` one. Any user and password in it are sent, unless `request` has its own authorization.
    pub async fn send(&self, url: &Url, request: Builder, body: Bytes) -> Attempt<Reply<'_>> {
        let mut request = request.uri(&url[Position::BeforePath..Position::AfterQuery]);
        let host = &url[Position::BeforeHost..Position::AfterPort];
        for (name, usual) in
            [(HOST, Some(host)), (USER_AGENT, Some(AGENT)), (AUTHORIZATION, authorization(url).as_deref())]
        {
            if let Some(usual) = usual.filter(|_| request.headers_ref().is_some_and(|set| !set.contains_key(&name))) {
                request = request.header(name, usual);
            }
        }
        let invalid = |cause| Failure::Invalid(format!("could not make the request: {cause}"));
        let (request, origin) = (request.body(body.into()).map_err(invalid)?, url.origin());
        let (connection, response) = self.exchange(url, &origin, request).await?;
        let (head, body) = response.into_parts();
        Ok(Reply { head, body, connection, origin, client: self })
    }

    /// Closes the connections that have long been idle.
    pub fn tidy(&self) {
        self.idle.tidy();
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
        if self.allow_private || addresses.iter().all(|address| guard::is_public(address.ip())) {
            return Ok(addresses);
        }
        Err(Failure::Private(host.into()))
    }

    fn tls(&self) -> Attempt<&TlsConnector> {
        if let Some(tls) = self.tls.get() {
            return Ok(tls);
        }
        let mut roots = tls::SYSTEM_ROOTS.clone();
        if let Some(path) = &self.ca_file {
            let read = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
            roots.add_parsable_certificates(read.map_err(|cause| failed(format_args!("read {path}"), cause))?);
        }
        Ok(self.tls.get_or_init(|| Arc::new(tls::trusting(roots).with_no_client_auth()).into()))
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
    let started = http1::Builder::new().max_buf_size(LONGEST_HEAD).handshake(TokioIo::new(stream)).await;
    let (connection, driver) = started.map_err(|cause| failed("start HTTP", cause))?;
    tokio::spawn(driver);
    Ok(connection)
}

/// For a URL with a user's name and password.
fn authorization(url: &Url) -> Option<String> {
    (!url.username().is_empty() || url.password().is_some()).then(|| {
        let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        format!("Basic {}", BASE64_STANDARD.encode(percent_decode_str(&login).collect::<Vec<_>>()))
    })
}

fn failed(doing: impl Display, cause: impl Display) -> Failure {
    Failure::Failed(format!("could not {doing}: {cause}"))
}
