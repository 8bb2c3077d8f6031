//! The stored form of a run, in a file or in the journal. Numbers are little-endian.
//!
//! There is a section for the marks, then one for each column, so that a column can be read and checked alone. They
//! follow a header that gives the length and the XXH3 checksum of each, in eight bytes apiece.
//!
//! *Integers* are their least value in eight bytes, a width of 0, 1, 2, 4 or 8 in one byte, and then the excess of each
//! over that least value, in that width. *Bits* are packed eight to a byte, the first one lowest.
//!
//! The marks are their count in eight bytes, then as integers their commits, their watermarks and their row counts.
//! If there are no rows, a column's section is empty. Otherwise it starts with 0, or with 1 and a bit for each row that
//! is set unless the value is NULL, and goes on:
//!
//! | layout | values |
//! |---|---|
//! | boolean | bits |
//! | integer, float | integers, which for a float are its bits |
//! | numeric | as integers: the scales, the mantissas cut to 64 bits, and what that took off them, in units of 2^64 |
//! | interval | as integers: the months, the days and the microseconds |
//! | any other | the lengths as integers, then the bytes |

use arrow_array::types::IntervalMonthDayNano;
use arrow_array::{BooleanArray, LargeBinaryArray, LargeStringArray, PrimitiveArray};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer};
use tidewatch_types::{Batch, Column, Error, Layout, Numeric, Result, SqlState};
use xxhash_rust::xxh3::xxh3_64;

use super::block::Moment;
use super::run::{Mark, Run, size_of_rows};
use crate::disk::{Section, words};

const HEADER_ENTRY: usize = 16;

pub(super) fn header_length(columns: usize) -> usize {
    (1 + columns) * HEADER_ENTRY
}

pub(super) fn encode(run: &Run, columns: usize) -> Vec<u8> {
    let header = header_length(columns);
    let mut out = Vec::with_capacity(4 * header + size_of_rows(&run.batch));
    out.resize(header, 0);
    for section in 0..=columns {
        let start = out.len();
        match section.checked_sub(1) {
            None => put_marks(&run.marks, &mut out),
            Some(column) if run.batch.rows > 0 => put_column(&run.batch.columns[column], &mut out),
            Some(_) => {}
        }
        let entry = [(out.len() - start) as u64, xxh3_64(&out[start..])].map(u64::to_le_bytes);
        out[section * HEADER_ENTRY..][..HEADER_ENTRY].copy_from_slice(entry.as_flattened());
    }
    out
}

/// Asks `read` for just the sections of the marks and of `columns`.
pub(super) fn decode(
    header: &[u8],
    layouts: &[Layout],
    columns: &[usize],
    read: impl Fn(Section) -> Result<Vec<u8>>,
) -> Result<Run> {
    let (mut rest, mut end) = (header, header.len() as u64);
    let sections = std::iter::from_fn(|| {
        let ([length, checksum], offset) = (words(&mut rest)?, end);
        end = end.checked_add(length)?;
        Some(Section { offset, length, checksum })
    });
    let sections: Vec<_> = sections.collect();
    let open = |at: usize| read(*sections.get(at).ok_or_else(malformed)?).map(|bytes| Reader(Buffer::from_vec(bytes)));
    let marks = open(0)?.marks().ok_or_else(malformed)?;
    let rows = marks.iter().map(|mark| mark.rows).sum();
    let column = |&column: &usize| open(1 + column)?.column(layouts[column], rows).ok_or_else(malformed);
    let columns = if rows == 0 { Vec::new() } else { columns.iter().map(column).collect::<Result<_>>()? };
    Ok(Run { marks, batch: Batch { columns, rows } })
}

/// Reads the whole of a run that is in memory.
pub(super) fn decode_all(bytes: &[u8], layouts: &[Layout]) -> Result<Run> {
    let header = bytes.get(..header_length(layouts.len())).ok_or_else(malformed)?;
    decode(header, layouts, &Vec::from_iter(0..layouts.len()), |Section { offset, length, checksum }| {
        let section = bytes.get(offset as usize..(offset + length) as usize);
        section.filter(|section| xxh3_64(section) == checksum).map(Vec::from).ok_or_else(malformed)
    })
}

pub(super) fn malformed() -> Error {
    Error::new(SqlState::DATA_CORRUPTED, "the stored form of a stream is damaged").with_hint("Restore a backup.")
}

fn put_marks(marks: &[Mark], out: &mut Vec<u8>) {
    out.extend((marks.len() as u64).to_le_bytes());
    put_ints(marks.iter().map(|mark| mark.moment.commit as i64), out);
    put_ints(marks.iter().map(|mark| mark.moment.watermark), out);
    put_ints(marks.iter().map(|mark| mark.rows as i64), out);
}

fn put_column(column: &Column, out: &mut Vec<u8>) {
    let nulls = column.nulls().filter(|nulls| nulls.null_count() > 0);
    out.push(nulls.is_some().into());
    if let Some(nulls) = nulls {
        put_bits(nulls.inner(), out);
    }
    match column {
        Column::Bool(array) => put_bits(array.values(), out),
        Column::Int(array) => put_ints(array.values().iter().copied(), out),
        Column::Float(array) => put_ints(array.values().iter().map(|float| float.to_bits() as i64), out),
        Column::Numeric(array) => {
            let values = array.values().iter().map(|&slot| Numeric::from_slot(slot));
            put_ints(values.clone().map(|it| it.scale.into()), out);
            put_ints(values.clone().map(|it| it.mantissa as i64), out);
            put_ints(values.map(|it| (it.mantissa.wrapping_sub((it.mantissa as i64).into()) >> 64) as i64), out);
        }
        Column::Interval(array) => {
            put_ints(array.values().iter().map(|it| it.months.into()), out);
            put_ints(array.values().iter().map(|it| it.days.into()), out);
            put_ints(array.values().iter().map(|it| it.nanoseconds), out);
        }
        Column::Text(array) => put_varying(array.offsets(), array.values(), out),
        Column::Bytes(it) | Column::Array(it) | Column::Jsonb(it) => put_varying(it.offsets(), it.values(), out),
    }
}

fn put_bits(bits: &BooleanBuffer, out: &mut Vec<u8>) {
    out.extend_from_slice(&bits.sliced()[..bits.len().div_ceil(8)]);
}

fn put_varying(offsets: &[i64], bytes: &[u8], out: &mut Vec<u8>) {
    put_ints(offsets.windows(2).map(|ends| ends[1] - ends[0]), out);
    out.extend_from_slice(&bytes[offsets[0] as usize..offsets[offsets.len() - 1] as usize]);
}

fn put_ints(values: impl ExactSizeIterator<Item = i64> + Clone, out: &mut Vec<u8>) {
    let widen = |(least, greatest): (i64, i64), value| (least.min(value), greatest.max(value));
    let (least, greatest) = values.clone().fold((i64::MAX, i64::MIN), widen);
    out.extend(least.to_le_bytes());
    let excesses = values.map(|value| value.wrapping_sub(least) as u64);
    match greatest.abs_diff(least) {
        0 => out.push(0),
        1..0x100 => pack::<1>(excesses, out),
        0x100..0x1_0000 => pack::<2>(excesses, out),
        0x1_0000..0x1_0000_0000 => pack::<4>(excesses, out),
        _ => pack::<8>(excesses, out),
    }
}

fn pack<const WIDTH: usize>(excesses: impl ExactSizeIterator<Item = u64>, out: &mut Vec<u8>) {
    out.push(WIDTH as u8);
    let start = out.len();
    out.resize(start + WIDTH * excesses.len(), 0);
    for (slot, excess) in out[start..].as_chunks_mut::<WIDTH>().0.iter_mut().zip(excesses) {
        slot.copy_from_slice(&excess.to_le_bytes()[..WIDTH]);
    }
}

fn unpack<const WIDTH: usize>(bytes: &[u8], least: i64) -> Vec<i64> {
    let value = |slot: &[u8; WIDTH]| {
        let mut excess = [0; 8];
        excess[..WIDTH].copy_from_slice(slot);
        least.wrapping_add(i64::from_le_bytes(excess))
    };
    bytes.as_chunks().0.iter().map(value).collect()
}

/// The rest of a section.
struct Reader(Buffer);

impl Reader {
    fn take(&mut self, length: usize) -> Option<Buffer> {
        let taken = (length <= self.0.len()).then(|| self.0.slice_with_length(0, length))?;
        self.0.advance(length);
        Some(taken)
    }

    fn fixed<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.first_chunk().copied().inspect(|_| self.0.advance(N))
    }

    fn bits(&mut self, count: usize) -> Option<BooleanBuffer> {
        Some(BooleanBuffer::new(self.take(count.div_ceil(8))?, 0, count))
    }

    fn ints(&mut self, count: usize) -> Option<Vec<i64>> {
        let (least, [width]) = (i64::from_le_bytes(self.fixed()?), self.fixed()?);
        let bytes = self.take(count.checked_mul(width.into())?)?;
        Some(match width {
            0 => vec![least; count],
            1 => unpack::<1>(&bytes, least),
            2 => unpack::<2>(&bytes, least),
            4 => unpack::<4>(&bytes, least),
            8 => unpack::<8>(&bytes, least),
            _ => return None,
        })
    }

    /// Values that are stored as three lists of integers.
    fn triples<T>(&mut self, count: usize, value: impl Fn(i64, i64, i64) -> T) -> Option<Vec<T>> {
        let (first, second, third) = (self.ints(count)?, self.ints(count)?, self.ints(count)?);
        Some(first.into_iter().zip(second).zip(third).map(|((a, b), c)| value(a, b, c)).collect())
    }

    fn varying(&mut self, count: usize) -> Option<(OffsetBuffer<i64>, Buffer)> {
        let lengths = self.ints(count)?;
        let total = lengths.iter().try_fold(0usize, |total, &length| total.checked_add(length.try_into().ok()?))?;
        let bytes = self.take(total)?;
        Some((OffsetBuffer::from_lengths(lengths.into_iter().map(|length| length as usize)), bytes))
    }

    fn marks(mut self) -> Option<Vec<Mark>> {
        let count = u64::from_le_bytes(self.fixed()?) as usize;
        self.triples(count, |commit, watermark, rows| Mark {
            moment: Moment { commit: commit as u64, watermark },
            rows: rows as usize,
        })
    }

    fn column(mut self, layout: Layout, rows: usize) -> Option<Column> {
        let nulls = if self.fixed()? == [0] { None } else { Some(NullBuffer::new(self.bits(rows)?)) };
        Some(match layout {
            Layout::Bool => Column::Bool(BooleanArray::new(self.bits(rows)?, nulls)),
            Layout::Int => Column::Int(PrimitiveArray::new(self.ints(rows)?.into(), nulls)),
            Layout::Float => {
                let floats = self.ints(rows)?.into_iter().map(|bits| f64::from_bits(bits as u64));
                Column::Float(PrimitiveArray::new(floats.collect(), nulls))
            }
            Layout::Numeric => {
                let slots = self.triples(rows, |scale, low, high| {
                    Numeric { mantissa: (i128::from(high) << 64).wrapping_add(low.into()), scale: scale as u8 }
                        .to_slot()
                });
                Column::Numeric(PrimitiveArray::new(slots?.into(), nulls))
            }
            Layout::Interval => {
                let slot = |months, days, micros| IntervalMonthDayNano::new(months as i32, days as i32, micros);
                Column::Interval(PrimitiveArray::new(self.triples(rows, slot)?.into(), nulls))
            }
            Layout::Text => {
                let (offsets, bytes) = self.varying(rows)?;
                Column::Text(LargeStringArray::try_new(offsets, bytes, nulls).ok()?)
            }
            Layout::Bytes => Column::Bytes(self.binary(rows, nulls)?),
            Layout::Array => Column::Array(self.binary(rows, nulls)?),
            Layout::Jsonb => Column::Jsonb(self.binary(rows, nulls)?),
        })
    }

    fn binary(&mut self, rows: usize, nulls: Option<NullBuffer>) -> Option<LargeBinaryArray> {
        let (offsets, bytes) = self.varying(rows)?;
        LargeBinaryArray::try_new(offsets, bytes, nulls).ok()
    }
}
