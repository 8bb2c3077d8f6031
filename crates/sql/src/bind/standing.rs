//! Streaming queries that are kept in the catalog.

use tidewatch_plan::{IndexShape, Query, Statistics, plan_stream};
use tidewatch_types::expr::Context;
use tidewatch_types::key::KeyRange;
use tidewatch_types::{Error, Result, SqlState, TableId, Type};

use super::query::{Selection, exactly, utc};
use super::{Binder, Environment, Progress, Purpose};
use crate::catalog::{Definition, Kind, StoredSql, Stream, Watermark};
use crate::{Catalog, Source};

/// The query that writes a derived stream, with every view within it inlined, and all that it names. It has no slots.
/// Its outputs are the visible columns, and then ROWTIME if that is hidden and comes from the query.
///
/// For a window, they are its stored columns without the arrival.
pub fn bind_standing(definition: &Definition, environment: &Environment<'_>) -> Result<(Query, Vec<TableId>)> {
    let mut progress = Progress { purpose: Purpose::Standing, ..Progress::default() };
    let source = Source::default();
    let mut binder = Binder::new(&source, *environment, &mut progress);
    let query = match &definition.kind {
        Kind::Window(window) => binder.stored_window(window)?.query,
        Kind::Stream(Stream { query: Some(sql), watermark, rowtime, .. }) => {
            let selection = binder.stored_query(sql)?;
            binder.fixed_query(selection, *watermark == Watermark::Query && *rowtime == definition.columns.len())?
        }
        _ => return Err(Error::new(SqlState::WRONG_OBJECT_TYPE, format!("\"{}\" has no query", definition.name))),
    };
    Ok((query, Vec::from_iter(progress.reads)))
}

impl Binder<'_> {
    pub(super) fn stored_query(&mut self, sql: &StoredSql) -> Result<Selection> {
        self.stored(sql, |parser| parser.query(), |binder, query| binder.query(&query, &[]))
    }

    /// Finishes a query that is to have no slots. `with_rowtime` makes its ROWTIME a last output, as a `timestamptz`.
    pub(super) fn fixed_query(&mut self, selection: Selection, with_rowtime: bool) -> Result<Query> {
        let Selection { mut query, rowtime, .. } = selection;
        match rowtime {
            _ if !with_rowtime => {}
            Some(time) if time.ty == Type::Timestamp => query.outputs.push(exactly("timezone", [utc(), time])?),
            Some(time) => query.outputs.push(time),
            None => return Err(Error::new(SqlState::INVALID_OBJECT_DEFINITION, "the query's result has no ROWTIME")),
        }
        query.for_each_expr(&mut |expr| self.progress.lifter.fix(expr));
        Ok(query)
    }

    /// Refuses a query that has no slots if it could never be final, and says which of its outputs have a frontier.
    pub(super) fn frontiers(&self, query: &Query) -> Result<Vec<bool>> {
        let plan = plan_stream(query, &Context::default(), &Unmeasured(self.environment.catalog))?;
        Ok(plan.frontiers.iter().map(Option::is_some).collect())
    }
}

/// Enough to learn whether a query can be planned, which depends on no estimate.
struct Unmeasured<'a>(&'a Catalog);

impl Statistics for Unmeasured<'_> {
    fn rows(&self, _: TableId) -> usize {
        1
    }

    fn distinct(&self, _: TableId, _: usize) -> f64 {
        1.0
    }

    fn share(&self, _: TableId, _: usize, _: &KeyRange) -> f64 {
        1.0
    }

    fn indexes(&self, table: TableId) -> Vec<IndexShape> {
        let stored = self.0.get(table).filter(|definition| definition.is_stored());
        Vec::from_iter(stored.map(|definition| IndexShape { columns: definition.storage_key(), unique: true }))
    }

    fn rowtime(&self, table: TableId) -> Option<usize> {
        self.0.rowtime(table)
    }
}
