//! The templates that are running, and their bindings: each distinct row of constants that someone has asked with.
//!
//! A binding outlives its last subscriber by [`LINGER`], so that the subscriber can resume. A template goes with its
//! last binding. Whatever the dataflow must be told of that is collected in [`Bindings::control`].

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::hash::BuildHasher;
use std::ops::{Index, IndexMut};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use hashbrown::{DefaultHashBuilder, HashTable};
use smallvec::SmallVec;
use tidewatch_dataflow::{BindingChange, BindingId, Control, Fault, Pipeline, TemplateId};
use tidewatch_types::{Error, Row};

use super::audience::Subscriber;
use super::history::Link;
use super::template::Template;

const LINGER: Duration = Duration::from_secs(5 * 60);
/// Past this many bindings without subscribers, the oldest go early.
const MOST_LINGERING: usize = 1 << 20;
/// How many bindings go in one step, so that others' changes keep flowing.
const EXPIRED_AT_ONCE: usize = 1024;

pub(super) struct Binding {
    pub template: TemplateId,
    pub constants: Row,
    pub subscribers: SmallVec<[Subscriber; 2]>,
    /// From this commit on its changes have been recorded. [`Binding::UNRECORDED`] if they are not.
    pub since: u64,
    pub latest: Link,
    /// Its turn in the line of lingering bindings, or zero if it is in use.
    turn: u32,
}

impl Binding {
    pub const UNRECORDED: u64 = u64::MAX;
}

pub(super) struct Running {
    pub template: Arc<Template>,
    pub bindings: HashTable<BindingId>,
    /// The errors in its results, if it keeps results, each with the number of rows that raise it.
    errors: HashMap<Option<BindingId>, BTreeMap<Error, i64>>,
}

#[derive(Default)]
pub(super) struct Bindings {
    pub templates: HashMap<TemplateId, Running>,
    /// How many of them are streaming.
    pub streaming: usize,
    /// What the next control step has to do.
    pub control: Control,
    /// Templates that are gone from here, and not yet from the dataflow.
    pub removed: Vec<TemplateId>,
    /// The last changes of bindings that are gone from here, and not yet from the history.
    pub forgotten: Vec<Link>,
    slots: Vec<Option<Binding>>,
    free: Vec<BindingId>,
    hasher: DefaultHashBuilder,
    lingering: VecDeque<(Instant, BindingId, u32)>,
    last_turn: u32,
    /// Removed, but perhaps still in the dataflow.
    leaving: Vec<(TemplateId, BindingId)>,
    loading: HashSet<(TemplateId, Option<BindingId>)>,
}

impl Bindings {
    pub fn get_mut(&mut self, id: BindingId) -> Option<&mut Binding> {
        self.slots.get_mut(id.0 as usize)?.as_mut()
    }

    /// Starts to bring a binding into the processor's cache, so that the waits for many overlap.
    #[inline]
    pub fn touch(&self, id: BindingId) {
        let binding = self.slots.get(id.0 as usize).and_then(Option::as_ref);
        std::hint::black_box(binding.map(|it| (it.since, it.subscribers.len())));
    }

    pub fn find(&self, template: TemplateId, constants: &Row) -> Option<BindingId> {
        let bindings = &self.templates.get(&template)?.bindings;
        bindings.find(self.hasher.hash_one(constants), |&id| self[id].constants == *constants).copied()
    }

    /// Finds or makes a binding, which stays until it is [released](Self::release).
    pub fn acquire(&mut self, template: &Arc<Template>, constants: &Row) -> BindingId {
        if let Some(id) = self.find(template.id, constants) {
            self[id].turn = 0;
            return id;
        }
        let id = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            BindingId(self.slots.len() as u32 - 1)
        });
        self.slots[id.0 as usize] = Some(Binding {
            template: template.id,
            constants: constants.clone(),
            subscribers: SmallVec::new(),
            since: Binding::UNRECORDED,
            latest: Link::default(),
            turn: 0,
        });
        let running = self.templates.entry(template.id).or_insert_with(|| {
            self.streaming += usize::from(template.plan.as_live().is_none());
            self.control.install.push((template.id, template.plan.clone()));
            Running { template: template.clone(), bindings: HashTable::new(), errors: HashMap::default() }
        });
        let hash =
            |id: &BindingId| self.slots[id.0 as usize].as_ref().map_or(0, |b| self.hasher.hash_one(&b.constants));
        running.bindings.insert_unique(hash(&id), id, hash);
        let (template, constants) = (template.id, constants.clone());
        self.control.bindings.push(BindingChange {
            template,
            binding: id,
            constants,
            added: true,
            pipeline: Mutex::default(),
        });
        id
    }

    /// Has a streaming binding go on from the state of `pipeline`.
    pub fn restart(&mut self, binding: BindingId, pipeline: Option<Pipeline>) {
        let (template, constants, pipeline) =
            (self[binding].template, self[binding].constants.clone(), pipeline.map(Box::new));
        self.control.bindings.push(BindingChange {
            template,
            binding,
            constants,
            added: true,
            pipeline: Mutex::new(pipeline),
        });
    }

    /// Starts a binding's last minutes, unless it has subscribers.
    pub fn release(&mut self, id: BindingId) {
        if let Some(turn) = self.take_turn(id) {
            self.lingering.push_back((Instant::now() + LINGER, id, turn));
        }
    }

    /// Has a binding go at once, unless it has subscribers.
    pub fn evict(&mut self, id: BindingId) {
        if let Some(turn) = self.take_turn(id) {
            self.lingering.push_front((Instant::now(), id, turn));
        }
    }

    fn take_turn(&mut self, id: BindingId) -> Option<u32> {
        let turn = self.last_turn.checked_add(1).unwrap_or(1);
        self.get_mut(id).filter(|binding| binding.subscribers.is_empty())?.turn = turn;
        self.last_turn = turn;
        Some(turn)
    }

    /// Removes bindings whose time is up. One that is `awaited` stays.
    pub fn expire(&mut self, now: Instant, awaited: impl Fn(BindingId) -> bool) {
        for _ in 0..EXPIRED_AT_ONCE {
            let crowded = self.lingering.len() > MOST_LINGERING;
            let Some((_, id, turn)) = self.lingering.pop_front_if(|(due, ..)| crowded || *due <= now) else { return };
            if self.get_mut(id).is_none_or(|binding| binding.turn != turn) || awaited(id) {
                continue;
            }
            if self.is_loading(id) {
                self.release(id);
                continue;
            }
            let Binding { template, constants, latest, .. } =
                self.slots[id.0 as usize].take().expect("it was just seen");
            self.forgotten.push(latest);
            let bindings = &mut self.templates.get_mut(&template).expect("a binding has a template").bindings;
            if let Ok(entry) = bindings.find_entry(self.hasher.hash_one(&constants), |&other| other == id) {
                entry.remove();
            }
            self.control.bindings.push(BindingChange {
                template,
                binding: id,
                constants,
                added: false,
                pipeline: Mutex::default(),
            });
            self.leaving.push((template, id));
        }
    }

    /// Gives back the room that a crowd of bindings needed, once most of them have gone.
    pub fn shrink(&mut self) {
        if self.lingering.len() >= self.lingering.capacity() / 4 || self.lingering.capacity() < EXPIRED_AT_ONCE {
            return;
        }
        let Self { slots, hasher, leaving, .. } = self;
        let leaving = leaving.iter().map(|(_, id)| id.0 as usize).max();
        let used = slots.iter().rposition(Option::is_some).max(leaving).map_or(0, |last| last + 1);
        slots.truncate(used);
        slots.shrink_to_fit();
        let hash = |id: &BindingId| slots[id.0 as usize].as_ref().map_or(0, |it| hasher.hash_one(&it.constants));
        self.templates.values_mut().for_each(|running| running.bindings.shrink_to_fit(hash));
        self.free.retain(|id| (id.0 as usize) < used);
        // The lowest are used first, so that the highest can go next time.
        self.free.sort_unstable_by_key(|id| Reverse(id.0));
        self.free.shrink_to_fit();
        self.lingering.shrink_to_fit();
    }

    /// When there will next be work to do unasked, if anything is running.
    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        let lingering = self.lingering.front().map_or(now + LINGER, |(due, ..)| *due);
        let busy = self.has_work() || self.lingering.len() > MOST_LINGERING;
        if busy { Some(now) } else { (!self.templates.is_empty()).then_some(lingering) }
    }

    pub fn has_work(&self) -> bool {
        let Control { install, bindings, snapshots, measure } = &self.control;
        let nothing = install.is_empty() && bindings.is_empty() && snapshots.is_empty();
        !(nothing && measure.is_empty() && self.loading.is_empty())
    }

    /// Takes away a template at once, with all its bindings. The dataflow must be told before anything else is asked.
    pub fn remove(&mut self, template: TemplateId) {
        let removed = self.templates.remove(&template);
        self.streaming -= removed.iter().filter(|running| running.template.plan.as_live().is_none()).count();
        for id in removed.into_iter().flat_map(|running| running.bindings) {
            self.forgotten.extend(self.slots[id.0 as usize].take().map(|binding| binding.latest));
            self.free.push(id);
        }
        self.control.snapshots.retain(|(other, _)| *other != template);
        self.control.measure.retain(|other| *other != template);
        self.loading.retain(|(other, _)| *other != template);
        self.free.extend(self.leaving.extract_if(.., |(other, _)| *other == template).map(|(_, id)| id));
        self.removed.push(template);
    }

    /// Takes note of what a control step has left loading, and lets go of what has finished leaving.
    pub fn stepped(&mut self, loading: Vec<(TemplateId, Option<BindingId>)>) {
        self.loading = loading.into_iter().collect();
        let is_gone = |(template, id): &mut (TemplateId, BindingId)| !self.loading.contains(&(*template, Some(*id)));
        for (template, id) in self.leaving.extract_if(.., is_gone).collect::<Vec<_>>() {
            self.free.push(id);
            if self.templates.get(&template).is_some_and(|running| running.bindings.is_empty()) {
                self.remove(template);
            }
        }
    }

    /// Forgets all that a dataflow which is gone has said, or was to be told of templates and bindings.
    pub fn forget_dataflow(&mut self) {
        self.stepped(Vec::new());
        self.removed.clear();
        self.control.install.clear();
        self.control.bindings.clear();
        self.templates.values_mut().for_each(|running| running.errors.clear());
    }

    pub fn is_any_loading(&self) -> bool {
        !self.loading.is_empty()
    }

    pub fn is_loading(&self, id: BindingId) -> bool {
        let template = self[id].template;
        !self.loading.is_empty() && [None, Some(id)].iter().any(|&part| self.loading.contains(&(template, part)))
    }

    /// Counts a fault, if its template keeps results. Others find their errors as they read a snapshot.
    pub fn count(&mut self, fault: &Fault) {
        let running = self.templates.get_mut(&fault.template);
        let Some(running) = running.filter(|running| running.template.plan.keeps_results()) else { return };
        let errors = running.errors.entry(fault.binding).or_default();
        *errors.entry(fault.error.clone()).or_default() += fault.weight;
        errors.retain(|_, rows| *rows != 0);
        if errors.is_empty() {
            running.errors.remove(&fault.binding);
        }
    }

    /// An error in a binding's kept result.
    pub fn error(&self, id: BindingId) -> Option<&Error> {
        let errors = &self.templates[&self[id].template].errors;
        [Some(id), None].iter().find_map(|part| errors.get(part)?.keys().next())
    }

    /// A template's subscriptions, and about how many bytes its bindings take here.
    pub fn census(&self, running: &Running) -> (usize, usize) {
        running.bindings.iter().map(|&id| &self[id]).fold((0, running.bindings.allocation_size()), |sums, binding| {
            (sums.0 + binding.subscribers.len(), sums.1 + size_of::<Option<Binding>>() + binding.constants.len())
        })
    }
}

impl Index<BindingId> for Bindings {
    type Output = Binding;

    fn index(&self, id: BindingId) -> &Binding {
        self.slots[id.0 as usize].as_ref().expect("the binding exists")
    }
}

impl IndexMut<BindingId> for Bindings {
    fn index_mut(&mut self, id: BindingId) -> &mut Binding {
        self.get_mut(id).expect("the binding exists")
    }
}
