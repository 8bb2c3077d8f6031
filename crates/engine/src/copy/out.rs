//! `COPY … TO STDOUT`, of a query or of a subscription.

use std::mem::take;

use tidewatch_sql::statement::{CopyEncoding, CopyFormat};
use tidewatch_types::{BATCH_ROWS, Batch, Result, Type, Zone, format};

use super::{binary, text};
use crate::{Next, Rows, Tag};

/// A result, written in a `COPY` format as it is read.
pub struct CopyOut {
    pub(crate) rows: Rows,
    /// With none, the rows' one column holds the data itself.
    format: Option<Box<CopyFormat>>,
    zone: Zone,
    /// The line of column names, until it is given.
    names: Option<Lines>,
    /// What is left to give of the binary format's ends. Clients expect the header in one piece with what follows it.
    header: &'static [u8],
    trailer: &'static [u8],
}

/// Some of a `COPY`'s data, in pieces of one row each.
#[derive(Debug)]
pub struct Lines {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Lines {
    fn of(bytes: Vec<u8>) -> Self {
        Self { ends: vec![bytes.len()], bytes }
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let starts = [0].into_iter().chain(self.ends.iter().copied());
        starts.zip(&self.ends).map(|(start, &end)| &self.bytes[start..end])
    }
}

impl CopyOut {
    pub(crate) fn new(rows: Rows, format: &CopyFormat, zone: &Zone) -> Self {
        let (header, trailer): (&[u8], &[u8]) =
            if format.encoding == CopyEncoding::Binary { (binary::HEADER, &binary::TRAILER) } else { (&[], &[]) };
        let names = format.header.then(|| names(&rows, format));
        Self { rows, format: Some(Box::new(format.clone())), zone: zone.clone(), names, header, trailer }
    }

    /// `rows` have one column, of `bytea`.
    pub(crate) fn of_bytes(rows: Rows) -> Self {
        Self { rows, format: None, zone: Zone::utc(), names: None, header: &[], trailer: &[] }
    }

    /// Whether it is of a subscription.
    pub fn is_endless(&self) -> bool {
        self.rows.is_endless()
    }

    pub fn is_binary(&self) -> bool {
        self.format.as_ref().is_none_or(|format| format.encoding == CopyEncoding::Binary)
    }

    /// The number of columns in the data.
    pub fn width(&self) -> usize {
        self.rows.columns().len()
    }

    /// It counts the rows that have been read so far.
    pub fn tag(&self) -> Tag {
        Tag { command: "COPY", ..self.rows.tag() }
    }

    /// What can be had without waiting.
    pub fn try_next(&mut self) -> Result<Next<Lines>> {
        if let Some(names) = self.names.take() {
            return Ok(Next::Batch(names));
        }
        Ok(match self.rows.try_next(BATCH_ROWS)? {
            Next::Batch(batch) => Next::Batch(self.write(&batch)),
            Next::Pending => Next::Pending,
            Next::End => self.finish().map_or(Next::End, Next::Batch),
        })
    }

    /// There are none at the end. Nothing is lost if the future is dropped.
    pub async fn next(&mut self) -> Result<Option<Lines>> {
        if let Some(names) = self.names.take() {
            return Ok(Some(names));
        }
        let batch = self.rows.next(BATCH_ROWS).await?;
        Ok(batch.map(|batch| self.write(&batch)).or_else(|| self.finish()))
    }

    fn finish(&mut self) -> Option<Lines> {
        let rest = [take(&mut self.header), take(&mut self.trailer)].concat();
        (!rest.is_empty()).then(|| Lines::of(rest))
    }

    fn write(&mut self, batch: &Batch) -> Lines {
        let (mut lines, mut scratch) = (Lines { bytes: take(&mut self.header).into(), ends: Vec::new() }, Vec::new());
        for row in 0..batch.rows {
            match &self.format {
                None => format::write_binary(Type::Bytea, &batch.columns[0].get(row), &mut lines.bytes),
                Some(_) if self.is_binary() => self.write_binary(batch, row, &mut lines.bytes),
                Some(options) => self.write_text(options, batch, row, &mut scratch, &mut lines.bytes),
            }
            lines.ends.push(lines.bytes.len());
        }
        lines
    }

    fn write_binary(&self, batch: &Batch, row: usize, out: &mut Vec<u8>) {
        out.extend_from_slice(&(self.width() as i16).to_be_bytes());
        for (field, value) in self.rows.columns().iter().zip(batch.values(row)) {
            out.extend_from_slice(&binary::NULL);
            if !value.is_null() {
                let start = out.len();
                format::write_binary(field.ty, &value, out);
                let length = (out.len() - start) as u32;
                out[start - 4..start].copy_from_slice(&length.to_be_bytes());
            }
        }
    }

    fn write_text(&self, options: &CopyFormat, batch: &Batch, row: usize, scratch: &mut Vec<u8>, out: &mut Vec<u8>) {
        for (at, (field, value)) in self.rows.columns().iter().zip(batch.values(row)).enumerate() {
            out.extend((at > 0).then_some(options.delimiter));
            if value.is_null() {
                out.extend_from_slice(options.null.as_bytes());
            } else {
                scratch.clear();
                format::write_text(field.ty, &value, &self.zone, scratch);
                text::write_field(scratch, self.width(), options, out);
            }
        }
        out.push(b'\n');
    }
}

fn names(rows: &Rows, format: &CopyFormat) -> Lines {
    let mut line = Vec::new();
    for (at, field) in rows.columns().iter().enumerate() {
        line.extend((at > 0).then_some(format.delimiter));
        text::write_field(field.name.as_bytes(), rows.columns().len(), format, &mut line);
    }
    line.push(b'\n');
    Lines::of(line)
}
