//! `CREATE [OR REPLACE] SOURCE`, and what a source must know of the relation that it fills.

mod file;
mod options;

use std::sync::Arc;

use tidewatch_types::{Error, Result, SqlState};

use super::Editor;
use super::names::check_kind;
use super::parameters::{Parameters, not_among};
use crate::bind::{Binder, Environment, Progress, Purpose};
use crate::catalog::source::{Connector, Format, Source, WEB_LOG_FIELDS, column_for};
use crate::catalog::{Definition, Kind};
use crate::parse::ddl::syntax;
use crate::statement::Filling;

/// Takes the parameters of one type of source. No message of its may repeat a value that can hold a secret.
type ReadConnector = fn(&mut Parameters<'_>) -> Result<Connector>;

/// The values of the parameter `type`.
#[rustfmt::skip]
const TYPES: &[(&str, ReadConnector)] = &[
    ("file", file::connector),
];

impl Editor<'_> {
    pub(super) fn create_source(&mut self, written: &syntax::Source) -> Result<()> {
        let (schema, name) = self.new_name(&written.name)?;
        if self.skips(&schema, &name, written.if_not_exists) {
            return Ok(());
        }
        let target = self.bind(|binder| binder.writable_table(&written.target).cloned())?;
        let mut options = Parameters::new(self.source, "source", &written.options)?;
        let (connector, reading) = (connector(&mut options)?, options.reading(self.session.zone)?);
        options.finish()?;
        check_fills(&reading.format, &target)?;

        let kind = Kind::Source(Box::new(Source { target: target.id, connector, reading: Some(reading) }));
        match self.catalog.find(&schema, &name).filter(|_| written.or_replace).cloned() {
            Some(old) => check_kind(&old, "source").map(|()| self.edit(old.id, |source| source.kind = kind)),
            None => self.create(&schema, &name, Vec::new(), kind).map(drop),
        }
    }
}

fn connector(parameters: &mut Parameters<'_>) -> Result<Connector> {
    let read = parameters.require("type", |given| {
        let names = || TYPES.iter().map(|(name, _)| format!("'{name}'")).collect::<Vec<_>>().join(", ");
        let found = TYPES.iter().find(|(name, _)| *name == given);
        found.map(|(_, read)| read).ok_or_else(|| not_among("type", given, &format!("one of {}", names())))
    })?;
    read(parameters)
}

/// Refuses a format whose fields are known already, if they could never make a row of the target.
fn check_fills(format: &Format, target: &Definition) -> Result<()> {
    let fields: Vec<String> = match format {
        Format::Csv(_) | Format::Json | Format::Xml => return Ok(()),
        Format::Combined => WEB_LOG_FIELDS.map(String::from).into(),
        Format::Common => WEB_LOG_FIELDS[..WEB_LOG_FIELDS.len() - 2].iter().map(|&name| name.into()).collect(),
        Format::Regex(pattern) => options::group_names(pattern)?,
    };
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

/// The defaults and the rules of a table or a stream, for rows that come from no statement.
pub fn bind_filling(target: &Arc<Definition>, environment: &Environment<'_>) -> Result<Filling> {
    let (text, mut progress) =
        (crate::Source::default(), Progress { purpose: Purpose::Compute, ..Progress::default() });
    let mut binder = Binder::new(&text, *environment, &mut progress);
    let defaults = binder.complete_row(target, std::iter::empty())?;
    let defaults = defaults.into_iter().map(|default| binder.fixed(default)).collect();
    Ok(Filling { rules: binder.fixed_rules(target)?, defaults })
}
