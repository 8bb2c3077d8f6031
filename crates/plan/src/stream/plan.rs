//! How a streaming query runs: a list of stages, as plain data. Rows only ever pass forward, and none is retracted.
//!
//! Most stages are an ordinary [`Plan`], run once on each commit's new rows. The rest are [`Timed`]: they hold rows or
//! groups until a [`Frontier`] says that nothing more can come for them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tidewatch_types::key::Direction;
use tidewatch_types::{Expr, TableId};

use crate::{Grouping, Plan, Windowing};

/// The table that a stage of a streaming plan reads rows from, when it needs them as a table.
pub const ARRIVED: TableId = TableId(3);

/// Parameters stay parameters in it, so one plan serves all of a template's bindings.
#[derive(Debug, Serialize, Deserialize)]
pub struct StreamPlan {
    /// Each after its inputs, and read by exactly one later stage. The last has the query's outputs.
    pub stages: Vec<Stage>,
    /// For each output, its frontier if it has one.
    pub frontiers: Vec<Option<Frontier>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Stage {
    /// Places in the list of stages.
    pub inputs: Vec<usize>,
    pub work: Work,
    /// Stands for its rows, and has their types.
    pub output: Plan,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Work {
    Source(Source),
    /// Runs a plan on each batch of its input, which the plan reads as [`Operator::Input`](crate::Operator::Input).
    /// If that input is a [`JoinKind::Gather`], the plan reads the partners as the table [`ARRIVED`].
    Each(Plan),
    /// Runs a plan on all the rows that its input gives in one step, which the plan reads as the table [`ARRIVED`].
    Together(Plan),
    Union,
    /// There is a gate for each input.
    Timed(Timed, Vec<Gate>),
}

/// The rows that are added to a stream.
#[derive(Debug, Serialize, Deserialize)]
pub struct Source {
    pub stream: TableId,
    /// Ascending positions in the stream.
    pub columns: Vec<usize>,
    pub interest: Interest,
}

/// What a source's rows must have if they are to pass the filter after it. Each expression is of the parameters alone.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Interest {
    /// Positions in the stream, each with the value that it must have.
    pub equal: Vec<(usize, Expr)>,
    /// A position, and the array of values that it may have.
    pub list: Option<(usize, Expr)>,
    /// A position, and its least and greatest values.
    pub range: Option<(usize, [Option<Expr>; 2])>,
}

/// A value that a column is never again below, except in late rows. It is made from watermarks, and never goes back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Frontier {
    Watermark(TableId),
    /// Of an expression that does not fall as its column 0 rises, but for changes of a time zone's offset.
    Through(Box<Frontier>, Expr),
    /// One more.
    Next(Box<Frontier>),
    Least(Vec<Frontier>),
    /// Of a column that lies between two others: that of the lower one.
    Between(Box<[Frontier; 2]>),
    /// The least value of a column among the rows of one input that a timed stage has yet to let go of.
    Held {
        stage: usize,
        port: usize,
        column: usize,
    },
    /// The start of the earliest session that a stage has open.
    Open {
        stage: usize,
    },
}

/// Tells a timed operator when it is done with the rows of one input.
#[derive(Debug, Serialize, Deserialize)]
pub struct Gate {
    /// It is done with a row once `frontier` is above the row's value in `column`.
    pub column: usize,
    pub frontier: Frontier,
    /// The frontier of `column` itself, which says how far back the rows that are held can lie.
    pub own: Option<Frontier>,
    /// A row is dropped if it comes with a value in this column that is below this frontier.
    pub late: Option<(usize, Frontier)>,
}

/// An operator with state. *Passed* below is the value of an input's [`Gate::frontier`]. A column called a time has
/// integers, and no NULL unless it says so. An expression is of the parameters alone, unless it says otherwise.
#[derive(Debug, Serialize, Deserialize)]
pub enum Timed {
    /// Gives its rows once `time` is below passed, sorted by `time`, then by `order`, then as they came.
    Hold {
        time: usize,
        order: Vec<(usize, Direction)>,
    },
    /// Gives a group's row once its key's column `period` is below passed, in order of that column.
    Periods {
        grouping: Grouping,
        period: usize,
    },
    /// Aggregates windows that overlap. A row is in those that start at `first`, and each `slide` after that up to
    /// `last`. All starts are a whole number of slides apart. A window is given once its start is below passed, in
    /// order of start: for each group that has a row in it, that group's row and then the start. A late row still
    /// counts in those of its windows that have not been given.
    Hops {
        grouping: Grouping,
        first: usize,
        last: usize,
        slide: Expr,
    },
    /// Window functions that look at no later row. Rows come sorted by `order` and then `ties` within each partition,
    /// and peers come in one step. No frame ends after the current row's peers. A partition is forgotten once the
    /// `forget` column of its last row is below passed.
    Over {
        windowing: Arc<Windowing>,
        forget: Option<usize>,
    },
    /// Rows come sorted by `time`. Those that agree in their first `keys` columns are one session while each is less
    /// than `gap` after the one before. A session ends `gap` after its last row, and is given once that end is at or
    /// below passed: each of its rows, with the first row's time and that end.
    Sessions {
        keys: usize,
        time: usize,
        gap: Expr,
    },
    Join(TimedJoin),
}

/// Joins two streams. Each pair of fields is for the left and the right.
///
/// Two rows are partners if their `keys` are equal and not NULL, and each one's `time` is at most the other's
/// `deadline`, or below it if that is `strict`. A row is let go once its deadline is below its input's passed. A deadline
/// may be NULL: such a row has no partner, and is let go at once.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TimedJoin {
    pub kind: JoinKind,
    pub keys: [Vec<usize>; 2],
    pub time: [usize; 2],
    pub deadline: [usize; 2],
    pub strict: [bool; 2],
    /// A pair is the left's kept columns, and then the right's.
    pub keep: [Vec<usize>; 2],
    /// What partners must pass too, over a pair. Only a left join and a semi-join have any.
    pub filters: Vec<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum JoinKind {
    /// Gives a pair when both of its rows are in.
    Inner,
    /// Likewise, and when it lets go of a left row that has had no partner, that row with NULLs.
    Left,
    /// Gives a left row's kept columns when it first has a partner.
    Semi,
    /// When it lets go of a left row, gives its kept columns and then a `bigint` that no other row of that step has.
    /// Beside those rows it gives their partners: the right's kept columns, and then that number. It lets go of left
    /// rows before right ones.
    Gather,
}
