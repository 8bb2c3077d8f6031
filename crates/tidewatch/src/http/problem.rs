//! Errors over HTTP: a status, and the same fields as on the WebSocket.

use axum::Json;
use axum::http::header::WWW_AUTHENTICATE;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use tidewatch_types::{Error, SqlState};
use utoipa::ToSchema;

pub type Answer<T> = Result<T, Problem>;

pub struct Problem(pub StatusCode, pub Error);

/// An error or a notice, as PostgreSQL reports them.
#[derive(Serialize, ToSchema)]
pub struct Report {
    /// A SQLSTATE.
    #[schema(example = "42P01")]
    code: &'static str,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
    /// What was being done, such as the line and column that were being read.
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<String>,
    /// The place in the statement's text, in characters from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    position: Option<usize>,
}

/// Something that a statement remarked on without failing.
#[derive(Serialize, ToSchema)]
pub struct Notice {
    /// `NOTICE` or `WARNING`.
    severity: &'static str,
    #[serde(flatten)]
    report: Report,
}

impl From<&tidewatch_engine::Notice> for Notice {
    fn from(notice: &tidewatch_engine::Notice) -> Self {
        Self { severity: notice.severity, report: (&notice.report).into() }
    }
}

impl From<&Error> for Report {
    fn from(error: &Error) -> Self {
        Self {
            code: error.code.as_str(),
            message: error.message.clone(),
            detail: error.detail.clone(),
            hint: error.hint.clone(),
            context: error.context.clone(),
            position: error.position,
        }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let code = error.code.as_str();
        let status = match (&code[..2], code) {
            ("28", _) => StatusCode::UNAUTHORIZED,
            (_, "42501") => StatusCode::FORBIDDEN,
            (_, "42P01" | "3F000") => StatusCode::NOT_FOUND,
            (_, "23505" | "23503" | "40001") => StatusCode::CONFLICT,
            (_, "53000" | "53400") => StatusCode::TOO_MANY_REQUESTS,
            (_, "53100" | "53200" | "53300" | "57P01") => StatusCode::SERVICE_UNAVAILABLE,
            ("58" | "XX", _) => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::BAD_REQUEST,
        };
        Self(status, error)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut response = (self.0, Json(Report::from(&self.1))).into_response();
        if self.0 == StatusCode::UNAUTHORIZED {
            // Asked for Basic, a browser would show a dialog, and then add that password to other sites' requests.
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        // For the log.
        response.extensions_mut().insert(self.1);
        response
    }
}

pub fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::new(SqlState::PROTOCOL_VIOLATION, format!("invalid request: {cause}"))
}
