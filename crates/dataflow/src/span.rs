//! Ranges of values, reduced to ranges of 64-bit ranks, and the search for those that hold a given rank.
//!
//! A rank keeps the order of values but may give close ones the same number, so a search finds a few too many. A filter
//! after it makes the result exact.

use std::ops::RangeInclusive;

use tidewatch_plan::Range;
use tidewatch_types::key::float_rank;
use tidewatch_types::{Batch, Value};

use crate::bag::{Bag, Entry};

/// None for NULL, which is in no range.
#[inline]
pub(crate) fn rank(value: &Value<'_>) -> Option<u64> {
    let signed = |number: i64| number as u64 ^ 1 << 63;
    let leading = |bytes: &[u8]| (0..8).fold(0, |rank, at| rank << 8 | u64::from(bytes.get(at).copied().unwrap_or(0)));
    Some(match value {
        Value::Null => return None,
        Value::Bool(value) => u64::from(*value),
        Value::Int(value) => signed(*value),
        Value::Float(value) => float_rank(*value),
        Value::Numeric(value) => float_rank(value.to_f64()),
        Value::Text(text) => leading(text.as_bytes()),
        Value::Bytes(bytes) => leading(bytes),
        Value::Interval(interval) => signed((interval.span() >> 16) as i64),
        Value::Array(_) | Value::Jsonb(_) => 0,
    })
}

/// The integer that has this rank.
pub(crate) fn integer(rank: u64) -> i64 {
    (rank ^ 1 << 63) as i64
}

pub(crate) type Span = RangeInclusive<u64>;

/// The ranks that a row of a join's left side asks for, if any value can lie in its range.
pub(crate) fn of_row(range: &Range, left: &Batch, row: usize) -> Option<Span> {
    let bound = |column: Option<usize>, open| column.map_or(Some(open), |column| rank(&left.columns[column].get(row)));
    Some(bound(range.lower, 0)?..=bound(range.upper, u64::MAX)?).filter(|span| !span.is_empty())
}

/// Spans that hold every value which is within one of two rows' ranges and not the other's.
pub(crate) fn passed(range: &Range, a: &Span, b: &Span) -> Vec<Span> {
    let between = |a: &u64, b: &u64| *a.min(b)..=*a.max(b);
    match (range.lower.map(|_| between(a.start(), b.start())), range.upper.map(|_| between(a.end(), b.end()))) {
        (Some(lower), Some(upper)) if lower.end() >= upper.start() => vec![*lower.start()..=*upper.end()],
        (lower, upper) => lower.into_iter().chain(upper).collect(),
    }
}

// Spans are filed by class. Those open at one end sort by their other end, so the ones that hold a rank are a prefix of
// their class. Closed ones are classed by the bit length of their width and sort by their start, so the ones that hold
// a rank all start a short way before it.
const OPEN_ABOVE: u8 = 0;
const OPEN_BELOW: u8 = 1;
const CLOSED: u8 = 2;

/// Starts the head of an entry that [`holding`] can find.
pub(crate) fn encode(span: &Span, out: &mut Vec<u8>) {
    let (start, end) = (*span.start(), *span.end());
    let (class, bound) = match (start, end) {
        (_, u64::MAX) => (OPEN_ABOVE, start),
        (0, _) => (OPEN_BELOW, !end),
        _ => (CLOSED + (u64::BITS - (end - start).leading_zeros()) as u8, start),
    };
    out.push(class);
    out.extend_from_slice(&bound.to_be_bytes());
    if class >= CLOSED {
        out.extend_from_slice(&end.to_be_bytes());
    }
}

/// How many bytes at the start of a head are its span.
#[inline]
pub(crate) fn encoded_length(head: &[u8]) -> usize {
    if head[0] >= CLOSED { 17 } else { 9 }
}

/// Visits the entries whose span holds `rank`.
pub(crate) fn holding<'a>(spans: &'a Bag, rank: u64, mut visit: impl FnMut(Entry<'a>)) {
    let mut next_class = 0;
    while let Some(first) = spans.iter_from(&[next_class]).next() {
        let class = first.bytes[0];
        let (from, to) = match class {
            OPEN_ABOVE => (0, rank),
            OPEN_BELOW => (0, !rank),
            _ => (rank.saturating_sub(((1_u128 << (class - CLOSED)) - 1) as u64), rank),
        };
        let mut start = [class; 9];
        start[1..].copy_from_slice(&from.to_be_bytes());
        spans
            .iter_from(&start)
            .take_while(|entry| entry.bytes[0] == class && number(&entry.bytes[1..]) <= to)
            .filter(|entry| class < CLOSED || number(&entry.bytes[9..]) >= rank)
            .for_each(&mut visit);
        next_class = class + 1;
    }
}

/// The entries within `span`, of a bag whose heads start with a rank in big-endian form.
pub(crate) fn within<'a>(ranked: &'a Bag, span: &Span) -> impl Iterator<Item = Entry<'a>> + use<'a> {
    let end = *span.end();
    ranked.iter_from(&span.start().to_be_bytes()).take_while(move |entry| number(entry.bytes) <= end)
}

fn number(bytes: &[u8]) -> u64 {
    u64::from_be_bytes(*bytes.first_chunk().expect("a head starts with its bounds"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_exactly_the_spans_that_hold_a_rank() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut point = || [0, u64::MAX, random.u64(..), random.u64(..300), random.u64(..300)][random.usize(..5)];
        let spans: Vec<_> = (0..2000).map(|_| point()..=point()).filter(|span| !span.is_empty()).collect();
        let mut bag = Bag::default();
        for (number, span) in spans.iter().enumerate() {
            let mut bytes = Vec::new();
            encode(span, &mut bytes);
            let split = bytes.len();
            bytes.extend((number as u64).to_be_bytes());
            bag.add(Entry { bytes: &bytes, split, weight: 1 });
        }
        for rank in (0..300).map(|_| point()) {
            let mut found = Vec::new();
            holding(&bag, rank, |entry| found.push(number(entry.payload()) as usize));
            found.sort_unstable();
            assert_eq!(found, (0..spans.len()).filter(|&at| spans[at].contains(&rank)).collect::<Vec<_>>());
        }
    }
}
