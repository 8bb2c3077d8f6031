//! Finding what a statement names, and naming what it makes.

use std::sync::Arc;

use sqlparser::ast::{Ident, ObjectName};
use tidewatch_types::format::quote_identifier;
use tidewatch_types::{Error, Result, SqlState, Type};

use super::Editor;
use crate::bind::access::denied;
use crate::bind::names::Name;
use crate::catalog::{Definition, Kind, Privileges, no_schema};
use crate::parse::ddl::syntax::Object;
use crate::text::{NAME_LENGTH, clip};

impl Editor<'_> {
    /// The schema and name for something new.
    pub(super) fn new_name(&self, name: &ObjectName) -> Result<(String, String)> {
        let Name { schema, name, at } = self.bind(|binder| binder.name(name))?;
        let first = || self.environment().schemas().next().map(|schema| schema.name.as_str());
        let none = || Error::new(SqlState::INVALID_SCHEMA_NAME, "no schema has been selected to create in");
        let schema = schema.or_else(first).ok_or_else(none).and_then(|schema| self.own_schema(schema));
        Ok((schema.map_err(|error| self.source.place(error, at))?.into(), name.into()))
    }

    /// Checks that things may be put in a schema.
    pub(super) fn own_schema<'n>(&self, name: &'n str) -> Result<&'n str> {
        match self.catalog.schema(name) {
            Some(schema) if schema.is_system() => Err(denied(schema)),
            Some(schema) => self.require(schema, Privileges::CREATE).map(|()| name),
            None if name == "pg_temp" => Err(Error::unsupported("a temporary relation")),
            None => Err(no_schema(name)),
        }
    }

    /// Whether `IF NOT EXISTS` leaves nothing to do.
    pub(super) fn skips(&mut self, schema: &str, name: &str, if_not_exists: bool) -> bool {
        let found = self.catalog.find(schema, name).filter(|_| if_not_exists).map(|found| exists(found));
        self.notices.extend(found.as_ref().map(|error| Error::new(error.code, format!("{}, skipping", error.message))));
        found.is_some()
    }

    /// What has the name that `definition` has or wants.
    pub(super) fn rival(&self, definition: &Definition) -> Option<Arc<Definition>> {
        let mut named = self.catalog.named(&definition.schema, &definition.name);
        let class = |it: &Definition| (it.kind.is_relation(), it.as_channel().is_some(), it.argument_types());
        named.find(|other| class(other) == class(definition)).cloned()
    }

    pub(super) fn check_name_is_free(&self, definition: &Definition) -> Result<()> {
        self.rival(definition).map_or(Ok(()), |rival| Err(exists(&rival)))
    }

    /// A name such as `orders_trader_idx`, with a number after it if that is taken.
    pub(super) fn choose_name(&self, table: &Definition, columns: &[usize], label: &str) -> String {
        let columns: Vec<_> = columns.iter().map(|&column| table.columns[column].field.name.as_str()).collect();
        let labels = (0..).map(|number| if number == 0 { label.into() } else { format!("{label}{number}") });
        let mut names = labels.map(|label| abridge(&table.name, &columns.join("_"), &label));
        let is_free =
            |name: &String| self.catalog.find(&table.schema, name).is_none() && self.constraint(table, name).is_none();
        names.find(is_free).unwrap_or_default()
    }

    /// An object that the user owns, and that is not the system's. It may be of another kind than the statement says.
    /// `relation` is what a message calls one that is missing.
    pub(super) fn find(&self, object: &Object, relation: &str) -> Result<Arc<Definition>> {
        let found = self.locate(object, relation)?;
        if found.is_system() { Err(denied(&found)) } else { self.require_owner(&found).map(|()| found) }
    }

    /// The same, whoever's it is.
    pub(super) fn locate(&self, object: &Object, relation: &str) -> Result<Arc<Definition>> {
        let name = self.bind(|binder| binder.name(&object.name))?;
        name.schema.filter(|schema| self.catalog.schema(schema).is_none()).map_or(Ok(()), |it| Err(no_schema(it)))?;
        let found = match object.noun {
            "schema" => self.catalog.schema(name.name).ok_or_else(|| no_schema(name.name))?,
            "function" | "aggregate" => self.find_routine(object, name)?,
            "channel" => self.find_channel(name)?,
            "rule" => self.environment().rule(name)?,
            _ => {
                let found =
                    self.environment().lookup(name.schema, name.name).into_iter().find(|it| it.kind.is_relation());
                let code = if relation == "index" { SqlState::UNDEFINED_OBJECT } else { SqlState::UNDEFINED_TABLE };
                let shown = if relation == "relation" { name.to_string() } else { name.name.into() };
                found.ok_or_else(|| Error::new(code, format!("{relation} \"{shown}\" does not exist")))?
            }
        };
        self.bind(|binder| binder.require_schema(found)).map(|()| found.clone())
    }

    pub(super) fn find_relation(&self, name: &ObjectName) -> Result<Arc<Definition>> {
        self.find(&Object::named("table", name.clone()), "relation")
    }

    /// A relation on which the user has a privilege. It may be one of the system's tables that users write to.
    pub(super) fn find_granted(&self, name: &ObjectName, privilege: Privileges) -> Result<Arc<Definition>> {
        let found = self.locate(&Object::named("table", name.clone()), "relation")?;
        if found.is_system() && !found.is_address_book() {
            return Err(denied(&found));
        }
        self.require(&found, privilege).map(|()| found)
    }

    pub(super) fn find_unless_skipped(
        &mut self,
        object: &Object,
        relation: &str,
        if_exists: bool,
    ) -> Result<Option<Arc<Definition>>> {
        use SqlState as Code;
        let absences =
            [Code::UNDEFINED_TABLE, Code::UNDEFINED_OBJECT, Code::UNDEFINED_FUNCTION, Code::INVALID_SCHEMA_NAME];
        match self.find(object, relation) {
            Ok(found) => Ok(Some(found)),
            Err(error) => self.fail_unless(if_exists && absences.contains(&error.code), error).map(|()| None),
        }
    }

    fn find_channel(&self, name: Name<'_>) -> Result<&Arc<Definition>> {
        let found = self.environment().lookup(name.schema, name.name).into_iter().find(|it| it.as_channel().is_some());
        found.ok_or_else(|| Error::new(SqlState::UNDEFINED_OBJECT, format!("channel \"{name}\" does not exist")))
    }

    fn find_routine(&self, object: &Object, name: Name<'_>) -> Result<&Arc<Definition>> {
        let mut named = self.environment().lookup(name.schema, name.name);
        named.retain(|found| found.kind.is_routine());
        let missing = |message| Error::new(SqlState::UNDEFINED_FUNCTION, message);
        let Some(arguments) = &object.arguments else {
            let first = named.first().ok_or_else(|| missing(format!("could not find a function named \"{name}\"")))?;
            if named.iter().any(|other| other.argument_types() != first.argument_types()) {
                return Err(Error::new(
                    SqlState::AMBIGUOUS_FUNCTION,
                    format!("function name \"{name}\" is not unique"),
                )
                .with_hint("Specify the argument list to select the function unambiguously."));
            }
            return Ok(first);
        };
        let types = self.types(arguments)?;
        let found = named.into_iter().find(|found| found.argument_types().as_ref() == Some(&types));
        found.ok_or_else(|| missing(format!("{} {name}({}) does not exist", object.noun, type_list(&types, ", "))))
    }

    pub(super) fn types(&self, written: &[sqlparser::ast::DataType]) -> Result<Vec<Type>> {
        self.bind(|binder| written.iter().map(|ty| Ok(binder.data_type(ty)?.0)).collect())
    }

    /// As PostgreSQL names an object in a message, such as `table app.orders`.
    pub(super) fn describe(&self, object: &Definition) -> String {
        if let Some(policy) = object.as_policy() {
            return format!("policy {} on {}", object.name, self.describe(&self.get(policy.relation)));
        }
        let is_visible = self.environment().lookup(None, &object.name).iter().any(|found| found.id == object.id);
        let schema = if is_visible || object.kind == Kind::Schema {
            String::new()
        } else {
            format!("{}.", quote_identifier(&object.schema))
        };
        let name = quote_identifier(&object.name);
        match object.argument_types() {
            Some(types) => format!("function {schema}{name}({})", type_list(&types, ",")),
            None => format!("{} {schema}{name}", object.kind.noun()),
        }
    }
}

/// Joins the parts of a name, and shortens the longer of the first two until it fits.
fn abridge(table: &str, columns: &str, label: &str) -> String {
    let room = NAME_LENGTH - label.len() - 1 - usize::from(!columns.is_empty());
    let for_table = table.len().min(room.div_ceil(2).max(room.saturating_sub(columns.len())));
    let parts = [clip(table, for_table), clip(columns, room - for_table), label];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("_")
}

fn type_list(types: &[Type], separator: &str) -> String {
    types.iter().map(Type::to_string).collect::<Vec<_>>().join(separator)
}

pub fn check_kind(object: &Definition, noun: &str) -> Result<()> {
    if object.kind.noun() == noun {
        return Ok(());
    }
    Err(Error::new(SqlState::WRONG_OBJECT_TYPE, format!("\"{}\" is not {}", object.name, with_article(noun))))
}

/// Gives an error a hint, if the relation that it is about is a stream.
pub fn if_stream(relation: &Definition, error: Error, hint: &str) -> Error {
    if relation.as_stream().is_some() { error.with_hint(hint) } else { error }
}

pub fn with_article(noun: &str) -> String {
    format!("{} {noun}", if noun.starts_with(['a', 'i']) { "an" } else { "a" })
}

pub fn check_schema_name(name: &str) -> Result<()> {
    if name.starts_with("pg_") {
        return Err(Error::new(SqlState::RESERVED_NAME, format!("unacceptable schema name \"{name}\""))
            .with_detail("The prefix \"pg_\" is reserved for system schemas."));
    }
    Ok(())
}

pub fn exists(rival: &Definition) -> Error {
    let (code, noun, end) = match rival.kind {
        Kind::Schema => (SqlState::DUPLICATE_SCHEMA, "schema", ""),
        Kind::Function(_) | Kind::Aggregate(_) => {
            (SqlState::DUPLICATE_FUNCTION, "function", " with same argument types")
        }
        Kind::Channel(_) => (SqlState::DUPLICATE_OBJECT, "channel", ""),
        Kind::Rule(_) => (SqlState::DUPLICATE_OBJECT, "rule", ""),
        _ => (SqlState::DUPLICATE_TABLE, "relation", ""),
    };
    Error::new(code, format!("{noun} \"{}\" already exists{end}", rival.name))
}

pub fn column_exists(table: &Definition, name: &str) -> Error {
    Error::new(SqlState::DUPLICATE_COLUMN, format!("column \"{name}\" of relation \"{}\" already exists", table.name))
}

pub fn missing_constraint(table: &Definition, name: &Ident) -> Error {
    let message = format!("constraint \"{}\" for table \"{}\" does not exist", name.value, table.name);
    Error::new(SqlState::UNDEFINED_OBJECT, message)
}
