//! Parses a block of whole records into batches.

use std::mem::take;
use std::sync::Arc;

use tidewatch_sql::statement::{CopyEncoding, CopyFrom};
use tidewatch_types::{Batch, Result, Zone, format};

use super::records::{Records, Stop};
use super::{Fault, shown};

pub(super) struct Block {
    pub statement: Arc<CopyFrom>,
    pub zone: Zone,
    pub bytes: Vec<u8>,
    /// Whether the first record holds the columns' names.
    pub has_header: bool,
}

/// A block's records, up to the first that is at fault.
pub(super) struct Parsed {
    /// Each with the line of the block on which each of its rows ends.
    pub batches: Vec<(Batch, Vec<u64>)>,
    pub lines: u64,
    /// Never [`Stop::Full`].
    pub stop: Stop,
}

impl Block {
    pub fn parse(&self) -> Parsed {
        let (mut records, mut batches) = (Records::new(&self.statement, &self.bytes), Vec::new());
        let mut stop = self.has_header.then(|| records.skip_header()).flatten().unwrap_or(Stop::Full);
        while let Stop::Full = stop {
            stop = records.split();
            let mut rows = records.lines.len();
            // Each fault that is found is in an earlier row than the last, and the rows before the first are kept.
            let batch = loop {
                match (self.batch(&records, rows), &stop) {
                    (Err((row, fault)), _) => (rows, stop) = (row, Stop::Fault(fault)),
                    (Ok(_), Stop::Fault(fault)) if records.lines[..rows].last() == Some(&fault.line) => rows -= 1,
                    (Ok(batch), _) => break batch,
                }
            };
            batches.extend((rows > 0).then(|| (batch, take(&mut records.lines))));
        }
        Parsed { batches, lines: records.line, stop }
    }

    /// Reads the first so many records. Failing that, it gives the first bad row of the first column that has one.
    fn batch(&self, records: &Records<'_>, rows: usize) -> Result<Batch, (usize, Fault)> {
        let is_binary = self.statement.format.encoding == CopyEncoding::Binary;
        let columns = self.statement.fields.iter().enumerate().map(|(at, field)| {
            let cells = records.cells(at, rows);
            let column = match is_binary {
                true => format::parse_binary_column(field, cells.clone()),
                false => format::parse_text_column(field, cells.clone(), &self.zone),
            };
            column.map_err(|(row, error)| {
                let value = cells.clone().nth(row).flatten().filter(|_| !is_binary).map(shown).unwrap_or_default();
                (row, Fault { error, line: records.lines[row], within_line: format!(", column {}{value}", field.name) })
            })
        });
        Ok(Batch { columns: columns.collect::<Result<_, _>>()?, rows })
    }
}
