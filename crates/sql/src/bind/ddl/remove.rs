//! `DROP`, with what depends on the things dropped, and `TRUNCATE`.

use std::collections::BTreeSet;

use sqlparser::ast::ObjectName;
use tidewatch_types::{Error, Result, SqlState, TableId};

use super::Editor;
use super::dependencies::{Item, Part, owning_table};
use super::names::{check_kind, if_stream, with_article};
use super::source::check_not_replica;
use crate::catalog::{Definition, Kind, Privileges};
use crate::parse::ddl::syntax::Object;
use crate::statement::Task;

impl Editor<'_> {
    pub(super) fn drop_objects(&mut self, objects: &[Object], if_exists: bool, cascade: bool) -> Result<()> {
        let mut named = Vec::new();
        for object in objects {
            let Some(found) = self.find_unless_skipped(object, object.noun, if_exists)? else { continue };
            let own = found.kind.noun();
            let hint = || format!("Use DROP {} to remove {}.", own.to_uppercase(), with_article(own));
            check_kind(&found, object.noun).map_err(|error| error.with_hint(hint()))?;
            self.check_stands_alone(&found).and_then(|()| check_not_replica(&found, "drop"))?;
            named.push(Item::whole(found.id));
        }
        let doomed = self.doomed(named, cascade)?;
        self.remove_whole(&doomed)
    }

    /// Removes what goes with some whole objects.
    pub(super) fn remove_whole(&mut self, doomed: &BTreeSet<Item>) -> Result<()> {
        if doomed.iter().any(|item| matches!(item.part, Part::Column(_))) {
            return Err(
                Error::unsupported("dropping a generated column by CASCADE").with_hint("Drop the column first.")
            );
        }
        self.remove(doomed);
        Ok(())
    }

    /// Refuses a constraint's index or an identity's sequence.
    fn check_stands_alone(&self, object: &Definition) -> Result<()> {
        let part = match &object.kind {
            Kind::Index(index) if index.constraint => Some(Part::Constraint(object.name.clone())),
            Kind::Sequence(_) => self.identity_of(object).map(Part::Column),
            _ => None,
        };
        let (Some(id), Some(part)) = (owning_table(object), part) else { return Ok(()) };
        let needer = self.describe_item(&Item { id, part });
        let message = format!("cannot drop {} because {needer} requires it", self.describe(object));
        Err(Error::new(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message)
            .with_hint(format!("You can drop {needer} instead.")))
    }

    /// All that goes with `named`, leaving out the parts of what goes whole.
    pub(super) fn doomed(&mut self, named: Vec<Item>, cascade: bool) -> Result<BTreeSet<Item>> {
        let mut expected: BTreeSet<_> = named.iter().cloned().collect();
        let (mut doomed, mut pending, mut others) = (expected.clone(), named.clone(), Vec::new());
        while let Some(item) = pending.pop() {
            let dependents = self.dependents(&item)?;
            expected.extend(dependents.owned.iter().cloned());
            let is_new = |other: &&Item| !doomed.contains(other);
            others.extend(dependents.others.iter().filter(is_new).map(|other| (other.clone(), item.clone())));
            pending
                .extend(dependents.others.into_iter().chain(dependents.owned).filter(|it| doomed.insert(it.clone())));
        }
        let all = doomed.clone();
        doomed.retain(|Item { id, part }| match part {
            Part::Whole => true,
            Part::Default(at) if all.contains(&Item { id: *id, part: Part::Column(*at) }) => false,
            _ => !all.contains(&Item::whole(*id)),
        });
        others.retain(|(other, _)| doomed.contains(other) && !expected.contains(other));
        match cascade {
            _ if others.is_empty() => {}
            true => self.notices.push(self.cascade_notice(&others)),
            false => return Err(self.depended_on(&named, &others)),
        }
        Ok(doomed)
    }

    /// Removes all but columns, which take a rewrite of their table.
    pub(super) fn remove(&mut self, doomed: &BTreeSet<Item>) {
        for Item { id, part } in doomed {
            match part {
                Part::Whole => {
                    let index = self.catalog.remove(*id).and_then(|object| object.as_index().cloned());
                    if let Some(index) = index.filter(|it| it.primary && !doomed.contains(&Item::whole(it.table))) {
                        self.edit_table(index.table, |table| table.primary_key = None);
                    }
                }
                Part::Default(at) => self.edit(*id, |table| table.columns[*at].default = None),
                Part::Constraint(name) => {
                    self.edit_checks(*id, |checks| checks.retain(|check| check.name != *name));
                    self.edit_table(*id, |table| table.foreign_keys.retain(|key| key.name != *name));
                }
                Part::Templates(channel) => self.remove_templates(*id, channel),
                Part::Column(_) => {}
            }
        }
    }

    /// `others` has each dependent with what it depends on.
    fn depended_on(&self, named: &[Item], others: &[(Item, Item)]) -> Error {
        let message = match named {
            [only] => {
                let object = self.get(only.id);
                let table = object.as_index().filter(|index| index.constraint).map(|index| index.table);
                let shown = table.map(|id| Item { id, part: Part::Constraint(object.name.clone()) });
                format!(
                    "cannot drop {} because other objects depend on it",
                    self.describe_item(shown.as_ref().unwrap_or(only))
                )
            }
            _ => "cannot drop desired object(s) because other objects depend on them".into(),
        };
        let line =
            |(other, item): &(_, _)| format!("{} depends on {}", self.describe_item(other), self.describe_item(item));
        Error::new(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message)
            .with_detail(others.iter().map(line).collect::<Vec<_>>().join("\n"))
            .with_hint("Use DROP ... CASCADE to drop the dependent objects too.")
    }

    fn cascade_notice(&self, others: &[(Item, Item)]) -> Error {
        let lines: Vec<_> =
            others.iter().map(|(other, _)| format!("drop cascades to {}", self.describe_item(other))).collect();
        match &lines[..] {
            [only] => Error::new(SqlState::SUCCESSFUL_COMPLETION, only),
            _ => Error::new(SqlState::SUCCESSFUL_COMPLETION, format!("drop cascades to {} other objects", lines.len()))
                .with_detail(lines.join("\n")),
        }
    }

    pub(super) fn truncate(&mut self, names: &[ObjectName], restart: bool, cascade: bool) -> Result<()> {
        let mut tables = BTreeSet::new();
        for name in names {
            let table = self.find_granted(name, Privileges::TRUNCATE)?;
            check_not_replica(&table, "truncate")?;
            if table.as_mirror().is_some() {
                return Err(Error::unsupported("TRUNCATE of a mirror").with_hint("Use DELETE, or name the master."));
            }
            let hint = "A stream's rows go when its retention says so. Shorten that, or drop it and create it again.";
            check_kind(&table, if table.is_window() { "window" } else { "table" })
                .map_err(|error| if_stream(&table, error, hint))?;
            tables.insert(table.id);
        }
        let mut pending = Vec::from_iter(tables.clone());
        while let Some(parent) = pending.pop() {
            let children: Vec<_> = self.catalog.referrers(parent).map(|(child, _)| child.clone()).collect();
            for child in children.into_iter().filter(|child| tables.insert(child.id)) {
                if !cascade {
                    return Err(still_referenced(&self.get(parent), &child));
                }
                self.require(&child, Privileges::TRUNCATE)?;
                let message = format!("truncate cascades to table \"{}\"", child.name);
                self.notices.push(Error::new(SqlState::SUCCESSFUL_COMPLETION, message));
                pending.push(child.id);
            }
        }
        for table in tables {
            self.tasks.push(Task::Truncate(table));
            if restart {
                self.require_owner(&self.get(table))?;
                self.restart_sequences(table);
            }
        }
        Ok(())
    }

    fn restart_sequences(&mut self, table: TableId) {
        self.edit_dependents(table, |dependent| {
            if let Kind::Sequence(sequence) = &mut dependent.kind {
                (sequence.restarts, sequence.first) = (sequence.restarts + 1, sequence.start);
            }
        });
    }
}

fn still_referenced(parent: &Definition, child: &Definition) -> Error {
    Error::new(SqlState::FEATURE_NOT_SUPPORTED, "cannot truncate a table referenced in a foreign key constraint")
        .with_detail(format!("Table \"{}\" references \"{}\".", child.name, parent.name))
        .with_hint(format!("Truncate table \"{}\" at the same time, or use TRUNCATE ... CASCADE.", child.name))
}
