//! `count(t.*)` and `count(DISTINCT (a, b))`. There is no type for a row, so its fields stand for it.

use tidewatch_plan::{Aggregate, AggregateFunction, SortKey};
use tidewatch_types::expr::Op;
use tidewatch_types::key::Direction;
use tidewatch_types::{Expr, Result, Type};

use super::WrittenCall;
use crate::bind::Binder;
use crate::bind::expr::{is_null, only_if};

impl Binder<'_> {
    /// `None` for any other call. A row counts even if all of its fields are NULL.
    pub(super) fn count_of_rows(
        &mut self,
        function: &AggregateFunction,
        call: &WrittenCall<'_>,
    ) -> Result<Option<Aggregate>> {
        let (AggregateFunction::Count, [arg], [], []) = (function, call.args, call.order, call.within_group) else {
            return Ok(None);
        };
        let Some(row) = self.row_argument(arg, call.name.at)? else { return Ok(None) };
        let (mut counted, mut order) = (Expr::constant(Type::Bool, true.into()), Vec::new());
        let mut tests = Vec::new();
        for (_, field) in row.fields {
            let expr = self.settle(field)?;
            if call.distinct {
                // `DISTINCT` compares the keys of the order.
                expr.ty.check_equality()?;
                order.push(SortKey { expr, direction: Direction::default() });
            } else {
                // Never NULL, but it makes the call belong to the query whose row this is.
                tests.push(is_null(expr));
            }
        }
        if !tests.is_empty() {
            counted = Expr::new(Type::Bool, Op::Coalesce, tests);
        }
        if let Some(present) = row.present {
            counted = only_if(present, counted);
        }
        let count = Aggregate::plain(AggregateFunction::Count, counted, Type::Int8);
        Ok(Some(Aggregate { distinct: call.distinct, order, ..count }))
    }
}
