//! What the jobs do with differential dataflow: one worker on the caller's thread, with no logging.

use std::cell::RefCell;
use std::rc::Rc;

use differential_dataflow::difference::{IsZero, Semigroup};
use differential_dataflow::{Data, VecCollection};
use serde::{Deserialize, Serialize};
use timely::WorkerConfig;
use timely::communication::Allocator;
use timely::dataflow::ProbeHandle;
use timely::worker::Worker;

use crate::race::Changes;

pub type Time = u32;

pub fn worker() -> Worker {
    Worker::new(WorkerConfig::default(), Allocator::Thread(Default::default()), None)
}

/// The end of a dataflow.
#[derive(Default)]
pub struct Output<const N: usize> {
    probe: ProbeHandle<Time>,
    changes: Rc<RefCell<Changes<N>>>,
}

impl<const N: usize> Output<N> {
    pub fn attach<D: Data>(&self, rows: VecCollection<'_, Time, D, i64>, integers: impl Fn(&D) -> [i64; N] + 'static) {
        let changes = self.changes.clone();
        let noted = rows.inspect(move |(row, _, copies)| changes.borrow_mut().push((integers(row), *copies)));
        noted.probe_with(&self.probe);
    }

    /// Works until all changes before `time` are here.
    pub fn complete(&self, worker: &mut Worker, time: Time) {
        worker.step_while(|| self.probe.less_than(&time));
    }

    pub fn take(&self) -> Changes<N> {
        self.changes.take()
    }
}

/// A difference that adds up to the greatest. Where rows are never retracted, it finds a maximum without keeping them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Max<T>(pub T);

impl<T> IsZero for Max<T> {
    fn is_zero(&self) -> bool {
        false
    }
}

impl<T: Copy + Ord> Semigroup for Max<T> {
    fn plus_equals(&mut self, other: &Self) {
        self.0 = self.0.max(other.0);
    }
}
