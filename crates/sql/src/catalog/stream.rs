//! Streams. Lengths of time are in microseconds.

use serde::{Deserialize, Serialize};

use super::{Check, StoredSql};

/// A row is the visible columns, then ROWTIME if it is none of them, then a `bigint` that counts the stream's rows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stream {
    /// The position of ROWTIME, which is a `timestamptz` unless it is a visible `timestamp`.
    pub rowtime: usize,
    pub watermark: Watermark,
    /// A row goes once its ROWTIME is more than this before the watermark.
    pub retention: Option<i64>,
    pub checks: Vec<Check>,
    /// For a derived stream, the query that writes it. Nothing else may.
    pub query: Option<StoredSql>,
    /// The ROWTIME from which that query replays its streams when it starts.
    pub since: Option<i64>,
}

/// What moves a stream's watermark, besides `ADVANCE STREAM`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Watermark {
    /// ROWTIME is the commit's time, and hidden.
    Clock,
    /// It is `lateness` behind the greatest ROWTIME, or behind the clock once no row has come for `idle`.
    Rows { lateness: i64, idle: Option<i64> },
    /// It is the frontier of the derived stream's ROWTIME in its query.
    Query,
}
