//! Gathers fields into columns. A record's values are held back until all of them have been read.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use tidewatch_engine::sources::{Destination, Reading, Records, column_for};
use tidewatch_types::row::{self, Cell};
use tidewatch_types::{Batch, Column, ColumnBuilder, Error, Field, Modifier, Numeric, Result, Type, Value, format};

use super::malformed;
use super::run::Cells;
use super::times::Times;

/// Above the most columns that a table can have.
const MOST_FIELDS: usize = 4096;

pub struct Rows {
    destinations: Vec<Destination>,
    /// The fields that have come, with their columns: in order, and by name.
    fields: Vec<(String, Option<usize>)>,
    known: HashMap<String, Option<usize>>,
    times: Times,
    /// The rows so far: those of `parts`, and then the `loose` ones of `columns`.
    parts: Vec<Batch>,
    columns: Vec<ColumnBuilder>,
    loose: usize,
    absent: Vec<Vec<u32>>,
    count: u32,
    /// Each column's value in the record in hand, and the bytes of those that have some.
    cells: Vec<Held>,
    text: String,
    packed: Vec<u8>,
}

#[derive(Clone)]
enum Held {
    Absent,
    Int(i64),
    Numeric(Numeric),
    Text(Range<usize>),
    Packed(Range<usize>),
}

impl Rows {
    pub fn new(reading: &Reading, destinations: &[Destination]) -> Result<Self> {
        Ok(Self {
            destinations: destinations.into(),
            fields: Vec::new(),
            known: HashMap::new(),
            times: Times::new(reading)?,
            parts: Vec::new(),
            columns: builders(destinations, 0),
            loose: 0,
            absent: vec![Vec::new(); destinations.len()],
            count: 0,
            cells: vec![Held::Absent; destinations.len()],
            text: String::new(),
            packed: Vec::new(),
        })
    }

    pub fn destinations(&self) -> &[Destination] {
        &self.destinations
    }

    pub fn type_of(&self, column: usize) -> Type {
        self.destinations[column].field.ty
    }

    /// The column that a field of this name goes to.
    pub fn column_for(&self, name: &str) -> Option<usize> {
        column_for(name, self.destinations.iter().map(|column| column.field.name.as_str()))
    }

    /// Likewise, for a field that the input does have.
    pub fn field(&mut self, name: &str) -> Option<usize> {
        if let Some(&column) = self.known.get(name) {
            return column;
        }
        let column = self.column_for(name);
        if self.fields.len() < MOST_FIELDS {
            self.fields.push((name.into(), column));
            self.known.insert(name.into(), column);
        }
        column
    }

    pub fn fields(&self) -> &[(String, Option<usize>)] {
        &self.fields
    }

    /// How many columns would get a value from fields of these names.
    pub fn count_matches<'a>(&self, names: impl Iterator<Item = &'a str>) -> usize {
        names.filter_map(|name| self.column_for(name)).collect::<BTreeSet<_>>().len()
    }

    /// Refuses a record that fills no column, unless there is none to fill and only the fields' names are wanted.
    pub fn no_match(&self, subject: &str) -> Result<()> {
        if self.destinations.is_empty() {
            return Ok(());
        }
        let hint = format!("The columns are: {}.", self.column_names());
        Err(malformed(format!("{subject} is the name of a column")).with_hint(hint))
    }

    /// For a hint.
    pub fn column_names(&self) -> String {
        self.destinations.iter().map(|column| column.field.name.as_str()).collect::<Vec<_>>().join(", ")
    }

    /// Adds a row of the values that `fill` sets, unless it fails.
    #[inline]
    pub fn add(&mut self, fill: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.packed.clear();
        self.text.clear();
        self.cells.fill(Held::Absent);
        fill(self)?;
        for ((column, absent), cell) in self.columns.iter_mut().zip(&mut self.absent).zip(&self.cells) {
            match cell {
                Held::Absent => {
                    absent.push(self.count);
                    column.push_cell(Cell::NULL);
                }
                Held::Int(int) => column.push(&Value::Int(*int)),
                Held::Numeric(number) => column.push(&Value::Numeric(*number)),
                Held::Text(range) => column.push(&Value::Text(self.text[range.clone()].into())),
                Held::Packed(range) => column.push_cell(row::cell(&self.packed[range.clone()], 0)),
            }
        }
        self.count += 1;
        self.loose += 1;
        Ok(())
    }

    /// Adds rows from the cells of each column, or none if any cannot be read. A column with no cells is absent.
    pub fn add_columns(&mut self, cells: &[Cells<'_>], rows: usize) -> bool {
        let column = |(Destination { field, .. }, cells): (&Destination, &Cells<'_>)| match cells.is_empty() {
            true => Some(Column::repeat(field.ty.layout(), &Value::Null, rows)),
            false => self.parse_column(field, cells),
        };
        let Some(columns) = self.destinations.iter().zip(cells).map(column).collect() else { return false };
        if self.loose > 0 {
            self.close_part();
        }
        self.parts.push(Batch { columns, rows });
        let added = self.count..self.count + rows as u32;
        for (absent, _) in self.absent.iter_mut().zip(cells).filter(|(_, cells)| cells.is_empty()) {
            absent.extend(added.clone());
        }
        self.count = added.end;
        true
    }

    /// As [`parse`](Self::parse) for each cell. For the common types, that reads whatever SQL does in the same way.
    fn parse_column(&self, field: &Field, cells: &Cells<'_>) -> Option<Column> {
        let (ty, texts) = (field.ty, cells.iter().map(|cell| cell.as_deref()));
        let is_common = match ty {
            Type::Date | Type::Timestamp | Type::TimestampTz => {
                texts.clone().flatten().all(|text| self.times.is_plain(text))
            }
            Type::Text | Type::Varchar | Type::Numeric => true,
            _ => ty.is_integer(),
        };
        let bytes = texts.clone().map(|text| text.map(str::as_bytes));
        if is_common && let Ok(column) = format::parse_text_column(field, bytes, &self.times.zone) {
            return Some(column);
        }
        let mut column = ColumnBuilder::new(ty.layout(), cells.len());
        for text in texts {
            let value = text.map_or(Ok(Value::Null), |text| field.modifier.fit(ty, self.parse(ty, text)?, false));
            column.push(&value.ok()?);
        }
        Some(column.finish())
    }

    /// None is NULL.
    #[inline]
    pub fn set(&mut self, column: usize, text: Option<&str>) -> Result<()> {
        if text.is_some_and(|text| self.set_plain(column, text)) {
            return Ok(());
        }
        let value = text.map_or(Ok(Value::Null), |text| self.parse(self.type_of(column), text));
        self.set_value(column, value)
    }

    /// A short cut for the plainest values of the common types. False if the text must go the long way, as every error does.
    #[inline]
    pub fn set_plain(&mut self, column: usize, text: &str) -> bool {
        let Field { ty, modifier, .. } = self.destinations[column].field;
        let held = match (ty, modifier) {
            _ if text.is_empty() || !matches!(self.cells[column], Held::Absent) => None,
            (Type::Int4, _) => text.parse::<i32>().ok().map(|int| Held::Int(int.into())),
            (Type::Int8, _) => text.parse().ok().map(Held::Int),
            (Type::Date | Type::Timestamp | Type::TimestampTz, Modifier::None) => {
                self.times.parse_iso(ty, text).map(Held::Int)
            }
            (Type::Numeric, _) => match text.parse().and_then(|number| modifier.fit(ty, Value::Numeric(number), false))
            {
                Ok(Value::Numeric(number)) => Some(Held::Numeric(number)),
                _ => None,
            },
            (Type::Text | Type::Varchar, Modifier::None) if !text.as_bytes().contains(&0) => {
                self.text.push_str(text);
                Some(Held::Text(self.text.len() - text.len()..self.text.len()))
            }
            _ => None,
        };
        held.map(|held| self.cells[column] = held).is_some()
    }

    /// Takes the outcome of reading a value of the column's type.
    #[inline]
    pub fn set_value(&mut self, column: usize, value: Result<Value<'_>>) -> Result<()> {
        let (field, start) = (&self.destinations[column].field, self.packed.len());
        let blame = |error: Error| error.with_context(format!("column {}", field.name));
        row::pack(
            &value.and_then(|value| field.modifier.fit(field.ty, value, false)).map_err(blame)?,
            &mut self.packed,
        );
        match std::mem::replace(&mut self.cells[column], Held::Packed(start..self.packed.len())) {
            Held::Absent => Ok(()),
            _ => Err(blame(malformed("two fields have this name"))),
        }
    }

    /// Blank text is NULL in any type but those of text.
    #[inline]
    pub fn parse<'a>(&self, ty: Type, text: &'a str) -> Result<Value<'a>> {
        match ty {
            Type::Text | Type::Varchar | Type::Char => format::parse_text(ty, text, &self.times.zone),
            _ if text.trim_ascii().is_empty() => Ok(Value::Null),
            Type::Date | Type::Timestamp | Type::TimestampTz => self.times.parse(ty, text.trim_ascii()),
            Type::Int2 | Type::Int4 | Type::Int8 => format::parse_text(ty, whole_number(text), &self.times.zone),
            _ => format::parse_text(ty, text, &self.times.zone),
        }
    }

    /// Gives the rows so far, and begins afresh.
    pub fn take(&mut self) -> Records {
        if self.loose > 0 || self.parts.is_empty() {
            self.close_part();
        }
        let values = match <[Batch; 1]>::try_from(std::mem::take(&mut self.parts)) {
            Ok([only]) => only,
            Err(parts) => Batch::concat(&Vec::from_iter(&parts)),
        };
        self.count = 0;
        Records { values, absent: self.absent.iter_mut().map(std::mem::take).collect() }
    }

    fn close_part(&mut self) {
        let rows = std::mem::take(&mut self.loose);
        let columns = std::mem::replace(&mut self.columns, builders(&self.destinations, rows));
        self.parts.push(Batch { columns: columns.into_iter().map(ColumnBuilder::finish).collect(), rows });
    }
}

fn builders(destinations: &[Destination], capacity: usize) -> Vec<ColumnBuilder> {
    destinations.iter().map(|column| ColumnBuilder::new(column.field.ty.layout(), capacity)).collect()
}

/// Programs that hold all numbers as floats write `1` as `1.0`. More zeros than two could be thousands.
#[inline]
fn whole_number(text: &str) -> &str {
    text.strip_suffix(".0").or_else(|| text.strip_suffix(".00")).filter(|whole| !whole.is_empty()).unwrap_or(text)
}
