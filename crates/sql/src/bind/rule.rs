//! A rule's statements, in which some names mean only the rows that it runs on.

use std::borrow::Cow;
use std::sync::Arc;

use sqlparser::ast::ObjectName;
use tidewatch_plan::{ARRIVED, Relation};
use tidewatch_types::{Error, Expr, Result, SqlState, TableId};

use super::access::not_owner;
use super::names::Name;
use super::query::Input;
use super::scope::{Named, Range};
use super::{Binder, Environment, Progress, Purpose};
use crate::Source;
use crate::catalog::{Definition, Rule, Trigger};
use crate::parse::syntax;
use crate::statement::{Action, RuleBody, Statement};
use crate::system::Asks;
use crate::template::{SESSION_USER, USER, ZONE};

/// The rows that a rule runs on.
pub(super) struct Occasion {
    pub trigger: Trigger,
    pub alias: Option<String>,
}

/// Binds a rule's statements, which have its owner's rights.
pub fn bind_rule(definition: &Definition, environment: &Environment<'_>) -> Result<RuleBody> {
    let (rule, catalog) = (definition.as_rule().expect("it is a rule"), environment.catalog);
    let (source, mut progress) = (Source::default(), Progress { purpose: Purpose::Standing, ..Progress::default() });
    let mut binder = Binder::new(&source, environment.of_role(catalog.owner(definition)), &mut progress);
    binder.act_as_user();
    // It is given all the rows of its trigger, so its owner must be free to read them all.
    if let Some(trigger) = rule.trigger.relation().filter(|_| !catalog.is_superuser(binder.environment.role)) {
        binder.rows_of(catalog.get(trigger).expect("a rule goes with its trigger"), 0)?;
    }
    binder.stored_rule(rule)
}

impl<'a> Environment<'a> {
    /// Rules have names of their own, apart from those of relations.
    pub(super) fn rule(&self, name: Name<'_>) -> Result<&'a Arc<Definition>> {
        let found = self.lookup(name.schema, name.name).into_iter().find(|found| found.as_rule().is_some());
        found.ok_or_else(|| Error::new(SqlState::UNDEFINED_OBJECT, format!("rule \"{name}\" does not exist")))
    }
}

impl Binder<'_> {
    pub(super) fn stored_rule(&mut self, rule: &Rule) -> Result<RuleBody> {
        let occasion = Occasion { trigger: rule.trigger.clone(), alias: rule.alias.clone() };
        self.stored(&rule.body, |parser| parser.rule_body(), |binder, writes| binder.rule_body(occasion, &writes))
    }

    pub(super) fn rule_body(&mut self, occasion: Occasion, written: &[syntax::Write]) -> Result<RuleBody> {
        // They would otherwise be slots.
        [ZONE, USER, SESSION_USER].into_iter().for_each(|origin| self.progress.lifter.pin_literal(origin));
        self.occasion = Some(occasion);
        let (mut writes, mut copies, mut last_with_sequences) = (Vec::new(), Vec::new(), None);
        for write in written {
            self.progress.reads.clear();
            let write = self.write(write)?;
            let read = self.progress.reads.iter().filter(|_| !matches!(write.action, Action::Delete));
            copies.extend(read.map(|&from| (from, write.rules.table.id)));
            if std::mem::take(&mut self.progress.uses_sequences) {
                last_with_sequences = Some(writes.len());
            }
            writes.push(write);
        }
        let asks = self.progress.asks;
        if asks == Asks::Changes {
            return Err(Error::unsupported("set_config() in a rule"));
        }
        Ok(RuleBody { writes, copies, asks_server: asks != Asks::Nothing, last_with_sequences })
    }

    pub(super) fn explain_rule(&self, name: &ObjectName) -> Result<Statement> {
        let (rule, Environment { catalog, role, .. }) = (self.environment.rule(self.name(name)?)?, self.environment);
        if catalog.owns(role, rule) { Ok(Statement::ExplainRule(rule.id)) } else { Err(not_owner(rule)) }
    }

    /// The rows that a rule runs on, if that is what a name in `FROM` means.
    pub(super) fn occasion_named(&mut self, name: Name<'_>) -> Result<Option<Input>> {
        let Some(Occasion { trigger, alias }) = &self.occasion else { return Ok(None) };
        let trigger = trigger.clone();
        if name.schema.is_none() && alias.as_deref() == Some(name.name) {
            let mut input = self.occasion_rows(&trigger, None)?;
            (input.range.name, input.range.relation) = (name.name.into(), None);
            return Ok(Some(input));
        }
        let (Trigger::Stream(id) | Trigger::Due { table: id, .. }) = trigger else { return Ok(None) };
        let is_named = self.relation(name).is_ok_and(|relation| relation.id == id);
        is_named.then(|| self.occasion_rows(&trigger, Some(name))).transpose()
    }

    /// Likewise for `CHANGES(name)`.
    pub(super) fn occasion_of_changes(&mut self, name: Name<'_>) -> Result<Option<Input>> {
        let Some(&Occasion { trigger: Trigger::Changes(id), .. }) = self.occasion.as_ref() else { return Ok(None) };
        let is_named = self.find_common_table(name).is_none() && self.relation(name)?.id == id;
        is_named.then(|| self.occasion_rows(&Trigger::Changes(id), Some(name))).transpose()
    }

    /// `name` is how the text names the trigger's relation, if it does.
    fn occasion_rows(&mut self, trigger: &Trigger, name: Option<Name<'_>>) -> Result<Input> {
        self.count_relation()?;
        let (catalog, first) = (self.environment.catalog, self.progress.last_column + 1);
        let columns: Vec<_> = trigger.types(catalog).into_iter().map(|ty| (self.new_column(), ty)).collect();
        let relation = trigger.relation().and_then(|id| catalog.get(id));
        let mut range = match (relation, trigger) {
            (None, _) => Range::derived("", Vec::new()),
            (Some(relation), Trigger::Changes(_)) => Range::of(relation, first + 2),
            (Some(relation), _) => Range::stored(relation, first),
        };
        if let Some(relation) = relation {
            range.key.clear();
            let qualified = Name { schema: Some(&relation.schema), name: &relation.name, at: 0 };
            self.as_written(name.unwrap_or(qualified), relation, &mut range);
        }
        let last = first + columns.len() - 1;
        match (relation, trigger) {
            (_, Trigger::Stream(_)) => {}
            (Some(relation), Trigger::Changes(_)) => {
                let markers = relation.change_fields().zip(first..first + 2);
                range.columns.splice(0..0, markers.map(|(field, id)| Named::column(field, id)));
                range.rowtime = columns.last().map(|&(id, ty)| Expr::column(ty, id));
            }
            _ => {
                let times = Trigger::times().into_iter().zip(last - 1..);
                range.columns.extend(times.map(|(field, id)| Named::column(field, id)));
            }
        }
        Ok(Input::new(Relation::Table { table: ARRIVED, columns, key: None }, range))
    }

    /// The table that a write names. In a rule it has the names that it had when the rule was written.
    pub(super) fn target_as_written<'t>(&mut self, name: Name<'_>, table: &'t Definition) -> Cow<'t, Definition> {
        if self.occasion.is_none() {
            return Cow::Borrowed(table);
        }
        let (used, mut table) = (self.note_use(name, table), table.clone());
        (table.schema, table.name) = (used.schema.clone(), used.name.clone());
        for (at, column) in table.columns.iter_mut().enumerate() {
            let known = used.columns.iter().find(|(_, position)| *position == Some(at));
            // No text can name a column that came later.
            column.field.name = known.map_or(String::new(), |(field, _)| field.name.clone());
        }
        Cow::Owned(table)
    }
}

impl RuleBody {
    /// The tables and streams whose rows it may change.
    pub fn targets(&self) -> impl Iterator<Item = TableId> {
        let rules = self.writes.iter().flat_map(|it| it.cascades.iter().map(|it| &it.rules).chain([&it.rules]));
        rules.map(|rules| rules.table.id)
    }
}
