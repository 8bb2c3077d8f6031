//! Server-sent events: one subscription, as the WebSocket's messages.
//!
//! A snapshot or a commit is one event however large it is, and its id comes last. A client drops an event that was cut
//! short, so it holds exactly the commits up to its `Last-Event-ID`.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE};
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Response};
use futures_util::stream::unfold;
use serde::Deserialize;
use serde_json::value::RawValue;
use tidewatch_engine::publish::quote_name;
use tidewatch_engine::{Event, Feed, SubscribeOptions};
use tidewatch_types::{Error, Result, format};
use tokio::time::timeout;
use utoipa::IntoParams;

use super::HEARTBEAT;
use super::json::{Columns, Json, Snapshot, Subject, flatten};
use super::options::{self, parameter};
use super::problem::{Answer, malformed};
use super::request::{Credentials, Name, query};
use crate::door::Visitor;
use crate::server::{Protocol, Server, Shift};
use crate::sign_in::{Pass, expired};

/// Events that are ready go out together, up to about this size.
const CHUNK_BYTES: usize = 64 << 10;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Options {
    #[param(ignore)]
    sql: Option<String>,
    #[param(ignore)]
    params: Option<String>,
    /// `false` for changes only.
    snapshot: Option<bool>,
    /// The commit to resume from. The header `Last-Event-ID` replaces this and `since`.
    after: Option<u64>,
    /// For a streaming query, the time to replay from, or `-infinity`.
    since: Option<String>,
    /// At most one net change for each row in this long, such as `250 ms`.
    conflate: Option<String>,
    /// For an `EventSource`, which cannot send the header `Authorization`.
    token: Option<String>,
}

/// Follow a query
#[utoipa::path(get, path = "/v1/subscribe", operation_id = "subscribe", params(
    ("sql" = String, Query, description = "A query, or a SUBSCRIBE statement"),
    ("params" = Option<String>, Query, description = "A JSON array of values for $1, $2 and so on"),
    Options,
), responses((status = OK, description = "The result, then its changes", content_type = "text/event-stream", body = String)))]
pub async fn subscribe(
    State(server): State<Arc<Server>>,
    Extension(visitor): Extension<Arc<Visitor>>,
    uri: Uri,
    headers: HeaderMap,
) -> Answer<Response> {
    let mut options: Options = query(&uri)?;
    let sql = options.sql.take().ok_or_else(|| malformed("missing parameter `sql`"))?;
    respond(&server, visitor, &headers, &sql, options).await
}

/// Follow a stream
#[utoipa::path(get, path = "/v1/streams/{name}", operation_id = "follow", params(Name, Options),
    responses((status = OK, description = "Its rows, as they are published", content_type = "text/event-stream", body = String)))]
pub async fn follow(
    State(server): State<Arc<Server>>,
    Extension(visitor): Extension<Arc<Visitor>>,
    name: Name,
    uri: Uri,
    headers: HeaderMap,
) -> Answer<Response> {
    let options: Options = query(&uri)?;
    if options.sql.is_some() || options.params.is_some() {
        return Err(malformed("a stream's route takes no query").with_hint("Use /v1/subscribe.").into());
    }
    let sql = format!("SELECT STREAM * FROM {}", quote_name(&name.name)?);
    // The client never saw that text.
    respond(&server, visitor, &headers, &sql, options).await.map_err(|mut problem| {
        problem.1 = problem.1.with_position(None);
        problem
    })
}

async fn respond(
    server: &Server,
    visitor: Arc<Visitor>,
    headers: &HeaderMap,
    sql: &str,
    options: Options,
) -> Answer<Response> {
    let pass = match &options.token {
        Some(token) if !headers.contains_key(AUTHORIZATION) => server.gate.by_token(token)?,
        Some(_) => return Err(malformed("there is both a token and an Authorization header").into()),
        None => Credentials::of(headers)?.prove(server).await?,
    };
    visitor.admit(&pass.identity)?;
    let params: Vec<&RawValue> = serde_json::from_str(options.params.as_deref().unwrap_or("[]"))
        .map_err(|cause| malformed(format_args!("params must be a JSON array: {cause}")))?;
    let params = params.into_iter().map(parameter).collect::<Result<Vec<_>>>()?;
    let params: Vec<_> = params.iter().map(Option::as_deref).collect();
    let mut feed = server.feed(&pass, options.conflate.as_deref().map_or(Ok(None), options::conflate)?);
    feed.subscribe(format::utf8(sql.as_bytes())?, &params, start(headers, &options)?).await?;

    let (shift, (columns, snapshot, told, out)) = (server.shift(Protocol::Events), Default::default());
    let mut events = Events { feed, pass, visitor, shift, columns, snapshot, told, out, is_over: false };
    // An `EventSource` stops at a bad status, where it would try again after an event.
    match timeout(HEARTBEAT, events.feed.next()).await {
        Ok(Event::Ended { error, .. }) => return Err(error.into()),
        Ok(event) => events.write(event),
        Err(_) => events.heartbeat(),
    }
    let chunks = unfold(events, async |mut events| Some((Ok::<_, Infallible>(events.next_chunk().await?), events)));
    let headers = [(CONTENT_TYPE.as_str(), "text/event-stream"), ("x-accel-buffering", "no")];
    Ok((headers, Body::from_stream(chunks)).into_response())
}

fn start(headers: &HeaderMap, options: &Options) -> Result<SubscribeOptions> {
    let (after, since) = match headers.get("last-event-id").filter(|id| !id.is_empty()) {
        Some(id) => {
            let commit = id.to_str().ok().and_then(|id| id.parse().ok());
            (Some(commit.ok_or_else(|| malformed("Last-Event-ID must be the number of a commit"))?), None)
        }
        None => (options.after, options::since(options.since.as_deref())?),
    };
    Ok(SubscribeOptions { snapshot: options.snapshot.unwrap_or(true), after, since, conflate: None })
}

struct Events {
    feed: Feed,
    pass: Pass,
    visitor: Arc<Visitor>,
    shift: Shift,
    columns: Columns,
    /// One whose event has begun and not ended.
    snapshot: Option<Snapshot>,
    /// The last id that was sent.
    told: Option<u64>,
    out: Vec<u8>,
    is_over: bool,
}

impl Events {
    async fn next_chunk(&mut self) -> Option<Vec<u8>> {
        loop {
            while !self.is_over && self.out.len() < CHUNK_BYTES {
                if self.pass.has_expired() {
                    self.fail(&expired());
                } else if let Some(event) = self.feed.try_next() {
                    self.write(event);
                } else {
                    break;
                }
            }
            if self.is_over || !self.out.is_empty() {
                return Some(std::mem::take(&mut self.out)).filter(|chunk| !chunk.is_empty());
            }
            tokio::select! {
                biased;
                reason = self.shift.over() => self.fail(&reason),
                () = self.pass.expiry() => {}
                event = timeout(HEARTBEAT, self.feed.next()) => match event {
                    Ok(event) => self.write(event),
                    Err(_) => self.heartbeat(),
                },
            }
        }
    }

    fn write(&mut self, event: Event) {
        let Self { feed, columns, snapshot, out, .. } = self;
        let (subject, json) = (|subscription| Subject::new(feed, subscription, &[]), &mut Json(out));
        match event {
            Event::Snapshot { subscription, commit, rows, more } => {
                let subject = subject(subscription);
                let open =
                    snapshot.get_or_insert_with(|| Snapshot::begin(&subject, commit, columns, json.raw("data: ")));
                rows.changes().for_each(|row| open.add(&subject, &row, json));
                if let Some(whole) = snapshot.take_if(|_| !more) {
                    whole.end(false, json);
                    self.end_event(commit);
                }
            }
            Event::Ready { subscription, commit } => {
                json.raw("data: ").ready(&subject(subscription), commit, columns);
                self.end_event(commit);
            }
            Event::Commit { commit, changes } => {
                json.raw("data: ").commit(commit, &mut flatten(&changes).peekable(), subject, usize::MAX);
                self.end_event(commit);
            }
            Event::Ended { error, .. } => self.fail(&error),
        }
    }

    fn heartbeat(&mut self) {
        match self.told {
            _ if self.snapshot.is_some() => self.out.push(b' '),
            // Until the subscription has started, there is no commit to resume from.
            None => self.out.extend_from_slice(b":\n\n"),
            Some(told) => {
                let commit = self.feed.position().unwrap_or(told);
                Json(&mut self.out).raw("data: ").heartbeat(commit);
                self.end_event(commit);
            }
        }
    }

    fn end_event(&mut self, commit: u64) {
        Json(&mut self.out).number("\nid: ", commit).raw("\n\n");
        self.told = Some(commit);
    }

    fn fail(&mut self, error: &Error) {
        self.visitor.note(error);
        let json = &mut Json(&mut self.out);
        if let Some(unfinished) = self.snapshot.take() {
            unfinished.end(true, json);
            json.raw("\n\n");
        }
        json.raw("data: ").error(&[], error);
        json.raw("\n\n");
        self.is_over = true;
    }
}
