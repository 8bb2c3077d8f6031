//! Which input to join next. The choice is greedy, so dozens of tables are planned in moments.

use tidewatch_types::expr::{Comparison, Op};

use super::Joiner;
use super::access::{Bounds, GROWN_ROWS, Link, Links, SELECTIVITY};
use crate::block::comparisons;
use crate::flow::{Columns, columns_of};
use crate::{CLOCK, Relation};

/// An input that bounds the search of another goes first if it makes no more than this many rows of each.
const FEW_BOUNDS: f64 = 100.0;

/// An input of an earlier class goes first, however many rows it adds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    /// A single value by which a table can then be read.
    Key,
    /// Tied to the rows at hand by an equality, or adding no rows.
    Equal,
    Ranged,
    /// Computed for each row at hand.
    Lateral,
    Unlinked,
    /// Drops no row by itself, so it is left until the rows are fewest. A filter waits for it.
    Tested,
    /// Likewise, and only the output does.
    Shown,
    /// Uses columns that are not at hand.
    Blocked,
}

/// The columns that the rest of a block is waiting for.
struct Awaited {
    by_conjuncts: Columns,
    by_inputs: Columns,
    /// Those whose values a table could be read by.
    as_keys: Columns,
}

impl<'q> Joiner<'_, '_, 'q> {
    /// Takes the next input from the block, and readies the rows at hand for it.
    pub(super) fn take_best_input(&mut self) -> Option<&'q Relation> {
        self.filter(false);
        self.drop_unused_subqueries();
        if self.block.inputs.len() > 1 {
            // A join on a computed column, such as a view's, needs that column now.
            let joined_on = self.block.conjuncts.iter().filter(|conjunct| matches!(conjunct.op, Op::Compare(_)));
            let mut safe = columns_of(joined_on);
            safe.retain(|id| {
                let sources = self.block.sources(&[*id].into());
                self.block.computed.iter().all(|(column, expr)| !sources.contains(column) || !self.is_risky(expr))
            });
            self.compute(&safe);
        }
        let awaited = Awaited {
            by_conjuncts: self.block.sources(&columns_of(&self.block.conjuncts)),
            by_inputs: self.block.sources(&self.block.inputs.iter().flat_map(|input| input.free_columns()).collect()),
            as_keys: self.keys(),
        };
        let costs = self.block.inputs.iter().map(|input| self.cost(input, &awaited)).enumerate();
        let (at, (class, _)) = costs.min_by(|(_, a), (_, b)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)))?;
        if class >= Class::Tested {
            self.filter_all();
        }
        self.compute(&self.block.inputs[at].free_columns());
        Some(self.block.inputs.remove(at))
    }

    fn drop_unused_subqueries(&mut self) {
        while self.block.inputs.iter().any(|input| input.is_single_row()) {
            let (needs, before) = (self.needs(), self.block.inputs.len());
            self.block.inputs.retain(|input| !input.is_single_row() || !input.columns().is_disjoint(&needs));
            if self.block.inputs.len() == before {
                return;
            }
        }
    }

    /// The input's class, and about how many rows it makes of each row at hand.
    fn cost(&self, input: &Relation, awaited: &Awaited) -> (Class, f64) {
        let (uses, columns, seeded) = (input.free_columns(), input.columns(), self.seed.columns());
        if !self.can_provide(&uses) {
            return (Class::Blocked, 0.0);
        }
        let (tested, feeds) = (!awaited.by_conjuncts.is_disjoint(&columns), !awaited.by_inputs.is_disjoint(&columns));
        let is_lookup = input.is_single_row() || matches!(input, Relation::Optional(_));
        let is_key = || !awaited.as_keys.is_disjoint(&columns) && input.tables() != [CLOCK];
        match input {
            _ if input.is_single_row() && uses.is_subset(&seeded) && is_key() => {
                return (Class::Key, 1.0);
            }
            // Rows of a commit are few, and what each finds here may bound its search of a large table.
            _ if self.planner.standing && is_lookup && !self.at_seed && is_key() => {
                return (Class::Key, 1.0);
            }
            Relation::Optional(_) if (tested || feeds) && !uses.is_subset(&seeded) => return (Class::Lateral, 1.0),
            _ if is_lookup => {
                return (if tested || feeds { Class::Tested } else { Class::Shown }, 1.0);
            }
            // What a condition waits for may be the key to the next input.
            _ if !uses.is_subset(&seeded) && tested => return (Class::Equal, 4.0),
            _ if !uses.is_subset(&seeded) => return (Class::Lateral, 2.0),
            _ => {}
        }
        let links = Links::find(&self.block.conjuncts, &self.flow, &columns);
        let rows = match self.table(input) {
            Some(table) => table.access(self.planner, &self.block.conjuncts, &self.flow).matched,
            None if links.equal.is_empty() => self.size(input),
            None => 1.0,
        };
        let local = &columns | &seeded;
        let filtered = self.block.conjuncts.iter().any(|conjunct| columns_of([conjunct]).is_subset(&local));
        let first = self.at_seed || self.one_row;
        let links = links.retain(|link: &Link| first || !columns_of([&link.outer]).is_subset(&seeded));
        let rows = rows * if filtered && links.is_empty() { SELECTIVITY } else { 1.0 };
        let is_equal = !links.equal.is_empty() || !links.lists.is_empty();
        match first {
            // Run once, the smallest input goes first.
            true if self.seed.key.is_empty() && !self.planner.live => (Class::Equal, rows),
            // A seed's rows should narrow the first input as much as they can, for that share is kept of all later ones.
            true if !links.is_empty() || !uses.is_empty() => (Class::Equal, rows / self.size(input)),
            _ if self.planner.standing && is_equal && rows <= FEW_BOUNDS && self.closes_range(&columns) => {
                (Class::Key, rows)
            }
            _ if is_equal || rows <= 1.0 => (Class::Equal, rows),
            _ if !links.is_empty() => (Class::Ranged, rows),
            _ => (Class::Unlinked, rows),
        }
    }

    /// The columns by whose values a table should be read, if a one-row input gives them. Live, a moving bound is better
    /// joined last, where a move touches only the rows that it passes.
    fn keys(&self) -> Columns {
        let tables = self.block.inputs.iter().filter(|input| matches!(input, Relation::Table { .. }));
        let of_tables: Columns = tables.flat_map(|table| table.columns()).collect();
        let narrowing = self.block.conjuncts.iter().flat_map(comparisons).filter(|(column, comparison, _)| {
            (*comparison == Comparison::Eq || !self.planner.live)
                && column.as_column().is_some_and(|id| of_tables.contains(&id))
        });
        self.block.sources(&columns_of(narrowing.map(|(.., value)| value)))
    }

    /// Whether these columns give the second bound of another input's column, whose first is at hand.
    fn closes_range(&self, columns: &Columns) -> bool {
        let others = self.block.inputs.iter().flat_map(|input| input.columns()).filter(|id| !columns.contains(id));
        let ranges = Links::find(&self.block.conjuncts, &self.flow, &others.collect()).ranges();
        self.block.conjuncts.iter().flat_map(comparisons).any(|(inner, comparison, bound)| {
            let lacks_it = |range: &Bounds| match comparison {
                Comparison::Gt | Comparison::Ge => range.lower.is_none(),
                Comparison::Lt | Comparison::Le => range.upper.is_none(),
                Comparison::Eq | Comparison::Ne => false,
            };
            !columns_of([bound]).is_disjoint(columns) && ranges.iter().any(|it| it.inner == *inner && lacks_it(it))
        })
    }

    /// A rough count of a relation's rows.
    pub(super) fn size(&self, relation: &Relation) -> f64 {
        let largest = || relation.inputs().iter().map(|input| self.size(input)).fold(1.0, f64::max);
        match relation {
            Relation::Table { .. } => self.table(relation).map_or(1.0, |table| table.rows(self.planner)),
            Relation::Values { rows, .. } => rows.len() as f64,
            Relation::Series { .. } | Relation::Recursive { .. } => GROWN_ROWS,
            Relation::Unnest { .. } => 10.0,
            _ if relation.is_single_row() => 1.0,
            Relation::Aggregate { .. } => largest().powf(0.75),
            Relation::Top { limit, partition, .. } if partition.is_empty() => {
                largest().min(limit.as_constant().and_then(|limit| limit.as_int()).map_or(f64::MAX, |n| n as f64))
            }
            Relation::Filter { .. } => largest() * SELECTIVITY,
            _ => largest(),
        }
    }
}
