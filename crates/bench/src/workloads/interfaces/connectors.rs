//! The sources that fill the table, and the sink that copies it.

use std::convert::Infallible;
use std::fs::{self, File};
use std::io::Write;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http_body_util::Full;
use hyper::Response;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio_postgres::Client;

use super::table::{Table, csv};
use crate::servers::Postgres;
use crate::sql::{self, Row};
use crate::timing::time_of;

const POLL: Duration = Duration::from_millis(1);

pub enum Source {
    File(File),
    Folder(PathBuf),
    /// Its first poll is timed, so it takes one commit.
    Service(TcpListener),
}

impl Source {
    pub async fn file(client: &Client, table: &Table, folder: &Path) -> Result<Self> {
        let path = folder.join("items.csv");
        fs::write(&path, table.header())?;
        create(client, &format!("type = 'file', path = '{}'", path.display())).await?;
        Ok(Self::File(File::options().append(true).open(path)?))
    }

    pub async fn folder(client: &Client, folder: &Path) -> Result<Self> {
        create(client, &format!("type = 'folder', path = '{}', settle = '0 s'", folder.display())).await?;
        Ok(Self::Folder(folder.into()))
    }

    pub async fn service() -> Result<Self> {
        Ok(Self::Service(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?))
    }

    /// Puts rows where the source finds them, and times it until it has read so many `in_all`.
    pub async fn offer(&mut self, client: &Client, table: &Table, rows: &[Row], in_all: usize) -> Result<Duration> {
        let whole = || Bytes::from([table.header(), csv(rows)].concat());
        let read = await_status(client, "sources", "rows_read", |read| read == Some(&in_all.to_string()));
        match self {
            Self::File(file) => file.write_all(&csv(rows))?,
            Self::Folder(folder) => {
                let unfinished = folder.join("items.tmp");
                fs::write(&unfinished, whole())?;
                fs::rename(unfinished, folder.join(format!("{in_all}.csv")))?;
            }
            Self::Service(listener) => {
                let (address, body) = (listener.local_addr()?, whole());
                let options = format!("type = 'http', url = 'http://{address}', every = '1 day', max_size = '256MB'");
                let polled = async {
                    create(client, &options).await?;
                    read.await
                };
                return time_of(async { tokio::try_join!(answer_once(listener, body), polled) }).await;
            }
        }
        time_of(read).await
    }
}

async fn create(client: &Client, options: &str) -> Result<()> {
    Ok(client.batch_execute(&format!("CREATE SOURCE feed INTO items WITH ({options}, format = 'csv')")).await?)
}

async fn answer_once(listener: &TcpListener, body: Bytes) -> Result<()> {
    let service = service_fn(|_| std::future::ready(Ok::<_, Infallible>(Response::new(Full::new(body.clone())))));
    let stream = TokioIo::new(listener.accept().await?.0);
    Ok(http1::Builder::new().keep_alive(false).serve_connection(stream, service).await?)
}

/// Keeps the peer's table equal to ours.
pub struct Sink<'a> {
    client: &'a Client,
    position: Option<String>,
}

impl<'a> Sink<'a> {
    /// Waits until the contents are there.
    pub async fn start(client: &'a Client, peer: &Postgres) -> Result<Self> {
        let options = format!("type = 'postgres', url = '{}', table = 'public.items'", peer.url);
        let mut sink = Self { client, position: None };
        sink.pass_on(&format!("CREATE SINK mirror FROM items WITH ({options})")).await.map(|()| sink)
    }

    /// Runs a statement, and waits until the peer has its effect.
    pub async fn pass_on(&mut self, statement: &str) -> Result<()> {
        self.client.batch_execute(statement).await?;
        self.position = await_status(self.client, "sinks", "position", |now| now != self.position.as_ref()).await?;
        Ok(())
    }
}

/// Gives a column of the one source or sink, once that has a value that is due.
async fn await_status(
    client: &Client,
    kind: &str,
    column: &str,
    is_due: impl Fn(Option<&String>) -> bool,
) -> Result<Option<String>> {
    let (query, start) = (format!("SELECT error, {column} FROM tidewatch.{kind}"), Instant::now());
    loop {
        let mut status = sql::rows(client, &query).await?.pop().with_context(|| format!("there are no {kind}"))?;
        ensure!(status[0].is_none(), "{query} gave {status:?}");
        if is_due(status[1].as_ref()) {
            return Ok(status.swap_remove(1));
        }
        // A timer is too coarse for short waits.
        if start.elapsed() > POLL * 5 {
            tokio::time::sleep(POLL).await;
        }
    }
}
