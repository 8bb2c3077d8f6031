//! `CASE`, `COALESCE` and `NULLIF`.

use sqlparser::ast;
use tidewatch_types::expr::{Comparison, Op};
use tidewatch_types::{Expr, Modifier, Result, Type, Value, cast};

use super::Operand;
use super::operand::Form;
use crate::bind::Binder;

impl Binder<'_> {
    pub(super) fn case(
        &mut self,
        subject: Option<&ast::Expr>,
        branches: &[ast::CaseWhen],
        otherwise: Option<&ast::Expr>,
        at: usize,
    ) -> Result<Operand> {
        let subject = subject.map(|subject| self.case_subject(subject)).transpose()?;
        // PostgreSQL gives the ELSE the first say in the result's type.
        let (mut conditions, mut results) = (Vec::new(), vec![Operand::of(Form::Null, at)]);
        for ast::CaseWhen { condition, result } in branches {
            conditions.push(match &subject {
                Some(subject) => {
                    self.expr(condition).and_then(|value| self.compare_again(subject, Comparison::Eq, value))?
                }
                None => self.condition(condition, "CASE/WHEN")?,
            });
            results.push(self.expr(result)?);
        }
        if let Some(otherwise) = otherwise {
            results[0] = self.expr(otherwise)?;
        }
        let (ty, modifier) = self.common_type("CASE", &results)?;
        let mut results = self.convert_all(results, ty)?;
        let otherwise = results.remove(0);
        let args = conditions.into_iter().zip(results).flat_map(<[Expr; 2]>::from).chain([otherwise]);
        Ok(Operand::new(Expr::new(ty, Op::Case, args.collect()), at).with_modifier(modifier))
    }

    fn case_subject(&mut self, subject: &ast::Expr) -> Result<Operand> {
        let subject = self.expr(subject)?;
        self.check_repeatable(&subject, "CASE")?;
        let (at, modifier) = (subject.at, subject.modifier);
        Ok(Operand::new(self.settle(subject)?, at).with_modifier(modifier))
    }

    /// Refuses an operand that would be evaluated twice and might differ.
    fn check_repeatable(&self, operand: &Operand, construct: &str) -> Result<()> {
        match operand.has(|expr| matches!(expr.op, Op::Call(function) if function.volatile)) {
            true => Err(self.unsupported(format!("a volatile function as the operand of {construct}"), operand.at)),
            false => Ok(()),
        }
    }

    pub(super) fn coalesce(&mut self, args: Vec<Operand>, at: usize) -> Result<Operand> {
        let (ty, modifier) = self.common_type("COALESCE", &args)?;
        Ok(Operand::new(Expr::new(ty, Op::Coalesce, self.convert_all(args, ty)?), at).with_modifier(modifier))
    }

    pub(super) fn nullif(&mut self, value: Operand, other: Operand, at: usize) -> Result<Operand> {
        self.check_repeatable(&value, "NULLIF")?;
        // The result has the type that PostgreSQL's `=` takes on its left. Within a family it has one for each pair.
        let (own, other_type) = (self.type_of(&value), self.type_of(&other));
        let compared = cast::comparison_type(own, other_type).unwrap_or(Type::Text);
        let ty = match (own.or(other_type), other_type) {
            (Some(Type::Char), Some(Type::Text)) | (None, _) => Type::Text,
            (Some(Type::Varchar), Some(Type::Char)) => Type::Char,
            (Some(Type::Varchar), _) => Type::Text,
            (Some(Type::Int2 | Type::Int4 | Type::Int8 | Type::Numeric | Type::Time), _)
                if own.is_some_and(|own| own.layout() != compared.layout()) =>
            {
                compared
            }
            (Some(ty), _) => ty,
        };
        let modifier = if own == Some(ty) { value.modifier } else { Modifier::None };
        let equal = self.compare_again(&value, Comparison::Eq, other)?;
        let args = vec![equal, Expr::constant(ty, Value::Null), self.convert(value, ty)?];
        Ok(Operand::new(Expr::new(ty, Op::Case, args), at).with_modifier(modifier))
    }
}
