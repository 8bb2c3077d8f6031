//! The rows of `tidewatch.sources` and `tidewatch.source_positions`.

use tidewatch_sql::catalog::{SOURCE_POSITIONS, SOURCES};
use tidewatch_store::RowChange;
use tidewatch_types::{Row, TableId, Value, row};

use super::Source;
use crate::root::Root;
use crate::system_tables::{id, integer, text};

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
        let old = root.system_row(SOURCES, [id(source.definition.id)]);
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
        let Some(old) = root.system_row(SOURCES, [id(source)]) else { return };
        let add = |column, more| Value::Int(integer(old, column).unwrap_or(0) + more as i64);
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
            let old = root.system_row(SOURCE_POSITIONS, key.iter().map(Value::borrowed)).cloned();
            RowChange { old, new: state.map(|state| key.into_iter().chain([state.into()]).collect()) }
        }));
    }

    pub fn forget(&mut self, root: &Root, source: TableId) {
        self.sources.extend(root.system_row(SOURCES, [id(source)]).cloned().map(RowChange::delete));
        self.positions.extend(root.system_rows(SOURCE_POSITIONS, id(source)).cloned().map(RowChange::delete));
    }

    pub fn into_changes(self) -> [(TableId, Vec<RowChange>); 2] {
        [(SOURCES, self.sources), (SOURCE_POSITIONS, self.positions)]
    }
}

pub(super) fn parts(root: &Root, source: TableId) -> Vec<Part> {
    let part = |row| Some(Part { name: string(row, 1)?, state: string(row, 2) });
    root.system_rows(SOURCE_POSITIONS, id(source)).filter_map(part).collect()
}

pub(super) fn part(root: &Root, source: TableId, name: &str) -> Option<String> {
    string(root.system_row(SOURCE_POSITIONS, [id(source), name.into()])?, 2)
}

pub(super) fn status(root: &Root, source: TableId) -> Status {
    let status = |row| Status {
        position: string(row, POSITION),
        lag: integer(row, LAG).unwrap_or(0) as u64,
        error: string(row, ERROR),
    };
    root.system_row(SOURCES, [id(source)]).map(status).unwrap_or_default()
}

pub(super) fn failures(root: &Root) -> Vec<(String, String)> {
    root.tables[&SOURCES].rows().filter_map(|row| Some((string(row, NAME)?, string(row, ERROR)?))).collect()
}

fn string(row: &Row, column: usize) -> Option<String> {
    text(row, column).map(String::from)
}
