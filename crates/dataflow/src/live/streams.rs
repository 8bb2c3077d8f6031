//! One worker's streaming subscriptions. Each binding is a [`Pipeline`], which takes a step only for a commit that has
//! rows for it, found through a match index, or that brings a watermark which it is waiting for.

use std::collections::BTreeSet;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;
use tidewatch_plan::{Figures, Interest, Source, StreamPlan};
use tidewatch_types::expr::Context;
use tidewatch_types::{Batch, Key, Result, Row, TableId, Value, budget, key, row};

use super::graph::guard;
use super::template::Usage;
use super::{BindingId, Fault, Published, Report, TemplateId};
use crate::limits::Meter;
use crate::match_index::{MatchIndex, Owner, Point, Shape};
use crate::span::{self, Span};
use crate::stream::{Arrival, Moment, Pipeline, pick};
use crate::{Delta, Limits};

/// This few sources each filter a whole batch faster than its rows could be matched.
const FEW_SOURCES: usize = 4;

#[derive(Default)]
pub(super) struct Streams {
    templates: HashMap<TemplateId, Template>,
    bindings: HashMap<BindingId, Binding>,
    indexes: HashMap<TableId, Vec<Index>>,
    /// For each stream, the watermarks that bindings wait for.
    wakes: HashMap<TableId, BTreeSet<(i64, BindingId)>>,
}

struct Template {
    plan: Arc<StreamPlan>,
    /// For each stage, of all its bindings.
    figures: Vec<Figures>,
    /// What their pipelines are [gauged](Pipeline::gauged) to hold.
    held: usize,
    usage: Usage,
}

struct Binding {
    template: TemplateId,
    constants: Row,
    /// Kept only if the plan has state.
    running: Option<Box<Running>>,
}

struct Running {
    pipeline: Pipeline,
    wakes: SmallVec<[(TableId, i64); 2]>,
}

/// The sources that ask about the same columns of a stream.
struct Index {
    shape: Shape,
    interests: MatchIndex,
    owners: HashSet<Owner>,
}

/// For each binding, the rows for each of its sources.
type Inputs = HashMap<BindingId, Vec<Vec<Batch>>>;

impl Streams {
    pub fn install(&mut self, template: TemplateId, plan: &Arc<StreamPlan>) {
        let figures = vec![Figures::default(); plan.stages.len()];
        self.templates.insert(template, Template { plan: plan.clone(), figures, held: 0, usage: Usage::default() });
    }

    pub fn has(&self, template: TemplateId) -> bool {
        self.templates.contains_key(&template)
    }

    pub fn uninstall(&mut self, template: TemplateId) {
        if self.has(template) {
            let bound = self.bindings.iter().filter(|(_, binding)| binding.template == template);
            bound.map(|(id, _)| *id).collect::<Vec<_>>().into_iter().for_each(|id| self.remove(id));
            self.templates.remove(&template);
        }
    }

    /// Starts a binding, or starts it afresh. A plan that has state comes with its `pipeline`.
    pub fn add(&mut self, template: TemplateId, id: BindingId, constants: &Row, pipeline: Option<Box<Pipeline>>) {
        self.remove(id);
        self.template(template).held += pipeline.as_ref().map_or(0, |pipeline| pipeline.gauged());
        let running = pipeline.map(|pipeline| Box::new(Running { pipeline: *pipeline, wakes: SmallVec::new() }));
        self.file(id, template, constants, 1);
        self.bindings.insert(id, Binding { template, constants: constants.clone(), running });
        self.schedule(id);
    }

    pub fn remove(&mut self, id: BindingId) {
        let Some(Binding { template, constants, running }) = self.bindings.remove(&id) else { return };
        self.file(id, template, &constants, -1);
        self.template(template).held -= running.as_ref().map_or(0, |running| running.pipeline.gauged());
        for (stream, due) in running.into_iter().flat_map(|running| running.wakes) {
            self.wakes.entry(stream).or_default().remove(&(due, id));
        }
    }

    fn template(&mut self, id: TemplateId) -> &mut Template {
        self.templates.get_mut(&id).expect("a binding has a template")
    }

    /// Adds a binding's interests to the indexes, or with a negative `weight` takes them out.
    fn file(&mut self, id: BindingId, template: TemplateId, constants: &Row, weight: i64) {
        let context = Context { parameters: parameters(constants), ..Context::default() };
        for (number, Source { stream, interest, .. }) in (0..).zip(self.templates[&template].plan.sources()) {
            // If a constant fails, all rows go to the filter, and that fails in its turn.
            let (shape, keys, span) =
                asked(interest, &context).unwrap_or((Shape { equal: Vec::new(), range: None }, Vec::new(), 0..=0));
            let indexes = self.indexes.entry(*stream).or_default();
            let at = indexes.iter().position(|index| index.shape == shape).unwrap_or_else(|| {
                indexes.push(Index { interests: MatchIndex::new(&shape), shape, owners: HashSet::new() });
                indexes.len() - 1
            });
            let (Index { interests, owners, .. }, owner) = (&mut indexes[at], owner(id, number));
            keys.iter().for_each(|key| _ = interests.add(key, &span, owner, &[], weight));
            _ = if weight > 0 { owners.insert(owner) } else { owners.remove(&owner) };
            indexes.retain(|index| !index.owners.is_empty());
        }
    }

    fn schedule(&mut self, id: BindingId) {
        let Some(running) = self.bindings.get_mut(&id).and_then(|binding| binding.running.as_mut()) else { return };
        let mut wakes = SmallVec::new();
        running.pipeline.wakes(|stream, due| wakes.push((stream, due)));
        if wakes != running.wakes {
            running
                .wakes
                .iter()
                .for_each(|(stream, due)| _ = self.wakes.entry(*stream).or_default().remove(&(*due, id)));
            wakes.iter().for_each(|(stream, due)| _ = self.wakes.entry(*stream).or_default().insert((*due, id)));
            running.wakes = wakes;
        }
    }

    /// For each stream, the first watermark that a binding waits for.
    pub fn wakes(&mut self) -> impl Iterator<Item = (TableId, i64)> {
        self.wakes.retain(|_, wakes| !wakes.is_empty());
        self.wakes.iter().filter_map(|(stream, wakes)| Some((*stream, wakes.first()?.0)))
    }

    pub fn step(&mut self, published: &Published, meter: &Arc<Meter>, limits: &Limits, report: &mut Report) {
        let Published { commit, now, tables, watermarks, arrivals } = published;
        let mut inputs = Inputs::new();
        for arrival in arrivals {
            self.indexes
                .get(&arrival.stream)
                .into_iter()
                .flatten()
                .for_each(|index| self.route(index, arrival, &mut inputs));
            let [_, watermark] = watermarks(arrival.stream);
            let due = self.wakes.get(&arrival.stream).into_iter().flatten().take_while(|(due, _)| *due <= watermark);
            due.for_each(|(_, id)| _ = inputs.entry(*id).or_default());
        }
        let mut clock = meter.now();
        for (id, sources) in inputs {
            // It is gone if its template has just outgrown the limit.
            let Some(binding) = self.bindings.get_mut(&id) else { continue };
            let (template, moment) = (binding.template, Moment { tables, now: *now, watermarks });
            let shared = self.templates.get_mut(&template).expect("a binding has a template");
            let usage = shared.usage.of(*commit);
            meter.turn_to(template, usage.bytes, usage.time, clock);
            let made = guard(|| budget::within(meter.clone(), || shared.step(binding, sources, moment)));
            let began = std::mem::replace(&mut clock, meter.now());
            shared.usage.time += clock - began;
            shared.usage.bytes += made.iter().flatten().map(Batch::size).sum::<usize>();
            if let Err(error) = limits.check_state(shared.held) {
                report.broken.push((template, error));
                self.uninstall(template);
                continue;
            }
            match made {
                Ok(rows) => {
                    report.deltas.extend((!rows.is_empty()).then(|| (*commit, id, Delta::of_inserts(&rows))));
                    self.schedule(id);
                }
                Err(error) => {
                    report.faults.push(Fault { commit: *commit, template, binding: Some(id), error, weight: 1 });
                    self.remove(id);
                }
            }
        }
    }

    fn route(&self, index: &Index, arrival: &Arrival, inputs: &mut Inputs) {
        let mut give = |owner: Owner, first_row, batch: &Batch, rows| {
            let [a, b, c, d, e, f] = owner;
            let (id, number) = (BindingId(u32::from_be_bytes([a, b, c, d])), usize::from(u16::from_be_bytes([e, f])));
            let (plan, sources) = (&self.templates[&self.bindings[&id].template].plan, inputs.entry(id).or_default());
            sources.resize(sources.len().max(number + 1), Vec::new());
            sources[number].extend(plan.sources().nth(number).map(|source| pick(source, first_row, batch, rows)));
        };
        let Shape { equal, range } = &index.shape;
        let (mut hits, mut scratch) = (Vec::new(), Vec::new());
        for (first_row, batch) in arrival.numbered() {
            if index.owners.len() <= FEW_SOURCES || equal.is_empty() && range.is_none() {
                index.owners.iter().for_each(|&owner| give(owner, first_row, batch, None));
                continue;
            }
            hits.clear();
            for row in 0..batch.rows {
                scratch.clear();
                batch.encode_key(row, equal.iter().copied(), &mut scratch);
                let Some(rank) = range.map_or(Some(0), |column| span::rank(&batch.columns[column].get(row))) else {
                    continue;
                };
                index
                    .interests
                    .probe(&Point { key: Key::new(&scratch), rank }, |crowd| hits.push((crowd.owner, row as u32)));
            }
            hits.sort_unstable();
            for hits in hits.chunk_by(|a, b| a.0 == b.0) {
                give(hits[0].0, first_row, batch, Some(hits.iter().map(|(_, row)| *row).collect()));
            }
        }
    }

    /// Reports the sizes and figures of those of these templates that are streaming.
    pub fn measure(&self, templates: &[TemplateId], report: &mut Report) {
        let figures = |id: &TemplateId| Some((*id, (0, self.templates.get(id)?.figures.clone())));
        let mut measured: HashMap<_, _> = templates.iter().filter_map(figures).collect();
        let is_wanted = !measured.is_empty();
        for binding in self.bindings.values().take_while(|_| is_wanted) {
            let Some((size, figures)) = measured.get_mut(&binding.template) else { continue };
            *size += size_of::<(BindingId, Binding)>() + size_of::<Owner>();
            if let Some(running) = &binding.running {
                *size += size_of::<Running>();
                figures.iter_mut().zip(running.pipeline.sizes()).for_each(|(figures, bytes)| figures.bytes += bytes);
            }
        }
        for (id, (size, figures)) in measured {
            report.sizes.push((id, size + figures.iter().map(|figures| figures.bytes).sum::<usize>()));
            report.figures.push((id, figures));
        }
    }
}

impl Template {
    /// Takes one of its bindings through a commit. The pipeline is lent the figures, and gives them back even if it fails.
    fn step(&mut self, binding: &mut Binding, sources: Vec<Vec<Batch>>, moment: Moment<'_>) -> Result<Vec<Batch>> {
        let pipeline = match &mut binding.running {
            Some(running) => &mut running.pipeline,
            None => &mut Pipeline::new(self.plan.clone(), parameters(&binding.constants), None)?,
        };
        let before = pipeline.gauged();
        pipeline.figures = std::mem::take(&mut self.figures);
        let made = guard(|| budget::attempt(|| pipeline.step(sources, moment)));
        self.figures = std::mem::take(&mut pipeline.figures);
        self.held = self.held + pipeline.gauged() - before;
        made
    }
}

fn parameters(constants: &Row) -> Vec<Value<'static>> {
    constants.values().map(Value::into_owned).collect()
}

fn owner(BindingId(id): BindingId, source: u16) -> Owner {
    let ([a, b, c, d], [e, f]) = (id.to_be_bytes(), source.to_be_bytes());
    [a, b, c, d, e, f]
}

/// The columns that a source asks about, each key that it wants, and the ranks within which it does.
fn asked(Interest { equal, list, range }: &Interest, context: &Context) -> Result<(Shape, Vec<Key>, Span)> {
    let columns = equal.iter().chain(list).map(|(column, _)| *column).collect();
    let mut prefix = Vec::new();
    for (_, value) in equal {
        key::encode(&value.evaluate_constant(context)?, &mut prefix);
    }
    let with_member = |member| {
        let mut whole = prefix.clone();
        key::encode(&member, &mut whole);
        Key::new(&whole)
    };
    let mut keys = match list.as_ref().map(|(_, array)| array.evaluate_constant(context)).transpose()? {
        None => vec![Key::new(&prefix)],
        Some(Value::Array(members)) => row::values(&members).map(with_member).collect(),
        Some(_) => Vec::new(),
    };
    keys.sort_unstable();
    keys.dedup();

    let mut ranks = [0, u64::MAX];
    for (rank, end) in ranks.iter_mut().zip(range.iter().flat_map(|(_, ends)| ends)) {
        *rank = end
            .as_ref()
            .map(|end| end.evaluate_constant(context))
            .transpose()?
            .and_then(|it| span::rank(&it))
            .unwrap_or(*rank);
    }
    keys.retain(|_| ranks[0] <= ranks[1]);
    Ok((Shape { equal: columns, range: range.as_ref().map(|(column, _)| *column) }, keys, ranks[0]..=ranks[1]))
}
