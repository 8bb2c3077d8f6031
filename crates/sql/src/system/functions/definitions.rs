//! Objects written out as SQL. Expressions and queries are shown as their authors wrote them.

use tidewatch_types::format::quote_identifier;
use tidewatch_types::{Result, Value};

use super::names::qualified;
use super::{Call, Declared, function};
use crate::Catalog;
use crate::catalog::{
    Column, Definition, ForeignKey, Function, Index, IndexOrder, Kind, Parameter, Reaction, Timing, Volatility,
};
use crate::system::constraints::{Constraint, Rule};
use crate::system::relations::Cell;

pub(super) const FUNCTIONS: &[Declared] = &[
    function("pg_get_expr(text, oid [, bool]) -> text", |call| Ok(call.text(0).value())),
    function("pg_get_viewdef(text [, bool]) -> text", |call| Ok(view(call.relation(call.text(0))?).value())),
    function("pg_get_viewdef(oid [, bool]) -> text", view_by_oid),
    function("pg_get_viewdef(oid, int4) -> text", view_by_oid),
    function("pg_get_indexdef(oid [, int4, bool]) -> text", |call| Ok(index(call).value())),
    function("pg_get_constraintdef(oid [, bool]) -> text", |call| {
        let text = |it| constraint_text(it, call.environment.catalog, &|table| call.shown(table), call.flag(1));
        Ok(call.description.constraints().get(&call.oid(0)).map(text).value())
    }),
    function("pg_get_function_arguments(oid) -> text", |call| Ok(arguments(call, true).value())),
    function("pg_get_function_identity_arguments(oid) -> text", |call| Ok(arguments(call, false).value())),
    function("pg_get_function_result(oid) -> text", |call| Ok(call.object().and_then(|it| result(it)).value())),
    function("pg_get_functiondef(oid) -> text", |call| Ok(create_function(call).value())),
    // There are no such things.
    function(
        "pg_get_function_sqlbody|pg_get_partkeydef|pg_get_partition_constraintdef|pg_get_statisticsobjdef|
        pg_get_statisticsobjdef_columns(oid) -> text",
        |_| Ok(Value::Null),
    ),
    function("pg_get_ruledef|pg_get_triggerdef(oid [, bool]) -> text", |_| Ok(Value::Null)),
];

fn view_by_oid(call: &Call<'_>) -> Result<Value<'static>> {
    Ok(call.object().and_then(|object| view(object)).value())
}

fn view(relation: &Definition) -> Option<String> {
    Some(format!(" {};", relation.as_view()?.query.text))
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

fn name(column: &Column) -> String {
    quote_identifier(&column.field.name).into()
}

fn names(table: &Definition, columns: &[usize]) -> String {
    list(columns.iter().map(|&at| name(&table.columns[at])))
}

/// The whole statement, or the column whose number is the second argument.
fn index(call: &Call<'_>) -> Option<String> {
    let definition = call.object()?;
    let (index, columns) = (definition.as_index()?, call.description.columns(definition));
    if call.int(1) != 0 {
        return Some(columns.get((call.int(1) - 1) as usize).map(|column| name(column)).unwrap_or_default());
    }
    let table = call.environment.catalog.get(index.table)?;
    let shown = if call.flag(2) { call.shown(table) } else { qualified(table) };
    let condition = index.partial.as_ref().map(|partial| format!(" WHERE ({})", partial.condition.text));
    Some(index_text(definition, index, table, &shown) + &condition.unwrap_or_default())
}

/// Without its `WHERE`.
pub fn index_text(definition: &Definition, index: &Index, table: &Definition, table_name: &str) -> String {
    let order = |at: usize| match index.order.get(at).copied().unwrap_or_default() {
        IndexOrder { descending: false, nulls_first: false } => "",
        IndexOrder { descending: false, nulls_first: true } => " NULLS FIRST",
        IndexOrder { descending: true, nulls_first: true } => " DESC",
        IndexOrder { descending: true, nulls_first: false } => " DESC NULLS LAST",
    };
    format!(
        "CREATE {}INDEX {} ON {table_name} USING btree ({})",
        if index.is_declared_unique() { "UNIQUE " } else { "" },
        quote_identifier(&definition.name),
        list(index.columns.iter().enumerate().map(|(at, &column)| name(&table.columns[column]) + order(at))),
    )
}

/// How SQL is to write a table's name.
type Shown<'a> = &'a dyn Fn(&Definition) -> String;

pub fn constraint_text(constraint: &Constraint, catalog: &Catalog, shown: Shown<'_>, is_pretty: bool) -> String {
    let Constraint { table, columns, validated, rule, .. } = constraint;
    let columns = names(table, columns);
    let text = match rule {
        Rule::Key { primary: true, .. } => format!("PRIMARY KEY ({columns})"),
        Rule::Key { primary: false, .. } => format!("UNIQUE ({columns})"),
        Rule::Check(condition) if is_pretty => format!("CHECK ({condition})"),
        Rule::Check(condition) => format!("CHECK (({condition}))"),
        Rule::ForeignKey(key) => {
            format!("FOREIGN KEY ({columns}) {}", references(key, catalog, shown).unwrap_or_default())
        }
    };
    text + if *validated { "" } else { " NOT VALID" }
}

fn references(key: &ForeignKey, catalog: &Catalog, shown: Shown<'_>) -> Option<String> {
    let table = catalog.get(key.table)?;
    let mut text = format!("REFERENCES {}({})", shown(table), names(table, &key.referenced));
    text += if key.match_full { " MATCH FULL" } else { "" };
    for (event, reaction) in [("UPDATE", key.on_update), ("DELETE", key.on_delete)] {
        if reaction != Reaction::NoAction {
            text += &format!(" ON {event} {}", reaction.phrase());
        }
    }
    text += match key.timing {
        Timing::Immediate => "",
        Timing::Deferrable => " DEFERRABLE",
        Timing::Deferred => " DEFERRABLE INITIALLY DEFERRED",
    };
    Some(text)
}

fn typed(column: &Column) -> String {
    format!("{} {}", name(column), column.field.ty)
}

fn arguments(call: &Call<'_>, with_defaults: bool) -> Option<String> {
    let routine = call.object()?;
    let Kind::Function(function) = &routine.kind else {
        return Some(list(routine.argument_types()?.iter().map(ToString::to_string)));
    };
    let input = |Parameter { name, ty, default }: &Parameter| {
        let name = name.as_ref().map(|name| format!("{} ", quote_identifier(name)));
        let default = default.as_ref().filter(|_| with_defaults).map(|default| format!(" DEFAULT {}", default.text));
        format!("{}{ty}{}", name.unwrap_or_default(), default.unwrap_or_default())
    };
    let outputs = routine.columns.iter().filter(|_| !function.returns_set).map(|it| format!("OUT {}", typed(it)));
    Some(list(function.parameters.iter().map(input).chain(outputs)))
}

fn result(routine: &Definition) -> Option<String> {
    Some(match routine.kind {
        Kind::Aggregate(ref aggregate) => aggregate.result.to_string(),
        Kind::Function(Function { result, returns_set, .. }) => match (result, returns_set) {
            (Some(ty), false) => ty.to_string(),
            (Some(ty), true) if routine.columns.is_empty() => format!("SETOF {ty}"),
            (None, false) => "record".into(),
            (_, true) => format!("TABLE({})", list(routine.columns.iter().map(typed))),
        },
        _ => return None,
    })
}

fn create_function(call: &Call<'_>) -> Option<String> {
    let routine = call.object()?;
    let Kind::Function(Function { volatility, strict, body, .. }) = &routine.kind else { return None };
    let volatility = match volatility {
        Volatility::Immutable => " IMMUTABLE",
        Volatility::Stable => " STABLE",
        Volatility::Volatile => "",
    };
    let options = format!("{volatility}{}", if *strict { " STRICT" } else { "" });
    let mut tag = String::from("$function");
    while body.text.contains(&tag) {
        tag.push('x');
    }
    let lines = [
        format!("CREATE OR REPLACE FUNCTION {}({})", qualified(routine), arguments(call, true)?),
        format!(" RETURNS {}", result(routine)?),
        " LANGUAGE sql".into(),
        options,
        format!("AS {tag}${}{tag}$", body.text),
    ];
    Some(lines.into_iter().filter(|line| !line.is_empty()).map(|line| line + "\n").collect())
}
