//! What is due for the rules that run on a schedule.
//!
//! Each has an [agenda], which follows every commit to its table. Rows with the same schedule fire together, so how far
//! they have got is stored once for them all, in the [ledger]. A firing and its record are one commit.

mod agenda;
mod ledger;
mod roster;

use std::collections::BTreeMap;

use parking_lot::Mutex;
use tidewatch_sql::catalog::SCHEDULE_POSITIONS;
use tidewatch_store::RowChange;
use tidewatch_types::TableId;

use self::agenda::Agenda;
use self::ledger::Ledger;
use crate::root::{Commit, Root};
use crate::streams::Due;
use crate::work::offload;

/// A commit of no more rows than this stays on the async runtime's own thread.
const BRIEF_ROWS: usize = 1024;

/// By rule. Only the holder of the head takes the lock.
pub(crate) struct Schedules(Mutex<BTreeMap<TableId, Agenda>>);

/// What a commit must hold for the rows that are due to have fired.
#[derive(Default)]
pub(crate) struct Firing {
    pub changes: Vec<(TableId, Vec<RowChange>)>,
    pub due: Due,
}

impl Schedules {
    pub fn open(root: &Root) -> Self {
        let agendas = root.catalog.rules().filter_map(|(it, rule)| Some((it.id, Agenda::open(root, it.id, rule)?)));
        Self(Mutex::new(agendas.collect()))
    }

    pub fn next_due(&self) -> Option<i64> {
        earliest(&self.0.lock())
    }

    /// Records in `root` that all which is due has fired. The agendas move on only when they [follow](Self::follow)
    /// the commit, so nothing is lost if that is refused.
    pub fn fire(&self, root: &mut Root, now: i64) -> Firing {
        let (mut agendas, mut firing) = (self.0.lock(), Firing::default());
        for (&rule, agenda) in agendas.iter_mut() {
            agenda.forget_firing();
            if agenda.next_due().is_some_and(|due| due <= now) {
                offload(|| {
                    let before = root.clone();
                    let mut ledger = Ledger::new(root, rule, now);
                    let batches = agenda.fire(&before, &mut ledger);
                    ledger.close(&mut firing.changes);
                    firing.due.extend((!batches.is_empty()).then_some((rule, batches)));
                });
            }
        }
        firing
    }

    /// Takes in a commit that is complete, and adds to it what must be stored. Says whether the next time has moved.
    pub fn follow(&self, before: &Root, root: &mut Root, commit: &mut Commit) -> bool {
        let (agendas, is_redefined) = (&mut *self.0.lock(), !root.has_same_catalog(before));
        let is_followed = |id| id == SCHEDULE_POSITIONS || agendas.values().any(|agenda| agenda.table() == Some(id));
        let rows: usize = commit.changes.iter().filter(|(id, _)| is_followed(*id)).map(|(_, rows)| rows.len()).sum();
        if rows == 0 && !is_redefined {
            return false;
        }
        let due = earliest(agendas);
        let mut work = || follow(agendas, before, root, commit);
        if rows <= BRIEF_ROWS && !is_redefined {
            work()
        } else {
            offload(work)
        }
        earliest(agendas) != due
    }
}

fn earliest(agendas: &BTreeMap<TableId, Agenda>) -> Option<i64> {
    agendas.values().filter_map(Agenda::next_due).min()
}

fn follow(agendas: &mut BTreeMap<TableId, Agenda>, before: &Root, root: &mut Root, commit: &mut Commit) {
    // Only a firing comes with positions.
    if !changes_to(commit, Some(SCHEDULE_POSITIONS)).is_empty() {
        agendas.values_mut().for_each(Agenda::follow_firing);
    }
    let after = root.clone();
    let redefined = after.catalog.changes(&before.catalog).filter_map(|[old, new]| new.or(old));
    let mut rules = Vec::from_iter(redefined.filter(|it| it.as_rule().is_some()).map(|it| it.id));
    rules.retain(|rule| !agendas.contains_key(rule));
    rules.extend(agendas.keys());
    for id in rules {
        let mut ledger = Ledger::new(root, id, commit.time);
        let rule = after.catalog.get(id).and_then(|definition| definition.as_rule());
        let agenda = match (agendas.remove(&id), rule) {
            (Some(mut agenda), Some(rule)) if agenda.can_become(rule, &after) => {
                let changes = changes_to(commit, agenda.table());
                agenda.follow(rule, [before, &after], changes, &mut ledger);
                Some(agenda)
            }
            _ => {
                ledger.clear();
                rule.and_then(|rule| Agenda::start(&after, rule, &mut ledger))
            }
        };
        ledger.show_next_due(agenda.as_ref().and_then(Agenda::next_due));
        ledger.close(&mut commit.changes);
        agendas.extend(agenda.map(|agenda| (id, agenda)));
    }
}

fn changes_to(commit: &Commit, table: Option<TableId>) -> &[RowChange] {
    commit.changes.iter().find(|(id, _)| Some(*id) == table).map_or(&[], |(_, changes)| changes)
}
