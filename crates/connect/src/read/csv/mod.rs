//! CSV, as programs and spreadsheets write it.

mod cells;
mod header;
pub(super) mod numbers;

use std::borrow::Cow;

use tidewatch_engine::sources::Csv as Options;
use tidewatch_types::{Result, Type};

use self::header::Header;
use self::numbers::Decimal;
use super::rows::Rows;
use super::run::Run;
use super::text::Encoding;
use super::{Syntax, malformed};

pub struct Csv {
    options: Options,
    header: Option<Header>,
}

impl Csv {
    pub fn new(options: &Options) -> Self {
        Self { options: options.clone(), header: None }
    }

    fn header(&self) -> &Header {
        self.header.as_ref().expect("records follow the header")
    }

    fn decimal(&self) -> Decimal {
        let unstated = if self.header().marks.delimiter == b';' { Decimal::Doubtful } else { Decimal::Unstated };
        self.options.decimal.map_or(unstated, Decimal::Stated)
    }

    /// The value in a cell. None is NULL.
    #[inline]
    fn value<'a>(&self, text: &'a str, is_quoted: bool) -> Option<&'a str> {
        let text = text.strip_prefix(' ').filter(|_| self.header().is_spaced && !is_quoted).unwrap_or(text);
        (is_quoted || !text.is_empty() && self.options.null.as_deref() != Some(text)).then_some(text)
    }

    fn set(&self, column: usize, text: &str, is_quoted: bool, rows: &mut Rows) -> Result<()> {
        let (ty, value) = (rows.type_of(column), self.value(text, is_quoted));
        let Some(text) = value.filter(|_| is_number(ty)) else { return rows.set(column, value) };
        let decimal = self.decimal();
        if matches!(decimal, Decimal::Unstated) && rows.set_plain(column, text) {
            return Ok(());
        }
        let value = decimal.parse(ty, text, rows);
        rows.set_value(column, value)
    }
}

impl Syntax for Csv {
    fn begin(&mut self, input: &[u8], encoding: Encoding, rows: &mut Rows) -> Result<Option<usize>> {
        self.header = Header::find(input, &self.options, encoding, rows)?;
        self.header.iter().flat_map(|header| &header.names[..header.named]).for_each(|name| _ = rows.field(name));
        Ok(self.header.as_ref().map(|header| header.end))
    }

    fn line_break(&self) -> u8 {
        self.header().marks.line_break
    }

    fn measure(&self, input: &[u8], is_all: bool) -> Option<usize> {
        self.header().marks.measure(input, is_all)
    }

    /// The header comes again where files have been joined.
    fn is_filler(&self, record: &[u8]) -> bool {
        let (Header { marks, text, .. }, record) = (self.header(), record.trim_ascii_end());
        marks.is_blank(record) || record.strip_prefix("\u{feff}".as_bytes()).unwrap_or(record) == text
    }

    fn split(&mut self, record: &str, rows: &mut Rows) -> Result<()> {
        let Header { marks, names, columns, named, .. } = self.header();
        // Cells that are out of step explain a value that cannot be read, so they are reported first.
        let (mut outcome, mut count, mut used) = (Ok(()), 0, 0);
        for cell in marks.cells(record) {
            let cell = cell?;
            let text = cell.text(record);
            if let (Some(&Some(column)), Ok(())) = (columns.get(count), &outcome) {
                outcome = self.set(column, &text, cell.is_quoted, rows);
            }
            count += 1;
            used = if text.is_empty() { used } else { count };
        }
        if count < *named || used > columns.len() {
            let naming = if self.options.columns.is_some() { "the option columns" } else { "the header" };
            return Err(malformed(format!("{naming} has {} fields, and the record has {count}", columns.len())));
        }
        // A field with no name counts only once it has a value.
        names.iter().take(used).skip(*named).for_each(|name| _ = rows.field(name));
        outcome
    }

    fn cut_run(&self, run: &mut Run<'_>, rows: &mut Rows) {
        let Header { marks, columns, named, .. } = self.header();
        let has_numbers = columns.iter().flatten().any(|&column| is_number(rows.type_of(column)));
        if *named < columns.len() || has_numbers && !matches!(self.decimal(), Decimal::Unstated) {
            return;
        }
        run.fill(|record, values| {
            let mut cells = marks.cells(record);
            for column in columns {
                let cell = cells.next()?.ok()?;
                let Some(column) = *column else { continue };
                values[column].push(match cell.text(record) {
                    Cow::Borrowed(text) => self.value(text, cell.is_quoted).map(Cow::Borrowed),
                    unescaped => Some(unescaped),
                });
            }
            (cells.next().is_none() && !self.is_filler(record.as_bytes())).then_some(())
        });
    }
}

fn is_number(ty: Type) -> bool {
    ty.is_integer() || matches!(ty, Type::Float4 | Type::Float8 | Type::Numeric)
}
