//! Bytes that compare as their values do in SQL: `1.0` equals `1.00`, `0` equals `-0`, and NULL comes last.
//!
//! No encoded value is a prefix of another, so a key of several values is their encodings end to end. Primary keys are
//! stored in this form, so it never changes.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::ops::Deref;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::json::Jsonb;
use crate::row::Cell;
use crate::{Numeric, Value, row};

/// Every other value starts with a byte above 0 and below this.
pub const NULL: u8 = 0xfe;
/// Above the first byte of every value: `prefix` followed by this is past all keys that start with `prefix`.
pub const PAST: u8 = 0xff;
const PRESENT: u8 = 0x01;
const ZERO: u8 = 0x80;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Direction {
    pub descending: bool,
    pub nulls_first: bool,
}

impl Direction {
    /// The order of two values' [directed](encode_directed) keys.
    #[inline]
    pub fn compare(self, a: &Value<'_>, b: &Value<'_>) -> Ordering {
        let is_reversed = if a.is_null() || b.is_null() { self.nulls_first } else { self.descending };
        if is_reversed { b.compare(a) } else { a.compare(b) }
    }
}

#[inline]
pub fn encode(value: &Value<'_>, out: &mut Vec<u8>) {
    match value {
        Value::Null => out.push(NULL),
        Value::Bool(value) => out.push(ZERO + u8::from(*value)),
        Value::Int(value) => encode_int(*value, out),
        Value::Float(value) => {
            out.push(PRESENT);
            out.extend_from_slice(&float_rank(*value).to_be_bytes());
        }
        Value::Numeric(value) => encode_numeric(*value, out),
        Value::Text(text) => encode_text(text.as_bytes(), out),
        Value::Bytes(bytes) => {
            out.push(PRESENT);
            for &byte in bytes.iter() {
                out.push(byte);
                if byte == 0 {
                    out.push(1);
                }
            }
            out.extend_from_slice(&[0, 0]);
        }
        Value::Interval(interval) => {
            out.push(PRESENT);
            out.extend_from_slice(&(interval.span() as u128 ^ 1 << 127).to_be_bytes());
        }
        Value::Array(elements) => {
            out.push(PRESENT);
            row::values(elements).for_each(|element| encode(&element, out));
            out.push(0);
        }
        Value::Jsonb(document) => Jsonb(document).encode_key(out),
    }
}

/// Encodes a packed value.
#[inline]
pub fn encode_cell(cell: Cell<'_>, out: &mut Vec<u8>) {
    match cell.as_int() {
        Some(value) => encode_int(value, out),
        None if cell.is_text() => encode_text(cell.bytes(), out),
        None => encode(&cell.value(), out),
    }
}

/// Encodes for `ORDER BY`.
pub fn encode_directed(value: &Value<'_>, direction: Direction, out: &mut Vec<u8>) {
    if value.is_null() {
        return out.push(if direction.nulls_first { 0 } else { PAST });
    }
    let start = out.len();
    encode(value, out);
    if direction.descending {
        out[start..].iter_mut().for_each(|byte| *byte = !*byte);
    }
}

/// Text holds no NUL.
#[inline]
pub(crate) fn encode_text(text: &[u8], out: &mut Vec<u8>) {
    out.push(PRESENT);
    out.extend_from_slice(text);
    out.push(0);
}

/// The first byte gives the sign and the length.
#[inline]
pub(crate) fn encode_int(value: i64, out: &mut Vec<u8>) {
    let spare = (value ^ (value >> 63)).leading_zeros() as usize / 8;
    let length = 8 - spare as u8;
    out.push(if value < 0 { ZERO - 1 - length } else { ZERO + length });
    row::put_first(value.wrapping_shl(8 * spare as u32).to_be_bytes(), length.into(), out);
}

/// Sign, exponent, then the digits without trailing zeros, two to a byte.
fn encode_numeric(value: Numeric, out: &mut Vec<u8>) {
    if value.mantissa == 0 {
        return out.push(ZERO);
    }
    let mut buffer = itoa::Buffer::new();
    let digits = value.write_digits(&mut buffer);
    let exponent = digits.len() as i16 - i16::from(value.scale);
    let start = out.len();
    out.extend_from_slice(&0xc000_u16.wrapping_add_signed(exponent).to_be_bytes());
    for pair in digits.trim_end_matches('0').as_bytes().chunks(2) {
        out.push(1 + (pair[0] - b'0') * 10 + pair.get(1).map_or(0, |digit| digit - b'0'));
    }
    out.push(0);
    if value.mantissa < 0 {
        out[start..].iter_mut().for_each(|byte| *byte = !*byte);
    }
}

/// PostgreSQL's order of floats: `-0` is `0`, and NaN is above everything.
#[inline]
pub fn float_rank(value: f64) -> u64 {
    let bits = if value.is_nan() { f64::NAN } else { value + 0.0 }.to_bits();
    if bits >> 63 == 1 { !bits } else { bits | 1 << 63 }
}

const INLINE: usize = 22;
/// How many bytes every key holds in itself.
const START: usize = 15;

/// An owned key. Most are short enough to need no allocation.
#[derive(Clone, Debug)]
pub struct Key(Repr);

/// Both forms begin alike, so that reading a key's start needs no branch.
#[derive(Clone, Debug)]
#[repr(u8)]
enum Repr {
    /// Zero past `length`.
    Inline {
        bytes: [u8; INLINE],
        length: u8,
    },
    Heap {
        start: [u8; START],
        bytes: triomphe::ThinArc<(), u8>,
    },
}

impl Key {
    /// How many bytes it has allocated.
    #[inline]
    pub fn allocated(&self) -> usize {
        if let Repr::Heap { .. } = self.0 { self.len() + 2 * size_of::<usize>() } else { 0 }
    }

    #[inline]
    pub fn new(encoded: &[u8]) -> Self {
        if let Some(&start) = encoded.first_chunk().filter(|_| encoded.len() > INLINE) {
            return Self(Repr::Heap { start, bytes: triomphe::ThinArc::from_header_and_slice((), encoded) });
        }
        // By words, for a call to memcpy would take longer than all the rest.
        let mut bytes = [0; INLINE];
        let (first, rest) = encoded.split_at(encoded.len().min(8));
        let (second, third) = rest.split_at(rest.len().min(8));
        bytes[..8].copy_from_slice(&row::word(first).to_le_bytes());
        bytes[8..16].copy_from_slice(&row::word(second).to_le_bytes());
        bytes[16..].copy_from_slice(&row::word(third).to_le_bytes()[..INLINE - 16]);
        Self(Repr::Inline { length: encoded.len() as u8, bytes })
    }

    /// A number that never falls as keys rise, and that tells most of them apart.
    #[inline]
    pub fn start(&self) -> u128 {
        let start = match &self.0 {
            Repr::Inline { bytes, .. } => &bytes[..START],
            Repr::Heap { start, .. } => start,
        };
        let word = |bytes: Option<&[u8; 8]>| u128::from(bytes.map_or(0, |bytes| u64::from_be_bytes(*bytes)));
        word(start.first_chunk()) << 64 | word(start.last_chunk())
    }
}

impl Deref for Key {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Repr::Inline { length, bytes } => &bytes[..usize::from(*length)],
            Repr::Heap { bytes, .. } => &bytes.slice,
        }
    }
}

impl Borrow<[u8]> for Key {
    #[inline]
    fn borrow(&self) -> &[u8] {
        self
    }
}

impl Ord for Key {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        // Comparing words spares most calls to memcmp.
        self.start().cmp(&other.start()).then_with(|| match (&self.0, &other.0) {
            (Repr::Inline { length: m, bytes: a }, Repr::Inline { length: n, bytes: b }) => {
                let end = |bytes: &[u8; INLINE]| bytes.last_chunk().copied().map(u64::from_be_bytes);
                (end(a), m).cmp(&(end(b), n))
            }
            _ => (**self).cmp(&**other),
        })
    }
}

impl PartialOrd for Key {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Key {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Key {}

impl Hash for Key {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

/// The keys from `start` up to, and not including, `end`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KeyRange {
    pub start: Key,
    pub end: Key,
}

impl KeyRange {
    /// The keys that begin with whole encoded values. An empty prefix gives all keys.
    pub fn prefixed(prefix: &[u8]) -> Self {
        let mut end = SmallVec::<[u8; 64]>::from_slice(prefix);
        end.push(PAST);
        Self { start: Key::new(prefix), end: Key::new(&end) }
    }
}
