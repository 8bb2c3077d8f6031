//! Takes each commit's rows through a streaming plan's stages, in order.

use std::sync::Arc;
use std::time::Instant;

use tidewatch_plan::{Figures, Frontier, Gate, Stage, StreamPlan, Timed, Work};
use tidewatch_types::budget::Held;
use tidewatch_types::expr::Context;
use tidewatch_types::{Batch, Error, Result, Row, TableId, Type, Value};

use super::Moment;
use super::durable::Record;
use super::gated::Gated;
use super::timed::Given;
use crate::changes::{Output, cost};
use crate::limits::Gauge;

/// A large commit goes through this many batches at a time, so that what lies between stages stays small.
pub(super) const SLICE: usize = 16;

pub struct Pipeline {
    pub(super) plan: Arc<StreamPlan>,
    pub(super) context: Context,
    /// One for each stage, or none at all if the plan has no state.
    pub(super) gated: Vec<Option<Gated>>,
    /// As the last step left them.
    pub(super) watermarks: Vec<(TableId, i64)>,
    /// If set, a row that cannot be computed is added here. Otherwise it fails the step, and the pipeline is of no more use.
    pub rejected: Option<Vec<Rejected>>,
    /// If set, each step adds what [`restore`](Self::restore) needs to redo it.
    pub record: Option<Record>,
    /// If there is one for each stage, each step adds its rows and time.
    pub figures: Vec<Figures>,
    gauge: Gauge,
}

pub struct Rejected {
    pub error: Error,
    /// What was known of the row at the stage where it failed, if anything.
    pub row: Option<(Vec<Type>, Row)>,
}

/// What a stage gives in one step.
#[derive(Default)]
pub(super) struct Made {
    pub rows: Vec<Batch>,
    /// Those of each batch, if it has gathered any.
    pub partners: Vec<Vec<Batch>>,
}

impl Pipeline {
    /// `timed` is an output whose [frontier](Self::frontier) will be asked for.
    pub fn new(plan: Arc<StreamPlan>, parameters: Vec<Value<'static>>, timed: Option<usize>) -> Result<Self> {
        let context = Context { parameters, ..Context::default() };
        let (mut gated, mut frontiers) = (Vec::new(), Vec::from_iter(timed.and_then(|at| plan.frontiers[at].as_ref())));
        for Stage { inputs, work, output } in plan.stages.iter().filter(|_| plan.has_state()) {
            let Work::Timed(spec, gates) = work else {
                gated.push(None);
                continue;
            };
            let inputs: Vec<_> = inputs.iter().map(|&input| &plan.stages[input].output).collect();
            gated.push(Some(Gated::new(spec, &inputs, output, &context)?));
            frontiers
                .extend(gates.iter().flat_map(|gate| gate.late.iter().map(|late| &late.1).chain([&gate.frontier])));
        }
        for frontier in frontiers {
            frontier.walk(&mut |part| {
                if let Frontier::Held { stage, port, column } = *part {
                    gated[stage].iter_mut().for_each(|gated| gated.track(port, column));
                }
            });
        }
        Ok(Self {
            plan,
            context,
            gated,
            watermarks: Vec::new(),
            rejected: None,
            record: None,
            figures: Vec::new(),
            gauge: Gauge::default(),
        })
    }

    pub fn plan(&self) -> &Arc<StreamPlan> {
        &self.plan
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Takes one commit's rows for each [source](StreamPlan::sources), and gives the rows that are now final.
    pub fn step(&mut self, sources: Vec<Vec<Batch>>, moment: Moment<'_>) -> Result<Vec<Batch>> {
        self.step_through(self.plan.stages.len(), sources, moment)
    }

    /// Like [`step`](Self::step), for a commit whose results nobody wants.
    pub fn warm(&mut self, sources: Vec<Vec<Batch>>, moment: Moment<'_>) -> Result<()> {
        let stages = self.gated.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        self.step_through(stages, sources, moment).map(drop)
    }

    fn step_through(&mut self, stages: usize, sources: Vec<Vec<Batch>>, moment: Moment<'_>) -> Result<Vec<Batch>> {
        let (plan, mut results) = (self.plan.clone(), self.catch_up(stages, moment)?);
        let slices = sources.iter().map(|batches| batches.len().div_ceil(SLICE)).max().unwrap_or(0).max(1);
        let mut sources: Vec<_> = sources.into_iter().map(Vec::into_iter).collect();
        self.context.now = moment.now;
        self.stand_at(|stream| (moment.watermarks)(stream)[0]);
        self.note_lateness(&plan);
        // What the stages have made of this slice, with the results of those before.
        let (mut held, mut kept) = (Held::default(), 0);
        let mut clock = (!self.figures.is_empty()).then(Instant::now);
        for slice in 1..=slices {
            if slice == slices {
                self.stand_at(|stream| (moment.watermarks)(stream)[1]);
            }
            let (mut made, mut sources) = (Vec::<Made>::with_capacity(stages), sources.iter_mut());
            for (at, stage) in plan.stages[..stages].iter().enumerate() {
                let rows_in = stage.inputs.iter().map(|&input| count(&made[input].rows)).sum();
                let mut inputs = stage.inputs.iter().map(|&input| std::mem::take(&mut made[input]));
                let mut partners = Vec::new();
                let rows = match &stage.work {
                    Work::Source(_) => sources.next().into_iter().flatten().take(SLICE).collect(),
                    Work::Union => inputs.flat_map(|input| input.rows).collect(),
                    Work::Each(each) => {
                        let types = &plan.stages[stage.inputs[0]].output.types;
                        self.each(each, types, inputs.next().unwrap_or_default(), moment.tables, &mut held)?
                    }
                    Work::Together(whole) => {
                        self.together(whole, inputs.next().unwrap_or_default().rows, moment.tables, &mut held)?
                    }
                    Work::Timed(_, gates) => {
                        let given = self.timed(at, gates, inputs.map(|input| input.rows).collect())?;
                        partners = given.partners;
                        given.rows
                    }
                };
                if let Some(began) = &mut clock {
                    let now = Instant::now();
                    let time = now - std::mem::replace(began, now);
                    self.figures[at] += Figures { rows_in, rows_out: count(&rows), time, bytes: 0 };
                }
                made.push(Made { rows, partners });
            }
            let rows = made.pop().unwrap_or_default().rows;
            kept += rows.iter().map(Batch::size).sum::<usize>();
            results.extend(rows);
            held.try_set(kept)?;
        }
        Ok(results)
    }

    /// Makes up for the commits that had nothing for it. A join would otherwise still hold rows that it has no more use
    /// for, and a late row would find partners that it would not find in a replay.
    fn catch_up(&mut self, stages: usize, moment: Moment<'_>) -> Result<Vec<Batch>> {
        let before = |stream| (moment.watermarks)(stream)[0];
        let is_join = |stage: &Stage| matches!(stage.work, Work::Timed(Timed::Join(_), _));
        let is_behind = self.watermarks.iter().any(|&(stream, known)| known < before(stream));
        if !is_behind || !self.plan.stages.iter().any(is_join) {
            return Ok(Vec::new());
        }
        self.stand_at(before);
        self.step_through(stages, Vec::new(), Moment { watermarks: &|stream| [before(stream); 2], ..moment })
    }

    /// Takes the watermarks to be these, without acting on them.
    pub fn stand_at(&mut self, watermark: impl Fn(TableId) -> i64) {
        self.watermarks.clear();
        self.watermarks.extend(self.plan.sources().map(|source| (source.stream, watermark(source.stream))));
    }

    fn watermark(&self, stream: TableId) -> i64 {
        self.watermarks.iter().find(|(known, _)| *known == stream).map_or(i64::MIN, |(_, watermark)| *watermark)
    }

    fn value(&self, frontier: &Frontier) -> i64 {
        frontier.value(&self.context, &|leaf| match *leaf {
            Frontier::Watermark(stream) => self.watermark(stream),
            Frontier::Held { stage, port, column } => self.gated(stage).least(port, column).unwrap_or(i64::MAX),
            Frontier::Open { stage } => self.gated(stage).open().unwrap_or(i64::MAX),
            _ => unreachable!("it is a leaf"),
        })
    }

    fn gated(&self, stage: usize) -> &Gated {
        self.gated[stage].as_ref().expect("the stage is timed")
    }

    pub(super) fn gated_mut(&mut self, stage: usize) -> &mut Gated {
        self.gated[stage].as_mut().expect("the stage is timed")
    }

    /// Rows are late by the watermarks before their commit. Those may have moved in commits that had nothing for this.
    fn note_lateness(&mut self, plan: &StreamPlan) {
        for (stage, port, gate) in gates(plan) {
            let Some(late) = gate.late.as_ref().map(|(_, frontier)| self.value(frontier)) else { continue };
            let known = &mut self.gated_mut(stage).ports[port].late;
            *known = late.max(*known);
        }
    }

    fn timed(&mut self, stage: usize, gates: &[Gate], mut inputs: Vec<Vec<Batch>>) -> Result<Made> {
        let mut out = Given { rows: Output::new(&self.plan.stages[stage].output), partners: Vec::new() };
        for (port, rows) in inputs.iter_mut().enumerate() {
            self.gated(stage).drop_late(port, &gates[port], rows);
            self.gated_mut(stage).add(port, &gates[port], rows, &mut out);
        }
        for (port, gate) in gates.iter().enumerate() {
            let frontier = self.value(&gate.frontier);
            self.gated_mut(stage).pass(port, frontier, &mut out);
        }
        self.note(stage, &inputs);
        self.gauge
            .follow(inputs.iter().flatten().map(cost).sum(), || self.gated.iter().flatten().map(Gated::size).sum());
        let rows = out.rows.take().into_iter().map(|changes| changes.batch).collect();
        out.rows.failures.into_iter().try_for_each(|failure| self.reject(failure.error, None))?;
        Ok(Made { rows, partners: out.partners })
    }

    /// A value that the output which was named at the start is never again below, except in late rows.
    pub fn frontier(&self, output: usize) -> Option<i64> {
        self.plan.frontiers[output].as_ref().map(|frontier| self.value(frontier))
    }

    /// Gives `wake` streams, each with a watermark at which the pipeline must take a step though no row has come.
    pub fn wakes(&mut self, mut wake: impl FnMut(TableId, i64)) {
        for (stage, port, gate) in gates(&self.plan) {
            let gated = self.gated[stage].as_mut().expect("the stage is timed");
            let is_ahead =
                |(stream, due): &&(TableId, i64)| !self.watermarks.iter().any(|it| it.0 == *stream && it.1 >= *due);
            gated.needs(port, gate, &self.context).iter().filter(is_ahead).for_each(|&(stream, due)| wake(stream, due));
        }
    }

    /// The start of the earliest session that is open, less its gap: a row from then on would have belonged to it.
    pub fn sessions_reach(&self) -> Option<i64> {
        let reach = |(stage, gated): (&Stage, &Option<Gated>)| {
            let Work::Timed(Timed::Sessions { gap, .. }, _) = &stage.work else { return None };
            let Ok(Value::Interval(gap)) = gap.evaluate_constant(&self.context) else { return None };
            Some(gated.as_ref()?.open()?.saturating_sub(gap.micros - 1))
        };
        self.plan.stages.iter().zip(&self.gated).filter_map(reach).min()
    }

    /// About how many bytes it holds.
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.sizes().sum::<usize>()
    }

    /// Likewise for each stage, if it has state.
    pub fn sizes(&self) -> impl Iterator<Item = usize> {
        self.gated.iter().map(|gated| gated.as_ref().map_or(0, Gated::size))
    }

    /// What its state held when that was last measured, which it is whenever it may have grown by much.
    pub fn gauged(&self) -> usize {
        self.gauge.bytes
    }

    /// Measures its state now.
    pub fn gauge(&mut self) -> usize {
        self.gauge.bytes = self.sizes().sum();
        self.gauge.bytes
    }
}

fn count(batches: &[Batch]) -> u64 {
    batches.iter().map(|batch| batch.rows as u64).sum()
}

/// Each gate, with its stage and its port.
fn gates(plan: &StreamPlan) -> impl Iterator<Item = (usize, usize, &Gate)> {
    plan.stages.iter().enumerate().flat_map(|(at, stage)| {
        let gates = if let Work::Timed(_, gates) = &stage.work { &gates[..] } else { &[] };
        gates.iter().enumerate().map(move |(port, gate)| (at, port, gate))
    })
}
