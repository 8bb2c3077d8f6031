//! Many live queries over a few WebSockets.
//!
//! The client shares the machine with the server, so most sockets' rows are only counted. The queries that are
//! *sampled* have a socket to themselves, on which every change is parsed and applied to a copy of the result.

mod inbox;
mod replica;

use anyhow::{Context, Result, ensure};
use futures_util::stream::SplitSink;
use futures_util::{SinkExt, StreamExt};
use serde::Serialize;
use serde_json::json;
use tokio::net::TcpStream;
use tokio_postgres::Client;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async_with_config};

pub use self::inbox::Inbox;
pub use self::replica::{Change, Replica};
use crate::servers::Tidewatch;
use crate::sql;

pub type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;

/// How many sockets there are, besides that of the sample.
const SOCKETS: usize = 16;
const SAMPLE_SOCKET: usize = SOCKETS;
/// Requests are sent this many at a time, while the ones before are being answered.
const BATCH: usize = 2048;

pub struct LiveQuery {
    pub sql: String,
    socket: usize,
}

impl LiveQuery {
    /// One user's queries share a socket, and one user in `sample_every` is sampled.
    pub fn new(sql: String, user: usize, sample_every: usize) -> Self {
        Self { sql, socket: if user.is_multiple_of(sample_every) { SAMPLE_SOCKET } else { user % SOCKETS } }
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "subscribe")]
struct Subscribe<'a> {
    id: String,
    sql: &'a str,
}

pub struct Subscriber {
    pub inbox: Inbox,
    senders: Vec<SplitSink<Socket, Message>>,
    requested: usize,
}

impl Subscriber {
    pub async fn connect(server: &Tidewatch) -> Result<Self> {
        let (mut senders, mut receivers) = (Vec::new(), Vec::new());
        for _ in 0..=SOCKETS {
            let (sender, receiver) = sign_in(server).await?.split();
            senders.push(sender);
            receivers.push(receiver);
        }
        Ok(Self { inbox: Inbox::new(receivers), senders, requested: 0 })
    }

    /// With one query, which is sampled.
    pub async fn of(server: &Tidewatch, query: &str) -> Result<Self> {
        let mut subscriber = Self::connect(server).await?;
        subscriber.start([LiveQuery::new(query.into(), 0, 1)]).await.map(|()| subscriber)
    }

    /// Subscribes to the queries, and waits for all their snapshots.
    pub async fn start(&mut self, queries: impl IntoIterator<Item = LiveQuery>) -> Result<()> {
        let mut queries = queries.into_iter().peekable();
        while queries.peek().is_some() {
            let earlier = self.requested;
            let batch = queries.by_ref().take(BATCH).map(|query| self.request(query)).collect::<Result<_>>()?;
            tokio::try_join!(send(&mut self.senders, batch), self.inbox.await_snapshots(earlier))?;
        }
        self.inbox.await_snapshots(self.requested).await
    }

    fn request(&mut self, LiveQuery { sql, socket }: LiveQuery) -> Result<(usize, Message)> {
        self.requested += 1;
        let request = Subscribe { id: self.requested.to_string(), sql: &sql };
        let message = Message::text(serde_json::to_string(&request)?);
        if socket == SAMPLE_SOCKET {
            self.inbox.replicate(request.id, sql);
        }
        Ok((socket, message))
    }

    /// Receives all that has been committed. A socket's messages are in commit order, so a new snapshot marks the end.
    pub async fn catch_up(&mut self) -> Result<()> {
        let marker = |socket| LiveQuery { sql: "SELECT 1 WHERE false".into(), socket };
        self.start((0..=SOCKETS).map(marker)).await
    }

    /// Compares each sampled result, as its snapshot and changes have made it, with what the query gives now.
    pub async fn check_sample(&self, oracle: &Client) -> Result<()> {
        for replica in self.inbox.replicas() {
            replica.compare(sql::rows(oracle, &replica.sql).await?)?;
        }
        Ok(())
    }
}

pub async fn sign_in(server: &Tidewatch) -> Result<Socket> {
    let auth = json!({"type": "auth", "user": server.user, "password": server.password});
    let (mut socket, _) = connect_async_with_config(&server.live_url, None, true).await?;
    socket.send(Message::text(auth.to_string())).await?;
    let reply = socket.next().await.context("the server closed a new WebSocket")??.into_text()?;
    ensure!(reply.contains(r#""welcome""#), "cannot sign in: {reply}");
    Ok(socket)
}

async fn send(senders: &mut [SplitSink<Socket, Message>], batch: Vec<(usize, Message)>) -> Result<()> {
    let mut used = [false; SOCKETS + 1];
    for (socket, message) in batch {
        senders[socket].feed(message).await?;
        used[socket] = true;
    }
    for (sender, _) in senders.iter_mut().zip(used).filter(|(_, used)| *used) {
        sender.flush().await?;
    }
    Ok(())
}
