//! What depends on what, down to columns and constraints.

use std::collections::BTreeSet;

use tidewatch_plan::{Query, Relation};
use tidewatch_types::{Expr, Result, TableId};

use super::Editor;
use crate::catalog::{Definition, Kind, StoredSql};

/// An object, or a part of a table that can be dropped alone.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Item {
    pub id: TableId,
    pub part: Part,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Whole,
    Column(usize),
    Default(usize),
    /// A check or a foreign key. Any other constraint is a whole index.
    Constraint(String),
    /// A notification's variants for the channel of this name.
    Templates(String),
}

/// What depends on an item.
#[derive(Default)]
pub struct Dependents {
    /// These go with it as a matter of course.
    pub owned: Vec<Item>,
    /// These go only with `CASCADE`.
    pub others: Vec<Item>,
}

impl Item {
    pub fn whole(id: TableId) -> Self {
        Self { id, part: Part::Whole }
    }

    fn constraint(table: &Definition, name: &str) -> Self {
        Self { id: table.id, part: Part::Constraint(name.into()) }
    }
}

impl Editor<'_> {
    pub(super) fn dependents(&self, item: &Item) -> Result<Dependents> {
        let object = self.get(item.id);
        match item.part {
            Part::Whole if object.kind == Kind::Schema => {
                let contents = self.catalog.contents(&object.name).filter(|it| owning_table(it).is_none());
                let ids: BTreeSet<_> = contents.chain(self.catalog.dependents(item.id)).map(|it| it.id).collect();
                Ok(Dependents { owned: Vec::new(), others: ids.into_iter().map(Item::whole).collect() })
            }
            Part::Whole if object.as_source().is_some() => {
                let owned = self.catalog.replicas(item.id).map(|(_, table)| Item::whole(table.id)).collect();
                Ok(Dependents { owned, others: Vec::new() })
            }
            Part::Whole if object.as_channel().is_some() => {
                Ok(Dependents { owned: Vec::new(), others: self.templates_on(&object) })
            }
            Part::Whole => Ok(self.dependents_of_whole(item.id)),
            Part::Column(column) => self.dependents_of_column(&object, column),
            Part::Default(_) | Part::Constraint(_) | Part::Templates(_) => Ok(Dependents::default()),
        }
    }

    fn dependents_of_whole(&self, id: TableId) -> Dependents {
        let mut found = Dependents::default();
        let names_it = |sql: &StoredSql| sql.uses.iter().any(|used| used.id == id);
        for dependent in self.catalog.dependents(id) {
            if !matches!(dependent.kind, Kind::Table(_) | Kind::Stream(_)) || dependent.standing_query().is_some() {
                let list = if dependent.part_of() == Some(id) { &mut found.owned } else { &mut found.others };
                list.push(Item::whole(dependent.id));
                continue;
            }
            for (at, column) in dependent.columns.iter().enumerate() {
                let parts = [(&column.default, Part::Default(at)), (&column.generated, Part::Column(at))];
                let parts = parts.into_iter().filter(|(sql, _)| sql.as_ref().is_some_and(names_it));
                found.others.extend(parts.map(|(_, part)| Item { id: dependent.id, part }));
            }
            let checks = dependent.checks().iter().filter(|check| names_it(&check.condition)).map(|check| &check.name);
            let keys =
                dependent.foreign_keys().iter().filter(|key| key.table == id || key.index == id).map(|key| &key.name);
            found.others.extend(checks.chain(keys).map(|name| Item::constraint(dependent, name)));
        }
        found
    }

    fn dependents_of_column(&self, table: &Definition, column: usize) -> Result<Dependents> {
        let mut found = Dependents::default();
        for dependent in self.catalog.dependents(table.id) {
            match &dependent.kind {
                Kind::Index(index) if index.reads(column) => found.owned.push(Item::whole(dependent.id)),
                Kind::Sequence(it) if it.owner == Some((table.id, column)) => {
                    found.owned.push(Item::whole(dependent.id))
                }
                _ if self.reads_column(dependent, table.id, column)? => found.others.push(Item::whole(dependent.id)),
                _ => {}
            }
        }
        if let Some(own) = table.as_table() {
            let checks = own.checks.iter().filter(|check| check.columns.contains(&column)).map(|check| &check.name);
            let keys = own.foreign_keys.iter().filter(|key| key.columns.contains(&column)).map(|key| &key.name);
            found.owned.extend(checks.chain(keys).map(|name| Item::constraint(table, name)));
        }
        let referrers = self.catalog.referrers(table.id).filter(|(_, key)| key.referenced.contains(&column));
        found.others.extend(referrers.map(|(child, key)| Item::constraint(child, &key.name)));
        let generated = self.bind(|binder| binder.generated(table))?.into_iter().filter(|(_, it)| reads(it, column));
        found.others.extend(generated.map(|(at, _)| Item { id: table.id, part: Part::Column(at) }));
        Ok(found)
    }

    /// The query of a view or a function, or a standing one.
    pub(super) fn query_of(&self, object: &Definition) -> Result<Option<Query>> {
        self.bind(|binder| match &object.kind {
            Kind::View(view) | Kind::MaterializedView(view) => Ok(Some(binder.view(view)?.query)),
            Kind::Function(function) => Ok(Some(binder.function_body(object, function)?.query)),
            Kind::Policy(policy) => binder.policy_query(policy).map(Some),
            Kind::Window(window) => Ok(Some(binder.stored_window(window)?.query)),
            _ => object.standing_query().map(|sql| Ok(binder.stored_query(sql)?.query)).transpose(),
        })
    }

    fn reads_column(&self, reader: &Definition, id: TableId, column: usize) -> Result<bool> {
        if let Some(rule) = reader.as_rule() {
            return self.rule_needs_column(reader, rule, id, column);
        }
        let Some(query) = self.query_of(reader)? else { return Ok(false) };
        let (mut ids, mut reads_changes) = (Vec::new(), false);
        query.relation.walk(&mut |relation| match relation {
            Relation::Table { table, columns, .. } if *table == id => ids.push(columns[column].0),
            // A change to any column is a row of these, and names it.
            Relation::Table { table, .. } if table.changed() == Some(id) => reads_changes = true,
            _ => {}
        });
        Ok(reads_changes || query.any_expr(|expr| ids.iter().any(|&id| reads(expr, id))))
    }

    pub(super) fn constraint(&self, table: &Definition, name: &str) -> Option<Item> {
        let index = self.catalog.indexes(table.id).find(|(it, index)| index.constraint && it.name == name);
        let is_own = table.checks().binary_search_by_key(&name, |check| &check.name).is_ok()
            || table.foreign_keys().iter().any(|key| key.name == name);
        index.map(|(it, _)| Item::whole(it.id)).or_else(|| is_own.then(|| Item::constraint(table, name)))
    }

    /// Changes a constraint's name or comment.
    pub(super) fn edit_constraint(&mut self, item: &Item, change: impl FnOnce(&mut String, &mut Option<String>)) {
        let Part::Constraint(name) = &item.part else {
            return self.edit(item.id, |index| change(&mut index.name, &mut index.comment));
        };
        let table = self.get(item.id);
        if let Some(at) = table.checks().iter().position(|check| check.name == *name) {
            self.edit_checks(item.id, |checks| {
                let check = &mut checks[at];
                change(&mut check.name, &mut check.comment);
                checks.sort_by(|a, b| a.name.cmp(&b.name));
            });
        } else if let Some(at) = table.foreign_keys().iter().position(|key| key.name == *name) {
            self.edit_table(item.id, |table| {
                let key = &mut table.foreign_keys[at];
                change(&mut key.name, &mut key.comment);
            });
        }
    }

    pub(super) fn describe_item(&self, item: &Item) -> String {
        let object = self.get(item.id);
        let (whole, column) = (self.describe(&object), |at: &usize| &object.columns[*at].field.name);
        match &item.part {
            Part::Whole => whole,
            Part::Column(at) => format!("column {} of {whole}", column(at)),
            Part::Default(at) => format!("default value for column {} of {whole}", column(at)),
            Part::Templates(_) => format!("a template for {whole}"),
            Part::Constraint(name) => format!("constraint {name} on {whole}"),
        }
    }
}

/// The table that an index or a sequence belongs to.
pub fn owning_table(object: &Definition) -> Option<TableId> {
    object.part_of().filter(|_| object.kind.is_relation())
}

pub fn reads(expr: &Expr, column: usize) -> bool {
    expr.any(&mut |part| part.as_column() == Some(column))
}
