//! The errors of broken constraints, in PostgreSQL's words.

use tidewatch_sql::Catalog;
use tidewatch_sql::catalog::Definition;
use tidewatch_store::{MAX_KEY_BYTES, Violation};
use tidewatch_types::{Error, Row, SqlState, Zone, format, row};

/// The most bytes of each value that "Failing row contains" shows.
const LONGEST_VALUE: usize = 64;

pub(crate) fn null(table: &Definition, column: &str, row: &Row, zone: &Zone) -> Error {
    let message =
        format!("null value in column \"{column}\" of relation \"{}\" violates not-null constraint", table.name);
    Error::new(SqlState::NOT_NULL_VIOLATION, message).with_detail(failing_row(table, row, zone))
}

pub(crate) fn failed_check(table: &Definition, check: &str, row: &Row, zone: &Zone) -> Error {
    let message = format!("new row for relation \"{}\" violates check constraint \"{check}\"", table.name);
    Error::new(SqlState::CHECK_VIOLATION, message).with_detail(failing_row(table, row, zone))
}

/// A table refused a row.
pub(crate) fn refused(catalog: &Catalog, table: &Definition, violation: &Violation, zone: &Zone) -> Error {
    let primary = table.primary_key();
    match violation {
        Violation::Duplicate { columns, row } => {
            let primary = primary.filter(|key| key.columns == **columns).map(|key| &*key.name);
            let name = primary.unwrap_or_else(|| unique_index(catalog, table, columns));
            Error::new(SqlState::UNIQUE_VIOLATION, format!("duplicate key value violates unique constraint \"{name}\""))
                .with_detail(format!("{} already exists.", key(table, columns, row, zone)))
        }
        Violation::KeyTooLong { bytes } => {
            let name = primary.map_or("", |key| &key.name);
            let message = format!("index row size {bytes} exceeds maximum {MAX_KEY_BYTES} for index \"{name}\"");
            Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message)
        }
    }
}

/// The rows that a table has do not allow an index.
pub(crate) fn not_indexable(catalog: &Catalog, table: &Definition, violation: &Violation, zone: &Zone) -> Error {
    let Violation::Duplicate { columns, row } = violation else { return refused(catalog, table, violation, zone) };
    let message = format!("could not create unique index \"{}\"", unique_index(catalog, table, columns));
    Error::new(SqlState::UNIQUE_VIOLATION, message)
        .with_detail(format!("{} is duplicated.", key(table, columns, row, zone)))
}

fn unique_index<'a>(catalog: &'a Catalog, table: &Definition, columns: &[usize]) -> &'a str {
    let found = catalog.indexes(table.id).find(|(_, index)| index.unique && index.columns == columns);
    found.map_or("", |(definition, _)| &definition.name)
}

fn key(table: &Definition, columns: &[usize], row: &Row, zone: &Zone) -> String {
    let names: Vec<_> = columns.iter().map(|&column| quoted(&table.columns[column].field.name)).collect();
    let values: Vec<_> = columns.iter().map(|&column| text(table, column, row, zone)).collect();
    format!("Key ({})=({})", names.join(", "), values.join(", "))
}

fn failing_row(table: &Definition, row: &Row, zone: &Zone) -> String {
    let values = (0..table.columns.len()).map(|column| abridged(&text(table, column, row, zone), LONGEST_VALUE));
    format!("Failing row contains ({}).", values.collect::<Vec<_>>().join(", "))
}

fn text(table: &Definition, column: usize, row: &Row, zone: &Zone) -> String {
    let value = row::cell(row, column).value();
    let mut text = if value.is_null() { b"null".to_vec() } else { Vec::new() };
    format::write_text(table.columns[column].field.ty, &value, zone, &mut text);
    String::from_utf8_lossy(&text).into()
}

fn quoted(name: &str) -> String {
    let is_plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    if is_plain { name.into() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

/// The first `most` bytes of a text, and an ellipsis if there were more.
pub(crate) fn abridged(text: &str, most: usize) -> String {
    let end = (0..=most.min(text.len())).rfind(|&end| text.is_char_boundary(end)).unwrap_or(0);
    [&text[..end], if end < text.len() { "..." } else { "" }].concat()
}
