//! What the workloads do over the PostgreSQL protocol, the same way on either server.

use std::pin::pin;

use anyhow::{Context, Result};
use bytes::Bytes;
use futures_util::{SinkExt, TryStreamExt};
use serde_json::Value;
use tokio_postgres::{Client, NoTls, SimpleQueryMessage, Statement};

/// A row in PostgreSQL's text form.
pub type Row = Vec<Option<String>>;

pub async fn connect(url: &str) -> Result<Client> {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

pub async fn rows(client: &Client, query: &str) -> Result<Vec<Row>> {
    let messages = client.simple_query(query).await.with_context(|| query.to_owned())?;
    let rows = messages.iter().filter_map(|message| match message {
        SimpleQueryMessage::Row(row) => Some((0..row.len()).map(|at| row.get(at).map(String::from)).collect()),
        _ => None,
    });
    Ok(rows.collect())
}

/// The one value of a query that counts something.
pub async fn number(client: &Client, query: &str) -> Result<usize> {
    let rows = rows(client, query).await?;
    let number = rows.first().and_then(|row| row.first()?.as_ref()?.parse().ok());
    number.with_context(|| format!("{query} gave {rows:?}, which is not a number"))
}

/// Loads a table from lines of CSV.
pub async fn copy(client: &Client, table: &str, csv: &Bytes) -> Result<()> {
    feed(client, &prepare_copy(client, table).await?, csv).await.with_context(|| format!("loading {table}"))
}

pub async fn prepare_copy(client: &Client, table: &str) -> Result<Statement> {
    Ok(client.prepare(&format!("COPY {table} FROM STDIN WITH (FORMAT csv)")).await?)
}

/// Runs a prepared `COPY` once.
pub async fn feed(client: &Client, copy: &Statement, csv: &Bytes) -> Result<()> {
    const CHUNK: usize = 64 << 10;
    let mut sink = pin!(client.copy_in(copy).await?);
    for chunk in csv.chunks(CHUNK) {
        sink.feed(csv.slice_ref(chunk)).await?;
    }
    sink.finish().await?;
    Ok(())
}

/// A query's rows in the text format of `COPY`.
pub async fn copy_out(client: &Client, query: &str) -> Result<Vec<u8>> {
    let (mut chunks, mut text) = (pin!(client.copy_out(&format!("COPY ({query}) TO STDOUT")).await?), Vec::new());
    while let Some(chunk) = chunks.try_next().await? {
        text.extend_from_slice(&chunk);
    }
    Ok(text)
}

/// Integers, numerics and text, which are all that the workloads select, are spelt in JSON as in PostgreSQL's text.
pub fn text_of(value: Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text),
        other => Some(other.to_string()),
    }
}

pub fn csv(lines: impl Iterator<Item = String>) -> Bytes {
    lines.map(|line| line + "\n").collect::<String>().into()
}
