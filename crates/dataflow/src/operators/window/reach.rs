//! Which rows' results a commit may have changed, for one call.
//!
//! A row's *span* runs from the row to the furthest bound of its frame on each side, unbounded ones aside. A row with an
//! edit in or beside its span is *near*, and is computed again. Between near rows lie *stretches*, in which all rows
//! see the same edits, and only through an unbounded side. So a stretch is skipped if those edits cannot matter, and
//! often as soon as one of its rows turns out to be unchanged.

use std::ops::Range;

use hashbrown::HashMap;
use tidewatch_plan::{AggregateFunction, Exclusion, FrameBound, FrameUnits, WindowFunction};
use tidewatch_types::{Layout, Value, row};

use super::cursor::search;
use super::frame::{Distance, Edge, Side};
use super::function::{Call, Evaluator, argument};
use super::sliding::Framed;
use super::tree::{Held, Shown};

/// A row that was added at a position, or removed from just before it. Positions are those after the commit.
pub(super) struct Edit<'a> {
    pub position: usize,
    pub added: bool,
    pub packed: &'a [u8],
}

/// The least and the greatest count that `lag`, `lead` or `nth_value` has been given in a partition.
#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    range: Option<(i64, i64)>,
    any_null: bool,
}

impl Counts {
    pub fn note(&mut self, call: &Call, row: &Held) {
        match call.spec.arguments.get(1).map(|count| argument(row, count).as_int()) {
            Some(Some(n)) => self.range = Some(self.range.map_or((n, n), |(least, most)| (least.min(n), most.max(n)))),
            Some(None) => self.any_null = true,
            None => {}
        }
    }

    fn vary(self) -> bool {
        self.range.is_some_and(|(least, most)| least != most || self.any_null)
    }
}

/// Which rows always have the same result.
#[derive(Clone, Copy)]
enum Alike {
    None,
    Peers,
    All,
}

/// What follows when a row in a stretch is unchanged.
#[derive(Clone, Copy)]
enum Agreement {
    Nothing,
    /// So are the later rows of the stretch, if its result [tells all](tells_all).
    Later,
    /// So are the earlier ones. The last that is unchanged can then be searched for.
    Earlier,
    /// So are the rows between it and any other that is unchanged and has the same result.
    Between,
}

pub(super) struct Reach<'a> {
    edits: &'a [Edit<'a>],
    starts: Vec<Edge<'a>>,
    ends: Vec<Edge<'a>>,
    /// Rows by which the span is widened at its start and at its end.
    margins: [usize; 2],
    /// Whether a stretch may have changed, by how many edits lie before it.
    affected: Vec<bool>,
    alike: Alike,
    agreement: Agreement,
    /// What is left of the last stretch found, and whether it is affected.
    stretch: (Range<usize>, bool),
}

impl<'a> Reach<'a> {
    /// There is at least one edit.
    pub fn new(evaluator: &Evaluator<'a>, edits: &'a [Edit<'a>], counts: Counts) -> Self {
        let mut reach = Self {
            edits,
            starts: Vec::new(),
            ends: Vec::new(),
            margins: [0; 2],
            affected: vec![false; edits.len() + 1],
            alike: Alike::None,
            agreement: Agreement::Nothing,
            stretch: (0..0, false),
        };
        let (least, most) = counts.range.unwrap_or((1, 1));
        let is_resized = edits.iter().filter(|edit| edit.added).count() * 2 != edits.len();
        let mut own = Distance::Rows(0);
        match evaluator.call.spec.function {
            WindowFunction::RowNumber => reach.follow_earlier_edits(),
            WindowFunction::PercentRank | WindowFunction::CumeDist if is_resized => {
                reach.affected.fill(true);
                reach.alike = Alike::Peers;
            }
            WindowFunction::Rank
            | WindowFunction::DenseRank
            | WindowFunction::PercentRank
            | WindowFunction::CumeDist => {
                reach.follow_earlier_edits();
                (reach.alike, own) = (Alike::Peers, Distance::Groups(0));
            }
            WindowFunction::Ntile => {
                reach.affected.fill(true);
                reach.agreement = Agreement::Between;
            }
            WindowFunction::Lag => reach.margins = [most, -least].map(|rows| rows.max(0) as usize),
            WindowFunction::Lead => reach.margins = [-least, most].map(|rows| rows.max(0) as usize),
            _ => own = reach.follow_frame(evaluator, counts),
        }
        reach.widen(evaluator, own, [true, true]);
        reach
    }

    fn follow_earlier_edits(&mut self) {
        self.affected[1..].fill(true);
        self.agreement = Agreement::Later;
    }

    /// Makes spans reach a distance, on either side or both.
    fn widen(&mut self, evaluator: &Evaluator<'a>, distance: Distance, [start, end]: [bool; 2]) {
        self.starts.extend(start.then(|| Edge::new(distance.clone(), Side::Start, &evaluator.rows)));
        self.ends.extend(end.then(|| Edge::new(distance, Side::End, &evaluator.rows)));
    }

    /// Returns how far the current row itself extends.
    fn follow_frame(&mut self, evaluator: &Evaluator<'a>, counts: Counts) -> Distance {
        for edge in evaluator.framer.iter().flat_map(|framer| [&framer.start, &framer.end]) {
            match &edge.distance {
                Distance::Unbounded => {}
                Distance::Rows(count) | Distance::Groups(count) => {
                    self.widen(evaluator, edge.distance.clone(), [*count < 0, *count > 0]);
                }
                &Distance::Keys { ref offset, follows, key } => {
                    // An edge that never goes back also depends on the rows a little before its own.
                    let (looks_back, (offset, may_turn)) = (follows && offset.wavers(), offset.steady());
                    for follows in [follows].into_iter().chain((may_turn || looks_back).then_some(!follows)) {
                        self.widen(
                            evaluator,
                            Distance::Keys { offset: offset.clone(), follows, key },
                            [!follows, follows],
                        );
                    }
                }
            }
        }
        let frame = &evaluator.call.spec.frame;
        let open = [&frame.start, &frame.end].map(|bound| *bound == FrameBound::Unbounded);
        match &evaluator.call.aggregate {
            Some(aggregate) => self.follow_aggregate(aggregate, open),
            None => self.follow_value(evaluator, counts, open),
        }
        self.alike = match frame.exclusion {
            _ if counts.vary() => Alike::None,
            Exclusion::NoOthers if open == [true, true] => Alike::All,
            Exclusion::NoOthers | Exclusion::Group if frame.units != FrameUnits::Rows => Alike::Peers,
            _ => Alike::None,
        };
        if counts.vary() || frame.exclusion != Exclusion::NoOthers {
            self.agreement = Agreement::Nothing;
        }
        match (frame.units, frame.exclusion) {
            (FrameUnits::Rows, Exclusion::NoOthers | Exclusion::CurrentRow) => Distance::Rows(0),
            _ => Distance::Groups(0),
        }
    }

    /// `first_value`, `nth_value` and `last_value` read only a few rows at one end of the frame.
    fn follow_value(&mut self, evaluator: &Evaluator<'a>, counts: Counts, [open_start, open_end]: [bool; 2]) {
        let edits = self.edits;
        if evaluator.call.spec.function == WindowFunction::LastValue {
            self.margins[0] = usize::from(open_start);
            self.affected[..edits.len()]
                .fill(open_end && edits[edits.len() - 1].position + 1 >= evaluator.rows.tree.len);
        } else {
            let depth = counts.range.map_or(1, |(_, most)| most.max(1) as usize);
            self.margins[1] = if open_end { depth } else { 0 };
            self.affected[1..].fill(open_start && edits[0].position < depth);
        }
        self.agreement = Agreement::Later;
    }

    fn follow_aggregate(&mut self, aggregate: &Framed, open: [bool; 2]) {
        let edits = self.edits;
        match open {
            [false, false] => {}
            [true, false] => self.affected.iter_mut().skip(1).zip(net_effects(aggregate, edits.iter())).for_each(set),
            [false, true] => {
                self.affected.iter_mut().rev().skip(1).zip(net_effects(aggregate, edits.iter().rev())).for_each(set);
            }
            [true, true] => self.affected.fill(net_effects(aggregate, edits.iter()).last() == Some(true)),
        }
        self.agreement = match open {
            _ if !result_is_state(aggregate) => Agreement::Nothing,
            [true, false] => Agreement::Later,
            [false, true] if !aggregate.call.function.minds_order() => Agreement::Earlier,
            _ => Agreement::Nothing,
        };
    }

    fn span_end(&mut self, evaluator: &mut Evaluator<'a>, position: usize) -> usize {
        let ends = self.ends.iter_mut().map(|edge| edge.find(&mut evaluator.rows, position));
        ends.max().unwrap_or(position) + self.margins[1]
    }

    /// The end of the stretch that a row is in, and whether it is affected, unless the row is near an edit.
    fn stretch(&mut self, evaluator: &mut Evaluator<'a>, position: usize) -> Option<(usize, bool)> {
        if !self.stretch.0.contains(&position) {
            let starts = self.starts.iter_mut().map(|edge| edge.find(&mut evaluator.rows, position));
            let start = starts.min().unwrap_or(position).saturating_sub(self.margins[0]);
            let (before, len) = (self.edits.partition_point(|edit| edit.position < start), evaluator.rows.tree.len);
            let end = match self.edits.get(before).map(|edit| edit.position) {
                Some(next) if self.span_end(evaluator, position) >= next => return None,
                Some(next) => search(position + 1..len, next, |at| self.span_end(evaluator, at) < next),
                None => len,
            };
            self.stretch = (position..end, self.affected[before]);
        }
        Some((self.stretch.0.end, self.stretch.1))
    }

    /// The first row from `position` on that may have changed.
    pub fn next_from(&mut self, evaluator: &mut Evaluator<'a>, position: usize) -> usize {
        let stretch = (position < evaluator.rows.tree.len).then(|| self.stretch(evaluator, position)).flatten();
        stretch.filter(|&(_, affected)| !affected).map_or(position, |(end, _)| end)
    }

    /// The next row that may have changed, after one whose packed `result` has not. The call's is at `index` in a row's.
    pub fn next_after(&mut self, evaluator: &mut Evaluator<'a>, position: usize, result: &[u8], index: usize) -> usize {
        let alike = match self.alike {
            Alike::None => position + 1,
            Alike::Peers => evaluator.rows.peers(position).end,
            Alike::All => return evaluator.rows.tree.len,
        };
        let mut other = Vec::new();
        let agreed = match (self.stretch(evaluator, position), self.agreement) {
            (Some((end, _)), Agreement::Later) if tells_all(result) => end,
            (Some((end, true)), agreement @ (Agreement::Earlier | Agreement::Between)) => {
                search(position + 1..end, position + 1, |at| {
                    other.clear();
                    let shown = evaluator.rows.get(at).shown.borrow();
                    let Shown::Results(before) = &*shown else { return false };
                    let is_unchanged =
                        evaluator.pack(at, &mut other).is_ok() && row::cell(before, index).packed() == other;
                    is_unchanged && if let Agreement::Between = agreement { other == result } else { tells_all(&other) }
                })
            }
            _ => position + 1,
        };
        self.next_from(evaluator, alike.max(agreed))
    }
}

fn set((flag, value): (&mut bool, bool)) {
    *flag = value;
}

/// After each edit in turn, whether those so far do anything to an aggregate, rather than cancel or not count.
fn net_effects<'e>(aggregate: &Framed, edits: impl Iterator<Item = &'e Edit<'e>>) -> impl Iterator<Item = bool> {
    let mut net = HashMap::<Vec<u8>, i64>::new();
    edits.map(move |edit| {
        let note = |values: &[Value<'_>]| {
            let mut packed = Vec::new();
            values.iter().for_each(|value| row::pack(value, &mut packed));
            let change = if edit.added || aggregate.call.function.minds_order() { 1 } else { -1 };
            let count = net.remove(&packed).unwrap_or(0) + change;
            net.extend((count != 0).then_some((packed, count)));
        };
        aggregate.inputs.read(|column| row::cell(edit.packed, column).value(), note);
        !net.is_empty()
    })
}

/// Whether two frames with the same result go on having the same as both gain the same rows.
fn result_is_state(aggregate: &Framed) -> bool {
    match &aggregate.call.function {
        AggregateFunction::Avg | AggregateFunction::Spread(_) | AggregateFunction::Regression(_) => false,
        AggregateFunction::Sum => aggregate.call.ty.layout() != Layout::Float,
        AggregateFunction::User(user) => user.plain.finish.is_none(),
        _ => true,
    }
}

/// A NULL may stand for a frame that is too short, and a `numeric` with all its digits may have been rounded.
fn tells_all(result: &[u8]) -> bool {
    match row::cell(result, 0).value() {
        Value::Numeric(number) => number.mantissa.unsigned_abs() < 10_u128.pow(37),
        other => !other.is_null(),
    }
}
