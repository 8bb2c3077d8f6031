//! `CREATE [OR REPLACE] SOURCE`, and what a source must know of the relation that it fills.

mod file;
mod folder;
mod http;
mod kafka;
mod options;
mod postgres;
mod replica;

use std::sync::Arc;

use sqlparser::ast::Ident;
use tidewatch_types::{Error, Result, SqlState, TableId};

pub use self::replica::reshape;
use super::Editor;
use super::names::{check_kind, check_schema_name};
use super::parameters::{Parameters, invalid};
use crate::bind::access::denied;
use crate::bind::{Binder, Environment, Progress, Purpose};
use crate::catalog::source::{Connector, Format, Source, WEB_LOG_FIELDS, column_for};
use crate::catalog::{Definition, Kind};
use crate::parse::ddl::syntax::{self, SourceTarget};
use crate::statement::Filling;

/// Takes the parameters of one type of source. No message of its may repeat a value that can hold a secret.
type ReadConnector = fn(&mut Parameters<'_>) -> Result<Connector>;

/// The values of the parameter `type`.
#[rustfmt::skip]
const TYPES: &[(&str, ReadConnector)] = &[
    ("file", file::connector),
    ("kafka", kafka::connector),
    ("postgres", postgres::connector),
    ("folder", folder::connector),
    ("http", http::connector),
];

impl Editor<'_> {
    pub(super) fn create_source(&mut self, written: &syntax::Source) -> Result<()> {
        let (schema, name) = self.new_name(&written.name)?;
        if self.skips(&schema, &name, written.if_not_exists) {
            return Ok(());
        }
        let old = self.catalog.find(&schema, &name).filter(|_| written.or_replace).cloned();
        old.iter().try_for_each(|old| check_kind(old, "source"))?;
        let mut options = Parameters::new(self.source, "source", &written.options)?;
        let source = match (&written.target, connector(&mut options)?) {
            (SourceTarget::Schema(target), Connector::Postgres(mut publication)) => {
                options.finish()?;
                let replaced = old.as_ref().and_then(|old| old.as_source());
                publication.slot = postgres::slot(&name, &publication, replaced.map(|old| &old.connector));
                Source {
                    target: self.schema_to_fill(target)?,
                    connector: Connector::Postgres(publication),
                    reading: None,
                }
            }
            (SourceTarget::Relation(_), Connector::Postgres(_)) => {
                return Err(
                    invalid("a source of type \"postgres\" makes its own tables").with_hint("Write INTO SCHEMA.")
                );
            }
            (SourceTarget::Schema(_), other) => {
                let message = format!("a source of type \"{}\" cannot fill a schema", other.name());
                return Err(invalid(message).with_hint("Name a stream or a table."));
            }
            (SourceTarget::Relation(target), connector) => {
                let target = self.bind(|binder| binder.writable_table(target).cloned())?;
                let reading = options.reading(self.session.zone)?;
                if matches!(
                    (&connector, &reading.format, &reading.records),
                    (Connector::Kafka(_), Format::Xml, Some(_))
                ) {
                    return Err(Error::unsupported("the parameter \"records\" for XML from Kafka"));
                }
                options.finish().and_then(|()| check_fills(&connector, &reading.format, &target))?;
                Source { target: target.id, connector, reading: Some(reading) }
            }
        };
        let Some(old) = old else {
            return self.create(&schema, &name, Vec::new(), Kind::Source(Box::new(source))).map(drop);
        };
        check_replaces(&old, &source).map(|()| self.edit(old.id, |it| it.kind = Kind::Source(Box::new(source))))
    }

    /// It is made if there is none.
    fn schema_to_fill(&mut self, name: &Ident) -> Result<TableId> {
        check_schema_name(&name.value)?;
        match self.catalog.schema(&name.value) {
            Some(schema) if schema.is_system() => Err(denied(schema)),
            Some(schema) => Ok(schema.id),
            None => self.create("", &name.value, Vec::new(), Kind::Schema),
        }
    }
}

/// A source of a schema has tables there, and a position that no other type could read.
fn check_replaces(old: &Definition, new: &Source) -> Result<()> {
    if old.as_source().is_none_or(|old| old.target == new.target || old.reading.is_some() && new.reading.is_some()) {
        return Ok(());
    }
    let message = format!("cannot change the schema that source \"{}\" fills", old.name);
    Err(Error::new(SqlState::INVALID_OBJECT_DEFINITION, message).with_hint("Drop the source, and create it again."))
}

pub(in crate::bind) fn check_not_replica(table: &Definition, verb: &str) -> Result<()> {
    let Some(replica) = table.as_replica() else { return Ok(()) };
    Err(Error::new(SqlState::WRONG_OBJECT_TYPE, format!("cannot {verb} table \"{}\"", table.name))
        .with_detail(format!("It is a replica of {} in PostgreSQL, which only its source changes.", replica.origin)))
}

fn connector(parameters: &mut Parameters<'_>) -> Result<Connector> {
    parameters.require_type(TYPES)?(parameters)
}

/// Refuses a format whose fields are known already, if they could never make a row of the target.
fn check_fills(connector: &Connector, format: &Format, target: &Definition) -> Result<()> {
    let own_fields = if let Connector::Kafka(_) = connector { kafka::envelope(target)? } else { Vec::new() };
    let mut fields: Vec<String> = match format {
        Format::Csv(_) | Format::Json | Format::Xml => return Ok(()),
        Format::Combined => WEB_LOG_FIELDS.map(String::from).into(),
        Format::Common => WEB_LOG_FIELDS[..WEB_LOG_FIELDS.len() - 2].iter().map(|&name| name.into()).collect(),
        Format::Regex(pattern) => options::group_names(pattern)?,
    };
    fields.extend(own_fields);
    let columns: Vec<_> = target.fillable_columns().collect();
    let names = columns.iter().map(|&at| target.columns[at].field.name.as_str());
    let filled: Vec<_> = fields.iter().filter_map(|field| Some(columns[column_for(field, names.clone())?])).collect();
    let is_repeated = |(at, column): &(usize, &usize)| filled[..*at].contains(column);
    let name = |at: usize| format!("column \"{}\" of \"{}\"", target.columns[at].field.name, target.name);

    let message = if let Some(&at) = columns.iter().find(|at| target.needs_value(**at) && !filled.contains(at)) {
        format!("{} needs a value, and the format has no field of that name", name(at))
    } else if let Some((_, &at)) = filled.iter().enumerate().find(is_repeated) {
        format!("two fields would go to {}", name(at))
    } else if filled.is_empty() {
        format!("no column of \"{}\" has the name of a field of the format", target.name)
    } else {
        return Ok(());
    };
    let hint = format!("The fields are: {}.", fields.join(", "));
    Err(Error::new(SqlState::INVALID_OBJECT_DEFINITION, message).with_hint(hint))
}

/// The defaults and the rules of a table or a stream, for rows that come from no statement. It checks no right to insert them.
pub fn bind_filling(target: &Arc<Definition>, environment: &Environment<'_>) -> Result<Filling> {
    let (text, mut progress) = (crate::Source::default(), Progress { purpose: Purpose::Write, ..Progress::default() });
    let mut binder = Binder::new(&text, *environment, &mut progress);
    binder.act_as_user();
    let defaults = binder.complete_row(target, std::iter::empty())?;
    let defaults = defaults.into_iter().map(|default| binder.fixed(default)).collect();
    Ok(Filling { rules: binder.fixed_rules(target)?, defaults })
}
