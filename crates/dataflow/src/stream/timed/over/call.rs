//! What each window function gives for a row, and what it keeps of the rows before.

use std::ops::Range;

use tidewatch_plan::{Aggregate, FrameBound, WindowCall, WindowFunction, Windowing};
use tidewatch_types::{Batch, ColumnBuilder, Error, Expr, Result, Type, Value};

use super::edge::{Current, Edge};
use super::held::Held;
use crate::operators::accumulators::{Inputs, Kind, State, gather};
use crate::operators::stored::{Stored, save_all};
use crate::operators::window::frame::{Distance, Side, distance};
use crate::operators::window::function::rows_before_nth;
use crate::stream::timed::saved::Reader;

/// One call, for all partitions.
pub(super) struct Call {
    /// The expressions that it reads of earlier rows are columns of the [`Held`] ones. The rest are the input's.
    spec: WindowCall,
    aggregate: Option<Aggregated>,
}

struct Aggregated {
    call: Aggregate,
    inputs: Inputs,
    kind: Kind,
}

/// What a call looks at, once its offsets are known. They are the same in all rows.
pub(super) enum Look {
    /// No other row: it is a ranking, or is NULL because its offset is.
    Nowhere,
    /// The row that is this far back.
    Back(usize),
    Frame(Box<[Distance; 2]>, Pick),
}

pub(super) enum Pick {
    /// The row that has this many others before it.
    Nth(usize),
    Last,
    All,
}

/// One call, in one partition.
#[derive(Default)]
pub(super) struct Progress {
    /// Of the last frame. The end may lie before the start.
    edges: [Edge; 2],
    /// That frame's aggregate.
    state: Option<Box<dyn State>>,
    /// The `n`th value of a frame that starts where the partition does, so that its row need not be held.
    settled: Option<Box<Value<'static>>>,
}

fn column(expr: &Expr) -> usize {
    expr.as_column().expect("a plan's window calls read plain columns")
}

impl Call {
    /// Adds what it reads of earlier rows to the columns that are `held`.
    pub fn new(spec: &WindowCall, held: &mut Vec<usize>) -> Self {
        let mut spec = spec.clone();
        spec.arguments.iter_mut().take(1).for_each(|value| gather(value, held));
        let aggregate = if let WindowFunction::Aggregate(call) = &mut spec.function {
            call.exprs_mut().for_each(|expr| gather(expr, held));
            let kind = Kind::for_queues(call, &spec.frame.start);
            Some(Aggregated { call: call.clone(), inputs: Inputs::new(call), kind })
        } else {
            None
        };
        Self { spec, aggregate }
    }

    /// Reads its offsets from a batch's first row.
    pub fn look(&self, window: &Windowing, types: &[Type], batch: &Batch) -> Result<Look> {
        let get = |expr: &Expr| batch.columns[column(expr)].get(0);
        let range_key = window.order.first().map(|&key| (types[key.0], key));
        let side = |side| distance(&self.spec.frame, side, range_key, get).and_then(check_precedes);
        let frame = Box::new([side(Side::Start)?, side(Side::End)?]);
        Ok(match (&self.spec.function, self.spec.arguments.get(1).and_then(|count| get(count).as_int())) {
            (WindowFunction::Lag, Some(offset @ 0..)) => Look::Back(offset as usize),
            (WindowFunction::Lag, Some(_)) => {
                return Err(Error::unsupported("lag with a negative offset in a streaming query")
                    .with_hint("It would look at later rows. Use SUBSCRIBE without STREAM."));
            }
            (WindowFunction::FirstValue, _) => Look::Frame(frame, Pick::Nth(0)),
            (WindowFunction::NthValue, Some(n)) => Look::Frame(frame, Pick::Nth(rows_before_nth(n)?)),
            (WindowFunction::LastValue, _) => Look::Frame(frame, Pick::Last),
            (WindowFunction::Aggregate(_), _) => Look::Frame(frame, Pick::All),
            _ => Look::Nowhere,
        })
    }

    /// Pushes its result for the current row, which is also a `row` of a batch. If it fails, it pushes nothing.
    #[inline]
    pub fn compute(
        &self,
        look: &Look,
        progress: &mut Progress,
        (held, current): (&Held, &Current),
        (batch, row): (&Batch, usize),
        out: &mut ColumnBuilder,
    ) -> Result<()> {
        let value_at = |position| held.get(position, column(&self.spec.arguments[0]));
        let ([start, end], pick) = match look {
            Look::Frame(distances, pick) => (&**distances, pick),
            Look::Nowhere => {
                out.push(&self.ranking(current).map(|rank| rank as i64).into());
                return Ok(());
            }
            Look::Back(offset) => {
                let default = || batch.columns[column(&self.spec.arguments[2])].get(row);
                out.push(&current.position.checked_sub(*offset).map_or_else(default, value_at));
                return Ok(());
            }
        };
        let before = progress.frame();
        progress.edges[0].advance(start, Side::Start, current, held);
        progress.edges[1].advance(end, Side::End, current, held);
        let mut frame = progress.frame();
        out.push(&match (&self.aggregate, pick) {
            (Some(aggregate), _) => {
                aggregate.slide(&mut progress.state, held, before, frame).finish(&aggregate.call)?
            }
            (_, &Pick::Nth(n)) if matches!(start, Distance::Unbounded) && n < frame.end => {
                progress.settled.get_or_insert_with(|| Box::new(value_at(n).into_owned())).borrowed()
            }
            (_, &Pick::Nth(n)) => frame.nth(n).map_or(Value::Null, value_at),
            _ => frame.next_back().map_or(Value::Null, value_at),
        });
        Ok(())
    }

    fn ranking(&self, current: &Current) -> Option<usize> {
        match self.spec.function {
            WindowFunction::RowNumber => Some(current.position + 1),
            WindowFunction::Rank => Some(current.rank),
            WindowFunction::DenseRank => Some(current.dense_rank),
            _ => None,
        }
    }

    /// The first row that it may yet read, once it has computed all of a partition's `rows`.
    pub fn needs(&self, look: &Look, progress: &Progress, rows: usize) -> usize {
        let [start, end] = progress.edges.map(|edge| edge.position);
        let start = if self.spec.frame.start == FrameBound::Unbounded { end } else { start };
        match look {
            Look::Nowhere => rows,
            Look::Back(offset) => rows.saturating_sub(*offset),
            Look::Frame(_, Pick::Last) => start.min(end.saturating_sub(1)),
            Look::Frame(..) => start.min(end),
        }
    }

    pub fn load(&self, saved: &mut Reader<'_>) -> Result<Progress> {
        let (edges, settled): (_, Option<_>) = Stored::load(saved)?;
        let state = self.aggregate.as_ref().map(|aggregate| (aggregate.kind.load)(saved)).transpose()?;
        Ok(Progress { edges, state, settled: settled.map(Box::new) })
    }
}

/// An interval such as `1 month -29 days` leads back from some times and forward from others.
fn check_precedes(distance: Distance) -> Result<Distance> {
    match &distance {
        Distance::Keys { offset, .. } if offset.steady().1 => {
            Err(Error::unsupported("a RANGE offset with a negative part in a streaming query")
                .with_hint("Write the interval with no negative months, days or time."))
        }
        _ => Ok(distance),
    }
}

impl Aggregated {
    /// Moves a state from one frame to the next. If a row cannot be removed, it starts again.
    #[inline]
    fn slide<'s>(
        &self,
        state: &'s mut Option<Box<dyn State>>,
        held: &Held,
        old: Range<usize>,
        new: Range<usize>,
    ) -> &'s mut dyn State {
        let state = state.get_or_insert_with(self.kind.empty);
        let remove = |at| {
            self.inputs.read(|column| held.get(at, column), |values| state.remove(&self.call, values)).unwrap_or(true)
        };
        let mut entering = old.end.max(new.start)..new.end;
        if !(old.start..new.start.min(old.end)).all(remove) {
            (*state, entering) = ((self.kind.empty)(), new);
        }
        for at in entering {
            self.inputs.read(|column| held.get(at, column), |values| state.add(&self.call, values, 1));
        }
        &mut **state
    }
}

impl Progress {
    fn frame(&self) -> Range<usize> {
        let [start, end] = self.edges.map(|edge| edge.position);
        start..end.max(start)
    }

    /// It has computed a row, and so has a state if its call is an aggregate.
    pub fn save(&self, out: &mut Vec<u8>) {
        self.edges.save(out);
        save_all(self.settled.as_deref().into_iter(), out);
        self.state.iter().for_each(|state| state.save(out));
    }

    pub fn size(&self) -> usize {
        size_of::<Self>() + self.state.as_deref().map_or(0, |state| size_of_val(state) + state.allocated())
    }
}
