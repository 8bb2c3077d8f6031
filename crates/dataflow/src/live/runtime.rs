//! The workers, and the timely loop that takes each step through its stages.
//!
//! A time is a step's number and a stage. A worker holds a capability for the earliest stage in which it has work, and
//! runs that stage once timely says that no parcel for it can still arrive. Stages without work cost nothing.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use tidewatch_types::{Error, Result, SqlState};
use timely::communication::allocator::ProcessBuilder;
use timely::communication::{Allocator, Hooks};
use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::{DistributorPact, Pipeline};
use timely::dataflow::operators::{Capability, ConnectLoop, Feedback, Operator, Probe};
use timely::dataflow::{InputHandleVec, ProbeHandle};

use super::graph::Graph;
use super::parcel::{Courier, Posted};
use super::{Report, Step};

/// Times in one step. A plan has fewer operators than this, and so fewer stages.
const STAGES: u64 = 1 << 16;

/// One process's workers. The first runs on the caller's thread, so that a step costs one worker no hand-over at all.
pub struct Dataflow {
    first: First,
    others: Vec<Other>,
}

enum First {
    /// With no other to wait for, it need not track progress.
    Alone(Box<Local>),
    Among(Box<Worker>),
}

struct Other {
    steps: mpsc::Sender<Arc<Step>>,
    reports: mpsc::Receiver<Report>,
    thread: JoinHandle<()>,
}

impl Dataflow {
    /// Starts `count` workers, all in this process.
    pub fn new(count: usize) -> Result<Self> {
        if count <= 1 {
            return Ok(Self { first: First::Alone(Box::default()), others: Vec::new() });
        }
        let channels = ProcessBuilder::new_typed_vector(count, Hooks::default().refill, None);
        Self::among(channels.into_iter().map(|it| || Allocator::Process(it.build())), &Arc::default())
    }

    /// Starts a worker on each of `channels`, which may lead to other processes. Those must be given the same steps.
    /// Once one is lost, `is_halted` must be set and the channels closed, which wakes the workers.
    pub fn among(
        channels: impl IntoIterator<Item: FnOnce() -> Allocator + Send + 'static>,
        is_halted: &Arc<AtomicBool>,
    ) -> Result<Self> {
        let mut channels = channels.into_iter();
        let first = channels.next().expect("a process has a worker");
        let others = channels.map(|channels| {
            let ((steps, inbox), (outbox, reports), is_halted) = (mpsc::channel(), mpsc::channel(), is_halted.clone());
            let thread = thread::Builder::new().name("worker".into()).spawn(move || {
                let mut worker = Worker::new(channels(), is_halted);
                _ = inbox.iter().try_for_each(|step| outbox.send(worker.step(step)?).ok());
            });
            Ok(Other { steps, reports, thread: thread.map_err(not_started)? })
        });
        let others = others.collect::<Result<_>>()?;
        Ok(Self { first: First::Among(Box::new(Worker::new(first(), is_halted.clone()))), others })
    }

    /// What came of a step in this process. None if the dataflow has been halted, after which it is of no use.
    pub fn step(&mut self, step: Arc<Step>) -> Option<Report> {
        self.others.iter().for_each(|other| _ = other.steps.send(step.clone()));
        let mut report = match &mut self.first {
            First::Alone(local) => local.step(&step),
            First::Among(worker) => worker.step(step)?,
        };
        for other in &self.others {
            report.absorb(other.reports.recv().ok()?);
        }
        Some(report)
    }
}

/// Returns once all the state has been freed.
impl Drop for Dataflow {
    fn drop(&mut self) {
        let threads: Vec<_> = self.others.drain(..).map(|other| other.thread).collect();
        // After a panic the others may be waiting for this worker.
        threads.into_iter().filter(|_| !thread::panicking()).for_each(|thread| _ = thread.join());
    }
}

fn not_started(cause: impl std::fmt::Display) -> Error {
    Error::new(SqlState::INSUFFICIENT_RESOURCES, format!("could not start workers: {cause}"))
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
    is_halted: Arc<AtomicBool>,
}

struct Shared {
    graph: Graph,
    step: Option<Arc<Step>>,
}

impl Worker {
    fn new(channels: Allocator, is_halted: Arc<AtomicBool>) -> Self {
        // Without a timer a worker never sleeps, and spins while it waits for the others.
        let timer = Some(Instant::now());
        let mut timely = timely::worker::Worker::new(timely::WorkerConfig::default(), channels, timer);
        let shared = Rc::new(RefCell::new(Shared { graph: Graph::new(timely.index(), timely.peers()), step: None }));
        let (mut starts, done) = (InputHandleVec::new(), ProbeHandle::new());
        timely.dataflow::<u64, _, _>(|scope| {
            let (next_stage, parcels) = scope.feedback::<Posted>(1);
            let (shared, is_halted, mut held) = (shared.clone(), is_halted.clone(), None::<Capability<u64>>);
            let exchange = DistributorPact(|_| Courier);
            let stages = starts.to_stream(scope).binary_frontier::<_, CapacityContainerBuilder<Posted>, _, _, _, _>(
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
                            graph.receive(std::mem::take(parcel).0);
                        });
                        while let Some(capability) = &mut held {
                            let at = |stage: u32| *capability.time() / STAGES * STAGES + u64::from(stage);
                            for (stage, parcel) in graph.outbox.drain(..) {
                                let time = capability.delayed(&at(stage - 1));
                                output.session(&time).give_container(&mut Posted::from(parcel));
                            }
                            let Some((stage, time)) = graph.next_stage().map(|stage| (stage, at(stage))) else {
                                return held = None;
                            };
                            capability.downgrade(&time);
                            // Nothing is sent to the first stage. After a halt, a stage's input may be incomplete.
                            if stage > 0 && arrived.less_equal(&time) || is_halted.load(Ordering::Acquire) {
                                return;
                            }
                            graph.run(stage, step);
                        }
                    }
                },
            );
            stages.probe_with(&done).connect_loop(next_stage);
        });
        Self { timely, starts, done, shared, is_halted }
    }

    fn step(&mut self, step: Arc<Step>) -> Option<Report> {
        let is_running = || !self.is_halted.load(Ordering::Acquire);
        is_running().then_some(())?;
        {
            let mut shared = self.shared.borrow_mut();
            shared.graph.begin(&step);
            shared.step = Some(step.clone());
        }
        let next = self.starts.time() + STAGES;
        self.starts.send(());
        self.starts.advance_to(next);
        self.timely.step_or_park_while(None, || self.done.less_than(&next) && is_running());
        let mut shared = self.shared.borrow_mut();
        shared.step = None;
        is_running().then(|| shared.graph.end(&step))
    }
}
