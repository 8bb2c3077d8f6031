//! A new binding may match a million rows, and others' changes must not wait for that. Its interest is filed at once,
//! and its rows are then *loaded* a slice to a step. A change to a row that loading has yet to reach is taken back,
//! since loading will find the row as it is by then.

use hashbrown::HashMap;
use tidewatch_types::{Row, TableId, budget, row};

use super::Matcher;
use crate::changes::{Output, Stamp};
use crate::live::graph::Address;
use crate::live::{BindingId, RowChange, Step, TemplateId};
use crate::operators::lookup::Search;
use crate::span::Span;

/// How many rows a step reads for new bindings, and as many again for those that are loading.
pub(super) const SLICE_ROWS: usize = 16 << 10;
/// How much of that one new binding may take, so that it does not hold up the small ones behind it.
pub(super) const FIRST_SLICE_ROWS: usize = 512;
/// How many loads fetch their next rows together, if the tables are in another process.
const LOADS_AT_ONCE: usize = 1024;

/// A seed row whose table rows are not all read yet.
pub(super) struct Load {
    pub reader: Address,
    /// The row's kept columns, packed.
    pub row: Vec<u8>,
    pub weight: i64,
    pub span: Span,
    pub search: Search,
}

/// How many rows a template reads in all for each that it loads. A loaded row may be joined to thousands more, and a slice
/// must count those too.
pub(super) struct Yield {
    loaded: usize,
    read: usize,
    /// That of this step's rows, which have yet to be joined.
    unjoined: usize,
}

impl Default for Yield {
    /// Until it is known, it is taken to be high. So slices start small, and grow.
    fn default() -> Self {
        Self { loaded: 1, read: 256, unjoined: 0 }
    }
}

impl Yield {
    /// Reads as many of a seed's rows as `budget` pays for, but at most `most`. True once all are read.
    pub fn load(&mut self, budget: &mut usize, most: usize, read: impl FnOnce(&mut usize) -> bool) -> bool {
        let price = self.read / self.loaded;
        let allowed = budget.div_ceil(price).min(most);
        let mut left = allowed;
        let is_done = read(&mut left);
        self.unjoined += allowed - left;
        *budget = budget.saturating_sub((allowed - left) * price);
        is_done
    }

    pub fn note_joined(&mut self, rows: usize) {
        self.read += rows;
    }

    pub fn end_step(&mut self) {
        let rows = std::mem::take(&mut self.unjoined);
        (self.loaded, self.read) = (self.loaded + rows, self.read + rows);
    }
}

impl Matcher {
    pub(super) fn take_back(
        &self,
        step: &Step,
        table: TableId,
        changes: &[RowChange],
        outputs: &mut HashMap<Address, Output>,
    ) {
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
    pub(super) fn load(&mut self, step: &Step, outputs: &mut HashMap<Address, Output>) {
        let mut budget = SLICE_ROWS;
        while let Some(address) = self.loads.front().map(|load| load.reader).filter(|_| budget > 0) {
            let reader = &self.readers[&address];
            let out = outputs.entry(address).or_insert_with(|| Output::new(&reader.plan));
            self.loaded.insert(address.template);
            let yielded = self.yields.entry(address.template).or_default();
            let count = self.loads.iter().take(LOADS_AT_ONCE).take_while(|load| load.reader == address).count();
            let near = Search::prefetch(&reader.spec, &*step.tables, self.loads.range(..count).map(|it| &it.search));
            for _ in 0..count {
                let Some(mut load) = self.loads.pop_front_if(|_| budget > 0) else { return };
                let stamp = Stamp { commit: step.commit, weight: load.weight };
                let mut found = |found: &Row| out.push(row::cells(&load.row).chain(reader.columns(found)), stamp);
                let tables = near.as_deref().unwrap_or(&*step.tables);
                let read = |rows: &mut usize| load.search.read(&reader.spec, tables, rows, &mut found);
                match budget::attempt(|| Ok(yielded.load(&mut budget, usize::MAX, read))) {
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

    pub fn loading(&self) -> impl Iterator<Item = (TemplateId, Option<BindingId>)> {
        let loading = self.loads.iter().map(|load| {
            let id = self.readers[&load.reader].plan.bound.then(|| row::cell(&load.row, 0).value().as_int()).flatten();
            (load.reader.template, id.map(|id| BindingId(id as u32)))
        });
        loading.chain(self.loading_streams())
    }
}
