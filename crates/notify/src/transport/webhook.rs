//! Posts a message as JSON to its device's URL, signed as Standard Webhooks says.

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use bytes::Bytes;
use http_body_util::Full;
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HOST, USER_AGENT};
use hyper::{Request, StatusCode};
use percent_encoding::percent_decode_str;
use ring::hmac;
use tidewatch_engine::outbox::{Limits, Message, Outcome, Secret, Webhook};
use url::{Position, Url};

use super::http::Client;
use super::{Attempt, Carrier, check_header};
use crate::format::{Content, envelope};

const AGENT: &str = concat!("tidewatch/", env!("CARGO_PKG_VERSION"));
const RESERVED: &[&str] = &[
    "connection",
    "content-encoding",
    "content-length",
    "content-type",
    "expect",
    "host",
    "transfer-encoding",
    "upgrade",
    "webhook-",
];

pub struct Poster {
    client: Client,
    key: Option<hmac::Key>,
}

impl Poster {
    pub fn new(settings: Webhook) -> Self {
        Self { key: settings.secret.as_ref().map(key), client: Client::new(settings) }
    }

    fn request(&self, url: &Url, message: &Message, content: Content) -> Attempt<Request<Full<Bytes>>> {
        let mut body = Vec::with_capacity(256 + content.body.len());
        envelope(message, &content, &mut body);
        // The receiver compares this with its own clock, so it is never the database's.
        let now = jiff::Timestamp::now().as_second();
        let mut request = Request::post(&url[Position::BeforePath..Position::AfterQuery])
            .header(HOST, &url[Position::BeforeHost..Position::AfterPort])
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", message.id)
            .header("webhook-timestamp", now);
        if let Some(key) = &self.key {
            request = request.header("webhook-signature", signature(key, &format!("{}.{now}.", message.id), &body));
        }
        for (name, value) in content.headers {
            check_header(&name, RESERVED)?;
            request = request.header(name, value.into_bytes());
        }
        for (name, usual) in [(USER_AGENT, Some(AGENT)), (AUTHORIZATION, authorization(url).as_deref())] {
            if let Some(usual) = usual.filter(|_| request.headers_ref().is_some_and(|set| !set.contains_key(&name))) {
                request = request.header(name, usual);
            }
        }
        request.body(body.into()).map_err(|cause| Outcome::Refused(format!("could not make the request: {cause}")))
    }
}

impl Carrier for Poster {
    const LIMITS: Limits = Limits { per_host: 32, per_address: 16 };

    async fn send(&self, message: &Message, content: Content) -> Attempt {
        let url = Url::parse(&message.address).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| Outcome::Refused("the address is not an http or https URL".into()))?;
        let answered = |status| format!("the receiver answered {status}");
        match self.client.send(&url, self.request(&url, message, content)?).await? {
            status if status.is_success() => Ok(()),
            StatusCode::GONE => Err(Outcome::Refused(answered(StatusCode::GONE))),
            status => Err(Outcome::Failed(answered(status))),
        }
    }

    fn tidy(&self) {
        self.client.idle.tidy();
    }
}

fn key(secret: &Secret) -> hmac::Key {
    let encoded = secret.reveal().strip_prefix("whsec_");
    let decoded = encoded.and_then(|encoded| BASE64_STANDARD_NO_PAD.decode(encoded.trim_end_matches('=')).ok());
    hmac::Key::new(hmac::HMAC_SHA256, decoded.as_deref().unwrap_or(secret.reveal().as_bytes()))
}

fn signature(key: &hmac::Key, prefix: &str, body: &[u8]) -> String {
    let mut signing = hmac::Context::with_key(key);
    signing.update(prefix.as_bytes());
    signing.update(body);
    format!("v1,{}", BASE64_STANDARD.encode(signing.sign()))
}

/// For a URL with a user's name and password.
fn authorization(url: &Url) -> Option<String> {
    (!url.username().is_empty() || url.password().is_some()).then(|| {
        let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        format!("Basic {}", BASE64_STANDARD.encode(percent_decode_str(&login).collect::<Vec<_>>()))
    })
}
