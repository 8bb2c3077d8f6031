//! `COPY … FROM STDIN`. Data is parsed and checked as it comes, and stored at the end, all or none.

use tidewatch_sql::statement::{CopyEncoding, CopyFrom, Rules};
use tidewatch_store::RowChange;
use tidewatch_types::expr::Context;
use tidewatch_types::{BATCH_ROWS, Batch, ColumnBuilder, Error, Field, Result, Row, SqlState, Value, Zone, format};

use super::text::{Fields, Splitter};
use super::{Front, binary, malformed};
use crate::job::Caller;
use crate::transaction::{Transaction, conflict};
use crate::work::perform;
use crate::write::constraints::{abridged, refused};
use crate::write::{Origin, Target, first_failure, foreign};
use crate::{Tag, Then};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const LONGEST_RECORD: usize = 1 << 30;
/// The most bytes of a line or a value that an error shows.
const LONGEST_SHOWN: usize = 100;
const BRIEF_BYTES: usize = 64 << 10;
const BRIEF_ROWS: usize = 1024;

/// Takes a `COPY`'s data, cut anywhere. Dropping it stores nothing.
pub struct CopyIn {
    parser: Box<Parser>,
    /// The start of a record whose end has not come.
    unread: Vec<u8>,
    /// What followed the statement.
    pub(crate) then: Then,
}

struct Parser {
    statement: CopyFrom,
    context: Context,
    caller: Caller,
    stage: Stage,
    splitter: Splitter,
    /// The number of lines that have been read.
    line: u64,
    decoded: Vec<u8>,
    /// The values of the records that have a line in `loaded`, but no row yet.
    columns: Vec<ColumnBuilder>,
    loaded: Loaded,
}

#[derive(Clone, PartialEq)]
enum Stage {
    Start,
    Header,
    Records,
    Ended,
    Failed(Error),
}

/// Rows that have passed every check but those of keys.
pub(crate) struct Loaded {
    rules: Rules,
    zone: Zone,
    rows: Vec<Row>,
    /// The line on which each row ended.
    lines: Vec<u64>,
}

impl CopyIn {
    pub(crate) fn new(statement: CopyFrom, context: Context, zone: Zone, caller: Caller, then: Then) -> Self {
        let loaded = Loaded { rules: statement.rules.clone(), zone, rows: Vec::new(), lines: Vec::new() };
        let (columns, stage, splitter) = (builders(&statement.fields), Stage::Start, Splitter::default());
        let parser =
            Parser { statement, context, caller, stage, splitter, line: 0, decoded: Vec::new(), columns, loaded };
        Self { parser: Box::new(parser), unread: Vec::new(), then }
    }

    pub fn is_binary(&self) -> bool {
        self.parser.is_binary()
    }

    /// The number of columns in the data.
    pub fn width(&self) -> usize {
        self.parser.statement.fields.len()
    }

    /// An error's context names the line, and the column if one is to blame. After one, the `COPY` cannot succeed.
    pub fn write(&mut self, chunk: &[u8]) -> Result<()> {
        self.unread.extend_from_slice(chunk);
        let read = perform(chunk.len() <= BRIEF_BYTES, || self.parser.read(&self.unread, false));
        let taken = read.inspect_err(|error| self.parser.stage = Stage::Failed(error.clone()))?;
        self.unread.drain(..taken);
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<Loaded> {
        perform(true, || self.parser.read(&self.unread, true).and_then(|_| self.parser.make_rows()))?;
        Ok(self.parser.loaded)
    }
}

fn builders(fields: &[Field]) -> Vec<ColumnBuilder> {
    fields.iter().map(|field| ColumnBuilder::new(field.ty.layout(), BATCH_ROWS)).collect()
}

impl Parser {
    fn is_binary(&self) -> bool {
        self.statement.format.encoding == CopyEncoding::Binary
    }

    /// Reads the records at the front of `input`, and returns how many bytes they took. `whole` says that no more come.
    fn read(&mut self, input: &[u8], whole: bool) -> Result<usize> {
        self.caller.canceller.check()?;
        let mut rest = input;
        loop {
            let front = match &self.stage {
                Stage::Failed(error) => return Err(error.clone()),
                Stage::Ended if rest.is_empty() || !self.is_binary() => return Ok(input.len()),
                _ => self.front(rest, whole).map_err(|error| self.loaded.place(error, self.line + 1, ""))?,
            };
            let (taken, stage) = match front {
                Front::Incomplete => return Ok(input.len() - rest.len()),
                Front::Skipped(taken) => {
                    (taken, if self.statement.format.header { Stage::Header } else { Stage::Records })
                }
                Front::End(taken) => (taken, Stage::Ended),
                Front::Record { length, taken, lines } => {
                    self.line += lines;
                    if self.stage == Stage::Records {
                        self.add_record(&rest[..length])?;
                    }
                    (taken, Stage::Records)
                }
            };
            (rest, self.stage) = (&rest[taken..], stage);
        }
    }

    fn front(&mut self, input: &[u8], whole: bool) -> Result<Front> {
        let front = match (&self.stage, self.is_binary()) {
            (Stage::Ended, _) => return Err(malformed("received copy data after EOF marker")),
            (Stage::Start, true) => binary::header(input)?,
            (Stage::Start, false) if input.starts_with(BYTE_ORDER_MARK) => Front::Skipped(BYTE_ORDER_MARK.len()),
            (Stage::Start, false) if BYTE_ORDER_MARK.starts_with(input) && !whole => Front::Incomplete,
            (Stage::Start, false) => Front::Skipped(0),
            (_, true) => binary::front(input, self.statement.fields.len())?,
            (_, false) => self.splitter.front(input, whole, &self.statement.format)?,
        };
        match front {
            Front::Incomplete if whole && self.stage == Stage::Start => {
                Err(malformed("COPY file signature not recognized"))
            }
            Front::Incomplete if whole && !input.is_empty() => Err(malformed("unexpected EOF in COPY data")),
            Front::Incomplete if input.len() > LONGEST_RECORD => {
                Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "COPY row is longer than 1 GB"))
            }
            front => Ok(front),
        }
    }

    fn add_record(&mut self, record: &[u8]) -> Result<()> {
        if self.is_binary() { self.add_binary(record) } else { self.add_text(record) }?;
        self.loaded.lines.push(self.line);
        if self.loaded.lines.len() - self.loaded.rows.len() == BATCH_ROWS { self.make_rows() } else { Ok(()) }
    }

    fn add_binary(&mut self, record: &[u8]) -> Result<()> {
        for ((field, column), bytes) in self.statement.fields.iter().zip(&mut self.columns).zip(binary::fields(record))
        {
            let parse = |bytes| field.modifier.fit(field.ty, format::parse_binary(field.ty, bytes)?, false);
            let blame = |error| self.loaded.place(error, self.line, &format!(", column {}", field.name));
            column.push(&bytes.map_or(Ok(Value::Null), parse).map_err(blame)?);
        }
        Ok(())
    }

    fn add_text(&mut self, record: &[u8]) -> Result<()> {
        let Self { statement, columns, decoded, loaded, line, .. } = self;
        let blame_line = |message| loaded.place(malformed(message), *line, &shown(record));
        let mut fields = Fields::new(record, &statement.format);
        for (field, column) in statement.fields.iter().zip(columns) {
            let missing = || blame_line(format!("missing data for column \"{}\"", field.name));
            let Some(bytes) = fields.take(decoded).ok_or_else(missing)? else {
                column.push(&Value::Null);
                continue;
            };
            let value = format::utf8(bytes)
                .and_then(|text| format::parse_text(field.ty, text, &loaded.zone))
                .and_then(|value| field.modifier.fit(field.ty, value, false));
            let blame = |error| loaded.place(error, *line, &format!(", column {}{}", field.name, shown(bytes)));
            column.push(&value.map_err(blame)?);
        }
        if fields.is_done() || statement.fields.is_empty() && record.is_empty() {
            return Ok(());
        }
        Err(blame_line("extra data after last expected column".into()))
    }

    /// Fills in defaults and tests constraints, for a batch of records at a time.
    fn make_rows(&mut self) -> Result<()> {
        let Self { statement, context, caller, loaded, .. } = self;
        let columns = std::mem::replace(&mut self.columns, builders(&statement.fields));
        let (columns, first) = (columns.into_iter().map(ColumnBuilder::finish).collect(), loaded.rows.len());
        let records = Batch { columns, rows: loaded.lines.len() - first };
        if records.rows == 0 {
            return Ok(());
        }
        let target = Target { rules: &statement.rules, origin: Origin::New, context, zone: &loaded.zone, caller };
        first_failure(&records, |records| target.evaluate(&statement.row, records))
            .and_then(|batch| target.add_rows(batch, &mut loaded.rows))
            .map_err(|(row, error)| loaded.place(error, loaded.lines[first + row], ""))
    }
}

fn shown(data: &[u8]) -> String {
    format!(": \"{}\"", abridged(&String::from_utf8_lossy(data).replace('\0', "\\0"), LONGEST_SHOWN))
}

impl Loaded {
    pub fn store(&self, caller: &Caller, transaction: &mut Transaction) -> Result<Tag> {
        let (catalog, table) = (transaction.root().catalog.clone(), &self.rules.table);
        let partial_keys = catalog.partial_keys(table.id).map(|(index, ..)| &index.name);
        if catalog.get(table.id) != Some(table) || partial_keys.ne(self.rules.partial_keys.iter().map(|key| &key.name))
        {
            return Err(conflict("concurrent changes to the catalog"));
        }
        perform(self.rows.len() <= BRIEF_ROWS, || {
            transaction.table_mut(table.id)?.insert_all(&self.rows).map_err(|(row, violation)| {
                self.place(refused(&catalog, table, &violation, &self.zone), self.lines[row], "")
            })?;
            let (rules, zone, context) = (&self.rules, &self.zone, &Context::default());
            let target = Target { rules, origin: Origin::New, context, zone, caller };
            foreign::conclude(&target, &[], self.rows.iter().cloned().map(RowChange::insert).collect(), transaction)?;
            Ok(Tag::counted("COPY", self.rows.len()))
        })
    }

    fn place(&self, error: Error, line: u64, within_line: &str) -> Error {
        error.with_context(format!("COPY {}, line {line}{within_line}", self.rules.table.name))
    }
}
