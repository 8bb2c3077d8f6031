//! All of one worker's match operators, and the match indexes that they share.
//!
//! A match joins its input to a table. In a step, with `Δ` for what the step changes:
//!
//! - `input ⋈ Δtable`: each changed row probes the match index, which holds the input's rows as interests;
//! - `Δinput ⋈ table`: each new input row looks in the table as it was before the step;
//! - `Δinput ⋈ Δtable`: and in the step's own changes. Such a pair belongs to the later of its two commits.
//!
//! The first is [`probe`]'s. A new binding's rows are read a slice at a time, by [`loading`]. A stream has no index to look
//! in, and [`streams`] deals with it.

mod loading;
mod probe;
mod streams;
#[cfg(test)]
mod tests;

use std::cell;
use std::collections::VecDeque;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use tidewatch_plan::{Match, Operator, Plan};
use tidewatch_types::row::{self, Cell, pick};
use tidewatch_types::{BATCH_ROWS, Error, Row, TableId, budget};

use self::loading::{FIRST_SLICE_ROWS, Load, SLICE_ROWS, Yield};
use self::streams::Streams;
use super::audiences::Audiences;
use super::graph::Address;
use super::{RowChange, Step, TemplateId, Work};
use crate::changes::{Changes, Output, Stamp};
use crate::match_index::{MatchIndex, Point, Shape};
use crate::operators::lookup::{Pairs, Search};
use crate::span;

#[derive(Default)]
pub(super) struct Matcher {
    indexes: HashMap<TableId, Vec<Shared>>,
    readers: HashMap<Address, Reader>,
    loads: VecDeque<Load>,
    yields: HashMap<TemplateId, Yield>,
    /// The templates that have loaded rows in this step.
    loaded: HashSet<TemplateId>,
    /// What is left of this step's rows for new bindings.
    budget: usize,
    /// This step's changes, sorted for each shape that has asked.
    changed: HashMap<(TableId, Shape), Vec<Changed>>,
    streams: Streams,
    /// The operator that last got rows from a change, and so is to blame if there are too many.
    writing: cell::Cell<Option<Address>>,
    /// Templates whose streams could not be read, or that made too much.
    pub broken: Vec<(TemplateId, Error)>,
}

struct Shared {
    shape: Shape,
    index: MatchIndex,
    readers: usize,
}

/// One match operator.
struct Reader {
    plan: Plan,
    spec: Arc<Match>,
    shape: Shape,
    /// Whether its input changes only when bindings do, so that it can be loaded in slices.
    at_seed: bool,
    /// Whether its rows may be for [`Audiences`].
    is_direct: bool,
    /// How many interests it has in the index, and their bytes.
    interests: i64,
    size: i64,
}

struct Changed {
    point: Point,
    row: Row,
    stamp: Stamp,
}

impl RowChange {
    fn versions(&self) -> impl Iterator<Item = (&Row, Stamp)> {
        let version = |(row, weight): (Option<_>, _)| Some((row?, Stamp { commit: self.commit, weight }));
        [(self.old.as_ref(), -1), (self.new.as_ref(), 1)].into_iter().filter_map(version)
    }
}

impl Reader {
    fn columns<'a>(&self, row: &'a Row) -> impl Iterator<Item = Cell<'a>> {
        pick(row, self.spec.columns.iter().copied())
    }
}

impl Matcher {
    /// Takes on an operator, if it is a match.
    pub fn install(&mut self, address: Address, plan: &Plan, is_direct: bool) {
        let Operator::Match(spec) = &plan.operator else { return };
        let (at_seed, shape) = (plan.inputs[0].is_seed(), Shape::of(spec));
        if let Some((rowtime, number)) = spec.stream {
            self.read_stream(spec.table, rowtime, shape.columns().chain(spec.columns.iter().copied()).chain([number]));
        }
        let indexes = self.indexes.entry(spec.table).or_default();
        match indexes.iter_mut().find(|shared| shared.shape == shape) {
            Some(shared) => shared.readers += 1,
            None => indexes.push(Shared { index: MatchIndex::new(&shape), shape: shape.clone(), readers: 1 }),
        }
        let reader =
            Reader { plan: plan.clone(), spec: spec.clone(), shape, at_seed, is_direct, interests: 0, size: 0 };
        self.readers.insert(address, reader);
    }

    /// Takes away operators, and whatever interests they still have.
    pub fn remove(&mut self, addresses: impl Iterator<Item = Address>) {
        let mut littered = HashSet::new();
        for (address, reader) in addresses.filter_map(|address| self.readers.remove_entry(&address)) {
            self.yields.remove(&address.template);
            shared(&mut self.indexes, &reader).readers -= 1;
            littered.extend((reader.interests != 0).then_some((reader.spec.table, reader.shape)));
        }
        self.loads.retain(|load| self.readers.contains_key(&load.reader));
        self.indexes.retain(|&table, indexes| {
            indexes.retain(|shared| shared.readers > 0);
            for shared in indexes.iter_mut().filter(|shared| littered.contains(&(table, shared.shape.clone()))) {
                shared.index.retain(|owner| self.readers.contains_key(&Address::from(owner)));
            }
            !indexes.is_empty()
        });
        self.forget_streams();
    }

    /// Starts a step: gives what the tables' changes, or else the next slices of loading, add to each operator's output.
    pub fn begin(&mut self, step: &Step, audiences: &mut Audiences) -> HashMap<Address, Output> {
        self.budget = SLICE_ROWS;
        let mut outputs = HashMap::new();
        match &step.work {
            Work::Commits(tables, streams) => {
                // Probing can be done twice, so it starts again without a template that makes too much.
                while let Err(error) = budget::attempt(|| {
                    for (table, changes) in tables {
                        self.probe(*table, changes, audiences, &mut outputs);
                        self.take_back(step, *table, changes, &mut outputs);
                    }
                    streams.iter().for_each(|(stream, all)| self.follow_stream(step, *stream, all, &mut outputs));
                    Ok(())
                }) {
                    outputs.clear();
                    self.expel(error);
                }
            }
            Work::Control(_) => {
                self.load(step, &mut outputs);
                self.load_streams(step, &mut outputs);
            }
            Work::Published(_) | Work::Remove(_) => {}
        }
        outputs
    }

    /// Takes away the template that is to blame for an error. If none is, the streams' own rows are too large for any.
    fn expel(&mut self, error: Error) {
        let blamed = self.writing.take().map(|address| address.template);
        let is_blamed = |address: &Address, reader: &Reader| {
            blamed.map_or(reader.spec.stream.is_some(), |template| address.template == template)
        };
        let expelled: Vec<_> = self.readers.iter().filter(|(at, it)| is_blamed(at, it)).map(|(at, _)| *at).collect();
        assert!(!expelled.is_empty(), "only a reader can be stopped");
        self.broken.extend(expelled.iter().map(|address| (address.template, error.clone())));
        self.remove(expelled.into_iter());
    }

    pub fn end(&mut self) {
        self.writing.set(None);
        self.changed.clear();
        for template in self.loaded.drain() {
            self.yields.get_mut(&template).into_iter().for_each(Yield::end_step);
        }
    }

    /// Takes changes to an operator's input. Without `out`, nothing wants the rows that they match.
    pub fn join(&mut self, address: Address, input: &Changes, step: &Step, mut out: Option<&mut Output>) {
        let reader = self.readers.get_mut(&address).expect("the operator is installed");
        if reader.spec.stream.is_some() {
            return self.join_stream(address, input, out.is_some());
        }
        let (plan, spec) = (reader.plan.clone(), reader.spec.clone());
        let index = &mut shared(&mut self.indexes, reader).index;
        let changed = match &step.work {
            Work::Commits(tables, _) => tables.get(&spec.table).map_or(&[][..], |changes| {
                let sorted = self.changed.entry((spec.table, reader.shape.clone()));
                sorted.or_insert_with(|| sort_changes(&reader.shape, changes))
            }),
            Work::Control(_) | Work::Published(_) | Work::Remove(_) => &[],
        };
        budget::spend(input.rows());
        let yielded = self.yields.entry(address.template).or_default();
        self.loaded.extend(reader.at_seed.then_some(address.template));
        let (mut pairs, mut row, mut near) = (Pairs::new(&plan, &spec, input.rows()), Vec::new(), None);
        for (source, &stamp) in input.stamps.iter().enumerate() {
            if source % BATCH_ROWS == 0 && out.is_some() {
                let searches = Search::each(&spec, &input.batch, source..input.rows().min(source + BATCH_ROWS));
                near = Search::prefetch(&spec, &*step.tables, searches);
            }
            let span = spec.range.map_or(Some(0..=0), |range| span::of_row(&range, &input.batch, source));
            let Some((span, mut search)) = span.zip(Search::new(&spec, &input.batch, source, &mut row)) else {
                continue;
            };
            row.clear();
            input.pack(source, &spec.keep, &mut row);
            reader.size += index.add(&search.key, &span, address.into(), &row, stamp.weight);
            reader.interests += stamp.weight;
            let Some(out) = &mut out else { continue };

            let first = changed.partition_point(|c| (&c.point.key, c.point.rank) < (&search.key, *span.start()));
            for other in
                changed[first..].iter().take_while(|c| c.point.key == search.key && c.point.rank <= *span.end())
            {
                let commit = stamp.commit.max(other.stamp.commit);
                pairs.push(source, &other.row, Stamp { commit, ..stamp.times(other.stamp.weight) });
            }
            let (tables, mut rows) = (near.as_deref().unwrap_or(&*step.tables), 0);
            let mut read = |left: &mut usize| {
                let allowed = *left;
                let is_done = search.read(&spec, tables, left, &mut |found| pairs.push(source, found, stamp));
                rows = allowed - *left;
                is_done
            };
            if !reader.at_seed {
                read(&mut { usize::MAX });
                yielded.note_joined(if matches!(step.work, Work::Control(_)) { rows } else { 0 });
            } else if !yielded.load(&mut self.budget, FIRST_SLICE_ROWS, read) {
                self.loads.push_back(Load { reader: address, row: row.clone(), weight: stamp.weight, span, search });
            }
            // A search with no index to serve it may read much, and find nothing.
            if rows > pairs.rows() {
                budget::spend(rows);
            }
            if pairs.rows() >= BATCH_ROWS {
                out.give(std::mem::replace(&mut pairs, Pairs::new(&plan, &spec, BATCH_ROWS)).finish(&input.batch));
            }
        }
        out.into_iter().zip([pairs]).for_each(|(out, pairs)| out.give(pairs.finish(&input.batch)));
    }

    pub fn size(&self, address: Address) -> usize {
        self.readers.get(&address).map_or(0, |reader| reader.size.max(0) as usize)
    }
}

fn shared<'a>(indexes: &'a mut HashMap<TableId, Vec<Shared>>, reader: &Reader) -> &'a mut Shared {
    let mut of_table = indexes.get_mut(&reader.spec.table).into_iter().flatten();
    of_table.find(|shared| shared.shape == reader.shape).expect("an index outlives its readers")
}

fn sort_changes(shape: &Shape, changes: &[RowChange]) -> Vec<Changed> {
    let (mut cells, mut scratch) = (Vec::new(), Vec::new());
    let mut changed = Vec::new();
    for (row, stamp) in changes.iter().flat_map(RowChange::versions) {
        cells.clear();
        cells.extend(row::cells(row));
        changed.extend(shape.locate(&cells, &mut scratch).map(|point| Changed { point, row: row.clone(), stamp }));
    }
    changed.sort_unstable_by(|a, b| a.point.cmp(&b.point));
    changed
}
