//! The statements that would make an object again. Queries and expressions are as their authors wrote them.

use tidewatch_types::format::{quote_identifier, quote_literal};

use super::options;
use crate::Catalog;
use crate::catalog::{Column, Definition, Kind, PUBLIC, Rule, STANDARD_COLUMNS, Stream, Trigger, View};
use crate::system::constraints;
use crate::system::functions::{constraint_text, index_text};

/// None for the system's own objects, and for the tables that a source makes.
pub(super) fn create(catalog: &Catalog, object: &Definition) -> Option<String> {
    if object.is_system() || object.as_replica().is_some() {
        return None;
    }
    let rest = match &object.kind {
        Kind::Table(_) => elements(catalog, object, 0),
        Kind::Stream(stream) => self::stream(catalog, object, stream),
        Kind::View(View { query, .. }) | Kind::MaterializedView(View { query, .. }) => {
            format!("{} AS\n  {}", names(object), query.text)
        }
        Kind::Window(window) => format!(" {}", window.query.text),
        Kind::Rule(rule) => self::rule(catalog, rule)?,
        Kind::Channel(channel) => options::of_channel(channel).to_string(),
        Kind::Sink(sink) => format!(" FROM {}{}", name(catalog.get(sink.relation)?), options::of_sink(sink)),
        Kind::Source(source) => match catalog.get(source.target)? {
            schema if schema.kind == Kind::Schema => {
                format!(" INTO SCHEMA {}{}", quote_identifier(&schema.name), options::of_source(source))
            }
            target => format!(" INTO {}{}", name(target), options::of_source(source)),
        },
        _ => return None,
    };
    let first = format!("CREATE {} {}{rest}", object.kind.noun().to_uppercase(), name(object));
    let indexes = catalog.indexes(object.id).filter(|(_, index)| !index.constraint);
    let indexes = indexes.map(|(definition, index)| {
        let condition = index.partial.as_ref().map(|partial| format!(" WHERE {}", partial.condition.text));
        index_text(definition, index, object, &name(object)) + &condition.unwrap_or_default()
    });
    let variants = object.as_notification().into_iter().flat_map(|notification| &notification.variants);
    let variants = variants.map(|it| format!("CREATE TEMPLATE FOR {}{}", name(object), options::of_variant(it)));
    let all: Vec<_> = [first].into_iter().chain(indexes).chain(variants).map(|statement| statement + ";").collect();
    Some(all.join("\n"))
}

fn name(object: &Definition) -> String {
    let bare = quote_identifier(&object.name);
    if object.schema == PUBLIC { bare.into() } else { format!("{}.{bare}", quote_identifier(&object.schema)) }
}

fn names(object: &Definition) -> String {
    let names: Vec<_> = object.columns.iter().map(|column| quote_identifier(&column.field.name)).collect();
    if names.is_empty() { String::new() } else { format!(" ({})", names.join(", ")) }
}

/// The columns from `first` on, and the constraints.
fn elements(catalog: &Catalog, object: &Definition, first: usize) -> String {
    let constraints = catalog.get(object.id).map(|table| constraints::of_table(catalog, table)).unwrap_or_default();
    let constraints = constraints
        .iter()
        .map(|it| format!("CONSTRAINT {} {}", quote_identifier(&it.name), constraint_text(it, catalog, &name, true)));
    let lines: Vec<_> = object.columns[first..].iter().map(column).chain(constraints).collect();
    if lines.is_empty() { " ()".into() } else { format!(" (\n  {}\n)", lines.join(",\n  ")) }
}

fn column(Column { field, not_null, default, identity, generated, .. }: &Column) -> String {
    let parts = [
        Some(quote_identifier(&field.name).into()),
        Some(field.modifier.describe(field.ty)),
        not_null.then(|| "NOT NULL".into()),
        default.as_ref().map(|default| format!("DEFAULT {}", default.text)),
        identity.map(|it| format!("GENERATED {} AS IDENTITY", if it.always { "ALWAYS" } else { "BY DEFAULT" })),
        generated.as_ref().map(|formula| format!("GENERATED ALWAYS AS ({}) STORED", formula.text)),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn stream(catalog: &Catalog, object: &Definition, stream: &Stream) -> String {
    let options = options::of_stream(object, stream);
    match (&stream.query, &stream.notification) {
        (Some(query), _) => format!("{}{options} AS\n  {}", names(object), query.text),
        (None, Some(_)) => format!("{}{options}", elements(catalog, object, STANDARD_COLUMNS.len())),
        (None, None) => format!("{}{options}", elements(catalog, object, 0)),
    }
}

fn rule(catalog: &Catalog, rule: &Rule) -> Option<String> {
    let trigger = match &rule.trigger {
        Trigger::Stream(stream) => name(catalog.get(*stream)?),
        Trigger::Changes(relation) => format!("CHANGES({})", name(catalog.get(*relation)?)),
        Trigger::Schedule(text) => format!("SCHEDULE {}", quote_literal(text)),
        Trigger::Due { table, column } => {
            let table = catalog.get(*table)?;
            format!("SCHEDULE {} ({})", name(table), quote_identifier(&table.columns[*column].field.name))
        }
    };
    let alias = rule.alias.as_ref().map(|alias| format!(" AS {}", quote_identifier(alias))).unwrap_or_default();
    Some(format!(" ON {trigger}{alias} DO {}", rule.body.text))
}
