//! Finds the positions of a row's frame.

use std::ops::Range;

use tidewatch_plan::{Exclusion, Frame, FrameBound, FrameUnits};
use tidewatch_types::key::Direction;
use tidewatch_types::{Error, Expr, Result, SqlState, Type, Value, Zone};

use super::cursor::{Cursor, search};
use super::function::{Call, argument};
use super::offset::{Offset, Target};
use super::ratchet::Ratchet;
use super::tree::Held;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    Start,
    End,
}

/// How far from a row something lies. Negative counts precede it.
#[derive(Clone)]
pub(crate) enum Distance {
    Unbounded,
    Rows(i64),
    Groups(i64),
    Keys { offset: Offset, follows: bool, key: (usize, Direction) },
}

/// Finds, for any row, where the rows at some distance from it start or end.
#[derive(Clone)]
pub(super) struct Edge<'a> {
    pub distance: Distance,
    side: Side,
    /// The last position found by a search, and a cursor that stays near it.
    found: usize,
    probe: Cursor<'a>,
    /// For an offset that wavers.
    ratchet: Option<Ratchet>,
}

impl<'a> Edge<'a> {
    pub fn new(distance: Distance, side: Side, rows: &Cursor<'a>) -> Self {
        Self { distance, side, found: 0, probe: rows.clone(), ratchet: None }
    }

    #[inline]
    pub fn find(&mut self, rows: &mut Cursor<'a>, position: usize) -> usize {
        let (len, is_end) = (rows.tree.len, self.side == Side::End);
        let moved =
            |from: usize, by: i64| (from as i64 + i64::from(is_end)).saturating_add(by).clamp(0, len as i64) as usize;
        let pick = |range: Range<usize>| if is_end { range.end } else { range.start };
        match &self.distance {
            Distance::Unbounded => pick(0..len),
            Distance::Rows(count) => moved(position, *count),
            Distance::Groups(0) => pick(rows.peers(position)),
            Distance::Groups(count) => rows.tree.group_start(moved(rows.group(position), *count)),
            Distance::Keys { offset, follows, key: (column, Direction { descending, nulls_first }) } => {
                let key = rows.get(position).get(*column);
                if key.is_null() {
                    return pick(rows.peers(position));
                }
                let target_of = |key: &Value<'_>| offset.target(key, follows != descending, is_end != *descending);
                let target = match &mut self.ratchet {
                    None => target_of(&key),
                    Some(ratchet) => {
                        let onward = |time: i64| if *descending { !time } else { time };
                        let time_of = |row: &Held| match Some(row.get(*column))
                            .filter(|key| !key.is_null())
                            .map(|key| target_of(&key))
                        {
                            Some(Target::Wide(time)) => onward(time as i64),
                            _ => i64::MIN,
                        };
                        Target::Wide(onward(ratchet.furthest(rows, position, &time_of)).into())
                    }
                };
                self.found = search(0..len, self.found, |at| match self.probe.get(at).get(*column) {
                    Value::Null => *nulls_first,
                    other => {
                        let order = target.order_of(&other);
                        if order.is_eq() { is_end } else { order.is_lt() != *descending }
                    }
                });
                self.found
            }
        }
    }
}

/// A call's frame within one partition.
pub(super) struct Framer<'a> {
    pub start: Edge<'a>,
    pub end: Edge<'a>,
    exclusion: Exclusion,
}

impl<'a> Framer<'a> {
    /// The partition has at least one row.
    pub fn new(call: &Call, rows: &mut Cursor<'a>) -> Result<Self> {
        let (frame, row) = (&call.spec.frame, rows.get(0));
        let edge = |side| {
            let distance = distance(frame, side, call.range_key, |expr| argument(row, expr))?;
            let wavers = matches!(&distance, Distance::Keys { offset, .. } if offset.wavers());
            let ratchet = wavers.then(|| Ratchet::new(call.place, side));
            Ok::<_, Error>(Edge { ratchet, ..Edge::new(distance, side, rows) })
        };
        Ok(Self { start: edge(Side::Start)?, end: edge(Side::End)?, exclusion: frame.exclusion })
    }

    /// The frame, in up to three parts around what is excluded. With no exclusion it is all in the first.
    #[inline]
    pub fn parts(&mut self, rows: &mut Cursor<'a>, position: usize) -> [Range<usize>; 3] {
        let start = self.start.find(rows, position);
        let end = self.end.find(rows, position).max(start);
        let (excluded, kept) = match self.exclusion {
            Exclusion::NoOthers => return [start..end, end..end, end..end],
            Exclusion::CurrentRow => (position..position + 1, 0),
            Exclusion::Group => (rows.peers(position), 0),
            Exclusion::Ties => (rows.peers(position), 1),
        };
        [start..excluded.start, position..position + kept, excluded.end..end]
            .map(|part| part.start.clamp(start, end)..part.end.clamp(start, end))
    }
}

/// How far one side of a frame lies. `range_key` is the window's first key, and `get` reads the frame's expressions.
pub(crate) fn distance<'a>(
    frame: &Frame,
    side: Side,
    range_key: Option<(Type, (usize, Direction))>,
    get: impl Fn(&Expr) -> Value<'a>,
) -> Result<Distance> {
    let bound = if side == Side::Start { &frame.start } else { &frame.end };
    let count = |count| if frame.units == FrameUnits::Rows { Distance::Rows(count) } else { Distance::Groups(count) };
    let (offset, follows) = match bound {
        FrameBound::Unbounded => return Ok(Distance::Unbounded),
        FrameBound::CurrentRow => return Ok(count(0)),
        FrameBound::Preceding(offset) => (get(offset), false),
        FrameBound::Following(offset) => (get(offset), true),
    };
    let invalid = |code, what| {
        let side = if side == Side::Start { "starting" } else { "ending" };
        Err(Error::new(code, format!("frame {side} offset must not be {what}")))
    };
    match (offset, range_key) {
        (Value::Null, _) => invalid(SqlState::NULL_VALUE_NOT_ALLOWED, "null"),
        (offset, Some((ty, key))) if frame.units == FrameUnits::Range => {
            let name = frame.zone.as_ref().map(get);
            let zone = name.as_ref().and_then(Value::as_text).map_or(Ok(Zone::utc()), Zone::named)?;
            Ok(Distance::Keys { offset: Offset::new(ty, offset, zone)?, follows, key })
        }
        (Value::Int(offset @ 0..), _) => Ok(count(if follows { offset } else { -offset })),
        _ => invalid(SqlState::INVALID_PRECEDING_OR_FOLLOWING_SIZE, "negative"),
    }
}
