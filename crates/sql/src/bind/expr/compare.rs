//! Comparisons. A column is left uncast wherever that gives PostgreSQL's answer, so that an index can serve it.

use sqlparser::ast::{self, BinaryOperator};
use tidewatch_types::expr::{Comparison, Op};
use tidewatch_types::{Error, Expr, Modifier, Result, SqlState, Type, cast};

use super::operand::Form;
use super::{Operand, connect, not, without_parentheses};
use crate::bind::Binder;
use crate::template::Slot;

/// The form in which the sides of a comparison meet.
#[derive(Clone, Copy)]
enum Meeting {
    As(Type),
    /// As `char`, whose trailing blanks do not count: with none.
    Trimmed,
    /// As `char[]`, with no trailing blanks in any element.
    TrimmedElements,
    /// As `char`, with the trailing blanks of a `char(n)`.
    Padded(u32),
}

pub fn comparison(op: &BinaryOperator) -> Option<Comparison> {
    Some(match op {
        BinaryOperator::Eq => Comparison::Eq,
        BinaryOperator::NotEq => Comparison::Ne,
        BinaryOperator::Lt => Comparison::Lt,
        BinaryOperator::LtEq => Comparison::Le,
        BinaryOperator::Gt => Comparison::Gt,
        BinaryOperator::GtEq => Comparison::Ge,
        // Written within `OPERATOR(…)`, which has another precedence.
        BinaryOperator::Custom(symbol) => {
            use Comparison::*;
            return [Eq, Ne, Lt, Le, Gt, Ge].into_iter().find(|&known| describe(known).0 == symbol);
        }
        _ => return None,
    })
}

/// A comparison's symbol, and the comparison that is true when it is false.
fn describe(comparison: Comparison) -> (&'static str, Comparison) {
    match comparison {
        Comparison::Eq => ("=", Comparison::Ne),
        Comparison::Ne => ("<>", Comparison::Eq),
        Comparison::Lt => ("<", Comparison::Ge),
        Comparison::Le => ("<=", Comparison::Gt),
        Comparison::Gt => (">", Comparison::Le),
        Comparison::Ge => (">=", Comparison::Lt),
    }
}

impl Binder<'_> {
    /// How `left` meets each of `others`, which are taken to be of type `right`.
    fn meeting(
        &self,
        left: &Operand,
        comparison: Comparison,
        right: Option<Type>,
        others: &[Operand],
    ) -> Result<Meeting> {
        let types = [self.type_of(left), right];
        if types.contains(&Some(Type::Char))
            && types.iter().all(|ty| matches!(ty, None | Some(Type::Char | Type::Varchar)))
        {
            // Padding keeps equality, but not the order of characters below the blank.
            let is_equality = matches!(comparison, Comparison::Eq | Comparison::Ne);
            let computed = [left].into_iter().chain(others).filter(|side| matches!(side.form, Form::Typed(_)));
            let mut lengths = computed.map(|side| match (self.type_of(side), side.modifier) {
                (Some(Type::Char), Modifier::Length(length)) if is_equality => Some(length),
                _ => None,
            });
            let length = lengths.next().flatten().filter(|&first| lengths.all(|length| length == Some(first)));
            return Ok(length.map_or(Meeting::Trimmed, Meeting::Padded));
        }
        let meeting = |ty| if ty == Type::Char.array() { Meeting::TrimmedElements } else { Meeting::As(ty) };
        cast::comparison_type(types[0], types[1]).map(meeting).ok_or_else(|| {
            let [left_type, right_type] = types.map(|ty| ty.map_or("unknown".into(), |ty| ty.to_string()));
            let message = format!("operator does not exist: {left_type} {} {right_type}", describe(comparison).0);
            self.error(SqlState::UNDEFINED_FUNCTION, message, self.operator_before(others.first().unwrap_or(left)))
                .with_hint(
                    "No operator matches the given name and argument types. You might need to add explicit type casts.",
                )
        })
    }

    fn meet(&mut self, operand: Operand, meeting: Meeting) -> Result<Expr> {
        let own = self.type_of(&operand);
        match (meeting, &operand.form) {
            (Meeting::As(ty), Form::Typed(expr)) if cast::is_relabel(expr.ty, ty) => self.settle(operand),
            (Meeting::As(ty), Form::Typed(_)) => self.convert(operand, ty),
            (Meeting::As(ty), _) => self.convert(operand, ty).map(|input| Expr { ty: widest(ty), ..input }),
            (Meeting::TrimmedElements, _) => {
                self.convert(operand, Type::Char.array()).map(|expr| self.cast_expr(expr, Type::Text.array()))
            }
            (Meeting::Trimmed, _) => self.convert(operand, Type::Char).map(|expr| self.cast_expr(expr, Type::Text)),
            (Meeting::Padded(length), &Form::Literal(origin)) => {
                let slot = Slot::Literal(origin, Type::Char);
                self.input(Type::Char, Slot::Padded(Box::new(slot), length), Some(origin))
            }
            (Meeting::Padded(length), &Form::Parameter(index)) => {
                let slot = self.parameter_slot(index, own.unwrap_or(Type::Char));
                self.input(Type::Char, Slot::Padded(Box::new(slot), length), None)
            }
            (Meeting::Padded(_), _) => self.convert(operand, Type::Char),
        }
    }

    pub(super) fn sides(&mut self, left: Operand, comparison: Comparison, right: Operand) -> Result<[Expr; 2]> {
        let meeting = self.meeting(&left, comparison, self.type_of(&right), std::slice::from_ref(&right))?;
        Ok([self.meet(left, meeting)?, self.meet(right, meeting)?])
    }

    pub(in crate::bind) fn compare(&mut self, left: Operand, comparison: Comparison, right: Operand) -> Result<Expr> {
        Ok(Expr::new(Type::Bool, Op::Compare(comparison), self.sides(left, comparison, right)?.into()))
    }

    /// Compares a copy of `left`, which is needed again.
    pub(super) fn compare_again(&mut self, left: &Operand, comparison: Comparison, right: Operand) -> Result<Expr> {
        let left = self.copy_operand(left)?;
        self.compare(left, comparison, right)
    }

    pub(super) fn not_distinct(&mut self, left: &ast::Expr, right: &ast::Expr) -> Result<Operand> {
        let (left, right) = (self.expr(left)?, self.expr(right)?);
        let at = left.at;
        Ok(Operand::new(Expr::new(Type::Bool, Op::IsNotDistinct, self.sides(left, Comparison::Eq, right)?.into()), at))
    }

    pub(super) fn between(
        &mut self,
        expr: &ast::Expr,
        negated: bool,
        low: &ast::Expr,
        high: &ast::Expr,
    ) -> Result<Operand> {
        let (op, to_low, to_high) =
            if negated { (Op::Or, Comparison::Lt, Comparison::Gt) } else { (Op::And, Comparison::Ge, Comparison::Le) };
        let (operand, low, high) = (self.expr(expr)?, self.expr(low)?, self.expr(high)?);
        let at = operand.at;
        let terms = vec![self.compare_again(&operand, to_low, low)?, self.compare(operand, to_high, high)?];
        Ok(Operand::new(connect(op, terms), at))
    }

    /// As in PostgreSQL, the items that use no column are one array if they have a type in common with the operand.
    /// The rest are compared one by one.
    pub(super) fn in_list(&mut self, expr: &ast::Expr, items: &[ast::Expr]) -> Result<Operand> {
        let operand = self.expr(expr)?;
        let (mut singles, listed): (Vec<_>, Vec<_>) = self.exprs(items)?.into_iter().partition(Operand::has_columns);
        let types: Vec<_> = [&operand].into_iter().chain(&listed).map(|item| self.type_of(item)).collect();
        let element = match types[1..] {
            [] => None,
            [only] => Some(only),
            _ => cast::common_type(&types).map(Some),
        };
        let mut terms = Vec::new();
        match element.filter(|element| !matches!(element.or(types[0]), Some(Type::Array(_)))) {
            Some(element) => {
                let meeting = self.meeting(&operand, Comparison::Eq, element, &listed)?;
                let left = self.copy_operand(&operand)?;
                let left = self.meet(left, meeting)?;
                let elements = listed.into_iter().map(|item| self.meet(item, meeting)).collect::<Result<Vec<_>>>()?;
                let array = Expr::new(widest(left.ty).array(), Op::Array, elements);
                terms.push(Expr::new(Type::Bool, Op::Any(Comparison::Eq), vec![left, array]));
            }
            None => singles.extend(listed),
        }
        for item in singles {
            terms.push(self.compare_again(&operand, Comparison::Eq, item)?);
        }
        Ok(Operand::new(connect(Op::Or, terms), operand.at))
    }

    /// `left op ANY (array)`, or `ALL`.
    pub(super) fn quantified(
        &mut self,
        left: &ast::Expr,
        op: &BinaryOperator,
        right: &ast::Expr,
        all: bool,
    ) -> Result<Operand> {
        let quantifier = if all { "ALL" } else { "ANY" };
        if let ast::Expr::Subquery(query) = without_parentheses(right) {
            let refusal = || Error::unsupported(format!("{op} {quantifier} with a subquery"));
            let comparison = comparison(op).ok_or_else(refusal)?;
            return match all {
                true => self.compare_with_query(left, describe(comparison).1, query, true).map(Operand::negated),
                false => self.compare_with_query(left, comparison, query, true),
            };
        }
        let (left, array) = (self.expr(left)?, self.expr(right).and_then(|array| self.as_array(array))?);
        let element = match (self.type_of(&left), self.type_of(&array)) {
            (Some(ty @ Type::Array(_)), None) => {
                let message = format!("could not find array type for data type {ty}");
                return Err(self.error(SqlState::UNDEFINED_OBJECT, message, array.at));
            }
            (_, None) => None,
            (_, Some(Type::Array(element))) => Some(*element),
            (_, Some(_)) => {
                let message = "op ANY/ALL (array) requires array on right side";
                return Err(self.error(SqlState::WRONG_OBJECT_TYPE, message, self.operator_before(&array)));
            }
        };
        let Some(comparison) = comparison(op) else {
            return self.quantified_operator(left, &op.to_string(), array, all);
        };
        let at = left.at;
        let args = match self.meeting(&left, comparison, element, std::slice::from_ref(&array))? {
            meeting @ Meeting::As(ty) => vec![self.meet(left, meeting)?, self.array_of(array, ty)?],
            _ => vec![self.meet(left, Meeting::Trimmed)?, self.meet(array, Meeting::TrimmedElements)?],
        };
        let any = |comparison| Expr::new(Type::Bool, Op::Any(comparison), args);
        Ok(Operand::new(if all { not(any(describe(comparison).1)) } else { any(comparison) }, at))
    }

    /// An array whose elements can be compared as `ty`.
    fn array_of(&mut self, array: Operand, ty: Type) -> Result<Expr> {
        let array = match self.type_of(&array) {
            Some(Type::Array(element)) if cast::is_relabel(*element, ty) => self.settle(array)?,
            _ => self.convert(array, ty.array())?,
        };
        let is_input = matches!(array.op, Op::Constant(..) | Op::Parameter(_) | Op::Array);
        Ok(if is_input { Expr { ty: widest(ty).array(), ..array } } else { array })
    }
}

/// The widest type that compares as `ty` does. Literals and parameters are compared as that, so that whichever type a
/// client sends, the query is the same.
fn widest(ty: Type) -> Type {
    match ty {
        Type::Int2 | Type::Int4 => Type::Int8,
        Type::Float4 => Type::Float8,
        Type::Varchar => Type::Text,
        _ => ty,
    }
}
