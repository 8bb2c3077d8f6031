//! Facts about objects: comments, sizes and privileges.

use tidewatch_types::{Error, Reg, Result, SqlState, Value};

use super::names::qualified;
use super::{Call, Declared, function};
use crate::catalog::Definition;
use crate::system::oids::{self, PG_CLASS, PG_CONSTRAINT};
use crate::system::relations::Cell;
use crate::system::{is_derived, oid};

pub(super) const FUNCTIONS: &[Declared] = &[
    function("obj_description(oid [, name]) -> text", |call| Ok(comment(call).value())),
    function("col_description(oid, int4) -> text", |call| Ok(column_comment(call).value())),
    function("shobj_description(oid, name) -> text", |_| Ok(Value::Null)),
    function("pg_get_serial_sequence(text, text) -> text", serial_sequence),
    function("pg_relation_is_publishable(regclass) -> bool", |call| Ok(call.object().map(|_| false).value())),
    function("partition ancestors(regclass) -> _regclass", |_| Ok(Value::array([]))),
    function("row count(oid) -> int8", |call| Ok(stored(call).map(|table| call.session.rows(table.id)).value())),
    function("pg_relation_size|pg_table_size|pg_total_relation_size(regclass) -> int8", |call| {
        Ok(stored(call).map(|table| call.session.bytes(table.id)).value())
    }),
    function("pg_database_size(any) -> int8", |call| {
        let bytes = || call.environment.catalog.definitions().map(|it| call.session.bytes(it.id)).sum::<usize>();
        Ok(database(call, &call.args[0])?.map(|_| bytes()).value())
    }),
    function("pg_tablespace_location(oid) -> text", |_| Ok("".into())),
    function("pg_size_pretty(int8) -> text", |call| Ok(pretty_size(call.int(0)).into())),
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
    function("pg_has_role(any, any [, text]) -> bool", |call| privilege(call, 2, |role| find(call, Reg::Role, role))),
];

const READING: [&str; 5] = ["SELECT", "USAGE", "EXECUTE", "CONNECT", "MEMBER"];
const CHANGING: [&str; 9] =
    ["INSERT", "UPDATE", "DELETE", "TRUNCATE", "REFERENCES", "TRIGGER", "CREATE", "TEMP", "TEMPORARY"];

/// The second argument names the table that lists the object.
fn comment<'a>(call: &Call<'a>) -> Option<&'a String> {
    let (class, comment) = match call.object() {
        Some(object) => (object.kind.class(), &object.comment),
        None => (PG_CONSTRAINT, &call.description.constraints().get(&call.oid(0))?.comment),
    };
    comment.as_ref().filter(|_| call.args.len() == 1 || call.find(class).is_some_and(|it| it.name == call.text(1)))
}

fn column_comment<'a>(call: &Call<'a>) -> Option<&'a String> {
    let relation = call.object().filter(|object| object.kind.class() == PG_CLASS)?;
    match call.int(1) {
        0 => relation.comment.as_ref(),
        number => relation.columns.get((number - 1) as usize)?.comment.as_ref(),
    }
}

fn no_column(name: &str, table: &Definition) -> Error {
    Error::new(SqlState::UNDEFINED_COLUMN, format!("column \"{name}\" of relation \"{}\" does not exist", table.name))
}

fn serial_sequence(call: &Call<'_>) -> Result<Value<'static>> {
    let table = call.relation(call.text(0))?;
    let owner = (table.id, table.column_position(call.text(1)).ok_or_else(|| no_column(call.text(1), table))?);
    let mut dependents = call.environment.catalog.dependents(table.id);
    let sequence = dependents.find(|it| it.as_sequence().is_some_and(|sequence| sequence.owner == Some(owner)));
    Ok(sequence.map(|sequence| qualified(sequence)).value())
}

/// Only a table's size is known.
fn stored<'a>(call: &Call<'a>) -> Option<&'a Definition> {
    call.object().filter(|object| object.as_table().is_some() && !is_derived(object.id)).map(|table| &**table)
}

fn pretty_size(bytes: i64) -> String {
    if bytes.unsigned_abs() < 10 * 1024 {
        return format!("{bytes} bytes");
    }
    let (mut halves, mut units) = (bytes / 512, &["kB", "MB", "GB", "TB", "PB"][..]);
    while halves.abs() >= 20 * 1024 - 1 && units.len() > 1 {
        (halves, units) = (halves / 1024, &units[1..]);
    }
    format!("{} {}", (halves + halves.signum()) / 2, units[0])
}

/// A name that means nothing is an error, but an OID that means nothing gives NULL.
fn find(call: &Call<'_>, kind: Reg, object: &Value<'_>) -> Result<Option<u32>> {
    match object {
        Value::Text(name) => call.oid_of(kind, name).map(Some),
        _ => Ok(object.as_int().map(|oid| oid as u32).filter(|&oid| call.name_of(kind, oid).is_some())),
    }
}

fn database(call: &Call<'_>, database: &Value<'_>) -> Result<Option<u32>> {
    match database {
        Value::Text(name) if name == call.environment.database => Ok(Some(oids::DATABASE)),
        Value::Text(name) => {
            Err(Error::new(SqlState::INVALID_CATALOG_NAME, format!("database \"{name}\" does not exist")))
        }
        _ => Ok(Some(oids::DATABASE).filter(|&oid| database.as_int() == Some(oid.into()))),
    }
}

/// The relation, if it has the column that the last argument but one names or numbers.
fn column(call: &Call<'_>, relation: Option<u32>) -> Result<Option<u32>> {
    let Some(table) = relation.and_then(|oid| call.find(oid)) else { return Ok(None) };
    match &call.args[call.args.len() - 2] {
        Value::Text(name) => table.column_position(name).map(|_| relation).ok_or_else(|| no_column(name, table)),
        number => {
            Ok(relation.filter(|_| number.as_int().is_some_and(|it| (1..=table.columns.len() as i64).contains(&it))))
        }
    }
}

/// The one role may do anything but change the system's objects. A call has `count` arguments, or a role before those.
fn privilege(
    call: &Call<'_>,
    count: usize,
    object: impl Fn(&Value<'_>) -> Result<Option<u32>>,
) -> Result<Value<'static>> {
    let first = call.args.len() - count;
    if first > 0 && find(call, Reg::Role, &call.args[0])?.is_none() {
        return Ok(false.into());
    }
    let Some(object) = object(&call.args[first])? else { return Ok(Value::Null) };
    let (may_change, mut has_any) = (call.find(object).is_none_or(|object| !object.is_system()), false);
    for written in call.text(call.args.len() - 1).split(',').map(str::trim) {
        let privilege = written.to_uppercase();
        has_any |= match privilege.trim_end_matches(" WITH GRANT OPTION") {
            name if READING.contains(&name) => true,
            name if CHANGING.contains(&name) => may_change,
            _ => {
                let message = format!("unrecognized privilege type: \"{written}\"");
                return Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, message));
            }
        };
    }
    Ok(has_any.into())
}
