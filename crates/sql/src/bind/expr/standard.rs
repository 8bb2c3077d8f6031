//! Forms of the SQL standard that stand for calls: `SIMILAR TO`, `OVERLAPS` and `COLLATE`.

use sqlparser::ast;
use tidewatch_types::{Result, SqlState, Type};

use super::Operand;
use crate::bind::Binder;
use crate::parse::COLLATIONS;

impl Binder<'_> {
    pub(super) fn similar_to(
        &mut self,
        negated: bool,
        text: &ast::Expr,
        pattern: &ast::Expr,
        escape: Option<&ast::Expr>,
    ) -> Result<Operand> {
        let text = self.expr(text)?;
        let regex = self.call_written("similar_to_escape", [pattern].into_iter().chain(escape))?;
        self.infix(if negated { "!~" } else { "~" }, text, regex)
    }

    pub(super) fn overlaps(&mut self, left: &ast::Expr, right: &ast::Expr) -> Result<Operand> {
        let args: Vec<_> = [self.period(left)?, self.period(right)?].into_iter().flatten().collect();
        let at = args[0].at;
        self.apply("overlaps", args, at)
    }

    /// `(start, end)` or `(start, length)`, as its two ends.
    fn period(&mut self, row: &ast::Expr) -> Result<[Operand; 2]> {
        let parts = self.exprs(if let ast::Expr::Tuple(parts) = row { parts } else { std::slice::from_ref(row) })?;
        let [start, end] = <[_; 2]>::try_from(parts).map_err(|parts| {
            let at = parts.first().map_or(0, |first| first.at);
            self.error(SqlState::SYNTAX_ERROR, "wrong number of parameters on a side of OVERLAPS expression", at)
        })?;
        if self.type_of(&end) != Some(Type::Interval) {
            return Ok([start, end]);
        }
        let at = start.at;
        let start = match self.type_of(&start) {
            None | Some(Type::Date) => Operand::new(self.convert(start, Type::TimestampTz)?, at),
            _ => start,
        };
        let again = self.copy_operand(&start)?;
        Ok([start, self.apply("+", vec![again, end], at)?])
    }

    pub(super) fn collate(&mut self, expr: &ast::Expr, collation: &ast::ObjectName) -> Result<Operand> {
        let (operand, name) = (self.expr(expr)?, self.name(collation)?);
        match self.type_of(&operand) {
            Some(ty) if !matches!(ty.element(), Type::Text | Type::Varchar | Type::Char | Type::Name) => {
                let message = format!("collations are not supported by type {ty}");
                Err(self.error(SqlState::DATATYPE_MISMATCH, message, self.keyword_before("collate", name.at)))
            }
            _ if name.built_in().is_some_and(|name| COLLATIONS.contains(&name)) => Ok(operand),
            _ => Err(self.unsupported(format!("the collation \"{name}\""), name.at)),
        }
    }

    fn keyword_before(&self, keyword: &str, at: usize) -> usize {
        self.source.text()[..at].to_ascii_lowercase().rfind(keyword).unwrap_or(at)
    }
}
