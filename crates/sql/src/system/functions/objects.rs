//! Facts about objects: comments and sizes.

use tidewatch_types::{Error, Result, SqlState, Value};

use super::names::qualified;
use super::{Call, Declared, function};
use crate::Environment;
use crate::catalog::{Definition, Privileges};
use crate::system::is_derived;
use crate::system::oids::{self, PG_CLASS, PG_CONSTRAINT};
use crate::system::relations::Cell;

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
        let open = || call.environment.catalog.definitions().filter(|it| is_open(call, it));
        let bytes = || open().map(|it| call.session.bytes(it.id)).sum::<usize>();
        Ok(database(call, &call.args[0])?.map(|_| bytes()).value())
    }),
    function("pg_tablespace_location(oid) -> text", |_| Ok("".into())),
    function("pg_size_pretty(int8) -> text", |call| Ok(pretty_size(call.int(0)).into())),
];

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

fn serial_sequence(call: &Call<'_>) -> Result<Value<'static>> {
    let table = call.relation(call.text(0))?;
    let owner = (table.id, table.column_named(call.text(1))?);
    let mut dependents = call.environment.catalog.dependents(table.id);
    let sequence = dependents.find(|it| it.as_sequence().is_some_and(|sequence| sequence.owner == Some(owner)));
    Ok(sequence.map(|sequence| qualified(sequence)).value())
}

/// Only a table's size is known, and it is not told to one from whom rows may be hidden.
fn stored<'a>(call: &Call<'a>) -> Option<&'a Definition> {
    call.object()
        .map(|object| &**object)
        .filter(|it| it.as_table().is_some() && !is_derived(it.id) && is_open(call, it))
}

fn is_open(call: &Call<'_>, table: &Definition) -> bool {
    let Environment { catalog, role, .. } = call.environment;
    catalog.privileges(role, table).has_any(Privileges::SELECT) && !catalog.binds(role, table)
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

pub(super) fn database(call: &Call<'_>, database: &Value<'_>) -> Result<Option<u32>> {
    match database {
        Value::Text(name) if name == call.environment.database => Ok(Some(oids::DATABASE)),
        Value::Text(name) => {
            Err(Error::new(SqlState::INVALID_CATALOG_NAME, format!("database \"{name}\" does not exist")))
        }
        _ => Ok(Some(oids::DATABASE).filter(|&oid| database.as_int() == Some(oid.into()))),
    }
}
