//! Receivers of webhooks on loopback, which do as little as they can.

use std::collections::HashSet;
use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

const ANSWER: &[u8] = b"HTTP/1.1 204 No Content\r\n\r\n";

#[derive(Default)]
pub struct Tally {
    pub requests: usize,
    pub ids: HashSet<Vec<u8>>,
    fault: Option<String>,
}

pub struct Receiver {
    pub address: SocketAddr,
    pub tally: watch::Receiver<Tally>,
    _task: JoinSet<()>,
}

impl Receiver {
    /// One that does not answer still reads and counts what comes, and keeps its connections open.
    pub async fn start(answers: bool) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (address, (sender, tally), mut task) =
            (listener.local_addr()?, watch::channel(Tally::default()), JoinSet::new());
        task.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                let tally = sender.clone();
                connections.spawn(async move {
                    if let Err(error) = converse(stream, answers, &tally).await {
                        tally.send_modify(|tally| tally.fault = Some(format!("{error:#}")));
                    }
                });
            }
        });
        Ok(Self { address, tally, _task: task })
    }

    /// Waits until this many different ids have come.
    pub async fn wait_for(&mut self, count: usize) -> Result<()> {
        let tally = self.tally.wait_for(|tally| tally.ids.len() >= count || tally.fault.is_some()).await?;
        ensure!(tally.fault.is_none(), "the receiver failed: {}", tally.fault.as_deref().unwrap_or_default());
        Ok(())
    }
}

async fn converse(mut stream: TcpStream, answers: bool, tally: &watch::Sender<Tally>) -> Result<()> {
    stream.set_nodelay(true)?;
    let mut buffer = Vec::with_capacity(4096);
    while stream.read_buf(&mut buffer).await? > 0 {
        while let Some((id, length)) = first_request(&buffer)? {
            tally.send_modify(|tally| {
                tally.requests += 1;
                tally.ids.insert(id.into());
            });
            buffer.drain(..length);
            if answers {
                stream.write_all(ANSWER).await?;
            }
        }
    }
    Ok(())
}

/// Its id and its length, if all of it is there.
fn first_request(bytes: &[u8]) -> Result<Option<(&[u8], usize)>> {
    let mut headers = [httparse::EMPTY_HEADER; 16];
    let mut request = httparse::Request::new(&mut headers);
    let httparse::Status::Complete(head) = request.parse(bytes)? else { return Ok(None) };
    let header = |name: &str| {
        let found = request.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
        found.map(|header| header.value).with_context(|| format!("a request has no {name}"))
    };
    header("webhook-signature")?;
    let length = head + str::from_utf8(header("content-length")?)?.parse::<usize>()?;
    Ok((length <= bytes.len()).then_some((header("webhook-id")?, length)))
}
