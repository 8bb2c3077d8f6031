//! The ways in which rows get into the table.

use std::fs;
use std::time::Duration;

use anyhow::Result;
use futures_util::{TryStreamExt, stream};
use tempfile::TempDir;
use tokio_postgres::Statement;

use super::Side;
use super::connectors::Source;
use super::table::{Table, csv};
use crate::http::{Http, JSON, JSON_LINES};
use crate::sql::{self, Row};
use crate::timing::time_of;

/// The rows in one `INSERT` with literals, and the prepared ones that are sent ahead of their answers.
const TOGETHER: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub enum WayIn {
    Simple,
    Extended,
    Copy,
    HttpSql,
    Publish,
    Load,
    File,
    Folder,
    Service,
}

impl WayIn {
    pub fn name(self) -> &'static str {
        match self {
            Self::Simple => "INSERT with literals",
            Self::Extended => "prepared INSERT",
            Self::Copy => "COPY in",
            Self::HttpSql => "INSERT over HTTP",
            Self::Publish => "publishing JSON",
            Self::Load => "tidewatch load",
            Self::File => "a file source",
            Self::Folder => "a folder source",
            Self::Service => "an HTTP source",
        }
    }

    pub fn has_peer(self) -> bool {
        matches!(self, Self::Simple | Self::Extended | Self::Copy)
    }
}

/// A way in, with what it keeps from one commit to the next.
enum Door {
    Simple,
    Extended(Statement),
    Copy(Statement),
    /// Each connects once its first body is made, which can take longer than a connection may stand idle.
    HttpSql(Option<Http>),
    Publish(Option<Http>),
    Load,
    Source(Source),
}

pub struct Writer<'a> {
    side: Side<'a>,
    table: &'a Table,
    door: Door,
    folder: TempDir,
    written: usize,
}

impl<'a> Writer<'a> {
    /// Empties the table.
    pub async fn open(way: WayIn, side: Side<'a>, table: &'a Table) -> Result<Self> {
        let (client, folder) = (side.client(), TempDir::with_prefix("tidewatch-bench-")?);
        client.batch_execute("TRUNCATE items").await?;
        let door = match way {
            WayIn::Simple => Door::Simple,
            WayIn::Extended => Door::Extended(client.prepare(&table.prepared_insert()).await?),
            WayIn::Copy => Door::Copy(sql::prepare_copy(client, "items").await?),
            WayIn::HttpSql => Door::HttpSql(None),
            WayIn::Publish => Door::Publish(None),
            WayIn::Load => Door::Load,
            WayIn::File => Door::Source(Source::file(client, table, folder.path()).await?),
            WayIn::Folder => Door::Source(Source::folder(client, folder.path()).await?),
            WayIn::Service => Door::Source(Source::service().await?),
        };
        side.settle().await?;
        Ok(Self { side, table, door, folder, written: 0 })
    }

    /// Commits the table's next rows, and gives the time that it took once they were in the form that is sent.
    pub async fn write(&mut self, count: usize) -> Result<Duration> {
        let (side, table) = (self.side, self.table);
        let (client, rows) = (side.client(), &table.rows[self.written..][..count]);
        self.written += count;
        match &mut self.door {
            Door::Simple => {
                let inserts = Vec::from_iter(rows.chunks(TOGETHER).map(|rows| table.insert(rows)));
                let all = stream::iter(inserts.iter().map(Ok)).try_for_each(|insert| client.batch_execute(insert));
                time_of(as_one(side, inserts.len(), all)).await
            }
            Door::Extended(insert) => {
                let insert = &*insert;
                let execute = async |row: &Row| client.execute_raw(insert, row).await.map(drop);
                let all = stream::iter(rows.iter().map(Ok)).try_for_each_concurrent(TOGETHER, execute);
                time_of(as_one(side, count, all)).await
            }
            Door::Copy(copy) => time_of(sql::feed(client, copy, &csv(rows))).await,
            Door::HttpSql(http) => {
                let body = table.request(rows);
                time_of(connected(http, side).await?.post("/v1/sql", JSON, None, body)).await
            }
            Door::Publish(http) => {
                let body = table.json_lines(rows);
                time_of(connected(http, side).await?.post("/v1/streams/items", JSON_LINES, None, body)).await
            }
            Door::Load => {
                let path = self.folder.path().join("items.csv");
                fs::write(&path, [table.header(), csv(rows)].concat())?;
                time_of(async { side.ours()?.load("items", &path) }).await
            }
            Door::Source(source) => source.offer(client, table, rows, self.written).await,
        }
    }

    /// Checks that the table has just the rows that were written.
    pub async fn close(self) -> Result<()> {
        if let Door::Source(_) = self.door {
            self.side.client().batch_execute("DROP SOURCE feed").await?;
        }
        self.side.digest().await?.must_be(self.table.digest(self.written))
    }
}

/// Makes one transaction of some statements.
async fn as_one(
    side: Side<'_>,
    statements: usize,
    work: impl Future<Output = Result<(), tokio_postgres::Error>>,
) -> Result<()> {
    if statements == 1 {
        return Ok(work.await?);
    }
    side.client().batch_execute("BEGIN").await?;
    work.await?;
    Ok(side.client().batch_execute("COMMIT").await?)
}

async fn connected<'h>(http: &'h mut Option<Http>, side: Side<'_>) -> Result<&'h mut Http> {
    match http {
        Some(http) => Ok(http),
        None => Ok(http.insert(Http::connect(side.ours()?).await?)),
    }
}
