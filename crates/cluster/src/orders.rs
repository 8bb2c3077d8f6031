//! A step as a worker process is given it: without the tables, and with only the changes that some template reads.
//!
//! It is one message that is the same for all processes. After a control step's comes another, with the state of the
//! streaming bindings that start in that process.

use std::io;
use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use tidewatch_dataflow::{
    Arrival, Control, Limits, PackedPipeline, Pipeline, Published, RowChange, Step, StreamChange, Tables, TemplateId,
    Work,
};
use tidewatch_plan::{StreamPlan, TemplatePlan};
use tidewatch_types::{TableId, Value};

use crate::link::encode;
use crate::protocol::Version;
use crate::tables::Line;

/// It is written from references, and read as what they refer to.
#[derive(Serialize, Deserialize)]
enum Order<Rows, Appends, Arrived, Changes> {
    Commits(Vec<(TableId, Rows)>, Vec<(TableId, Appends)>),
    Published(Vec<Moment<Arrived>>),
    Control(Changes),
    Remove(Vec<TemplateId>),
}

#[derive(Serialize, Deserialize)]
struct Moment<Arrived> {
    version: Version,
    commit: u64,
    now: i64,
    watermarks: Vec<(TableId, [i64; 2])>,
    arrivals: Vec<Arrived>,
}

type Received = Order<Vec<RowChange>, Vec<StreamChange>, Arrival, Control>;

/// Each with the place of its binding in the control step.
type Pipelines = Vec<(usize, PackedPipeline)>;

/// What the installed templates read. The server keeps it.
#[derive(Default)]
pub(crate) struct Readers {
    templates: HashMap<TemplateId, TemplatePlan>,
    /// How many live plans read each table or stream, and how many streaming plans each stream.
    live: HashMap<TableId, usize>,
    streaming: HashMap<TableId, usize>,
}

impl Readers {
    /// The message for all processes. None if the step is of commits that concern no template.
    pub fn order(&mut self, step: &Step) -> Option<Vec<u8>> {
        let order = match &step.work {
            Work::Commits(tables, streams) => {
                let tables = Vec::from_iter(tables.iter().filter(|it| self.live.contains_key(it.0)).map(by_id));
                let streams = Vec::from_iter(streams.iter().filter(|it| self.live.contains_key(it.0)).map(by_id));
                (!tables.is_empty() || !streams.is_empty()).then_some(Order::Commits(tables, streams))?
            }
            Work::Published(commits) => Order::Published((1..).zip(commits).map(|it| self.moment(it)).collect()),
            Work::Control(control) => {
                for (id, plan) in &control.install {
                    self.count(plan, 1);
                    self.templates.insert(*id, plan.clone());
                }
                Order::Control(control)
            }
            Work::Remove(templates) => {
                templates.iter().for_each(|id| self.templates.remove(id).iter().for_each(|plan| self.count(plan, -1)));
                Order::Remove(templates.clone())
            }
        };
        Some(encode(&(step.commit, step.limits, order)))
    }

    fn moment<'a>(&self, (version, commit): (Version, &'a Published)) -> Moment<&'a Arrival> {
        let Published { commit, now, watermarks, arrivals, .. } = commit;
        let arrivals = Vec::from_iter(arrivals.iter().filter(|it| self.streaming.contains_key(&it.stream)));
        let streams = self.streaming.keys().filter(|_| !arrivals.is_empty());
        let watermarks = streams.map(|&stream| (stream, watermarks(stream))).collect();
        Moment { version, commit: *commit, now: *now, watermarks, arrivals }
    }

    fn count(&mut self, plan: &TemplatePlan, change: isize) {
        let (counts, read) = match plan {
            TemplatePlan::Live(plan) => (&mut self.live, plan.root.tables()),
            TemplatePlan::Stream(plan) => (&mut self.streaming, plan.sources().map(|source| source.stream).collect()),
        };
        for id in read {
            match counts.get(&id).unwrap_or(&0).saturating_add_signed(change) {
                0 => counts.remove(&id),
                count => counts.insert(id, count),
            };
        }
    }
}

fn by_id<'a, T>((id, changes): (&TableId, &'a T)) -> (TableId, &'a T) {
    (*id, changes)
}

/// Takes out of a control step the pipelines of the bindings whose owners pass a test.
pub(crate) fn take_pipelines(control: &Control, workers: usize, is_there: impl Fn(usize) -> bool) -> Pipelines {
    let own = control.bindings.iter().enumerate().filter(|(_, change)| is_there(change.binding.owner(workers)));
    own.filter_map(|(at, change)| Some((at, change.pipeline.lock().ok()?.take()?.pack()))).collect()
}

/// The tables that a question is about.
pub(crate) fn tables_of(step: &Step, version: Version) -> Option<&dyn Tables> {
    match (&step.work, version.checked_sub(1)) {
        (_, None) => Some(&*step.tables),
        (Work::Published(commits), Some(at)) => Some(&*commits.get(at)?.tables),
        _ => None,
    }
}

/// Makes steps of orders again, in a worker process.
pub(crate) struct Inbox {
    line: Arc<Line>,
    streaming: HashMap<TemplateId, Arc<StreamPlan>>,
}

impl Inbox {
    pub fn new(line: Arc<Line>) -> Self {
        Self { line, streaming: HashMap::default() }
    }

    pub fn next(&mut self) -> io::Result<Step> {
        let (commit, limits, order): (u64, Limits, Received) = self.line.receive()?;
        let work = match order {
            Order::Commits(tables, streams) => {
                Work::Commits(tables.into_iter().collect(), streams.into_iter().collect())
            }
            Order::Published(moments) => Work::Published(moments.into_iter().map(|it| self.published(it)).collect()),
            Order::Control(control) => Work::Control(self.with_pipelines(control)?),
            Order::Remove(templates) => {
                templates.iter().for_each(|id| drop(self.streaming.remove(id)));
                Work::Remove(templates)
            }
        };
        Ok(Step { tables: self.line.tables(0), commit, work, limits })
    }

    fn published(&self, Moment { version, commit, now, watermarks, arrivals }: Moment<Arrival>) -> Published {
        let watermarks = HashMap::from_iter(watermarks);
        let watermarks = Box::new(move |stream| watermarks[&stream]);
        Published { commit, now, tables: self.line.tables(version), watermarks, arrivals }
    }

    fn with_pipelines(&mut self, mut control: Control) -> io::Result<Control> {
        for (id, plan) in &control.install {
            if let TemplatePlan::Stream(plan) = plan {
                self.streaming.insert(*id, plan.clone());
            }
        }
        for (at, packed) in self.line.receive::<Pipelines>()? {
            let change = &mut control.bindings[at];
            let constants = change.constants.values().map(Value::into_owned).collect();
            let pipeline = Pipeline::new(self.streaming[&change.template].clone(), constants, None);
            let pipeline = pipeline.and_then(|pipeline| pipeline.unpack(packed)).map_err(io::Error::other)?;
            change.pipeline = Mutex::new(Some(Box::new(pipeline)));
        }
        Ok(control)
    }
}
