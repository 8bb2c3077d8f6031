//! Tests through the crate's public interface, against the relations of `schema.sql`.

mod limits;
mod postgres;
mod statements;
mod templates;

use std::sync::LazyLock;

use tidewatch_types::{Result, Type, Zone};

use crate::statement::{Alteration, Select};
use crate::{Bound, Catalog, Environment, Script, Source, Statement, bind};

static UTC: LazyLock<Zone> = LazyLock::new(Zone::utc);
static CATALOG: LazyLock<Catalog> = LazyLock::new(|| define(&Catalog::default(), include_str!("schema.sql")).unwrap());

fn environment(catalog: &Catalog) -> Environment<'_> {
    Environment {
        catalog,
        zone: &UTC,
        user: "admin",
        database: "tidewatch",
        search_path: "public",
        inline_views: false,
    }
}

fn source(sql: &str) -> Source<'_> {
    Source::single(sql).unwrap().unwrap()
}

fn try_bind(sql: &str, declared: &[Option<Type>]) -> Result<Bound> {
    bind(&Source::single(sql)?.unwrap(), declared, &environment(&CATALOG))
}

fn bound(sql: &str) -> Bound {
    try_bind(sql, &[]).unwrap_or_else(|error| panic!("{sql:.200}: {error}"))
}

fn select(statement: &Statement) -> &Select {
    match statement {
        Statement::Select(select) | Statement::Subscribe(select) => select,
        Statement::CopyTo(inner, _) | Statement::Explain(inner) | Statement::Declare { statement: inner, .. } => {
            select(inner)
        }
        other => panic!("not a query: {other:?}"),
    }
}

fn alter(catalog: &Catalog, source: &Source<'_>) -> Result<Alteration> {
    let Statement::Ddl(ddl) = bind(source, &[], &environment(catalog))?.statement else { panic!("not DDL") };
    ddl.apply(&environment(catalog))
}

fn define(catalog: &Catalog, script: &str) -> Result<Catalog> {
    Script::new(script).try_fold(catalog.clone(), |catalog, source| Ok(alter(&catalog, &source?)?.catalog))
}
