//! Which rights a role has.

use tidewatch_types::{Error, Reg, Result, SqlState, Value};

use super::objects::database;
use super::{Call, Declared, function};
use crate::catalog::{Privileges, RoleId, no_role};
use crate::system::oid;
use crate::system::relations::Cell;

pub(super) const FUNCTIONS: &[Declared] = &[
    function(
        "has_table_privilege|has_any_column_privilege|has_sequence_privilege(any, any [, text]) -> bool",
        |call| privilege(call, 2, |relation| find(call, Reg::Class, relation)),
    ),
    function("has_column_privilege(any, any, any [, text]) -> bool", |call| {
        privilege(call, 3, |relation| column(call, find(call, Reg::Class, relation)?))
    }),
    function("has_schema_privilege(any, any [, text]) -> bool", |call| {
        privilege(call, 2, |schema| match schema {
            Value::Text(name) => call.schema(name).map(|schema| Some(oid(schema.id))),
            _ => find(call, Reg::Namespace, schema),
        })
    }),
    function("has_function_privilege(oid, text) -> bool", |call| privilege(call, 2, |it| find(call, Reg::Proc, it))),
    function("has_type_privilege(any, any [, text]) -> bool", |call| {
        privilege(call, 2, |it| find(call, Reg::Type, it))
    }),
    function("has_database_privilege(any, any [, text]) -> bool", |call| privilege(call, 2, |it| database(call, it))),
    function("pg_has_role(any, any [, text]) -> bool", has_role),
    function("row_security_active(any) -> bool", |call| {
        let relation = find(call, Reg::Class, &call.args[0])?.and_then(|oid| call.find(oid));
        Ok(relation.is_some_and(|it| call.environment.catalog.binds(call.environment.role, it)).into())
    }),
];

/// A name that means nothing is an error, but an OID that means nothing gives NULL.
fn find(call: &Call<'_>, kind: Reg, object: &Value<'_>) -> Result<Option<u32>> {
    match object {
        Value::Text(name) => call.oid_of(kind, name).map(Some),
        _ => Ok(object.as_int().map(|oid| oid as u32).filter(|&oid| call.name_of(kind, oid).is_some())),
    }
}

/// The relation, if it has the column that the last argument but one names or numbers.
fn column(call: &Call<'_>, relation: Option<u32>) -> Result<Option<u32>> {
    let Some(table) = relation.and_then(|oid| call.find(oid)) else { return Ok(None) };
    match &call.args[call.args.len() - 2] {
        Value::Text(name) => table.column_named(name).map(|_| relation),
        number => {
            Ok(relation.filter(|_| number.as_int().is_some_and(|it| (1..=table.columns.len() as i64).contains(&it))))
        }
    }
}

/// A role's name is taken as it stands.
fn role(call: &Call<'_>, given: &Value<'_>) -> Result<Option<RoleId>> {
    match given {
        Value::Text(name) if name == "public" => Ok(Some(RoleId::PUBLIC)),
        Value::Text(name) => {
            call.environment.catalog.role_named(name).map(|it| Some(it.id)).ok_or_else(|| no_role(name))
        }
        _ => find(call, Reg::Role, given).map(|oid| oid.map(RoleId)),
    }
}

/// The role that is asked about. A call has `count` arguments, or a role before those.
fn asked_about(call: &Call<'_>, count: usize) -> Result<Option<RoleId>> {
    if call.args.len() > count { role(call, &call.args[0]) } else { Ok(Some(call.environment.role)) }
}

/// Whether any of the privileges in the last argument is had. `has` is told if the right to grant it is asked for.
fn any_of(call: &Call<'_>, has: impl Fn(&str, bool) -> Option<bool>) -> Result<Value<'static>> {
    let mut has_any = false;
    for written in call.text(call.args.len() - 1).split(',').map(str::trim) {
        let privilege = written.to_uppercase();
        let name = privilege.trim_end_matches(" WITH GRANT OPTION").trim_end_matches(" WITH ADMIN OPTION");
        let unknown =
            || Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("unrecognized privilege type: \"{written}\""));
        has_any |= has(name, name != privilege).ok_or_else(unknown)?;
    }
    Ok(has_any.into())
}

fn privilege(
    call: &Call<'_>,
    count: usize,
    object: impl Fn(&Value<'_>) -> Result<Option<u32>>,
) -> Result<Value<'static>> {
    let Some(role) = asked_about(call, count)? else { return Ok(false.into()) };
    let Some(object) = object(&call.args[call.args.len() - count])? else { return Ok(Value::Null) };
    let (catalog, object) = (call.environment.catalog, call.find(object).filter(|it| !it.kind.is_routine()));
    let reading = Privileges::SELECT | Privileges::USAGE;
    let (had, owns) = match object {
        Some(it) if it.is_system() && !it.is_address_book() => {
            (catalog.privileges(role, it) & reading, catalog.owns(role, it))
        }
        Some(it) => (catalog.privileges(role, it), catalog.owns(role, it)),
        None if catalog.is_superuser(role) => (Privileges::ALL, true),
        None => (reading, false),
    };
    any_of(call, |name, to_grant| {
        let is_open = ["EXECUTE", "CONNECT", "TEMP", "TEMPORARY"].contains(&name).then_some(true);
        Some(Privileges::named(name).map(|it| had.has_any(it)).or(is_open)? && (owns || !to_grant))
    })
}

fn has_role(call: &Call<'_>) -> Result<Value<'static>> {
    let (catalog, group) = (call.environment.catalog, role(call, &call.args[call.args.len() - 2])?);
    let (Some(role), Some(group)) = (asked_about(call, 2)?, group) else { return Ok(None::<bool>.value()) };
    any_of(call, |name, to_grant| {
        let has = match name {
            "MEMBER" => catalog.is_member(role, group),
            "USAGE" => catalog.inherited(role).contains(&group),
            _ => return None,
        };
        Some(has && !to_grant || catalog.is_superuser(role))
    })
}
