//! All that must follow each commit within it, kept in step with the catalog and in order of dependency.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Weak};

use tidewatch_plan::{CLOCK, Line, Plan, Query};
use tidewatch_sql::catalog::Definition;
use tidewatch_sql::{Catalog, bind_standing, bind_view};
use tidewatch_store::RowChange;
use tidewatch_types::budget::size_text;
use tidewatch_types::{Error, Result, Row, SqlState, TableId};

use super::changes::ChangeFeed;
use super::keep::Keeper;
use super::round::Round;
use super::standing::{Standing, timed_output};
use crate::clock::clock_row;
use crate::root::Root;
use crate::session::Scope;
use crate::work::guard;

/// What a row takes on its way through a follower, besides its values.
const ROW_BYTES: usize = 96;

#[derive(Default)]
pub(super) struct Followers {
    /// Each after all that it reads.
    all: Vec<Follower>,
    /// The relations whose changes subscriptions read.
    pub leases: HashMap<TableId, Weak<()>>,
    /// Whether a lease has come or gone since they were last made.
    pub are_stale: bool,
    is_stored: bool,
    /// Their queries as they were last bound, so that a change to the catalog costs only those that it bears on.
    bound: HashMap<TableId, Bound>,
}

#[derive(Clone)]
struct Bound {
    query: Arc<Query>,
    /// The follower's own definition, and all that its query names.
    premises: Arc<[Arc<Definition>]>,
}

enum Follower {
    Standing(Box<Standing>),
    Changes(Box<ChangeFeed>),
}

/// A follower as the catalog defines it. It is known by the id of what it writes.
struct Wanted {
    id: TableId,
    definition: Arc<Definition>,
    /// A table's changes have none.
    query: Option<Arc<Query>>,
}

/// What becomes of a follower when the catalog changes.
enum Fate {
    Kept(Wanted, Option<Box<Keeper>>),
    Made(Follower),
}

impl Followers {
    pub fn open(root: &mut Root, mut states: Option<HashMap<TableId, Vec<Vec<u8>>>>, now: i64) -> Result<Self> {
        let mut followers = Self { is_stored: states.is_some(), ..Self::default() };
        for wanted in followers.wanted(&root.catalog)? {
            let context = format!("{} \"{}\"", wanted.definition.kind.noun(), wanted.definition.name);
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
            let follower = open().map_err(|error: Error| error.with_context(context))?;
            followers.all.push(follower);
        }
        Ok(followers)
    }

    /// Follows a change to the catalog or the leases. Nothing of its own changes unless all goes well.
    pub fn redefine(&mut self, round: &mut Round<'_>) -> Result<()> {
        self.are_stale = false;
        let mut fates = Vec::new();
        for wanted in self.wanted(&round.root.catalog)? {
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
        let mut old: HashMap<_, _> = self.all.drain(..).map(|follower| (follower.id(), follower)).collect();
        for fate in fates {
            self.all.extend(match fate {
                Fate::Made(follower) => Some(follower),
                Fate::Kept(wanted, keeper) => {
                    old.remove(&wanted.id).map(|follower| follower.redefined(wanted, keeper.map(|it| *it), round.root))
                }
            });
        }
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

    fn wanted(&mut self, catalog: &Catalog) -> Result<Vec<Wanted>> {
        self.leases.retain(|relation, lease| lease.strong_count() > 0 && catalog.get(*relation).is_some());
        let standing = catalog.definitions().filter(|it| it.standing_query().is_some()).map(|it| it.id);
        let (mut wanted, mut seen) = (Vec::new(), BTreeSet::new());
        let ruled = catalog.rules().filter_map(|(_, rule)| rule.trigger.stream());
        for id in standing.chain(ruled).chain(self.leases.keys().map(|relation| relation.changes())) {
            add_after_inputs(id, catalog, &mut self.bound, &mut seen, &mut wanted)?;
        }
        self.bound.retain(|id, _| seen.contains(id));
        Ok(wanted)
    }

    /// Plans a follower, and gives `root` the indexes and the stream that it needs.
    fn plan(&self, Wanted { id, definition, query }: &Wanted, root: &mut Root, now: i64) -> Result<Follower> {
        let follower = match query.clone() {
            Some(query) if id.changed().is_none() => {
                Follower::Standing(Box::new(Standing::plan(definition, query, root, self.is_stored)?))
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

    pub fn step(&mut self, round: &mut Round<'_>) {
        self.are_stale |= self.leases.values().any(|lease| lease.strong_count() == 0);
        for follower in &mut self.all {
            match follower {
                Follower::Standing(standing) => standing.step(round),
                Follower::Changes(feed) => feed.step(round),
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

    /// Refuses a commit whose new rows could reach a query that holds too much, since dropping its state would lose
    /// results. Likewise one that is too large for a follower to take in one step.
    pub fn check_room(&mut self, root: &Root, changes: &[(TableId, Vec<RowChange>)]) -> Result<()> {
        if self.all.is_empty() {
            return Ok(());
        }
        let most = root.memory.limits().template / 2;
        for (relation, bytes) in sizes(root, changes).filter(|(_, bytes)| *bytes > most) {
            if (0..self.all.len()).any(|at| self.is_fed(at, [relation].into())) {
                return Err(too_large(root, relation, bytes, most));
            }
        }
        for at in 0..self.all.len() {
            let Follower::Standing(standing) = &mut self.all[at] else { continue };
            let Err(refusal) = standing.check_room(root) else { continue };
            let written = changes.iter().filter(|(_, changes)| changes.iter().any(|change| change.new.is_some()));
            if self.is_fed(at, root.pending.keys().chain(written.map(|(table, _)| table)).copied().collect()) {
                return Err(refusal);
            }
        }
        Ok(())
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

/// Adds the follower that writes `id`, if one does, after those that write what it reads.
fn add_after_inputs(
    id: TableId,
    catalog: &Catalog,
    bound: &mut HashMap<TableId, Bound>,
    seen: &mut BTreeSet<TableId>,
    wanted: &mut Vec<Wanted>,
) -> Result<()> {
    let Some(definition) = catalog.get(id.changed().unwrap_or(id)).filter(|_| seen.insert(id)) else { return Ok(()) };
    let query = match id.changed() {
        None if definition.standing_query().is_none() => return Ok(()),
        Some(_) if definition.as_view().is_none() => None,
        _ => {
            let current = Bound::of(definition, catalog, bound.get(&id))?;
            bound.insert(id, current.clone());
            Some(current.query)
        }
    };
    for input in query.iter().flat_map(|query| query.relation.tables()).chain(id.changed()) {
        add_after_inputs(input, catalog, bound, seen, wanted)?;
    }
    wanted.push(Wanted { id, definition: definition.clone(), query });
    Ok(())
}

impl Bound {
    /// The query of a view, a derived stream or a window. It is the `last` one if nothing that that rests on has changed.
    fn of(definition: &Arc<Definition>, catalog: &Catalog, last: Option<&Self>) -> Result<Self> {
        let is_current = |old: &Arc<Definition>| catalog.get(old.id).is_some_and(|new| Arc::ptr_eq(old, new));
        if let Some(last) = last.filter(|last| last.premises.iter().all(is_current)) {
            return Ok(last.clone());
        }
        let (scope, bind) = (Scope::default(), if definition.as_view().is_some() { bind_view } else { bind_standing });
        let (query, reads) = guard(|| bind(definition, &scope.environment(catalog, true)))?;
        let premises = reads.into_iter().filter_map(|id| catalog.get(id)).chain([definition]).cloned().collect();
        Ok(Self { query: Arc::new(query), premises })
    }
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
            Self::Standing(standing) => {
                standing.is_fresh = keeper.is_some();
                (standing.definition, standing.keeper) = (definition, keeper.or(standing.keeper.take()));
            }
            Self::Changes(feed) => {
                feed.definition = definition;
                // A transaction that began before the feed did knows nothing of its stream.
                if !root.streams.contains_key(&id) {
                    root.streams.insert(id, feed.empty_stream(root));
                }
            }
        }
        self
    }
}

/// About how many bytes a commit brings to each table and stream.
fn sizes(root: &Root, changes: &[(TableId, Vec<RowChange>)]) -> impl Iterator<Item = (TableId, usize)> {
    let size = |row: &Option<Row>| row.as_ref().map_or(0, |row| row.len() + ROW_BYTES);
    let tables = changes.iter().map(move |(id, rows)| (*id, rows.iter().map(|it| size(&it.old) + size(&it.new)).sum()));
    let streams =
        root.pending.iter().map(|(id, rows)| (*id, rows.iter().map(|it| it.size() + it.rows * ROW_BYTES).sum()));
    tables.chain(streams)
}

fn too_large(root: &Root, relation: TableId, bytes: usize, most: usize) -> Error {
    let name = root.catalog.get(relation).map_or("", |definition| &definition.name);
    Error::new(SqlState::OUT_OF_MEMORY, format!("out of memory: the commit is too large for what follows \"{name}\""))
        .with_detail(format!("Its rows there take {}, and may take {}.", size_text(bytes), size_text(most)))
        .with_hint("Split it into several transactions, or start the server with a larger --max-template-memory.")
}
