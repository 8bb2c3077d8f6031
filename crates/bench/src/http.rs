//! One HTTP connection to Tidewatch. The server closes it after ten idle seconds.

use anyhow::{Result, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::Request;
use hyper::body::Incoming;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper::http::request::Builder;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use crate::servers::Tidewatch;

pub const JSON: &str = "application/json";
pub const JSON_LINES: &str = "application/x-ndjson";

pub struct Http {
    sender: SendRequest<Full<Bytes>>,
    authorization: String,
}

impl Http {
    pub async fn connect(server: &Tidewatch) -> Result<Self> {
        let stream = TcpStream::connect(&server.http).await?;
        stream.set_nodelay(true)?;
        let (sender, connection) = handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        let pair = STANDARD.encode(format!("admin:{}", server.password));
        Ok(Self { sender, authorization: format!("Basic {pair}") })
    }

    /// Gives the answer's body as it comes.
    pub async fn get(&mut self, path: &str) -> Result<Incoming> {
        self.send(Request::get(path), Bytes::new()).await
    }

    /// Gives the whole answer. `key` is an `Idempotency-Key`.
    pub async fn post(&mut self, path: &str, media_type: &str, key: Option<usize>, body: Bytes) -> Result<Bytes> {
        let mut request = Request::post(path).header("content-type", media_type);
        if let Some(key) = key {
            request = request.header("idempotency-key", key);
        }
        Ok(self.send(request, body).await?.collect().await?.to_bytes())
    }

    async fn send(&mut self, request: Builder, body: Bytes) -> Result<Incoming> {
        let request = request.header("host", "localhost").header("authorization", &self.authorization);
        self.sender.ready().await?;
        let (head, body) = self.sender.send_request(request.body(Full::new(body))?).await?.into_parts();
        if !head.status.is_success() {
            bail!("the server answered {}: {:?}", head.status, body.collect().await?.to_bytes());
        }
        Ok(body)
    }
}
