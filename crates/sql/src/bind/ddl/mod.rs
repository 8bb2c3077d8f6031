//! What statements do to a catalog.
//!
//! An [`Editor`] changes its own copy step by step, so that each step can bind SQL against the steps before it. What
//! must then be done to rows it leaves to the engine, as [`Task`]s.

mod access;
mod channel;
mod dependencies;
mod kafka;
mod names;
mod notification;
pub(super) mod parameters;
mod postgres;
mod remove;
mod rename;
mod routine;
mod rule;
mod sequence;
pub(super) mod sink;
pub(super) mod source;
mod stream;
mod table;
mod url;
mod view;
mod window;

use std::collections::BTreeSet;
use std::sync::Arc;

use sqlparser::ast::{self, Ident};
use tidewatch_types::{Error, Field, Result, SqlState, TableId};

use self::names::missing_constraint;
use super::names::duplicate_column;
use super::{Binder, Environment, Progress, Purpose};
use crate::catalog::{Check, Column, Definition, Kind, StoredSql, Table};
use crate::parse::ddl::access::RoleName;
use crate::parse::ddl::syntax::{self, Alter, Member, Object};
use crate::parse::{parse, start};
use crate::statement::{Alteration, Ddl, Task};
use crate::{Catalog, Source};

const MAX_COLUMNS: usize = 1600;

impl Ddl {
    /// Works out what the statement does to the environment's catalog.
    pub fn apply(&self, environment: &Environment<'_>) -> Result<Alteration> {
        let (catalog, tasks, notices) = (environment.catalog.clone(), Vec::new(), Vec::new());
        let mut editor = Editor { source: &self.source, session: *environment, catalog, tasks, notices };
        parse(
            &self.source,
            |parser| parser.ddl(),
            |(tag, ddl)| editor.authorize(tag, &ddl).and_then(|()| editor.apply(&ddl)),
        )?;
        editor.settle_access()?;
        editor.check_rules()?;
        Ok(Alteration { catalog: editor.catalog, tasks: editor.tasks, notices: editor.notices })
    }
}

struct Editor<'a> {
    source: &'a Source<'a>,
    /// With the catalog as it was before the statement.
    session: Environment<'a>,
    catalog: Catalog,
    tasks: Vec<Task>,
    notices: Vec<Error>,
}

impl Editor<'_> {
    fn apply(&mut self, ddl: &syntax::Ddl) -> Result<()> {
        match ddl {
            syntax::Ddl::Access(access) => self.change_access(access),
            syntax::Ddl::Schema { name, if_not_exists, owner } => {
                self.create_schema(name.as_ref(), *if_not_exists, owner.as_ref())
            }
            syntax::Ddl::Table { name, if_not_exists, contents } => self.create_table(name, *if_not_exists, contents),
            syntax::Ddl::Stream(stream) => self.create_stream(stream),
            syntax::Ddl::Window(window) => self.create_window(window),
            syntax::Ddl::Index(index) => self.create_index(index),
            syntax::Ddl::View(view) => self.create_view(view),
            syntax::Ddl::Sequence { name, if_not_exists, options } => {
                self.create_sequence(name, *if_not_exists, options)
            }
            syntax::Ddl::Source(source) => self.create_source(source),
            syntax::Ddl::Sink(sink) => self.create_sink(sink),
            syntax::Ddl::Rule(rule) => self.create_rule(rule),
            syntax::Ddl::Notification(notification) => self.create_notification(notification),
            syntax::Ddl::Template { template, or_replace } => self.create_template(template, *or_replace),
            syntax::Ddl::DropTemplate { template, if_exists } => self.drop_template(template, *if_exists),
            syntax::Ddl::Channel(channel) => self.create_channel(channel),
            syntax::Ddl::Function(function) => self.create_function(function),
            syntax::Ddl::Aggregate(aggregate) => self.create_aggregate(aggregate),
            syntax::Ddl::Alter { object, if_exists, alter } => self.alter(object, *if_exists, alter),
            syntax::Ddl::Drop { objects, if_exists, cascade } => self.drop_objects(objects, *if_exists, *cascade),
            syntax::Ddl::Comment { object, member, text } => self.comment(object, member.as_ref(), text.clone()),
            syntax::Ddl::Truncate { tables, restart, cascade } => self.truncate(tables, *restart, *cascade),
            syntax::Ddl::Refresh(name) => self.refresh(name),
        }
    }

    fn alter(&mut self, object: &Object, if_exists: bool, alter: &Alter) -> Result<()> {
        // Even the system's relations have this much.
        if let Alter::RowSecurity(switches) = alter
            && self.locate(object, "relation").is_ok()
        {
            return self.switch_row_security(object, switches);
        }
        let Some(found) = self.find_unless_skipped(object, "relation", if_exists)? else { return Ok(()) };
        // As in PostgreSQL, `ALTER TABLE` serves for any relation.
        if object.noun != "table" && !(object.noun == "function" && found.kind.is_routine()) {
            names::check_kind(&found, object.noun)?;
        }
        if matches!(alter, Alter::Rename(..) | Alter::SetSchema(_) | Alter::Table(_)) {
            source::check_not_replica(&found, "alter")?;
        }
        match alter {
            Alter::Rename(None, name) => self.rename(&found, &name.value),
            Alter::Rename(Some(Member::Column(column)), name) => self.rename_column(&found, column, &name.value),
            Alter::Rename(Some(Member::Constraint(old)), name) => self.rename_constraint(&found, old, &name.value),
            Alter::SetSchema(schema) => self.set_schema(&found, schema),
            Alter::Owner(role) => self.set_owner(&found, role),
            Alter::RowSecurity(switches) => self.switch_row_security(object, switches),
            Alter::Sequence(options) => self.alter_sequence(found.id, options),
            Alter::Table(actions) => self.alter_table(found, actions),
            Alter::SetOptions(settings) => self.set_stream_options(&found, settings),
            Alter::Remedy(remedy) => self.edit_rule(found.id, |rule| rule.remedies.push(*remedy)),
            Alter::Enable(is_enabled) => self.edit_rule(found.id, |rule| rule.is_enabled = *is_enabled),
            Alter::Pause(is_paused) => {
                self.edit(found.id, |it| it.is_paused = *is_paused);
                Ok(())
            }
            Alter::ResetOptions(names) => self.reset_stream_options(&found, names),
        }
    }

    /// With no name, it takes its owner's.
    fn create_schema(&mut self, name: Option<&Ident>, if_not_exists: bool, owner: Option<&RoleName>) -> Result<()> {
        let owner = self.role(owner.unwrap_or(&RoleName::Current))?;
        let name = name.map_or(self.catalog.role_name(owner), |name| &name.value).to_owned();
        names::check_schema_name(&name)?;
        if !self.skips("", &name, if_not_exists) {
            let id = self.create("", &name, Vec::new(), Kind::Schema)?;
            self.catalog.edit_guard(id, |guard| guard.owner = owner);
        }
        Ok(())
    }

    fn comment(&mut self, object: &Object, member: Option<&Member>, text: Option<String>) -> Result<()> {
        let found = self.find(object, "relation")?;
        match member {
            None => names::check_kind(&found, object.noun).map(|()| self.edit(found.id, |it| it.comment = text)),
            Some(Member::Column(name)) => {
                let position = found.column_named(&name.value)?;
                self.edit(found.id, |it| it.columns[position].comment = text);
                Ok(())
            }
            Some(Member::Constraint(name)) => {
                let item = self.constraint(&found, &name.value).ok_or_else(|| missing_constraint(&found, name))?;
                self.edit_constraint(&item, |_, comment| *comment = text);
                Ok(())
            }
        }
    }

    fn environment(&self) -> Environment<'_> {
        Environment { catalog: &self.catalog, ..self.session }
    }

    /// Binds part of the statement against the catalog as it now is. Naming a relation takes no privilege on it.
    fn bind<T>(&self, bind: impl FnOnce(&mut Binder<'_>) -> Result<T>) -> Result<T> {
        let mut progress = Progress { purpose: Purpose::Compute, ..Progress::default() };
        progress.rights.is_survey = true;
        bind(&mut Binder::new(self.source, self.environment(), &mut progress))
    }

    fn field(&self, name: &Ident, ty: &ast::DataType) -> Result<Field> {
        let typed = self.bind(|binder| binder.data_type(ty));
        let (ty, modifier) = typed.map_err(|error| self.source.place(error, start(name.span)))?;
        Ok(Field { name: name.value.clone(), ty, modifier })
    }

    fn get(&self, id: TableId) -> Arc<Definition> {
        self.catalog.get(id).expect("the id came from this catalog").clone()
    }

    fn create(&mut self, schema: &str, name: &str, columns: Vec<Column>, kind: Kind) -> Result<TableId> {
        let definition = Definition::new(self.catalog.next_id(), schema, name, columns, kind);
        self.check_name_is_free(&definition)?;
        check_columns(&definition)?;
        let id = definition.id;
        self.catalog.insert(Arc::new(definition));
        self.catalog.edit_guard(id, |guard| guard.owner = self.session.role);
        Ok(id)
    }

    fn edit(&mut self, id: TableId, change: impl FnOnce(&mut Definition)) {
        let old = self.get(id);
        let mut new = Definition::clone(&old);
        change(&mut new);
        if new != *old {
            self.catalog.insert(Arc::new(new));
        }
    }

    fn edit_table(&mut self, id: TableId, change: impl FnOnce(&mut Table)) {
        self.edit(id, |definition| {
            if let Kind::Table(table) = &mut definition.kind {
                change(table);
            }
        });
    }

    fn edit_checks(&mut self, id: TableId, change: impl FnOnce(&mut Vec<Check>)) {
        self.edit(id, |definition| definition.kind.checks_mut().map_or((), change));
    }

    fn edit_dependents(&mut self, id: TableId, mut change: impl FnMut(&mut Definition)) {
        let dependents: Vec<_> = self.catalog.dependents(id).map(|dependent| dependent.id).collect();
        dependents.into_iter().for_each(|dependent| self.edit(dependent, &mut change));
    }

    /// Gives a new id to an object whose meaning has changed, which ends the live queries that read it.
    fn renew(&mut self, old: TableId) -> TableId {
        let new = self.catalog.next_id();
        self.edit_dependents(old, |it| it.for_each_reference(&mut |id| *id = if *id == old { new } else { *id }));
        let definition = Definition { id: new, ..Definition::clone(&self.get(old)) };
        self.catalog.remove(old);
        self.catalog.move_access(old, Some(new));
        self.catalog.insert(Arc::new(definition));
        new
    }

    /// Gives the error, or with `IF EXISTS` and its kin a notice in its place.
    fn fail_unless(&mut self, skips: bool, error: Error) -> Result<()> {
        if !skips {
            return Err(error);
        }
        let code = if error.code == SqlState::DUPLICATE_COLUMN { error.code } else { SqlState::SUCCESSFUL_COMPLETION };
        self.notices.push(Error::new(code, format!("{}, skipping", error.message)));
        Ok(())
    }
}

impl Binder<'_> {
    /// Keeps part of the statement, which this binder has bound.
    fn store(&self, range: &std::ops::Range<usize>) -> StoredSql {
        let (text, zone) = (self.source.text()[range.clone()].into(), self.environment.zone.name().into());
        StoredSql { text, zone, uses: self.uses.clone(), search_path: None }
    }
}

fn check_columns(definition: &Definition) -> Result<()> {
    if definition.columns.len() > MAX_COLUMNS {
        return Err(Error::new(SqlState::TOO_MANY_COLUMNS, format!("tables can have at most {MAX_COLUMNS} columns")));
    }
    let mut types = definition.columns.iter().map(|column| column.field.ty);
    if let Some(ty) = types
        .find(|ty| ty.is_catalog_only())
        .filter(|_| matches!(definition.kind, Kind::Table(_) | Kind::Stream(_) | Kind::Window(_)))
    {
        return Err(Error::unsupported(format!("a {}'s column of type {ty}", definition.kind.noun())));
    }
    let mut seen = BTreeSet::new();
    let mut names = definition.columns.iter().map(|column| &column.field.name);
    names.find(|name| !seen.insert(*name)).map_or(Ok(()), |name| Err(duplicate_column(name)))
}

/// Gives the first of a query's columns other names. `excess` is the message if there are too many.
fn named_columns(mut fields: Vec<Field>, names: &[Ident], excess: &str) -> Result<Vec<Column>> {
    if names.len() > fields.len() {
        return Err(Error::new(SqlState::SYNTAX_ERROR, excess));
    }
    fields.iter_mut().zip(names).for_each(|(field, name)| field.name.clone_from(&name.value));
    Ok(fields.into_iter().map(Column::from).collect())
}
