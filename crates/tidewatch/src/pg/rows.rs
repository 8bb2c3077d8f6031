//! A result's description and rows, written straight from its batches into the output buffer.

use bytes::BufMut;
use pgwire::messages::extendedquery::PortalSuspended;
use tidewatch_engine::{Next, Rows, Tag};
use tidewatch_types::{Batch, Error, Field, Result, SqlState, Zone, format};

use super::connection::Connection;
use super::wire::{Step, Wire, measured, violation};

/// Which values are binary. No code means text, and a single code holds for all.
#[derive(Default)]
pub struct Formats(Vec<i16>);

impl Formats {
    pub fn new(codes: Vec<i16>, values: usize, noun: &str) -> Result<Self> {
        if codes.len() > 1 && codes.len() != values {
            return Err(violation(format_args!(
                "bind message has {} {noun} formats but {values} {noun}s",
                codes.len()
            )));
        }
        match codes.iter().find(|code| !matches!(code, 0 | 1)) {
            Some(code) => {
                Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("unsupported format code: {code}")))
            }
            None => Ok(Self(codes)),
        }
    }

    #[inline]
    pub fn is_binary(&self, at: usize) -> bool {
        self.0.get(at).or(self.0.first()) == Some(&1)
    }
}

/// `origins` has the table and column that each came from, as far as that is known.
pub fn describe(wire: &mut Wire, columns: &[Field], mut origins: impl Iterator<Item = (u32, i16)>, formats: &Formats) {
    wire.write(b'T', |out| {
        out.put_u16(columns.len() as u16);
        for (at, Field { name, ty, modifier }) in columns.iter().enumerate() {
            out.put_slice(name.as_bytes());
            out.put_u8(0);
            let (table, column) = origins.next().unwrap_or_default();
            out.put_u32(table);
            out.put_i16(column);
            out.put_u32(ty.oid());
            out.put_i16(ty.wire_size());
            out.put_i32(modifier.to_typmod(*ty));
            out.put_i16(formats.is_binary(at).into());
        }
    });
}

/// A tag counts the rows of one Execute, not those of the whole portal.
pub fn counting(mut tag: Tag, rows: usize) -> Tag {
    tag.rows = tag.rows.and(Some(rows as u64));
    tag
}

impl Connection<'_> {
    /// Sends rows until they end, and returns the tag, or until exactly `limit` have gone.
    ///
    /// Drivers take a short batch for the end, so a subscription waits for its next change rather than suspend early.
    pub(super) async fn send_rows(&mut self, rows: &mut Rows, formats: &Formats, limit: usize) -> Step<Option<Tag>> {
        self.begin_transfer(rows.is_endless());
        let mut sent = 0;
        while sent < limit {
            let batch = match rows.try_next(limit - sent)? {
                Next::Batch(batch) => Some(batch),
                Next::Pending => self.wire.wait_for(rows.next(limit - sent)).await?,
                Next::End => None,
            };
            let Some(batch) = batch else {
                self.complete(counting(rows.tag(), sent));
                return Ok(Some(rows.tag()));
            };
            for row in 0..batch.rows {
                self.wire.write(b'D', |out| write_row(&batch, row, rows.columns(), formats, self.session.zone(), out));
                self.wire.flush_if_full().await?;
            }
            sent += batch.rows;
        }
        self.wire.send(PortalSuspended::new());
        Ok(None)
    }
}

#[inline]
fn write_row(batch: &Batch, row: usize, columns: &[Field], formats: &Formats, zone: &Zone, out: &mut Vec<u8>) {
    out.extend_from_slice(&(columns.len() as u16).to_be_bytes());
    for (at, (column, value)) in columns.iter().zip(batch.values(row)).enumerate() {
        if value.is_null() {
            out.extend_from_slice(&(-1_i32).to_be_bytes());
        } else if formats.is_binary(at) {
            measured(out, 0, |out| format::write_binary(column.ty, &value, out));
        } else {
            measured(out, 0, |out| format::write_text(column.ty, &value, zone, out));
        }
    }
}
