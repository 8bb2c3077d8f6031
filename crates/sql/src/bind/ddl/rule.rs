//! `CREATE [OR REPLACE] RULE` and `ALTER RULE`, and what other statements must leave true of rules.

use std::collections::BTreeMap;

use sqlparser::ast::ObjectName;
use tidewatch_plan::{ARRIVED, Relation};
use tidewatch_types::time::Schedule;
use tidewatch_types::{Error, Result, SqlState, TableId, Type, Zone};

use super::Editor;
use super::dependencies::reads;
use crate::bind::rule::Occasion;
use crate::bind::{Binder, Causes, bind_rule};
use crate::catalog::{Definition, Kind, Rule, Trigger};
use crate::parse::ddl::syntax::{self, On};
use crate::statement::{Rules, Task};

impl Editor<'_> {
    pub(super) fn create_rule(&mut self, written: &syntax::NewRule) -> Result<()> {
        let (schema, name) = self.new_name(&written.name)?;
        let old = self.catalog.named(&schema, &name).find(|it| it.as_rule().is_some()).map(|it| it.id);
        if old.is_some() && !written.or_replace {
            let error = Error::new(SqlState::DUPLICATE_OBJECT, format!("rule \"{name}\" already exists"));
            return self.fail_unless(written.if_not_exists, error);
        }
        let alias = written.alias.as_ref().map(|alias| alias.value.clone());
        let trigger = self.bind(|binder| binder.trigger(&written.on))?;
        let body = self.bind(|binder| {
            binder.rule_body(Occasion { trigger: trigger.clone(), alias: alias.clone() }, &written.body.node)?;
            Ok(binder.store(&written.body.range))
        })?;
        if let Trigger::Due { table, column } = trigger {
            self.tasks.push(Task::Check(Rules { schedules: vec![column], ..Rules::none(&self.get(table)) }));
        }
        match old {
            Some(id) => self.edit_rule(id, |rule| (rule.trigger, rule.alias, rule.body) = (trigger, alias, body)),
            None => {
                let rule = Rule { trigger, alias, body, is_enabled: true, remedies: Vec::new() };
                self.create(&schema, &name, Vec::new(), Kind::Rule(Box::new(rule))).map(drop)
            }
        }
    }

    pub(super) fn edit_rule(&mut self, id: TableId, change: impl FnOnce(&mut Rule)) -> Result<()> {
        self.edit(id, |definition| {
            if let Kind::Rule(rule) = &mut definition.kind {
                change(rule);
            }
        });
        Ok(())
    }

    /// Whether a rule needs a column as it is. It needs all those of a table that it writes to.
    pub(super) fn rule_needs_column(
        &self,
        definition: &Definition,
        rule: &Rule,
        id: TableId,
        column: usize,
    ) -> Result<bool> {
        if rule.trigger == Trigger::Changes(id) || rule.trigger == (Trigger::Due { table: id, column }) {
            return Ok(true);
        }
        let (body, is_trigger) = (bind_rule(definition, &self.environment())?, rule.trigger.relation() == Some(id));
        let is_read = body.writes.iter().flat_map(|write| write.queries()).any(|query| {
            let mut ids = Vec::new();
            query.relation.walk(&mut |relation| match relation {
                Relation::Table { table, columns, .. } if *table == id || *table == ARRIVED && is_trigger => {
                    ids.push(columns[column].0);
                }
                _ => {}
            });
            query.any_expr(|expr| ids.iter().any(|&id| reads(expr, id)))
        });
        Ok(is_read || body.writes.iter().any(|write| write.rules.table.id == id))
    }

    /// Checks that every rule still means something, and that none can set itself off.
    pub(super) fn check_rules(&self) -> Result<()> {
        let (environment, mut bodies) = (self.environment(), Vec::new());
        for (definition, _) in self.catalog.rules() {
            let body = bind_rule(definition, &environment).map_err(|error| {
                let message = format!("{} depends on what the statement changes", self.describe(definition));
                Error::new(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message)
                    .with_detail(format!("It would fail: {}.", error.message))
            })?;
            bodies.push((definition.id, body));
        }
        let mut causes = Causes::new(&environment, bodies.iter().map(|(id, body)| (*id, body)));
        // The newest rule of a cycle is the likeliest to be the mistake.
        for &(id, _) in bodies.iter().rev() {
            let steps = causes.of(id)?;
            if steps.contains_key(&id) {
                return Err(self.cycle(id, &steps));
            }
        }
        Ok(())
    }

    fn cycle(&self, rule: TableId, steps: &BTreeMap<TableId, TableId>) -> Error {
        let between = std::iter::successors(Some(steps[&rule]), |id| Some(steps[id])).take_while(|&id| id != rule);
        let names = [rule].into_iter().chain(between).chain([rule]).map(|id| match id.changed() {
            Some(relation) => format!("CHANGES({})", self.get(relation).name),
            None => self.describe(&self.get(id)),
        });
        let message = format!("{} would be part of a cycle", self.describe(&self.get(rule)));
        Error::new(SqlState::INVALID_OBJECT_DEFINITION, message)
            .with_detail(format!("Each sets off the next: {}.", names.collect::<Vec<_>>().join(", ")))
    }
}

impl Binder<'_> {
    fn trigger(&mut self, on: &On) -> Result<Trigger> {
        match on {
            On::Stream(name) => {
                let hint = "Write ON CHANGES(relation) for a table, a window or a view. Store a streaming view with \
                    CREATE STREAM … AS SELECT STREAM.";
                self.relation_that_is(name, "stream").map(|it| Trigger::Stream(it.id)).map_err(|error| {
                    if error.code == SqlState::WRONG_OBJECT_TYPE { error.with_hint(hint) } else { error }
                })
            }
            On::Changes(name) => self.changing_relation(self.name(name)?).map(|(it, _)| Trigger::Changes(it.id)),
            On::Schedule(text) => {
                Schedule::parse(&text.node, &Zone::utc()).map(|_| Trigger::Schedule(text.node.clone()))
            }
            On::Due(name, column) => {
                let table = self.relation_that_is(name, "table").and_then(|_| self.writable_table(name))?;
                let column = self.target_column(table, column)?;
                let field = &table.columns[column].field;
                if !matches!(field.ty, Type::Text | Type::Varchar) {
                    let message = format!("a schedule must be text, but column \"{}\" is {}", field.name, field.ty);
                    return Err(Error::new(SqlState::DATATYPE_MISMATCH, message));
                }
                Ok(Trigger::Due { table: table.id, column })
            }
        }
    }

    fn relation_that_is(&self, name: &ObjectName, noun: &str) -> Result<&Definition> {
        let relation = self.relation(self.name(name)?)?;
        super::names::check_kind(relation, noun).map(|()| &**relation)
    }
}
