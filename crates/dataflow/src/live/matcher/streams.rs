//! The matches that read streams. Their input is always a seed, so it never changes in a step of commits.
//!
//! A row that is appended, or that expires, probes the match index as a table's row does. New seed rows wait for a
//! [`Pass`] over the stream as it is when that starts, which they share. If a row expires before the pass has come to it,
//! its removal is taken back and the pass leaves it out.

use std::collections::VecDeque;
use std::ops::Range;

use hashbrown::HashMap;
use tidewatch_types::{BATCH_ROWS, Batch, Column, Result, TableId, budget};

use super::{Matcher, SLICE_ROWS, shared};
use crate::changes::{Changes, Output, Stamp};
use crate::live::graph::Address;
use crate::live::{BindingId, Step, StreamChange, TemplateId};
use crate::operators::pass::{Part, Pass, ascending};
use crate::tables::Retained;

/// How many passes one match may have under way. More than one, so that a short pass need not wait for a long one.
const MOST_PASSES: usize = 4;
/// How many of a stream's rows are read in the time that it takes to deal with one that matches.
const READS_PER_MATCH: usize = 8;

type Outputs = HashMap<Address, Output>;

#[derive(Default)]
pub(super) struct Streams {
    read: HashMap<TableId, Layout>,
    /// Seed rows that are not yet in the match index.
    waiting: HashMap<Address, Vec<Changes>>,
    loads: VecDeque<Load>,
}

/// What is read of a stream.
#[derive(Clone)]
struct Layout {
    /// Ascending. They include ROWTIME, and the last is the row number.
    columns: Vec<usize>,
    rowtime: usize,
}

struct Load {
    reader: Address,
    bindings: Vec<Option<BindingId>>,
    pass: Pass,
    layout: Layout,
    rows: Retained,
    /// The numbers of the rows that it has yet to come to.
    unread: Range<i64>,
    /// Rows before this ROWTIME have expired since it started.
    horizon: i64,
}

impl Layout {
    fn number(&self) -> usize {
        self.columns[self.columns.len() - 1]
    }
}

impl Matcher {
    /// Has these columns read for as long as anything reads the stream.
    pub(super) fn read_stream(&mut self, stream: TableId, rowtime: usize, columns: impl Iterator<Item = usize>) {
        let layout = self.streams.read.entry(stream).or_insert_with(|| Layout { columns: vec![rowtime], rowtime });
        layout.columns = ascending(columns.chain(layout.columns.iter().copied()));
    }

    /// Follows the removal of operators.
    pub(super) fn forget_streams(&mut self) {
        self.streams.read.retain(|stream, _| self.indexes.contains_key(stream));
        self.streams.waiting.retain(|reader, _| self.readers.contains_key(reader));
        self.streams.loads.retain(|load| self.readers.contains_key(&load.reader));
    }

    /// Takes changes to an operator's input. Unless they are to be `loaded`, nothing wants the rows that they match.
    pub(super) fn join_stream(&mut self, address: Address, input: &Changes, loaded: bool) {
        if loaded {
            return self.streams.waiting.entry(address).or_default().push(input.clone());
        }
        let reader = self.readers.get_mut(&address).expect("the operator is installed");
        let (index, mut scratch) = (&mut shared(&mut self.indexes, reader).index, Vec::new());
        for (row, stamp) in input.stamps.iter().enumerate() {
            if let Some((_, size)) = index.file(&reader.spec, address.into(), input, row, &mut scratch) {
                reader.size += size;
                reader.interests += stamp.weight;
            }
        }
    }

    /// Gives what a step's commits did to a stream to the operators that read it.
    pub(super) fn follow_stream(&mut self, step: &Step, stream: TableId, commits: &[StreamChange], out: &mut Outputs) {
        let Some(layout) = self.streams.read.get(&stream) else { return };
        if self.indexes[&stream].iter().all(|shared| shared.index.is_empty()) && self.streams.loads.is_empty() {
            return;
        }
        let is_affected = |load: &&mut Load| self.readers[&load.reader].spec.table == stream;
        for load in self.streams.loads.iter_mut().filter(is_affected) {
            load.unread.end = load.unread.end.min(commits[0].first_row);
        }
        if let Err(error) = changes(step, stream, layout, commits, |part| self.probe_stream(stream, part, out)) {
            let readers = self.readers.iter().filter(|(_, reader)| reader.spec.table == stream);
            self.broken.extend(readers.map(|(address, _)| (address.template, error.clone())));
        }
        for load in self.streams.loads.iter_mut().filter(is_affected) {
            load.horizon = commits[commits.len() - 1].horizon;
        }
    }

    fn probe_stream(&self, stream: TableId, part: &Part<'_>, outputs: &mut Outputs) {
        let mut give = |address: Address, pairs| {
            self.writing.set(Some(address));
            outputs.entry(address).or_insert_with(|| Output::new(&self.readers[&address].plan)).give(pairs);
        };
        let reader = |owner| {
            self.writing.set(Some(Address::from(owner)));
            let reader = &self.readers[&Address::from(owner)];
            (&reader.plan, &*reader.spec)
        };
        for shared in self.indexes[&stream].iter().filter(|shared| !shared.index.is_empty()) {
            part.meet(&shared.shape, &shared.index, reader, |owner, pairs| give(owner.into(), pairs));
        }
        for load in self.streams.loads.iter().filter(|load| self.readers[&load.reader].spec.table == stream) {
            let (times, numbers) = (part.integers(load.layout.rowtime), part.integers(load.layout.number()));
            let mut unread =
                part.filter(|row| load.unread.contains(&numbers[row]) && load.pass.times.contains(&times[row]));
            unread.changes.stamps.iter_mut().for_each(|stamp| *stamp = stamp.times(-1));
            load.pass.pair(&unread, |pairs| give(load.reader, pairs));
        }
    }

    /// Starts the passes that can start, and reads the next slice. Passes take turns.
    pub(super) fn load_streams(&mut self, step: &Step, outputs: &mut Outputs) {
        let Streams { waiting, loads, .. } = &mut self.streams;
        let has_room = |reader: &Address| loads.iter().filter(|load| load.reader == *reader).count() < MOST_PASSES;
        for (reader, input) in waiting.extract_if(|reader, _| has_room(reader)).collect::<Vec<_>>() {
            self.start_pass(step, reader, &input);
        }
        let mut budget = SLICE_ROWS;
        while let Some(mut load) = self.streams.loads.pop_front_if(|_| budget > 0) {
            let out = outputs.entry(load.reader).or_insert_with(|| Output::new(&self.readers[&load.reader].plan));
            match budget::attempt(|| load.read(step.commit, &mut budget, out)) {
                Ok(true) => {}
                Ok(false) => self.streams.loads.push_back(load),
                Err(error) => {
                    outputs.remove(&load.reader);
                    self.broken.push((load.reader.template, error));
                }
            }
        }
    }

    fn start_pass(&mut self, step: &Step, address: Address, input: &[Changes]) {
        input.iter().for_each(|changes| self.join_stream(address, changes, false));
        let reader = &self.readers[&address];
        let (pass, all) = (Pass::new(&reader.plan, &reader.spec, input), &self.streams.read[&reader.spec.table]);
        let columns = ascending(pass.columns().into_iter().chain([all.rowtime, all.number()]));
        self.streams.loads.push_back(Load {
            reader: address,
            bindings: self.bindings_in(address, input).collect(),
            rows: pass.read(&*step.tables, &columns),
            pass,
            layout: Layout { columns, rowtime: all.rowtime },
            unread: 0..i64::MAX,
            horizon: i64::MIN,
        });
    }

    fn bindings_in<'a>(
        &self,
        reader: Address,
        input: &'a [Changes],
    ) -> impl Iterator<Item = Option<BindingId>> + use<'a> {
        let bound = self.readers[&reader].plan.bound;
        let id = move |batch: &Batch, row| Some(BindingId(bound.then(|| batch.columns[0].get(row).as_int())?? as u32));
        input.iter().flat_map(move |changes| (0..changes.rows()).map(move |row| id(&changes.batch, row)))
    }

    pub(super) fn loading_streams(&self) -> impl Iterator<Item = (TemplateId, Option<BindingId>)> {
        let Streams { waiting, loads, .. } = &self.streams;
        let waiting =
            waiting.iter().flat_map(|(reader, input)| self.bindings_in(*reader, input).map(|id| (reader.template, id)));
        waiting.chain(loads.iter().flat_map(|load| load.bindings.iter().map(|&id| (load.reader.template, id))))
    }
}

impl Load {
    /// Reads until `budget` is spent. True once all is read.
    fn read(&mut self, commit: u64, budget: &mut usize, out: &mut Output) -> Result<bool> {
        while *budget > 0 {
            let Some(batch) = self.rows.next().transpose()? else { return Ok(true) };
            let mut cost = batch.rows.div_ceil(READS_PER_MATCH);
            let mut part =
                Part { columns: &self.layout.columns, changes: Changes::all(batch, Stamp { commit, weight: 1 }) };
            self.unread.start = part.integers(self.layout.number()).last().map_or(self.unread.start, |last| last + 1);
            let times = part.integers(self.layout.rowtime);
            if times.iter().any(|&time| time < self.horizon) {
                part = part.filter(|row| times[row] >= self.horizon);
            }
            self.pass.pair(&part, |pairs| {
                cost += pairs.rows();
                out.give(pairs);
            });
            *budget = budget.saturating_sub(cost);
        }
        Ok(false)
    }
}

/// Visits the rows that `commits` add to a stream's retained rows, and those that they take away.
fn changes(
    step: &Step,
    stream: TableId,
    layout: &Layout,
    commits: &[StreamChange],
    mut visit: impl FnMut(&Part<'_>),
) -> Result<()> {
    let (columns, horizon) = (&layout.columns[..], commits[commits.len() - 1].horizon);
    let expiry = |time: i64| commits.get(commits.partition_point(|it| it.horizon <= time)).map(|it| it.commit);
    let removal = |part: &Part<'_>| {
        let times = part.integers(layout.rowtime);
        let stamps = times.iter().filter_map(|&time| Some(Stamp { commit: expiry(time)?, weight: -1 })).collect();
        Changes { stamps, ..part.filter(|row| times[row] < horizon).changes }
    };
    for changes in appended(layout, commits) {
        let part = Part { columns, changes };
        let (times, stamps) = (part.integers(layout.rowtime), &part.changes.stamps);
        if times.iter().all(|&time| time >= horizon) {
            visit(&part);
            continue;
        }
        let part = part.filter(|row| expiry(times[row]).is_none_or(|commit| commit > stamps[row].commit));
        visit(&part);
        visit(&Part { columns, changes: removal(&part) });
    }
    let Some(last) = horizon.checked_sub(1) else { return Ok(()) };
    for batch in step.tables.retained(stream, columns, i64::MIN..=last) {
        visit(&Part { columns, changes: removal(&Part { columns, changes: Changes::all(batch?, Stamp::ONCE) }) });
    }
    Ok(())
}

/// The appended rows, in batches of about the usual size however large or small the commits are.
fn appended<'a>(layout: &'a Layout, commits: &'a [StreamChange]) -> impl Iterator<Item = Changes> + 'a {
    let stored = &layout.columns[..layout.columns.len() - 1];
    let mut pieces = commits.iter().flat_map(move |change| {
        let starts = |batch: &'a Batch| (0..batch.rows).step_by(BATCH_ROWS).map(move |start| (batch, start));
        let pieces = change.batches.iter().flat_map(starts);
        pieces.map(move |(batch, start)| {
            (change.commit, batch.select(stored).slice(start, BATCH_ROWS.min(batch.rows - start)))
        })
    });
    let mut next_row = commits[0].first_row;
    std::iter::from_fn(move || {
        let (mut batches, mut stamps) = (Vec::new(), Vec::new());
        while stamps.len() < BATCH_ROWS / 2
            && let Some((commit, batch)) = pieces.next()
        {
            stamps.resize(stamps.len() + batch.rows, Stamp { commit, weight: 1 });
            batches.push(batch);
        }
        let mut batch = if batches.len() > 1 { Batch::concat(&Vec::from_iter(&batches)) } else { batches.pop()? };
        let first = next_row;
        next_row += batch.rows as i64;
        batch.columns.push(Column::Int(Vec::from_iter(first..next_row).into()));
        Some(Changes { batch, stamps })
    })
}
