//! One WebSocket: signs its client in, hands its requests to a [`Feed`], and sends it the feed's events.

use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;

use futures_util::FutureExt;
use hyper::upgrade::Upgraded;
use tidewatch_engine::{Change, Delta, Event, Feed, SubscriptionId};
use tidewatch_types::{Error, SqlState};
use tokio::time::{Instant, Sleep, sleep, timeout};
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;

use super::HEARTBEAT;
use super::frames::{Frames, Incoming};
use super::names::Names;
use super::reply::{Columns, Message, Subject};
use super::request::{self, Auth, Request};
use crate::password;
use crate::server::{SIGN_IN_DEADLINE, Server, sign_in_timed_out};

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

pub async fn serve(stream: Upgraded, server: Arc<Server>) {
    let (mut frames, mut shift) = (Frames::new(stream), server.shift());
    let (end, code) = tokio::select! {
        biased;
        Err(end) = converse(&mut frames, &server) => (end, CloseCode::Policy),
        reason = shift.over() => (End::Refused(reason), CloseCode::Away),
    };
    if let End::Refused(error) = end {
        Message::error(&[], &error, &mut frames.socket.output);
    }
    frames.close(code);
    frames.socket.finish().await;
}

async fn converse(frames: &mut Frames, server: &Server) -> Result<std::convert::Infallible, End> {
    let feed = timeout(SIGN_IN_DEADLINE, sign_in(frames, server)).await.map_err(|_| sign_in_timed_out())??;
    let mut live = Live { frames, feed, names: Names::default(), columns: Columns::default(), id: Vec::new(), told: 0 };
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

async fn sign_in(frames: &mut Frames, server: &Server) -> Result<Feed, End> {
    let auth = loop {
        match frames.next()? {
            Incoming::Message(message) => break Auth::parse(&message)?,
            Incoming::Closed => return Err(End::Closed),
            Incoming::Nothing => frames.socket.flush().await?,
        }
        frames.socket.read().await?;
    };
    if !server.password.admits(&auth.user, &auth.password) {
        return Err(password::wrong(&auth.user).into());
    }
    let mut feed = Feed::new(&server.database, auth.conflate()?);
    feed.refresh_when_too_old();
    frames.trust();
    Message::welcome(&mut frames.socket.output);
    Ok(feed)
}

struct Live<'a> {
    frames: &'a mut Frames,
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
                Incoming::Message(message) => {
                    if let Err(error) = self.obey(&message).await {
                        Message::error(&self.id, &error, &mut self.frames.socket.output);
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

    async fn obey(&mut self, message: &[u8]) -> Result<(), Error> {
        let request = request::parse(message, &mut self.id)?;
        let about = |what| format!("subscription {} {what}", String::from_utf8_lossy(&self.id));
        match (request, self.names.find(&self.id)) {
            (Request::Subscribe { sql, parameters, options }, None) => {
                let parameters: Vec<_> = parameters.iter().map(Option::as_deref).collect();
                let subscription = self.feed.subscribe(&sql, &parameters, options).await?;
                self.names.insert(subscription, &self.id);
            }
            (Request::Unsubscribe, Some(subscription)) => self.forget(subscription),
            (Request::Subscribe { .. }, Some(_)) => {
                let error = Error::new(SqlState::DUPLICATE_OBJECT, about("already exists"));
                return Err(error.with_hint("That one goes on. Unsubscribe from it first, or choose another id."));
            }
            (Request::Unsubscribe, None) => {
                return Err(Error::new(SqlState::UNDEFINED_OBJECT, about("does not exist")));
            }
        }
        Ok(())
    }

    /// Returns whether there may be more.
    async fn send_events(&mut self) -> io::Result<bool> {
        let mut work = 0;
        while work < TURN {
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
            event = self.feed.next() => self.send(event).await?,
            read = socket.read() => read?,
            () = heartbeat => {
                self.told = self.feed.position().unwrap_or(self.told);
                Message::heartbeat(self.told, &mut socket.output);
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
                let (rows, place) = (&mut rows.changes().peekable(), (commit, more));
                while Message::snapshot(&subject(feed, names, subscription), place, rows, columns, &mut socket.output) {
                    socket.flush_if_full().await?;
                }
            }
            Event::Ready { subscription, commit } => {
                Message::ready(&subject(feed, names, subscription), commit, columns, &mut socket.output);
            }
            Event::Commit { commit, changes } => {
                let changes = &mut flatten(&changes).peekable();
                while Message::commit(commit, changes, |id| subject(feed, names, id), &mut socket.output) {
                    socket.flush_if_full().await?;
                }
            }
            Event::Ended { subscription, error } => {
                Message::error(names.get(subscription), &error, &mut socket.output);
                self.forget(subscription);
            }
        }
        self.frames.socket.flush_if_full().await
    }

    fn forget(&mut self, subscription: SubscriptionId) {
        self.feed.unsubscribe(subscription);
        self.names.remove(subscription);
    }
}

#[inline]
fn subject<'a>(feed: &'a Feed, names: &'a Names, id: SubscriptionId) -> Subject<'a> {
    Subject { id: names.get(id), columns: feed.columns(id), is_ordered: feed.is_ordered(id) }
}

fn flatten(deltas: &[(SubscriptionId, Delta)]) -> impl Iterator<Item = (SubscriptionId, Change<'_>)> + Send {
    deltas.iter().flat_map(|(id, delta)| delta.changes().map(|change| (*id, change)))
}
