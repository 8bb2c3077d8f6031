//! A call as it is written, with the clauses that only aggregate and window functions take.

use sqlparser::ast::{self, DuplicateTreatment, FunctionArg, FunctionArgExpr, FunctionArgumentClause};
use tidewatch_plan::AggregateFunction;
use tidewatch_types::{Error, Result, SqlState};

use crate::bind::names::Name;

pub struct WrittenCall<'c> {
    pub name: Name<'c>,
    /// None for `(*)`.
    pub args: &'c [FunctionArg],
    pub star: bool,
    pub distinct: bool,
    pub order: &'c [ast::OrderByExpr],
    pub within_group: &'c [ast::OrderByExpr],
    pub filter: Option<&'c ast::Expr>,
    pub over: Option<&'c ast::WindowType>,
}

impl<'c> WrittenCall<'c> {
    pub fn new(name: Name<'c>, function: &'c ast::Function) -> Result<Self> {
        let (distinct, args, clauses) = match &function.args {
            ast::FunctionArguments::List(ast::FunctionArgumentList { duplicate_treatment, args, clauses }) => {
                (*duplicate_treatment == Some(DuplicateTreatment::Distinct), &args[..], &clauses[..])
            }
            _ => (false, &[][..], &[][..]),
        };
        let order = match clauses {
            [] => &[][..],
            [FunctionArgumentClause::OrderBy(keys)] => keys,
            [.., other] => return Err(Error::unsupported(format!("{other} among a function's arguments"))),
        };
        let star = matches!(args, [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)]);
        let (within_group, filter, over) =
            (&function.within_group[..], function.filter.as_deref(), function.over.as_ref());
        let fault = match within_group {
            [_, ..] if !order.is_empty() => "cannot use multiple ORDER BY clauses with WITHIN GROUP",
            [_, ..] if distinct => "cannot use DISTINCT with WITHIN GROUP",
            _ if star && (distinct || !order.is_empty()) => "syntax error at or near \"*\"",
            _ => {
                let args = if star { &[] } else { args };
                return Ok(Self { name, args, star, distinct, order, within_group, filter, over });
            }
        };
        Err(Error::new(SqlState::SYNTAX_ERROR, fault))
    }

    /// Refuses the clauses that a function of one row does not take.
    pub fn check_scalar(&self) -> Result<()> {
        let (name, aggregate) = (self.name, "an aggregate function");
        let (clause, kind) = match () {
            () if self.star => (format!("{name}(*)"), aggregate),
            () if self.distinct => ("DISTINCT".into(), aggregate),
            () if !self.within_group.is_empty() => ("WITHIN GROUP".into(), aggregate),
            () if !self.order.is_empty() => ("ORDER BY".into(), aggregate),
            () if self.filter.is_some() => ("FILTER".into(), aggregate),
            () if self.over.is_some() => ("OVER".into(), "a window function nor an aggregate function"),
            () => return Ok(()),
        };
        Err(Error::new(SqlState::WRONG_OBJECT_TYPE, format!("{clause} specified, but {name} is not {kind}")))
    }

    /// For an aggregate that takes no arguments.
    pub fn check_parameterless(&self) -> Result<()> {
        let message = || format!("{}(*) must be used to call a parameterless aggregate function", self.name);
        if self.star { Ok(()) } else { Err(Error::new(SqlState::WRONG_OBJECT_TYPE, message())) }
    }

    pub fn check_within_group(&self, function: &AggregateFunction) -> Result<()> {
        let name = self.name;
        let (code, fault) = match (function.is_ordered_set(), self.within_group.len()) {
            (false, 0) => return Ok(()),
            (false, _) => (
                SqlState::WRONG_OBJECT_TYPE,
                format!("{name} is not an ordered-set aggregate, so it cannot have WITHIN GROUP"),
            ),
            (true, 0) => {
                (SqlState::WRONG_OBJECT_TYPE, format!("WITHIN GROUP is required for ordered-set aggregate {name}"))
            }
            (true, 1) if self.over.is_none() => return Ok(()),
            (true, 1) => {
                (SqlState::FEATURE_NOT_SUPPORTED, format!("OVER is not supported for ordered-set aggregate {name}"))
            }
            (true, _) => {
                (SqlState::UNDEFINED_FUNCTION, format!("ordered-set aggregate {name} requires 1 direct argument"))
            }
        };
        Err(Error::new(code, fault))
    }
}
