//! The arguments and types of the functions that are called with `OVER`.

use sqlparser::ast::WindowType;
use tidewatch_plan::{AggregateFunction, WindowCall, WindowFunction};
use tidewatch_types::cast::common_type;
use tidewatch_types::{Error, Expr, Result, SqlState, Type, Value};

use crate::bind::Binder;
use crate::bind::aggregate::{WrittenCall, converts, unknown_polymorphic};
use crate::bind::expr::plain_arguments;
use crate::bind::scope::Clause;

const NESTED: &str = "window function calls cannot be nested";

impl Binder<'_> {
    /// `None` for an aggregate, or a function of one row.
    pub(in crate::bind) fn window_function(&mut self, call: &WrittenCall<'_>) -> Result<Option<Expr>> {
        let Some(function) = call.name.built_in().and_then(WindowFunction::named) else { return Ok(None) };
        if !call.within_group.is_empty() {
            return Err(Error::unsupported(format!("{} WITHIN GROUP", call.name)));
        }
        let bind = |binder: &mut Self| {
            binder.in_clause(Clause::WindowArgument, |binder| binder.exprs(plain_arguments(call.args)?))
        };
        let operands = self.barring_windows(NESTED, bind)?;
        let given: Vec<_> = operands.iter().map(|operand| self.type_of(operand)).collect();
        let (types, ty) =
            signature(&function, &given)?.ok_or_else(|| self.no_function(call.name.name, &operands, call.name.at))?;
        let Some(over) = call.over else {
            let message = format!("window function {} requires an OVER clause", call.name);
            return Err(Error::new(SqlState::WRONG_OBJECT_TYPE, message));
        };
        check_clauses(call, false)?;
        let converted = operands.into_iter().zip(types).map(|(operand, ty)| self.convert(operand, ty));
        let mut arguments = converted.collect::<Result<Vec<_>>>()?;
        if matches!(function, WindowFunction::Lag | WindowFunction::Lead) {
            let defaults = [Expr::constant(Type::Int4, Value::Int(1)), Expr::constant(ty, Value::Null)];
            arguments.extend(defaults.into_iter().skip(arguments.len() - 1));
        }
        self.window_column(WindowCall { arguments, ..WindowCall::plain(function, ty) }, over).map(Some)
    }

    pub(in crate::bind) fn window_aggregate(
        &mut self,
        function: AggregateFunction,
        call: &WrittenCall<'_>,
        over: &WindowType,
    ) -> Result<Expr> {
        let aggregate =
            self.barring_windows(NESTED, |binder| binder.aggregate(function, call, Clause::WindowArgument))?;
        check_clauses(call, true)?;
        let ty = aggregate.ty;
        self.window_column(WindowCall::plain(WindowFunction::Aggregate(aggregate), ty), over)
    }
}

fn check_clauses(call: &WrittenCall<'_>, is_aggregate: bool) -> Result<()> {
    let fault = match () {
        () if call.distinct => "DISTINCT is not implemented for window functions",
        () if !call.order.is_empty() => "aggregate ORDER BY is not implemented for window functions",
        () if call.filter.is_some() && !is_aggregate => "FILTER is not implemented for non-aggregate window functions",
        () => return Ok(()),
    };
    Err(Error::new(SqlState::FEATURE_NOT_SUPPORTED, fault))
}

/// The types to which the arguments are converted, and the result's, if the function takes such arguments.
fn signature(function: &WindowFunction, given: &[Option<Type>]) -> Result<Option<(Vec<Type>, Type)>> {
    use WindowFunction as F;
    let value = match (function, given) {
        (F::RowNumber | F::Rank | F::DenseRank, []) => return Ok(Some((Vec::new(), Type::Int8))),
        (F::PercentRank | F::CumeDist, []) => return Ok(Some((Vec::new(), Type::Float8))),
        (F::Ntile, &[buckets]) => Some(Type::Int4).filter(|&ty| converts(buckets, ty)),
        (_, &[_, count, ..]) if !converts(count, Type::Int4) => None,
        (F::Lag | F::Lead, &[value, _, default]) => common_type(&[value, default]),
        (F::Lag | F::Lead | F::FirstValue | F::LastValue, &[value]) | (F::Lag | F::Lead | F::NthValue, &[value, _]) => {
            Some(value.ok_or_else(unknown_polymorphic)?)
        }
        _ => None,
    };
    Ok(value.map(|value| (vec![value, Type::Int4, value], value)))
}
