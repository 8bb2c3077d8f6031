//! The pieces that saved state is made of. This is a stored form, so it never changes.
//!
//! Nothing is tagged: a [`Reader`] takes the pieces in the order in which they were put.

use tidewatch_types::row::{self, Cell};
use tidewatch_types::{BATCH_ROWS, Batch, BatchBuilder, Error, Layout, Result, SqlState, Type, Value};

use crate::bag::{put_varint, take_varint};

pub(crate) fn put_number(number: u64, out: &mut Vec<u8>) {
    put_varint(number, out);
}

/// How many things follow, each of at least one byte.
pub(crate) fn put_count(count: usize, out: &mut Vec<u8>) {
    put_number(count as u64, out);
}

pub(crate) fn put_int(int: i64, out: &mut Vec<u8>) {
    put_number(((int << 1) ^ (int >> 63)) as u64, out);
}

pub(crate) fn put_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    put_count(bytes.len(), out);
    out.extend_from_slice(bytes);
}

pub(crate) fn put_value(value: &Value<'_>, out: &mut Vec<u8>) {
    row::pack(value, out);
}

pub(crate) fn put_batch(batch: &Batch, out: &mut Vec<u8>) {
    put_number(batch.rows as u64, out);
    (0..batch.rows).for_each(|row| batch.pack(row, out));
}

pub(crate) fn damaged() -> Error {
    Error::new(SqlState::DATA_CORRUPTED, "the saved state of a streaming query is damaged")
}

/// Each method fails with [`damaged`] if the bytes are not what it takes.
pub(crate) struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    pub fn new(saved: &'a [u8]) -> Self {
        Self(saved)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn number(&mut self) -> Result<u64> {
        let length = self.0.iter().take(10).position(|&byte| byte < 0x80).ok_or_else(damaged)? + 1;
        Ok(take_varint(&mut self.take(length)?))
    }

    /// It is at most the number of bytes left, so it is safe to allocate by.
    pub fn count(&mut self) -> Result<usize> {
        usize::try_from(self.number()?).ok().filter(|&count| count <= self.0.len()).ok_or_else(damaged)
    }

    pub fn int(&mut self) -> Result<i64> {
        self.number().map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        self.count().and_then(|length| self.take(length))
    }

    pub fn value(&mut self) -> Result<Value<'a>> {
        self.cell().map(|(cell, _)| cell.value())
    }

    /// A value of each type, as they were [packed](row::pack).
    pub fn row(&mut self, types: &[Type]) -> Result<&'a [u8]> {
        let start = self.0;
        for ty in types {
            if self.cell()?.1.is_some_and(|layout| layout != ty.layout()) {
                return Err(damaged());
            }
        }
        Ok(&start[..start.len() - self.0.len()])
    }

    pub fn batch(&mut self, types: &[Type]) -> Result<Batch> {
        let rows = u32::try_from(self.number()?).map_err(|_| damaged())? as usize;
        if types.is_empty() {
            return Ok(Batch { columns: Vec::new(), rows });
        }
        let mut batch = BatchBuilder::new(types.iter().copied(), rows.min(BATCH_ROWS));
        for _ in 0..rows {
            batch.push_packed(self.row(types)?);
        }
        Ok(batch.finish())
    }

    /// Checks that nothing is left.
    pub fn finish(self) -> Result<()> {
        if self.0.is_empty() { Ok(()) } else { Err(damaged()) }
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(damaged)
    }

    fn cell(&mut self) -> Result<(Cell<'a>, Option<Layout>)> {
        let (cell, layout) = self.shallow_cell()?;
        let mut arrays = Vec::from_iter(elements(cell, layout));
        while let Some(mut array) = arrays.pop() {
            while !array.0.is_empty() {
                let (element, layout) = array.shallow_cell()?;
                arrays.extend(elements(element, layout));
            }
        }
        Ok((cell, layout))
    }

    fn shallow_cell(&mut self) -> Result<(Cell<'a>, Option<Layout>)> {
        let (cell, layout) = Cell::checked(self.0).ok_or_else(damaged)?;
        self.take(cell.packed().len())?;
        Ok((cell, layout))
    }
}

fn elements(cell: Cell<'_>, layout: Option<Layout>) -> Option<Reader<'_>> {
    (layout == Some(Layout::Array)).then(|| Reader(cell.bytes()))
}
