//! What routes take from a request: who is calling, what the URL says, and a body of bounded size.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{FromRequestParts, Path, Query};
use axum::http::header::{AUTHORIZATION, CONTENT_ENCODING};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, Uri};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http_body_util::BodyExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tidewatch_engine::Size;
use tidewatch_engine::limits::too_large;
use tidewatch_types::{Error, Result, SqlState};
use utoipa::IntoParams;

use super::problem::{Answer, Problem, malformed};
use crate::door::Visitor;
use crate::server::Server;
use crate::sign_in::{Pass, refusal};

/// The longest pause within a body.
const PATIENCE: Duration = Duration::from_secs(60);

pub enum Credentials {
    Basic { user: String, password: String },
    Bearer(String),
}

impl Credentials {
    pub fn of(headers: &HeaderMap) -> Result<Self> {
        let hint = "Send an Authorization header: Basic with a user and a password, or Bearer with a token.";
        let header =
            headers.get(AUTHORIZATION).ok_or_else(|| refusal("the request is not signed in").with_hint(hint))?;
        let read = || {
            let (scheme, rest) = header.to_str().ok()?.split_once(' ')?;
            match scheme.to_ascii_lowercase().as_str() {
                "bearer" => Some(Self::Bearer(rest.trim().into())),
                "basic" => {
                    let pair = String::from_utf8(STANDARD.decode(rest.trim()).ok()?).ok()?;
                    pair.split_once(':')
                        .map(|(user, password)| Self::Basic { user: user.into(), password: password.into() })
                }
                _ => None,
            }
        };
        read().ok_or_else(|| refusal("the Authorization header cannot be read").with_hint(hint))
    }

    pub async fn prove(self, server: &Server) -> Result<Pass> {
        match self {
            Self::Basic { user, password } => server.gate.by_password(&user, &password).await,
            Self::Bearer(token) => server.gate.by_token(&token),
        }
    }
}

impl FromRequestParts<Arc<Server>> for Pass {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, server: &Arc<Server>) -> Answer<Self> {
        let pass = Credentials::of(&request.headers)?.prove(server).await?;
        request.extensions.get::<Arc<Visitor>>().expect("each request has its connection").admit(&pass.identity)?;
        Ok(pass)
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct Name {
    /// Written as in SQL, such as `trades` or `desk."Trades"`.
    pub name: String,
}

impl<S: Send + Sync> FromRequestParts<S> for Name {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Answer<Self> {
        Ok(Path::from_request_parts(request, state).await.map_err(malformed)?.0)
    }
}

pub fn query<T: DeserializeOwned>(uri: &Uri) -> Result<T> {
    // The parser would replace bytes that are not UTF-8, and so run another query than was sent.
    percent_encoding::percent_decode_str(uri.query().unwrap_or_default()).decode_utf8().map_err(malformed)?;
    Ok(Query::try_from_uri(uri).map_err(malformed)?.0)
}

/// A request's body, read a piece at a time.
pub struct Upload {
    body: Body,
    limit: Size,
    /// That which sets the limit, if any does.
    flag: Option<&'static str>,
    taken: usize,
}

impl Upload {
    pub fn new(headers: &HeaderMap, body: Body, limit: Size, flag: Option<&'static str>) -> Answer<Self> {
        if headers.get(CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
            return Err(Problem(StatusCode::UNSUPPORTED_MEDIA_TYPE, Error::unsupported("a Content-Encoding")));
        }
        let upload = Self { body, limit, flag, taken: 0 };
        upload.check(upload.body.size_hint().lower()).map(|()| upload)
    }

    async fn next(&mut self) -> Answer<Option<Bytes>> {
        let stalled = |_| Problem(StatusCode::REQUEST_TIMEOUT, malformed("the body stopped coming"));
        let Some(frame) = tokio::time::timeout(PATIENCE, self.body.frame()).await.map_err(stalled)? else {
            return Ok(None);
        };
        let piece = frame.map_err(malformed)?.into_data().unwrap_or_default();
        self.taken += piece.len();
        self.check(self.taken as u64).map(|()| Some(piece))
    }

    /// Adds the next piece to what has come of the body. False if it has ended.
    pub async fn extend(&mut self, whole: &mut Vec<u8>, server: &Server) -> Answer<bool> {
        if whole.is_empty() {
            whole.reserve(self.body.size_hint().lower() as usize);
        }
        tokio::select! {
            biased;
            piece = self.next() => Ok(piece?.map(|piece| whole.extend_from_slice(&piece)).is_some()),
            reason = server.stop() => Err(reason.into()),
        }
    }

    pub async fn whole(mut self, server: &Server) -> Answer<Vec<u8>> {
        let mut whole = Vec::new();
        while self.extend(&mut whole, server).await? {}
        Ok(whole)
    }

    fn check(&self, size: u64) -> Answer<()> {
        if size <= self.limit.0 as u64 {
            return Ok(());
        }
        let message = "the request's body is too large";
        let error = match self.flag {
            Some(flag) => too_large(message, self.limit, "Send it in parts", flag),
            None => Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message),
        };
        Err(Problem(StatusCode::PAYLOAD_TOO_LARGE, error))
    }
}
