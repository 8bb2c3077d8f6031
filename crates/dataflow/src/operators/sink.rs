//! The end of a template: turns its changes into a [`Delta`] for each binding and commit.

use std::sync::Arc;

use hashbrown::HashMap;
use tidewatch_plan::LivePlan;
use tidewatch_types::budget::{self, Held};

use crate::bag::{Bag, Entry, compare};
use crate::changes::Changes;
use crate::delta::{Change, Delta, DeltaBuilder, Record};
use crate::live::BindingId;

pub(crate) struct Sink {
    plan: Arc<LivePlan>,
    /// Each binding's whole result, unless the plan can find that cheaply in the tables. An entry is a [`Record`], and
    /// then where its key starts.
    results: Option<HashMap<BindingId, Bag>>,
}

/// A change, whose record is in a buffer shared by the step's.
#[derive(Clone, Copy)]
struct Pending {
    commit: u64,
    binding: BindingId,
    start: usize,
    length: u32,
    key_start: u32,
    row_start: u32,
    weight: i64,
    /// Whether it has the key of the change before it in its delta.
    is_version: bool,
}

/// A row's weight may be in the billions, and a delta has it once for each copy.
#[inline]
fn copies_size(record: usize, weight: i64) -> usize {
    (record + 4).saturating_mul(weight.unsigned_abs() as usize)
}

impl Pending {
    /// Whether both go in one delta.
    fn is_beside(&self, other: &Self) -> bool {
        (self.commit, self.binding) == (other.commit, other.binding)
    }

    fn record<'a>(&self, all: &'a [u8]) -> Record<'a> {
        let bytes = &all[self.start..self.start + self.length as usize];
        Record { bytes, key_start: self.key_start as usize, row_start: self.row_start as usize }
    }
}

/// A stable sort by commit and binding. It sorts only a number for each run of changes that are together already.
fn by_delta(mut pending: Vec<Pending>) -> Vec<Pending> {
    if pending.is_sorted_by_key(|change| (change.commit, change.binding)) {
        return pending;
    }
    pending.sort_by_key(|change| change.commit);
    let (mut sorted, mut runs) = (Vec::with_capacity(pending.len()), Vec::new());
    for changes in pending.chunk_by(|a, b| a.commit == b.commit) {
        let starts = (0..changes.len()).filter(|&at| at == 0 || changes[at - 1].binding != changes[at].binding);
        runs.extend(starts.map(|at| u64::from(changes[at].binding.0) << 32 | at as u64));
        runs.sort_unstable();
        for run in runs.drain(..).map(|run| &changes[run as u32 as usize..]) {
            sorted.extend(run.iter().take_while(|change| change.binding == run[0].binding));
        }
    }
    sorted
}

/// Adds what the changes to one key come to.
#[inline]
fn add_net(versions: &mut [Pending], all: &[u8], net: &mut Vec<Pending>) {
    let (first, bytes) = (net.len(), |version: &Pending| version.record(all).bytes);
    // Two are mostly an update, and lie together in any order.
    if versions.len() > 2 {
        versions.sort_unstable_by(|a, b| compare(bytes(a), bytes(b)));
    }
    for copies in versions.chunk_by(|a, b| bytes(a) == bytes(b)) {
        let (weight, is_version) = (copies.iter().map(|copy| copy.weight).sum(), net.len() > first);
        net.extend((weight != 0).then_some(Pending { weight, is_version, ..copies[0] }));
    }
}

impl Sink {
    pub fn new(plan: &Arc<LivePlan>) -> Self {
        Self { plan: plan.clone(), results: plan.snapshot.is_none().then(HashMap::new) }
    }

    /// Takes all of a step's changes, and gives `publish` each commit, binding and delta that they come to. Returns how
    /// many net changes there were.
    pub fn step(&mut self, input: &[Changes], mut publish: Option<impl FnMut(u64, BindingId, Delta)>) -> usize {
        let ((all, pending), mut held) = (self.consolidate(input), Held::default());
        let (mut delta, mut last, mut scratch) = (DeltaBuilder::default(), None, Vec::new());
        for changes in pending.chunk_by(Pending::is_beside) {
            self.keep(changes, &all, &mut scratch);
            if let Some(publish) = &mut publish {
                held.add(
                    changes.iter().map(|it| copies_size(it.length as usize, it.weight)).fold(0, usize::saturating_add),
                );
                changes.chunk_by(|_, next| next.is_version).for_each(|versions| self.pair(versions, &all, &mut delta));
                publish(changes[0].commit, changes[0].binding, delta.finish_after(&mut last));
            }
        }
        pending.len()
    }

    /// The net changes, in order of commit and binding, with the versions of a row together.
    fn consolidate(&self, input: &[Changes]) -> (Vec<u8>, Vec<Pending>) {
        let rows = input.iter().map(Changes::rows).sum();
        let (mut all, mut pending) = (Vec::with_capacity(rows * 32), Vec::with_capacity(rows));
        for Changes { batch, stamps } in input {
            budget::spend(batch.rows);
            for (row, stamp) in stamps.iter().enumerate() {
                let start = all.len();
                let (key_start, row_start) = Record::encode(&self.plan, batch, row, &mut all);
                pending.push(Pending {
                    commit: stamp.commit,
                    binding: BindingId(batch.columns[0].get(row).as_int().unwrap_or_default() as u32),
                    start,
                    length: (all.len() - start) as u32,
                    key_start: key_start as u32,
                    row_start: row_start as u32,
                    weight: stamp.weight,
                    is_version: false,
                });
            }
        }
        let mut pending = by_delta(pending);
        // With nothing to cancel or pair, rows keep their order, as a stream's readers expect.
        if self.plan.identity.is_none() && pending.iter().all(|change| change.weight > 0) {
            return (all, pending);
        }
        let mut net = Vec::with_capacity(pending.len());
        for changes in pending.chunk_by_mut(Pending::is_beside) {
            changes.sort_unstable_by(|a, b| compare(a.record(&all).key(), b.record(&all).key()));
            for versions in changes.chunk_by_mut(|a, b| compare(a.record(&all).key(), b.record(&all).key()).is_eq()) {
                add_net(versions, &all, &mut net);
            }
        }
        (all, net)
    }

    /// A row with an identity has at most two versions, and those are an update.
    fn pair(&self, versions: &[Pending], all: &[u8], delta: &mut DeltaBuilder) {
        if let [a, b] = versions
            && self.plan.identity.is_some()
        {
            let (old, new) = if a.weight < 0 { (a, b) } else { (b, a) };
            return delta.push(Change { old: Some(old.record(all).row()), ..new.record(all).insert(&self.plan) });
        }
        for version in versions {
            let insert = version.record(all).insert(&self.plan);
            let change = if version.weight > 0 { insert } else { Change { old: insert.new, new: None, ..insert } };
            (0..version.weight.abs()).for_each(|_| delta.push(change));
        }
    }

    fn keep(&mut self, changes: &[Pending], all: &[u8], bytes: &mut Vec<u8>) {
        let Some(results) = &mut self.results else { return };
        let result = results.entry(changes[0].binding).or_default();
        for change in changes {
            change.record(all).bytes.clone_into(bytes);
            bytes.extend(change.key_start.to_le_bytes());
            result.add(Entry { bytes, split: change.row_start as usize, weight: change.weight });
        }
        if result.is_empty() {
            results.remove(&changes[0].binding);
        }
    }

    /// A kept result, in order and in at least one part.
    pub fn snapshot(&self, binding: BindingId) -> Vec<Delta> {
        let (mut parts, mut part, mut held) = (Vec::new(), DeltaBuilder::default(), Held::default());
        for entry in self.results.iter().filter_map(|results| results.get(&binding)).flat_map(Bag::iter) {
            let (bytes, key_start) = entry.bytes.split_last_chunk().expect("an entry ends with where its key starts");
            let record = Record { bytes, key_start: u32::from_le_bytes(*key_start) as usize, row_start: entry.split };
            held.add(copies_size(bytes.len(), entry.weight));
            for _ in 0..entry.weight {
                parts.extend((part.size() >= DeltaBuilder::PART).then(|| part.finish()));
                part.push(record.insert(&self.plan));
            }
        }
        parts.push(part.finish());
        parts
    }

    pub fn size(&self) -> usize {
        let size =
            |results: &HashMap<_, Bag>| results.allocation_size() + results.values().map(Bag::size).sum::<usize>();
        self.results.as_ref().map_or(0, size)
    }
}
