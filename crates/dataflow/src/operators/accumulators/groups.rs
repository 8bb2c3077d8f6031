//! One aggregate's state for every group of a `GROUP BY`.

use tidewatch_plan::Aggregate;
use tidewatch_types::{Batch, Column, Numeric, Result, Value, row};

use super::distinct::Distinct;
use super::{Inputs, State};
use crate::changes::Stamp;

/// Each group has a slot.
pub(crate) trait Accumulator: Send {
    fn grow(&mut self);

    /// Adds the rows from `first` on, each to its slot.
    fn add(&mut self, batch: &Batch, first: usize, slots: &[u32], stamps: &[Stamp]);

    fn pack(&mut self, slot: u32, out: &mut Vec<u8>) -> Result<()>;

    /// Frees what a slot holds, once all its rows have gone.
    fn release(&mut self, slot: u32);

    fn size(&self) -> usize;
}

pub(super) fn new<S: State + Default>(call: &Aggregate) -> Box<dyn Accumulator> {
    let distinct = call.distinct.then(|| Distinct::new(call));
    Box::new(States::<S> { call: call.clone(), inputs: Inputs::new(call), distinct, states: Vec::new() })
}

struct States<S> {
    call: Aggregate,
    inputs: Inputs,
    distinct: Option<Distinct>,
    states: Vec<S>,
}

impl<S: State> States<S> {
    /// Compiled for each iterator, so that plain numbers get a loop with no `match` in it.
    #[inline]
    fn add_each<'a>(&mut self, values: impl Iterator<Item = Value<'a>>, slots: &[u32], stamps: &[Stamp]) {
        for ((value, &slot), stamp) in values.zip(slots).zip(stamps) {
            if !value.is_null() {
                self.states[slot as usize].add(&self.call, &[value], stamp.weight);
            }
        }
    }
}

impl<S: State + Default> Accumulator for States<S> {
    fn grow(&mut self) {
        self.states.push(S::default());
    }

    fn add(&mut self, batch: &Batch, first: usize, slots: &[u32], stamps: &[Stamp]) {
        let rows = first..first + slots.len();
        if let (Some(column), None) = (self.inputs.only_column(), &self.distinct) {
            return match &batch.columns[column] {
                Column::Int(array) if batch.columns[column].nulls().is_none() => {
                    self.add_each(array.values()[rows].iter().map(|&value| Value::Int(value)), slots, stamps);
                }
                Column::Numeric(array) if batch.columns[column].nulls().is_none() => {
                    self.add_each(
                        array.values()[rows].iter().map(|&slot| Numeric::from_slot(slot).into()),
                        slots,
                        stamps,
                    );
                }
                column => self.add_each(rows.map(|row| column.get(row)), slots, stamps),
            };
        }
        for ((row, &slot), stamp) in rows.zip(slots).zip(stamps) {
            let mut add = |values: &[Value<'_>], weight| self.states[slot as usize].add(&self.call, values, weight);
            self.inputs.read(
                |column| batch.columns[column].get(row),
                |values| match &mut self.distinct {
                    Some(distinct) => distinct.add(slot, values, stamp.weight, add),
                    None => add(values, stamp.weight),
                },
            );
        }
    }

    fn pack(&mut self, slot: u32, out: &mut Vec<u8>) -> Result<()> {
        self.states[slot as usize].finish(&self.call).map(|value| row::pack(&value, out))
    }

    fn release(&mut self, slot: u32) {
        self.states[slot as usize] = S::default();
    }

    fn size(&self) -> usize {
        let states = self.states.iter().map(|state| size_of::<S>() + state.allocated());
        states.chain(self.distinct.iter().map(Distinct::size)).sum()
    }
}
