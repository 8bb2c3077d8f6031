//! Window functions over a stream.
//!
//! A step's rows are first all appended to their partitions' [`held`] rows, so that each has its peers by it. Then each
//! [`call`] computes its results, moving the two [`edge`]s of its frame forward. Rows that no call needs then go.

mod call;
mod edge;
mod held;

use std::sync::Arc;

use tidewatch_plan::{Plan, Windowing};
use tidewatch_types::{Batch, Column, ColumnBuilder, Key, Layout, Result, Type, Value};

use self::call::{Call, Look, Progress};
use self::edge::Current;
use self::held::Held;
use super::agenda::Agenda;
use super::saved::Reader;
use super::{Given, Operator};
use crate::changes::{Changes, Output, Stamp};
use crate::operators::slots::{Slots, keep};
use crate::operators::stored::{Stored, seal, unseal};

pub(crate) struct Over {
    window: Arc<Windowing>,
    /// Those of the input, and then of the calls.
    types: Vec<Type>,
    calls: Vec<Call>,
    /// For each call, from when the first row comes.
    looks: Option<Result<Vec<Look>>>,
    /// The columns that calls read of earlier rows.
    held: Vec<usize>,
    /// The order's column, if it is one time. A held row's key is then that time, and otherwise its dense rank.
    time: Option<usize>,
    forget: Option<usize>,
    slots: Slots,
    partitions: Vec<Partition>,
    /// Each partition once, under an `expiry` that it has had. It is put back if by then it has a later one.
    expiring: Agenda<i64>,
}

#[derive(Default)]
struct Partition {
    held: Held,
    /// Between rows, it has the next one's position and the rest of the last one.
    current: Current,
    calls: Box<[Progress]>,
    expiry: i64,
    /// If the order is not one time, the last row's order and its dense rank.
    peers: Option<Box<(Key, i64)>>,
}

impl Over {
    /// Each call [looks only back](tidewatch_plan::WindowCall::looks_only_back).
    pub fn new(input: &Plan, output: &Plan, window: &Arc<Windowing>, forget: Option<usize>) -> Self {
        let mut held = Vec::new();
        let spelled = input.types[..window.partition].iter().any(|&ty| ty.is_spelled());
        Self {
            window: window.clone(),
            types: output.types.clone(),
            calls: window.calls.iter().map(|call| Call::new(call, &mut held)).collect(),
            looks: None,
            held,
            time: match window.order[..] {
                [(only, _)] if input.types[only].layout() == Layout::Int => Some(only),
                _ => None,
            },
            forget,
            slots: Slots::new((0..window.partition).collect(), spelled),
            partitions: Vec::new(),
            expiring: Agenda::default(),
        }
    }

    /// Appends each row to its partition, and returns their slots.
    fn hold(&mut self, batch: &Batch) -> Vec<u32> {
        let expiry = |row| self.forget.map_or(i64::MAX, |column| time_at(&batch.columns[column], row));
        let slots = self.slots.find_all(batch, 0..batch.rows, |slot, row| {
            self.partitions.resize_with(self.partitions.len().max(slot as usize + 1), Partition::default);
            self.partitions[slot as usize].calls = self.calls.iter().map(|_| Progress::default()).collect();
            self.expiring.push(expiry(row), slot);
        });
        let mut order = Vec::new();
        for (row, &slot) in slots.iter().enumerate() {
            let partition = &mut self.partitions[slot as usize];
            let key = self.time.map(|column| time_at(&batch.columns[column], row)).unwrap_or_else(|| {
                order.clear();
                batch.encode_key(row, self.window.order.iter().map(|key| key.0), &mut order);
                partition.dense_rank(&order)
            });
            partition.held.push(key, batch, row, &self.held);
            partition.expiry = expiry(row);
        }
        slots
    }

    /// Gives a batch's rows, which are held, with their results.
    fn compute(&mut self, looks: &[Look], batch: &Batch, slots: &[u32], out: &mut Output) {
        let types = &self.types[batch.columns.len()..];
        let mut results: Vec<_> = types.iter().map(|ty| ColumnBuilder::new(ty.layout(), batch.rows)).collect();
        let mut failed = Vec::new();
        for (row, &slot) in slots.iter().enumerate() {
            let outcome = self.partitions[slot as usize].compute(&self.calls, looks, (batch, row), &mut results);
            if let Err(error) = outcome {
                out.fail(&batch.row(row), error, Stamp::ONCE);
                failed.push(row as u32);
            }
        }
        let results = Batch { columns: results.into_iter().map(ColumnBuilder::finish).collect(), rows: batch.rows };
        let mut given = batch.clone().beside(results);
        if !failed.is_empty() {
            given = given.take((0..batch.rows as u32).filter(|row| failed.binary_search(row).is_err()).collect());
        }
        out.give(Changes::all(given, Stamp::ONCE));
    }

    fn restore_partition(&mut self, saved: &mut Reader<'_>) -> Result<u32> {
        let slot = self.slots.insert(Key::load(saved)?);
        self.partitions.push(Partition::load(&self.calls, saved)?);
        Ok(slot)
    }
}

/// A row's time. NULL sorts last, and so never comes.
#[inline]
fn time_at(times: &Column, row: usize) -> i64 {
    times.get(row).as_int().unwrap_or(i64::MAX)
}

impl Partition {
    /// That of the next row to be held.
    fn dense_rank(&mut self, order: &[u8]) -> i64 {
        let (last, rank) = &mut **self.peers.get_or_insert_with(|| Box::new((Key::new(order), 1)));
        if **last != *order {
            (*last, *rank) = (Key::new(order), *rank + 1);
        }
        *rank
    }

    /// Pushes a value for each call for the next row, even if it fails.
    #[inline]
    fn compute(
        &mut self,
        calls: &[Call],
        looks: &[Look],
        row: (&Batch, usize),
        out: &mut [ColumnBuilder],
    ) -> Result<()> {
        let Self { held, current, .. } = self;
        if let Some(key) = held.key(current.position).filter(|&key| key != current.key || current.position == 0) {
            *current = Current { key, dense_rank: current.dense_rank + 1, rank: current.position + 1, ..*current };
        }
        let mut outcome = Ok(());
        for (((call, look), progress), out) in calls.iter().zip(looks).zip(&mut self.calls).zip(out) {
            if let Err(error) = call.compute(look, progress, (held, current), row, out) {
                out.push(&Value::Null);
                outcome = outcome.and(Err(error));
            }
        }
        current.position += 1;
        let rows = held.end();
        if current.position == rows {
            let needs = calls.iter().zip(looks).zip(&self.calls).map(|((call, look), at)| call.needs(look, at, rows));
            held.forget_before(needs.min().unwrap_or(rows));
        }
        outcome
    }

    fn save(&self, out: &mut Vec<u8>) {
        self.held.save(out);
        (self.current, self.expiry).save(out);
        self.peers.as_deref().cloned().save(out);
        self.calls.iter().for_each(|progress| progress.save(out));
    }

    fn load(calls: &[Call], saved: &mut Reader<'_>) -> Result<Self> {
        let (held, (current, expiry), peers) = (Held::load(saved)?, Stored::load(saved)?, Option::load(saved)?);
        let calls = calls.iter().map(|call| call.load(saved)).collect::<Result<_>>()?;
        Ok(Self { held, current, calls, expiry, peers: peers.map(Box::new) })
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.held.size() + self.calls.iter().map(Progress::size).sum::<usize>()
    }
}

impl Operator for Over {
    fn add(&mut self, _: usize, rows: &[Batch], out: &mut Given) {
        let Some(first) = rows.first() else { return };
        let look = |call: &Call| call.look(&self.window, &self.types, first);
        let looks = self.looks.take().unwrap_or_else(|| self.calls.iter().map(look).collect());
        match &looks {
            Ok(looks) => {
                let slots: Vec<_> = rows.iter().map(|batch| self.hold(batch)).collect();
                rows.iter().zip(slots).for_each(|(batch, slots)| self.compute(looks, batch, &slots, &mut out.rows));
            }
            Err(error) => {
                let rows = rows.iter().flat_map(|batch| (0..batch.rows).map(|row| batch.row(row)));
                rows.for_each(|row| out.rows.fail(&row, error.clone(), Stamp::ONCE));
            }
        }
        self.looks = Some(looks);
    }

    fn pass(&mut self, _: usize, passed: i64, _: &mut Given) {
        while let Some((_, slots)) = self.expiring.pop_if(|expiry| expiry < passed) {
            for slot in slots {
                let partition = &mut self.partitions[slot as usize];
                if partition.expiry < passed {
                    *partition = Partition::default();
                    self.slots.release(slot);
                } else {
                    self.expiring.push(partition.expiry, slot);
                }
            }
        }
        if let Some(kept) = self.slots.compact(self.expiring.slots_mut()) {
            keep(&mut self.partitions, &kept);
        }
    }

    fn due(&self, _: usize) -> Option<i64> {
        None
    }

    fn save(&mut self, out: &mut Vec<u8>) {
        let save = |slot, out: &mut Vec<u8>| {
            self.slots.key(slot).save(out);
            self.partitions[slot as usize].save(out);
        };
        seal(out, |out| self.expiring.save(out, save));
    }

    fn restore(&mut self, saved: &[u8]) -> Result<()> {
        unseal(saved, |saved| {
            self.expiring = Agenda::load(saved, |saved| self.restore_partition(saved))?;
            Ok(())
        })
    }

    fn size(&self) -> usize {
        self.slots.size() + self.expiring.size() + self.partitions.iter().map(Partition::size).sum::<usize>()
    }
}
