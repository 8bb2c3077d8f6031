//! Reading a whole column at once, as a bulk load does.
//!
//! The common types have a loop of their own, which takes their plainest forms straight from the bytes. Everything else,
//! and every error, goes the way of a single value.

use arrow_array::{ArrowPrimitiveType, LargeStringArray, PrimitiveArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};

use super::{number, parse_binary, parse_text, time, utf8};
use crate::{Column, ColumnBuilder, Error, Field, Layout, Modifier, Numeric, Result, Type, Value, Zone};

/// The bytes of each value of a column. NULL is `None`.
pub trait Cells<'a>: ExactSizeIterator<Item = Option<&'a [u8]>> + Clone {}

impl<'a, T: ExactSizeIterator<Item = Option<&'a [u8]>> + Clone> Cells<'a> for T {}

/// A column, or the first row that cannot be read and why.
type Parsed = Result<Column, (usize, Error)>;

/// Reads each value as [`parse_text`] does, and fits it to the field's modifier as an assignment does.
pub fn parse_text_column<'a>(field: &Field, cells: impl Cells<'a>, zone: &Zone) -> Parsed {
    let ty = field.ty;
    let general = |bytes: &'a [u8]| parse_text(ty, utf8(bytes)?, zone);
    match ty {
        Type::Int2 | Type::Int4 | Type::Int8 => {
            ints(field, cells, |bytes| number::parse_plain_int(bytes).filter(|&value| ty.holds(value)), general)
        }
        Type::Date | Type::Time | Type::Timestamp | Type::TimestampTz => {
            // Events come in order, so a time is often the one before it.
            let mut last = (&[][..], None);
            let plain = |bytes: &'a [u8]| {
                if bytes != last.0 {
                    last = (bytes, time::parse_plain(ty, bytes, zone));
                }
                last.1
            };
            ints(field, cells, plain, general)
        }
        Type::Numeric => {
            let plain = |bytes| Numeric::parse_plain(bytes).filter(|&it| field.modifier.admits(it));
            let fitted = |bytes| {
                let value = Numeric::parse_plain(bytes).map_or_else(|| general(bytes), |it| Ok(it.into()))?;
                let Value::Numeric(number) = field.modifier.fit(ty, value, false)? else {
                    unreachable!("text that is read as a numeric is one")
                };
                Ok(number)
            };
            slots(cells, |bytes| plain(bytes).map_or_else(|| fitted(bytes), Ok).map(Numeric::to_slot))
                .map(Column::Numeric)
        }
        _ => verbatim(field, cells.clone()).map_or_else(|| values(field, cells, general), Ok),
    }
}

/// Like [`parse_text_column`], for the forms that [`parse_binary`] reads.
pub fn parse_binary_column<'a>(field: &Field, cells: impl Cells<'a>) -> Parsed {
    let general = |bytes: &'a [u8]| parse_binary(field.ty, bytes);
    match field.ty {
        Type::Int4 => ints(field, cells, |bytes| Some(i32::from_be_bytes(bytes.try_into().ok()?).into()), general),
        Type::Int8 => ints(field, cells, |bytes| Some(i64::from_be_bytes(bytes.try_into().ok()?)), general),
        _ => verbatim(field, cells.clone()).map_or_else(|| values(field, cells, general), Ok),
    }
}

fn values<'a>(field: &Field, cells: impl Cells<'a>, mut parse: impl FnMut(&'a [u8]) -> Result<Value<'a>>) -> Parsed {
    let mut column = ColumnBuilder::new(field.ty.layout(), cells.len());
    for (row, cell) in cells.enumerate() {
        let value = cell.map_or(Ok(Value::Null), |bytes| field.modifier.fit(field.ty, parse(bytes)?, false));
        column.push(&value.map_err(|error| (row, error))?);
    }
    Ok(column.finish())
}

/// A column of [`Layout::Int`]. `general` reads what `plain` gives up on.
fn ints<'a>(
    field: &Field,
    cells: impl Cells<'a>,
    mut plain: impl FnMut(&'a [u8]) -> Option<i64>,
    general: impl Fn(&'a [u8]) -> Result<Value<'a>>,
) -> Parsed {
    debug_assert_eq!(field.ty.layout(), Layout::Int);
    if field.modifier != Modifier::None {
        return values(field, cells, |bytes| plain(bytes).map_or_else(|| general(bytes), |int| Ok(Value::Int(int))));
    }
    let general = |bytes| general(bytes).map(|value| value.as_int().unwrap_or_default());
    slots(cells, |bytes| plain(bytes).map_or_else(|| general(bytes), Ok)).map(Column::Int)
}

/// An array of values of a fixed width.
#[inline]
fn slots<'a, T: ArrowPrimitiveType>(
    cells: impl Cells<'a>,
    mut parse: impl FnMut(&'a [u8]) -> Result<T::Native>,
) -> Result<PrimitiveArray<T>, (usize, Error)> {
    let (mut slots, mut has_nulls) = (Vec::with_capacity(cells.len()), false);
    for (row, cell) in cells.clone().enumerate() {
        has_nulls |= cell.is_none();
        slots.push(cell.map_or_else(|| Ok(Default::default()), &mut parse).map_err(|error| (row, error))?);
    }
    Ok(PrimitiveArray::new(slots.into(), has_nulls.then(|| nulls(cells))))
}

/// A column of text that is stored as it is written, checked all at once. `None` if it is not that simple, or not valid.
fn verbatim<'a>(field: &Field, cells: impl Cells<'a>) -> Option<Column> {
    let longest = match (field.ty, field.modifier) {
        (Type::Text | Type::Varchar, Modifier::None) => usize::MAX,
        (Type::Varchar, Modifier::Length(length)) => length as usize,
        _ => return None,
    };
    let mut bytes = Vec::with_capacity(cells.clone().flatten().map(<[u8]>::len).sum());
    let (mut ends, mut has_nulls) = (Vec::with_capacity(cells.len() + 1), false);
    ends.push(0);
    for cell in cells.clone() {
        has_nulls |= cell.is_none();
        bytes.extend_from_slice(Some(cell.unwrap_or_default()).filter(|text| text.len() <= longest)?);
        ends.push(bytes.len() as i64);
    }
    if memchr::memchr(0, &bytes).is_some() {
        return None;
    }
    let nulls = has_nulls.then(|| nulls(cells));
    LargeStringArray::try_new(OffsetBuffer::new(ends.into()), bytes.into(), nulls).ok().map(Column::Text)
}

fn nulls<'a>(cells: impl Cells<'a>) -> NullBuffer {
    cells.map(|cell| cell.is_some()).collect()
}
