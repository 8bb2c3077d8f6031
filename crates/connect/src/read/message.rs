//! Records that come apart from each other already, as a broker's messages do.

use serde_json::value::RawValue;
use tidewatch_engine::sources::{Destination, Format, Reading, Records};
use tidewatch_types::{Field, Result, Type, Value};

use super::rows::Rows;
use super::text::{Encoding, trim_line};
use super::{Syntax, syntax};

pub struct Messages {
    syntax: Box<dyn Syntax>,
    encoding: Encoding,
    rows: Rows,
    is_json: bool,
}

impl Messages {
    /// A message of CSV has no header, so its cells are the columns in order.
    pub fn new(reading: &Reading, columns: &[Destination]) -> Result<Self> {
        let (rows, (encoding, _)) = (Rows::new(reading, columns)?, Encoding::of_input(&[], reading)?);
        let mut reading = reading.clone();
        let mut header = String::new();
        if let Format::Csv(csv) = &mut reading.format {
            let names: Vec<_> =
                columns.iter().map(|it| format!("\"{}\"", it.field.name.replace('"', "\"\""))).collect();
            header = names.join(&char::from(*csv.delimiter.get_or_insert(b',')).to_string()) + "\n";
        }
        let mut syntax = syntax(&reading, &rows)?;
        syntax.begin(header.as_bytes(), Encoding::default(), &rows)?;
        Ok(Self { syntax, encoding, rows, is_json: reading.format == Format::Json })
    }

    /// The records in a message, if it is a JSON array. Any other is one record.
    pub fn elements<'a>(&self, message: &'a [u8]) -> Option<Vec<&'a [u8]>> {
        let array = Some(message).filter(|message| self.is_json && message.trim_ascii_start().starts_with(b"["))?;
        let elements: Vec<&RawValue> = serde_json::from_slice(array).ok()?;
        Some(elements.into_iter().map(|element| element.get().as_bytes()).collect())
    }

    /// Adds a row, unless it fails.
    #[inline]
    pub fn add(&mut self, record: &[u8]) -> Result<()> {
        let text = self.encoding.decode(record)?;
        self.rows.add(|rows| self.syntax.split(trim_line(&text), rows))
    }

    /// Reads something that came with a message as the value of one column.
    pub fn value(&self, column: &Field, bytes: &[u8]) -> Result<Value<'static>> {
        if column.ty == Type::Bytea {
            return Ok(Value::Bytes(bytes.to_vec().into()));
        }
        let text = self.encoding.decode(bytes)?;
        Ok(column.modifier.fit(column.ty, self.rows.parse(column.ty, &text)?, false)?.into_owned())
    }

    /// A record as text that can be stored, whatever its bytes.
    pub fn show(&self, record: &[u8]) -> String {
        self.encoding.show(record)
    }

    /// Gives the rows so far, and begins afresh.
    pub fn take(&mut self) -> Records {
        self.rows.take()
    }
}
