//! Streams. Lengths of time are in microseconds.

use serde::{Deserialize, Serialize};
use tidewatch_types::{Field, TableId, Type};

use super::{Catalog, Check, Definition, StoredSql};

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
    #[serde(default)]
    pub notification: Option<Box<super::Notification>>,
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

impl Stream {
    /// One that is written by `INSERT`, takes any row and keeps them all.
    pub fn new(rowtime: usize, watermark: Watermark) -> Self {
        Self { rowtime, watermark, retention: None, checks: Vec::new(), query: None, since: None, notification: None }
    }
}

impl Definition {
    /// The visible columns of `CHANGES(this)`.
    pub fn change_fields(&self) -> impl Iterator<Item = Field> {
        let markers = [Field::new("_op", Type::Text), Field::new("_changed", Type::Text.array())];
        markers.into_iter().chain(self.columns.iter().map(|column| column.field.clone()))
    }
}

impl Catalog {
    /// The position of ROWTIME in a stored row, if `id` names a stream or a relation's [changes](TableId::changes).
    pub fn rowtime(&self, id: TableId) -> Option<usize> {
        match id.changed() {
            // The rows that a rule runs on are read as a stream is, but never by time.
            None if id == tidewatch_plan::ARRIVED => Some(usize::MAX),
            Some(relation) => Some(self.get(relation)?.columns.len() + 3),
            None => Some(self.get(id)?.as_stream()?.rowtime),
        }
    }

    /// The types of a stored row of a relation, or of a relation's [changes](TableId::changes). The first hidden column
    /// of those is `_changed` again, for both halves of an update.
    pub fn stored_types(&self, id: TableId) -> Option<Vec<Type>> {
        Some(match id.changed() {
            Some(relation) => self
                .get(relation)?
                .change_fields()
                .map(|field| field.ty)
                .chain([Type::Text.array(), Type::TimestampTz, Type::Int8])
                .collect(),
            None => self.get(id)?.stored_types().collect(),
        })
    }
}
