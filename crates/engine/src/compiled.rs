//! A bound statement with its plan, which is made again when the tables are no longer as it assumed.

use std::sync::Arc;

use parking_lot::RwLock;
use tidewatch_plan::{Generator, Match, Operator, Plan, Query, Statistics, plan_once};
use tidewatch_sql::catalog::{Kind, SYSTEM};
use tidewatch_sql::statement::{Select, Write};
use tidewatch_sql::{Bound, Catalog, Statement};
use tidewatch_store::{Index, Table};
use tidewatch_types::TableId;
use tidewatch_types::expr::Context;

use crate::root::Root;
use crate::statistics::within;

/// A plan stands until a table that it reads has grown or shrunk by this factor.
pub(crate) const SIZE_DRIFT: usize = 4;
/// A plan that handles no more rows than this runs on the async runtime's own thread.
const BRIEF_ROWS: f64 = 4096.0;
/// A guess at the length of an `IN` list, which a plan does not know.
const LIST_LENGTH: f64 = 16.0;

pub(crate) struct Compiled {
    pub bound: Bound,
    /// The materialized views and system tables that a plain query reads. Live queries keep their rows.
    pub live_tables: Vec<TableId>,
    planned: RwLock<Option<Arc<Planned>>>,
}

pub(crate) struct Planned {
    pub plan: Plan,
    pub is_brief: bool,
    assumed: Vec<Assumption>,
}

/// A table as the planner saw it.
struct Assumption {
    table: TableId,
    rows: usize,
    indexes: Vec<Vec<usize>>,
}

impl Compiled {
    pub fn new(bound: Bound, catalog: &Catalog) -> Self {
        let mut live_tables = match inner(&bound.statement) {
            Statement::Select(select) => select.query.relation.tables(),
            _ => Vec::new(),
        };
        live_tables.retain(|&id| {
            catalog.get(id).is_some_and(|it| {
                it.schema == SYSTEM && it.as_table().is_some() || matches!(it.kind, Kind::MaterializedView(_))
            })
        });
        Self { bound, live_tables, planned: RwLock::default() }
    }

    /// The query of a `SELECT` or a `SUBSCRIBE`, also within `DECLARE`, `COPY` and `EXPLAIN`.
    pub fn select(&self) -> Option<&Select> {
        match inner(&self.bound.statement) {
            Statement::Select(select) | Statement::Subscribe(select) => Some(select),
            _ => None,
        }
    }

    /// The write, also within `EXPLAIN`.
    pub fn write(&self) -> Option<&Write> {
        if let Statement::Write(write) = inner(&self.bound.statement) { Some(write) } else { None }
    }

    /// Whether it is a `SUBSCRIBE`, also within `DECLARE`, `COPY` and `EXPLAIN`.
    pub fn is_live(&self) -> bool {
        matches!(inner(&self.bound.statement), Statement::Subscribe(_))
    }

    /// `query` is this statement's own. A new plan suits constants like the `example`.
    pub fn plan(&self, query: &Query, example: &Context, root: &Root) -> Arc<Planned> {
        let holds = |planned: &&Arc<Planned>| planned.assumed.iter().all(|assumption| assumption.holds(root));
        if let Some(planned) = self.planned.read().as_ref().filter(holds) {
            return planned.clone();
        }
        let plan = plan_once(query, example, root);
        let assumed = query.relation.tables().into_iter().map(|table| Assumption::new(table, root)).collect();
        let planned = Arc::new(Planned { is_brief: most_rows(&plan, root) <= BRIEF_ROWS, plan, assumed });
        *self.planned.write() = Some(planned.clone());
        planned
    }
}

fn inner(statement: &Statement) -> &Statement {
    match statement {
        Statement::Declare { statement, .. }
        | Statement::CopyTo(statement, _)
        | Statement::Explain(statement)
        | Statement::Analyze(statement) => statement,
        _ => statement,
    }
}

impl Assumption {
    fn new(table: TableId, root: &Root) -> Self {
        let indexes = root.readable(table).map(|table| indexes(&table).map(Vec::from).collect());
        Self { table, rows: root.rows(table), indexes: indexes.unwrap_or_default() }
    }

    fn holds(&self, root: &Root) -> bool {
        let has_its_size = |rows: usize| within(SIZE_DRIFT, self.rows + 1, rows + 1);
        match root.readable(self.table) {
            Some(table) => has_its_size(table.len()) && indexes(&table).eq(&self.indexes),
            None => root.retained_rows(self.table).is_some_and(has_its_size),
        }
    }
}

fn indexes(table: &Table) -> impl Iterator<Item = &[usize]> {
    table.indexes().iter().map(Index::columns)
}

/// A pessimistic count of the rows that a plan handles: each operator that can multiply rows is taken to.
fn most_rows(plan: &Plan, root: &Root) -> f64 {
    let growth = |node: &Plan| match &node.operator {
        Operator::Match(spec) => rows_found(spec, root),
        Operator::Recurse(_) => f64::INFINITY,
        Operator::Expand(spec) => match &spec.generator {
            Generator::Values(rows) => rows.len() as f64,
            Generator::Members(_) | Generator::Unnest(_) => LIST_LENGTH,
            Generator::Series(_) => f64::INFINITY,
        },
        _ => 1.0,
    };
    plan.nodes().into_iter().map(|node| growth(node).max(1.0)).product()
}

/// How many rows are read for each row that is looked up.
fn rows_found(spec: &Match, root: &Root) -> f64 {
    let is_equated = |column: &&usize| spec.equal.iter().any(|(_, equal)| equal == *column);
    let narrowing = spec.index.iter().take_while(is_equated).map(|&column| root.distinct(spec.table, column));
    root.rows(spec.table) as f64 / narrowing.product::<f64>()
}
