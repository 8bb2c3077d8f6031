//! `CREATE [OR REPLACE] NOTIFICATION`: a stream, and how its rows become messages.

mod templates;

use tidewatch_types::{Error, Result, SqlState, TableId};

use super::Editor;
use super::names::check_kind;
use super::parameters::{Parameters, invalid, length, period};
use crate::catalog::{Definition, Digest, Kind, Notification, STANDARD_COLUMNS, Throttle};
use crate::parse::ddl::notification as syntax;
use crate::parse::ddl::syntax::{Element, Stream, StreamContents};

impl Editor<'_> {
    pub(super) fn create_notification(&mut self, written: &syntax::Notification) -> Result<()> {
        let (schema, name) = self.new_name(&written.stream.name)?;
        if self.skips(&schema, &name, written.stream.if_not_exists) {
            return Ok(());
        }
        check_own_names(&written.stream)?;
        let stream = match self.catalog.find(&schema, &name).filter(|_| written.stream.or_replace).cloned() {
            Some(old) => self.check_replaces(&old, &written.stream).map(|()| old)?,
            None => self.new_stream(&schema, &name, &written.stream).map(|id| self.get(id))?,
        };
        let mut parameters = Parameters::new(self.source, "notification", &written.parameters)?;
        let notification = settings(&mut parameters, &stream)?;
        let retention = parameters.take("retention", |text| length("retention", text))?;
        parameters.finish()?;
        self.edit(stream.id, |definition| {
            if let Kind::Stream(stream) = &mut definition.kind {
                (stream.retention, stream.notification) = (retention, Some(Box::new(notification)));
            }
        });
        Ok(())
    }

    /// It keeps its rows, so its columns are held to what a stream's are.
    fn check_replaces(&self, old: &Definition, written: &Stream) -> Result<()> {
        check_kind(old, "notification")?;
        Self { catalog: self.catalog.clone(), tasks: Vec::new(), notices: Vec::new(), ..*self }
            .replace_stream(old, written)
    }

    fn edit_notification(&mut self, id: TableId, change: impl FnOnce(&mut Notification)) {
        self.edit(id, |definition| {
            if let Kind::Stream(stream) = &mut definition.kind {
                stream.notification.as_deref_mut().map(change);
            }
        });
    }
}

fn check_own_names(written: &Stream) -> Result<()> {
    let StreamContents::Elements(elements) = &written.contents else { return Ok(()) };
    for element in &elements[STANDARD_COLUMNS.len()..] {
        if let Element::Column(column) = element
            && STANDARD_COLUMNS.contains(&column.name.value.as_str())
        {
            let message = format!("every notification has a column \"{}\" already", column.name.value);
            return Err(Error::new(SqlState::DUPLICATE_COLUMN, message)
                .with_hint(format!("The standard columns are: {}.", STANDARD_COLUMNS.join(", "))));
        }
    }
    Ok(())
}

/// One that is replaced keeps its variants.
fn settings(parameters: &mut Parameters<'_>, stream: &Definition) -> Result<Notification> {
    let variants = stream.as_notification().map(|old| old.variants.clone()).unwrap_or_default();
    let (template, expires) = (templates::template(parameters)?, parameters.period("expires")?);
    let digest = parameters.take("digest", |text| match text {
        "batch" => Ok(Digest::Batch),
        _ => period("digest", text)
            .map(Digest::Period)
            .map_err(|it| it.with_hint("Use 'batch', or such as '10 minutes'.")),
    })?;
    let digest_by = columns(parameters, "digest_by", digest.is_some(), stream)?;
    let period = parameters.period("throttle")?;
    let by = columns(parameters, "throttle_by", period.is_some(), stream)?;
    let throttle = period.map(|period| Throttle { period, by });
    Ok(Notification { template, variants, expires, digest, digest_by, throttle })
}

/// Takes a list of columns. Each name is taken as it stands, or else as it would be without quotes.
fn columns(parameters: &mut Parameters<'_>, list: &'static str, applies: bool, of: &Definition) -> Result<Vec<usize>> {
    let position = |name: &str| {
        of.column_position(name).or_else(|| of.column_position(&name.to_ascii_lowercase())).ok_or_else(|| {
            let message = format!("column \"{name}\" named in parameter \"{list}\" does not exist");
            Error::new(SqlState::UNDEFINED_COLUMN, message)
        })
    };
    let columns = parameters.take(list, |names| match applies {
        true => names.split(',').map(str::trim).map(position).collect(),
        false => Err(invalid(format!("parameter \"{list}\" needs parameter \"{}\"", list.trim_end_matches("_by")))),
    });
    columns.map(Option::unwrap_or_default)
}
