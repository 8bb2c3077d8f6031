//! A connection to one broker, on which requests take turns.

use std::ops::RangeInclusive;
use std::time::Duration;
use std::{fmt, io};

use bytes::{Bytes, BytesMut};
use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::{self, ApiKey, RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion};
use tidewatch_engine::kafka::{Tls, Topic};
use tidewatch_net::tls::{roots, system_roots, trusting};
use tidewatch_types::{Error, Result, SqlState};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;

use super::{check, garbled, lasting, passing, sasl};
use crate::tls;

/// Above what a broker takes in one request unless it is told otherwise, and so above any batch.
const LONGEST_ANSWER: usize = 128 << 20;
/// A server that is no broker, or that expects TLS, gives itself away by the length of its first answer.
const LONGEST_GREETING: usize = 64 << 10;

/// A request, with the versions of it that we can speak.
pub trait Call: Encodable + HeaderVersion {
    const KEY: ApiKey;
    const VERSIONS: RangeInclusive<i16>;
    type Answer: Decodable + HeaderVersion;
}

macro_rules! calls {
    ($($key:ident $versions:expr, $request:ident $answer:ident;)*) => {$(
        impl Call for messages::$request {
            const KEY: ApiKey = ApiKey::$key;
            const VERSIONS: RangeInclusive<i16> = $versions;
            type Answer = messages::$answer;
        }
    )*};
}

// Each range overlaps those of Kafka 1.0 and Kafka 4. Later fetches and produces name a topic only by its id.
calls! {
    ApiVersions 0..=0, ApiVersionsRequest ApiVersionsResponse;
    SaslHandshake 1..=1, SaslHandshakeRequest SaslHandshakeResponse;
    SaslAuthenticate 0..=1, SaslAuthenticateRequest SaslAuthenticateResponse;
    Metadata 1..=12, MetadataRequest MetadataResponse;
    ListOffsets 2..=3, ListOffsetsRequest ListOffsetsResponse;
    Fetch 4..=11, FetchRequest FetchResponse;
    Produce 3..=8, ProduceRequest ProduceResponse;
}

trait Socket: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Socket for T {}

/// Opens connections to a topic's brokers.
pub struct Dialer {
    pub topic: Topic,
    tls: Option<TlsConnector>,
}

/// After a call has failed or been cancelled, it is of no more use.
pub struct Connection {
    socket: Box<dyn Socket>,
    /// For messages.
    name: String,
    pub timeout: Duration,
    /// Empty until the broker has said.
    versions: Vec<ApiVersion>,
    last_id: i32,
}

impl Dialer {
    pub fn new(topic: &Topic) -> Result<Self> {
        Ok(Self { topic: topic.clone(), tls: topic.tls.as_ref().map(connector).transpose()? })
    }

    pub async fn dial(&self, host: &str, port: u16) -> Result<Connection> {
        let (name, timeout) = (format!("broker {host}:{port}"), Duration::from_micros(self.topic.timeout as u64));
        let socket = within(timeout, &name, self.open(host, port)).await?;
        let mut connection = Connection { socket, name, timeout, versions: Vec::new(), last_id: 0 };
        let greeting = connection.call_at(0, &messages::ApiVersionsRequest::default(), Duration::ZERO).await;
        let greeting = greeting.map_err(|error| match self.tls {
            None => error.with_hint("If it expects TLS, set tls = true."),
            Some(_) => error,
        })?;
        check(greeting.error_code, || connection.name.clone())?;
        connection.versions = greeting.api_keys;
        if let Some(login) = &self.topic.login {
            sasl::sign_in(&mut connection, login).await?;
        }
        Ok(connection)
    }

    async fn open(&self, host: &str, port: u16) -> io::Result<Box<dyn Socket>> {
        let stream = TcpStream::connect((host, port)).await?;
        stream.set_nodelay(true)?;
        let Some(tls) = &self.tls else { return Ok(Box::new(stream)) };
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let secured = tls.connect(name, stream).await;
        Ok(Box::new(secured.map_err(|cause| io::Error::other(format!("TLS failed: {cause}")))?))
    }
}

/// The files are read each time, so that a renewed certificate is picked up on reconnecting.
fn connector(Tls { ca_file, identity }: &Tls) -> Result<TlsConnector> {
    let named = ca_file.as_deref().map(tls::certificates).transpose()?;
    tls::finish(trusting(named.map_or_else(system_roots, roots)), identity.as_ref())
}

impl fmt::Display for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl Connection {
    /// The latest version of a request that both sides speak.
    pub fn version<C: Call>(&self) -> Result<i16> {
        let offered = self.versions.iter().find(|it| it.api_key == C::KEY as i16);
        let shared =
            offered.and_then(|it| C::VERSIONS.rev().find(|ours| (it.min_version..=it.max_version).contains(ours)));
        shared.ok_or_else(|| lasting(format!("{self} takes no {:?} request, in any version that we speak", C::KEY)))
    }

    pub async fn call<C: Call>(&mut self, request: &C) -> Result<C::Answer> {
        self.call_patiently(request, Duration::ZERO).await
    }

    /// For a request that the broker may rightly hold for as long as `wait`.
    pub async fn call_patiently<C: Call>(&mut self, request: &C, wait: Duration) -> Result<C::Answer> {
        self.call_at(self.version::<C>()?, request, wait).await
    }

    async fn call_at<C: Call>(&mut self, version: i16, request: &C, wait: Duration) -> Result<C::Answer> {
        self.last_id = self.last_id.wrapping_add(1);
        let header = RequestHeader::default()
            .with_request_api_key(C::KEY as i16)
            .with_request_api_version(version)
            .with_correlation_id(self.last_id)
            .with_client_id(Some("tidewatch".into()));
        let mut frame = BytesMut::zeroed(4);
        let encoded = header.encode(&mut frame, C::header_version(version));
        let encoded = encoded.and_then(|()| request.encode(&mut frame, version));
        encoded.map_err(|cause| Error::new(SqlState::INTERNAL_ERROR, format!("internal error: {cause}")))?;
        let length = (frame.len() - 4) as u32;
        frame[..4].copy_from_slice(&length.to_be_bytes());

        let longest = if self.versions.is_empty() { LONGEST_GREETING } else { LONGEST_ANSWER };
        let mut answer = within(self.timeout + wait, &self.name, exchange(&mut self.socket, &frame, longest)).await?;
        let header = ResponseHeader::decode(&mut answer, C::Answer::header_version(version)).map_err(garbled)?;
        if header.correlation_id != self.last_id {
            return Err(garbled("it answers another request"));
        }
        C::Answer::decode(&mut answer, version).map_err(garbled)
    }
}

async fn exchange(socket: &mut Box<dyn Socket>, request: &[u8], longest: usize) -> io::Result<Bytes> {
    socket.write_all(request).await?;
    socket.flush().await?;
    let length = socket.read_u32().await? as usize;
    if length > longest {
        return Err(io::Error::other("its answer is too long to be Kafka's"));
    }
    let mut answer = Vec::with_capacity(length);
    if socket.take(length as u64).read_to_end(&mut answer).await? < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(answer.into())
}

async fn within<T>(time: Duration, broker: &str, work: impl Future<Output = io::Result<T>>) -> Result<T> {
    match tokio::time::timeout(time, work).await {
        Ok(Ok(outcome)) => Ok(outcome),
        Ok(Err(cause)) if cause.kind() == io::ErrorKind::UnexpectedEof => {
            Err(passing(format!("{broker} closed the connection")))
        }
        Ok(Err(cause)) => Err(passing(format!("could not reach {broker}: {cause}"))),
        Err(_) => Err(lasting(format!("{broker} did not answer within {time:?}"))),
    }
}
