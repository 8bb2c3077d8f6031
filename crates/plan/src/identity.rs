//! Which columns tell one row of a result from another, so that a changed row can be sent as an update.

use tidewatch_types::expr::Comparison;

use crate::block::{Block, comparisons};
use crate::flow::columns_of;
use crate::{ColumnId, Relation};

/// Columns in which no two rows agree. A relation of at most one row needs none.
pub(crate) fn identity(relation: &Relation) -> Option<Vec<ColumnId>> {
    match relation {
        Relation::Table { columns, key, .. } => Some(key.as_ref()?.iter().map(|&at| columns[at].0).collect()),
        Relation::Values { rows, .. } => (rows.len() <= 1).then(Vec::new),
        Relation::Series { column, .. } => Some(vec![column.0]),
        Relation::Aggregate { group, .. } => Some(group.iter().map(|(column, _)| *column).collect()),
        Relation::Compute { input, .. } | Relation::Top { input, .. } => identity(input),
        Relation::Product(_) | Relation::Filter { .. } => of_join(Block::new(relation, Vec::new())),
    }
}

/// The identities of all inputs, less those that the others determine: an order joined to its quote is still that order.
fn of_join(block: Block<'_>) -> Option<Vec<ColumnId>> {
    let mut parts: Vec<_> = block.inputs.iter().map(|input| identity(input)).collect::<Option<_>>()?;
    let mut unknown: Vec<ColumnId> = block.computed.iter().map(|(column, _)| *column).collect();
    for (input, part) in block.inputs.iter().zip(&mut parts).rev() {
        let own = input.columns();
        let determined = |column: &ColumnId| {
            block.conjuncts.iter().flat_map(comparisons).any(|(left, comparison, right)| {
                comparison == Comparison::Eq
                    && left.as_column() == Some(*column)
                    && columns_of([right]).iter().all(|other| !own.contains(other) && !unknown.contains(other))
            })
        };
        if block.inputs.len() > 1 && part.iter().all(determined) {
            part.clear();
            unknown.extend(own);
        }
    }
    Some(parts.concat())
}
