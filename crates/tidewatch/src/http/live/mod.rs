//! One WebSocket: signs its client in, hands its requests to a [`Feed`], and sends it the feed's events.

mod frames;
mod names;
mod request;

use std::hint::black_box;
use std::io;
use std::iter::Peekable;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use futures_util::FutureExt;
use hyper::upgrade::Upgraded;
use tidewatch_engine::{Change, Event, Feed, SubscriptionId};
use tidewatch_types::{Error, SqlState};
use tokio::time::{Instant, Sleep, sleep, timeout};
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;

use self::frames::{Frames, Incoming, message};
use self::names::Names;
use self::request::{Auth, Query, Request};
use super::HEARTBEAT;
use super::json::{Columns, Json, Snapshot, Subject, flatten};
use super::problem::{Answer, malformed};
use crate::door::Visitor;
use crate::server::{Protocol, SIGN_IN_DEADLINE, Server, sign_in_timed_out};
use crate::sign_in::{Pass, expired};

/// A snapshot or a commit goes on in another message once it passes this size.
const MESSAGE_BYTES: usize = 60 << 10;
/// Requests and events take turns of at most this many, so that a flood of one cannot hold up the other.
const TURN: usize = 4096;

/// Why a socket ends.
enum End {
    Closed,
    Refused(Error),
}

impl From<io::Error> for End {
    fn from(_: io::Error) -> Self {
        Self::Closed
    }
}

impl From<Error> for End {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

/// Open a WebSocket
///
/// It carries any number of live queries, one JSON object to a message. The first message signs in.
#[utoipa::path(get, path = "/v1/live", operation_id = "live", security(()), responses(
    (status = 101, description = "The connection is now a WebSocket"),
))]
pub async fn upgrade(
    State(server): State<Arc<Server>>,
    Extension(visitor): Extension<Arc<Visitor>>,
    request: axum::extract::Request,
) -> Answer<Response> {
    let response =
        create_response_with_body(&request, Body::empty).map_err(|_| malformed("/v1/live is a WebSocket"))?;
    let upgrading = hyper::upgrade::on(request);
    visitor.clone().spawn(async move {
        if let Ok(stream) = upgrading.await {
            serve(stream, &visitor, server).await;
        }
    });
    Ok(response)
}

async fn serve(stream: Upgraded, visitor: &Visitor, server: Arc<Server>) {
    let (mut frames, mut shift) = (Frames::new(stream), server.shift(Protocol::WebSocket));
    let (end, code) = tokio::select! {
        biased;
        Err(end) = converse(&mut frames, visitor, &server) => (end, CloseCode::Policy),
        reason = shift.over() => (End::Refused(reason), CloseCode::Away),
    };
    if let End::Refused(error) = end {
        visitor.note(&error);
        message(&mut frames.socket.output, |json| json.error(&[], &error));
    }
    frames.close(code);
    frames.socket.finish().await;
}

async fn converse(frames: &mut Frames, visitor: &Visitor, server: &Server) -> Result<std::convert::Infallible, End> {
    let mut live =
        timeout(SIGN_IN_DEADLINE, sign_in(frames, visitor, server)).await.map_err(|_| sign_in_timed_out())??;
    let mut heartbeat = pin!(sleep(HEARTBEAT));
    loop {
        let more_requests = live.take_requests().await?;
        let more_events = live.send_events().await?;
        if more_requests || more_events {
            tokio::task::yield_now().await;
        } else {
            live.wait(heartbeat.as_mut()).await?;
        }
    }
}

async fn sign_in<'a>(frames: &'a mut Frames, visitor: &'a Visitor, server: &'a Server) -> Result<Live<'a>, End> {
    let auth = loop {
        match frames.next()? {
            Incoming::Message(message) => break Auth::first(&message)?,
            Incoming::Closed => return Err(End::Closed),
            Incoming::Nothing => frames.socket.flush().await?,
        }
        frames.socket.read().await?;
    };
    let (pass, conflate) = (auth.prove(&server.gate).await?, auth.conflate()?.flatten());
    visitor.admit(&pass.identity)?;
    let feed = server.feed(&pass, conflate);
    frames.trust(server.limits.max_request_size);
    message(&mut frames.socket.output, |json| json.welcome());
    let (names, columns, id, told) = Default::default();
    Ok(Live { frames, visitor, server, pass: Some(pass), conflate, feed, names, columns, id, told })
}

struct Live<'a> {
    frames: &'a mut Frames,
    visitor: &'a Visitor,
    server: &'a Server,
    /// None from when it expires until the client signs in again.
    pass: Option<Pass>,
    conflate: Option<Duration>,
    feed: Feed,
    names: Names,
    columns: Columns,
    /// The id in the request at hand, as JSON.
    id: Vec<u8>,
    /// The last commit that was named. A heartbeat repeats it while later changes are held back to be conflated.
    told: u64,
}

impl Live<'_> {
    /// Returns whether there may be more.
    async fn take_requests(&mut self) -> Result<bool, End> {
        for _ in 0..TURN {
            match self.frames.next()? {
                Incoming::Message(text) => {
                    let obeyed = match request::parse(&text, &mut self.id) {
                        Ok(Request::Auth(auth)) => Ok(self.sign_in_again(&auth).await?),
                        Ok(Request::Subscribe(query)) => self.subscribe(query).await,
                        Ok(Request::Unsubscribe) => self.unsubscribe(),
                        Err(error) => Err(error),
                    };
                    if let Err(error) = obeyed {
                        self.visitor.note(&error);
                        message(&mut self.frames.socket.output, |json| json.error(&self.id, &error));
                    }
                }
                Incoming::Nothing => match self.frames.socket.read().now_or_never() {
                    Some(read) => read?,
                    None => return Ok(false),
                },
                Incoming::Closed => return Err(End::Closed),
            }
            self.frames.socket.flush_if_full().await?;
        }
        Ok(true)
    }

    async fn sign_in_again(&mut self, auth: &Auth) -> Result<(), Error> {
        if auth.conflate()?.is_some_and(|conflate| conflate != self.conflate) {
            return Err(Error::unsupported("changing conflate on an open socket"));
        }
        let pass = auth.prove(&self.server.gate).await?;
        self.feed.sign_in(&pass.identity);
        self.pass = Some(pass);
        message(&mut self.frames.socket.output, |json| json.welcome());
        Ok(())
    }

    async fn subscribe(&mut self, Query { sql, parameters, options }: Query<'_>) -> Result<(), Error> {
        self.check_pass();
        if self.pass.is_none() {
            return Err(expired());
        }
        if self.names.find(&self.id).is_some() {
            let error = Error::new(SqlState::DUPLICATE_OBJECT, self.about("already exists"));
            return Err(error.with_hint("That one goes on. Unsubscribe from it first, or choose another id."));
        }
        let parameters: Vec<_> = parameters.iter().map(Option::as_deref).collect();
        let subscription = self.feed.subscribe(&sql, &parameters, options).await?;
        self.names.insert(subscription, &self.id);
        Ok(())
    }

    fn unsubscribe(&mut self) -> Result<(), Error> {
        let unknown = || Error::new(SqlState::UNDEFINED_OBJECT, self.about("does not exist"));
        self.names.find(&self.id).ok_or_else(unknown).map(|subscription| self.forget(subscription))
    }

    fn about(&self, what: &str) -> String {
        format!("subscription {} {what}", String::from_utf8_lossy(&self.id))
    }

    /// Ends every subscription if the token has just expired.
    fn check_pass(&mut self) {
        if self.pass.take_if(|pass| pass.has_expired()).is_some() {
            self.names.all().into_iter().for_each(|subscription| self.end(subscription, &expired()));
        }
    }

    /// Returns whether there may be more.
    async fn send_events(&mut self) -> io::Result<bool> {
        let mut work = 0;
        while work < TURN {
            self.check_pass();
            let Some(event) = self.feed.try_next() else { return Ok(false) };
            work += if let Event::Commit { changes, .. } = &event { changes.len().max(1) } else { 1 };
            self.send(event).await?;
        }
        Ok(true)
    }

    /// Sends the burst that has been written, and waits for a reason to write another.
    async fn wait(&mut self, mut heartbeat: Pin<&mut Sleep>) -> io::Result<()> {
        let socket = &mut self.frames.socket;
        if !socket.output.is_empty() {
            socket.flush().await?;
            heartbeat.as_mut().reset(Instant::now() + HEARTBEAT);
        }
        if !socket.input.is_empty() {
            return Ok(());
        }
        socket.trim();
        tokio::select! {
            biased;
            () = expiry(self.pass.as_ref()) => {}
            event = self.feed.next() => self.send(event).await?,
            read = socket.read() => read?,
            () = heartbeat => {
                self.told = self.feed.position().unwrap_or(self.told);
                message(&mut socket.output, |json| json.heartbeat(self.told));
            }
        }
        Ok(())
    }

    async fn send(&mut self, event: Event) -> io::Result<()> {
        if let Event::Snapshot { commit, .. } | Event::Ready { commit, .. } | Event::Commit { commit, .. } = event {
            self.told = commit;
        }
        let Self { frames: Frames { socket, .. }, feed, names, columns, .. } = self;
        match event {
            Event::Snapshot { subscription, commit, rows, more } => {
                let (subject, rows) = (subject(feed, names, subscription), &mut rows.changes().peekable());
                while message(&mut socket.output, |json| snapshot(&subject, (commit, more), rows, columns, json)) {
                    socket.flush_if_full().await?;
                }
            }
            Event::Ready { subscription, commit } => {
                message(&mut socket.output, |json| json.ready(&subject(feed, names, subscription), commit, columns));
            }
            Event::Commit { commit, changes } => {
                // Each is a wait for memory, and in a loop this short those overlap.
                changes
                    .iter()
                    .for_each(|(id, it)| _ = black_box((feed.columns(*id), names.get(*id), it.changes().next())));
                let changes = &mut flatten(&changes).peekable();
                while message(&mut socket.output, |json| {
                    json.commit(commit, changes, |id| subject(feed, names, id), MESSAGE_BYTES)
                }) {
                    socket.flush_if_full().await?;
                }
            }
            Event::Ended { subscription, error } => self.end(subscription, &error),
        }
        self.frames.socket.flush_if_full().await
    }

    fn end(&mut self, subscription: SubscriptionId, error: &Error) {
        self.visitor.note(error);
        message(&mut self.frames.socket.output, |json| json.error(self.names.get(subscription), error));
        self.forget(subscription);
    }

    fn forget(&mut self, subscription: SubscriptionId) {
        self.feed.unsubscribe(subscription);
        self.names.remove(subscription);
    }
}

#[inline]
fn subject<'a>(feed: &'a Feed, names: &'a Names, id: SubscriptionId) -> Subject<'a> {
    Subject::new(feed, id, names.get(id))
}

async fn expiry(pass: Option<&Pass>) {
    match pass {
        Some(pass) => pass.expiry().await,
        None => std::future::pending().await,
    }
}

/// Writes as many of `rows` as fit in a message, and returns whether any are left.
fn snapshot<'r>(
    subject: &Subject,
    (commit, more): (u64, bool),
    rows: &mut Peekable<impl Iterator<Item = Change<'r>>>,
    columns: &mut Columns,
    json: &mut Json,
) -> bool {
    let start = json.0.len();
    let mut snapshot = Snapshot::begin(subject, commit, columns, json);
    for row in rows.by_ref() {
        snapshot.add(subject, &row, json);
        if json.0.len() - start + snapshot.held() >= MESSAGE_BYTES {
            break;
        }
    }
    let has_rest = rows.peek().is_some();
    snapshot.end(more || has_rest, json);
    has_rest
}
