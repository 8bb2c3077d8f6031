//! One poll's exchange with the service. Its errors name the host, and nothing else of the request.

use std::time::Duration;

use hyper::body::Bytes;
use hyper::header::{
    ACCEPT_ENCODING, CONTENT_TYPE, ETAG, HeaderMap, HeaderName, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED,
    LOCATION, RETRY_AFTER,
};
use hyper::http::request::Builder;
use hyper::{Method, StatusCode};
use serde::{Deserialize, Serialize};
use tidewatch_engine::sources::{Poll, explain};
use tidewatch_net::http::{Client, Failure};
use tidewatch_types::{Error, Result, SqlState};
use url::Url;

use crate::batch::too_long;

const MOST_REDIRECTS: usize = 5;
const LONGEST_RETRY_AFTER: u64 = 3600;

pub struct Service<'a> {
    poll: &'a Poll,
    url: Url,
    client: Client,
}

/// What tells the service which version was last read.
#[derive(Default, Serialize, Deserialize)]
pub struct Validators {
    etag: Option<String>,
    last_modified: Option<String>,
}

pub enum Answer {
    Body(Bytes, Validators),
    NotModified,
}

pub struct Setback {
    pub error: Error,
    /// How long the service has asked to be left alone.
    pub retry_after: Duration,
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self { error, retry_after: Duration::ZERO }
    }
}

impl<'a> Service<'a> {
    pub fn new(poll: &'a Poll) -> Result<Self> {
        let url = Url::parse(poll.url.reveal()).map_err(|cause| failed(format!("invalid URL: {cause}")))?;
        // The address is the operator's own choice, and no redirect leads away from it.
        Ok(Self { poll, url, client: Client::new(true, poll.ca_file.clone()) })
    }

    pub async fn ask(&self, known: &Validators) -> Result<Answer, Setback> {
        let limit = Duration::from_micros(self.poll.timeout as u64);
        let late = |_| Err(failed(format!("timed out: {} gave no whole answer within {limit:?}", self.host())).into());
        tokio::time::timeout(limit, self.exchange(known)).await.unwrap_or_else(late)
    }

    pub fn tidy(&self) {
        self.client.tidy();
    }

    /// For what is wrong with a response's body.
    pub fn blame(&self, error: Error) -> Error {
        Error::new(error.code, format!("the response of {}: {}", self.host(), explain(&error)))
    }

    async fn exchange(&self, known: &Validators) -> Result<Answer, Setback> {
        let (mut url, mut body) = (self.url.clone(), self.poll.body.as_ref().map(|body| body.reveal()));
        for _ in 0..=MOST_REDIRECTS {
            let content = Bytes::copy_from_slice(body.unwrap_or_default().as_bytes());
            let reply = self.client.send(&url, self.request(body, known), content).await;
            let reply = reply.map_err(|failure| self.explain(failure))?;
            let (status, headers) = (reply.head.status, &reply.head.headers);
            match (status.as_u16(), text(headers, LOCATION)) {
                (200..=205, _) => {
                    let validators =
                        Validators { etag: text(headers, ETAG), last_modified: text(headers, LAST_MODIFIED) };
                    let body = reply.body(self.poll.max_size).await.map_err(|failure| self.explain(failure))?;
                    return Ok(Answer::Body(body, validators));
                }
                (304, _) => return Ok(Answer::NotModified),
                (301..=303 | 307 | 308, Some(location)) => url = self.redirect(&url, &location)?,
                _ => {
                    let seconds = text(headers, RETRY_AFTER).and_then(|seconds| seconds.parse().ok()).unwrap_or(0);
                    let error = failed(format!("{} answered {status}", self.host()));
                    return Err(Setback { error, retry_after: Duration::from_secs(LONGEST_RETRY_AFTER.min(seconds)) });
                }
            }
            body = body.filter(|_| status != StatusCode::SEE_OTHER);
        }
        Err(failed(format!("{} redirects more than {MOST_REDIRECTS} times", self.host())).into())
    }

    fn request(&self, body: Option<&str>, known: &Validators) -> Builder {
        let method = if body.is_some() { Method::POST } else { Method::GET };
        let kind = body.map(|body| match body.trim_start().as_bytes() {
            [b'{' | b'[', ..] => "application/json",
            [b'<', ..] => "text/xml; charset=utf-8",
            _ => "application/x-www-form-urlencoded",
        });
        // On a POST these would be preconditions, and fail it.
        let [etag, date] = [&known.etag, &known.last_modified].map(|it| it.as_deref().filter(|_| body.is_none()));
        let usual =
            [(ACCEPT_ENCODING, Some("gzip")), (CONTENT_TYPE, kind), (IF_NONE_MATCH, etag), (IF_MODIFIED_SINCE, date)];
        let given = &self.poll.headers;
        let usual = usual.iter().filter_map(|(name, value)| Some((name.as_str(), (*value)?)));
        let usual = usual.filter(|(name, _)| given.iter().all(|(own, _)| own != name));
        let headers = given.iter().map(|(name, value)| (name.as_str(), value.reveal())).chain(usual);
        headers.fold(Builder::new().method(method), |request, (name, value)| request.header(name, value.as_bytes()))
    }

    /// Another site must not get the headers, nor choose what the server connects to.
    fn redirect(&self, from: &Url, location: &str) -> Result<Url> {
        let is_upgrade = |to: &Url| to.scheme() == "https" && to.host() == from.host() && to.port().is_none();
        match from.join(location) {
            Ok(mut to) if to.origin() == from.origin() || is_upgrade(&to) => {
                to.set_username(from.username()).and_then(|()| to.set_password(from.password())).ok();
                Ok(to)
            }
            Ok(to) => {
                let message = format!("{} redirects to {}", self.host(), to.origin().ascii_serialization());
                Err(failed(message).with_hint("If that site is to be trusted, set url to it."))
            }
            Err(_) => Err(failed(format!("{} redirects to an invalid URL", self.host()))),
        }
    }

    fn explain(&self, failure: Failure) -> Error {
        match failure {
            Failure::TooLong => self.blame(too_long(self.poll.max_size)),
            Failure::Private(cause) | Failure::Invalid(cause) | Failure::Failed(cause) => failed(cause),
        }
    }

    fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<String> {
    headers.get(name)?.to_str().ok().map(String::from)
}

fn failed(message: impl Into<String>) -> Error {
    Error::new(SqlState::IO_ERROR, message)
}
