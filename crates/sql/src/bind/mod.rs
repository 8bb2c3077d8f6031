//! Resolves names and types.

use tidewatch_plan::Query;
use tidewatch_types::{Expr, Result, Type, Zone};

use crate::catalog::Definition;
use crate::statement::{Alteration, Ddl, Execute};
use crate::{Bound, Catalog, Source};

/// What a statement's meaning depends on, besides its text.
#[derive(Clone, Copy)]
pub struct Environment<'a> {
    pub catalog: &'a Catalog,
    pub zone: &'a Zone,
    pub user: &'a str,
    pub database: &'a str,
    /// Whether a plain read computes a materialized view from its definition, rather than read its stored result.
    /// Live queries, writes and view definitions always do.
    pub inline_views: bool,
}

/// Parses and binds a statement. `declared` has the types that the client gave for the first parameters.
pub fn bind(_source: &Source<'_>, _declared: &[Option<Type>], _environment: &Environment<'_>) -> Result<Bound> {
    todo!()
}

/// A view's query, with every view within it inlined. It has no slots.
pub fn bind_view(_view: &Definition, _environment: &Environment<'_>) -> Result<Query> {
    todo!()
}

impl Ddl {
    /// Works out what the statement does to the environment's catalog.
    pub fn apply(&self, _environment: &Environment<'_>) -> Result<Alteration> {
        todo!()
    }
}

impl Execute {
    /// An expression for each of the prepared statement's parameters. They use no column and no slot.
    pub fn arguments(&self, _types: &[Type], _environment: &Environment<'_>) -> Result<Vec<Expr>> {
        todo!()
    }
}
