//! Values packed end to end, each behind a tag byte. This is the stored form of a row, so it never changes.

use std::fmt;
use std::ops::Deref;

use crate::{Interval, Layout, Numeric, Value};

const NULL: u8 = 0;
const FALSE: u8 = 1;
const TRUE: u8 = 2;
const FLOAT: u8 = 3;
const INTERVAL: u8 = 4;
/// These four are followed by a four-byte length.
const LONG_TEXT: u8 = 5;
const BYTES: u8 = 6;
const ARRAY: u8 = 7;
const JSONB: u8 = 8;
/// Plus the number of bytes, up to 8, of the zigzag form.
const INT: u8 = 16;
/// Plus the number of bytes, up to 16, of the mantissa's zigzag form. The scale comes first.
const NUMERIC: u8 = 32;
/// Plus the length.
const SHORT_TEXT: u8 = 64;

/// A packed row that is cheap to share.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Row(triomphe::ThinArc<(), u8>);

impl Row {
    pub fn from_packed(packed: &[u8]) -> Self {
        Self(triomphe::ThinArc::from_header_and_slice((), packed))
    }

    pub fn values(&self) -> Values<'_> {
        values(self)
    }

    /// Starts to bring it from memory into the processor's cache.
    #[inline]
    pub fn touch(&self) {
        std::hint::black_box(self.len());
    }

    /// Whether both are the same version of a row, not merely equal.
    pub fn is_same(&self, other: &Self) -> bool {
        self.0.as_ptr() == other.0.as_ptr()
    }
}

impl Deref for Row {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0.slice
    }
}

impl<'a> FromIterator<Value<'a>> for Row {
    fn from_iter<I: IntoIterator<Item = Value<'a>>>(values: I) -> Self {
        let mut packed = Vec::with_capacity(64);
        values.into_iter().for_each(|value| pack(&value, &mut packed));
        Self::from_packed(&packed)
    }
}

impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.values()).finish()
    }
}

#[inline]
pub fn pack(value: &Value<'_>, out: &mut Vec<u8>) {
    match value {
        Value::Null => out.push(NULL),
        Value::Bool(value) => out.push(if *value { TRUE } else { FALSE }),
        Value::Int(value) => pack_int(*value, out),
        Value::Float(value) => {
            out.push(FLOAT);
            // One NaN, so that equal rows are equal bytes.
            out.extend_from_slice(&if value.is_nan() { f64::NAN } else { *value }.to_le_bytes());
        }
        Value::Numeric(value) => pack_numeric(*value, out),
        Value::Text(text) => pack_text(text, out),
        Value::Bytes(bytes) => pack_long(BYTES, bytes, out),
        Value::Array(elements) => pack_long(ARRAY, elements, out),
        Value::Jsonb(document) => pack_long(JSONB, document, out),
        Value::Interval(Interval { months, days, micros }) => {
            out.push(INTERVAL);
            out.extend_from_slice(&months.to_le_bytes());
            out.extend_from_slice(&days.to_le_bytes());
            out.extend_from_slice(&micros.to_le_bytes());
        }
    }
}

#[inline]
pub(crate) fn pack_int(value: i64, out: &mut Vec<u8>) {
    let zigzag = ((value << 1) ^ (value >> 63)) as u64;
    let spare = zigzag.leading_zeros() as usize / 8;
    out.push(INT + 8 - spare as u8);
    put_first(zigzag.to_le_bytes(), 8 - spare, out);
}

#[inline]
pub(crate) fn pack_numeric(Numeric { mantissa, scale }: Numeric, out: &mut Vec<u8>) {
    let zigzag = ((mantissa << 1) ^ (mantissa >> 127)) as u128;
    let spare = zigzag.leading_zeros() as usize / 8;
    out.extend_from_slice(&[NUMERIC + 16 - spare as u8, scale]);
    put_first(zigzag.to_le_bytes(), 16 - spare, out);
}

#[inline]
pub(crate) fn pack_text(text: &str, out: &mut Vec<u8>) {
    if text.len() > usize::from(u8::MAX - SHORT_TEXT) {
        return pack_long(LONG_TEXT, text.as_bytes(), out);
    }
    out.push(SHORT_TEXT + text.len() as u8);
    out.extend_from_slice(text.as_bytes());
}

/// Packs the text that is the first `length` of these bytes.
#[inline]
pub(crate) fn pack_text_within(bytes: [u8; 16], length: usize, out: &mut Vec<u8>) {
    out.push(SHORT_TEXT + length as u8);
    put_first(bytes, length, out);
}

/// Copying a fixed number of bytes and taking some back spares a call to memcpy.
#[inline]
pub(crate) fn put_first<const N: usize>(bytes: [u8; N], length: usize, out: &mut Vec<u8>) {
    let end = out.len() + length;
    out.extend_from_slice(&bytes);
    out.truncate(end);
}

fn pack_long(tag: u8, bytes: &[u8], out: &mut Vec<u8>) {
    out.push(tag);
    out.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
    out.extend_from_slice(bytes);
}

/// One packed value, not yet read. Equal cells hold values that are written alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell<'a>(&'a [u8]);

impl<'a> Cell<'a> {
    pub const NULL: Cell<'static> = Cell(&[NULL]);

    /// The cell at the start of bytes that may be damaged, and its layout unless it is NULL. It does not look inside an
    /// array or a document.
    pub fn checked(bytes: &'a [u8]) -> Option<(Self, Option<Layout>)> {
        let long = || bytes[1..].first_chunk().map(|length| 4 + u32::from_le_bytes(*length) as usize);
        let (layout, length) = match *bytes.first()? {
            NULL => return Some((Cell::NULL, None)),
            FALSE | TRUE => (Layout::Bool, 0),
            FLOAT => (Layout::Float, 8),
            INTERVAL => (Layout::Interval, 16),
            LONG_TEXT => (Layout::Text, long()?),
            BYTES => (Layout::Bytes, long()?),
            ARRAY => (Layout::Array, long()?),
            JSONB => (Layout::Jsonb, long()?),
            tag @ SHORT_TEXT.. => (Layout::Text, usize::from(tag - SHORT_TEXT)),
            tag @ NUMERIC.. if tag <= NUMERIC + 16 => (Layout::Numeric, usize::from(tag - NUMERIC) + 1),
            tag @ INT.. if tag <= INT + 8 => (Layout::Int, usize::from(tag - INT)),
            _ => return None,
        };
        let cell = Self(bytes.get(..=length)?);
        (layout != Layout::Text || std::str::from_utf8(cell.bytes()).is_ok()).then_some((cell, Some(layout)))
    }

    pub fn packed(self) -> &'a [u8] {
        self.0
    }

    #[inline]
    pub fn is_null(self) -> bool {
        self.0[0] == NULL
    }

    #[inline]
    pub(crate) fn is_text(self) -> bool {
        matches!(self.0[0], LONG_TEXT | SHORT_TEXT..)
    }

    #[inline]
    pub fn value(self) -> Value<'a> {
        match self.0[0] {
            NULL => Value::Null,
            FALSE => Value::Bool(false),
            TRUE => Value::Bool(true),
            FLOAT => Value::Float(f64::from_le_bytes(fixed(self.0, 1))),
            INTERVAL => Value::Interval(Interval {
                months: i32::from_le_bytes(fixed(self.0, 1)),
                days: i32::from_le_bytes(fixed(self.0, 5)),
                micros: i64::from_le_bytes(fixed(self.0, 9)),
            }),
            BYTES => Value::Bytes(self.bytes().into()),
            ARRAY => Value::Array(self.bytes().into()),
            JSONB => Value::Jsonb(self.bytes().into()),
            INT..NUMERIC => Value::Int(self.int()),
            NUMERIC..SHORT_TEXT => Value::Numeric(self.numeric()),
            _ => Value::Text(std::str::from_utf8(self.bytes()).expect("text is packed from a str").into()),
        }
    }

    #[inline]
    pub fn as_int(self) -> Option<i64> {
        matches!(self.0[0], INT..NUMERIC).then(|| self.int())
    }

    #[inline]
    pub(crate) fn int(self) -> i64 {
        let zigzag = word(&self.0[1..]);
        (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)
    }

    #[inline]
    pub(crate) fn numeric(self) -> Numeric {
        let (low, high) = self.0[2..].split_at_checked(8).unwrap_or((&self.0[2..], &[]));
        let zigzag = u128::from(word(high)) << 64 | u128::from(word(low));
        Numeric { mantissa: (zigzag >> 1) as i128 ^ -((zigzag & 1) as i128), scale: self.0[1] }
    }

    /// The contents of a text, a byte string, an array or a document.
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        &self.0[if self.0[0] >= SHORT_TEXT { 1 } else { 5 }..]
    }
}

/// Up to eight bytes, the lowest first. Reads that overlap take the place of a loop, whose end would be mispredicted.
#[inline]
pub fn word(bytes: &[u8]) -> u64 {
    let byte = |at: usize| u64::from(bytes[at]) << (8 * at);
    let four = |at: usize| u64::from(u32::from_le_bytes(fixed(bytes, at))) << (8 * at);
    match bytes.len() {
        0 => 0,
        length @ 1..4 => byte(0) | byte(length / 2) | byte(length - 1),
        length => four(0) | four(length - 4),
    }
}

#[inline]
fn fixed<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    *bytes[at..].first_chunk().expect("a packed value is whole")
}

/// Walks a packed row without reading its values.
#[derive(Clone)]
pub struct Cells<'a>(&'a [u8]);

impl<'a> Cells<'a> {
    /// The packed values that are still to come.
    pub fn rest(&self) -> &'a [u8] {
        self.0
    }
}

impl<'a> Iterator for Cells<'a> {
    type Item = Cell<'a>;

    #[inline]
    fn next(&mut self) -> Option<Cell<'a>> {
        let length = match *self.0.first()? {
            tag @ SHORT_TEXT.. => usize::from(tag - SHORT_TEXT),
            tag @ NUMERIC.. => usize::from(tag - NUMERIC) + 1,
            tag @ INT.. => usize::from(tag - INT),
            FLOAT => 8,
            INTERVAL => 16,
            LONG_TEXT | BYTES | ARRAY | JSONB => 4 + u32::from_le_bytes(fixed(self.0, 1)) as usize,
            _ => 0,
        };
        let (cell, rest) = self.0.split_at(1 + length);
        self.0 = rest;
        Some(Cell(cell))
    }
}

#[inline]
pub fn cells(packed: &[u8]) -> Cells<'_> {
    Cells(packed)
}

/// The cell at `position`. A row shorter than its table reads as NULL past its end.
#[inline]
pub fn cell(packed: &[u8], position: usize) -> Cell<'_> {
    cells(packed).nth(position).unwrap_or(Cell::NULL)
}

/// The cells at ascending positions, in one pass over the row.
#[inline]
pub fn pick(packed: &[u8], columns: impl Iterator<Item = usize>) -> impl Iterator<Item = Cell<'_>> {
    let (mut cells, mut passed) = (cells(packed), 0);
    columns.map(move |column| {
        let skipped = column - std::mem::replace(&mut passed, column + 1);
        cells.nth(skipped).unwrap_or(Cell::NULL)
    })
}

#[derive(Clone)]
pub struct Values<'a>(Cells<'a>);

impl<'a> Iterator for Values<'a> {
    type Item = Value<'a>;

    #[inline]
    fn next(&mut self) -> Option<Value<'a>> {
        self.0.next().map(Cell::value)
    }
}

#[inline]
pub fn values(packed: &[u8]) -> Values<'_> {
    Values(cells(packed))
}
