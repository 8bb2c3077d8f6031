//! Functions and aggregates that are written in SQL.

use serde::{Deserialize, Serialize};
use tidewatch_types::Type;

use super::StoredSql;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Function {
    pub parameters: Vec<Parameter>,
    /// `None` if it returns rows with the definition's columns.
    pub result: Option<Type>,
    /// `SETOF` or `TABLE`.
    pub returns_set: bool,
    pub strict: bool,
    /// As it was declared. What counts is what its body does.
    pub volatility: Volatility,
    /// One query. `RETURN x` is kept as `SELECT x`.
    pub body: StoredSql,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameter {
    pub name: Option<String>,
    pub ty: Type,
    pub default: Option<StoredSql>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Volatility {
    Immutable,
    Stable,
    #[default]
    Volatile,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Aggregate {
    pub arguments: Vec<Type>,
    pub result: Type,
    /// `STYPE`, `INITCOND`, `SFUNC` and `FINALFUNC`.
    pub plain: Fold,
    /// `MSTYPE`, `MINITCOND`, `MSFUNC`, `MINVFUNC` and `MFINALFUNC`.
    pub moving: Option<Fold>,
}

/// One way to compute an aggregate. Each piece of SQL is a function's name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fold {
    pub state: Type,
    pub initial: Option<String>,
    pub step: StoredSql,
    pub inverse: Option<StoredSql>,
    pub finish: Option<StoredSql>,
}
