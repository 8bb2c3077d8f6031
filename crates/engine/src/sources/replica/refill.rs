//! Gives a replica the rows of a copy, in such a way that its `CHANGES` tell only what has really changed.

use foldhash::HashMap;
use tidewatch_sql::catalog::Definition;
use tidewatch_sql::catalog::source::Shape;
use tidewatch_store::{RowChange, Table};
use tidewatch_types::row::{self, Cell};
use tidewatch_types::{Result, Row, Zone};

use super::edit::{Order, apply, concatenated, pick, stored};
use crate::committer::Committer;
use crate::transaction::Transaction;
use crate::write::constraints;

pub(super) struct Refill<'a> {
    table: &'a Definition,
    shape: &'a Shape,
    /// As the table stores them.
    rows: Vec<Row>,
    committer: &'a Committer,
}

impl<'a> Refill<'a> {
    pub fn new(table: &'a Definition, shape: &'a Shape, mut rows: Vec<Row>, committer: &'a Committer) -> Self {
        let order = Order::new(table, shape.columns.iter().map(|field| &field.name));
        rows.iter_mut().for_each(|row| *row = order.new_row(table, row, committer));
        Self { table, shape, rows, committer }
    }

    /// `old` is the table before it was reshaped, unless it is new.
    pub fn apply(self, old: Option<(&Definition, &Table)>, transaction: &mut Transaction) -> Result<()> {
        let id = self.table.id;
        if let Some((old, rows)) = old.filter(|(old, _)| old.id != id) {
            self.carry_over(old, rows, transaction)?;
        }
        let current = transaction.root().table(id)?.clone();
        if !current.is_empty() {
            return apply(self.table, self.differences(&current), transaction);
        }
        let inserted = transaction.table_mut(id)?.insert_all(&self.rows);
        let refused = |(_, fault)| constraints::refused(&transaction.root().catalog, self.table, &fault, &Zone::utc());
        inserted.map_err(refused)?;
        transaction.note_changes(id, self.rows.into_iter().map(RowChange::insert).collect());
        Ok(())
    }

    /// Moves the old rows into the new table, which is no change to them. Where a column is new or of another type, a row
    /// gets the value that it has in the copy.
    fn carry_over(&self, old: &Definition, rows: &Table, transaction: &mut Transaction) -> Result<()> {
        let source = |at: usize| {
            let field = &self.table.columns[at].field;
            let renamed = self.shape.renamed.iter().find(|(_, new)| *new == field.name);
            let was = old.column_position(renamed.map_or(&field.name, |(old, _)| old));
            was.filter(|&was| old.columns[was].field.ty == field.ty)
        };
        let sources: Vec<_> = (0..self.table.columns.len()).map(source).collect();
        let kept_key = self.table.identity().filter(|key| key.iter().all(|&at| sources[at].is_some()));
        let shared = kept_key.unwrap_or_else(|| (0..sources.len()).filter(|&at| sources[at].is_some()).collect());
        let mut copies = by_values(self.rows.iter(), |row| pick(row, shared.iter().copied()));

        let (table, mut moved) = (transaction.table_mut(self.table.id)?, Vec::with_capacity(rows.len()));
        for row in rows.rows() {
            let values = concatenated(pick(row, shared.iter().filter_map(|&at| sources[at])));
            let copy = copies.get_mut(&values).and_then(Vec::pop).map_or(&[][..], |copy| &copy[..]);
            let cells = sources.iter().zip(pick(copy, 0..sources.len()));
            let cells = cells.map(|(was, new)| was.map_or(new, |was| row::cell(row, was)));
            let change = RowChange::insert(stored(self.table, cells, self.committer));
            // A row that is gone upstream may have no place under a new key.
            moved.extend(table.apply(&change).is_ok().then_some(change));
        }
        transaction.note_changes(self.table.id, moved);
        transaction.note_moved(self.table.id)
    }

    fn differences(&self, current: &Table) -> Vec<RowChange> {
        let width = self.table.columns.len();
        let identity = self.table.identity().unwrap_or_else(|| (0..width).collect());
        let mut left = by_values(current.rows(), |row| pick(row, identity.iter().copied()));
        let mut changes = Vec::new();
        for new in &self.rows {
            let values = concatenated(pick(new, identity.iter().copied()));
            match left.get_mut(&values).and_then(Vec::pop) {
                Some(old) if pick(old, 0..width).eq(pick(new, 0..width)) => {}
                old => changes.push(RowChange { old: old.cloned(), new: Some(new.clone()) }),
            }
        }
        // A key that is now written differently, as 1.00 for 1.0, is still one row's.
        current.net(left.into_values().flatten().cloned().map(RowChange::delete).chain(changes))
    }
}

fn by_values<'r, C: Iterator<Item = Cell<'r>>>(
    rows: impl Iterator<Item = &'r Row>,
    values: impl Fn(&'r Row) -> C,
) -> HashMap<Vec<u8>, Vec<&'r Row>> {
    let mut found = HashMap::<_, Vec<_>>::default();
    rows.for_each(|row| found.entry(concatenated(values(row))).or_default().push(row));
    found
}
