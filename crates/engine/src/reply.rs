//! What statements give back.

use std::fmt;
use std::sync::Arc;

use tidewatch_types::{Error, Field, Result, Row};

use crate::{CopyIn, CopyOut, Rows};

/// A statement's answer, as it begins.
pub enum Reply {
    /// The text held no statement.
    Empty,
    Done(Tag),
    Rows(Rows),
    /// The statement waits for data, and ends with [`Session::finish_copy`](crate::Session::finish_copy).
    CopyIn(CopyIn),
    CopyOut(CopyOut),
}

/// Says what a statement did. It displays as PostgreSQL's command tag, such as `INSERT 0 3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tag {
    pub command: &'static str,
    /// For the commands that count rows.
    pub rows: Option<u64>,
}

/// A statement's whole answer.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub tag: Tag,
    /// Empty if the statement returns no rows.
    pub columns: Arc<[Field]>,
    pub rows: Vec<Row>,
}

/// Something that a statement remarked on without failing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    /// `NOTICE` or `WARNING`.
    pub severity: &'static str,
    pub report: Error,
}

impl Reply {
    pub(crate) fn done(command: &'static str) -> Self {
        Self::Done(Tag::plain(command))
    }

    /// Whether it cannot come to its end without the client.
    pub(crate) fn is_open_ended(&mut self) -> bool {
        matches!(self, Self::CopyIn(_)) || self.rows().is_some_and(|rows| rows.is_endless())
    }

    /// Computes any rows now, so that their errors are known.
    pub(crate) fn complete(&mut self) -> Result<()> {
        self.rows().map_or(Ok(()), Rows::complete)
    }

    /// All that a client learns from it. It can still be read afterwards.
    pub(crate) fn outcome(&mut self) -> Result<Outcome> {
        let tag = if let Self::Done(tag) = self { *tag } else { Tag::plain("") };
        self.rows().map_or_else(|| Ok(Outcome { tag, columns: Arc::default(), rows: Vec::new() }), Rows::outcome)
    }

    fn rows(&mut self) -> Option<&mut Rows> {
        match self {
            Self::Rows(rows) | Self::CopyOut(CopyOut { rows, .. }) => Some(rows),
            Self::Empty | Self::Done(_) | Self::CopyIn(_) => None,
        }
    }
}

impl Tag {
    pub(crate) fn plain(command: &'static str) -> Self {
        Self { command, rows: None }
    }

    pub(crate) fn counted(command: &'static str, rows: usize) -> Self {
        Self { command, rows: Some(rows as u64) }
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.command, self.rows) {
            ("INSERT", Some(rows)) => write!(f, "INSERT 0 {rows}"),
            (command, Some(rows)) => write!(f, "{command} {rows}"),
            (command, None) => f.write_str(command),
        }
    }
}
