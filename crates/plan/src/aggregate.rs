//! Calls of aggregate functions.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tidewatch_types::{Expr, Row, Type};

use crate::SortKey;

/// In a plan, each of its expressions is a plain column.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Aggregate {
    pub function: AggregateFunction,
    /// `count(*)` counts a constant.
    pub arguments: Vec<Expr>,
    /// Only rows for which it is true are aggregated.
    pub filter: Option<Expr>,
    /// Whether rows count once if they agree in the keys of `order`, or with no order in the arguments.
    pub distinct: bool,
    /// For a function that [minds the order](AggregateFunction::minds_order), the planner adds keys that break ties.
    pub order: Vec<SortKey>,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum AggregateFunction {
    Count,
    Sum,
    Avg,
    /// Takes any type, so it also serves to pick the one value of a subquery.
    Min,
    Max,
    BoolAnd,
    BoolOr,
    BitAnd,
    BitOr,
    BitXor,
    /// Of one argument: an integer, a `numeric` or a `double precision`.
    Spread(Spread),
    /// Of two `double precision`s, `y` and then `x`.
    Regression(Regression),
    /// These three aggregate the one key of `order`, which is `WITHIN GROUP`. A percentile's argument is its fraction
    /// or an array of them, and is the same in all of a group's rows.
    PercentileCont,
    PercentileDisc,
    Mode,
    StringAgg,
    /// Keeps NULLs, and is NULL over no rows.
    ArrayAgg,
    /// These two take and give `json`. PostgreSQL breaks the line before an element that is an array or a row.
    JsonAgg {
        breaks_lines: bool,
    },
    JsonObjectAgg,
    User(Arc<UserAggregate>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Spread {
    /// Whether the rows are a sample, rather than the whole population.
    pub sample: bool,
    /// Whether it is the standard deviation, rather than the variance.
    pub root: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Regression {
    Count,
    AvgX,
    AvgY,
    Sxx,
    Syy,
    Sxy,
    Slope,
    Intercept,
    R2,
    Correlation,
    PopulationCovariance,
    SampleCovariance,
}

/// What `CREATE AGGREGATE` defines. Its expressions have no parameters, and do not read the clock.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct UserAggregate {
    pub name: String,
    /// `INITCOND`, `SFUNC` and `FINALFUNC`. It has no inverse.
    pub plain: Fold,
    /// `MINITCOND`, `MSFUNC`, `MINVFUNC` and `MFINALFUNC`, for where rows leave. It has an inverse.
    pub moving: Option<Fold>,
}

/// One way to compute a [`UserAggregate`]. In its expressions column 0 is the state, and the arguments follow.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fold {
    /// A row of one value, which may be NULL.
    pub initial: Row,
    /// The state with one more row. Its type is the state's.
    pub step: Expr,
    /// The state with one row fewer, or NULL if that cannot be told.
    pub inverse: Option<Expr>,
    /// Whether `step` and `inverse` are strict: a row with a NULL argument is passed over, and if `initial` is NULL then
    /// the first row's first argument takes its place.
    pub strict: bool,
    /// The result, from the state alone, which may be NULL. Without it the state is the result.
    pub finish: Option<Expr>,
}

/// Where a function has several names, the first is the one shown.
static NAMES: &[(&str, AggregateFunction)] = {
    use AggregateFunction as F;
    &[
        ("count", F::Count),
        ("sum", F::Sum),
        ("avg", F::Avg),
        ("min", F::Min),
        ("max", F::Max),
        ("bool_and", F::BoolAnd),
        ("every", F::BoolAnd),
        ("bool_or", F::BoolOr),
        ("bit_and", F::BitAnd),
        ("bit_or", F::BitOr),
        ("bit_xor", F::BitXor),
        ("var_samp", F::Spread(Spread { sample: true, root: false })),
        ("variance", F::Spread(Spread { sample: true, root: false })),
        ("var_pop", F::Spread(Spread { sample: false, root: false })),
        ("stddev_samp", F::Spread(Spread { sample: true, root: true })),
        ("stddev", F::Spread(Spread { sample: true, root: true })),
        ("stddev_pop", F::Spread(Spread { sample: false, root: true })),
        ("regr_count", F::Regression(Regression::Count)),
        ("regr_avgx", F::Regression(Regression::AvgX)),
        ("regr_avgy", F::Regression(Regression::AvgY)),
        ("regr_sxx", F::Regression(Regression::Sxx)),
        ("regr_syy", F::Regression(Regression::Syy)),
        ("regr_sxy", F::Regression(Regression::Sxy)),
        ("regr_slope", F::Regression(Regression::Slope)),
        ("regr_intercept", F::Regression(Regression::Intercept)),
        ("regr_r2", F::Regression(Regression::R2)),
        ("corr", F::Regression(Regression::Correlation)),
        ("covar_pop", F::Regression(Regression::PopulationCovariance)),
        ("covar_samp", F::Regression(Regression::SampleCovariance)),
        ("percentile_cont", F::PercentileCont),
        ("percentile_disc", F::PercentileDisc),
        ("mode", F::Mode),
        ("string_agg", F::StringAgg),
        ("array_agg", F::ArrayAgg),
        ("json_agg", F::JsonAgg { breaks_lines: false }),
        ("json_agg", F::JsonAgg { breaks_lines: true }),
        ("jsonb_agg", F::JsonAgg { breaks_lines: false }),
        ("json_object_agg", F::JsonObjectAgg),
        ("jsonb_object_agg", F::JsonObjectAgg),
    ]
};

impl AggregateFunction {
    /// The built-in function of this name.
    pub fn named(name: &str) -> Option<Self> {
        NAMES.iter().find(|(known, _)| *known == name).map(|(_, function)| function.clone())
    }

    pub fn name(&self) -> &str {
        match self {
            Self::User(user) => &user.name,
            _ => NAMES.iter().find(|(_, known)| known == self).map_or("", |(name, _)| name),
        }
    }

    /// Whether the same rows in another order can give another result.
    pub fn minds_order(&self) -> bool {
        matches!(self, Self::StringAgg | Self::ArrayAgg | Self::JsonAgg { .. } | Self::JsonObjectAgg | Self::User(_))
    }

    /// Whether it is called with `WITHIN GROUP`.
    pub fn is_ordered_set(&self) -> bool {
        matches!(self, Self::PercentileCont | Self::PercentileDisc | Self::Mode)
    }
}

impl Aggregate {
    /// A call with one argument and no clauses.
    pub fn plain(function: AggregateFunction, argument: Expr, ty: Type) -> Self {
        Self { function, arguments: vec![argument], filter: None, distinct: false, order: Vec::new(), ty }
    }

    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.arguments.iter().chain(&self.filter).chain(self.order.iter().map(|key| &key.expr))
    }

    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.arguments.iter_mut().chain(&mut self.filter).chain(self.order.iter_mut().map(|key| &mut key.expr))
    }
}
