//! A look upstream before `CREATE SOURCE … INTO SCHEMA`, so that the statement itself makes the tables, or says why not.

use std::pin::Pin;
use std::sync::Arc;

use tidewatch_sql::catalog::Definition;
use tidewatch_sql::catalog::source::{Connector, Shape};
use tidewatch_sql::statement::Ddl;
use tidewatch_sql::{Catalog, Environment, reshape};
use tidewatch_types::{Error, Result, SqlState};

use super::Sources;
use crate::Database;
use crate::work::guard;

/// Gives the tables that a source of a schema would have, or fails, within seconds.
pub type Survey = fn(Connector) -> Pin<Box<dyn Future<Output = Result<Vec<Shape>>> + Send>>;

impl Sources {
    pub fn survey_with(&self, survey: Survey) {
        *self.right.0.committer().sources.survey.lock() = Some(survey);
    }
}

impl Database {
    /// The tables of the source that a statement would create. An error is no more than a warning, for the source will
    /// keep trying. Whatever is wrong with the statement itself shows when that is run.
    pub(crate) async fn survey(&self, ddl: &Ddl, environment: &Environment<'_>) -> Result<Option<Arc<[Shape]>>> {
        let survey = *self.committer().sources.survey.lock();
        let Some((survey, altered)) = survey.zip(guard(|| ddl.apply(environment)).ok()) else { return Ok(None) };
        let Some(source) = created(environment.catalog, &altered.catalog) else { return Ok(None) };
        let connector = source.as_source().expect("it was found as a source").connector.clone();
        let shapes = survey(connector).await.and_then(|shapes| {
            guard(|| reshape(source.id, &shapes, &Environment { catalog: &altered.catalog, ..*environment }))?;
            Ok(Some(shapes.into()))
        });
        shapes.map_err(|error| {
            let warning = Error::new(SqlState::WARNING, format!("the source cannot start yet: {}", error.message))
                .with_detail("It will keep trying, and make its tables when it can. See tidewatch.sources.");
            error.hint.iter().fold(warning, Error::with_hint)
        })
    }
}

/// Gives the source that a statement has just created its tables.
pub(crate) fn furnish(after: Catalog, shapes: &[Shape], before: &Environment<'_>) -> Result<Catalog> {
    match created(before.catalog, &after) {
        Some(source) => reshape(source.id, shapes, &Environment { catalog: &after, ..*before }),
        None => Ok(after),
    }
}

pub(crate) fn copying(shapes: &[Shape]) -> Error {
    let message = format!("the source is copying {} table{}", shapes.len(), if shapes.len() == 1 { "" } else { "s" });
    Error::new(SqlState::SUCCESSFUL_COMPLETION, message)
        .with_detail("Its tables are empty until the whole copy is there. See tidewatch.sources.")
}

fn created<'a>(before: &'a Catalog, after: &'a Catalog) -> Option<&'a Arc<Definition>> {
    let mut new = after.changes(before).filter_map(|[old, new]| new.filter(|_| old.is_none()));
    new.find(|it| it.as_source().is_some_and(|source| source.reading.is_none()))
}
