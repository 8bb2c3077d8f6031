//! The end of a template: turns its changes into a [`Delta`] for each binding and commit.

use std::cmp::Ordering;
use std::sync::Arc;

use hashbrown::HashMap;
use tidewatch_plan::LivePlan;
use tidewatch_types::budget::{self, Held};
use tidewatch_types::row;

use crate::bag::{Bag, Entry, compare};
use crate::changes::Changes;
use crate::delta::{Change, Delta, DeltaBuilder, Record};
use crate::live::BindingId;
use crate::live::audiences::Audiences;

pub(crate) struct Sink {
    plan: Arc<LivePlan>,
    /// Each binding's whole result, unless the plan can find that cheaply in the tables. An entry is a [`Record`], and
    /// then where its key starts.
    results: Option<HashMap<BindingId, Bag>>,
}

/// A changed row, whose record is in a buffer shared by the step's.
#[derive(Clone, Copy)]
struct Version {
    commit: u64,
    /// A binding's id, or an audience's number.
    addressee: i64,
    /// The start of its key, by which most are sorted.
    rank: u64,
    start: usize,
    length: u32,
    key_start: u32,
    row_start: u32,
    weight: i64,
    /// Whether it has the key of the one before it in its delta.
    is_repeat: bool,
}

/// A binding, and the place of one of its changes among a commit's. It is one number, so that it sorts quickly.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Due(u64);

/// What some changes have come to. Other bindings of their audiences mostly have just the same ones.
#[derive(Clone)]
struct Made<'a> {
    changes: &'a [Due],
    rows: usize,
    delta: Delta,
}

/// A row's weight may be in the billions, and a delta has it once for each copy.
#[inline]
fn copies_size(record: usize, weight: i64) -> usize {
    (record + 4).saturating_mul(weight.unsigned_abs() as usize)
}

impl Version {
    #[inline]
    fn record<'a>(&self, all: &'a [u8]) -> Record<'a> {
        let bytes = &all[self.start..self.start + self.length as usize];
        Record { bytes, key_start: self.key_start as usize, row_start: self.row_start as usize }
    }

    #[inline]
    fn compare_keys(&self, other: &Self, all: &[u8]) -> Ordering {
        self.rank.cmp(&other.rank).then_with(|| self.record(all).key().cmp(other.record(all).key()))
    }
}

impl Due {
    /// In order of binding, and then as they came.
    fn all(versions: &[Version], audiences: &Audiences, held: &mut Held) -> Vec<Self> {
        let count = versions.iter().map(|version| audiences.bindings(version.addressee).len()).sum();
        held.add(count * size_of::<Self>());
        let mut all = Vec::with_capacity(count);
        for (place, version) in (0..).zip(versions) {
            all.extend(audiences.bindings(version.addressee).map(|binding| Self(u64::from(binding.0) << 32 | place)));
        }
        all.sort_unstable();
        all
    }

    fn binding(self) -> BindingId {
        BindingId((self.0 >> 32) as u32)
    }

    fn place(self) -> usize {
        self.0 as u32 as usize
    }
}

impl Made<'_> {
    fn is_of(&self, changes: &[Due]) -> bool {
        self.changes.iter().map(|it| it.place()).eq(changes.iter().map(|it| it.place()))
    }
}

/// Adds what the changes to one key come to.
#[inline]
fn add_net(versions: &mut [Version], all: &[u8], net: &mut Vec<Version>) {
    let (first, bytes) = (net.len(), |version: &Version| version.record(all).bytes);
    // Two are mostly an update, and lie together in any order.
    if versions.len() > 2 {
        versions.sort_unstable_by(|a, b| compare(bytes(a), bytes(b)));
    }
    for copies in versions.chunk_by(|a, b| bytes(a) == bytes(b)) {
        let (weight, is_repeat) = (copies.iter().map(|copy| copy.weight).sum(), net.len() > first);
        net.extend((weight != 0).then_some(Version { weight, is_repeat, ..copies[0] }));
    }
}

impl Sink {
    pub fn new(plan: &Arc<LivePlan>) -> Self {
        Self { plan: plan.clone(), results: plan.snapshot.is_none().then(HashMap::new) }
    }

    /// Takes all of a step's changes, and gives `publish` each commit, binding and delta that they come to. Returns how
    /// many net changes there were.
    pub fn step(
        &mut self,
        input: &[Changes],
        audiences: &Audiences,
        mut publish: Option<impl FnMut(u64, BindingId, Delta)>,
    ) -> usize {
        let ((all, versions), mut held, mut rows) = (self.encode(input), Held::default(), 0);
        let (mut own, mut net, mut delta, mut scratch) = (Vec::new(), Vec::new(), DeltaBuilder::default(), Vec::new());
        for versions in versions.chunk_by(|a, b| a.commit == b.commit) {
            let (commit, due) = (versions[0].commit, Due::all(versions, audiences, &mut held));
            // By the place of their first change.
            let mut made = vec![None::<Made>; if due.len() > versions.len() { versions.len() } else { 0 }];
            for changes in due.chunk_by(|a, b| a.binding() == b.binding()) {
                let (binding, made) = (changes[0].binding(), made.get_mut(changes[0].place()));
                budget::spend(changes.len());
                if let (Some(Some(made)), Some(publish)) = (&made, &mut publish)
                    && self.results.is_none()
                    && made.is_of(changes)
                {
                    held.add(size_of::<(u64, BindingId, Delta)>());
                    rows += made.rows;
                    publish(commit, binding, made.delta.clone());
                    continue;
                }
                own.clear();
                own.extend(changes.iter().map(|change| versions[change.place()]));
                self.consolidate(&mut own, &all, &mut net);
                self.keep(binding, &net, &all, &mut scratch);
                rows += net.len();
                let Some(publish) = publish.as_mut().filter(|_| !net.is_empty()) else { continue };
                held.add(
                    net.iter().map(|it| copies_size(it.length as usize, it.weight)).fold(0, usize::saturating_add),
                );
                net.chunk_by(|_, next| next.is_repeat).for_each(|versions| self.pair(versions, &all, &mut delta));
                let delta = delta.finish();
                made.into_iter().for_each(|made| *made = Some(Made { changes, rows: net.len(), delta: delta.clone() }));
                publish(commit, binding, delta);
            }
        }
        rows
    }

    /// The records end to end, and their changes in order of commit.
    fn encode(&self, input: &[Changes]) -> (Vec<u8>, Vec<Version>) {
        let rows = input.iter().map(Changes::rows).sum();
        let (mut all, mut versions) = (Vec::with_capacity(rows * 32), Vec::with_capacity(rows));
        for Changes { batch, stamps } in input {
            budget::spend(batch.rows);
            for (row, stamp) in stamps.iter().enumerate() {
                let start = all.len();
                let (key_start, row_start) = Record::encode(&self.plan, batch, row, &mut all);
                versions.push(Version {
                    commit: stamp.commit,
                    addressee: batch.columns[0].get(row).as_int().unwrap_or_default(),
                    rank: row::word(&all[start + key_start..start + row_start.min(key_start + 8)]).swap_bytes(),
                    start,
                    length: (all.len() - start) as u32,
                    key_start: key_start as u32,
                    row_start: row_start as u32,
                    weight: stamp.weight,
                    is_repeat: false,
                });
            }
        }
        if !versions.is_sorted_by_key(|version| version.commit) {
            versions.sort_by_key(|version| version.commit);
        }
        (all, versions)
    }

    /// Puts in `net` what one delta's changes come to, with the versions of a row together.
    fn consolidate(&self, changes: &mut Vec<Version>, all: &[u8], net: &mut Vec<Version>) {
        // With nothing to cancel or pair, rows keep their order, as a stream's readers expect.
        if self.plan.identity.is_none() && changes.iter().all(|change| change.weight > 0) {
            return std::mem::swap(changes, net);
        }
        net.clear();
        changes.sort_unstable_by(|a, b| a.compare_keys(b, all));
        changes.chunk_by_mut(|a, b| a.compare_keys(b, all).is_eq()).for_each(|versions| add_net(versions, all, net));
    }

    /// A row with an identity has at most two versions, and those are an update.
    fn pair(&self, versions: &[Version], all: &[u8], delta: &mut DeltaBuilder) {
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

    fn keep(&mut self, binding: BindingId, changes: &[Version], all: &[u8], bytes: &mut Vec<u8>) {
        let Some(results) = &mut self.results else { return };
        let result = results.entry(binding).or_default();
        for change in changes {
            change.record(all).bytes.clone_into(bytes);
            bytes.extend(change.key_start.to_le_bytes());
            result.add(Entry { bytes, split: change.row_start as usize, weight: change.weight });
        }
        if result.is_empty() {
            results.remove(&binding);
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
