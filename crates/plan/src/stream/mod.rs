//! Plans `SELECT STREAM`: cuts a query into stages where it must wait for time, and plans the rest as usual.
//!
//! | file | its job |
//! |---|---|
//! | `times`, `frontier` | which columns rise with ROWTIME, and how |
//! | `blocks` | sources, filters, and joins to tables |
//! | `joins` | joins and subqueries between streams |
//! | `groups` | `GROUP BY` |
//! | `ordered` | window functions, sessions and `LIMIT` within a period |
//! | `reach` | how much history a plan needs |

mod blocks;
mod explain;
mod frontier;
mod groups;
mod joins;
mod ordered;
mod plan;
mod reach;
mod times;

pub use plan::*;
use tidewatch_types::expr::Context;
use tidewatch_types::key::KeyRange;
use tidewatch_types::{Error, Expr, Result, TableId, Type};

use self::times::Times;
use crate::block::Block;
use crate::flow::{Columns, Flow, columns_of};
use crate::opaque::define;
use crate::planner::Planner;
use crate::pushdown::translate;
use crate::{ColumnId, IndexShape, Operator, Query, Relation, Statistics, rewrite, uses_time};

/// How many rows a stage is taken to get at a time: few enough that they look their partners up.
const STEP_ROWS: f64 = 8.0;

/// Plans a query to give each of its rows once, as soon as it is final. Refuses one whose rows might never be.
pub fn plan_stream(query: &Query, example: &Context, statistics: &dyn Statistics) -> Result<StreamPlan> {
    let statistics = WithArrived { tables: statistics, rows: 1000 };
    let mut planner = Planner::new(query, example, &statistics, false);
    planner.standing = true;
    let (mut streamer, mut query) = (Streamer { planner, stages: Vec::new(), example }, query.clone());
    streamer.check(&query)?;
    rewrite::simplify_around(&mut query, &mut streamer.planner.ids, &|part| reads_stream(part, &statistics));

    let wanted = columns_of(query.outputs.iter().chain(query.order.iter().map(|key| &key.expr)));
    let mut rows = streamer.block(Block::new(&query.relation, Vec::new()), &wanted)?;
    if !query.order.is_empty() {
        rows = streamer.sort(rows, &query.order, &wanted)?;
    }
    let frontiers = query.outputs.iter().map(|output| rows.times.of(output)).collect();
    let outputs = query.outputs.iter().map(|output| (streamer.planner.ids.fresh(), output.clone())).collect();
    streamer.seal(rows, outputs);
    Ok(StreamPlan { stages: streamer.stages, frontiers })
}

struct Streamer<'a> {
    planner: Planner<'a>,
    stages: Vec<Stage>,
    example: &'a Context,
}

/// A stream's rows: those of a stage, and what has been planned for each of them since.
struct Rows {
    stage: usize,
    flow: Flow,
    times: Times,
}

impl Streamer<'_> {
    fn streams(&self, relation: &Relation) -> bool {
        reads_stream(relation, self.planner.statistics)
    }

    fn check(&self, query: &Query) -> Result<()> {
        if !self.streams(&query.relation) {
            return Err(Error::unsupported("streaming a query that reads no stream").with_hint(
                "Use SUBSCRIBE to follow its result, or CHANGES(relation) to stream a relation's changes.",
            ));
        }

        let mut is_timed = query.outputs.iter().chain(query.order.iter().map(|key| &key.expr)).any(uses_time);
        query.relation.walk(&mut |part| is_timed |= part.exprs().into_iter().any(uses_time) && self.streams(part));
        if is_timed {
            return Err(never_final("the current time", "Use ROWTIME"));
        }
        Ok(())
    }

    /// Adds a stage, and gives its rows.
    fn push(&mut self, inputs: Vec<usize>, work: Work, columns: Vec<(ColumnId, Type)>, times: Times) -> Rows {
        let flow = Flow::new(Operator::Input, Vec::new(), columns, STEP_ROWS);
        self.stages.push(Stage { inputs, work, output: flow.plan() });
        Rows { stage: self.stages.len() - 1, flow, times }
    }

    /// The stage that has exactly these columns of the rows.
    fn seal(&mut self, rows: Rows, columns: Vec<(ColumnId, Expr)>) -> usize {
        let flow = rows.flow.project(columns);
        if matches!(flow.plan().operator, Operator::Input) {
            return rows.stage;
        }
        self.push(vec![rows.stage], Work::Each(flow.plan()), flow.typed_columns(), Times::default()).stage
    }

    /// The rows of a relation that is no part of a block, which pass `pushed`, with at least the `wanted` columns.
    fn opaque(&mut self, relation: &Relation, pushed: Vec<Expr>, wanted: &Columns) -> Result<Rows> {
        match relation {
            Relation::Aggregate { input, group, aggregates } => {
                self.aggregate(input, group, aggregates, pushed, wanted)
            }
            Relation::Top { .. } => self.top(relation, pushed, wanted),
            Relation::Window { .. } => self.window(relation, pushed, wanted),
            Relation::Union { columns, branches, outputs, .. } => {
                self.union(columns, branches, outputs, &pushed, wanted)
            }
            Relation::Barrier(input) => self.block(Block::new(input, pushed), wanted),
            Relation::Recursive { .. } => Err(never_final("WITH RECURSIVE over a stream", "Recurse over tables only")),
            _ => Err(Error::unsupported("a volatile function in a streaming query")),
        }
    }

    fn union(
        &mut self,
        columns: &[(ColumnId, Type)],
        branches: &[Relation],
        outputs: &[Vec<Expr>],
        pushed: &[Expr],
        wanted: &Columns,
    ) -> Result<Rows> {
        let (mut inputs, mut frontiers) = (Vec::new(), Vec::new());
        for (branch, outputs) in branches.iter().zip(outputs) {
            if !self.streams(branch) {
                return Err(never_final("a union of a stream and a table", "Make each part read a stream"));
            }
            let mut defined = define(columns, outputs);
            let block = Block::new(branch, translate(pushed, &defined));
            defined.retain(|(column, _)| wanted.contains(column));
            let rows = self.block(block, &columns_of(defined.iter().map(|(_, expr)| expr)))?;
            frontiers.push(Vec::from_iter(defined.iter().map(|(_, expr)| rows.times.of(expr))));
            inputs.push(self.seal(rows, defined));
        }
        let kept: Vec<_> = columns.iter().copied().filter(|(column, _)| wanted.contains(column)).collect();
        let least =
            |at: usize| frontiers.iter().map(|branch| branch[at].clone()).collect::<Option<_>>().map(Frontier::Least);
        let times =
            Times(kept.iter().enumerate().filter_map(|(at, (column, _))| Some((*column, least(at)?))).collect());
        Ok(self.push(inputs, Work::Union, kept, times))
    }
}

fn reads_stream(relation: &Relation, statistics: &dyn Statistics) -> bool {
    relation.tables().into_iter().any(|table| table != ARRIVED && statistics.rowtime(table).is_some())
}

/// Refuses something that later rows could always change. `advice` says how to mend it.
fn never_final(what: &str, advice: &str) -> Error {
    Error::unsupported(format!("{what} in a streaming query"))
        .with_detail("A streaming query gives a row only once no later row could change it.")
        .with_hint(format!("{advice}, or use SUBSCRIBE without STREAM to follow a result that changes."))
}

/// Adds [`ARRIVED`] to the tables. Like a stream it has no index, and so is read once for all rows at hand.
pub(crate) struct WithArrived<'a> {
    pub tables: &'a dyn Statistics,
    /// How many rows it is taken to have.
    pub rows: usize,
}

impl Statistics for WithArrived<'_> {
    fn rows(&self, table: TableId) -> usize {
        if table == ARRIVED { self.rows } else { self.tables.rows(table) }
    }

    fn distinct(&self, table: TableId, column: usize) -> f64 {
        if table == ARRIVED { STEP_ROWS } else { self.tables.distinct(table, column) }
    }

    fn share(&self, table: TableId, column: usize, range: &KeyRange) -> f64 {
        if table == ARRIVED { 1.0 } else { self.tables.share(table, column, range) }
    }

    fn indexes(&self, table: TableId) -> Vec<IndexShape> {
        if table == ARRIVED { Vec::new() } else { self.tables.indexes(table) }
    }

    fn rowtime(&self, table: TableId) -> Option<usize> {
        if table == ARRIVED { Some(usize::MAX) } else { self.tables.rowtime(table) }
    }
}
