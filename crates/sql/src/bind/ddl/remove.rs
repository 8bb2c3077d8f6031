//! `DROP`, with what depends on the relations dropped.

use std::collections::BTreeSet;
use std::sync::Arc;

use tidewatch_types::{Error, Result, SqlState, TableId};

use super::no_schema;
use crate::bind::names::{Name, read_only};
use crate::catalog::{Definition, PUBLIC, SYSTEM};
use crate::statement::Alteration;

impl Alteration {
    pub(super) fn drop_named(&mut self, noun: &str, names: &[Name<'_>], if_exists: bool, cascade: bool) -> Result<()> {
        let mut named = Vec::new();
        for name in names {
            match self.catalog.find(name.schema_or_public(), name.name) {
                Some(relation) => named.push(self.check_droppable(relation, noun).map(|()| relation.clone())?),
                None if if_exists => {
                    let message = missing(noun, name, ", skipping").message.clone();
                    self.notices.push(Error::new(SqlState::SUCCESSFUL_COMPLETION, message));
                }
                None => return Err(missing(noun, name, "")),
            }
        }
        let (doomed, views) = self.closure(&named);
        if !views.is_empty() {
            if !cascade {
                return Err(depended_on(&named, &views));
            }
            self.notices.push(cascade_notice(&views));
        }
        // Ids rise, so a relation goes before any that it depends on.
        self.dropped.extend(doomed.into_iter().rev().filter_map(|id| self.catalog.remove(id)));
        Ok(())
    }

    fn check_droppable(&self, relation: &Definition, noun: &str) -> Result<()> {
        let (name, own) = (&relation.name, relation.kind.noun());
        if own != noun {
            let article = |noun| if noun == "index" { "an" } else { "a" };
            let hint = format!("Use DROP {} to remove {} {own}.", own.to_uppercase(), article(own));
            let message = format!("\"{name}\" is not {} {noun}", article(noun));
            return Err(Error::new(SqlState::WRONG_OBJECT_TYPE, message).with_hint(hint));
        }
        if relation.schema == SYSTEM {
            return Err(read_only(relation));
        }
        match relation.as_index().filter(|index| index.constraint).and_then(|index| self.catalog.get(index.table)) {
            Some(table) => {
                let message =
                    format!("cannot drop index {name} because constraint {name} on table {} requires it", table.name);
                Err(Error::new(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message))
            }
            None => Ok(()),
        }
    }

    /// All that goes with `named`, and the views among that which were not named, each with what it depends on.
    fn closure(&self, named: &[Arc<Definition>]) -> (BTreeSet<TableId>, Vec<[String; 2]>) {
        let mut doomed: BTreeSet<_> = named.iter().map(|relation| relation.id).collect();
        let (mut pending, mut views) = (Vec::from_iter(named), Vec::new());
        while let Some(relation) = pending.pop() {
            for dependent in self.catalog.dependents(relation.id).filter(|dependent| doomed.insert(dependent.id)) {
                views.extend(dependent.as_view().map(|_| [describe(dependent), describe(relation)]));
                pending.push(dependent);
            }
        }
        (doomed, views)
    }
}

fn describe(relation: &Definition) -> String {
    format!("{} {}", relation.kind.noun(), relation.name)
}

fn missing(noun: &str, name: &Name<'_>, outcome: &str) -> Error {
    match name.schema {
        None | Some(PUBLIC | SYSTEM) => {
            let code = if noun == "index" { SqlState::UNDEFINED_OBJECT } else { SqlState::UNDEFINED_TABLE };
            Error::new(code, format!("{noun} \"{}\" does not exist{outcome}", name.name))
        }
        Some(schema) => no_schema(schema, outcome),
    }
}

fn depended_on(named: &[Arc<Definition>], views: &[[String; 2]]) -> Error {
    let message = match named {
        [only] => format!("cannot drop {} because other objects depend on it", describe(only)),
        _ => "cannot drop desired object(s) because other objects depend on them".into(),
    };
    let lines: Vec<_> = views.iter().map(|[view, relation]| format!("{view} depends on {relation}")).collect();
    Error::new(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message)
        .with_detail(lines.join("\n"))
        .with_hint("Use DROP ... CASCADE to drop the dependent objects too.")
}

fn cascade_notice(views: &[[String; 2]]) -> Error {
    let lines: Vec<_> = views.iter().map(|[view, _]| format!("drop cascades to {view}")).collect();
    match &lines[..] {
        [only] => Error::new(SqlState::SUCCESSFUL_COMPLETION, only),
        _ => Error::new(SqlState::SUCCESSFUL_COMPLETION, format!("drop cascades to {} other objects", lines.len()))
            .with_detail(lines.join("\n")),
    }
}
