//! The aggregate functions, for groups and for window frames. Each state depends only on the rows that it holds, never
//! on the order in which they came or on rows that have left, so a live result cannot drift from a fresh one.

mod count;
mod distinct;
mod exact;
mod extreme;
mod float_sum;
mod groups;
mod inputs;
mod int_set;
mod list;
mod ordered_set;
mod sorted;
mod statistics;
mod sum;
#[cfg(test)]
pub(crate) mod tests;
mod user;

use std::any::Any;
use std::cell::Cell;

use tidewatch_plan::{Aggregate, AggregateFunction, FrameBound, Regression};
use tidewatch_types::key::{self, Direction};
use tidewatch_types::{Layout, Result, Value, row};

use self::count::{BitCounts, Counter};
use self::extreme::{AllValues, BestValue, Contenders};
use self::float_sum::FloatSum;
pub(crate) use self::groups::Accumulator;
pub(crate) use self::inputs::{Inputs, gather};
use self::list::List;
use self::ordered_set::{Mode, Percentiles};
use self::sorted::Sorted;
use self::statistics::{DecimalMoments, FloatMoments, JointMoments};
use self::sum::{IntSum, IntervalSum, NumericSum};
use self::user::Folding;
use super::stored::Stored;
use crate::bag::Entry;
use crate::stream::timed::saved::Reader;

/// One aggregate's state for one set of rows. It is given only the rows and the values that [`Inputs`] picks.
pub(crate) trait State: Any + Send + Stored {
    /// The weight is negative only for a state that was chosen for groups whose rows may leave.
    fn add(&mut self, call: &Aggregate, values: &[Value<'_>], weight: i64);

    /// Removes one row, or says that it cannot, after which the state is of no use.
    fn remove(&mut self, call: &Aggregate, values: &[Value<'_>]) -> bool {
        self.add(call, values, -1);
        true
    }

    fn finish(&mut self, call: &Aggregate) -> Result<Value<'_>>;

    fn allocated(&self) -> usize {
        0
    }
}

/// A state to which the order of its rows makes no difference. `Summary` is the small state that the same call has
/// where no row leaves.
trait Merge<Summary = Self>: State + Default {
    /// Adds all the rows of a summary, or takes them away if the weight is -1.
    fn merge(&mut self, call: &Aggregate, other: &Summary, weight: i64);
}

type MergeFn = fn(&mut dyn State, &Aggregate, &dyn State, i64);

/// What can be done with one type of state.
pub(crate) struct Kind {
    pub empty: fn() -> Box<dyn State>,
    pub load: fn(&mut Reader<'_>) -> Result<Box<dyn State>>,
    /// See [`Merge`].
    pub merge: Option<MergeFn>,
    for_groups: fn(&Aggregate, bool, Option<MergeFn>) -> Box<dyn Accumulator>,
}

impl Kind {
    fn of<S: State + Default>() -> Self {
        Self {
            empty: || Box::new(S::default()),
            load: |saved| Ok(Box::new(S::load(saved)?)),
            merge: None,
            for_groups: groups::new::<S>,
        }
    }

    fn merging<S: Merge>() -> Self {
        Self::merging_from::<S, S>()
    }

    fn merging_from<S: Merge<Summary>, Summary: State>() -> Self {
        let merge: MergeFn = |state, call, other, weight| {
            let both = (state as &mut dyn Any).downcast_mut().zip((other as &dyn Any).downcast_ref());
            let (state, other) = both.expect("the states are of one call");
            S::merge(state, call, other, weight);
        };
        Self { merge: Some(merge), ..Self::of::<S>() }
    }

    /// For a frame's rows, which come in order and leave from its `start`.
    pub fn for_frames(call: &Aggregate, start: &FrameBound) -> Self {
        match &call.function {
            AggregateFunction::User(user) if user.moving.is_some() && *start != FrameBound::Unbounded => {
                Self::of::<Folding<true>>()
            }
            AggregateFunction::User(_) => Self::of::<Folding<false>>(),
            function if function.minds_order() => Self::of::<List>(),
            _ => Self::for_groups(call, false),
        }
    }

    /// Likewise, where the frame only ever moves forward, and its state is never merged.
    pub fn for_queues(call: &Aggregate, start: &FrameBound) -> Self {
        match call.function {
            AggregateFunction::Min | AggregateFunction::Max if *start != FrameBound::Unbounded => {
                Self::of::<Contenders>()
            }
            _ => Self::for_frames(call, start),
        }
    }

    fn for_groups(call: &Aggregate, retracted: bool) -> Self {
        use AggregateFunction as F;
        match (&call.function, call.arguments.first().map(|first| first.ty.layout())) {
            (F::Count | F::Regression(Regression::Count), _) => Self::merging::<Counter>(),
            // Under `DISTINCT`, one way of writing a value can give way to another.
            (F::Min | F::Max, _) if retracted || call.distinct => Self::of::<AllValues>(),
            (F::Min | F::Max, _) => Self::merging::<BestValue>(),
            (F::Sum | F::Avg, Some(Layout::Int)) => Self::merging::<IntSum>(),
            (F::Sum | F::Avg, Some(Layout::Float)) => Self::merging::<FloatSum>(),
            (F::Sum | F::Avg, Some(Layout::Interval)) => Self::merging::<IntervalSum>(),
            (F::Sum | F::Avg, _) => Self::merging::<NumericSum>(),
            (F::BoolAnd | F::BoolOr, _) => Self::merging::<BitCounts<1>>(),
            (F::BitAnd | F::BitOr | F::BitXor, _) => Self::merging::<BitCounts<64>>(),
            (F::Spread(_), Some(Layout::Float)) => Self::merging::<FloatMoments>(),
            (F::Spread(_), _) => Self::merging::<DecimalMoments>(),
            (F::Regression(_), _) => Self::merging::<JointMoments>(),
            (F::PercentileCont | F::PercentileDisc, _) => Self::of::<Percentiles>(),
            (F::Mode, _) => Self::of::<Mode>(),
            (F::StringAgg | F::ArrayAgg | F::JsonAgg { .. } | F::JsonObjectAgg, _) => Self::of::<Sorted<List>>(),
            (F::User(user), _) if retracted && user.moving.is_some() => Self::of::<Sorted<Folding<true>, true>>(),
            (F::User(_), _) => Self::of::<Sorted<Folding<false>>>(),
        }
    }
}

/// State is cheaper if no row is ever `retracted`.
pub(crate) fn for_groups(call: &Aggregate, retracted: bool) -> Box<dyn Accumulator> {
    let kind = Kind::for_groups(call, retracted);
    (kind.for_groups)(call, retracted, kind.merge)
}

/// For rows that leave in the order in which they came.
pub(crate) fn for_queued_groups(call: &Aggregate) -> Box<dyn Accumulator> {
    let kind =
        if minds_queue(call) { Kind::merging_from::<Contenders, BestValue>() } else { Kind::for_groups(call, true) };
    (kind.for_groups)(call, true, kind.merge)
}

/// Whether a call's [queued](for_queued_groups) state relies on that order.
pub(crate) fn minds_queue(call: &Aggregate) -> bool {
    matches!(call.function, AggregateFunction::Min | AggregateFunction::Max) && !call.distinct
}

/// Whether a call's accumulator can [merge](Accumulator::merge) groups.
pub(crate) fn can_merge(call: &Aggregate) -> bool {
    !call.distinct && (minds_queue(call) || Kind::for_groups(call, true).merge.is_some())
}

/// Lends an entry that sorts by `keys`, and has the packed `payload`.
#[inline]
fn with_entry<'a>(
    keys: impl IntoIterator<Item = (&'a Value<'a>, Direction)>,
    payload: &[Value<'_>],
    weight: i64,
    take: impl FnOnce(Entry<'_>),
) {
    thread_local!(static SCRATCH: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });
    let mut bytes = SCRATCH.take();
    bytes.clear();
    keys.into_iter().for_each(|(value, direction)| key::encode_directed(value, direction, &mut bytes));
    let split = bytes.len();
    payload.iter().for_each(|value| row::pack(value, &mut bytes));
    take(Entry { bytes: &bytes, split, weight });
    SCRATCH.set(bytes);
}
