//! Reads all the sockets, and keeps count of what has come.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures_util::stream::{self, LocalBoxStream, SelectAll, SplitStream};
use futures_util::{StreamExt, future};
use memchr::memmem::Finder;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::{self, Message};

use super::replica::{Change, Replica};
use super::{SAMPLE_SOCKET, Socket};

/// How long the server may go without sending anything that is awaited.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Deserialize)]
struct Reply<'a> {
    r#type: &'a str,
    #[serde(default)]
    id: &'a str,
    #[serde(default)]
    rows: Vec<&'a RawValue>,
    #[serde(default)]
    changes: Vec<Change<'a>>,
    #[serde(default)]
    more: bool,
}

pub struct Inbox {
    /// How many rows the snapshots have held.
    pub rows: usize,
    /// How many row changes have come.
    pub changes: usize,
    snapshots: usize,
    replicas: BTreeMap<String, Replica>,
    /// Each message comes with the number of its socket.
    messages: SelectAll<LocalBoxStream<'static, (usize, tungstenite::Result<Message>)>>,
    /// Finds what each change has once. No string can hold it, since quotes in strings are escaped.
    change_mark: Finder<'static>,
}

impl Inbox {
    pub(super) fn new(receivers: Vec<SplitStream<Socket>>) -> Self {
        let numbered = receivers.into_iter().enumerate().map(|(socket, receiver)| {
            let end = stream::once(future::err(tungstenite::Error::ConnectionClosed));
            receiver.chain(end).map(move |message| (socket, message)).boxed_local()
        });
        let (messages, change_mark) = (stream::select_all(numbered), Finder::new(r#""op":"#));
        Self { rows: 0, changes: 0, snapshots: 0, replicas: BTreeMap::new(), messages, change_mark }
    }

    pub(super) fn replicate(&mut self, id: String, sql: String) {
        self.replicas.insert(id, Replica::new(sql));
    }

    pub(super) fn replicas(&self) -> impl Iterator<Item = &Replica> {
        self.replicas.values()
    }

    pub(super) async fn await_snapshots(&mut self, total: usize) -> Result<()> {
        while self.snapshots < total {
            self.receive().await.with_context(|| format!("after {} of {total} snapshots", self.snapshots))?;
        }
        Ok(())
    }

    /// Waits until `total` changes have come, which must be all that are due.
    pub async fn await_changes(&mut self, total: usize) -> Result<()> {
        while self.changes < total {
            self.receive().await.with_context(|| format!("after {} of {total} changes", self.changes))?;
        }
        ensure!(self.changes == total, "{} changes came where {total} were due", self.changes);
        Ok(())
    }

    /// Takes one snapshot or commit message. Nothing is lost if this is cancelled.
    pub async fn receive(&mut self) -> Result<()> {
        let next = async {
            loop {
                let (socket, message) = self.messages.next().await.context("the WebSockets are closed")?;
                if self.take(socket, message?.to_text()?)? {
                    return Ok(());
                }
            }
        };
        timeout(PATIENCE, next).await.context("the server has stopped sending")?
    }

    /// Returns whether the message was more than a heartbeat.
    fn take(&mut self, socket: usize, message: &str) -> Result<bool> {
        if socket != SAMPLE_SOCKET && message.starts_with(r#"{"type":"commit""#) {
            self.changes += self.change_mark.find_iter(message.as_bytes()).count();
            return Ok(true);
        }
        let reply: Reply = serde_json::from_str(message).with_context(|| format!("the server sent {message:.300}"))?;
        match reply.r#type {
            "snapshot" | "ready" => {
                self.rows += reply.rows.len();
                self.snapshots += usize::from(!reply.more);
                if socket == SAMPLE_SOCKET {
                    self.replica(reply.id)?.fill(&reply.rows)?;
                }
            }
            "commit" => {
                self.changes += reply.changes.len();
                if socket == SAMPLE_SOCKET {
                    reply.changes.iter().try_for_each(|change| self.replica(change.id)?.apply(change))?;
                }
            }
            "heartbeat" => return Ok(false),
            _ => bail!("the server sent {message:.300}"),
        }
        Ok(true)
    }

    fn replica(&mut self, id: &str) -> Result<&mut Replica> {
        self.replicas.get_mut(id).with_context(|| format!("rows came for {id:?}, which was never asked for"))
    }
}
