//! One aggregate's state for every group of a `GROUP BY`.

use tidewatch_plan::Aggregate;
use tidewatch_types::{Batch, Column, Numeric, Result, Value, row};

use super::distinct::Distinct;
use super::{Inputs, MergeFn, State};
use crate::changes::Stamp;
use crate::operators::slots::keep;
use crate::stream::timed::saved::Reader;

/// So many rows wait for their sets of distinct values at once.
const TOGETHER: usize = 64;

/// Each group has a slot.
pub(crate) trait Accumulator: Send {
    /// Makes room for all slots below `end`.
    fn grow(&mut self, end: usize);

    /// Adds the rows from `first` on, each to its slot.
    fn add(&mut self, batch: &Batch, first: usize, slots: &[u32], stamps: &[Stamp]);

    /// Adds to each of `slots` the rows of one of `from`, or takes them away if the weight is -1. Those are slots of
    /// the same call's accumulator for rows that never leave. The call [can merge](super::can_merge).
    fn merge(&mut self, slots: &[u32], other: &dyn Accumulator, from: &[u32], weight: i64);

    fn state(&self, slot: u32) -> &dyn State;

    fn pack(&mut self, slot: u32, out: &mut Vec<u8>) -> Result<()>;

    /// Frees what a slot holds.
    fn release(&mut self, slot: u32);

    /// Leaves only these slots, numbered afresh from 0.
    fn keep(&mut self, slots: &[u32]);

    fn save(&self, slot: u32, out: &mut Vec<u8>);

    fn restore(&mut self, slot: u32, saved: &mut Reader<'_>) -> Result<()>;

    fn size(&self) -> usize;
}

pub(super) fn new<S: State + Default>(
    call: &Aggregate,
    retracted: bool,
    merge: Option<MergeFn>,
) -> Box<dyn Accumulator> {
    let distinct = call.distinct.then(|| Distinct::new(call, retracted));
    Box::new(States::<S> { call: call.clone(), inputs: Inputs::new(call), merge, distinct, states: Vec::new() })
}

struct States<S> {
    call: Aggregate,
    inputs: Inputs,
    merge: Option<MergeFn>,
    distinct: Option<Distinct>,
    states: Vec<S>,
}

/// A row that counts.
struct Counted {
    row: usize,
    slot: u32,
    weight: i64,
}

impl<S: State> States<S> {
    fn add_column(&mut self, column: &Column, rows: impl Iterator<Item = Counted>) {
        match column {
            Column::Int(array) => self.add_each(rows, |row| Value::Int(array.values()[row])),
            Column::Float(array) => self.add_each(rows, |row| Value::Float(array.values()[row])),
            Column::Numeric(array) => self.add_each(rows, |row| Numeric::from_slot(array.values()[row]).into()),
            column => self.add_each(rows, |row| column.get(row)),
        }
    }

    /// Compiled for each `get`, so that plain numbers have a loop with no `match` in it.
    #[inline]
    fn add_each<'a>(&mut self, rows: impl Iterator<Item = Counted>, get: impl Fn(usize) -> Value<'a>) {
        let (call, states) = (&self.call, &mut self.states[..]);
        let mut add = |slot: u32, values: &[Value<'_>], weight| states[slot as usize].add(call, values, weight);
        match &mut self.distinct {
            None => rows.for_each(|Counted { row, slot, weight }| add(slot, &[get(row)], weight)),
            Some(distinct) => Vec::from_iter(rows).chunks(TOGETHER).for_each(|rows| {
                rows.iter().for_each(|it| distinct.touch(it.slot, &get(it.row)));
                for &Counted { row, slot, weight } in rows {
                    distinct.add(slot, &[get(row)], weight, |values, weight| add(slot, values, weight));
                }
            }),
        }
    }

    fn add_row(&mut self, batch: &Batch, Counted { row, slot, weight }: Counted) {
        let mut add = |values: &[Value<'_>], weight| self.states[slot as usize].add(&self.call, values, weight);
        self.inputs.read(
            |column| batch.columns[column].get(row),
            |values| match &mut self.distinct {
                Some(distinct) => distinct.add(slot, values, weight, add),
                None => add(values, weight),
            },
        );
    }
}

impl<S: State + Default> Accumulator for States<S> {
    fn grow(&mut self, end: usize) {
        self.states.resize_with(end, S::default);
        self.distinct.iter_mut().for_each(|distinct| distinct.grow(end));
    }

    fn add(&mut self, batch: &Batch, first: usize, slots: &[u32], stamps: &[Stamp]) {
        let counted = |at: usize| Counted { row: first + at, slot: slots[at], weight: stamps[at].weight };
        let all = (0..slots.len()).map(counted);
        let Some(column) = self.inputs.only_column() else { return all.for_each(|row| self.add_row(batch, row)) };
        match self.inputs.counted(batch, &(first..first + slots.len())) {
            None => self.add_column(&batch.columns[column], all),
            Some(bits) => self.add_column(&batch.columns[column], bits.set_indices().map(counted)),
        }
    }

    fn merge(&mut self, slots: &[u32], other: &dyn Accumulator, from: &[u32], weight: i64) {
        let merge = self.merge.expect("the call can merge");
        for (&slot, &from) in slots.iter().zip(from) {
            merge(&mut self.states[slot as usize], &self.call, other.state(from), weight);
        }
    }

    fn state(&self, slot: u32) -> &dyn State {
        &self.states[slot as usize]
    }

    fn pack(&mut self, slot: u32, out: &mut Vec<u8>) -> Result<()> {
        self.states[slot as usize].finish(&self.call).map(|value| row::pack(&value, out))
    }

    fn release(&mut self, slot: u32) {
        self.states[slot as usize] = S::default();
        self.distinct.iter_mut().for_each(|distinct| distinct.release(slot));
    }

    fn keep(&mut self, slots: &[u32]) {
        keep(&mut self.states, slots);
        self.distinct.iter_mut().for_each(|distinct| distinct.keep(slots));
    }

    fn save(&self, slot: u32, out: &mut Vec<u8>) {
        self.states[slot as usize].save(out);
        self.distinct.iter().for_each(|distinct| distinct.save(slot, out));
    }

    fn restore(&mut self, slot: u32, saved: &mut Reader<'_>) -> Result<()> {
        self.states[slot as usize] = S::load(saved)?;
        self.distinct.iter_mut().try_for_each(|distinct| distinct.restore(slot, saved))
    }

    fn size(&self) -> usize {
        let states = self.states.iter().map(|state| size_of::<S>() + state.allocated());
        states.chain(self.distinct.iter().map(Distinct::size)).sum()
    }
}
