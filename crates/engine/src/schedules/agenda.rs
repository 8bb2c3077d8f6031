//! One rule's rows, in groups that share a schedule, and those in the order in which they fall due.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use tidewatch_sql::catalog::{Rule, Trigger};
use tidewatch_store::RowChange;
use tidewatch_types::time::Schedule;
use tidewatch_types::{BATCH_ROWS, Batch, BatchBuilder, Key, TableId, Value, Zone, row};

use super::ledger::{self, Ledger, Place};
use super::roster::{self, Roster, Text};
use crate::root::Root;

pub(super) struct Agenda {
    roster: Roster,
    /// That of a schedule which names none.
    zone: Zone,
    is_enabled: bool,
    groups: HashMap<Arc<str>, Group>,
    /// The groups that have a next occurrence.
    queue: BTreeSet<(i64, Arc<str>)>,
}

/// Its schedule is parsed again at each firing, which costs less than to keep a million that differ.
struct Group {
    place: Place,
    next: Option<i64>,
    members: BTreeSet<Key>,
}

/// A row that fires.
struct Due<'a> {
    key: &'a Key,
    /// `_due` and `_previous`.
    times: [Option<i64>; 2],
}

impl Agenda {
    /// Takes up where a rule had got to, if it is a scheduled one.
    pub fn open(root: &Root, id: TableId, rule: &Rule) -> Option<Self> {
        let mut agenda = Self::empty(rule)?;
        ledger::positions(root, id).for_each(|(text, place)| agenda.set_place(&text, place));
        for (key, text) in agenda.roster.entries(root) {
            if let Some(group) = text.and_then(|text| agenda.groups.get_mut(&*text)) {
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
        let (roster, groups, queue) = (Roster::of(&rule.trigger)?, HashMap::default(), BTreeSet::new());
        Some(Self { roster, zone: zone_of(rule), is_enabled: rule.is_enabled, groups, queue })
    }

    pub fn table(&self) -> Option<TableId> {
        self.roster.table()
    }

    pub fn next_due(&self) -> Option<i64> {
        self.queue.first().map(|(next, _)| *next).filter(|_| self.is_enabled)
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
            let [was, is] = [old, new].map(|row| row.as_ref().map(|row| roster::text(row, column)));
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
                let place =
                    ledger::exception(before, ledger.rule, &key).or_else(|| places.get(was.as_ref()?).copied())?;
                Some(if was == text { place } else { Place { since: ledger.now, ..place } })
            });
            self.join(key, text, place.unwrap_or(Place { since: ledger.now, previous: None }), ledger);
        }
        places.keys().for_each(|text| self.remove_if_empty(text, ledger));
    }

    fn skip_to_now(&mut self, ledger: &mut Ledger<'_>) {
        for (text, place) in Vec::from_iter(self.groups.iter().map(|(text, group)| (text.clone(), group.place))) {
            self.store_place(&text, Place { since: place.since.max(ledger.now), ..place }, ledger);
        }
    }

    fn join(&mut self, key: Key, text: Text<'_>, place: Place, ledger: &mut Ledger<'_>) {
        if let Some(text) = text.as_deref().filter(|&text| !self.groups.contains_key(text)) {
            self.store_place(text, place, ledger);
        }
        let group = text.and_then(|text| self.groups.get_mut(&*text));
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
            let group = self.groups.get_mut(&*text)?;
            let place = group.members.remove(key).then_some(group.place);
            self.remove_if_empty(&text, ledger);
            place
        });
        exception.or(shared)
    }

    fn remove_if_empty(&mut self, text: &str, ledger: &mut Ledger<'_>) {
        if self.groups.get(text).is_some_and(|group| group.members.is_empty()) {
            self.take(text);
            ledger.set_position(text, None);
        }
    }

    fn store_place(&mut self, text: &str, place: Place, ledger: &mut Ledger<'_>) {
        ledger.set_position(text, Some(place));
        self.set_place(text, place);
    }

    /// Moves a group, or makes it.
    pub fn set_place(&mut self, text: &str, place: Place) {
        let (text, members) = self.take(text).unwrap_or_else(|| (text.into(), BTreeSet::new()));
        let next = self.parse(&text).and_then(|schedule| schedule.next(place.since));
        self.queue.extend(next.map(|next| (next, text.clone())));
        self.groups.insert(text, Group { place, next, members });
    }

    fn take(&mut self, text: &str) -> Option<(Arc<str>, BTreeSet<Key>)> {
        let (text, group) = self.groups.remove_entry(text)?;
        if let Some(next) = group.next {
            self.queue.remove(&(next, text.clone()));
        }
        Some((text, group.members))
    }

    /// It was checked when it was written.
    fn parse(&self, text: &str) -> Option<Schedule> {
        Schedule::parse(text, &self.zone).ok()
    }

    /// The rows that are due, in order of key, which the ledger records as fired.
    pub fn fire(&self, root: &Root, ledger: &mut Ledger<'_>) -> Vec<Batch> {
        let (now, mut rows) = (ledger.now, Vec::new());
        for (next, text) in self.queue.iter().take_while(|(next, _)| *next <= now) {
            let group = &self.groups[text];
            let due = self.parse(text).and_then(|schedule| schedule.latest(*next, now)).unwrap_or(*next);
            ledger.set_position(text, Some(Place { since: now, previous: Some(due) }));
            for key in &group.members {
                let previous = match ledger.exception(key) {
                    Some(place) if place.since >= due => continue,
                    Some(place) => {
                        ledger.set_exception(key, None);
                        place.previous
                    }
                    None => group.place.previous,
                };
                rows.push(Due { key, times: [Some(due), previous] });
            }
        }
        rows.sort_by_key(|row| row.key);
        rows.chunks(BATCH_ROWS).map(|rows| self.batch(rows, root)).collect()
    }

    fn batch(&self, rows: &[Due<'_>], root: &Root) -> Batch {
        let mut times = BatchBuilder::new(Trigger::times().map(|field| field.ty), rows.len());
        rows.iter().for_each(|row| times.push_values(row.times.map(Value::from)));
        let Some(definition) = self.table().and_then(|table| root.catalog.get(table)) else { return times.finish() };
        let (table, columns) = (&root.tables[&definition.id], &definition.columns);
        let mut own = BatchBuilder::new(columns.iter().map(|column| column.field.ty), rows.len());
        for row in rows.iter().map(|row| table.get(row.key).expect("the agenda has followed every commit")) {
            own.push_cells(row::cells(row).take(columns.len()));
        }
        own.finish().beside(times.finish())
    }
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
