//! A block of joins and filters that has a stream among its inputs. The first stream drives it. Tables are joined to
//! its rows as they come, and each further stream by a [timed join](super::joins).

use tidewatch_types::expr::{Comparison, Op};
use tidewatch_types::{Expr, Result, TableId, Type};

use super::{Frontier, Interest, Rows, Source, Streamer, Times, Work, never_final};
use crate::block::{Block, comparisons};
use crate::flow::{Columns, columns_of};
use crate::planner::Seed;
use crate::pushdown::{accepts, cutoff};
use crate::{ColumnId, Relation, uses_time};

impl Streamer<'_> {
    /// The block's rows, with at least the `wanted` columns.
    pub(super) fn block(&mut self, mut block: Block<'_>, wanted: &Columns) -> Result<Rows> {
        let Some(first) = block.inputs.iter().position(|input| self.can_drive(input)) else {
            return Err(match block.inputs.iter().find(|input| self.streams(input)) {
                Some(input) if input.is_single_row() => super::groups::no_period(),
                _ => never_final("asking a whole stream about a table's row", "Put the stream first in FROM"),
            });
        };
        let mut rows = self.side(&mut block, first, wanted)?;
        while let Some(at) = self.next_stream(&block, &rows) {
            rows = self.join(rows, &mut block, at, wanted)?;
            rows = self.absorb(rows, &mut block, wanted);
        }
        if block.inputs.iter().any(|input| self.streams(input)) {
            return Err(super::joins::unbounded());
        }
        Ok(self.finish(rows, block, wanted))
    }

    /// Whether it is a stream of rows of its own, and not a question asked for each of another's.
    pub(super) fn can_drive(&self, input: &Relation) -> bool {
        let asks = matches!(input, Relation::Optional(_) | Relation::Exists(_)) || input.is_single_row();
        !asks && self.streams(input) && input.free_columns().is_empty()
    }

    /// Takes one of a block's streams, and all of the block that needs no other.
    pub(super) fn side(&mut self, block: &mut Block<'_>, at: usize, wanted: &Columns) -> Result<Rows> {
        let (input, none) = (block.inputs.remove(at), Columns::new());
        let mut pushed: Vec<_> = block.conjuncts.extract_if(.., |it| accepts(input, it, &none, &none)).collect();
        let needs = block.needs(wanted);
        let rows = match input {
            Relation::Table { table, columns, .. } => self.source(*table, columns, &block.conjuncts, &needs),
            _ => {
                if let Relation::Window { calls, .. } = input {
                    pushed.extend(block.conjuncts.iter().find(|bound| cutoff(calls, bound, &none).is_some()).cloned());
                }
                self.opaque(input, pushed, &(&needs & &input.columns()))?
            }
        };
        Ok(self.absorb(rows, block, wanted))
    }

    fn source(&mut self, stream: TableId, all: &[(ColumnId, Type)], conjuncts: &[Expr], needs: &Columns) -> Rows {
        let columns: Vec<_> = (0..all.len()).filter(|&at| needs.contains(&all[at].0)).collect();
        let rowtime = self.planner.statistics.rowtime(stream).map(|at| (all[at].0, Frontier::Watermark(stream)));
        let typed = columns.iter().map(|&at| all[at]).collect();
        let source = Source { stream, columns, interest: interest(all, conjuncts) };
        self.push(Vec::new(), Work::Source(source), typed, Times(rowtime.into_iter().collect()))
    }

    /// The stream to join next: one whose outside columns are at hand, and if possible one tied to these rows' times.
    fn next_stream(&self, block: &Block<'_>, rows: &Rows) -> Option<usize> {
        let at_hand = Columns::from_iter(rows.flow.columns.iter().copied());
        let can_join = |input: &Relation| self.streams(input) && input.free_columns().is_subset(&at_hand);
        let ready = (0..block.inputs.len()).filter(|&at| can_join(block.inputs[at]));
        let times = rows.times.0.keys().copied().filter(|column| at_hand.contains(column)).collect();
        ready.min_by_key(|&at| [&times, &at_hand].map(|by| !is_tied(block.inputs[at], block, &at_hand, by)))
    }

    /// Does what can be done of a block with these rows alone, and takes that out of it.
    fn absorb<'q>(&mut self, rows: Rows, block: &mut Block<'q>, wanted: &Columns) -> Rows {
        let (mut part, mut at_hand) = (Block::default(), Columns::from_iter(rows.flow.columns.iter().copied()));
        // A column that is only shown is left until the rows are fewest, so that one which is dropped cannot fail.
        let awaited = block.needs(&Columns::new());
        loop {
            let is_ready =
                |(column, expr): &(ColumnId, Expr)| awaited.contains(column) && columns_of([expr]).is_subset(&at_hand);
            let can_join = |input: &&Relation| !self.streams(input) && is_tied(input, block, &at_hand, &at_hand);
            if let Some(at) = block.computed.iter().position(is_ready) {
                at_hand.insert(block.computed[at].0);
                part.computed.push(block.computed.remove(at));
            } else if let Some(at) = block.inputs.iter().position(can_join) {
                at_hand.extend(block.inputs[at].columns());
                part.inputs.push(block.inputs.remove(at));
            } else {
                break;
            }
        }
        part.conjuncts = block.conjuncts.extract_if(.., |it| columns_of([&*it]).is_subset(&at_hand)).collect();
        self.finish(rows, part, &(&block.needs(wanted) & &at_hand))
    }

    /// Joins the rows to a block that reads no stream.
    pub(super) fn finish(&mut self, Rows { stage, flow, mut times }: Rows, block: Block<'_>, wanted: &Columns) -> Rows {
        times.learn(&block);
        Rows { stage, flow: self.planner.join_all(block, &Seed::unit(), Some(flow), wanted), times }
    }
}

/// Whether an input uses the columns at hand and no others, or a conjunct compares it with those among them in `by`.
fn is_tied(input: &Relation, block: &Block<'_>, at_hand: &Columns, by: &Columns) -> bool {
    let (uses, own) = (input.free_columns(), input.columns());
    let ties = |conjunct: &Expr| {
        let columns = columns_of([conjunct]);
        !columns.is_disjoint(by) && !block.sources(&(&columns - at_hand)).is_disjoint(&own)
    };
    uses.is_subset(at_hand) && (!uses.is_empty() || block.conjuncts.iter().any(ties))
}

/// What the conjuncts ask of a stream's plain columns.
fn interest(columns: &[(ColumnId, Type)], conjuncts: &[Expr]) -> Interest {
    let position = |expr: &Expr| columns.iter().position(|(column, _)| expr.as_column() == Some(*column));
    let is_fixed = |expr: &Expr| columns_of([expr]).is_empty() && !uses_time(expr);
    let (mut interest, mut list) = (Interest::default(), None);
    for conjunct in conjuncts {
        if conjunct.op == Op::Any(Comparison::Eq) && is_fixed(&conjunct.args[1]) {
            list = list.or(position(&conjunct.args[0]).map(|at| (at, conjunct.args[1].clone())));
        }
        for (column, comparison, value) in comparisons(conjunct).filter(|(.., value)| is_fixed(value)) {
            let Some(at) = position(column) else { continue };
            let end = match comparison {
                Comparison::Eq => {
                    interest.equal.push((at, value.clone()));
                    continue;
                }
                Comparison::Ne => continue,
                Comparison::Gt | Comparison::Ge => 0,
                Comparison::Lt | Comparison::Le => 1,
            };
            if let (ranged, ends) = interest.range.get_or_insert((at, [None, None]))
                && *ranged == at
            {
                ends[end] = Some(value.clone());
            }
        }
    }
    Interest { list, ..interest }
}
