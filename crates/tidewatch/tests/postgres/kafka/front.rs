//! Stands before a mock cluster of one broker, and adds what that lacks: TLS, SASL, and mishaps on request.

use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Decodable, Encodable, decode_request_header_from_buffer};
use ring::{digest, hmac, pbkdf2};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, JoinSet};
use tokio_rustls::TlsAcceptor;

use super::{Kcat, Mock};

pub const USER: &str = "ann,=x";
const MECHANISMS: [&str; 3] = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"];

pub struct Front {
    pub kcat: Kcat,
    rules: Arc<Mutex<Rules>>,
    task: JoinHandle<()>,
}

#[derive(Default)]
pub struct Rules {
    /// With one, a client must sign in.
    pub password: Option<String>,
    /// Hangs up on every request.
    pub is_down: bool,
    /// How many of a topic's last partitions do not exist yet.
    pub hidden_partitions: i32,
    /// A partition whose records are not given, though its end is.
    pub stalled: Option<i32>,
    /// How many fetches are yet to be told that the leader has moved.
    pub moves: usize,
    /// How many produce requests are yet to take effect and get no answer.
    pub unanswered: usize,
}

impl Front {
    pub async fn start(mock: &Mock, tls: Option<TlsAcceptor>) -> Self {
        let (listener, broker) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), mock.address());
        let (own, rules) = (listener.local_addr().unwrap(), Arc::<Mutex<Rules>>::default());
        let (shared, mut visits) = (rules.clone(), JoinSet::new());
        let task = tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let (visit, tls) = (Visit { own, rules: shared.clone(), stage: Stage::Stranger }, tls.clone());
                visits.spawn(async move {
                    socket.set_nodelay(true)?;
                    match tls {
                        Some(tls) => visit.serve(tls.accept(socket).await?, broker).await,
                        None => visit.serve(socket, broker).await,
                    }
                });
            }
        });
        Self { kcat: Kcat { brokers: own.to_string(), settings: Vec::new() }, rules, task }
    }

    pub fn rules(&self) -> MutexGuard<'_, Rules> {
        self.rules.lock().unwrap()
    }
}

impl Drop for Front {
    fn drop(&mut self) {
        self.task.abort();
    }
}

struct Visit {
    own: SocketAddr,
    rules: Arc<Mutex<Rules>>,
    stage: Stage,
}

enum Stage {
    Stranger,
    Chosen(String),
    /// The mechanism, and what has been said.
    Challenged(String, String),
    Known,
}

impl Visit {
    async fn serve(mut self, mut client: impl AsyncRead + AsyncWrite + Unpin, broker: SocketAddr) -> Result<()> {
        let mut broker = TcpStream::connect(broker).await?;
        broker.set_nodelay(true)?;
        loop {
            let request = read(&mut client).await?;
            let mut body = request.clone();
            let header = decode_request_header_from_buffer(&mut body)?;
            let (key, version) = (ApiKey::try_from(header.request_api_key).unwrap(), header.request_api_version);
            let (is_down, password) = self.rules.lock().map(|it| (it.is_down, it.password.clone())).unwrap();
            ensure!(!is_down);
            let answer = match (key, password) {
                (ApiKey::SaslHandshake, _) => {
                    self.stage = Stage::Chosen(SaslHandshakeRequest::decode(&mut body, version)?.mechanism.to_string());
                    encode(
                        &SaslHandshakeResponse::default().with_mechanisms(MECHANISMS.map(Into::into).into()),
                        version,
                    )
                }
                (ApiKey::SaslAuthenticate, Some(password)) => {
                    let said = SaslAuthenticateRequest::decode(&mut body, version)?.auth_bytes;
                    let answer = match self.authenticate(str::from_utf8(&said)?, &password) {
                        Ok(reply) => SaslAuthenticateResponse::default().with_auth_bytes(reply.into()),
                        Err(_) => SaslAuthenticateResponse::default()
                            .with_error_code(ResponseError::SaslAuthenticationFailed.code())
                            .with_error_message(Some("Authentication failed".into())),
                    };
                    encode(&answer, version)
                }
                (_, password) => {
                    ensure!(key == ApiKey::ApiVersions || password.is_none() || matches!(self.stage, Stage::Known));
                    write(&mut broker, &request).await?;
                    self.alter(key, version, read(&mut broker).await?.slice(4..))?
                }
            };
            write(&mut client, &[&header.correlation_id.to_be_bytes()[..], &answer].concat()).await?;
        }
    }

    fn alter(&self, key: ApiKey, version: i16, mut answer: Bytes) -> Result<Bytes> {
        let rules = &mut *self.rules.lock().unwrap();
        let spend = |count: &mut usize| std::mem::replace(count, count.saturating_sub(1)) > 0;
        Ok(match key {
            // The mock refuses later versions.
            ApiKey::ApiVersions if version <= 2 => {
                let mut answer = ApiVersionsResponse::decode(&mut answer, version)?;
                let offer = |key| ApiVersion::default().with_api_key(key as i16).with_max_version(1);
                answer.api_keys.extend([ApiKey::SaslHandshake, ApiKey::SaslAuthenticate].map(offer));
                encode(&answer, version)
            }
            ApiKey::Metadata => {
                let mut answer = MetadataResponse::decode(&mut answer, version)?;
                answer.brokers[0].port = self.own.port().into();
                let shown = 4 - rules.hidden_partitions;
                answer.topics.iter_mut().for_each(|topic| topic.partitions.retain(|it| it.partition_index < shown));
                encode(&answer, version)
            }
            ApiKey::Fetch => {
                let (mut answer, has_moved) = (FetchResponse::decode(&mut answer, version)?, spend(&mut rules.moves));
                for partition in answer.responses.iter_mut().flat_map(|topic| &mut topic.partitions) {
                    if has_moved {
                        partition.error_code = ResponseError::NotLeaderOrFollower.code();
                    }
                    if has_moved || rules.stalled == Some(partition.partition_index) {
                        partition.records = Some(Bytes::new());
                    }
                }
                encode(&answer, version)
            }
            _ => Some(answer).filter(|_| key != ApiKey::Produce || !spend(&mut rules.unanswered)).context("hung up")?,
        })
    }

    fn authenticate(&mut self, said: &str, password: &str) -> Result<String> {
        const SALT: &str = "pepper";
        match std::mem::replace(&mut self.stage, Stage::Stranger) {
            Stage::Chosen(mechanism) if mechanism == "PLAIN" => {
                ensure!(said == format!("\0{USER}\0{password}"));
                self.stage = Stage::Known;
                Ok(String::new())
            }
            Stage::Chosen(mechanism) => {
                let nonce = said.strip_prefix("n,,n=ann=2C=3Dx,r=").context("another user")?;
                let challenge = format!("r={nonce}more,s={},i=4096", BASE64_STANDARD.encode(SALT));
                self.stage = Stage::Challenged(mechanism, format!("{},{challenge}", &said[3..]));
                Ok(challenge)
            }
            Stage::Challenged(mechanism, earlier) => {
                let (mac, stretch) = match mechanism.as_str() {
                    "SCRAM-SHA-256" => (hmac::HMAC_SHA256, pbkdf2::PBKDF2_HMAC_SHA256),
                    _ => (hmac::HMAC_SHA512, pbkdf2::PBKDF2_HMAC_SHA512),
                };
                let sign = |key: &[u8], text: &str| hmac::sign(&hmac::Key::new(mac, key), text.as_bytes());
                let hash = |key: &[u8]| digest::digest(mac.digest_algorithm(), key).as_ref().to_vec();
                let mut salted = vec![0; mac.digest_algorithm().output_len()];
                pbkdf2::derive(
                    stretch,
                    NonZeroU32::new(4096).unwrap(),
                    SALT.as_bytes(),
                    password.as_bytes(),
                    &mut salted,
                );
                let (closing, proof) = said.rsplit_once(",p=").context("no proof")?;
                let (transcript, stored) = (format!("{earlier},{closing}"), hash(sign(&salted, "Client Key").as_ref()));
                let (proof, mask) = (BASE64_STANDARD.decode(proof)?, sign(&stored, &transcript));
                ensure!(hash(&proof.iter().zip(mask.as_ref()).map(|(a, b)| a ^ b).collect::<Vec<_>>()) == stored);
                self.stage = Stage::Known;
                Ok(format!("v={}", BASE64_STANDARD.encode(sign(sign(&salted, "Server Key").as_ref(), &transcript))))
            }
            Stage::Stranger | Stage::Known => anyhow::bail!("out of turn"),
        }
    }
}

fn encode(message: &impl Encodable, version: i16) -> Bytes {
    let mut bytes = Vec::new();
    message.encode(&mut bytes, version).unwrap();
    bytes.into()
}

async fn read(socket: &mut (impl AsyncRead + Unpin)) -> Result<Bytes> {
    let length = socket.read_u32().await?;
    ensure!(length < 1 << 24);
    let mut frame = vec![0; length as usize];
    socket.read_exact(&mut frame).await?;
    Ok(frame.into())
}

async fn write(socket: &mut (impl AsyncWrite + Unpin), frame: &[u8]) -> Result<()> {
    socket.write_all(&[&(frame.len() as u32).to_be_bytes(), frame].concat()).await?;
    Ok(socket.flush().await?)
}
