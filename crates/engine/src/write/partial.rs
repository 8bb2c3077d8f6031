//! Unique indexes with a `WHERE`, which are enforced once a statement has made its changes.
//!
//! The index holds every row, so a row that meets the condition costs a look at all those that share its key.

use tidewatch_sql::statement::PartialKey;
use tidewatch_store::Table;
use tidewatch_types::{BATCH_ROWS, Result, Row, Value, row};

use super::{Target, constraints};
use crate::transaction::Transaction;

/// `rows` are already in the table.
pub(super) fn check<'r>(
    target: &Target<'_>,
    rows: impl Iterator<Item = &'r Row>,
    transaction: &Transaction,
) -> Result<()> {
    if target.rules.partial_keys.is_empty() {
        return Ok(());
    }
    let (rows, id) = (Vec::from_iter(rows), target.table().id);
    let table = transaction.root().table(id)?;
    for key in &target.rules.partial_keys {
        for row in covered(target, key, &rows)? {
            if key.columns.iter().any(|&column| row::cell(row, column).is_null()) {
                continue;
            }
            let range = Table::rival_range(&key.columns, row);
            let alike: Vec<_> = table.scan(&key.columns, &range).into_iter().flatten().map(|(_, row)| row).collect();
            transaction.note_read(id, &key.columns, || range.clone());
            if alike.len() > 1 && covered(target, key, &alike)?.len() > 1 {
                return Err(constraints::duplicate_in_part(target, key, row));
            }
        }
    }
    Ok(())
}

/// The rows that meet a key's condition.
fn covered<'r>(target: &Target<'_>, key: &PartialKey, rows: &[&'r Row]) -> Result<Vec<&'r Row>> {
    let mut covered = Vec::new();
    for part in rows.chunks(BATCH_ROWS) {
        target.caller.canceller().check()?;
        let meets = key.condition.evaluate(&target.batch_of(part.iter().copied()), target.context)?;
        covered.extend((0..part.len()).filter(|&at| meets.get(at) == Value::Bool(true)).map(|at| part[at]));
    }
    Ok(covered)
}
