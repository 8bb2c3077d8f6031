//! All of one worker's match operators, and the match indexes that they share.
//!
//! A match joins its input to a table. In a step, with `Δ` for what the step changes:
//!
//! - `input ⋈ Δtable`: each changed row probes the match index, which holds the input's rows as interests;
//! - `Δinput ⋈ table`: each new input row looks in the table as it was before the step;
//! - `Δinput ⋈ Δtable`: and in the step's own changes. Such a pair belongs to the later of its two commits.
//!
//! A new binding may match a million rows, and others' changes must not wait for that. Its interest is filed at once,
//! and its rows are then *loaded* a slice to a step. A change to a row that loading has yet to reach is taken back,
//! since loading will find the row as it is by then.
//!
//! A stream has no index to look in, and [`streams`] deals with it.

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

use self::streams::Streams;
use super::graph::Address;
use super::{BindingId, RowChange, Step, TemplateId, Work};
use crate::changes::{Changes, Output, Stamp};
use crate::match_index::{MatchIndex, Point, Shape};
use crate::operators::lookup::{Pairs, Search};
use crate::span::{self, Span};

/// How many rows a step reads for new bindings, and as many again for those that are loading.
const SLICE_ROWS: usize = 16 << 10;
/// How much of that one new binding may take, so that it does not hold up the small ones behind it.
const FIRST_SLICE_ROWS: usize = 512;
/// How many loads fetch their next rows together, if the tables are in another process.
const LOADS_AT_ONCE: usize = 1024;

#[derive(Default)]
pub(super) struct Matcher {
    indexes: HashMap<TableId, Vec<Shared>>,
    readers: HashMap<Address, Reader>,
    loads: VecDeque<Load>,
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
    /// How many interests it has in the index, and their bytes.
    interests: i64,
    size: i64,
}

/// A seed row whose table rows are not all read yet.
struct Load {
    reader: Address,
    /// The row's kept columns, packed.
    row: Vec<u8>,
    weight: i64,
    span: Span,
    search: Search,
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
    pub fn install(&mut self, address: Address, plan: &Plan) {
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
        let reader = Reader { plan: plan.clone(), spec: spec.clone(), shape, at_seed, interests: 0, size: 0 };
        self.readers.insert(address, reader);
    }

    /// Takes away operators, and whatever interests they still have.
    pub fn remove(&mut self, addresses: impl Iterator<Item = Address>) {
        let mut littered = HashSet::new();
        for reader in addresses.filter_map(|address| self.readers.remove(&address)) {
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
    pub fn begin(&mut self, step: &Step) -> HashMap<Address, Output> {
        self.budget = SLICE_ROWS;
        let mut outputs = HashMap::new();
        match &step.work {
            Work::Commits(tables, streams) => {
                // Probing can be done twice, so it starts again without a template that makes too much.
                while let Err(error) = budget::attempt(|| {
                    for (table, changes) in tables {
                        self.probe(*table, changes, &mut outputs);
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
    }

    fn probe(&self, table: TableId, changes: &[RowChange], outputs: &mut HashMap<Address, Output>) {
        let Some(indexes) = self.indexes.get(&table) else { return };
        let (mut cells, mut scratch) = ([Vec::new(), Vec::new()], Vec::new());
        let mut hits = Hits {
            readers: &self.readers,
            writing: &self.writing,
            outputs,
            current: None,
            rows: [Vec::new(), Vec::new()],
        };
        for change in changes {
            let versions = [change.old.as_ref(), change.new.as_ref()];
            for (cells, version) in cells.iter_mut().zip(versions) {
                cells.clear();
                cells.extend(version.into_iter().flat_map(|row| row::cells(row)));
            }
            for Shared { shape, index, .. } in indexes {
                let [old, new] = [0, 1].map(|at| versions[at].and_then(|_| shape.locate(&cells[at], &mut scratch)));
                let probes = if old == new {
                    [(old, versions), (None, versions)]
                } else {
                    [(old, [versions[0], None]), (new, [None, versions[1]])]
                };
                for (point, versions) in probes {
                    let Some(point) = point else { continue };
                    index.probe(&point, |owner, row, weight| {
                        hits.add(owner.into(), row, versions, Stamp { commit: change.commit, weight });
                    });
                    hits.close();
                }
            }
        }
    }

    fn take_back(&self, step: &Step, table: TableId, changes: &[RowChange], outputs: &mut HashMap<Address, Output>) {
        let mut scratch = Vec::new();
        for load in self.loads.iter().filter(|load| self.readers[&load.reader].spec.table == table) {
            let reader = &self.readers[&load.reader];
            self.writing.set(Some(load.reader));
            let is_sought = |(row, _): &(&Row, Stamp)| {
                let point = reader.shape.locate(&row::cells(row).collect::<Vec<_>>(), &mut scratch);
                point.is_some_and(|point| point.key == load.search.key && load.span.contains(&point.rank))
            };
            let sought = Vec::from_iter(changes.iter().flat_map(RowChange::versions).filter(is_sought));
            let rows = sought.iter().map(|(row, _)| Row::clone(row)).collect();
            let is_unread = load.search.is_before(&reader.spec, &*step.tables, rows);
            for ((row, stamp), _) in sought.into_iter().zip(is_unread).filter(|(_, is_unread)| *is_unread) {
                let out = outputs.entry(load.reader).or_insert_with(|| Output::new(&reader.plan));
                out.push(row::cells(&load.row).chain(reader.columns(row)), stamp.times(-load.weight));
            }
        }
    }

    /// Loads take turns, so that a small one is not stuck behind a large one.
    fn load(&mut self, step: &Step, outputs: &mut HashMap<Address, Output>) {
        let mut budget = SLICE_ROWS;
        while let Some(address) = self.loads.front().map(|load| load.reader).filter(|_| budget > 0) {
            let reader = &self.readers[&address];
            let out = outputs.entry(address).or_insert_with(|| Output::new(&reader.plan));
            let count = self.loads.iter().take(LOADS_AT_ONCE).take_while(|load| load.reader == address).count();
            let near = Search::prefetch(&reader.spec, &*step.tables, self.loads.range(..count).map(|it| &it.search));
            for _ in 0..count {
                let Some(mut load) = self.loads.pop_front_if(|_| budget > 0) else { return };
                let stamp = Stamp { commit: step.commit, weight: load.weight };
                let mut found = |found: &Row| out.push(row::cells(&load.row).chain(reader.columns(found)), stamp);
                let tables = near.as_deref().unwrap_or(&*step.tables);
                match budget::attempt(|| Ok(load.search.read(&reader.spec, tables, &mut budget, &mut found))) {
                    Ok(true) => {}
                    Ok(false) => self.loads.push_back(load),
                    Err(error) => {
                        *out = Output::new(&reader.plan);
                        self.broken.push((address.template, error));
                    }
                }
            }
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
            let allowed = if reader.at_seed { self.budget.min(FIRST_SLICE_ROWS) } else { usize::MAX };
            let (mut budget, tables) = (allowed, near.as_deref().unwrap_or(&*step.tables));
            if !search.read(&spec, tables, &mut budget, &mut |found| pairs.push(source, found, stamp)) {
                self.loads.push_back(Load { reader: address, row: row.clone(), weight: stamp.weight, span, search });
            }
            self.budget -= if reader.at_seed { allowed - budget } else { 0 };
            // A search with no index to serve it may read much, and find nothing.
            if allowed - budget > pairs.rows() {
                budget::spend(allowed - budget);
            }
            if pairs.rows() >= BATCH_ROWS {
                out.give(std::mem::replace(&mut pairs, Pairs::new(&plan, &spec, BATCH_ROWS)).finish(&input.batch));
            }
        }
        out.into_iter().zip([pairs]).for_each(|(out, pairs)| out.give(pairs.finish(&input.batch)));
    }

    pub fn loading(&self) -> impl Iterator<Item = (TemplateId, Option<BindingId>)> {
        let loading = self.loads.iter().map(|load| {
            let id = self.readers[&load.reader].plan.bound.then(|| row::cell(&load.row, 0).value().as_int()).flatten();
            (load.reader.template, id.map(|id| BindingId(id as u32)))
        });
        loading.chain(self.loading_streams())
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

/// Pairs one changed table row with the interests that it meets. Those of one operator mostly come together.
struct Hits<'a> {
    readers: &'a HashMap<Address, Reader>,
    writing: &'a cell::Cell<Option<Address>>,
    outputs: &'a mut HashMap<Address, Output>,
    /// The operator of the last interest. It has no output here if the change is to columns that it does not read.
    current: Option<(Address, Option<Output>)>,
    /// The columns that it reads of the old row and the new, packed.
    rows: [Vec<u8>; 2],
}

impl Hits<'_> {
    #[inline]
    fn add(&mut self, address: Address, interest: row::Cells<'_>, versions: [Option<&Row>; 2], stamp: Stamp) {
        if self.current.as_ref().is_none_or(|(current, _)| *current != address) {
            self.open(address, versions);
        }
        let Some((_, Some(out))) = &mut self.current else { return };
        for (at, sign) in [(0, -1), (1, 1)] {
            if versions[at].is_some() {
                out.push(interest.clone().chain(row::cells(&self.rows[at])), stamp.times(sign));
            }
        }
    }

    fn open(&mut self, address: Address, versions: [Option<&Row>; 2]) {
        self.close();
        self.writing.set(Some(address));
        let reader = &self.readers[&address];
        for (packed, version) in self.rows.iter_mut().zip(versions) {
            packed.clear();
            version.into_iter().flat_map(|row| reader.columns(row)).for_each(|c| packed.extend_from_slice(c.packed()));
        }
        let unseen = versions.iter().all(Option::is_some) && self.rows[0] == self.rows[1];
        let out = (!unseen).then(|| self.outputs.remove(&address).unwrap_or_else(|| Output::new(&reader.plan)));
        self.current = Some((address, out));
    }

    fn close(&mut self) {
        if let Some((address, Some(out))) = self.current.take() {
            self.outputs.insert(address, out);
        }
    }
}
