//! `generate_series`.

use sqlparser::ast;
use tidewatch_plan::Relation;
use tidewatch_types::format::parse_text;
use tidewatch_types::{Expr, Result, Type, cast};

use crate::bind::Binder;
use crate::bind::expr::Operand;

impl Binder<'_> {
    /// The series, and its column.
    pub(in crate::bind) fn series(&mut self, args: &[&ast::Expr], at: usize) -> Result<(Relation, Expr)> {
        let operands = self.exprs(args.iter().copied())?;
        if operands.iter().any(Operand::has_columns) {
            return Err(self.unsupported("generate_series over a column (a lateral reference)", at));
        }
        let types: Vec<_> = operands.iter().map(|operand| self.type_of(operand)).collect();
        let (ty, step) = series_types(&types).ok_or_else(|| self.no_function("generate_series", &operands, at))?;
        let args = operands.into_iter().zip([ty, ty, step]).map(|(operand, ty)| self.convert(operand, ty));
        let mut args = args.collect::<Result<Vec<_>>>()?;
        if args.len() == 2 {
            args.push(Expr::constant(ty, parse_text(ty, "1", self.environment.zone)?));
        }
        args.extend((ty == Type::TimestampTz).then(|| self.zone()));
        let id = self.new_column();
        Ok((Relation::Series { column: (id, ty), args }, Expr::column(ty, id)))
    }
}

/// The types of the values and of the step.
fn series_types(args: &[Option<Type>]) -> Option<(Type, Type)> {
    if !(2..=3).contains(&args.len()) {
        return None;
    }
    let has_interval = matches!(args[2..], [None | Some(Type::Interval)]);
    match (cast::common_type(args), cast::common_type(&args[..2])) {
        (Some(Type::Int2 | Type::Int4), _) => Some((Type::Int4, Type::Int4)),
        (Some(ty @ (Type::Int8 | Type::Numeric)), _) => Some((ty, ty)),
        (_, Some(Type::Timestamp)) if has_interval => Some((Type::Timestamp, Type::Interval)),
        (_, Some(Type::Date | Type::TimestampTz)) if has_interval => Some((Type::TimestampTz, Type::Interval)),
        _ if args == [None, None, Some(Type::Interval)] => Some((Type::TimestampTz, Type::Interval)),
        _ => None,
    }
}
