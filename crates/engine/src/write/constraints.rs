//! The errors of broken constraints, in PostgreSQL's words.

use tidewatch_sql::Catalog;
use tidewatch_sql::catalog::Definition;
use tidewatch_sql::statement::PartialKey;
use tidewatch_store::{MAX_KEY_BYTES, Violation};
use tidewatch_types::{Error, Row, SqlState, Zone, format, row};

use super::foreign::Link;
use super::{Origin, Target};

/// The most bytes of each value that "Failing row contains" shows.
const LONGEST_VALUE: usize = 64;

pub(super) fn null(target: &Target<'_>, column: &str, row: &Row) -> Error {
    let column = format!("column \"{column}\" of relation \"{}\"", target.table().name);
    match target.origin {
        Origin::New => {
            Error::new(SqlState::NOT_NULL_VIOLATION, format!("null value in {column} violates not-null constraint"))
                .with_detail(failing_row(target.table(), row, target.zone))
        }
        Origin::Existing => Error::new(SqlState::NOT_NULL_VIOLATION, format!("{column} contains null values")),
    }
}

pub(super) fn failed_check(target: &Target<'_>, check: &str, row: &Row) -> Error {
    let (check, table) = (format!("check constraint \"{check}\""), format!("relation \"{}\"", target.table().name));
    match target.origin {
        Origin::New => Error::new(SqlState::CHECK_VIOLATION, format!("new row for {table} violates {check}"))
            .with_detail(failing_row(target.table(), row, target.zone)),
        Origin::Existing => {
            Error::new(SqlState::CHECK_VIOLATION, format!("{check} of {table} is violated by some row"))
        }
    }
}

pub(super) fn bad_schedule(target: &Target<'_>, column: usize, error: Error) -> Error {
    let (table, column) = (&target.table().name, &target.table().columns[column].field.name);
    error.with_detail(format!("A rule is scheduled by column \"{column}\" of relation \"{table}\"."))
}

/// A stream's row has NULL or an infinity in the column `rowtime`.
pub(super) fn bad_rowtime(target: &Target<'_>, rowtime: usize, row: &Row) -> Error {
    let (stream, column) = (&target.table().name, &target.table().columns[rowtime].field.name);
    let error = if row::cell(row, rowtime).is_null() {
        null(target, column, row)
    } else {
        let message = format!("infinite value in column \"{column}\" of stream \"{stream}\"");
        Error::new(SqlState::DATETIME_FIELD_OVERFLOW, message).with_detail(failing_row(
            target.table(),
            row,
            target.zone,
        ))
    };
    error.with_hint("The column is the stream's ROWTIME, so every row needs a finite time in it.")
}

/// A row of the child refers to nothing.
pub(super) fn dangling(link: &Link<'_>, row: &Row, zone: &Zone) -> Error {
    let values = key(link.child, &link.key.columns, row, zone);
    bad_reference(link).with_detail(format!("{values} is not present in table \"{}\".", link.parent.name))
}

pub(super) fn partly_null(link: &Link<'_>) -> Error {
    bad_reference(link).with_detail("MATCH FULL does not allow mixing of null and nonnull key values.")
}

fn bad_reference(link: &Link<'_>) -> Error {
    let (child, name) = (&link.child.name, &link.key.name);
    let message = format!("insert or update on table \"{child}\" violates foreign key constraint \"{name}\"");
    Error::new(SqlState::FOREIGN_KEY_VIOLATION, message)
}

/// A row of the parent is needed.
pub(super) fn still_referenced(link: &Link<'_>, row: &Row, zone: &Zone) -> Error {
    let (parent, child, name) = (&link.parent.name, &link.child.name, &link.key.name);
    let message = format!(
        "update or delete on table \"{parent}\" violates foreign key constraint \"{name}\" on table \"{child}\""
    );
    let values = key(link.parent, &link.key.referenced, row, zone);
    Error::new(SqlState::FOREIGN_KEY_VIOLATION, message)
        .with_detail(format!("{values} is still referenced from table \"{child}\"."))
}

/// A table refused a row.
pub(crate) fn refused(catalog: &Catalog, table: &Definition, violation: &Violation, zone: &Zone) -> Error {
    match violation {
        Violation::Duplicate { columns, row } => {
            duplicate(Origin::New, unique_index(catalog, table, columns), &key(table, columns, row, zone))
        }
        Violation::KeyTooLong { bytes } => {
            let name = unique_index(catalog, table, &table.storage_key());
            let message = format!("index row size {bytes} exceeds maximum {MAX_KEY_BYTES} for index \"{name}\"");
            Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message)
        }
    }
}

/// The rows that a table has do not allow an index.
pub(crate) fn not_indexable(catalog: &Catalog, table: &Definition, violation: &Violation, zone: &Zone) -> Error {
    let Violation::Duplicate { columns, row } = violation else { return refused(catalog, table, violation, zone) };
    duplicate(Origin::Existing, unique_index(catalog, table, columns), &key(table, columns, row, zone))
}

pub(super) fn duplicate_in_part(target: &Target<'_>, partial: &PartialKey, row: &Row) -> Error {
    duplicate(target.origin, &partial.name, &key(target.table(), &partial.columns, row, target.zone))
}

fn duplicate(origin: Origin, index: &str, key: &str) -> Error {
    let (fault, state) = match origin {
        Origin::New => ("duplicate key value violates unique constraint", "already exists"),
        Origin::Existing => ("could not create unique index", "is duplicated"),
    };
    Error::new(SqlState::UNIQUE_VIOLATION, format!("{fault} \"{index}\"")).with_detail(format!("{key} {state}."))
}

fn unique_index<'a>(catalog: &'a Catalog, table: &Definition, columns: &[usize]) -> &'a str {
    let found = catalog.indexes(table.id).find(|(_, index)| index.unique && index.columns == columns);
    found.map_or("", |(definition, _)| &definition.name)
}

fn key(table: &Definition, columns: &[usize], row: &Row, zone: &Zone) -> String {
    let names: Vec<_> =
        columns.iter().map(|&column| format::quote_identifier(&table.columns[column].field.name)).collect();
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

/// The first `most` bytes of a text, and an ellipsis if there were more.
pub(crate) fn abridged(text: &str, most: usize) -> String {
    let end = (0..=most.min(text.len())).rfind(|&end| text.is_char_boundary(end)).unwrap_or(0);
    [&text[..end], if end < text.len() { "..." } else { "" }].concat()
}
