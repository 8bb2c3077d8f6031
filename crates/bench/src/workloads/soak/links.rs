//! A subscriber's connection, by either protocol, and the results that it holds.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures_util::{SinkExt, StreamExt};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::time::timeout;
use tokio_postgres::Client;
use tokio_tungstenite::tungstenite::Message;

use super::queries::Query;
use crate::servers::Tidewatch;
use crate::sql;
use crate::subscriber::{Change, Replica, Socket, sign_in};

/// A socket that has been silent for this long is taken to have sent what it has.
const QUIET: Duration = Duration::from_millis(5);

pub struct Subscription {
    pub query: Query,
    pub replica: Replica,
    /// Where it would resume.
    pub commit: Option<u64>,
}

pub enum Link {
    WebSocket(Box<Socket>),
    /// Each subscription is a cursor.
    Postgres(Client),
}

#[derive(Deserialize)]
struct Reply<'a> {
    r#type: &'a str,
    #[serde(default)]
    id: &'a str,
    commit: Option<u64>,
    #[serde(default)]
    rows: Vec<&'a RawValue>,
    #[serde(default)]
    changes: Vec<Change<'a>>,
    #[serde(default)]
    more: bool,
}

impl Subscription {
    pub fn new(query: Query) -> Self {
        Self { replica: Replica::new(query.sql.clone()), query, commit: None }
    }

    fn statement(&self) -> String {
        let Query { sql, since, .. } = &self.query;
        match (self.commit, since) {
            (Some(commit), _) => format!("SUBSCRIBE ({sql}) WITH (after = {commit})"),
            (None, Some(since)) => format!("SUBSCRIBE ({sql}) WITH (since = '{since}')"),
            (None, None) => format!("SUBSCRIBE ({sql})"),
        }
    }
}

impl Link {
    /// Starts the subscriptions, or resumes those that have been started before.
    pub async fn open(server: &Tidewatch, by_websocket: bool, subscriptions: &[Subscription]) -> Result<Self> {
        let statements = subscriptions.iter().map(Subscription::statement).enumerate();
        if by_websocket {
            let mut socket = sign_in(server).await?;
            for (id, sql) in statements {
                socket
                    .feed(Message::text(json!({"type": "subscribe", "id": id.to_string(), "sql": sql}).to_string()))
                    .await?;
            }
            socket.flush().await?;
            return Ok(Self::WebSocket(Box::new(socket)));
        }
        let client = sql::connect(&server.url).await?;
        for (id, sql) in statements {
            sql::rows(&client, &format!("DECLARE c{id} CURSOR FOR {sql}")).await?;
        }
        Ok(Self::Postgres(client))
    }

    /// Takes in what has come, up to the end of a commit. Returns how many rows and changes that was.
    pub async fn read(&mut self, subscriptions: &mut [Subscription]) -> Result<usize> {
        let mut count = 0;
        match self {
            Self::WebSocket(socket) => {
                let mut is_partial = false;
                loop {
                    let message = match timeout(QUIET, socket.next()).await {
                        Ok(message) => message.context("the server closed a WebSocket")??.into_text()?,
                        Err(_) if is_partial => continue,
                        Err(_) => return Ok(count),
                    };
                    let reply: Reply = serde_json::from_str(&message)?;
                    ensure!(reply.r#type != "error", "the server sent {message}");
                    (count, is_partial) = (count + reply.rows.len() + reply.changes.len(), reply.more);
                    take_reply(&reply, subscriptions)?;
                }
            }
            Self::Postgres(client) => {
                for (id, subscription) in subscriptions.iter_mut().enumerate() {
                    count += fetch(client, id, subscription).await?;
                }
                Ok(count)
            }
        }
    }
}

fn take_reply(reply: &Reply, subscriptions: &mut [Subscription]) -> Result<()> {
    fn find<'a>(subscriptions: &'a mut [Subscription], id: &str) -> Result<&'a mut Subscription> {
        subscriptions.get_mut(id.parse::<usize>()?).with_context(|| format!("{id:?} was never asked for"))
    }
    if let "snapshot" | "ready" = reply.r#type {
        let subscription = find(subscriptions, reply.id)?;
        let is_resumed = subscription.commit.is_some();
        ensure!(!is_resumed || reply.r#type == "ready", "{} could not resume", subscription.query.sql);
        subscription.replica.fill(&reply.rows)?;
        subscription.commit = reply.commit.filter(|_| !reply.more);
    }
    for change in &reply.changes {
        let subscription = find(subscriptions, change.id)?;
        subscription.replica.apply(change)?;
        subscription.commit = reply.commit;
    }
    Ok(())
}

async fn fetch(client: &Client, id: usize, subscription: &mut Subscription) -> Result<usize> {
    let (mut count, mut is_partial) = (0, false);
    loop {
        let wait = if is_partial { "" } else { " WITH (timeout = '0 s')" };
        for row in sql::rows(client, &format!("FETCH ALL FROM c{id}{wait}")).await? {
            let [Some(commit), Some(op), _, values @ ..] = &row[..] else { bail!("a cursor gave {row:?}") };
            is_partial = !matches!(&**op, "ready" | "commit");
            count += usize::from(is_partial);
            match &**op {
                "ready" | "commit" => subscription.commit = Some(commit.parse()?),
                "old" | "delete" => subscription.replica.remove_row(values)?,
                _ => subscription.replica.add_row(values.into()),
            }
        }
        if !is_partial {
            return Ok(count);
        }
    }
}
