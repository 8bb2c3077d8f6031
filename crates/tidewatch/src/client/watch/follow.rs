//! Keeps one subscription going over the WebSocket, resuming it whenever the connection is lost.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use pgwire::api::client::ClientInfo;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_tungstenite::tungstenite::Message as Frame;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::{WebSocketStream, client_async_with_config};

use super::Options;
use crate::client::trust::SslMode;
use crate::client::{CONNECT_TIMEOUT, Target, connection_lost, no_server, refused, unreached};
use crate::failure::{Facts, Failure, Outcome};
use crate::http::HEARTBEAT;
use crate::script::Statement;
use crate::server::{HTTP_PORT_PARAMETER, TLS_PARAMETER};
use crate::tls::Stream;

const RETRY: Duration = Duration::from_millis(500);

type Socket = WebSocketStream<Stream>;

/// Values stay as the server wrote them.
pub type Row = Vec<Box<RawValue>>;

/// Snapshots and commits are whole, however the server split them.
pub enum Event {
    /// Replaces all that came before.
    Snapshot(Message),
    Commit(Message),
    /// Nothing has changed up to this commit.
    Current(u64),
    Reconnecting,
    Failed(Failure),
}

/// The fields of every kind of message that the server sends.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Message {
    r#type: String,
    pub commit: u64,
    more: bool,
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
    pub keys: Vec<String>,
    pub positions: Vec<String>,
    pub changes: Vec<Change>,
    code: Option<String>,
    message: String,
    detail: Option<String>,
    hint: Option<String>,
    position: Option<usize>,
}

#[derive(Deserialize)]
pub struct Column {
    pub name: String,
    pub r#type: String,
}

#[derive(Deserialize)]
pub struct Change {
    pub op: String,
    pub key: String,
    pub row: Row,
    pub old: Option<Row>,
    #[serde(default)]
    pub changed: Vec<String>,
    #[serde(default)]
    pub position: String,
}

impl Message {
    fn extend(&mut self, rest: Self) {
        if rest.r#type != self.r#type {
            return;
        }
        self.rows.extend(rest.rows);
        self.keys.extend(rest.keys);
        self.positions.extend(rest.positions);
        self.changes.extend(rest.changes);
        self.more = rest.more;
    }

    fn into_failure(self) -> Failure {
        let Self { code, message, detail, hint, position, .. } = self;
        Facts { code, message, detail, hint, position, ..Facts::default() }.into()
    }
}

pub struct Follower {
    options: Options,
    events: mpsc::Sender<Event>,
    /// The last commit that was passed on whole.
    reached: Option<u64>,
}

impl Follower {
    pub fn new(options: Options, events: mpsc::Sender<Event>) -> Self {
        Self { options, events, reached: None }
    }

    /// Never returns: the reader of the events decides when to stop.
    pub async fn run(mut self) {
        loop {
            let Err(failure) = self.follow().await;
            // Waiting cures a lost connection, a server that is stopping or full, and having fallen behind.
            if self.reached.is_some() && matches!(failure.code.as_deref(), None | Some("57P01" | "53300" | "53000")) {
                self.tell(Event::Reconnecting).await;
                sleep(RETRY).await;
            } else {
                self.tell(Event::Failed(failure.within(&Statement::whole(&self.options.sql), None))).await;
                return std::future::pending().await;
            }
        }
    }

    async fn follow(&mut self) -> Outcome<std::convert::Infallible> {
        let mut socket = self.subscribe().await?;
        let mut has_started = false;
        loop {
            let mut message = receive(&mut socket).await?;
            while message.more {
                message.extend(receive(&mut socket).await?);
            }
            let commit = message.commit;
            let event = match message.r#type.as_str() {
                "snapshot" => Event::Snapshot(message),
                // A subscription that asked for no snapshot starts as an empty one.
                "ready" if self.reached.is_none() => Event::Snapshot(message),
                "commit" => Event::Commit(message),
                "ready" => Event::Current(commit),
                "heartbeat" if has_started => Event::Current(commit),
                _ => continue,
            };
            (self.reached, has_started) = (Some(commit), true);
            self.tell(event).await;
        }
    }

    /// Looks for the server afresh each time, for a restart may change its port and password.
    async fn subscribe(&self) -> Outcome<Socket> {
        let target = self.options.server.target()?;
        let (address, is_encrypted) = self.http_address(&target).await?;
        let connecting = async {
            let stream = TcpStream::connect(&address).await?;
            stream.set_nodelay(true)?;
            let stream =
                if is_encrypted { target.trust.encrypt(&target.host, stream).await? } else { Stream::Left(stream) };
            let config = WebSocketConfig::default().max_message_size(None).max_frame_size(None);
            client_async_with_config(format!("ws://{address}/v1/live"), stream, Some(config)).await
        };
        let connected = timeout(CONNECT_TIMEOUT, connecting).await.map_err(|_| connection_lost())?;
        let (mut socket, _) = connected.map_err(|cause| unreached(&address, cause))?;

        let password = String::from_utf8_lossy(target.config.get_password().unwrap_or_default());
        let auth = json!({"type": "auth", "user": target.config.get_user(), "password": password});
        let subscribe = json!({"type": "subscribe", "id": "watch", "sql": self.options.sql, "after": self.reached});
        for request in [auth, subscribe] {
            socket.feed(Frame::text(request.to_string())).await.map_err(|_| connection_lost())?;
        }
        socket.flush().await.map_err(|_| connection_lost())?;
        Ok(socket)
    }

    /// Also says whether to use TLS.
    async fn http_address(&self, target: &Target) -> Outcome<(String, bool)> {
        let known = self.options.http.clone().or(target.addresses.map(|known| known.http.to_string()));
        if let Some(address) = known.clone().filter(|_| target.trust.mode != SslMode::Prefer) {
            return Ok((address, target.trust.mode == SslMode::Require));
        }
        let client = target.connect().await?;
        let told =
            |name| client.server_parameters().get(name).ok_or_else(|| no_server("that is not a Tidewatch server"));
        let host = if target.host.contains(':') { format!("[{}]", target.host) } else { target.host.clone() };
        Ok((known.unwrap_or(format!("{host}:{}", told(HTTP_PORT_PARAMETER)?)), told(TLS_PARAMETER)? == "on"))
    }

    async fn tell(&self, event: Event) {
        let _ = self.events.send(event).await;
    }
}

async fn receive(socket: &mut Socket) -> Outcome<Message> {
    loop {
        let Ok(Some(Ok(frame))) = timeout(3 * HEARTBEAT, socket.next()).await else {
            return Err(connection_lost());
        };
        if let Frame::Text(text) = frame {
            let message: Message = serde_json::from_str(&text).map_err(Failure::new)?;
            return if message.r#type == "error" { Err(refused(message.into_failure())) } else { Ok(message) };
        }
    }
}
