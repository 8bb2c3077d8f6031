//! Changes to single rows of a replica.

use tidewatch_sql::catalog::Definition;
use tidewatch_sql::catalog::source::Origin;
use tidewatch_store::{RowChange, Table};
use tidewatch_types::key::{self, KeyRange};
use tidewatch_types::row::{self, Cell};
use tidewatch_types::{Error, Result, Row, SqlState, Value, Zone};

use crate::committer::Committer;
use crate::transaction::Transaction;
use crate::write::constraints;

/// How the rows of some edits are laid out.
#[derive(Debug)]
pub struct Layout {
    pub origin: Origin,
    /// The table's columns, in any order.
    pub columns: Vec<String>,
    /// The positions among those of the ones that tell which row is meant. With none, the table's key does, or else all.
    pub identity: Vec<usize>,
}

/// An old row need have only its identity.
#[derive(Debug)]
pub enum Edit {
    Insert(Row),
    /// With no old row, the identity has not changed. The columns at the positions `unchanged` keep their values.
    Update {
        old: Option<Row>,
        new: Row,
        unchanged: Vec<usize>,
    },
    Delete(Row),
    Truncate,
}

/// Where each of a table's columns is in rows that come from outside.
pub(super) struct Order(Vec<usize>);

impl Edit {
    pub(super) fn apply(
        &self,
        layout: &Layout,
        table: &Definition,
        transaction: &mut Transaction,
        committer: &Committer,
    ) -> Result<()> {
        let order = Order::new(table, layout.columns.iter());
        let mut find = |old: &Row| find(layout, &order, table, old, transaction.table_mut(table.id)?);
        let change = match self {
            Self::Insert(new) => RowChange::insert(order.new_row(table, new, committer)),
            Self::Update { old: None, .. } if layout.identity.is_empty() && table.primary_key().is_none() => {
                return Err(misfit("an update did not say which row it changed"));
            }
            Self::Update { old, new, unchanged } => {
                let old = find(old.as_ref().unwrap_or(new))?;
                let mut given = order.0.iter().zip(order.cells(new));
                let new = packed(row::cells(&old).map(|kept| match given.next() {
                    Some((at, cell)) if !unchanged.contains(at) => cell,
                    _ => kept,
                }));
                RowChange::update(old, new)
            }
            Self::Delete(old) => RowChange::delete(find(old)?),
            Self::Truncate => return transaction.truncate(table.id),
        };
        apply(table, vec![change], transaction)
    }
}

/// Makes changes that touch no row twice.
pub(super) fn apply(table: &Definition, changes: Vec<RowChange>, transaction: &mut Transaction) -> Result<()> {
    let rows = transaction.table_mut(table.id)?;
    let applied = changes.iter().try_for_each(|change| rows.apply(change));
    applied.map_err(|fault| constraints::refused(&transaction.root().catalog, table, &fault, &Zone::utc()))?;
    transaction.note_changes(table.id, changes);
    Ok(())
}

/// The row that has the identity of `old`. If that is not the key, the table gets an index for it.
fn find(layout: &Layout, order: &Order, table: &Definition, old: &Row, rows: &mut Table) -> Result<Row> {
    let mut columns: Vec<_> = (0..order.0.len()).filter(|&at| layout.identity.contains(&order.0[at])).collect();
    let is_key = |key: &[usize]| key.len() == columns.len() && key.iter().all(|at| columns.contains(at));
    let is_whole = columns.is_empty() && table.primary_key().is_none();
    match table.primary_key() {
        Some(key) if columns.is_empty() || is_key(&key.columns) => columns.clone_from(&key.columns),
        _ if is_whole => columns.extend(0..order.0.len()),
        _ => {}
    }
    if !rows.is_ordered_by(&columns) {
        // Only a unique index can be refused.
        _ = rows.ensure_index(&columns, false);
    }
    let mut prefix = Vec::new();
    pick(old, columns.iter().map(|&at| order.0[at])).for_each(|cell| key::encode(&cell.value(), &mut prefix));
    let range = KeyRange::prefixed(&prefix);
    let mut equal = rows.scan(&columns, &range).into_iter().flatten().map(|(_, row)| row);
    // Of rows that are equal and yet differ, as 1.0 and 1.00 do, it must be the very one.
    let found = equal.find(|row| !is_whole || order.cells(old).eq(row::cells(row).take(columns.len())));
    found.cloned().ok_or_else(|| misfit("a row that was changed upstream is not here"))
}

impl Order {
    pub fn new<'a>(table: &Definition, given: impl Iterator<Item = &'a String> + Clone) -> Self {
        let own = table.columns.iter().map(|column| &column.field.name);
        if own.clone().eq(given.clone()) {
            return Self((0..table.columns.len()).collect());
        }
        Self(own.map(|name| given.clone().position(|it| it == name).expect("the columns are the table's")).collect())
    }

    pub fn cells<'r>(&self, given: &'r Row) -> impl Iterator<Item = Cell<'r>> {
        pick(given, self.0.iter().copied())
    }

    /// The row as the table stores it.
    pub fn new_row(&self, table: &Definition, given: &Row, committer: &Committer) -> Row {
        match table.hidden_column() {
            None if self.0.is_sorted() => given.clone(),
            _ => stored(table, self.cells(given), committer),
        }
    }
}

/// The cells at some positions, in one pass if those ascend.
pub(super) fn pick(packed: &[u8], columns: impl Iterator<Item = usize>) -> impl Iterator<Item = Cell<'_>> {
    let (mut cells, mut passed) = (row::cells(packed), 0);
    columns.map(move |column| {
        if column < passed {
            (cells, passed) = (row::cells(packed), 0);
        }
        cells.nth(column - std::mem::replace(&mut passed, column + 1)).unwrap_or(Cell::NULL)
    })
}

/// A row of these values, with a new id if the table has no key.
pub(super) fn stored<'r>(table: &Definition, cells: impl Iterator<Item = Cell<'r>>, committer: &Committer) -> Row {
    let mut bytes = concatenated(cells);
    if table.hidden_column().is_some() {
        row::pack(&Value::Int(committer.reserve_row_ids(1)), &mut bytes);
    }
    Row::from_packed(&bytes)
}

fn packed<'r>(cells: impl Iterator<Item = Cell<'r>>) -> Row {
    Row::from_packed(&concatenated(cells))
}

pub(super) fn concatenated<'r>(cells: impl Iterator<Item = Cell<'r>>) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(128);
    cells.for_each(|cell| bytes.extend_from_slice(cell.packed()));
    bytes
}

fn misfit(message: &str) -> Error {
    Error::new(SqlState::DATA_CORRUPTED, message)
}
