//! Rules, which run within the commit that sets them off.
//!
//! They take turns by the commit's [agenda]. After each turn the followers catch up, so the next rule finds windows and
//! derived streams that hold all that has been written. A rule's [program] runs as a transaction of its own, and the
//! [ledger] keeps what came of that, with the batches that wait behind a failure.

mod agenda;
mod explain;
mod ledger;
mod program;
mod turn;

use std::collections::BTreeSet;
use std::sync::Arc;

use tidewatch_sql::catalog::{Definition, FIRST_USER_ID, Kind, Remedy, Watermark};
use tidewatch_sql::{Catalog, Causes};
use tidewatch_types::{Batch, Error, Result, SqlState, TableId};

pub(super) use self::agenda::Agenda;
pub(crate) use self::explain::explain_rule;
use self::ledger::Ledger;
use self::program::Program;
use super::round::Round;
use crate::limits::too_many;
use crate::root::Root;
use crate::session::Scope;
use crate::work::guard;
use crate::{Database, Size};

/// Scheduled rules, each with the rows that are due, whose [types](tidewatch_sql::catalog::Trigger::types) its trigger gives.
pub(crate) type Due = Vec<(TableId, Vec<Batch>)>;

#[derive(Default)]
pub(super) struct Rules {
    /// In order of name.
    all: Vec<Rule>,
    /// The streams that rules can add to, and whose rows can be late.
    fed: Vec<Effect>,
}

struct Rule {
    effect: Effect,
    program: Program,
    /// The number of its last run.
    runs: i64,
    /// Those of the batches that wait for it.
    waiting_bytes: usize,
}

/// A rule or a stream, with all that can lead to it within a commit.
struct Effect {
    id: TableId,
    causes: BTreeSet<TableId>,
}

impl Rules {
    pub fn open(root: &mut Root, now: i64) -> Result<Self> {
        let mut rules = Self::bind(root)?;
        rules.all.iter_mut().try_for_each(|rule| rule.program.prepare(root, now)).map(|()| rules)
    }

    /// The rules of a catalog that has changed.
    pub fn redefined(round: &mut Round<'_>) -> Result<Self> {
        for [old, new] in round.root.catalog.changes(&round.before.catalog) {
            new.or(old).map_or(Ok(()), |changed| check_waiting(changed.id, &round.before, round.root))?;
        }
        Self::open(round.root, round.now)
    }

    fn bind(root: &Root) -> Result<Self> {
        let programs = root.catalog.rules().map(|(definition, _)| Program::bind(definition, &root.catalog));
        let mut programs = programs.collect::<Result<Vec<_>>>()?;
        programs.sort_by_cached_key(|it| (it.definition.name.clone(), it.definition.schema.clone()));

        let scope = Scope::default();
        let bodies = programs.iter().map(|program| (program.definition.id, &program.body));
        let mut causes = Causes::new(&scope.environment(&root.catalog, true), bodies);
        let mut effect = |id| guard(|| Ok(Effect { id, causes: causes.of(id)?.into_keys().collect() }));
        let rule = |program: Program| {
            let id = program.definition.id;
            let (runs, waiting_bytes) = (ledger::last_run(root, id), ledger::waiting_bytes(root, id));
            Ok(Rule { effect: effect(id)?, program, runs, waiting_bytes })
        };
        let all = programs.into_iter().map(rule).collect::<Result<Vec<_>>>()?;

        let keeps_own_time = |it: &&Arc<Definition>| {
            !all.is_empty() && it.as_stream().is_some_and(|stream| matches!(stream.watermark, Watermark::Rows { .. }))
        };
        let timed = root.catalog.definitions().filter(keeps_own_time).map(|stream| effect(stream.id));
        let mut fed = timed.collect::<Result<Vec<_>>>()?;
        fed.retain(|stream| all.iter().any(|rule| stream.causes.contains(&rule.effect.id)));
        Ok(Self { all, fed })
    }

    /// Brings the ledger up to date with the catalog, and takes from that what `ALTER RULE` has asked for.
    pub fn enter(&self, round: &mut Round<'_>, agenda: &mut Agenda) {
        let (before, after) = (round.before.catalog.clone(), round.root.catalog.clone());
        round.transact(|transaction| {
            for (dropped, _) in before.rules().filter(|(old, _)| after.get(old.id).is_none()) {
                Ledger::new(dropped, transaction).forget();
            }
            after.rules().for_each(|(definition, _)| Ledger::new(definition, transaction).describe());
        });
        for (at, rule) in self.all.iter().enumerate().filter(|(_, it)| !it.program.rule().remedies.is_empty()) {
            agenda.add_remedies(at, take_remedies(Arc::make_mut(&mut round.root.catalog), &rule.program.definition));
        }
    }

    /// Refuses a write that could add to a backlog which is full. The server's own writes must go on.
    pub fn check_room(&self, written: impl Iterator<Item = TableId>, most: Size) -> Result<()> {
        let is_full = |rule: &&Rule| rule.waiting_bytes >= most.0 && rule.program.rule().is_enabled;
        let fed = |id| self.all.iter().filter(is_full).find(|rule| rule.effect.causes.contains(&id));
        let Some(rule) = written.filter(|&id| id >= FIRST_USER_ID).find_map(fed) else { return Ok(()) };
        let message = format!("too much is waiting for failed rule \"{}\"", rule.program.definition.full_name());
        Err(too_many(&message, most, "Use ALTER RULE … RETRY, SKIP or DISABLE", "--max-rule-backlog"))
    }

    pub fn indexes(&self) -> impl Iterator<Item = (TableId, Vec<usize>)> {
        self.all.iter().flat_map(|rule| rule.program.indexes())
    }
}

fn take_remedies(catalog: &mut Catalog, definition: &Definition) -> Vec<Remedy> {
    let mut definition = definition.clone();
    let Kind::Rule(rule) = &mut definition.kind else { return Vec::new() };
    let remedies = std::mem::take(&mut rule.remedies);
    catalog.insert(Arc::new(definition));
    remedies
}

/// Refuses a change to an object after which the batches that wait for a rule would no longer be its rows.
fn check_waiting(changed: TableId, before: &Root, after: &Root) -> Result<()> {
    for definition in before.catalog.get(changed).into_iter().chain(before.catalog.dependents(changed)) {
        let rules = definition.as_rule().zip(after.catalog.get(definition.id).and_then(|new| new.as_rule()));
        let Some((old, new)) = rules.filter(|_| ledger::waiting(after, definition.id) > 0) else { continue };
        // A relation that is rewritten or replaced gets a new id.
        let is_moved = old.trigger.relation().is_some_and(|id| after.catalog.get(id).is_some())
            && old.trigger.relation() != new.trigger.relation();
        if is_moved || old.trigger.types(&before.catalog) != new.trigger.types(&after.catalog) {
            let message = format!("cannot change what rule \"{}\" runs on while batches wait for it", definition.name);
            return Err(Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message)
                .with_hint("Use ALTER RULE … RETRY or SKIP first, or drop the rule."));
        }
    }
    Ok(())
}

impl Database {
    /// The name of each rule that has failed and has batches waiting, with the cause.
    pub fn failed_rules(&self) -> Vec<(String, String)> {
        ledger::failures(&self.committer().published())
    }
}
