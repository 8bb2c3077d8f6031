//! Expressions as text that reads like SQL, for `EXPLAIN`.

use std::fmt::{self, Display, Formatter};

use super::{Comparison, Expr, Op};
use crate::format::to_text;
use crate::{Type, Value, Zone, cast};

impl Expr {
    /// `name` gives each column's name. The session's zone and casts that change nothing are left out.
    pub fn display<'a>(&'a self, name: &'a dyn Fn(usize) -> String) -> impl Display + 'a {
        Shown { expr: self, name, is_operand: false }
    }
}

#[derive(Clone, Copy)]
struct Shown<'a> {
    expr: &'a Expr,
    name: &'a dyn Fn(usize) -> String,
    /// Whether an operator needs parentheses here.
    is_operand: bool,
}

impl Display for Shown<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Expr { ty, op, .. } = self.expr;
        let args = self.expr.written_args();
        let (plain, operand) = (|at| self.arg(at, false), |at| self.arg(at, true));
        match op {
            _ if self.is_operand && self.has_operator() => write!(f, "({})", Self { is_operand: false, ..*self }),
            Op::Column(column) => f.write_str(&(self.name)(*column)),
            Op::Parameter(parameter) => write!(f, "${}", parameter + 1),
            Op::Constant(..) => write_constant(*ty, &self.expr.as_constant().unwrap_or(Value::Null), f),
            Op::Now => f.write_str("now()"),
            Op::Compare(comparison) => write!(f, "{} {comparison} {}", operand(0), operand(1)),
            Op::Any(comparison) => write!(f, "{} {comparison} ANY ({})", operand(0), plain(1)),
            Op::Quantified { operator, all } => {
                write!(f, "{} {} {} ({})", operand(0), operator.name, if *all { "ALL" } else { "ANY" }, plain(1))
            }
            Op::IsNotDistinct => write!(f, "{} IS NOT DISTINCT FROM {}", operand(0), operand(1)),
            Op::IsNull => write!(f, "{} IS NULL", operand(0)),
            Op::Not => write!(f, "NOT {}", operand(0)),
            Op::And | Op::Or if args.is_empty() => write!(f, "{}", *op == Op::And),
            Op::And | Op::Or => self.write_connective(f),
            Op::Case => self.write_case(f),
            Op::Coalesce => self.write_list("COALESCE(", ")", f),
            Op::Array => self.write_list("ARRAY[", "]", f),
            Op::Apply(body) => self.write_list(&format!("({})(", body.display(&|at| format!("#{}", at + 1))), ")", f),
            Op::Pack => self.write_list("ROW(", ")", f),
            Op::Veil(_) => self.write_list("hash(", ")", f),
            Op::Call(function) => match args {
                [_] if function.is_operator() => write!(f, "{}{}", function.name, operand(0)),
                [_, _] if function.is_operator() => write!(f, "{} {} {}", operand(0), function.name, operand(1)),
                _ => self.write_list(&format!("{}(", function.name), ")", f),
            },
            Op::Cast if cast::is_relabel(args[0].ty, *ty) => self.arg(0, self.is_operand).fmt(f),
            Op::Cast => write!(f, "{}::{ty}", operand(0)),
            Op::Fit { modifier, .. } => write!(f, "{}::{}", operand(0), modifier.describe(*ty)),
        }
    }
}

impl Shown<'_> {
    fn arg(&self, position: usize, is_operand: bool) -> Self {
        Self { expr: &self.expr.args[position], name: self.name, is_operand }
    }

    fn has_operator(&self) -> bool {
        match self.expr.op {
            Op::Compare(_) | Op::Any(_) | Op::IsNotDistinct | Op::IsNull | Op::Not | Op::And | Op::Or => true,
            Op::Quantified { .. } => true,
            Op::Call(function) => function.is_operator(),
            _ => false,
        }
    }

    fn write_list(&self, open: &str, close: &str, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(open)?;
        for at in 0..self.expr.written_args().len() {
            write!(f, "{}{}", if at > 0 { ", " } else { "" }, self.arg(at, false))?;
        }
        f.write_str(close)
    }

    fn write_connective(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let word = if self.expr.op == Op::And { " AND " } else { " OR " };
        self.expr.args.iter().enumerate().try_for_each(|(at, arg)| {
            write!(f, "{}{}", if at > 0 { word } else { "" }, self.arg(at, matches!(arg.op, Op::And | Op::Or)))
        })
    }

    fn write_case(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("CASE")?;
        for at in 0..self.expr.args.len() {
            let word = match at % 2 {
                0 if at + 1 == self.expr.args.len() => "ELSE",
                0 => "WHEN",
                _ => "THEN",
            };
            write!(f, " {word} {}", self.arg(at, false))?;
        }
        f.write_str(" END")
    }
}

fn write_constant(ty: Type, value: &Value<'_>, f: &mut Formatter<'_>) -> fmt::Result {
    let text = to_text(ty, value, &Zone::utc()).replace('\'', "''");
    match value {
        Value::Null => f.write_str("NULL"),
        Value::Bool(value) => write!(f, "{value}"),
        Value::Int(_) if ty.is_integer() => f.write_str(&text),
        Value::Numeric(_) => f.write_str(&text),
        Value::Text(_) => write!(f, "'{text}'"),
        _ => write!(f, "'{text}'::{ty}"),
    }
}

impl Display for Comparison {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Eq => "=",
            Self::Ne => "<>",
            Self::Lt => "<",
            Self::Le => "<=",
            Self::Gt => ">",
            Self::Ge => ">=",
        })
    }
}
