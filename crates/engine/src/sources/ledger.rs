//! The rows of `tidewatch.sources` and `tidewatch.source_positions`.

use tidewatch_sql::catalog::{SOURCE_POSITIONS, SOURCES};
use tidewatch_store::RowChange;
use tidewatch_types::key::{self, KeyRange};
use tidewatch_types::{Key, Row, TableId, Value, row};

use super::Source;
use crate::root::Root;

/// The columns of `tidewatch.sources`, after the id.
const NAME: usize = 1;
const POSITION: usize = 4;
const LAG: usize = 5;
const ERROR: usize = 6;
const ROWS_READ: usize = 7;
const ROWS_REJECTED: usize = 8;
const PAUSED: usize = 9;

/// A named part of a source's position, such as how far it has read one file. Only the source knows what it means.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    pub name: String,
    /// None removes the part.
    pub state: Option<String>,
}

/// What `tidewatch.sources` shows of a source's progress.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Status {
    /// For people to read.
    pub position: Option<String>,
    /// How much is known to be waiting, in the source's own unit.
    pub lag: u64,
    pub error: Option<String>,
}

/// Changes to the two tables, at most one for each key.
#[derive(Default)]
pub(super) struct Edits {
    sources: Vec<RowChange>,
    positions: Vec<RowChange>,
}

impl Edits {
    /// For a source that is new or has changed. It keeps its counts, and has yet to fail.
    pub fn describe(&mut self, root: &Root, source: &Source) {
        let old = find(root, SOURCES, &[id(source.definition.id)]);
        let kept = |column| old.map(|old| row::cell(old, column).value());
        let count = |column| kept(column).unwrap_or(Value::Int(0));
        let target =
            if source.target.schema.is_empty() { source.target.name.clone() } else { source.target.full_name() };
        let names = [source.name(), source.connector().name().into(), target].map(Value::from);
        let progress = [kept(POSITION).into(), Value::Null, Value::Null, count(ROWS_READ), count(ROWS_REJECTED)];
        let paused = [Value::Bool(source.is_paused())];
        let new = [id(source.definition.id)].into_iter().chain(names).chain(progress).chain(paused).collect();
        self.sources.push(RowChange { old: old.cloned(), new: Some(new) });
    }

    pub fn report(&mut self, root: &Root, source: TableId, status: &Status, read: usize, rejected: usize) {
        let Some(old) = find(root, SOURCES, &[id(source)]) else { return };
        let add = |column, more| Value::Int(row::cell(old, column).value().as_int().unwrap_or(0) + more as i64);
        let progress = [
            status.position.as_deref().into(),
            Value::Int(status.lag as i64),
            status.error.as_deref().into(),
            add(ROWS_READ, read),
            add(ROWS_REJECTED, rejected),
            row::cell(old, PAUSED).value(),
        ];
        self.sources.push(RowChange::update(old.clone(), old.values().take(POSITION).chain(progress).collect()));
    }

    pub fn set_parts(&mut self, root: &Root, source: TableId, parts: Vec<Part>) {
        self.positions.extend(parts.into_iter().map(|Part { name, state }| {
            let key = [id(source), name.into()];
            let old = find(root, SOURCE_POSITIONS, &key).cloned();
            RowChange { old, new: state.map(|state| key.into_iter().chain([state.into()]).collect()) }
        }));
    }

    pub fn forget(&mut self, root: &Root, source: TableId) {
        self.sources.extend(find(root, SOURCES, &[id(source)]).cloned().map(RowChange::delete));
        self.positions.extend(position_rows(root, source).cloned().map(RowChange::delete));
    }

    pub fn into_changes(self) -> impl Iterator<Item = (TableId, Vec<RowChange>)> {
        [(SOURCES, self.sources), (SOURCE_POSITIONS, self.positions)].into_iter().filter_map(|(table, mut changes)| {
            changes.retain(|change| change.old != change.new);
            (!changes.is_empty()).then_some((table, changes))
        })
    }
}

pub(super) fn parts(root: &Root, source: TableId) -> Vec<Part> {
    let part = |row| Some(Part { name: text(row, 1)?, state: text(row, 2) });
    position_rows(root, source).filter_map(part).collect()
}

pub(super) fn part(root: &Root, source: TableId, name: &str) -> Option<String> {
    text(find(root, SOURCE_POSITIONS, &[id(source), name.into()])?, 2)
}

pub(super) fn status(root: &Root, source: TableId) -> Status {
    let status = |row| Status {
        position: text(row, POSITION),
        lag: row::cell(row, LAG).value().as_int().unwrap_or(0) as u64,
        error: text(row, ERROR),
    };
    find(root, SOURCES, &[id(source)]).map(status).unwrap_or_default()
}

pub(super) fn failures(root: &Root) -> Vec<(String, String)> {
    root.tables[&SOURCES].rows().filter_map(|row| Some((text(row, NAME)?, text(row, ERROR)?))).collect()
}

fn position_rows(root: &Root, source: TableId) -> impl Iterator<Item = &Row> {
    let table = &root.tables[&SOURCE_POSITIONS];
    let entries = table.scan(table.key_columns(), &KeyRange::prefixed(&encoded(&[id(source)])));
    entries.into_iter().flatten().map(|(_, row)| row)
}

fn find<'a>(root: &'a Root, table: TableId, key: &[Value<'_>]) -> Option<&'a Row> {
    root.tables[&table].get(&Key::new(&encoded(key)))
}

fn encoded(values: &[Value<'_>]) -> Vec<u8> {
    let mut bytes = Vec::new();
    values.iter().for_each(|value| key::encode(value, &mut bytes));
    bytes
}

fn id(source: TableId) -> Value<'static> {
    Value::Int(source.0.into())
}

fn text(row: &Row, column: usize) -> Option<String> {
    row::cell(row, column).value().as_text().map(String::from)
}
