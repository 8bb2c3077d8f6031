//! The workers, and the timely loop that takes each step through its stages.
//!
//! A time is a step's number and a stage. A worker holds a capability for the earliest stage in which it has work, and
//! runs that stage once timely says that no parcel for it can still arrive. Stages without work cost nothing.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Arc, Mutex, mpsc};

use tidewatch_types::{Error, Result, SqlState};
use timely::communication::{Allocator, Config, WorkerGuards, initialize};
use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::{DistributorPact, Pipeline};
use timely::dataflow::operators::{Capability, ConnectLoop, Feedback, Operator, Probe};
use timely::dataflow::{InputHandleVec, ProbeHandle};

use super::graph::Graph;
use super::parcel::{Courier, Parcel};
use super::{Report, Step};

/// Times in one step. A plan has fewer operators than this, and so fewer stages.
const STAGES: u64 = 1 << 16;

/// Lives on the first worker's thread, so that a step costs one worker no hand-over at all.
pub struct Dataflow {
    first: Worker,
    others: Vec<Other>,
}

struct Other {
    steps: mpsc::Sender<Arc<Step>>,
    reports: mpsc::Receiver<Report>,
}

/// The workers' threads. They stop once the [`Dataflow`] is dropped.
pub struct Workers(WorkerGuards<()>);

impl Workers {
    pub fn join(self) {
        self.0.join();
    }
}

impl Dataflow {
    /// Starts `count` workers, of which the first runs `drive`.
    pub fn start(count: usize, drive: impl FnOnce(Self) + Send + 'static) -> Result<Workers> {
        type Job = Box<dyn FnOnce(Worker) + Send>;
        let mut jobs: Vec<Option<Job>> = vec![None];
        let mut others = Vec::new();
        for _ in 1..count {
            let ((steps, inbox), (outbox, reports)) = (mpsc::channel(), mpsc::channel());
            others.push(Other { steps, reports });
            jobs.push(Some(Box::new(move |mut worker| {
                _ = inbox.iter().try_for_each(|step| outbox.send(worker.step(step)).ok());
            })));
        }
        jobs[0] = Some(Box::new(move |first| drive(Self { first, others })));

        let jobs = Mutex::new(jobs);
        let workers = initialize(if count > 1 { Config::Process(count) } else { Config::Thread }, move |channels| {
            let job = jobs.lock().ok().and_then(|mut jobs| jobs[channels.index()].take());
            job.expect("each worker has a job")(Worker::new(channels));
        });
        let failed = |cause| Error::new(SqlState::INSUFFICIENT_RESOURCES, format!("could not start workers: {cause}"));
        workers.map(Workers).map_err(failed)
    }

    pub fn step(&mut self, step: Step) -> Report {
        let step = Arc::new(step);
        self.others.iter().for_each(|other| other.steps.send(step.clone()).expect("workers outlive the dataflow"));
        let mut report = self.first.step(step);
        self.others.iter().for_each(|other| report.absorb(other.reports.recv().expect("a worker ends every step")));
        report
    }
}

/// The same operators, all on the caller's thread.
pub struct Local(Graph);

impl Default for Local {
    fn default() -> Self {
        Self(Graph::new(0, 1))
    }
}

impl Local {
    pub fn step(&mut self, step: &Step) -> Report {
        self.0.begin(step);
        while let Some(stage) = self.0.next_stage() {
            self.0.run(stage, step);
        }
        self.0.end(step)
    }
}

struct Worker {
    timely: timely::worker::Worker,
    /// Carries one record for each step, which lends the operator its first capability.
    starts: InputHandleVec<u64, ()>,
    done: ProbeHandle<u64>,
    shared: Rc<RefCell<Shared>>,
}

struct Shared {
    graph: Graph,
    step: Option<Arc<Step>>,
}

impl Worker {
    fn new(channels: Allocator) -> Self {
        let mut timely = timely::worker::Worker::new(timely::WorkerConfig::default(), channels, None);
        let shared = Rc::new(RefCell::new(Shared { graph: Graph::new(timely.index(), timely.peers()), step: None }));
        let (mut starts, done) = (InputHandleVec::new(), ProbeHandle::new());
        timely.dataflow::<u64, _, _>(|scope| {
            let (next_stage, parcels) = scope.feedback::<Parcel>(1);
            let (shared, mut held) = (shared.clone(), None::<Capability<u64>>);
            let exchange = DistributorPact(|_| Courier);
            let stages = starts.to_stream(scope).binary_frontier::<_, CapacityContainerBuilder<Parcel>, _, _, _, _>(
                parcels,
                Pipeline,
                exchange,
                "Stages",
                |_, _| {
                    move |(starts, _), (parcels, arrived), output| {
                        let Shared { graph, step: Some(step) } = &mut *shared.borrow_mut() else { return };
                        let mut hold = |capability: Option<Capability<u64>>| {
                            held = held.take().into_iter().chain(capability).min_by_key(|held| *held.time());
                        };
                        starts.for_each(|time, _| hold(time.retain_least(0)));
                        parcels.for_each(|time, parcel| {
                            hold(time.retain_least(0));
                            graph.receive(std::mem::take(parcel));
                        });
                        while let Some(capability) = &mut held {
                            let at = |stage: u32| *capability.time() / STAGES * STAGES + u64::from(stage);
                            for (stage, mut parcel) in graph.outbox.drain(..) {
                                output.session(&capability.delayed(&at(stage - 1))).give_container(&mut parcel);
                            }
                            let Some((stage, time)) = graph.next_stage().map(|stage| (stage, at(stage))) else {
                                return held = None;
                            };
                            capability.downgrade(&time);
                            // Nothing is sent to the first stage.
                            if stage > 0 && arrived.less_equal(&time) {
                                return;
                            }
                            graph.run(stage, step);
                        }
                    }
                },
            );
            stages.probe_with(&done).connect_loop(next_stage);
        });
        Self { timely, starts, done, shared }
    }

    fn step(&mut self, step: Arc<Step>) -> Report {
        {
            let mut shared = self.shared.borrow_mut();
            shared.graph.begin(&step);
            shared.step = Some(step.clone());
        }
        let next = self.starts.time() + STAGES;
        self.starts.send(());
        self.starts.advance_to(next);
        self.timely.step_or_park_while(None, || self.done.less_than(&next));
        let mut shared = self.shared.borrow_mut();
        shared.step = None;
        shared.graph.end(&step)
    }
}
