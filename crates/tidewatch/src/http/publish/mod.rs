//! `POST /v1/streams/{name}`.

mod body;
mod fingerprint;
mod pieces;

use std::sync::Arc;

use axum::Json;
use axum::body::{Body, HttpBody};
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{AppendHeaders, IntoResponse, Response};
use serde::Serialize;
use tidewatch_engine::publish::{Attempt, Publication, Published};
use tidewatch_engine::sources::{Format, Reading};
use tidewatch_types::{Error, Result, SqlState, Zone};
use utoipa::ToSchema;

use self::fingerprint::Fingerprinter;
use self::pieces::Pieces;
use super::problem::{Answer, Notice, Problem, malformed};
use super::request::{Name, Upload, query};
use crate::server::Server;
use crate::sign_in::Pass;

const MAX_KEY: usize = 256;
/// A body that is read sooner than another thread could take over this one's connections.
const BRIEF_BYTES: usize = 64 << 10;

#[derive(Serialize, ToSchema)]
pub struct Receipt {
    rows: u64,
    /// The commit that holds them.
    commit: u64,
    /// Warnings, as of rows that were late.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    notices: Vec<Notice>,
}

/// Publish rows
///
/// Adds all the body's records to a stream or a table in one commit, or none. Fields go to columns by name.
#[utoipa::path(post, path = "/v1/streams/{name}", operation_id = "publish", params(
    Name,
    ("Idempotency-Key" = Option<String>, Header, description = "Makes it safe to send the request again, for 24 hours"),
    ("format" = Option<String>, Query, description = "As in CREATE SOURCE. By default, what Content-Type says"),
    ("delimiter" = Option<String>, Query, description = "As in CREATE SOURCE, whose other options for a format work too"),
), request_body(content(
    (serde_json::Value = "application/json"), (String = "application/x-ndjson"), (String = "text/csv"),
)), responses(
    (status = OK, description = "The rows are on disk", body = Receipt,
        headers(("Idempotent-Replayed" = bool, description = "Present if an earlier request stored them"))),
))]
pub async fn publish(
    State(server): State<Arc<Server>>,
    pass: Pass,
    name: Name,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Answer<Response> {
    let (reading, is_document) = how_to_read(&uri, &headers)?;
    let length = body.size_hint().exact();
    let mut upload = Upload::new(&headers, body, server.limits.max_publish_size, Some("--max-publish-size"))?;
    // A caller who may not publish is refused before the body is taken.
    let mut publication = Publication::begin(server.database.session_as(&pass.identity), &name.name).await?;
    let (mut body, mut pieces, columns) = (Vec::new(), Pieces::default(), publication.destinations());
    let key = headers.get("idempotency-key").map(|key| check_key(key.as_bytes())).transpose()?;
    let mut request = key.map(|_| Fingerprinter::after([uri.query().unwrap_or_default().as_bytes()]));
    while upload.extend(&mut body, &server).await? {
        pieces.follow(&body, &reading, &columns).await;
        request.as_mut().zip(length).into_iter().for_each(|(request, length)| request.follow(&body, length));
    }
    pieces.end(&body).await;
    let attempt = key.zip(request).map(|(key, request)| Attempt {
        key: Fingerprinter::after([pass.identity.role().as_bytes(), pass.subject.as_bytes()]).finish(key),
        request: work_on(&body, || request.finish(&body)),
    });
    // The first answer stands, even if the body could not be stored now.
    if !attempt.as_ref().is_some_and(|attempt| publication.is_retry(attempt)) {
        let pieces = pieces.finish().await;
        work_on(&body, || match pieces {
            Some(pieces) => pieces::add(pieces, &mut publication),
            None => body::read(&body, &reading, is_document, &mut publication),
        })?;
    }
    let (receipt, replayed) = match publication.commit(attempt).await? {
        Published::Now { rows, commit, notices } => {
            server.metrics.published_rows.inc_by(rows);
            (Receipt { rows, commit, notices: notices.iter().map(Notice::from).collect() }, None)
        }
        Published::Before { rows, commit } => {
            (Receipt { rows, commit, notices: Vec::new() }, Some(("idempotent-replayed", "true")))
        }
        Published::Otherwise => {
            let message = "this Idempotency-Key was used for a different request";
            let error =
                Error::new(SqlState::INVALID_PARAMETER_VALUE, message).with_hint("Give each request its own key.");
            return Err(Problem(StatusCode::UNPROCESSABLE_ENTITY, error));
        }
    };
    Ok((AppendHeaders(replayed), Json(receipt)).into_response())
}

/// Also says whether the body is one JSON document, in which line breaks mean nothing.
fn how_to_read(uri: &Uri, headers: &HeaderMap) -> Answer<(Reading, bool)> {
    let mut options: Vec<(String, String)> = query(uri)?;
    let given =
        headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default().to_ascii_lowercase();
    let mut parts = given.split(';').map(str::trim);
    let media_type = parts.next().unwrap_or_default();
    let format = match media_type {
        "application/json" | "application/x-ndjson" | "application/jsonl" => Some("json"),
        "text/csv" | "text/tab-separated-values" => Some("csv"),
        "application/xml" | "text/xml" => Some("xml"),
        _ => None,
    };
    let charset = parts.find_map(|part| part.strip_prefix("charset=")).map(|name| name.trim_matches('"'));
    for (name, implied) in [("format", format), ("encoding", charset)] {
        let implied = implied.filter(|_| options.iter().all(|(given, _)| given != name));
        options.extend(implied.map(|value| (name.into(), value.into())));
    }
    if options.iter().all(|(name, _)| name != "format") {
        let error = Error::unsupported(format_args!("the Content-Type \"{media_type}\""))
            .with_hint("Send application/json, application/x-ndjson or text/csv, or give the parameter format.");
        return Err(Problem(StatusCode::UNSUPPORTED_MEDIA_TYPE, error));
    }
    let reading = Reading::from_options(options.iter().map(|(name, value)| (&**name, &**value)), &Zone::utc())?;
    let is_document = media_type == "application/json" && reading.format == Format::Json;
    Ok((reading, is_document))
}

fn work_on<T>(body: &[u8], work: impl FnOnce() -> T) -> T {
    if body.len() <= BRIEF_BYTES { work() } else { tokio::task::block_in_place(work) }
}

fn check_key(key: &[u8]) -> Result<&[u8]> {
    let refusal = || malformed(format_args!("an Idempotency-Key has from 1 to {MAX_KEY} bytes"));
    Some(key).filter(|key| (1..=MAX_KEY).contains(&key.len())).ok_or_else(refusal)
}
