//! The load's connection. It sends statements without waiting for each, and finds the rows that the server refuses.

use std::ops::Range;

use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use pgwire::error::ErrorInfo;
use pgwire::messages::copy::{CopyData, CopyDone};
use pgwire::messages::response::ErrorResponse;
use pgwire::messages::simplequery::Query;
use pgwire::messages::{PgWireBackendMessage as Reply, PgWireFrontendMessage as Request};
use pgwire::tokio::client::PgWireClient;
use tidewatch_types::{Error, SqlState};

use super::piece::Piece;
use crate::client::{cells, connection_lost};
use crate::failure::{Failure, Outcome};

/// What binary data begins with: a signature, no flags and no extension.
const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const TRAILER: &[u8] = b"\xff\xff";
const MESSAGE_BYTES: usize = 256 << 10;
/// Few enough that their replies fit in the socket's buffers.
const MOST_UNANSWERED: usize = 64;

pub struct Link {
    client: PgWireClient,
    unanswered: usize,
    notices: Vec<String>,
}

impl Link {
    pub fn new(client: PgWireClient) -> Self {
        Self { client, unanswered: 0, notices: Vec::new() }
    }

    /// NULL is empty.
    pub async fn rows(&mut self, sql: &str) -> Outcome<Vec<Vec<String>>> {
        self.query(sql).await?;
        self.answers().await
    }

    pub fn take_notices(&mut self) -> Vec<String> {
        std::mem::take(&mut self.notices)
    }

    /// Stores a piece, in halves if it fails, until the rows at fault stand alone. It stops once it has found `most` of them.
    pub async fn store(&mut self, piece: &Piece, most: usize) -> Outcome<Vec<(usize, Error)>> {
        let (mut left, mut refused) = (Vec::from_iter((piece.rows() > 0).then(|| 0..piece.rows())), Vec::new());
        while let Some(rows) = left.pop().filter(|_| refused.len() < most) {
            let Err(failure) = self.attempt(piece, rows.clone()).await else { continue };
            // Only a bad value or a broken constraint is a row's own fault.
            if !failure.code.as_ref().is_some_and(|code| code.starts_with("22") || code.starts_with("23")) {
                return Err(failure);
            }
            self.rows("ROLLBACK TO piece; RELEASE piece").await?;
            match rows.start.midpoint(rows.end) {
                middle if middle == rows.start => refused.push((rows.start, refusal(&failure))),
                middle => left.extend([middle..rows.end, rows.start..middle]),
            }
        }
        Ok(refused)
    }

    async fn attempt(&mut self, piece: &Piece, rows: Range<usize>) -> Outcome {
        self.query("SAVEPOINT piece").await?;
        for (sql, data) in piece.statements(rows) {
            self.query(sql).await?;
            let parts = data.chunks(MESSAGE_BYTES).map(|part| data.slice_ref(part));
            for part in [Bytes::from(HEADER)].into_iter().chain(parts).chain([TRAILER.into()]) {
                self.feed(Request::CopyData(CopyData::new(part))).await?;
            }
            self.feed(Request::CopyDone(CopyDone::new())).await?;
            if self.unanswered >= MOST_UNANSWERED {
                self.answers().await?;
            }
        }
        self.rows("RELEASE piece").await.map(drop)
    }

    async fn query(&mut self, sql: &str) -> Outcome {
        self.unanswered += 1;
        self.feed(Request::Query(Query::new(sql.into()))).await
    }

    async fn feed(&mut self, request: Request) -> Outcome {
        self.client.feed(request).await.map_err(|_| connection_lost())
    }

    /// Waits for all that has been sent, and gives its rows or its first error.
    async fn answers(&mut self) -> Outcome<Vec<Vec<String>>> {
        self.client.flush().await.map_err(|_| connection_lost())?;
        let (mut rows, mut failure) = (Vec::new(), None);
        while self.unanswered > 0 {
            match self.client.next().await {
                Some(Ok(Reply::DataRow(row))) => rows.push(cells(&row.data)?.into_iter().map(String::from).collect()),
                Some(Ok(Reply::ErrorResponse(error))) => _ = failure.get_or_insert(ErrorInfo::from(error).into()),
                Some(Ok(Reply::NoticeResponse(notice))) => {
                    self.notices.push(ErrorInfo::from(ErrorResponse::new(notice.fields)).message);
                }
                Some(Ok(Reply::ReadyForQuery(_))) => self.unanswered -= 1,
                Some(Ok(_)) => {}
                _ => return Err(failure.unwrap_or_else(connection_lost)),
            }
        }
        failure.map_or(Ok(rows), Err)
    }
}

/// The server's context counts lines in what was sent and not in the file, so only its column is kept.
fn refusal(failure: &Failure) -> Error {
    let detail = failure.detail.as_ref().map(|detail| format!(". {detail}")).unwrap_or_default();
    let code = failure.code.as_deref().and_then(SqlState::from_code).unwrap_or(SqlState::BAD_COPY_FILE_FORMAT);
    let error = Error::new(code, format!("{}{detail}", failure.message));
    match failure.context.as_ref().and_then(|context| context.split_once(", column ")) {
        Some((_, column)) => error.with_context(format!("column {column}")),
        None => error,
    }
}
