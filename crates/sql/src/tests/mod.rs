//! Tests through the crate's public interface, against the relations of `schema.sql`.

mod channels;
mod limits;
mod postgres;
mod statements;
mod stream_definitions;
mod stream_queries;
mod templates;

use std::sync::LazyLock;

use tidewatch_types::{Error, Result, Type, Zone};

use crate::statement::{Alteration, Select};
use crate::{Bound, Catalog, Environment, Script, Source, Statement, bind};

static UTC: LazyLock<Zone> = LazyLock::new(Zone::utc);
static CATALOG: LazyLock<Catalog> = LazyLock::new(|| define(&Catalog::default(), include_str!("schema.sql")).unwrap());

fn environment(catalog: &Catalog) -> Environment<'_> {
    Environment::of_administrator(catalog, &UTC)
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
        Statement::CopyTo(inner, _)
        | Statement::Explain(inner)
        | Statement::Analyze(inner)
        | Statement::Declare { statement: inner, .. } => select(inner),
        other => panic!("not a query: {other:?}"),
    }
}

/// The error of a statement, when it is bound or else when it is applied.
fn failure(sql: &str) -> Error {
    let bound = try_bind(sql, &[]).and_then(|bound| match bound.statement {
        Statement::Ddl(ddl) => ddl.apply(&environment(&CATALOG)).map(drop),
        _ => Ok(()),
    });
    bound.expect_err(sql)
}

/// Each statement must fail with its code, and with a message that has its words.
fn assert_failures(cases: &[(&str, &str, &str)]) {
    for (sql, code, words) in cases {
        let error = failure(sql);
        assert!(error.code.to_string() == *code && error.message.contains(words), "{sql}: {} {error}", error.code);
    }
}

fn alter(catalog: &Catalog, source: &Source<'_>) -> Result<Alteration> {
    let Statement::Ddl(ddl) = bind(source, &[], &environment(catalog))?.statement else { panic!("not DDL") };
    ddl.apply(&environment(catalog))
}

fn define(catalog: &Catalog, script: &str) -> Result<Catalog> {
    Script::new(script).try_fold(catalog.clone(), |catalog, source| Ok(alter(&catalog, &source?)?.catalog))
}
