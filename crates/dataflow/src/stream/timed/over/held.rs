//! The latest rows of one partition, packed end to end.

use std::collections::VecDeque;

use tidewatch_types::{Batch, Result, Value, row};

use crate::operators::stored::Stored;
use crate::stream::timed::saved::{Reader, put_bytes, put_count};

/// A row's *position* is how many rows of its partition came before it.
#[derive(Default)]
pub(super) struct Held {
    /// The position of the first mark.
    first: usize,
    marks: VecDeque<Mark>,
    bytes: Vec<u8>,
    /// How many bytes have been cut from the start of `bytes`.
    cut: usize,
}

#[derive(Clone, Copy)]
struct Mark {
    key: i64,
    /// Where its values start, among all the bytes that there have been.
    start: usize,
}

impl Held {
    /// The position of the next row.
    pub fn end(&self) -> usize {
        self.first + self.marks.len()
    }

    /// Holds some columns of a row. Its `key` is the same as its peers', and not as the row's before them.
    #[inline]
    pub fn push(&mut self, key: i64, batch: &Batch, row: usize, columns: &[usize]) {
        self.marks.push_back(Mark { key, start: self.cut + self.bytes.len() });
        columns.iter().for_each(|&column| batch.columns[column].pack(row, &mut self.bytes));
    }

    /// None past the last row.
    #[inline]
    pub fn key(&self, position: usize) -> Option<i64> {
        self.marks.get(position - self.first).map(|mark| mark.key)
    }

    #[inline]
    pub fn get(&self, position: usize, column: usize) -> Value<'_> {
        row::cell(&self.bytes[self.offset(position)..], column).value()
    }

    /// Where in `bytes` a row starts, or the next will.
    #[inline]
    fn offset(&self, position: usize) -> usize {
        self.marks.get(position - self.first).map_or(self.bytes.len(), |mark| mark.start - self.cut)
    }

    pub fn forget_before(&mut self, position: usize) {
        let unused = self.offset(position);
        self.marks.drain(..position - self.first);
        self.first = position;
        // Moving the rest costs no more than it did to write what goes.
        if unused > self.bytes.len() / 2 {
            self.bytes.drain(..unused);
            self.cut += unused;
        }
        if self.marks.capacity() > 4 * self.marks.len() + 16 {
            self.marks.shrink_to(2 * self.marks.len());
            self.bytes.shrink_to(2 * self.bytes.len());
        }
    }

    pub fn size(&self) -> usize {
        self.marks.capacity() * size_of::<Mark>() + self.bytes.capacity()
    }
}

/// Each key is stored as its difference from the one before.
impl Stored for Held {
    fn save(&self, out: &mut Vec<u8>) {
        self.first.save(out);
        put_count(self.marks.len(), out);
        let mut previous = 0;
        for (position, mark) in (self.first..).zip(&self.marks) {
            mark.key.wrapping_sub(std::mem::replace(&mut previous, mark.key)).save(out);
            put_bytes(&self.bytes[self.offset(position)..self.offset(position + 1)], out);
        }
    }

    fn load(saved: &mut Reader<'_>) -> Result<Self> {
        let (mut held, mut key) = (Self { first: usize::load(saved)?, ..Self::default() }, 0_i64);
        for _ in 0..saved.count()? {
            key = key.wrapping_add(saved.int()?);
            held.marks.push_back(Mark { key, start: held.bytes.len() });
            held.bytes.extend_from_slice(saved.bytes()?);
        }
        Ok(held)
    }
}
