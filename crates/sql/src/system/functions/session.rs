//! The session's settings, and facts about the server.

use tidewatch_types::format::keywords;
use tidewatch_types::{Error, Result, SqlState, Value};

use super::{Asks, Call, Declared, function};
use crate::catalog::PG_CATALOG;
use crate::system::relations::Cell;

/// PostgreSQL's number for UTF-8.
const UTF8: i64 = 6;

pub(super) const FUNCTIONS: &[Declared] = &[
    function("current_setting(text [, bool]) -> text", |call| match call.session.setting(call.text(0)) {
        Err(_) if call.flag(1) => Ok(Value::Null),
        setting => setting.map(Value::from),
    }),
    Declared { strict: 0, asks: Asks::Changes, ..function("set_config(text, text, bool) -> text", set_config) },
    function("setting names() -> _text", |call| Ok(call.session.setting_names().value())),
    function("current_schemas(bool) -> _name", |call| Ok(schemas(call).value())),
    function("pg_backend_pid() -> int4", |call| Ok(call.session.process_id().into())),
    function("keywords() -> _text", |_| Ok(keywords().collect::<Vec<_>>().value())),
    function("pg_is_in_recovery() -> bool", |_| Ok(false.into())),
    function("pg_client_encoding|getdatabaseencoding() -> name", |_| Ok("UTF8".into())),
    function("pg_encoding_to_char(int4) -> name", |call| match call.int(0) {
        UTF8 => Ok("UTF8".into()),
        _ => Err(Error::unsupported("an encoding other than UTF8")),
    }),
    // There are no temporary schemas.
    function("pg_my_temp_schema() -> oid", |_| Ok(0.into())),
    function("pg_is_other_temp_schema(oid) -> bool", |_| Ok(false.into())),
];

fn set_config(call: &Call<'_>) -> Result<Value<'static>> {
    let no_name = || Error::new(SqlState::NULL_VALUE_NOT_ALLOWED, "SET requires parameter name");
    let name = call.args[0].as_text().ok_or_else(no_name)?;
    let value = call.args[1].as_text().ok_or_else(|| Error::unsupported("set_config() with a NULL value"))?;
    call.session.configure(name, value, call.flag(2))?;
    call.session.setting(name).map(Value::from)
}

/// The argument says whether to list `pg_catalog` even if the path does not.
fn schemas<'a>(call: &Call<'a>) -> Vec<&'a str> {
    let mut names = Vec::new();
    for schema in call.environment.schemas() {
        names.extend(Some(schema.name.as_str()).filter(|name| !names.contains(name)));
    }
    if call.flag(0) && !names.contains(&PG_CATALOG) {
        names.insert(0, PG_CATALOG);
    }
    names
}
