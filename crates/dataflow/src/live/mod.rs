//! Keeps templates' results current. One fixed timely dataflow runs plans that arrive as data.
//!
//! Every worker has every template's operators, and holds the state for its share of the keys. A binding lives on one
//! worker, and so do the rows that it matches, until an aggregate, a join or a sort exchanges them by key.

pub(crate) mod audiences;
mod graph;
mod matcher;
mod parcel;
mod runtime;
mod streams;
mod template;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

pub use runtime::{Dataflow, Local};
use serde::{Deserialize, Serialize};
use tidewatch_plan::{Figures, LivePlan, TemplatePlan};
use tidewatch_types::{Batch, BatchBuilder, Error, Row, TableId, Value, key};

use crate::{Arrival, Delta, Limits, Pipeline, Tables};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TemplateId(pub u32);

/// Unique among all templates' bindings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct BindingId(pub u32);

impl BindingId {
    /// Which of `workers` has it, unless its template is recursive. An exchange by id sends its rows to the same one.
    pub fn owner(self, workers: usize) -> usize {
        let mut encoded = Vec::new();
        key::encode(&Value::Int(self.0.into()), &mut encoded);
        parcel::owner(&encoded, workers)
    }
}

pub struct Step {
    /// The tables before the step, and the commit that they are as of.
    pub tables: Arc<dyn Tables>,
    pub commit: u64,
    pub work: Work,
    pub limits: Limits,
}

/// In one step either the tables change or the questions do.
pub enum Work {
    /// Each table's changes and each stream's, in order.
    Commits(HashMap<TableId, Vec<RowChange>>, HashMap<TableId, Vec<StreamChange>>),
    /// Commits that reached streams, for the templates that are streaming.
    Published(Vec<Published>),
    Control(Control),
    /// Takes templates away, with whatever bindings they have.
    Remove(Vec<TemplateId>),
}

#[derive(Serialize, Deserialize)]
pub struct RowChange {
    pub commit: u64,
    pub old: Option<Row>,
    pub new: Option<Row>,
}

/// What one commit did to a stream.
#[derive(Serialize, Deserialize)]
pub struct StreamChange {
    pub commit: u64,
    /// The number of the first new row.
    pub first_row: i64,
    /// The new rows, without their numbers.
    pub batches: Vec<Batch>,
    /// Rows before this ROWTIME are gone, new ones too.
    pub horizon: i64,
}

pub struct Published {
    pub commit: u64,
    pub now: i64,
    /// As the commit left them.
    pub tables: Arc<dyn Tables>,
    /// Any stream's watermark before the commit, and after it.
    pub watermarks: Box<dyn Fn(TableId) -> [i64; 2] + Send + Sync>,
    /// One for each stream that got rows or whose watermark moved.
    pub arrivals: Vec<Arrival>,
}

/// Done in the order of its fields. Every control step also reads the next slice for whatever is still loading.
#[derive(Default, Serialize, Deserialize)]
pub struct Control {
    pub install: Vec<(TemplateId, TemplatePlan)>,
    /// A binding is not removed, nor its id used again, while it is loading.
    pub bindings: Vec<BindingChange>,
    /// Of templates that keep their results, which are those with no snapshot plan.
    pub snapshots: Vec<(TemplateId, BindingId)>,
    /// The templates whose sizes and figures are wanted.
    pub measure: Vec<TemplateId>,
}

#[derive(Serialize, Deserialize)]
pub struct BindingChange {
    pub template: TemplateId,
    pub binding: BindingId,
    pub constants: Row,
    pub added: bool,
    /// What a streaming template that has state starts from. The worker that owns the binding takes it.
    #[serde(skip)]
    pub pipeline: Mutex<Option<Box<Pipeline>>>,
}

/// What came of a step, from all workers and in no order.
#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    /// A commit, a binding whose result it changed, and how. A control step has none.
    pub deltas: Vec<(u64, BindingId, Delta)>,
    pub faults: Vec<Fault>,
    /// Templates whose state can no longer be trusted, and why. They must be removed before the next step.
    pub broken: Vec<(TemplateId, Error)>,
    pub snapshots: Vec<(BindingId, Vec<Delta>)>,
    /// After a control step, the bindings whose rows are still being read, to add them or to remove them. Their results
    /// mean nothing yet. No binding stands for all of the template's.
    pub loading: Vec<(TemplateId, Option<BindingId>)>,
    /// Parts of the measured templates' sizes in bytes.
    pub sizes: Vec<(TemplateId, usize)>,
    /// Likewise parts of their figures, as [`TemplatePlan::lines`] takes them.
    pub figures: Vec<(TemplateId, Vec<Figures>)>,
    /// Watermarks that streaming templates are waiting for. Each stream's first is among them.
    pub wakes: Vec<(TableId, i64)>,
}

/// A change to the number of a result's rows that fail with an error. Faults of one commit may cancel.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Fault {
    pub commit: u64,
    pub template: TemplateId,
    /// None if the rows serve all of the template's bindings.
    pub binding: Option<BindingId>,
    pub error: Error,
    pub weight: i64,
}

impl Report {
    pub fn absorb(&mut self, other: Self) {
        self.deltas.extend(other.deltas);
        self.faults.extend(other.faults);
        self.broken.extend(other.broken);
        self.snapshots.extend(other.snapshots);
        self.loading.extend(other.loading);
        self.sizes.extend(other.sizes);
        self.figures.extend(other.figures);
        self.wakes.extend(other.wakes);
    }
}

/// Rows of a template's relation of bindings.
pub(crate) fn binding_rows<'a>(plan: &LivePlan, bindings: impl Iterator<Item = (BindingId, &'a Row)>) -> Batch {
    let mut rows = BatchBuilder::new(plan.binding.iter().copied(), bindings.size_hint().0);
    for (BindingId(id), constants) in bindings {
        rows.push_values(std::iter::once(Value::Int(id.into())).chain(constants.values()));
    }
    rows.finish()
}
