//! Makes a source's tables like those upstream. It does so by ordinary statements, so that whatever depends on a table
//! fares as it would if a user had altered it.

use std::collections::HashMap;
use std::sync::Arc;

use tidewatch_types::format::quote_identifier as quoted;
use tidewatch_types::{Error, Field, Result, TableId};

use crate::bind::Environment;
use crate::catalog::source::{Origin, Replica, Shape};
use crate::catalog::{Definition, Kind, PUBLIC};
use crate::statement::Ddl;
use crate::text::{NAME_LENGTH, clip};
use crate::{Catalog, Source};

struct Reshaper<'a> {
    session: &'a Environment<'a>,
    catalog: Catalog,
    schema: &'a str,
}

/// The catalog in which a source has a table of each shape, and no other. A table that has got a new id has no rows.
pub fn reshape(source: TableId, shapes: &[Shape], session: &Environment<'_>) -> Result<Catalog> {
    let schema = session.catalog.get(source).and_then(|source| session.catalog.get(source.as_source()?.target));
    let schema = &schema.expect("a source has a target").name;
    let mut reshaper = Reshaper { session, catalog: session.catalog.clone(), schema };

    let mut old: HashMap<_, _> = session.catalog.replicas(source).collect();
    let mut pairs: Vec<_> =
        shapes.iter().map(|shape| (shape, old.remove(shape.former.as_ref().unwrap_or(&shape.origin)))).collect();
    for (origin, table) in old {
        reshaper.remove(table).map_err(|error| unfollowed(error, &format!("the removal of {origin}")))?;
    }
    // Of two new tables of one name, that in `public` keeps it.
    pairs.sort_by_key(|(shape, table)| (table.is_none(), shape.origin.schema != PUBLIC));
    for (shape, table) in pairs {
        let name = match table {
            Some(table) => reshaper.alter(table, shape),
            None => reshaper.create(shape),
        };
        let name = name.map_err(|error| unfollowed(error, &format!("the definition of {}", shape.origin)))?;
        reshaper.edit(&name, |table| {
            set_mark(table, Some(Replica { source, origin: shape.origin.clone() }));
            // ALTER TABLE would refuse this under a view, where upstream only made a limit wider.
            for column in &mut table.columns {
                column.field = find(shape, &column.field.name).expect("the columns are the shape's").clone();
            }
        });
    }
    Ok(reshaper.catalog)
}

/// Its methods leave a table without its mark, and return its name.
impl Reshaper<'_> {
    fn create(&mut self, shape: &Shape) -> Result<String> {
        let name = self.free_name(&shape.origin);
        let elements: Vec<_> = shape.columns.iter().map(declared).chain(primary_key(shape)).collect();
        self.run(&format!("CREATE TABLE {} ({})", self.qualified(&name), elements.join(", "))).map(|()| name)
    }

    fn remove(&mut self, table: &Definition) -> Result<()> {
        self.edit(&table.name, |table| set_mark(table, None));
        self.run(&format!("DROP TABLE {}", self.qualified(&table.name)))
    }

    fn alter(&mut self, table: &Definition, shape: &Shape) -> Result<String> {
        let mut name = table.name.clone();
        self.edit(&name, |table| set_mark(table, None));
        if shape.former.as_ref().is_some_and(|former| former.name != shape.origin.name) {
            name = self.free_name(&shape.origin);
            self.run(&format!("ALTER TABLE {} RENAME TO {}", self.qualified(&table.name), quoted(&name)))?;
        }
        let alter = format!("ALTER TABLE {}", self.qualified(&name));
        for (old, new) in &shape.renamed {
            self.run(&format!("{alter} RENAME COLUMN {} TO {}", quoted(old), quoted(new)))?;
        }
        let actions = self.actions(self.table(&name), shape);
        if !actions.is_empty() {
            self.run(&format!("{alter} {}", actions.join(", ")))?;
        }
        Ok(name)
    }

    fn actions(&self, table: &Definition, shape: &Shape) -> Vec<String> {
        let key = table.identity().unwrap_or_default();
        let keeps_key = key.iter().map(|&at| &table.columns[at].field.name).eq(&shape.key);
        let old_key = table.primary_key().filter(|_| !keeps_key).and_then(|key| self.catalog.get(key.index));
        let mut actions = Vec::from_iter(old_key.map(|index| format!("DROP CONSTRAINT {}", quoted(&index.name))));
        for column in &table.columns {
            let name = quoted(&column.field.name);
            let Some(new) = find(shape, &column.field.name) else {
                actions.push(format!("DROP COLUMN {name}"));
                continue;
            };
            if new.ty != column.field.ty {
                actions.push(format!("ALTER COLUMN {name} TYPE {} USING NULL", new.ty));
            }
            if column.not_null && !shape.key.contains(&new.name) {
                actions.push(format!("ALTER COLUMN {name} DROP NOT NULL"));
            }
        }
        let added = shape.columns.iter().filter(|new| table.column_position(&new.name).is_none()).map(declared);
        let new_key = primary_key(shape).filter(|_| !keeps_key);
        actions.extend(added.map(|column| format!("ADD COLUMN {column}")).chain(new_key.map(|it| format!("ADD {it}"))));
        actions
    }

    fn free_name(&self, Origin { schema, name }: &Origin) -> String {
        if self.catalog.find(self.schema, name).is_none() {
            return name.clone();
        }
        clip(&format!("{schema}_{name}"), NAME_LENGTH).into()
    }

    fn qualified(&self, name: &str) -> String {
        format!("{}.{}", quoted(self.schema), quoted(name))
    }

    fn table(&self, name: &str) -> &Definition {
        self.catalog.find(self.schema, name).expect("it was found or made")
    }

    fn edit(&mut self, name: &str, change: impl FnOnce(&mut Definition)) {
        let mut table = self.table(name).clone();
        change(&mut table);
        self.catalog.insert(Arc::new(table));
    }

    /// The statement's tasks are left undone, for the rows come from upstream.
    fn run(&mut self, sql: &str) -> Result<()> {
        let ddl = Ddl { tag: "", source: Source::single(sql)?.unwrap_or_default().into_owned() };
        self.catalog = ddl.apply(&Environment { catalog: &self.catalog, ..*self.session })?.catalog;
        Ok(())
    }
}

fn set_mark(table: &mut Definition, mark: Option<Replica>) {
    if let Kind::Table(table) = &mut table.kind {
        table.replica = mark;
    }
}

fn find<'a>(shape: &'a Shape, column: &str) -> Option<&'a Field> {
    shape.columns.iter().find(|field| field.name == column)
}

fn declared(field: &Field) -> String {
    format!("{} {}", quoted(&field.name), field.ty)
}

fn primary_key(shape: &Shape) -> Option<String> {
    let columns: Vec<_> = shape.key.iter().map(|name| quoted(name)).collect();
    (!columns.is_empty()).then(|| format!("PRIMARY KEY ({})", columns.join(", ")))
}

fn unfollowed(error: Error, change: &str) -> Error {
    let cause = Error::new(error.code, format!("cannot follow {change}: {}", error.message));
    match &error.detail {
        Some(detail) => cause.with_hint(format!("Drop or replace what is in the way: {}.", detail.replace('\n', "; "))),
        None => cause,
    }
}
