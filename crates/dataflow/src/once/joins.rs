//! The operators that pair rows with those of a table or of another input, run once.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tidewatch_plan::{Join, Match, Plan};
use tidewatch_types::budget::{self, Held};
use tidewatch_types::{BATCH_ROWS, Result, Row};

use super::{Run, Source, drain, just};
use crate::changes::{Changes, Stamp};
use crate::operators::hash_join::HashJoin;
use crate::operators::join::Joiner;
use crate::operators::lookup::{Pairs, Search};
use crate::operators::pass::{Part, Pass};

impl Run {
    /// Pairs each input row with all of a table.
    pub(super) fn scan(self: Arc<Self>, plan: Plan, spec: Arc<Match>, mut input: Source) -> Source {
        let (mut changes, mut row, mut pairs) = (Changes::default(), 0, just(Changes::default()));
        Box::new(move || {
            loop {
                self.check()?;
                if let next @ Some(_) = pairs()? {
                    return Ok(next);
                }
                if row == changes.rows() {
                    let Some(next) = input()? else { return Ok(None) };
                    (changes, row) = (next, 0);
                }
                let columns = spec.columns.iter().copied().zip(plan.types[spec.keep.len()..].iter().copied());
                let Some(mut batches) = self.tables.columns(spec.table, columns.collect(), !self.is_copy) else {
                    pairs = self.clone().lookup(plan.clone(), spec.clone(), just(changes.slice(row..changes.rows())));
                    row = changes.rows();
                    continue;
                };
                let (kept, stamp) = (changes.batch.slice(row, 1).select(&spec.keep), changes.stamps[row]);
                pairs = Box::new(move || {
                    Ok(batches.next().map(|batch| Changes::all(kept.take(vec![0; batch.rows]).beside(batch), stamp)))
                });
                row += 1;
            }
        })
    }

    /// Reads a stream once for each batch of input rows.
    pub(super) fn pass(self: Arc<Self>, plan: Plan, spec: Arc<Match>, mut input: Source) -> Source {
        let mut reading = None;
        self.clone().pumped(&plan.clone(), move |out| {
            let Some((pass, columns, rows, is_shared)) = &mut reading else {
                let Some(changes) = input()? else { return Ok(false) };
                let (is_shared, pass) = (plan.bound && changes.rows() > 1, Pass::new(&plan, &spec, &[changes]));
                let columns = pass.columns();
                let rows = pass.read(&*self.tables, &columns);
                reading = Some((pass, columns, rows, is_shared));
                return Ok(true);
            };
            match rows.next().transpose()? {
                Some(batch) => pass.pair(&Part { columns, changes: Changes::all(batch, Stamp::ONCE) }, |pairs| {
                    out.give(if *is_shared { by_binding(&pairs) } else { pairs });
                }),
                None => reading = None,
            }
            Ok(true)
        })
    }

    pub(super) fn lookup(self: Arc<Self>, plan: Plan, spec: Arc<Match>, mut input: Source) -> Source {
        let (mut changes, mut row, mut search, mut scratch) = (Changes::default(), 0, None, Vec::new());
        // Reading starts small, for a `LIMIT` above may want only a few rows.
        let mut allowance = BATCH_ROWS / 16;
        let (mut is_matched, mut near) = (false, None);
        Box::new(move || {
            loop {
                if row == changes.rows() {
                    let Some(next) = input()? else { return Ok(None) };
                    (changes, row) = (next, 0);
                    near =
                        Search::prefetch(&spec, &*self.tables, Search::each(&spec, &changes.batch, 0..changes.rows()));
                }
                self.check()?;
                let tables = near.as_deref().unwrap_or(&*self.tables);
                let mut budget = allowance.max(changes.rows());
                let expected = if search.is_some() { budget } else { changes.rows() };
                let mut pairs = Pairs::new(&plan, &spec, expected);
                while row < changes.rows() {
                    search = search.take().or_else(|| Search::new(&spec, &changes.batch, row, &mut scratch));
                    let mut found = |found: &Row| {
                        pairs.push(row, found, changes.stamps[row]);
                        is_matched = true;
                    };
                    if search.as_mut().is_some_and(|s| !s.read(&spec, tables, &mut budget, &mut found)) {
                        allowance = BATCH_ROWS;
                        break;
                    }
                    if spec.outer && !is_matched {
                        pairs.push(row, &[], changes.stamps[row]);
                    }
                    (search, row, is_matched) = (None, row + 1, false);
                }
                if pairs.rows() > 0 {
                    return Ok(Some(pairs.finish(&changes.batch)));
                }
            }
        })
    }

    pub(super) fn range_join(
        self: Arc<Self>,
        plan: &Plan,
        spec: &Arc<Join>,
        mut left: Source,
        mut right: Source,
    ) -> Source {
        let (mut joiner, mut changes, mut row) = (Joiner::new(spec), Changes::default(), 0);
        let mut held = Held::default();
        self.pumped(plan, move |out| {
            if row == changes.rows() {
                let Some(next) = left()? else { return Ok(false) };
                (changes, row) = (next, 0);
                while let Some(rows) = right()? {
                    held.add(rows.cost());
                    (0..rows.rows()).for_each(|row| joiner.hold(&rows, row));
                }
            }
            while row < changes.rows() && !out.is_full() {
                joiner.pass(&changes, row, out);
                row += 1;
            }
            Ok(true)
        })
    }

    pub(super) fn hash_join(self: Arc<Self>, right: Arc<Right>, mut left: Source) -> Source {
        let mut probe = None;
        Box::new(move || {
            loop {
                self.check()?;
                if let Some(probe) = &mut probe
                    && let next @ Some(_) = right.held()?.pairs(probe)
                {
                    return Ok(next);
                }
                let Some(changes) = left()? else { return Ok(None) };
                probe = Some(right.held()?.probe(&right.spec, changes));
            }
        })
    }
}

/// A hash join's right side, which is not read until the left has a row.
pub(super) struct Right {
    spec: Arc<Join>,
    plan: Plan,
    source: Mutex<Source>,
    held: OnceLock<(HashJoin, Held)>,
}

impl Right {
    pub fn new(spec: &Arc<Join>, plan: &Plan, source: Source) -> Arc<Self> {
        Arc::new(Self { spec: spec.clone(), plan: plan.clone(), source: Mutex::new(source), held: OnceLock::new() })
    }

    pub fn is_held(&self) -> bool {
        self.held.get().is_some()
    }

    fn held(&self) -> Result<&HashJoin> {
        if let Some((join, _)) = self.held.get() {
            return Ok(join);
        }
        let mut bytes = Held::default();
        let rows = drain(&mut self.source.lock(), &mut bytes)?;
        // They are copied into one batch.
        budget::claim(rows.iter().map(|changes| changes.batch.size()).sum());
        Ok(&self.held.get_or_init(|| (HashJoin::new(&self.spec, &self.plan.types, &rows), bytes)).0)
    }
}

/// Brings each binding's rows together, so that its snapshot is not sent a row at a time.
fn by_binding(changes: &Changes) -> Changes {
    let mut rows: Vec<_> = (0..changes.rows() as u32).collect();
    rows.sort_by_key(|&row| changes.batch.columns[0].get(row as usize).as_int());
    changes.take(rows)
}
