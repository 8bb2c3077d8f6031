//! A live query's current rows, in the query's order and ready to draw.

use std::collections::{BTreeMap, HashMap};
use std::time::Instant;

use serde_json::value::RawValue;
use tidewatch_types::Type;
use unicode_width::UnicodeWidthStr;

use super::follow::{Change, Message, Row};
use crate::client::is_number;
use crate::terminal::printable;

const MAX_COLUMN_WIDTH: usize = 48;

/// A row's position if the query has an order, then when it arrived: rows with no order stay where they are.
type Place = (String, u64);

#[derive(Default)]
pub struct LiveResult {
    pub columns: Vec<Column>,
    pub commit: u64,
    pub rows: BTreeMap<Place, Vec<Cell>>,
    /// Copies of a row with no identity share a key.
    places: HashMap<String, Vec<Place>>,
    arrivals: u64,
}

pub struct Column {
    pub name: String,
    /// Only grows, so that the table holds still.
    pub width: usize,
    pub is_number: bool,
}

pub struct Cell {
    pub text: String,
    pub changed: Option<Instant>,
}

impl LiveResult {
    pub fn new(snapshot: Message) -> Self {
        let columns = snapshot.columns.iter().map(|column| {
            let name = printable(&column.name).into_owned();
            Column { width: name.width(), name, is_number: is_number(Type::from_catalog_name(&column.r#type)) }
        });
        let mut result = Self { columns: columns.collect(), commit: snapshot.commit, ..Self::default() };
        let mut positions = snapshot.positions.into_iter();
        for (key, row) in snapshot.keys.into_iter().zip(snapshot.rows) {
            let cells = result.cells(&row, None);
            result.insert(key, positions.next().unwrap_or_default(), None, cells);
        }
        result
    }

    pub fn apply(&mut self, commit: Message, now: Instant) {
        self.commit = commit.commit;
        for Change { op, key, row, position, .. } in commit.changes {
            let old = if op == "insert" { None } else { self.remove(&key) };
            if op == "delete" {
                continue;
            }
            let (arrival, old_cells) = old.unzip();
            let mut cells = self.cells(&row, Some(now));
            for (cell, old) in cells.iter_mut().zip(old_cells.into_iter().flatten()) {
                if cell.text == old.text {
                    cell.changed = old.changed;
                }
            }
            self.insert(key, position, arrival, cells);
        }
    }

    fn cells(&mut self, row: &Row, changed: Option<Instant>) -> Vec<Cell> {
        let cells = self.columns.iter_mut().zip(row).map(|(column, value)| {
            let text = display(value);
            column.width = column.width.max(text.width().min(MAX_COLUMN_WIDTH));
            Cell { text, changed }
        });
        cells.collect()
    }

    fn insert(&mut self, key: String, position: String, arrival: Option<u64>, cells: Vec<Cell>) {
        self.arrivals += 1;
        let place = (position, arrival.unwrap_or(self.arrivals));
        self.places.entry(key).or_default().push(place.clone());
        self.rows.insert(place, cells);
    }

    fn remove(&mut self, key: &str) -> Option<(u64, Vec<Cell>)> {
        let places = self.places.get_mut(key)?;
        let place = places.pop()?;
        if places.is_empty() {
            self.places.remove(key);
        }
        Some((place.1, self.rows.remove(&place)?))
    }
}

fn display(value: &RawValue) -> String {
    match serde_json::from_str::<Option<String>>(value.get()) {
        Ok(text) => printable(&text.unwrap_or_default()).into_owned(),
        Err(_) => printable(value.get()).into_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(json: &str) -> Message {
        serde_json::from_str(json).unwrap()
    }

    /// Changed cells are starred.
    fn shown(result: &LiveResult) -> Vec<String> {
        let cell = |cell: &Cell| format!("{}{}", cell.text, if cell.changed.is_some() { "*" } else { "" });
        result.rows.values().map(|row| row.iter().map(cell).collect::<Vec<_>>().join(" ")).collect()
    }

    #[test]
    fn rows_follow_their_positions_and_mark_what_changed() {
        let mut result = LiveResult::new(message(
            r#"{"columns":[{"name":"s","type":"text"},{"name":"n","type":"int4"}],
                "rows":[["a",1],["b\n",2]],"keys":["a","b"],"positions":["1","2"]}"#,
        ));
        let changes = r#"{"changes":[{"op":"update","key":"a","row":["a",3],"position":"3"},
                                     {"op":"insert","key":"c","row":[null,0],"position":"0"}]}"#;
        result.apply(message(changes), Instant::now());
        assert_eq!(shown(&result), ["* 0*", r"b\n 2", "a 3*"]);
    }

    #[test]
    fn a_delete_takes_one_copy() {
        let mut result = LiveResult::new(message(
            r#"{"columns":[{"name":"n","type":"int4"}],"rows":[[1],[2],[1]],"keys":["x","y","x"]}"#,
        ));
        result.apply(message(r#"{"changes":[{"op":"delete","key":"x","row":[1]}]}"#), Instant::now());
        assert_eq!(shown(&result), ["1", "2"]);
    }
}
