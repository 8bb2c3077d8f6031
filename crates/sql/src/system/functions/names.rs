//! From names to OIDs and back, by the session's search path.

use std::sync::Arc;

use tidewatch_types::format::{parse_text, quote_identifier};
use tidewatch_types::{Error, Reg, Result, SqlState, Type, Value, Zone, row};

use super::{Call, Declared, Inquiry, function};
use crate::bind::bind_type;
use crate::catalog::{Definition, Kind, RoleId, name_parts, no_role, no_schema};
use crate::system::oid;
use crate::system::oids::{self, ARRAY_FUNCTIONS, PG_CLASS};
use crate::system::relations::Cell;

pub(super) const FUNCTIONS: &[Declared] = &[
    function("as regclass(any) -> regclass", cast),
    function("as regnamespace(any) -> regnamespace", cast),
    function("as regproc(any) -> regproc", cast),
    function("as regrole(any) -> regrole", cast),
    function("as regtype(any) -> regtype", cast),
    function("to_regclass(text) -> regclass", cast_or_null),
    function("to_regnamespace(text) -> regnamespace", cast_or_null),
    function("to_regproc(text) -> regproc", cast_or_null),
    function("to_regrole(text) -> regrole", cast_or_null),
    function("to_regtype(text) -> regtype", cast_or_null),
    function("pg_table_is_visible|pg_function_is_visible(oid) -> bool", |call| {
        let built_in = || array_function(call.oid(0)).map(|_| true);
        Ok(call.object().map(|object| call.is_visible(object)).or_else(built_in).value())
    }),
    function("pg_type_is_visible(oid) -> bool", |call| Ok(Type::from_oid(call.oid(0)).map(|_| true).value())),
    function("pg_collation_is_visible|pg_opclass_is_visible(oid) -> bool", |_| Ok(true.into())),
    function("pg_get_userbyid(oid) -> name", |call| {
        let name = call.name_of(Reg::Role, call.oid(0));
        Ok(name.unwrap_or_else(|| format!("unknown (OID={})", call.oid(0))).into())
    }),
];

fn kind(call: &Call<'_>) -> Reg {
    if let Type::Reg(kind) = call.result { kind } else { Reg::Class }
}

/// Of a name, an OID, or an array of either.
fn cast(call: &Call<'_>) -> Result<Value<'static>> {
    let one = |value: &Value<'_>| {
        let oid = match value {
            Value::Int(oid) => *oid as u32,
            Value::Text(text) if text == "-" => 0,
            Value::Text(text) if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()) => {
                parse_text(Type::Oid, text, &Zone::utc())?.as_int().unwrap_or_default() as u32
            }
            Value::Text(name) => call.oid_of(kind(call), name)?,
            _ => return Ok(Value::Null),
        };
        Ok(call.named(kind(call), oid))
    };
    match &call.args[0] {
        Value::Array(elements) => {
            row::values(elements).map(|it| one(&it)).collect::<Result<Vec<_>>>().map(Value::array)
        }
        value => one(value),
    }
}

fn cast_or_null(call: &Call<'_>) -> Result<Value<'static>> {
    match call.oid_of(kind(call), call.text(0)) {
        Err(error) if ![SqlState::SYNTAX_ERROR, SqlState::INVALID_NAME].contains(&error.code) => Ok(Value::Null),
        found => found.map(|oid| call.named(kind(call), oid)),
    }
}

fn array_function(oid: u32) -> Option<&'static str> {
    ARRAY_FUNCTIONS.iter().find_map(|&(own, name)| (own == oid).then_some(name))
}

pub fn qualified(object: &Definition) -> String {
    format!("{}.{}", quote_identifier(&object.schema), quote_identifier(&object.name))
}

impl<'a> Inquiry<'a> {
    /// Whether its bare name means it.
    fn is_visible(&self, object: &Definition) -> bool {
        let rivals = self.environment.lookup(None, &object.name).into_iter();
        let mut rivals = rivals.filter(|rival| rival.argument_types() == object.argument_types());
        rivals.next().is_some_and(|first| first.id == object.id)
    }

    /// Its name as SQL would write it, with its schema if that is needed.
    pub(super) fn shown(&self, object: &Definition) -> String {
        let is_bare = object.kind == Kind::Schema || self.is_visible(object);
        if is_bare { quote_identifier(&object.name).into() } else { qualified(object) }
    }

    fn named(&self, kind: Reg, oid: u32) -> Value<'static> {
        Reg::value(oid, self.name_of(kind, oid).as_deref())
    }

    pub(super) fn name_of(&self, kind: Reg, oid: u32) -> Option<String> {
        let listed_in = |class| self.find(oid).filter(|object| object.kind.class() == class).map(|it| self.shown(it));
        match kind {
            Reg::Class => listed_in(PG_CLASS),
            Reg::Namespace => listed_in(oids::PG_NAMESPACE),
            Reg::Proc => listed_in(oids::PG_PROC).or_else(|| array_function(oid).map(String::from)),
            Reg::Role => self.environment.catalog.role(RoleId(oid)).map(|role| role.name.clone()),
            Reg::Type => Type::from_oid(oid).map(|ty| ty.to_string()),
        }
    }

    pub(super) fn oid_of(&self, kind: Reg, text: &str) -> Result<u32> {
        let missing = |code, noun: &str, name: &str| Error::new(code, format!("{noun} \"{name}\" does not exist"));
        match kind {
            Reg::Class => self.relation(text).map(|relation| oid(relation.id)),
            Reg::Type => bind_type(text, &self.environment).map(Type::oid),
            Reg::Namespace => self.schema(&name_parts(text)?.join(".")).map(|schema| oid(schema.id)),
            Reg::Role => {
                let name = name_parts(text)?.join(".");
                self.environment.catalog.role_named(&name).map(|role| role.id.0).ok_or_else(|| no_role(&name))
            }
            Reg::Proc => {
                let (name, found) = self.lookup(text)?;
                let bare = name.strip_prefix("pg_catalog.").unwrap_or(&name);
                let built_in = ARRAY_FUNCTIONS.iter().filter(|(_, own)| *own == bare).map(|(oid, _)| *oid);
                let routines = found.iter().filter(|it| it.kind.is_routine()).map(|it| oid(it.id));
                match built_in.chain(routines).collect::<Vec<_>>()[..] {
                    [] => Err(missing(SqlState::UNDEFINED_FUNCTION, "function", text)),
                    [only] => Ok(only),
                    _ => Err(Error::new(
                        SqlState::AMBIGUOUS_FUNCTION,
                        format!("more than one function named \"{text}\""),
                    )),
                }
            }
        }
    }

    pub(super) fn relation(&self, text: &str) -> Result<&'a Arc<Definition>> {
        let (name, found) = self.lookup(text)?;
        let missing = || Error::new(SqlState::UNDEFINED_TABLE, format!("relation \"{name}\" does not exist"));
        found.into_iter().find(|found| found.kind.is_relation()).ok_or_else(missing)
    }

    pub(super) fn schema(&self, name: &str) -> Result<&'a Arc<Definition>> {
        self.environment.catalog.schema(name).ok_or_else(|| no_schema(name))
    }

    /// A name as messages show it, and all that it may mean.
    fn lookup(&self, text: &str) -> Result<(String, Vec<&'a Arc<Definition>>)> {
        let parts = name_parts(text)?;
        let (schema, name) = match &parts[..] {
            [name] => (None, name),
            [schema, name] => (Some(schema), name),
            [database, schema, name] if database == self.environment.database => (Some(schema), name),
            _ => return Err(Error::new(SqlState::SYNTAX_ERROR, format!("improper relation name: {text}"))),
        };
        let schema = schema.map(|schema| self.schema(schema)).transpose()?;
        Ok((parts.join("."), self.environment.lookup(schema.map(|schema| schema.name.as_str()), name)))
    }
}
