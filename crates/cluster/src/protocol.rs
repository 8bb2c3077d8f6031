//! What the server and a worker process say to each other.
//!
//! | who | says | and hears |
//! |---|---|---|
//! | whoever dials | a [`Hello`] | the other's [`VERSION`] |
//! | the server, once it knows who has answered | a [`Roster`] | whether the worker has reached the rest |
//! | the server, for each step | an [order](crate::orders) | [`Reply`]s: any number of questions, then the report |

use std::io;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use tidewatch_dataflow::Report;
use tidewatch_types::key::KeyRange;
use tidewatch_types::{Batch, Key, Result, Row, TableId};

use crate::link::{Link, Linker};

/// All but the greeting may change from one version to the next.
pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Tells a formation from all others.
pub(crate) type FormationId = u128;

#[derive(Serialize, Deserialize)]
pub(crate) struct Hello {
    pub formation: FormationId,
    /// The dialler's place in the formation, if the link is for timely. Otherwise it is for the server's orders.
    pub place: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Roster {
    /// The worker processes, whose places count from 1. The server's is 0.
    pub addresses: Vec<String>,
    pub place: usize,
    pub threads: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    Ask(Question),
    Done {
        report: Box<Report>,
        /// Cursors that will not be read to their ends.
        closed: Vec<u64>,
        /// By the process, since it started.
        bytes_sent: u64,
    },
}

/// Which of a step's tables a question is about: those before it, or from 1 those after each of its commits.
pub(crate) type Version = usize;

#[derive(Serialize, Deserialize)]
pub(crate) enum Question {
    /// Gives a [`Page`] of at most `most` entries for each range, or none if there is no such index.
    Scan { version: Version, table: TableId, index: Vec<usize>, ranges: Vec<KeyRange>, most: usize },
    /// Gives a [`Key`] for each row.
    EntryKeys { version: Version, table: TableId, index: Vec<usize>, rows: Vec<Row> },
    /// Gives the first [`Stretch`] of a stream's rows.
    Open { version: Version, stream: TableId, columns: Vec<usize>, times: RangeInclusive<i64> },
    /// Gives a cursor's next.
    Next(u64),
    /// Gives what [`check_cancelled`](tidewatch_dataflow::Tables::check_cancelled) says of the step.
    Cancelled,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Page {
    pub entries: Vec<(Key, Row)>,
    /// The key of the next entry in the range.
    pub next: Option<Key>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Stretch {
    pub batch: Option<Result<Batch>>,
    /// What to ask with, if there is more.
    pub cursor: Option<u64>,
}

impl Hello {
    pub fn say(&self, linker: &Linker, address: &str) -> io::Result<Link> {
        let mut link = linker.dial(address)?;
        link.send(self)?;
        match link.receive::<String>()? {
            version if version == VERSION => Ok(link),
            version => Err(io::Error::other(format!("it is of version {version}, not {VERSION}"))),
        }
    }
}
