//! Windows: tables of the rows that a policy keeps from a stream, and the mirrors of those.

use serde::{Deserialize, Serialize};
use tidewatch_types::time::Period;
use tidewatch_types::{Field, TableId, Type};

use super::{Definition, Kind, StoredSql};

/// A row is the visible columns, then the hidden ones, then a `bigint` that numbers arrivals unless the policy is `LAST`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    /// With its `KEEP` clauses. It gives the visible columns and the hidden ones.
    pub query: StoredSql,
    /// What the policy needs and the query does not select. Each is named by the text of its expression.
    pub hidden: Vec<Field>,
    pub rowtime: usize,
    /// The storage key, which is also a row's identity. It has the partition's columns, and then what ranks a row among
    /// the others there, so that the next to be pushed out is at one end.
    pub key: Vec<usize>,
    /// How many of the key's columns are the partition's.
    pub per: usize,
    pub count: Option<KeepCount>,
    pub time: Option<KeepTime>,
    /// Names a second table of the same form, which SQL cannot see. It holds the rows that have been outranked, until
    /// their time is up or that of the better ones is.
    pub reserve: Option<TableId>,
}

/// Which of a partition's rows are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum KeepCount {
    /// The key is the partition alone.
    Last,
    /// The key goes on with ROWTIME and the arrival, and the greatest are kept.
    Rows(usize),
    /// The key goes on with `BY IS NOT NULL`, `BY` and the arrival, which counts down, and the greatest are kept.
    Largest(usize),
    /// The key goes on with `BY` and the arrival, and the least are kept.
    Smallest(usize),
}

/// When a row leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum KeepTime {
    /// Once the watermark is this many microseconds past its ROWTIME.
    For(i64),
    /// Once the watermark reaches the end of its period.
    Every(Period),
}

/// What makes a view a mirror.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mirror {
    /// The columns of the master by which the mirror's rows are found. The master is indexed by them.
    pub index: Vec<usize>,
    /// The window that stores the rows, beneath any other mirrors.
    pub master: TableId,
}

impl Window {
    pub fn numbers_arrivals(&self) -> bool {
        self.count != Some(KeepCount::Last)
    }

    pub(super) fn hidden_types(&self) -> Vec<Type> {
        self.hidden.iter().map(|field| field.ty).chain(self.numbers_arrivals().then_some(Type::Int8)).collect()
    }
}

impl Definition {
    /// A mirror is not one.
    pub fn as_window(&self) -> Option<&Window> {
        if let Kind::Window(window) = &self.kind { Some(window) } else { None }
    }

    /// A mirror is one.
    pub fn is_window(&self) -> bool {
        self.as_window().is_some() || self.as_mirror().is_some()
    }

    pub fn as_mirror(&self) -> Option<&Mirror> {
        self.as_view()?.mirror.as_ref()
    }

    /// The tables that hold its rows, each in the order of its storage key.
    pub fn tables(&self) -> impl Iterator<Item = TableId> + use<> {
        let own = (self.as_table().is_some() || self.as_window().is_some()).then_some(self.id);
        own.into_iter().chain(self.as_window().and_then(|window| window.reserve))
    }
}
