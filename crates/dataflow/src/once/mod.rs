//! Runs a plan once: each operator pulls batches from its inputs as it is asked for its own.

mod aggregate;
mod chain;
mod joins;
mod profile;
mod shared;

use std::iter;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tidewatch_plan::{Expand, LivePlan, Map, Operator, Plan, Top};
use tidewatch_types::budget::{self, Held};
use tidewatch_types::expr::Context;
use tidewatch_types::{BATCH_ROWS, Batch, Error, Result, Row, SqlState};

use self::chain::Chain;
pub use self::profile::Profile;
use self::shared::{Memo, Round};
use crate::Tables;
use crate::changes::{Changes, Output, Stamp};
use crate::delta::{Delta, DeltaBuilder, Record};
use crate::live::{BindingId, binding_rows};
use crate::operators::expand::Expansion;
use crate::operators::sort::{self, Sorter};
use crate::operators::window::Windower;
use crate::operators::{map, top};

/// A query's rows, computed as they are asked for. No batch is empty, and nothing follows an error.
pub struct Batches {
    run: Arc<Run>,
    source: Source,
    /// Rows with weights, of which some copies are still to be given.
    unrolling: Option<Changes>,
}

/// What it holds counts against the [budget] within which its batches are asked for.
pub fn run_once(plan: &Plan, tables: Arc<dyn Tables>, context: Context) -> Batches {
    // What calls on the session may have effects, which must come in order and only if they are asked for.
    let may_share = context.sequences.is_none() && context.server.is_none();
    Batches::new(plan, Run { may_share, is_copy: is_copy(plan), ..Run::new(tables, context, Batch::default()) })
}

/// Whether it gives every row that it reads, in a time that the reading is little of.
fn is_copy(plan: &Plan) -> bool {
    match &plan.operator {
        Operator::Map(spec) => spec.filters.is_empty() && is_copy(&plan.inputs[0]),
        Operator::Match(spec) => spec.is_scan() && plan.inputs[0].is_seed(),
        _ => false,
    }
}

/// Like [`run_once`] on one core, and keeps each operator's figures. It takes the budget that is current now.
pub fn analyze(plan: &Plan, tables: Arc<dyn Tables>, context: Context) -> (Batches, Arc<Profile>) {
    let profile = Arc::new(Profile::new(plan));
    (Batches::new(plan, Run { profile: Some(profile.clone()), ..Run::new(tables, context, Batch::default()) }), profile)
}

/// Runs a stage of a streaming plan on some of its input.
pub(crate) fn run_on(plan: &Plan, tables: Arc<dyn Tables>, context: Context, input: Batch) -> Batches {
    Batches::new(plan, Run::new(tables, context, input))
}

/// The results of bindings of a template that has a [snapshot plan](LivePlan::snapshot), in parts, each with its
/// binding's place in the list. Parts of different bindings may come in any order.
pub fn snapshot(
    plan: Arc<LivePlan>,
    bindings: &[Row],
    tables: Arc<dyn Tables>,
) -> impl Iterator<Item = Result<Vec<(usize, Delta)>>> + Send + use<> {
    let query = plan.snapshot.as_ref().expect("the template has a snapshot plan");
    let bindings = binding_rows(&plan, (0..).map(BindingId).zip(bindings));
    let (mut bytes, mut part) = (Vec::new(), DeltaBuilder::default());
    Batches::new(query, Run::new(tables, Context::default(), bindings)).map(move |batch| {
        let (batch, mut parts) = (batch?, Vec::new());
        for row in 0..batch.rows {
            bytes.clear();
            let (key_start, row_start) = Record::encode(&plan, &batch, row, &mut bytes);
            part.push(Record { bytes: &bytes, key_start, row_start }.insert(&plan));
            let binding = batch.columns[0].get(row);
            if row + 1 == batch.rows || batch.columns[0].get(row + 1) != binding || part.size() >= DeltaBuilder::PART {
                parts.push((binding.as_int().unwrap_or_default() as usize, part.finish()));
            }
        }
        Ok(parts)
    })
}

impl Batches {
    fn new(plan: &Plan, run: Run) -> Self {
        let run = Arc::new(run);
        Self { source: run.open(plan), run, unrolling: None }
    }
}

impl Drop for Batches {
    fn drop(&mut self) {
        self.run.is_abandoned.store(true, Ordering::Relaxed);
    }
}

impl Iterator for Batches {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        let mut changes =
            match self.unrolling.take().map_or_else(&mut self.source, |rest| Ok(Some(rest))).transpose()? {
                Ok(changes) if changes.stamps.iter().all(|stamp| stamp.weight == 1) => return Some(Ok(changes.batch)),
                Ok(changes) => changes,
                Err(error) => {
                    self.run.is_abandoned.store(true, Ordering::Relaxed);
                    self.source = Box::new(|| Ok(None));
                    return Some(Err(error));
                }
            };
        budget::spend(BATCH_ROWS);
        let mut rows = Vec::new();
        for (row, stamp) in changes.stamps.iter_mut().enumerate() {
            let copies = stamp.weight.min((BATCH_ROWS - rows.len()) as i64);
            rows.extend(iter::repeat_n(row as u32, copies as usize));
            stamp.weight -= copies;
        }
        let batch = changes.batch.take(rows);
        let rest: Vec<_> = (0..changes.rows() as u32).filter(|&row| changes.stamps[row as usize].weight > 0).collect();
        self.unrolling = (!rest.is_empty()).then(|| changes.take(rest));
        Some(Ok(batch))
    }
}

/// Gives an operator's next batch, which is not empty. After the last it keeps giving none.
type Source = Box<dyn FnMut() -> Result<Option<Changes>> + Send>;

struct Run {
    tables: Arc<dyn Tables>,
    context: Context,
    bindings: Batch,
    memos: Mutex<Vec<(Plan, Weak<Mutex<Memo>>)>>,
    round: Option<Round>,
    profile: Option<Arc<Profile>>,
    /// Whether a [chain] may use other cores.
    may_share: bool,
    /// Tells those to stop.
    is_abandoned: AtomicBool,
    /// Whether it only copies a table, which is no reason to keep that as columns.
    is_copy: bool,
}

impl Run {
    fn new(tables: Arc<dyn Tables>, context: Context, bindings: Batch) -> Self {
        let (memos, round, profile, may_share, is_abandoned, is_copy) = Default::default();
        Self { tables, context, bindings, memos, round, profile, may_share, is_abandoned, is_copy }
    }

    /// Asked between batches.
    fn check(&self) -> Result<()> {
        budget::spend(BATCH_ROWS / 8);
        if self.is_abandoned.load(Ordering::Relaxed) {
            return Err(Error::new(SqlState::QUERY_CANCELED, "the query's rows are no longer wanted"));
        }
        self.tables.check_cancelled()
    }

    fn open(self: &Arc<Self>, plan: &Plan) -> Source {
        let source = self.operator(plan);
        match &self.profile {
            Some(profile) => profile.watch(plan, source),
            None => source,
        }
    }

    fn operator(self: &Arc<Self>, plan: &Plan) -> Source {
        let (run, input) = (self.clone(), |port: usize| self.open(&plan.inputs[port]));
        match &plan.operator {
            Operator::Unit => just(Changes::all(Batch::unit(), Stamp::ONCE)),
            Operator::Bindings | Operator::Input => just(Changes::all(self.bindings.clone(), Stamp::ONCE)),
            Operator::Expand(spec) => run.expand(plan.clone(), spec.clone(), input(0)),
            Operator::Match(spec) if spec.stream.is_some() => run.pass(plan.clone(), spec.clone(), input(0)),
            Operator::Match(spec) if spec.is_scan() => run.scan(plan.clone(), spec.clone(), input(0)),
            Operator::Join(spec) if spec.range.is_some() => run.range_join(plan, spec, input(0), input(1)),
            Operator::Map(_) | Operator::Match(_) | Operator::Join(_) => {
                let mut chain = Chain::new(self, plan, if self.profile.is_some() { 1 } else { usize::MAX });
                Box::new(move || chain.next_rows())
            }
            Operator::Aggregate(spec) => run.aggregate(plan, spec),
            Operator::Top(spec) if spec.partition == 0 && spec.order.is_empty() => run.limit(spec.clone(), input(0)),
            Operator::Top(spec) => run.sort(plan.clone(), spec.clone(), input(0)),
            Operator::Window(spec) => {
                let (mut windower, mut input) = (Windower::new(plan, spec, false), input(0));
                run.pumped(plan, move |out| {
                    windower.run_once(pull(&mut input), out)?;
                    Ok(false)
                })
            }
            Operator::Share | Operator::Working => self.shared(plan),
            Operator::Recurse(spec) => run.recurse(plan, spec),
            Operator::Union => {
                let mut inputs: Vec<_> = (0..plan.inputs.len()).rev().map(input).collect();
                Box::new(move || {
                    while let Some(input) = inputs.last_mut() {
                        match input()? {
                            None => _ = inputs.pop(),
                            changes => return Ok(changes),
                        }
                    }
                    Ok(None)
                })
            }
        }
    }

    fn map(self: Arc<Self>, spec: Arc<Map>, mut input: Source) -> Source {
        Box::new(move || {
            while let Some(changes) = input()? {
                let made = map::apply(&spec, &changes, &self.context)?;
                if made.rows() > 0 {
                    return Ok(Some(made));
                }
            }
            Ok(None)
        })
    }

    fn expand(self: Arc<Self>, plan: Plan, spec: Arc<Expand>, mut input: Source) -> Source {
        let mut expansion: Option<Expansion> = None;
        Box::new(move || {
            loop {
                self.check()?;
                if let Some(made) = expansion.as_mut().map(|e| e.next_batch(&self.context)).transpose()?.flatten() {
                    return Ok(Some(made));
                }
                let Some(changes) = input()? else { return Ok(None) };
                expansion = Some(Expansion::new(&spec, &plan.types, changes, &self.context)?);
            }
        })
    }

    fn sort(self: Arc<Self>, plan: Plan, spec: Arc<Top>, mut input: Source) -> Source {
        let (run, mut sorted) = (self.clone(), None);
        self.pumped(&plan.clone(), move |out| {
            let sorter = match &mut sorted {
                Some(sorter) => sorter,
                None => sorted.insert(Sorter::new(&spec, &run.context, pull(&mut input))?),
            };
            sorter.emit(&plan.types, &run.context, out)
        })
    }

    /// With no order, a limit stops reading once it is met.
    fn limit(self: Arc<Self>, spec: Arc<Top>, mut input: Source) -> Source {
        let mut left = top::counts(&spec, &Batch::unit(), &self.context);
        Box::new(move || {
            let left = left.as_mut().map_err(|error| error.clone())?;
            while left[1] > 0 {
                let Some(mut changes) = input()? else { break };
                changes.stamps.iter_mut().for_each(|stamp| stamp.weight = sort::take(left, stamp.weight));
                let rows: Vec<_> =
                    (0..changes.rows() as u32).filter(|&r| changes.stamps[r as usize].weight > 0).collect();
                if !rows.is_empty() {
                    return Ok(Some(if rows.len() == changes.rows() { changes } else { changes.take(rows) }));
                }
            }
            Ok(None)
        })
    }

    /// The source of an operator that writes to an [`Output`]. `pump` does some work, and says whether there is more.
    fn pumped(
        self: Arc<Self>,
        plan: &Plan,
        mut pump: impl FnMut(&mut Output) -> Result<bool> + Send + 'static,
    ) -> Source {
        let (mut out, mut ready, mut more) = (Output::new(plan), Vec::new().into_iter(), true);
        let mut held = Held::default();
        Box::new(move || {
            loop {
                self.check()?;
                if let next @ Some(_) = ready.next() {
                    return Ok(next);
                }
                if !more {
                    return Ok(None);
                }
                more = pump(&mut out)?;
                if let Some(failure) = out.failures.pop() {
                    return Err(failure.error);
                }
                ready = out.take().into_iter();
                held.set(ready.as_slice().iter().map(Changes::cost).sum());
            }
        })
    }
}

fn pull(source: &mut Source) -> impl Iterator<Item = Result<Changes>> {
    iter::from_fn(|| source().transpose())
}

fn drain(source: &mut Source, held: &mut Held) -> Result<Vec<Changes>> {
    pull(source).inspect(|changes| held.add(changes.as_ref().map_or(0, Changes::cost))).collect()
}

fn just(changes: Changes) -> Source {
    let mut changes = (changes.rows() > 0).then_some(changes);
    Box::new(move || Ok(changes.take()))
}
