//! A receiver of webhooks.

use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{HeaderMap, Response};
use hyper_util::rt::TokioIo;
use tokio_rustls::TlsAcceptor;

use super::{Identity, Receiver};

#[derive(Clone, Debug)]
pub struct Request {
    /// With the query.
    pub path: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Request {
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    pub fn header(&self, name: &str) -> &str {
        std::str::from_utf8(self.headers[name].as_bytes()).unwrap()
    }

    /// Whether the Standard Webhooks reference library accepts it.
    pub fn is_signed_with(&self, secret: &str) -> bool {
        standardwebhooks::Webhook::new(secret).unwrap().verify(&self.body, &self.headers).is_ok()
    }
}

pub enum Answer {
    Status(u16),
    /// 200, with a body of this many bytes.
    Long(usize),
    /// 307, to `/elsewhere`.
    Redirect,
    /// A status, headers and a body.
    Whole(u16, Vec<(&'static str, &'static str)>, Bytes),
    Never,
}

impl Answer {
    async fn give(self) -> Response<Full<Bytes>> {
        let response = Response::builder();
        match self {
            Self::Status(status) => response.status(status).body(Full::default()).unwrap(),
            Self::Long(bytes) => response.body(vec![b'x'; bytes].into()).unwrap(),
            Self::Redirect => response.status(307).header("location", "/elsewhere").body(Full::default()).unwrap(),
            Self::Whole(status, headers, body) => {
                let response =
                    headers.into_iter().fold(response, |response, (name, value)| response.header(name, value));
                response.status(status).body(body.into()).unwrap()
            }
            Self::Never => std::future::pending().await,
        }
    }
}

impl Receiver<Request> {
    /// Keeps each request, whatever the answer.
    pub fn http(answer: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Self {
        Self::serve(None, Arc::new(answer))
    }

    pub fn https(identity: &Identity) -> Self {
        Self::https_with(identity, |_| Answer::Status(204))
    }

    pub fn https_with(identity: &Identity, answer: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Self {
        Self::serve(Some(identity.acceptor.clone()), Arc::new(answer))
    }

    /// `path` starts with a slash.
    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    fn serve(tls: Option<TlsAcceptor>, answer: Arc<dyn Fn(&Request) -> Answer + Send + Sync>) -> Self {
        Self::start(move |stream, received| {
            let (tls, answer) = (tls.clone(), answer.clone());
            let service = service_fn(move |request: hyper::Request<Incoming>| {
                let (answer, received) = (answer.clone(), received.clone());
                async move {
                    let (head, body) = request.into_parts();
                    let body = Bytes::copy_from_slice(&body.collect().await?.to_bytes());
                    let request = Request { path: head.uri.to_string(), headers: head.headers, body };
                    let answer = answer(&request);
                    received.send_modify(|all| all.push(request));
                    hyper::Result::Ok(answer.give().await)
                }
            });
            async move {
                let server = http1::Builder::new();
                match tls {
                    Some(tls) => {
                        server.serve_connection(TokioIo::new(tls.accept(stream).await.ok()?), service).await.ok()
                    }
                    None => server.serve_connection(TokioIo::new(stream), service).await.ok(),
                }
            }
        })
    }
}
