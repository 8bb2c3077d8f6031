//! What tells one row of a relation from another: for pairing a row's versions into an update, and for breaking ties.

use tidewatch_types::expr::Comparison;
use tidewatch_types::key::Direction;
use tidewatch_types::{Expr, Type, Value};

use crate::block::{Block, comparisons};
use crate::flow::{columns_of, typed};
use crate::{ColumnId, Relation, SortKey};

impl Relation {
    /// Columns in which no two rows agree, if there are any such. A relation of at most one row needs none.
    pub fn identity(&self) -> Option<Vec<(ColumnId, Type)>> {
        distinguish(self, false)
    }

    /// Whether it certainly has no more than one row for each row outside it.
    pub fn has_at_most_one_row(&self) -> bool {
        match self {
            Self::Top { partition, limit, .. }
                if partition.is_empty() && limit.as_constant() == Some(Value::Int(1)) =>
            {
                true
            }
            _ => has_one_match(self),
        }
    }

    /// The order in which its rows would come if nothing were done to them. Where SQL leaves an order open, we use this
    /// one, so that a live result is the same as a plain one and usually the same as PostgreSQL's.
    pub(crate) fn natural_order(&self) -> Vec<SortKey> {
        let mut sorted = self;
        while let Self::Filter { input, .. }
        | Self::Compute { input, .. }
        | Self::Window { input, .. }
        | Self::Barrier(input) = sorted
        {
            sorted = input;
        }
        let given = if let Self::Top { order, .. } = sorted { &order[..] } else { &[] };
        let ties = distinguish(self, true).into_iter().flatten();
        let ties = ties.map(|(id, ty)| SortKey { expr: Expr::column(ty, id), direction: Direction::default() });
        given.iter().filter(|key| !key.expr.is_volatile()).cloned().chain(ties).collect()
    }
}

/// With `roughly`, a table's hidden row number counts too, and a part that has no identity is passed over.
fn distinguish(relation: &Relation, roughly: bool) -> Option<Vec<(ColumnId, Type)>> {
    match relation {
        Relation::Table { columns, key: Some(key), .. } => Some(key.iter().map(|&at| columns[at]).collect()),
        Relation::Values { rows, .. } if rows.len() <= 1 => Some(Vec::new()),
        Relation::Table { columns, .. }
        | Relation::Values { columns, .. }
        | Relation::Union { columns, key: None, .. } => columns.last().filter(|_| roughly).map(|column| vec![*column]),
        Relation::Series { columns, .. } | Relation::Unnest { columns, .. } => columns.last().map(|last| vec![*last]),
        Relation::Exists(_) => Some(Vec::new()),
        Relation::Aggregate { group, .. } => Some(typed(group)),
        Relation::Top { partition, limit, .. }
            if !partition.is_empty() && limit.as_constant() == Some(Value::Int(1)) =>
        {
            Some(typed(partition))
        }
        Relation::Union { columns, key: Some(key), .. } => {
            Some(key.iter().filter_map(|id| columns.iter().find(|column| column.0 == *id).copied()).collect())
        }
        Relation::Recursive { columns, distinct, .. } => distinct.then(|| columns.clone()),
        Relation::Optional(input)
        | Relation::Barrier(input)
        | Relation::Compute { input, .. }
        | Relation::Top { input, .. }
        | Relation::Window { input, .. } => distinguish(input, roughly),
        Relation::Product(_) | Relation::Filter { .. } => of_join(&Block::new(relation, Vec::new()), roughly),
    }
}

/// The identities of all inputs, less those that the others determine: an order joined to its quote is still that order.
fn of_join(block: &Block<'_>, roughly: bool) -> Option<Vec<(ColumnId, Type)>> {
    let parts = block.inputs.iter().map(|input| match input {
        Relation::Optional(inner) if inner.has_at_most_one_row() => Some(Vec::new()),
        _ => distinguish(input, roughly).or(roughly.then(Vec::new)),
    });
    let mut parts: Vec<_> = parts.collect::<Option<_>>()?;
    let mut unknown: Vec<_> = block.computed.iter().map(|(column, _)| *column).collect();
    // An input that depends on others cannot in turn determine them.
    unknown
        .extend(block.inputs.iter().filter(|input| !input.free_columns().is_empty()).flat_map(|input| input.columns()));
    for (input, part) in block.inputs.iter().zip(&mut parts).rev().filter(|_| block.inputs.len() > 1) {
        let own: Vec<_> = input.columns().into_iter().chain(unknown.iter().copied()).collect();
        if part.iter().all(|(column, _)| is_fixed(*column, block, &own)) {
            part.clear();
            unknown = own;
        }
    }
    Some(parts.concat())
}

/// Whether a relation's filters equate its whole identity to values from outside it.
fn has_one_match(relation: &Relation) -> bool {
    let (block, own) = (Block::new(relation, Vec::new()), Vec::from_iter(relation.columns()));
    relation.identity().is_some_and(|identity| identity.iter().all(|(column, _)| is_fixed(*column, &block, &own)))
}

/// Whether a conjunct equates `column` to something that uses no `unknown` column.
fn is_fixed(column: ColumnId, block: &Block<'_>, unknown: &[ColumnId]) -> bool {
    block.conjuncts.iter().flat_map(comparisons).any(|(left, comparison, right)| {
        comparison == Comparison::Eq
            && left.as_column() == Some(column)
            && columns_of([right]).iter().all(|other| !unknown.contains(other))
    })
}
