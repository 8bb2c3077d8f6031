//! Posts a message as JSON to its device's URL, signed as Standard Webhooks says.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use hyper::header::CONTENT_TYPE;
use hyper::http::request::Builder;
use hyper::{Method, StatusCode};
use ring::hmac;
use tidewatch_engine::outbox::{Limits, Message, Outcome, Secret, Webhook};
use tidewatch_net::http::{Client, Failure};
use url::Url;

use super::{Attempt, Carrier, check_header, within};
use crate::format::{Content, envelope};

/// A response's body is read only so that the connection can be used again, and is worth no more than this.
const MOST_BODY_BYTES: usize = 64 << 10;
const LONGEST_BODY: Duration = Duration::from_secs(1);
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
    timeout: i64,
}

impl Poster {
    pub fn new(settings: Webhook) -> Self {
        let Webhook { secret, allow_private, ca_file, timeout } = settings;
        Self { client: Client::new(allow_private, ca_file), key: secret.as_ref().map(key), timeout }
    }

    fn request(&self, message: &Message, content: Content) -> Attempt<(Builder, Vec<u8>)> {
        let mut body = Vec::with_capacity(256 + content.body.len());
        envelope(message, &content, &mut body);
        // The receiver compares this with its own clock, so it is never the database's.
        let now = jiff::Timestamp::now().as_second();
        let mut request = Builder::new()
            .method(Method::POST)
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
        Ok((request, body))
    }
}

impl Carrier for Poster {
    const LIMITS: Limits = Limits { per_host: 32, per_address: 16 };

    async fn send(&self, message: &Message, content: Content) -> Attempt {
        let url = Url::parse(&message.address).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| Outcome::Refused("the address is not an http or https URL".into()))?;
        let answered = |status| format!("the receiver answered {status}");
        let (request, body) = self.request(message, content)?;
        let reply =
            within(self.timeout, async { self.client.send(&url, request, body.into()).await.map_err(outcome) }).await?;
        let status = reply.head.status;
        tokio::time::timeout(LONGEST_BODY, reply.body(MOST_BODY_BYTES)).await.ok();
        match status {
            status if status.is_success() => Ok(()),
            StatusCode::GONE => Err(Outcome::Refused(answered(StatusCode::GONE))),
            status => Err(Outcome::Failed(answered(status))),
        }
    }

    fn tidy(&self) {
        self.client.tidy();
    }
}

fn outcome(failure: Failure) -> Outcome {
    match failure {
        Failure::Private(host) => {
            Outcome::Refused(format!("{host} is not a public address, and the channel lacks allow_private = true"))
        }
        Failure::Invalid(cause) => Outcome::Refused(cause),
        Failure::TooLong => Outcome::Failed("the response is too long".into()),
        Failure::Failed(cause) => Outcome::Failed(cause),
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
