//! One rule's rows, in groups that share a schedule, and those in the order in which they fall due.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use tidewatch_sql::catalog::{Rule, Trigger};
use tidewatch_store::RowChange;
use tidewatch_types::time::Schedule;
use tidewatch_types::{BATCH_ROWS, Batch, BatchBuilder, Key, TableId, Value, Zone, row};

use super::ledger::{self, Ledger, Place};
use super::roster::{Roster, Text};
use crate::root::Root;
use crate::system_tables;

/// Once one in so many of a table's rows is due, it is cheaper to walk through them all than to look each up.
const DENSE: usize = 8;

pub(super) struct Agenda {
    roster: Roster,
    /// That of a schedule which names none.
    zone: Zone,
    is_enabled: bool,
    groups: HashMap<Arc<str>, Group>,
    /// The groups that have a next occurrence, by that and then by number.
    queue: BTreeMap<(i64, u64), Arc<str>>,
    groups_made: u64,
    /// What the last firing does to the groups if it is committed.
    fired: Vec<Move>,
}

/// Its schedule is parsed again at each firing, which costs less than to keep a million that differ.
struct Group {
    /// Breaks ties in the queue, where texts would be slow to compare.
    number: u64,
    place: Place,
    next: Option<i64>,
    members: BTreeSet<Key>,
}

/// Where a group goes.
struct Move {
    text: Arc<str>,
    place: Place,
    next: Option<i64>,
}

/// A row that fires, with its `_due` and `_previous`.
struct Due {
    key: Key,
    due: i64,
    previous: Option<i64>,
}

impl Agenda {
    /// Takes up where a rule had got to, if it is a scheduled one.
    pub fn open(root: &Root, id: TableId, rule: &Rule) -> Option<Self> {
        let mut agenda = Self::empty(rule)?;
        ledger::positions(root, id).for_each(|(text, place)| _ = agenda.set_place(text.into(), place));
        for (key, text) in agenda.roster.entries(root) {
            if let Some(group) = text.and_then(|text| agenda.groups.get_mut(text)) {
                group.members.insert(key);
            }
        }
        Some(agenda)
    }

    /// For a rule that has no past.
    pub fn start(root: &Root, rule: &Rule, ledger: &mut Ledger<'_>) -> Option<Self> {
        let mut agenda = Self::empty(rule)?;
        for (key, text) in agenda.roster.clone().entries(root) {
            agenda.join(key, text, Place { since: ledger.now, previous: None }, ledger);
        }
        Some(agenda)
    }

    fn empty(rule: &Rule) -> Option<Self> {
        let (roster, (groups, queue, groups_made, fired)) = (Roster::of(&rule.trigger)?, Default::default());
        Some(Self { roster, zone: zone_of(rule), is_enabled: rule.is_enabled, groups, queue, groups_made, fired })
    }

    pub fn table(&self) -> Option<TableId> {
        self.roster.table()
    }

    pub fn next_due(&self) -> Option<i64> {
        self.queue.first_key_value().map(|((next, _), _)| *next).filter(|_| self.is_enabled)
    }

    /// Whether the rule as it now is still schedules the same rows.
    pub fn can_become(&self, rule: &Rule, root: &Root) -> bool {
        Roster::of(&rule.trigger).is_some_and(|later| self.roster.is_continued_by(&later, root))
    }

    /// Takes in a commit, with its changes to the table, and the roots before and after it.
    pub fn follow(&mut self, rule: &Rule, roots: [&Root; 2], changes: &[RowChange], ledger: &mut Ledger<'_>) {
        let is_rezoned = !roots[0].has_same_catalog(roots[1]) && zone_of(rule) != self.zone;
        match Roster::of(&rule.trigger).filter(|later| *later != self.roster) {
            Some(later) => self.change_roster(later, roots, ledger),
            None => self.change_rows(changes, roots[1], ledger),
        }
        if is_rezoned || rule.is_enabled && !self.is_enabled {
            self.zone = zone_of(rule);
            self.skip_to_now(ledger);
        }
        self.is_enabled = rule.is_enabled;
    }

    fn change_rows(&mut self, changes: &[RowChange], root: &Root, ledger: &mut Ledger<'_>) {
        let Roster::Column(table, column) = self.roster else { return };
        let table = &root.tables[&table];
        for RowChange { old, new } in changes {
            let [was, is] = [old, new].map(|row| row.as_ref().map(|row| system_tables::text(row, column)));
            let Some(row) = new.as_ref().or(old.as_ref()).filter(|_| was != is) else { continue };
            let key = table.key_of(row);
            let previous = was.and_then(|text| self.leave(&key, text, ledger)?.previous);
            if let Some(text) = is {
                self.join(key, text, Place { since: ledger.now, previous }, ledger);
            }
        }
    }

    fn change_roster(&mut self, later: Roster, [before, after]: [&Root; 2], ledger: &mut Ledger<'_>) {
        let earlier = std::mem::replace(&mut self.roster, later.clone());
        let places = HashMap::from_iter(ledger::positions(before, ledger.rule));
        ledger.clear_exceptions();
        self.groups.values_mut().for_each(|group| group.members.clear());
        for ((key, text), origin) in later.entries(after).zip(earlier.origins(&later, [before, after])) {
            let place = origin.and_then(|(key, was)| {
                let place = ledger::exception(before, ledger.rule, &key).or_else(|| places.get(was?).copied())?;
                Some(if was == text { place } else { Place { since: ledger.now, ..place } })
            });
            self.join(key, text, place.unwrap_or(Place { since: ledger.now, previous: None }), ledger);
        }
        places.keys().for_each(|text| self.remove_if_empty(text, ledger));
    }

    fn skip_to_now(&mut self, ledger: &mut Ledger<'_>) {
        for (text, place) in Vec::from_iter(self.groups.iter().map(|(text, group)| (text.clone(), group.place))) {
            self.store_place(text, Place { since: place.since.max(ledger.now), ..place }, ledger);
        }
    }

    fn join(&mut self, key: Key, text: Text<'_>, place: Place, ledger: &mut Ledger<'_>) {
        let group = match text.map(|text| self.groups.get_mut(text).ok_or(text)) {
            None => None,
            Some(Ok(group)) => Some(group),
            Some(Err(text)) => Some(self.store_place(text.into(), place, ledger)),
        };
        if !group.as_ref().map_or(place.previous.is_none(), |group| group.stands_for(place)) {
            ledger.set_exception(&key, Some(place));
        }
        if let Some(group) = group {
            group.members.insert(key);
        }
    }

    /// Gives the place that the row had.
    fn leave(&mut self, key: &Key, text: Text<'_>, ledger: &mut Ledger<'_>) -> Option<Place> {
        let exception = ledger.exception(key).inspect(|_| ledger.set_exception(key, None));
        let shared = text.and_then(|text| {
            let group = self.groups.get_mut(text)?;
            let place = group.members.remove(key).then_some(group.place);
            self.remove_if_empty(text, ledger);
            place
        });
        exception.or(shared)
    }

    fn remove_if_empty(&mut self, text: &str, ledger: &mut Ledger<'_>) {
        if self.groups.get(text).is_some_and(|group| group.members.is_empty())
            && let Some((text, group)) = self.groups.remove_entry(text)
        {
            if let Some(next) = group.next {
                self.queue.remove(&(next, group.number));
            }
            ledger.set_position(text, None);
        }
    }

    fn store_place(&mut self, text: Arc<str>, place: Place, ledger: &mut Ledger<'_>) -> &mut Group {
        ledger.set_position(text.clone(), Some(place));
        self.set_place(text, place)
    }

    fn set_place(&mut self, text: Arc<str>, place: Place) -> &mut Group {
        let next = self.parse(&text).and_then(|schedule| schedule.next(place.since));
        self.move_group(Move { text, place, next })
    }

    /// The group is new if there was none.
    fn move_group(&mut self, Move { text, place, next }: Move) -> &mut Group {
        let group = self.groups.entry(text.clone()).or_insert_with(|| {
            self.groups_made += 1;
            Group { number: self.groups_made, place, next: None, members: BTreeSet::new() }
        });
        if let Some(was) = group.next {
            self.queue.remove(&(was, group.number));
        }
        self.queue.extend(next.map(|next| ((next, group.number), text)));
        (group.place, group.next) = (place, next);
        group
    }

    /// It was checked when it was written.
    fn parse(&self, text: &str) -> Option<Schedule> {
        Schedule::parse(text, &self.zone).ok()
    }

    /// The rows that are due, in order of key, which the ledger records as fired.
    pub fn fire(&mut self, root: &Root, ledger: &mut Ledger<'_>) -> Vec<Batch> {
        let (now, has_exceptions, mut rows) = (ledger.now, ledger.has_exceptions(), Vec::new());
        for (&(first, _), text) in self.queue.range(..=(now, u64::MAX)) {
            let (due, next) = self.parse(text).map_or((first, None), |schedule| catch_up(&schedule, first, now));
            let (group, place) = (&self.groups[text], Place { since: now, previous: Some(due) });
            ledger.set_position(text.clone(), Some(place));
            self.fired.push(Move { text: text.clone(), place, next });
            for key in &group.members {
                let previous = match has_exceptions.then(|| ledger.exception(key)).flatten() {
                    Some(place) if place.since >= due => continue,
                    Some(place) => {
                        ledger.set_exception(key, None);
                        place.previous
                    }
                    None => group.place.previous,
                };
                rows.push(Due { key: key.clone(), due, previous });
            }
        }
        rows.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        self.batches(&rows, root)
    }

    /// The last firing has been committed.
    pub fn follow_firing(&mut self) {
        std::mem::take(&mut self.fired).into_iter().for_each(|moved| _ = self.move_group(moved));
    }

    pub fn forget_firing(&mut self) {
        self.fired = Vec::new();
    }

    fn batches(&self, rows: &[Due], root: &Root) -> Vec<Batch> {
        let Some(definition) = self.table().and_then(|table| root.catalog.get(table)) else {
            return rows.chunks(BATCH_ROWS).map(times).collect();
        };
        let (table, columns) = (&root.tables[&definition.id], &definition.columns);
        let (is_dense, mut entries) = (rows.len() * DENSE >= table.len(), table.entries());
        let batch = |rows: &[Due]| {
            let mut own = BatchBuilder::new(columns.iter().map(|column| column.field.ty), rows.len());
            for Due { key, .. } in rows {
                let row =
                    if is_dense { entries.find(|entry| entry.0 == key).map(|entry| entry.1) } else { table.get(key) };
                own.push_cells(row::cells(row.expect("the agenda has followed every commit")).take(columns.len()));
            }
            own.finish().beside(times(rows))
        };
        rows.chunks(BATCH_ROWS).map(batch).collect()
    }
}

/// The last occurrence by `now` of a schedule whose `first` is due, and the one after it.
fn catch_up(schedule: &Schedule, first: i64, now: i64) -> (i64, Option<i64>) {
    match schedule.next(first) {
        Some(second) if second <= now => (schedule.latest(first, now).unwrap_or(second), schedule.next(now)),
        second => (first, second),
    }
}

fn times(rows: &[Due]) -> Batch {
    let mut times = BatchBuilder::new(Trigger::times().map(|field| field.ty), rows.len());
    rows.iter().for_each(|row| times.push_values([Some(row.due), row.previous].map(Value::from)));
    times.finish()
}

impl Group {
    /// Whether a row with this place would fire just as the group does.
    fn stands_for(&self, place: Place) -> bool {
        self.place.previous == place.previous && self.next.is_none_or(|next| next > place.since)
    }
}

fn zone_of(rule: &Rule) -> Zone {
    Zone::named(&rule.body.zone).unwrap_or_default()
}
