//! `POST /v1/sql`.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::HeaderMap;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tidewatch_engine::{Canceller, Next, Reply, Rows, Session, Status, Tag, Then};
use tidewatch_types::{Error, Result, SqlState, Value, format};
use utoipa::ToSchema;

use super::json::{Column, Json};
use super::options::{object, parameter};
use super::problem::{Answer, Notice, malformed};
use super::request::Upload;
use crate::server::Server;
use crate::sign_in::Pass;

/// An answer is held whole, since its status depends on its last row.
const MAX_ROWS_BYTES: usize = 256 << 20;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Statement {
    /// Without `params` it may hold several statements, which are one transaction.
    #[schema(example = "SELECT id, qty FROM orders WHERE trader = $1")]
    sql: String,
    /// Values for `$1`, `$2` and so on.
    #[schema(value_type = Option<Vec<serde_json::Value>>, example = json!(["ann"]))]
    params: Option<Vec<Box<RawValue>>>,
}

/// What the last statement gave.
#[derive(Serialize, ToSchema)]
pub struct Outcome {
    columns: Vec<Column>,
    /// `bigint` and `numeric` are strings, and times are in RFC 3339.
    #[schema(value_type = Vec<Vec<serde_json::Value>>)]
    rows: Box<RawValue>,
    /// PostgreSQL's command tag, without its count.
    #[schema(example = "SELECT")]
    command: &'static str,
    /// How many rows it returned or changed, for the commands that count them.
    count: Option<u64>,
    /// A commit that holds all that the request wrote or read.
    commit: u64,
    notices: Vec<Notice>,
}

/// Cancels a statement whose client has gone.
struct Watch(Canceller);

impl Drop for Watch {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// Run SQL
#[utoipa::path(post, path = "/v1/sql", operation_id = "sql", request_body = Statement,
    responses((status = OK, description = "It ran, and any writes are on disk", body = Outcome)))]
pub async fn run(
    State(server): State<Arc<Server>>,
    pass: Pass,
    headers: HeaderMap,
    body: Body,
) -> Answer<axum::Json<Outcome>> {
    let upload = Upload::new(&headers, body, server.limits.max_request_size, Some("--max-request-size"))?;
    let statement: Statement = object(&upload.whole(&server).await?)?;
    let mut session = server.database.session_as(&pass.identity);
    let (watch, database) = (Watch(session.canceller()), server.database.clone());
    // In a task of its own, it leaves this one free to notice the client go.
    let mut running = tokio::spawn(async move {
        let (columns, rows, Tag { command, rows: count }) = execute(&mut session, statement).await?;
        let notices = session.take_notices().iter().map(Notice::from).collect();
        let rows = RawValue::from_string(String::from_utf8(rows).map_err(internal)?).map_err(internal)?;
        Result::Ok(Outcome { columns, rows, command, count, commit: database.last_commit(), notices })
    });
    let outcome = tokio::select! {
        biased;
        outcome = &mut running => outcome,
        _ = server.stop() => {
            // It may be committing, so only its own answer is the truth.
            watch.0.terminate();
            running.await
        }
    };
    Ok(axum::Json(outcome.map_err(internal).flatten()?))
}

type Written = (Vec<Column>, Vec<u8>, Tag);

async fn execute(session: &mut Session, Statement { sql, params }: Statement) -> Result<Written> {
    format::utf8(sql.as_bytes())?;
    let mut last = write(Reply::Empty);
    match params.filter(|params| !params.is_empty()) {
        Some(params) => last = write(run_prepared(session, &sql, &params).await?),
        None => {
            let mut script = session.script(&sql);
            while let Some(reply) = session.next_reply(&mut script).await {
                last = Ok(write(reply?)?);
            }
        }
    }
    if session.status() != Status::Idle {
        let message = "the request left a transaction open, and it was rolled back";
        return Err(Error::new(SqlState::ACTIVE_SQL_TRANSACTION, message)
            .with_hint("A transaction cannot span requests. Leave out BEGIN, or end with COMMIT."));
    }
    last
}

async fn run_prepared(session: &mut Session, sql: &str, params: &[Box<RawValue>]) -> Result<Reply> {
    let prepared = session.prepare(sql, &[])?;
    let (given, wanted) = (params.len(), prepared.parameters().len());
    if given != wanted {
        return Err(malformed(format_args!("{given} parameters were given, but the statement has {wanted}")));
    }
    let values = params.iter().zip(prepared.parameters()).map(|(raw, &ty)| match parameter(raw)? {
        Some(text) => format::parse_text(ty, &text, session.zone()).map(Value::into_owned),
        None => Ok(Value::Null),
    });
    let values = values.collect::<Result<_>>()?;
    session.run(&prepared, values, Then::Sync).await
}

fn write(reply: Reply) -> Result<Written> {
    match reply {
        Reply::Empty => Ok((Vec::new(), "[]".into(), Tag { command: "", rows: None })),
        Reply::Done(tag) => Ok((Vec::new(), "[]".into(), tag)),
        Reply::Rows(rows) if !rows.is_endless() => write_rows(rows),
        Reply::Rows(_) => Err(Error::unsupported("a query that never ends, in /v1/sql,")
            .with_hint("Follow it with GET /v1/subscribe, or on the WebSocket.")),
        Reply::CopyIn(_) | Reply::CopyOut(_) => Err(Error::unsupported("COPY in /v1/sql")
            .with_hint("Send rows with POST /v1/streams/{name}, and read them with SELECT.")),
    }
}

fn write_rows(mut rows: Rows) -> Result<Written> {
    let mut out = vec![b'['];
    while let Next::Batch(batch) = rows.try_next(usize::MAX)? {
        for row in 0..batch.rows {
            if Json(&mut out).row(rows.columns(), batch.values(row)).raw(",").0.len() > MAX_ROWS_BYTES {
                let message = format!("the result is larger than {} MB", MAX_ROWS_BYTES >> 20);
                return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message)
                    .with_detail("Whatever the request wrote may have been committed.")
                    .with_hint("Add a LIMIT, or read it over the PostgreSQL protocol."));
            }
        }
    }
    Json(&mut out).end_list();
    Ok((Column::list(rows.columns()), out, rows.tag()))
}

fn internal(cause: impl std::fmt::Display) -> Error {
    Error::new(SqlState::INTERNAL_ERROR, format!("internal error: {cause}"))
}
