//! One subscription through any interface. Its text is only gathered while it is timed, and is parsed afterwards.

use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use bytes::{Bytes, BytesMut};
use futures_util::stream::{self, LocalBoxStream};
use futures_util::{SinkExt, StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::io::AsyncReadExt;
use tokio_tungstenite::tungstenite::Message;

use crate::digest::Digest;
use crate::http::Http;
use crate::servers::{Process, Tidewatch};
use crate::{sql, subscriber};

/// After a chunk of this size, the client's other work gets a turn.
const LONG_CHUNK: usize = 16 << 10;
const PIPE_BYTES: usize = 64 << 10;
const HEARTBEAT: &[u8] = br#"{"type":"heartbeat""#;

type Chunks = LocalBoxStream<'static, Result<Bytes>>;

#[derive(Clone, Copy, PartialEq)]
pub enum Interface {
    /// `COPY (SUBSCRIBE …) TO STDOUT`.
    Postgres,
    WebSocket,
    Events,
    /// `tidewatch watch`, into a pipe.
    Watch,
}

/// Dropping it closes its connection.
pub struct Follower {
    interface: Interface,
    chunks: Chunks,
}

/// A snapshot or a commit, as lines of text.
pub struct Received {
    interface: Interface,
    text: Vec<u8>,
}

/// A message on the WebSocket, or an event.
#[derive(Deserialize)]
struct Reply {
    r#type: String,
    #[serde(default)]
    rows: Vec<Vec<Value>>,
    #[serde(default)]
    changes: Vec<Change>,
}

#[derive(Deserialize)]
struct Change {
    op: String,
    row: Vec<Value>,
}

/// A line from `tidewatch watch`.
#[derive(Deserialize)]
struct Watched {
    op: String,
    #[serde(default)]
    row: Map<String, Value>,
}

impl Interface {
    pub fn name(self) -> &'static str {
        match self {
            Self::Postgres => "SUBSCRIBE",
            Self::WebSocket => "WebSocket",
            Self::Events => "server-sent events",
            Self::Watch => "tidewatch watch",
        }
    }
}

impl Follower {
    /// Connects, signs in, subscribes to all of a relation, and waits for its snapshot.
    pub async fn start(server: &Tidewatch, interface: Interface, relation: &str) -> Result<(Self, Received)> {
        let query = format!("SELECT * FROM {relation}");
        let chunks = match interface {
            Interface::Postgres => {
                let client = sql::connect(&server.url).await?;
                let rows = client.copy_out(&format!("COPY (SUBSCRIBE {query}) TO STDOUT")).await?;
                holding(client, rows.err_into().boxed_local())
            }
            Interface::WebSocket => {
                let mut socket = subscriber::sign_in(server).await?;
                socket.send(Message::text(json!({"type": "subscribe", "id": 1, "sql": query}).to_string())).await?;
                let texts = socket.try_filter(|message| std::future::ready(message.is_text()));
                texts.map_ok(Message::into_data).err_into().boxed_local()
            }
            Interface::Events => {
                let mut http = Http::connect(server).await?;
                let body = http.get(&format!("/v1/subscribe?sql={}", query.replace(' ', "+"))).await?;
                holding(http, body.into_data_stream().err_into().boxed_local())
            }
            Interface::Watch => {
                let mut command = Command::new(server.program());
                command.args(["watch", "--url", &server.url, &query]);
                let (process, pipe) = Process::spawn_piped(command)?;
                let chunks = stream::try_unfold(pipe, async |mut pipe| {
                    let mut chunk = BytesMut::with_capacity(PIPE_BYTES);
                    anyhow::Ok((pipe.read_buf(&mut chunk).await? > 0).then(|| (chunk.freeze(), pipe)))
                });
                holding(process, chunks.boxed_local())
            }
        };
        let mut follower = Self { interface, chunks };
        follower.receive().await.map(|snapshot| (follower, snapshot))
    }

    /// Waits for the next commit. No later one may be on its way.
    pub async fn receive(&mut self) -> Result<Received> {
        let mut received = Received { interface: self.interface, text: Vec::new() };
        while !received.is_whole() {
            let chunk = self.chunks.next().await.context("the subscription has ended")??;
            received.text.extend_from_slice(&chunk);
            received.text.extend((self.interface == Interface::WebSocket).then_some(b'\n'));
            if chunk.len() >= LONG_CHUNK {
                tokio::task::yield_now().await;
            }
        }
        Ok(received)
    }
}

/// Keeps what the chunks come from for as long as they are read.
fn holding(source: impl Sized + 'static, chunks: Chunks) -> Chunks {
    chunks
        .inspect(move |_| {
            let _held = &source;
        })
        .boxed_local()
}

impl Received {
    fn is_whole(&self) -> bool {
        let Some(last) = self.line_from_end(0) else { return false };
        match self.interface {
            Interface::Postgres => matches!(last.split(|&byte| byte == b'\t').nth(1), Some(b"ready" | b"commit")),
            Interface::WebSocket => !last.starts_with(HEARTBEAT) && !last.ends_with(br#""more":true}"#),
            // An event is a line of data, a line with its id, and an empty one.
            Interface::Events => {
                let data = || self.line_from_end(2).and_then(|line| line.strip_prefix(b"data: "));
                last.is_empty() && !data().is_some_and(|data| data.starts_with(HEARTBEAT))
            }
            Interface::Watch => last.ends_with(br#""op":"ready"}"#) || last.ends_with(br#""op":"commit"}"#),
        }
    }

    /// `None` while the last line is unfinished, so that a long one is not searched again for each chunk.
    fn line_from_end(&self, back: usize) -> Option<&[u8]> {
        let mut ends = memchr::memrchr_iter(b'\n', self.text.ends_with(b"\n").then_some(&self.text)?).skip(back);
        let end = ends.next()?;
        Some(&self.text[ends.next().map_or(0, |before| before + 1)..end])
    }

    /// Of the snapshot's rows, or of those that a commit's updates have left. `columns` are their names.
    pub fn digest(&self, columns: &[String]) -> Result<Digest> {
        let mut digest = Digest::default();
        for line in str::from_utf8(&self.text)?.lines() {
            match self.interface {
                Interface::Postgres => {
                    let mut fields = line.split('\t');
                    if has_row(fields.nth(1).unwrap_or_default())? {
                        digest.add_copied(fields.skip(1));
                    }
                }
                Interface::WebSocket => add_reply(line, &mut digest)?,
                Interface::Events => line.strip_prefix("data: ").map_or(Ok(()), |data| add_reply(data, &mut digest))?,
                Interface::Watch => {
                    let Watched { op, mut row } = serde_json::from_str(line)?;
                    if has_row(&op)? {
                        digest.add_json(columns.iter().filter_map(|name| row.remove(name)));
                    }
                }
            }
        }
        Ok(digest)
    }
}

fn add_reply(text: &str, digest: &mut Digest) -> Result<()> {
    let reply: Reply = serde_json::from_str(text)?;
    ensure!(matches!(&*reply.r#type, "snapshot" | "commit" | "heartbeat"), "the server sent {text:.300}");
    reply.rows.into_iter().for_each(|row| digest.add_json(row));
    for Change { op, row } in reply.changes {
        if has_row(&op)? {
            digest.add_json(row);
        }
    }
    Ok(())
}

/// Whether it gives a row as that now is.
fn has_row(op: &str) -> Result<bool> {
    match op {
        "snapshot" | "update" => Ok(true),
        "ready" | "old" | "commit" => Ok(false),
        _ => bail!("a change has op {op:?}, where only updates were due"),
    }
}
