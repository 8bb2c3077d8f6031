//! What can set off what within one commit.

use std::collections::{BTreeMap, BTreeSet};

use tidewatch_types::{Result, TableId};

use super::{Environment, bind_standing, bind_view};
use crate::catalog::{LATE_ROWS, REJECTED_ROWS, RULE_BATCHES, RULE_RUNS, RULES, Stream, Watermark};
use crate::statement::RuleBody;

/// A graph of rules, relations and the [changes](TableId::changes) of relations.
pub struct Causes<'a> {
    environment: Environment<'a>,
    /// Those that are known so far, besides the rules that write to it.
    inputs: BTreeMap<TableId, Vec<TableId>>,
    writers: BTreeMap<TableId, Vec<TableId>>,
}

impl<'a> Causes<'a> {
    /// `rules` are all that the environment's catalog has.
    pub fn new<'r>(environment: &Environment<'a>, rules: impl Iterator<Item = (TableId, &'r RuleBody)>) -> Self {
        let mut writers = BTreeMap::<_, Vec<_>>::new();
        for (rule, body) in rules {
            for target in body.targets().chain([RULES, RULE_RUNS, RULE_BATCHES]) {
                writers.entry(target).or_default().push(rule);
            }
        }
        Self { environment: *environment, inputs: BTreeMap::new(), writers }
    }

    /// All that can lead to `effect`, each with the next step on a shortest way there.
    pub fn of(&mut self, effect: TableId) -> Result<BTreeMap<TableId, TableId>> {
        let (mut found, mut nearest) = (BTreeMap::new(), BTreeSet::from([effect]));
        while !nearest.is_empty() {
            for next in std::mem::take(&mut nearest) {
                if !self.inputs.contains_key(&next) {
                    self.inputs.insert(next, self.inputs_of(next)?);
                }
                for &cause in self.inputs[&next].iter().chain(self.writers.get(&next).into_iter().flatten()) {
                    found.entry(cause).or_insert_with(|| {
                        nearest.insert(cause);
                        next
                    });
                }
            }
        }
        Ok(found)
    }

    fn inputs_of(&self, id: TableId) -> Result<Vec<TableId>> {
        let (environment, catalog) = (&self.environment, self.environment.catalog);
        let Some(definition) = catalog.get(id.changed().unwrap_or(id)) else { return Ok(Vec::new()) };
        let all = catalog.definitions();
        Ok(match definition.as_rule() {
            Some(rule) => Vec::from_iter(rule.trigger.stream()),
            None if id.changed().is_some() && definition.as_view().is_some() => {
                bind_view(definition, environment)?.0.relation.tables()
            }
            None if id.changed().is_some() => vec![definition.id],
            None if definition.standing_query().is_some() => {
                // A table that it joins to makes nothing happen.
                let tables = bind_standing(definition, environment)?.0.relation.tables();
                tables.into_iter().filter(|&table| catalog.rowtime(table).is_some()).collect()
            }
            None if id == LATE_ROWS => {
                let can_be_late = |stream: &Stream| stream.watermark != Watermark::Clock;
                all.filter(|it| it.as_stream().is_some_and(can_be_late)).map(|it| it.id).collect()
            }
            None if id == REJECTED_ROWS => all.filter(|it| it.standing_query().is_some()).map(|it| it.id).collect(),
            None => Vec::new(),
        })
    }
}
