//! `CREATE [OR REPLACE] SINK`, and what a sink must know of the relation that it sends.

mod kafka;
mod postgres;

use tidewatch_plan::Query;
use tidewatch_types::format::quote_identifier;
use tidewatch_types::{Error, Field, Result, SqlState, Type};

use super::Editor;
use super::names::check_kind;
use super::parameters::{Parameters, invalid, not_among};
use crate::bind::names::duplicate_column;
use crate::bind::{Environment, bind};
use crate::catalog::sink::{Outline, Peer, Sink};
use crate::catalog::{Definition, Kind};
use crate::parse::ddl::syntax;
use crate::{Source, Statement};

/// Takes the parameters of one type of sink. No message of its may repeat a value that can hold a secret.
type ReadPeer = fn(&mut Parameters<'_>) -> Result<Peer>;

/// The values of the parameter `type`.
#[rustfmt::skip]
const TYPES: &[(&str, ReadPeer)] = &[
    ("kafka", kafka::peer),
    ("postgres", postgres::peer),
];

impl Editor<'_> {
    pub(super) fn create_sink(&mut self, written: &syntax::Sink) -> Result<()> {
        let (schema, name) = self.new_name(&written.name)?;
        if self.skips(&schema, &name, written.if_not_exists) {
            return Ok(());
        }
        let relation = self.bind(|binder| binder.relation(binder.name(&written.relation)?).cloned())?;
        let mut options = Parameters::new(self.source, "sink", &written.options)?;
        let peer = options.require_type(TYPES)?(&mut options)?;
        let sink = Sink { relation: relation.id, key: options.take("key", key)?, peer };
        options.finish()?;
        bind_sink(&sink, &self.environment())?;

        let Some(old) = self.catalog.find(&schema, &name).filter(|_| written.or_replace).cloned() else {
            return self.create(&schema, &name, Vec::new(), Kind::Sink(Box::new(sink))).map(drop);
        };
        check_kind(&old, "sink")?;
        old.as_sink().map_or(Ok(()), |before| self.check_keeps_position(&old, before, &sink))?;
        self.edit(old.id, |definition| definition.kind = Kind::Sink(Box::new(sink)));
        Ok(())
    }

    /// A position counts the rows of one stream, and only one type of connector knows what is stored with it.
    fn check_keeps_position(&self, old: &Definition, before: &Sink, after: &Sink) -> Result<()> {
        let is_stream = |sink: &Sink| self.get(sink.relation).as_stream().is_some();
        let what = if before.peer.name() != after.peer.name() {
            "type"
        } else if before.relation != after.relation && (is_stream(before) || is_stream(after)) {
            "stream"
        } else {
            return Ok(());
        };
        let message = format!("cannot change the {what} of sink \"{}\"", old.name);
        Err(Error::new(SqlState::INVALID_OBJECT_DEFINITION, message).with_hint("Drop it and create it again."))
    }
}

fn key(list: &str) -> Result<Vec<String>> {
    let names: Vec<_> = list.split(',').map(|name| name.trim().to_owned()).collect();
    if names.iter().any(String::is_empty) {
        return Err(not_among("key", list, "the names of columns, with commas between"));
    }
    Ok(names)
}

/// What a sink's rows are like, by the catalog as it now is.
pub fn bind_sink(sink: &Sink, environment: &Environment<'_>) -> Result<Outline> {
    let relation = environment.catalog.get(sink.relation).expect("a sink depends on its relation");
    let subscription =
        format!("SUBSCRIBE TO {}.{}", quote_identifier(&relation.schema), quote_identifier(&relation.name));
    let bound = bind(&Source::single(&subscription)?.unwrap_or_default(), &[], environment);
    let Statement::Subscribe(select) = bound.map_err(|error| error.with_position(None))?.statement else {
        unreachable!("the text is a SUBSCRIBE");
    };
    if select.streaming {
        let error = Error::unsupported("a sink of a streaming view");
        return Err(error.with_hint("Store its rows with CREATE STREAM … AS SELECT STREAM, and name that."));
    }
    let (columns, is_stream) = (select.fields.to_vec(), relation.as_stream().is_some());
    let identity = shown_identity(&select.query).filter(|_| !is_stream);
    let named = sink.key.as_ref().map(|names| positions(names, &columns, relation)).transpose()?;
    let is_identity = identity.as_ref().is_some_and(|identity| {
        named.as_ref().is_none_or(|named| named.len() == identity.len() && named.iter().all(|it| identity.contains(it)))
    });
    Ok(Outline { columns, is_stream, key: named.or(identity), is_identity, subscription })
}

/// The outputs that tell a query's rows apart, unless it leaves some out.
fn shown_identity(query: &Query) -> Option<Vec<usize>> {
    let output = |(column, _)| query.outputs.iter().position(|output| output.as_column() == Some(column));
    query.relation.identity()?.into_iter().map(output).collect()
}

fn positions(names: &[String], columns: &[Field], relation: &Definition) -> Result<Vec<usize>> {
    let mut key = Vec::new();
    for name in names {
        let Some(at) = columns.iter().position(|column| column.name == *name) else {
            let message = format!("column \"{name}\" named in key does not exist in \"{}\"", relation.name);
            return Err(Error::new(SqlState::UNDEFINED_COLUMN, message));
        };
        if key.contains(&at) {
            return Err(duplicate_column(name));
        }
        if columns[at].ty == Type::Json {
            return Err(invalid(format!("column \"{name}\" is of type json, which cannot be a key")));
        }
        key.push(at);
    }
    Ok(key)
}
