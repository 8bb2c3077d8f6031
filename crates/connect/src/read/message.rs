//! Records that come apart from each other already, as a broker's messages do.

use serde_json::value::RawValue;
use tidewatch_engine::sources::{Destination, Format, Reading, Records};
use tidewatch_types::{Field, Result, Type, Value};

use super::json::find_records;
use super::rows::Rows;
use super::text::{Encoding, trim_line};
use super::{Syntax, syntax};

pub struct Messages {
    syntax: Box<dyn Syntax>,
    encoding: Encoding,
    rows: Rows,
    /// For JSON, the keys that lead to a message's records.
    path: Option<Vec<String>>,
}

impl Messages {
    /// A message of CSV has no header, so its cells are the columns in order, unless an option names them.
    pub fn new(reading: &Reading, columns: &[Destination]) -> Result<Self> {
        let (mut rows, (encoding, _)) = (Rows::new(reading, columns)?, Encoding::of_input(&[], reading)?);
        let mut reading = reading.clone();
        if let Format::Csv(csv) = &mut reading.format {
            csv.columns.get_or_insert_with(|| columns.iter().map(|column| column.field.name.clone()).collect());
            (csv.delimiter, csv.skip) = (csv.delimiter.or(Some(b',')), 0);
        }
        let mut syntax = syntax(&reading, &mut rows)?;
        // A syntax begins once it has seen a line.
        syntax.begin(b"first\n", Encoding::default(), &mut rows)?;
        let path = (reading.format == Format::Json).then(|| reading.records.unwrap_or_default());
        Ok(Self { syntax, encoding, rows, path })
    }

    /// The records in a message, if it is a JSON array or they lie within it. Any other is one record.
    pub fn elements<'a>(&self, message: &'a [u8]) -> Result<Option<Vec<&'a [u8]>>> {
        let records = match self.path.as_deref() {
            Some([]) if message.trim_ascii_start().starts_with(b"[") => {
                let elements = serde_json::from_slice::<Vec<&RawValue>>(message).ok();
                elements.map(|elements| elements.into_iter().map(RawValue::get).collect())
            }
            Some([]) | None => None,
            Some(path) => Some(find_records(message, path)?),
        };
        Ok(records.map(|records| records.into_iter().map(str::as_bytes).collect()))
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
