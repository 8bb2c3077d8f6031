//! Statements taken as far as they go without rows: bound, applied to a catalog, and planned.

use std::sync::{Arc, LazyLock};

use tidewatch_plan::{IndexShape, Query, Statistics, plan_live, plan_once, plan_standing, plan_stream};
use tidewatch_sql::catalog::Definition;
use tidewatch_sql::statement::Write;
use tidewatch_sql::{Catalog, Environment, Script, Source, Statement, bind, bind_rule, bind_standing, bind_view};
use tidewatch_types::expr::{Context, Op};
use tidewatch_types::key::KeyRange;
use tidewatch_types::{Result, SqlState, TableId, Type, Value};

use crate::ZONE;

/// It has each kind of relation.
pub static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
    let define = |catalog, source: Result<Source<'_>>| run(&source?, &catalog);
    Script::new(include_str!("schema.sql")).try_fold(Catalog::default(), define).unwrap()
});

pub fn environment(catalog: &Catalog) -> Environment<'_> {
    Environment::of_administrator(catalog, &ZONE)
}

/// Gives the catalog afterwards. The statement may fail, but not with an internal error.
pub fn run(source: &Source<'_>, catalog: &Catalog) -> Result<Catalog> {
    let run = || {
        let bound = bind(source, &[], &environment(catalog))?;
        if let Statement::Ddl(ddl) = &bound.statement {
            let after = ddl.apply(&environment(catalog))?.catalog;
            after.changes(catalog).filter_map(|[_, new]| new).try_for_each(|it| plan_definition(it, &after))?;
            return Ok(after);
        }
        let nulls = vec![Value::Null; bound.parameters.len()];
        bound.options(source, &nulls)?;
        let example = Context { parameters: bound.arguments(source, &nulls, None)?, ..Context::default() };
        plan(&bound.statement, &example, &Sizes(catalog)).map(|()| catalog.clone())
    };
    run().inspect_err(|error| assert_ne!(error.code, SqlState::INTERNAL_ERROR, "{error}"))
}

/// The statement within `EXPLAIN`, `DECLARE` or `COPY`.
pub fn inner(statement: &Statement) -> &Statement {
    match statement {
        Statement::Declare { statement, .. } | Statement::CopyTo(statement, _) | Statement::Explain(statement) => {
            statement
        }
        _ => statement,
    }
}

fn plan(statement: &Statement, example: &Context, sizes: &Sizes<'_>) -> Result<()> {
    match inner(statement) {
        Statement::Select(select) => _ = plan_once(&select.query, example, sizes),
        Statement::Subscribe(select) if select.streaming => _ = plan_stream(&select.query, example, sizes)?,
        Statement::Subscribe(select) => {
            plan_live(&select.query, &slots(&select.query), select.veils, example, sizes);
        }
        Statement::Write(write) => _ = plan_once(&write.query, example, sizes),
        _ => {}
    }
    Ok(())
}

fn plan_definition(definition: &Arc<Definition>, catalog: &Catalog) -> Result<()> {
    let (environment, example, sizes) = (environment(catalog), Context::default(), Sizes(catalog));
    if definition.as_rule().is_some() {
        let body = bind_rule(definition, &environment)?;
        body.writes.iter().flat_map(Write::queries).for_each(|query| _ = plan_standing(query, &example, &sizes));
    } else if definition.standing_query().is_some() {
        plan_stream(&bind_standing(definition, &environment)?.0, &example, &sizes)?;
    } else if let Ok((query, _)) = bind_view(definition, &environment) {
        plan_live(&query, &[], false, &example, &sizes);
    }
    Ok(())
}

fn slots(query: &Query) -> Vec<Type> {
    let mut slots = Vec::new();
    query.clone().for_each_expr(&mut |expr| {
        expr.rewrite(&mut |part| {
            if let Op::Parameter(slot) = part.op {
                slots.resize(slots.len().max(slot + 1), Type::Bool);
                slots[slot] = part.ty;
            }
        });
    });
    slots
}

/// Made-up sizes that differ, so that the planner has choices to make.
struct Sizes<'a>(&'a Catalog);

impl Statistics for Sizes<'_> {
    fn rows(&self, table: TableId) -> usize {
        [1_000_000, 0, 50][table.0 as usize % 3]
    }

    fn distinct(&self, _: TableId, column: usize) -> f64 {
        [50.0, 1.0][column % 2]
    }

    fn share(&self, _: TableId, _: usize, _: &KeyRange) -> f64 {
        0.1
    }

    fn indexes(&self, table: TableId) -> Vec<IndexShape> {
        let Some(definition) = self.0.get(table).filter(|_| self.rowtime(table).is_none()) else { return Vec::new() };
        let others = self.0.orders(table).map(|(columns, unique)| IndexShape { columns: columns.into(), unique });
        [IndexShape { columns: definition.storage_key(), unique: true }].into_iter().chain(others).collect()
    }

    fn rowtime(&self, table: TableId) -> Option<usize> {
        self.0.rowtime(table)
    }
}
