//! All that must follow each commit within it, kept in step with the catalog and in order of dependency.

mod room;
mod wanted;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Weak};

use tidewatch_plan::{CLOCK, Line, Plan};
use tidewatch_sql::catalog::Definition;
use tidewatch_store::RowChange;
use tidewatch_types::{Error, Result, TableId};

use self::wanted::{Bound, Wanted};
use super::changes::{ChangeFeed, View};
use super::keep::Keeper;
use super::round::Round;
use super::standing::{Standing, timed_output};
use crate::clock::clock_row;
use crate::root::{Commit, Root};

#[derive(Default)]
pub(super) struct Followers {
    /// Each after all that it reads.
    all: Vec<Follower>,
    /// How many of those make something that lasts. Only subscriptions read the rest, which no commit fails for.
    lasting: usize,
    /// How they were, if the commit that is being made has redefined them.
    former: Option<Former>,
    /// The relations whose changes subscriptions read.
    pub leases: HashMap<TableId, Weak<()>>,
    /// Whether a lease has come or gone since they were last made.
    pub are_stale: bool,
    is_stored: bool,
    /// Their queries as they were last bound, so that a change to the catalog costs only those that it bears on.
    bound: HashMap<TableId, Bound>,
}

enum Follower {
    Standing(Box<Standing>),
    Changes(Box<ChangeFeed>),
}

struct Former {
    all: Vec<(TableId, Arc<Definition>)>,
    lasting: usize,
    /// Those that have been dropped or replaced.
    retired: Vec<Follower>,
}

/// Why a commit is refused, with the streams whose rows can reach the follower that has failed.
pub(super) struct Failure {
    pub error: Error,
    pub streams: Vec<TableId>,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, streams: Vec::new() }
    }
}

/// What becomes of a follower when the catalog changes.
enum Fate {
    Kept(Wanted, Option<Box<Keeper>>),
    Made(Follower),
}

impl Followers {
    pub fn open(root: &mut Root, mut states: Option<HashMap<TableId, Vec<Vec<u8>>>>, now: i64) -> Result<Self> {
        let mut followers = Self { is_stored: states.is_some(), ..Self::default() };
        let (wanted, lasting) = followers.wanted(&root.catalog)?;
        followers.lasting = lasting;
        for wanted in wanted {
            let mut open = || {
                let mut follower = followers.plan(&wanted, root, now)?;
                match &mut follower {
                    Follower::Standing(it) => {
                        it.restore(states.as_mut().and_then(|all| all.remove(&wanted.id)), root, now)?
                    }
                    Follower::Changes(feed) => feed
                        .view
                        .iter_mut()
                        .try_for_each(|view| view.load(Arc::new(root.clone())).map(|()| view.settle()))?,
                }
                Ok(follower)
            };
            let follower = open().map_err(|error: Error| error.with_context(named(&wanted.definition)))?;
            followers.all.push(follower);
        }
        Ok(followers)
    }

    /// Follows a change to the catalog or the leases. Nothing of its own changes unless all goes well.
    pub fn redefine(&mut self, round: &mut Round<'_>) -> Result<()> {
        self.are_stale = false;
        let (mut fates, (wanted, lasting)) = (Vec::new(), self.wanted(&round.root.catalog)?);
        for wanted in wanted {
            let old = self.all.iter().find(|old| old.id() == wanted.id);
            fates.push(match old {
                Some(old) if old.serves(&wanted) => {
                    let is_changed = wanted.definition.as_window().is_some() && *old.definition() != wanted.definition;
                    let keeper = is_changed.then(|| Keeper::new(&wanted.definition, round.root)).transpose()?;
                    Fate::Kept(wanted, keeper.map(Box::new))
                }
                _ => Fate::Made(self.start(&wanted, old.is_none(), round)?),
            });
        }
        let all = self.all.iter().map(|follower| (follower.id(), follower.definition().clone())).collect();
        let mut old: HashMap<_, _> = self.all.drain(..).map(|follower| (follower.id(), follower)).collect();
        for fate in fates {
            self.all.extend(match fate {
                Fate::Made(follower) => Some(follower),
                Fate::Kept(wanted, keeper) => {
                    old.remove(&wanted.id).map(|follower| follower.redefined(wanted, keeper.map(|it| *it), round.root))
                }
            });
        }
        let lasting = std::mem::replace(&mut self.lasting, lasting);
        self.former = Some(Former { all, lasting, retired: old.into_values().collect() });
        let is_unfed = |id: &TableId| id.changed().is_some() && self.all.iter().all(|follower| follower.id() != *id);
        let unfed: Vec<_> = round.root.streams.keys().copied().filter(is_unfed).collect();
        unfed.iter().for_each(|id| drop(round.root.streams.remove(id)));
        // A stream's retention may have become shorter.
        for [old, new] in round.root.catalog.clone().changes(&round.before.catalog) {
            if let Some(stream) = old.and(new).filter(|it| it.as_stream().is_some()) {
                round.root.advances.entry(stream.id).or_insert(i64::MIN);
            }
        }
        Ok(())
    }

    /// Plans a follower, and gives `root` the indexes and the stream that it needs.
    fn plan(&self, Wanted { id, definition, query }: &Wanted, root: &mut Root, now: i64) -> Result<Follower> {
        let follower = match query.clone() {
            Some(query) if id.changed().is_none() => {
                Follower::Standing(Box::new(Standing::plan(definition, query, root)?))
            }
            view => {
                let feed = ChangeFeed::plan(definition, view, root, now)?;
                root.streams.insert(*id, feed.empty_stream(root));
                Follower::Changes(Box::new(feed))
            }
        };
        follower.indexes().iter().try_for_each(|(table, columns)| root.order_by(*table, columns)).map(|()| follower)
    }

    fn start(&self, wanted: &Wanted, is_new: bool, round: &mut Round<'_>) -> Result<Follower> {
        Ok(match self.plan(wanted, round.root, round.now)? {
            Follower::Standing(standing) => Follower::Standing(Box::new(standing.start(is_new, round)?)),
            Follower::Changes(mut feed) => {
                if feed.reads_clock() {
                    let changes = round.root.replace_rows(CLOCK, vec![clock_row(round.now)])?;
                    round.note_changes(CLOCK, changes);
                }
                if let Some(view) = &mut feed.view {
                    view.load(Arc::new(undone(round)?))?;
                }
                Follower::Changes(feed)
            }
        })
    }

    /// If it fails, the commit must be [undone](Self::undo).
    pub fn step(&mut self, round: &mut Round<'_>) -> Result<(), Failure> {
        self.are_stale |= self.leases.values().any(|lease| lease.strong_count() == 0);
        for at in 0..self.all.len() {
            let outcome = match &mut self.all[at] {
                Follower::Standing(standing) => standing.step(round),
                Follower::Changes(feed) => feed.step(round),
            };
            let Err(error) = outcome else { continue };
            let definition = self.all[at].definition();
            let error = error.with_context(named(definition));
            if at < self.lasting {
                let streams = round.root.streams.keys().copied().filter(|&stream| self.is_fed(at, [stream].into()));
                return Err(Failure { error, streams: streams.collect() });
            }
            round.lost_changes.push((definition.id, error));
        }
        Ok(())
    }

    /// The commit stands, and takes what it has done to their states.
    pub fn settle(&mut self, commit: &mut Commit) {
        self.former = None;
        for follower in &mut self.all {
            match follower {
                Follower::Standing(standing) => {
                    let id = standing.definition.id;
                    commit.states.extend(standing.settle(self.is_stored).into_iter().map(|write| (id, write)));
                }
                Follower::Changes(feed) => feed.view.iter_mut().for_each(View::settle),
            }
        }
    }

    /// Takes them back to the database as it was `before` a commit that is refused.
    pub fn undo(&mut self, before: &Root) {
        if let Some(Former { all, lasting, retired }) = self.former.take() {
            // One that is retired takes the place of its successor.
            let mut known: HashMap<_, _> = self.all.drain(..).chain(retired).map(|it| (it.id(), it)).collect();
            let revive = |(id, definition)| known.remove(&id).map(|follower| follower.defined_as(definition));
            (self.all, self.lasting, self.are_stale) = (all.into_iter().filter_map(revive).collect(), lasting, true);
        }
        for follower in &mut self.all {
            match follower {
                Follower::Standing(standing) => standing.undo(before).expect("it was in this state before"),
                Follower::Changes(feed) => feed.view.iter_mut().for_each(View::undo),
            }
        }
    }

    /// Whether any must know of these changes.
    pub fn mind(&self, changes: &[(TableId, Vec<RowChange>)]) -> bool {
        let minds = |follower: &Follower, table: TableId| match follower {
            Follower::Standing(standing) => standing.definition.id == table,
            Follower::Changes(feed) => feed.minds(table),
        };
        self.all.iter().any(|follower| changes.iter().any(|(table, _)| minds(follower, *table)))
    }

    /// Whether the rows of any of these relations could reach a follower, through those before it.
    fn is_fed(&self, follower: usize, mut fed: BTreeSet<TableId>) -> bool {
        for earlier in &self.all[..=follower] {
            let reads_fed = match earlier {
                Follower::Standing(it) => it.pipeline.plan().sources().any(|source| fed.contains(&source.stream)),
                Follower::Changes(feed) => fed.iter().any(|&table| table != CLOCK && feed.minds(table)),
            };
            fed.extend(reads_fed.then(|| earlier.id()));
        }
        fed.contains(&self.all[follower].id())
    }

    /// Each derived stream and window, with the operators of its query.
    pub fn operators(&self, root: &Root) -> Vec<(Arc<Definition>, Vec<Line>)> {
        let described = |follower: &Follower| match follower {
            Follower::Standing(standing) => Some((standing.definition.clone(), standing.lines(root))),
            Follower::Changes(_) => None,
        };
        self.all.iter().filter_map(described).collect()
    }

    pub fn read_clock(&self) -> bool {
        self.all.iter().any(|follower| matches!(follower, Follower::Changes(feed) if feed.reads_clock()))
    }

    pub fn indexes(&self) -> BTreeSet<(TableId, Vec<usize>)> {
        self.all.iter().flat_map(Follower::indexes).collect()
    }

    pub fn states(&mut self) -> Vec<(TableId, Vec<u8>)> {
        let state = |follower: &mut Follower| match follower {
            Follower::Standing(it) if it.pipeline.plan().has_state() => {
                Some((it.definition.id, it.pipeline.snapshot()))
            }
            _ => None,
        };
        self.all.iter_mut().filter_map(state).collect()
    }

    /// About how many bytes the query that writes a relation holds.
    pub fn size(&self, id: TableId) -> usize {
        match self.all.iter().find(|follower| follower.id() == id) {
            Some(Follower::Standing(standing)) if standing.pipeline.plan().has_state() => standing.pipeline.size(),
            _ => 0,
        }
    }

    /// Adds to each stream's first awaited watermark those that followers wait for, or need in order to reach it.
    pub fn add_wakes(&mut self, root: &Root, wakes: &mut BTreeMap<TableId, i64>) {
        for follower in self.all.iter_mut().rev() {
            let Follower::Standing(standing) = follower else { continue };
            let wanted = wakes.get(&standing.definition.id).copied();
            standing.wakes(root, wanted, &mut |stream, watermark| {
                super::alarm::await_watermark(wakes, root, stream, watermark)
            });
        }
    }
}

/// As an error's context names it.
pub(super) fn named(definition: &Definition) -> String {
    format!("{} \"{}\"", definition.kind.noun(), definition.name)
}

/// The round's root, with its changes to every table but the clock taken back.
fn undone(round: &Round<'_>) -> Result<Root> {
    let mut root = round.root.clone();
    root.pending.clear();
    for (table, changes) in round.changes.iter().filter(|(table, _)| *table != CLOCK) {
        let table = root.table_mut(*table)?;
        changes
            .iter()
            .for_each(|RowChange { old, new }| table.overwrite(&RowChange { old: new.clone(), new: old.clone() }));
    }
    Ok(root)
}

impl Follower {
    fn id(&self) -> TableId {
        match self {
            Self::Standing(standing) => standing.definition.id,
            Self::Changes(feed) => feed.stream(),
        }
    }

    fn definition(&self) -> &Arc<Definition> {
        match self {
            Self::Standing(standing) => &standing.definition,
            Self::Changes(feed) => &feed.definition,
        }
    }

    fn indexes(&self) -> Vec<(TableId, Vec<usize>)> {
        match self {
            Self::Standing(standing) => standing.pipeline.plan().plans().flat_map(Plan::indexes).collect(),
            Self::Changes(feed) => feed.view.iter().flat_map(|view| view.plan.root.indexes()).collect(),
        }
    }

    /// Whether it can go on as it is.
    fn serves(&self, Wanted { definition, query, .. }: &Wanted) -> bool {
        let query = query.as_ref();
        match self {
            Self::Standing(it) => query == Some(&it.query) && timed_output(definition) == timed_output(&it.definition),
            Self::Changes(it) => {
                query == it.view.as_ref().map(|view| &view.query)
                    && definition.change_fields().eq(it.definition.change_fields())
            }
        }
    }

    fn redefined(mut self, Wanted { id, definition, .. }: Wanted, keeper: Option<Keeper>, root: &mut Root) -> Self {
        match &mut self {
            Self::Standing(standing) if keeper.is_some() => {
                (standing.keeper, standing.is_fresh, standing.is_unsettled) = (keeper, true, true)
            }
            // A transaction that began before the feed did knows nothing of its stream.
            Self::Changes(feed) if !root.streams.contains_key(&id) => {
                _ = root.streams.insert(id, feed.empty_stream(root))
            }
            _ => {}
        }
        self.defined_as(definition)
    }

    fn defined_as(mut self, definition: Arc<Definition>) -> Self {
        match &mut self {
            Self::Standing(standing) => standing.definition = definition,
            Self::Changes(feed) => feed.definition = definition,
        }
        self
    }
}
