//! A result as an aligned table. A subscription's is printed in instalments, and its columns widen as they must.

use std::io;

use pgwire::messages::data::FieldDescription;
use tidewatch_types::Type;
use unicode_width::UnicodeWidthStr;

use crate::client::{cells, is_number};
use crate::terminal::{emit, printable, row_count};

/// A live table prints at least this often, however fast its rows come.
const INSTALMENT_ROWS: usize = 1000;
/// One long value overflows its column instead of padding every other row.
const MAX_WIDTH: usize = 120;

pub struct Table {
    columns: Vec<Column>,
    unprinted: Vec<Vec<String>>,
    rows: usize,
    has_header: bool,
}

struct Column {
    name: String,
    width: usize,
    is_number: bool,
}

impl Table {
    pub fn new(fields: &[FieldDescription]) -> Self {
        let column = |field: &FieldDescription| {
            let name = printable(&field.name).into_owned();
            Column { width: name.width(), name, is_number: is_number(Type::from_oid(field.type_id)) }
        };
        Self { columns: fields.iter().map(column).collect(), unprinted: Vec::new(), rows: 0, has_header: false }
    }

    pub fn is_live(&self) -> bool {
        self.columns.iter().map(|column| &column.name).take(3).eq(["_commit", "_op", "_changed"])
    }

    /// Takes the body of a `DataRow`.
    pub fn push(&mut self, data: &[u8]) -> io::Result<()> {
        let mut row = Vec::with_capacity(self.columns.len());
        for (column, cell) in self.columns.iter_mut().zip(cells(data)?) {
            let text = printable(&cell).into_owned();
            column.width = column.width.max(text.width().min(MAX_WIDTH));
            row.push(text);
        }
        self.unprinted.push(row);
        self.rows += 1;
        if self.unprinted.len() >= INSTALMENT_ROWS { self.print_if_live() } else { Ok(()) }
    }

    pub fn print_if_live(&mut self) -> io::Result<()> {
        if self.is_live() && !self.unprinted.is_empty() { self.print() } else { Ok(()) }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.print()?;
        emit(format!("({})\n", row_count(self.rows)).as_bytes())
    }

    fn print(&mut self) -> io::Result<()> {
        let mut out = String::new();
        if !std::mem::replace(&mut self.has_header, true) {
            self.write_line(self.columns.iter().map(|column| &column.name), &mut out);
            let rules: Vec<_> = self.columns.iter().map(|column| "-".repeat(column.width + 2)).collect();
            out += &(rules.join("+") + "\n");
        }
        for row in std::mem::take(&mut self.unprinted) {
            self.write_line(row.iter(), &mut out);
        }
        emit(out.as_bytes())
    }

    fn write_line<'a>(&self, cells: impl Iterator<Item = &'a String>, out: &mut String) {
        for (at, (column, cell)) in self.columns.iter().zip(cells).enumerate() {
            let padding = " ".repeat(column.width.saturating_sub(cell.width()));
            *out += if at == 0 { " " } else { " | " };
            out.extend(if column.is_number { [&padding, cell] } else { [cell, &padding] }.map(String::as_str));
        }
        out.truncate(out.trim_end_matches(' ').len());
        out.push('\n');
    }
}
